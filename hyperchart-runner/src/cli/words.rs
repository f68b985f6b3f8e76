//! Facts and amounts in plain words, for every client that shows them.

use hyperchart::log::{ActorFact, Fact, Usage, Verdict};
use hyperchart::machine::{MapView, PendingView, PhaseView};
use hyperchart::model::chart::ActionKind;

pub use crate::clock::{span, timestamp};

/// The longest quotation in a one-line account, in characters.
const QUOTE_CHARS: usize = 160;

/// `text` on one line, cut to at most `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    let mut short: String = chars.by_ref().take(most).collect();
    if chars.next().is_some() {
        short.pop();
        short.push('…');
    }
    short
}

/// `3 items`, or `1 item`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rows with their columns lined up.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

/// What a fact says, in a line that starts with its state.
pub fn account(fact: &Fact) -> String {
    let quote = |text: &str| shortened(text, QUOTE_CHARS);
    let said = match fact {
        Fact::Args { .. } => return "run started".into(),
        Fact::Reopened => return "run reopened for a retry".into(),
        Fact::SessionRef { .. } => return "transcript noted".into(),
        Fact::Spawned { instances, .. } => count(instances.len(), "item"),
        Fact::Invoked { action, .. } if action.kind == ActionKind::User => "asked".into(),
        Fact::Invoked { action, .. } => format!("{} started", action.kind.name()),
        Fact::Completed { event, artifacts, .. } if artifacts.is_empty() => event.name.to_string(),
        Fact::Completed { event, artifacts, .. } => {
            format!(
                "{} ({})",
                event.name,
                quote(&artifacts.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>().join(", "))
            )
        }
        Fact::Validated { verdict: Verdict::Accepted, .. } => "guard accepted".into(),
        Fact::Validated { verdict: Verdict::Rejected { reason }, .. } => {
            format!("guard rejected: {}", quote(reason.as_deref().unwrap_or("no reason")))
        }
        Fact::TimerFired { .. } => "deadline passed".into(),
        Fact::Failed(failure) => format!("failed: {}", quote(&failure.message())),
        Fact::Caught(failure) => format!("failed, and was caught: {}", quote(&failure.message())),
        Fact::RetryScheduled { failure, at, parked } => {
            let what = if *parked { "waiting until" } else { "failed; trying again at" };
            format!("{what} {}: {}", timestamp(*at), quote(&failure.message()))
        }
        Fact::Session { .. } => "conversation opened".into(),
        Fact::Usage { usage, .. } => spending(usage),
        Fact::Actor(fact) => match &**fact {
            ActorFact::Created { .. } => "created".into(),
            ActorFact::Enqueued { occurrence, source, messages, .. } => {
                format!("sent {} to {occurrence} ({})", source.event, count(messages.len(), "message"))
            }
            ActorFact::Accepted { handling, .. } => format!("took {}", handling.message_id),
            ActorFact::Replied { handling, .. } => format!("replied to {}", handling.message_id),
            ActorFact::Settled { handling } => format!("settled {}", handling.message_id),
            ActorFact::CallResolved { event, .. } => format!("got {}", event.as_deref().unwrap_or("its reply")),
            ActorFact::BatchResolved { .. } => "got its replies".into(),
            ActorFact::Closing { .. } => "closing".into(),
            ActorFact::Stopped { .. } => "stopped".into(),
        },
    };
    format!("{}: {said}", fact.state().map_or("", |state| state.as_str()))
}

/// `$0.42, 1200 tokens in, 300 out`.
pub fn spending(usage: &Usage) -> String {
    let unpriced =
        (usage.unpriced_calls > 0).then(|| format!(" and {}", count(usage.unpriced_calls as usize, "unpriced call")));
    let input = usage.input_tokens.saturating_add(usage.cache_tokens);
    format!("${:.4}{}, {input} tokens in, {} out", usage.cost_usd, unpriced.unwrap_or_default(), usage.output_tokens)
}

/// `3/10 done, 4 running, 3 waiting`.
pub fn tally(map: &MapView) -> String {
    let rest = [(map.running, "running"), (map.waiting, "waiting"), (map.failed, "failed")];
    let rest: String =
        rest.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!(", {number} {word}")).collect();
    format!("{}/{} done{rest}", map.done, map.done + map.running + map.waiting + map.failed)
}

/// What is unusual about a pending action, after a comma; usually nothing.
pub fn phase(pending: &PendingView) -> String {
    match (&pending.retry, pending.phase) {
        (Some(retry), _) if retry.until > crate::clock::now() => {
            format!(", waiting until {} after: {}", timestamp(retry.until), shortened(&retry.error, QUOTE_CHARS))
        }
        (Some(retry), _) if retry.failures > 0 => format!(", attempt {}", retry.failures + 1),
        (_, PhaseView::Validating) => ", with its guard".into(),
        (_, PhaseView::Rejected) => ", after a rejection".into(),
        (_, PhaseView::Running) => String::new(),
    }
}

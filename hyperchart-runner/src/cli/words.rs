//! Facts and amounts in plain words, for every client that shows them.

use crate::run::FailureSummary;
use hyperchart::log::{ActorFact, Fact, Occasion, Snapshot, Usage, Verdict};
use hyperchart::machine::{MapView, PendingView, PhaseView, QueuedMerge, WaitView};
use hyperchart::model::chart::ActionKind;

pub use crate::clock::{now, span, timestamp};
pub use crate::text::shortened;

/// The longest quotation in a one-line description, in characters.
const QUOTE_CHARS: usize = 160;

/// `3 items`, or `1 item`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `340 bytes`, or `1.2 MB`.
pub fn size(bytes: u64) -> String {
    let unit = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")].into_iter().find(|(least, _)| bytes as f64 >= *least);
    unit.map_or(count(bytes as usize, "byte"), |(least, unit)| format!("{:.1} {unit}", bytes as f64 / least))
}

/// Rows under their headings, with the columns lined up.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = [headings.map(String::from).into()].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..N).map(width).collect();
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
        Fact::ArgsChanged { args } => {
            let changed: Vec<_> =
                args.iter().map(|(name, value)| format!("{name}={}", quote(&value.to_text()))).collect();
            return format!("arguments changed: {}", changed.join(", "));
        }
        Fact::Snapshot(snapshot) => return snapshot_account(snapshot),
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
        Fact::Computed(computed) => {
            let values = computed.values.iter().map(|(name, value)| format!("{name}={}", quote(&value.to_text())));
            let values = values.collect::<Vec<_>>().join(", ");
            match &computed.choice {
                Some(choice) if values.is_empty() => format!("chose {}", choice.target),
                Some(choice) => format!("chose {} ({values})", choice.target),
                None => format!("computed {values}"),
            }
        }
        Fact::Failed(failure) => format!("failed: {}", quote(&failure.message())),
        Fact::Caught(failure) => format!("failed, and was caught: {}", quote(&failure.message())),
        Fact::RetryScheduled { failure, at, parked } => {
            let what = if *parked { "waiting until" } else { "failed; trying again at" };
            format!("{what} {}: {}", timestamp(*at), quote(&failure.message()))
        }
        Fact::SignalReceived { signal, sender: None } => {
            return format!("signal {} arrived", signal_name(&signal.name, signal.subject.as_deref()));
        }
        Fact::SignalReceived { signal, .. } => {
            format!("sent signal {}", signal_name(&signal.name, signal.subject.as_deref()))
        }
        Fact::SignalTaken { name, subject, .. } => format!("took signal {}", signal_name(name, subject.as_deref())),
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

fn snapshot_account(snapshot: &Snapshot) -> String {
    let owner = &snapshot.checkout.owner;
    let said = match (snapshot.when, snapshot.changes) {
        (Occasion::Opened, _) if snapshot.checkout.is_root() => "first snapshot".into(),
        (Occasion::Opened, _) => "checkout made".into(),
        (Occasion::Before, _) => "snapshot".into(),
        (Occasion::After, Some(changes)) => format!("changed {changes}"),
        (Occasion::After, None) => "changed no file".into(),
        (Occasion::Landed, Some(changes)) => format!("landed {changes}"),
        (Occasion::Landed, None) => "had no change to land".into(),
        (Occasion::Updated, _) if snapshot.state.is_some() => "checkout brought up to date".into(),
        (Occasion::Updated, _) => "snapshot between steps".into(),
    };
    let notes: String = snapshot.notes.iter().map(|note| format!("; {note}")).collect();
    match snapshot.state.as_ref().unwrap_or(owner).as_str() {
        "" => format!("{said}{notes}"),
        subject => format!("{subject}: {said}{notes}"),
    }
}

/// `CI for 3f2a`, or only the name of a signal that has no subject.
pub fn signal_name(name: &str, subject: Option<&str>) -> String {
    subject.map_or(name.into(), |subject| format!("{name} for {}", shortened(subject, QUOTE_CHARS)))
}

/// `waits for CI for 3f2a, until 2027-01-31T09:30:00Z`, to follow the state's name.
pub fn waiting_for(wait: &WaitView) -> String {
    let names = wait.signals.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" or ");
    let signals = signal_name(&names, wait.subject.as_deref());
    match wait.deadline.map(timestamp) {
        _ if wait.is_container => format!("takes {signals} at any time"),
        Some(until) if wait.signals.is_empty() => format!("sleeps until {until}"),
        Some(until) => format!("waits for {signals}, until {until}"),
        None => format!("waits for {signals}"),
    }
}

/// Where a merge stands in its queue, after a comma; nothing for one whose turn it is.
pub fn turn(merges: &[QueuedMerge], pending: &PendingView) -> String {
    match merges.iter().find(|merge| merge.state == pending.state && merge.ahead > 0) {
        Some(merge) => format!(", waiting for {}", count(merge.ahead, "earlier merge")),
        None => String::new(),
    }
}

/// ``failed at `build`: no space left``.
pub fn failed_at(failure: &FailureSummary) -> String {
    match &failure.message {
        Some(message) => format!("failed at `{}`: {message}", failure.state),
        None => format!("failed: it reached `{}`", failure.state),
    }
}

/// `$0.42, 1200 tokens in, 300 out`.
pub fn spending(usage: &Usage) -> String {
    let unpriced =
        (usage.unpriced_calls > 0).then(|| format!(" and {}", count(usage.unpriced_calls as usize, "unpriced call")));
    let input = usage.input_tokens.saturating_add(usage.cache_tokens);
    format!("${:.4}{}, {input} tokens in, {} out", usage.cost_usd, unpriced.unwrap_or_default(), usage.output_tokens)
}

/// What a run has spent and, if that is not all one branch's, that branch's `share`.
pub fn spending_with_share(total: &Usage, share: Option<&Usage>) -> String {
    match share.filter(|share| *share != total) {
        Some(share) => format!("{} (this branch: ${:.4})", spending(total), share.cost_usd),
        None => spending(total),
    }
}

/// `3/10 done, 4 running, 3 waiting`.
pub fn map_progress(map: &MapView) -> String {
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

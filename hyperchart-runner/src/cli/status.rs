//! `status`: a branch's [`Overview`] in the words of a command line.

use super::commands::StatusArgs;
use super::context::CliContext;
use super::progress::describe_pending;
use super::words::{
    count, failed_at, map_progress, shortened, signal_name, spending, spending_with_share, timestamp, waiting_for,
};
use crate::form::Input;
use crate::run::{Condition, Follower, Gate, Overview, Question, Status, StopCause};
use crate::{NextStep, Result};
use hyperchart::machine::{ActorStatus, Machine, PendingView, View, WaitView};
use hyperchart::model::chart::ActionKind;

/// How many of each kind of thing are listed.
const LISTED: usize = 20;

/// How much of the output is shown, in characters.
const OUTPUT_CHARS: usize = 400;

/// The first of `lines`, and how many more there are.
pub(super) fn first_few(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = lines.into_iter();
    let mut shown: Vec<_> = lines.by_ref().take(LISTED).collect();
    if let more @ 1.. = lines.count() {
        shown.push(format!("  and {more} more"));
    }
    shown
}

fn asks(gate: &Gate) -> String {
    format!("{} asks (gate {}): {}", gate.state, gate.seq_id, gate.prompt.trim_end())
}

fn headline(overview: &Overview) -> String {
    let Overview { chart_id, run_id, branch, at, condition, .. } = overview;
    let state = match &condition.waiting {
        Some(waiting) => waiting.to_string(),
        None if condition.needs_answer => format!("{}, waiting for an answer", condition.state.name()),
        None if condition.awaits_signal => format!("{}, waiting for a signal", condition.state.name()),
        None => condition.state.name().into(),
    };
    format!("{chart_id} is {state} (run {run_id}, branch {branch}, record {at})")
}

fn notes(overview: &Overview) -> impl Iterator<Item = String> {
    let condition = &overview.condition;
    // The other causes are no news to the person.
    let is_unexpected = matches!(condition.stop_cause, Some(StopCause::ByItself | StopCause::Died));
    let why_stopped = if is_unexpected { condition.why_stopped() } else { None };
    let problem = condition.waiting.as_ref().and_then(|waiting| waiting.problem.as_deref());
    let notes = [overview.warning.as_deref(), why_stopped, problem, overview.misfit.as_deref()];
    notes.into_iter().chain([overview.notifier_problem.as_deref()]).flatten().map(|note| format!("  note: {note}"))
}

/// The maps, actions and actors that are under way.
fn work(view: &View, condition: &Condition) -> Vec<String> {
    let action = |pending: &PendingView| match condition.state.is_live() {
        true => format!("  {}", describe_pending(pending, &view.merges)),
        false => format!("  {} ({}, unfinished)", pending.state, pending.kind.name()),
    };
    let actors = view.actors.iter().flatten().filter(|(_, actor)| actor.status != ActorStatus::Stopped);
    let mut lines = first_few(view.maps.iter().map(|map| format!("  {}: {}", map.state, map_progress(map))));
    let is_work = |pending: &&PendingView| pending.gate.is_none() && pending.kind != ActionKind::Wait;
    lines.extend(first_few(view.pending.iter().filter(is_work).map(action)));
    lines.extend(first_few(actors.map(|(path, actor)| {
        let status = format!("{:?}", actor.status).to_lowercase();
        format!("  {path} is {status}, with {} waiting", count(actor.mailbox.len(), "message"))
    })));
    if view.pending.is_empty() && view.error.is_none() {
        lines.extend(first_few(view.active.iter().map(|state| format!("  at `{state}`"))));
    }
    lines
}

impl CliContext {
    pub(super) fn status(&self, args: &StatusArgs) -> Result<()> {
        let mut follower = self.find(&args.run.name)?.follow(&args.branch.name, args.at)?;
        let overview = follower.checked_overview()?;
        let status = Status::new(overview.clone(), follower.machine());
        self.answer(&status, || self.status_text(&follower, &overview, &status.view))
    }

    pub(super) fn status_text(&self, follower: &Follower, overview: &Overview, view: &View) -> String {
        let mut lines = vec![headline(overview)];
        lines.extend(notes(overview));
        if let Some(failure) = overview.failure.as_ref().filter(|failure| failure.message.is_some()) {
            lines.push(format!("  {}", failed_at(failure)));
        }
        lines.extend(work(view, &overview.condition));
        lines.extend(first_few(overview.silent_agents.iter().map(|agent| {
            let silence = crate::clock::now().saturating_sub(agent.silent_since) / 1000 * 1000;
            format!("  {} has been silent for {}", agent.state, super::words::span(silence))
        })));
        lines.extend(overview.denials.map(|denials| format!("  denied: {}", count(denials as usize, "tool call"))));
        lines.extend(first_few(
            overview.checkouts.iter().map(|it| format!("  {} {}", it.view.id.owner, it.whereabouts())),
        ));
        lines.extend(self.waits_and_signals(overview, follower.machine(), view));
        let question = |question: &Question| match question.why_closed() {
            Some(why) => format!("{}\n  {why}", asks(&question.gate)),
            // No answer would be taken while the chart does not fit.
            None if overview.misfit.is_some() => asks(&question.gate),
            None => self.question_with_commands(&question.gate),
        };
        lines.extend(follower.questions(overview.condition.state, LISTED).iter().map(question));
        if overview.gate_count > LISTED {
            lines.push(format!("  and {} more", overview.gate_count - LISTED));
        }
        if let Some(notice) = &overview.notice {
            lines.extend(notice.text.iter().chain(&notice.artifacts).map(|line| format!("  {line}")));
        }
        if let Some(output) = &overview.output {
            lines.push(format!("  output: {}", shortened(&output.to_text(), OUTPUT_CHARS)));
        }
        if let Some(usage) = &view.usage {
            lines.push(format!("  spent: {}", spending_with_share(&overview.run_usage, Some(&overview.usage))));
            let states = usage.states.iter().map(|(state, usage)| format!("    {state}: {}", spending(usage)));
            lines.extend(first_few(states));
        }
        let changes = super::diff::changes_of(follower.run(), &overview.branch, follower.machine());
        if let Some((counts, _)) = &changes {
            lines.push(format!("  changed: {counts}"));
        }
        lines.extend(overview.key.iter().map(|key| format!("  key:   {key}")));
        lines.push(format!("  files: {}\n  run:   {}", overview.work_dir.display(), overview.run_dir.display()));
        // Each question and each wait has already been given its commands.
        let next = overview
            .next_step
            .as_ref()
            .or(changes.as_ref().map(|(_, next)| next).filter(|_| overview.outcome.is_some()));
        if let Some(next) = next.filter(|next| !matches!(next, NextStep::Respond { .. } | NextStep::Signal { .. })) {
            lines.push(format!("  next:  {}", self.suggest(next)));
        }
        lines.join("\n")
    }

    /// The states that wait, with the command for each signal, and the signals that no state has taken.
    fn waits_and_signals(&self, overview: &Overview, machine: &Machine, view: &View) -> Vec<String> {
        let wait = |wait: &WaitView| {
            let next = |name| NextStep::signal(&overview.run_id, &overview.branch, machine, wait, name);
            let commands: String =
                wait.signals.iter().map(|name| format!("\n    {}", self.suggest(&next(name)))).collect();
            format!("  {} {}{commands}", wait.state, waiting_for(wait))
        };
        let mut lines = first_few(view.waits.iter().map(wait));
        if !view.signals.is_empty() {
            lines.push(format!("  {} that no state has taken:", count(view.signals.len(), "signal")));
            lines.extend(first_few(view.signals.iter().map(|kept| {
                format!("    {}, from {}", signal_name(&kept.name, kept.subject.as_deref()), timestamp(kept.arrived_at))
            })));
        }
        lines
    }

    /// A question, with the command for each answer.
    pub(super) fn question_with_commands(&self, gate: &Gate) -> String {
        let mut lines = vec![asks(gate)];
        lines.extend(super::diff::shown_at(gate));
        if let Some(reason) = &gate.rejection {
            lines.push(format!("  the last answer was rejected: {reason}"));
        }
        for path in self.found.borrow().iter().flat_map(|run| super::diff::files_of(gate, run)) {
            lines.push(format!("  your edits to {} are kept with the answer", path.display()));
        }
        for choice in &gate.choices {
            let output = choice.schema.as_ref().map(|schema| Input::of(schema).sketch());
            lines.push(format!("  {}", self.suggest(&NextStep::respond(gate, &choice.event, output))));
        }
        lines.join("\n")
    }
}

//! A run as text.

use super::Sim;
use crate::log::{ActorFact, Fact, Millis, Verdict};
use crate::machine::{Job, Outcome};
use crate::{Str, Value};
use std::time::Duration;

/// A panic lists this many pending states.
const MOST_LISTED: usize = 20;

impl<C> Sim<C> {
    /// One line for each fact, and then where the run stands. It suits a snapshot.
    pub fn trace(&self) -> String {
        let (mut lines, mut time) = (Vec::new(), self.records.first().map_or(0, |first| first.time));
        for record in &self.records {
            if record.time > time {
                lines.push(format!("({:?} later)", between(time, record.time)));
            }
            time = record.time;
            let state = record.fact.state().map(|state| format!("{state}: ")).unwrap_or_default();
            lines.extend(told(&record.fact, time).map(|text| format!("{state}{text}")));
        }
        lines.push(self.situation());
        lines.join("\n")
    }

    pub(super) fn situation(&self) -> String {
        let active = || self.active().into_iter().take(MOST_LISTED).collect::<Vec<_>>().join(", ");
        match (self.outcome(), self.machine.failure()) {
            (_, Some(failure)) => return format!("the run failed at {}: {}", failure.origin, failure.message()),
            (Some(Outcome::Failed), _) => return format!("the run failed at {}", active()),
            (Some(Outcome::Complete), _) => {
                return format!("the run completed at {}{}", active(), suffix(self.machine.output()));
            }
            (None, _) => {}
        }
        let mut lines: Vec<_> = self.jobs.iter().take(MOST_LISTED).map(waiting).collect();
        let queued = self.machine.merge_queue().into_iter().filter(|merge| merge.ahead > 0).take(MOST_LISTED);
        lines.extend(queued.map(|merge| format!("waiting for an earlier merge: {}", merge.state)));
        if self.jobs.len() > MOST_LISTED {
            lines.push(format!("and {} more", self.jobs.len() - MOST_LISTED));
        }
        for wait in self.machine.waits().into_iter().filter(|wait| !wait.signals.is_empty()).take(MOST_LISTED) {
            lines.push(format!("takes {}{}: {}", wait.signals.join(", "), about(&wait.subject), wait.state));
        }
        lines.extend(self.machine.next_wake().map(|wake| format!("next timer: in {:?}", between(self.now, wake))));
        if lines.is_empty() { format!("the run is stalled at {}", active()) } else { lines.join("\n") }
    }
}

impl<C> std::fmt::Debug for Sim<C> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.trace())
    }
}

fn between(from: Millis, to: Millis) -> Duration {
    Duration::from_millis(to.saturating_sub(from))
}

fn suffix(value: Option<&Value>) -> String {
    value.map(|value| format!(" {value}")).unwrap_or_default()
}

fn about(subject: &Option<Str>) -> String {
    subject.as_ref().map(|subject| format!(" for {subject}")).unwrap_or_default()
}

fn waiting(job: &Job) -> String {
    let kind = job.contract.task().work.kind().name();
    match job.claim {
        Some(_) => format!("pending: {} ({kind} guard)", job.state),
        None => format!("pending: {} ({kind}: {})", job.state, job.contract.events().join(", ")),
    }
}

/// Nothing for a fact that is only bookkeeping.
fn told(fact: &Fact, time: Millis) -> Option<String> {
    Some(match fact {
        Fact::Args { args } => format!("start {args:?}"),
        Fact::ArgsChanged { args } => format!("arguments changed {args:?}"),
        Fact::Spawned { instances, .. } => {
            format!("items [{}]", instances.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(", "))
        }
        Fact::Invoked { action, .. } => format!("{} started", action.kind.name()),
        Fact::Completed { event, .. } => format!("{}{}", event.name, suffix(event.output.as_ref())),
        Fact::Validated { verdict: Verdict::Accepted, .. } => "accepted".into(),
        Fact::Validated { verdict: Verdict::Rejected { reason }, .. } => {
            format!("rejected: {}", reason.as_deref().unwrap_or("no reason"))
        }
        Fact::TimerFired { .. } => "deadline passed".into(),
        Fact::Computed(computed) => {
            let values = (!computed.values.is_empty()).then(|| Value::from(computed.values.clone()));
            match &computed.choice {
                Some(choice) => format!("{} => {}{}", choice.cause, choice.target, suffix(values.as_ref())),
                None => format!("computed{}", suffix(values.as_ref())),
            }
        }
        Fact::Failed(failure) => format!("failed: {}", failure.message()),
        Fact::Caught(failure) => format!("failed, and was caught: {}", failure.message()),
        Fact::RetryScheduled { failure, at, .. } => {
            format!("failed, and runs again in {:?}: {}", between(time, *at), failure.message())
        }
        Fact::SignalReceived { signal, .. } => {
            format!("signal {}{}{}", signal.name, about(&signal.subject), suffix(signal.payload.as_ref()))
        }
        Fact::SignalTaken { name, subject, .. } => format!("took {name}{}", about(subject)),
        Fact::Reopened => "retry".into(),
        Fact::Actor(fact) => told_of_actor(fact)?,
        Fact::Session { .. } | Fact::Usage { .. } | Fact::SessionRef { .. } | Fact::Snapshot(_) => return None,
    })
}

fn told_of_actor(fact: &ActorFact) -> Option<String> {
    Some(match fact {
        ActorFact::Created { input, .. } => format!("created with {input}"),
        ActorFact::Enqueued { occurrence, source, messages, .. } => {
            let inputs: Vec<_> = messages.iter().map(|message| message.input.to_string()).collect();
            format!("{} {occurrence} {} {}", source.kind, source.event, inputs.join(", "))
        }
        ActorFact::Accepted { handling, .. } => format!("took {}", handling.message_id),
        ActorFact::Replied { handling, event, output, .. } => {
            let event = event.as_ref().map(|event| format!(" {event}")).unwrap_or_default();
            format!("answered {}{event}{}", handling.message_id, suffix(output.as_ref()))
        }
        ActorFact::CallResolved { .. } | ActorFact::BatchResolved { .. } => "call returned".into(),
        ActorFact::Closing { .. } => "closing".into(),
        ActorFact::Stopped { .. } => "stopped".into(),
        ActorFact::Settled { .. } => return None,
    })
}

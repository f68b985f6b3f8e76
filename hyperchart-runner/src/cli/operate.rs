//! The commands that change a run without driving it: `respond`, `signal`, `steer` and `stop`.

use super::commands::{RespondArgs, SignalArgs, SteerArgs};
use super::context::{CliContext, tell};
use super::start::print_notice;
use super::words::signal_name;
use crate::run::{Answer, Displaced, Signal, StopCause};
use crate::workspace::DisplacedFiles;
use crate::{Error, NextStep, Result, Run};
use hyperchart::Value;
use hyperchart::model::value::ValueError;
use std::io::IsTerminal;

pub(super) fn describe_displaced(run: &Run, file: &Displaced) -> String {
    let path = file.path.display();
    let copy = run.saved_copy(file);
    if file.removed {
        format!("removed {path}, which only the dropped steps had made; it is saved as {}", copy.display())
    } else {
        format!("put back {path}; what was there is saved as {}", copy.display())
    }
}

/// The JSON that was typed as the value of `flag`.
fn typed_json(flag: &str, typed: Option<String>) -> Result<Option<Value>> {
    let not_json =
        |error| ValueError::new(format_args!(r#"it must be JSON, so text needs its quotes, as in '"text"': {error}"#));
    typed.map(|json| json.parse().map_err(not_json)).transpose().map_err(Error::invalid(flag))
}

/// Whether there is a person at a terminal.
pub(super) fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks that person, if there is one.
pub(super) fn confirms(question: &str) -> bool {
    if !can_ask() {
        return false;
    }
    tell(&format!("{question} [y/N]"));
    let typed = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    matches!(&*typed.trim().to_lowercase(), "y" | "yes")
}

impl CliContext {
    /// Names the files that this command has replaced in bringing `run` here from another machine.
    pub(super) fn tell_displaced(&self, run: &Run) -> Result<()> {
        for file in DisplacedFiles::of(&run.stored).since(self.began)? {
            tell(&format!("note: {}", describe_displaced(run, &file)));
        }
        Ok(())
    }

    pub(super) fn respond(&self, args: RespondArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let output = typed_json("--output", args.output)?;
        let answer =
            Answer { gate: args.gate, branch: args.branch, resume: !args.no_resume, ..Answer::new(args.event, output) };
        let answered = run.respond(&answer);
        self.tell_displaced(&run)?;
        let answered = answered?;
        let follower = run.follow(&answered.branch_id, None)?;
        for note in &answered.notes {
            tell(&format!("note: {note}"));
        }
        // An answer to a stopped run may leave no runner to say what it led to.
        if !answered.running && !answered.repeated {
            for (state, notice) in run.take_notices(&answered.branch_id)? {
                tell(&super::progress::nested_notice(&answered.branch_id, &state, &notice));
            }
            let work_dir = follower.overview()?.work_dir;
            print_notice(&run, &answered.branch_id, follower.machine(), &work_dir)?;
        }
        self.answer(&answered, || {
            let what = match (answered.repeated, answered.recorded) {
                (true, _) => "already has that answer",
                (_, true) => "is answered",
                (_, false) if answered.running => "takes the answer when a worker next goes on with the run",
                (_, false) => "takes the answer when the run's own program next goes on with it",
            };
            let next = if follower.machine().outcome().is_none() && !answered.running {
                NextStep::resume
            } else {
                NextStep::status
            };
            let next = self.suggest(&next(run.id(), &answered.branch_id));
            let question = crate::text::shortened(&answered.prompt, 400);
            format!("`{}` (gate {}) {what}\n  asked: {question}\n  next: {next}", answered.state, answered.gate)
        })
    }

    pub(super) fn signal(&self, args: SignalArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let sent = run.signal(&Signal {
            subject: args.subject,
            id: args.id,
            branch: args.branch.name.into(),
            resume: !args.no_resume,
            ..Signal::new(args.signal, typed_json("--data", args.data)?)
        })?;
        for note in &sent.notes {
            tell(&format!("note: {note}"));
        }
        self.answer(&sent, || {
            let next = self.suggest(&NextStep::status(run.id(), &sent.branch_id));
            let signal = signal_name(&sent.name, sent.subject.as_deref());
            let what = match (sent.repeated, sent.running) {
                (true, _) => format!("already has a signal with the id `{}`, so nothing has changed", sent.id),
                (_, true) => format!("has the signal {signal}"),
                (_, false) => format!("has the signal {signal}, and is not running"),
            };
            format!("run {} {what}\n  next: {next}", run.id())
        })
    }

    pub(super) fn steer(&self, args: &SteerArgs) -> Result<()> {
        let session = self.find(&args.run.name)?.steer(&args.branch.name, &args.state, &args.message)?;
        self.answer(&session, || format!("the agent in `{}` has been sent the message", session.state))
    }

    pub(super) fn stop(&self, run: &Run) -> Result<()> {
        let was_waiting = run.resumable()?.is_some_and(|resumable| resumable.cause == StopCause::LeftToWait);
        let was_running = run.stop()?;
        self.answer(&Value::object([("runId", run.id().into()), ("wasRunning", was_running.into())]), || {
            match was_running || was_waiting {
                true => {
                    let next = self.suggest(&NextStep::resume(run.id(), &run.latest_branch()));
                    format!("stopped run {}\n  next: {next}", run.id())
                }
                false => format!("run {} is not running", run.id()),
            }
        })
    }
}

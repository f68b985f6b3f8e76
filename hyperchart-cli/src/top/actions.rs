//! What a person can do to a run from here.

use hyperchart::Str;
use hyperchart_runner::Runner;
use hyperchart_runner::run::{Answer, Resume, Signal};

/// Something to do to one branch of one run.
#[derive(Clone, Debug)]
pub(super) struct Request {
    pub run: String,
    pub branch: Str,
    pub action: UserAction,
}

#[derive(Clone, Debug)]
pub(super) enum UserAction {
    Answer(Answer),
    /// `session` names one visit, so that the message cannot reach a later one.
    Steer {
        session: String,
        message: String,
    },
    Signal(Signal),
    Stop,
    Resume,
    Retry,
}

impl UserAction {
    /// What is going on until it is done.
    pub fn progress_text(&self) -> &'static str {
        match self {
            Self::Answer(_) => "Answering…",
            Self::Steer { .. } | Self::Signal(_) => "Sending…",
            Self::Stop => "Stopping…",
            Self::Resume => "Resuming…",
            Self::Retry => "Retrying…",
        }
    }
}

fn with_notes(done: &str, notes: &[String]) -> String {
    notes.iter().fold(done.into(), |text, note| format!("{text} Note: {note}."))
}

impl Request {
    /// Blocks until it is done, and says how it went.
    pub fn perform(&self, runner: &Runner) -> Result<String, String> {
        self.attempt(runner).map_err(|error| match error.next_step() {
            Some(next) => format!("{}\n\ntry: hyperchart {next}", hyperchart_runner::cli::explain(&error)),
            None => hyperchart_runner::cli::explain(&error),
        })
    }

    fn attempt(&self, runner: &Runner) -> hyperchart_runner::Result<String> {
        let run = runner.find(&self.run)?;
        let go_on = |retry| run.resume_in_background(&Resume { branches: vec![self.branch.clone()], retry });
        Ok(match &self.action {
            UserAction::Answer(answer) => match run.respond(answer)? {
                answered if answered.recorded => {
                    with_notes(&format!("Answered {} with {}.", answered.state, answer.event.name), &answered.notes)
                }
                _ => "The answer is kept until the run's own program goes on with it.".into(),
            },
            UserAction::Steer { session, message } => {
                format!("Sent to {}.", run.steer(&self.branch, session, message)?.state)
            }
            UserAction::Signal(signal) => with_notes(&format!("Sent {}.", signal.name), &run.signal(signal)?.notes),
            UserAction::Stop => if run.stop()? { "Stopped." } else { "It had already ended." }.into(),
            UserAction::Resume => with_notes("Resumed.", &go_on(false)?),
            UserAction::Retry => with_notes("Reopened for a retry.", &go_on(true)?),
        })
    }
}

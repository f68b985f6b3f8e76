//! What a person can do to a run from here.

use hyperchart::Str;
use hyperchart_runner::Runner;
use hyperchart_runner::run::{Answer, Resume};

/// Something to do to one branch of one run.
#[derive(Clone, Debug)]
pub(super) struct Action {
    pub run: String,
    pub branch: Str,
    pub deed: Deed,
}

#[derive(Clone, Debug)]
pub(super) enum Deed {
    Answer(Answer),
    /// `session` names one visit, so that the message cannot reach a later one.
    Steer {
        session: String,
        message: String,
    },
    Stop,
    Resume,
    Retry,
}

impl Deed {
    /// What is going on until it is done.
    pub fn underway(&self) -> &'static str {
        match self {
            Self::Answer(_) => "Answering…",
            Self::Steer { .. } => "Sending…",
            Self::Stop => "Stopping…",
            Self::Resume => "Resuming…",
            Self::Retry => "Retrying…",
        }
    }
}

impl Action {
    /// Blocks until it is done, and says how it went.
    pub fn perform(&self, runner: &Runner) -> Result<String, String> {
        self.attempt(runner).map_err(|error| match error.next_command() {
            Some(next) => format!("{error}\n\ntry: hyperchart {next}"),
            None => error.to_string(),
        })
    }

    fn attempt(&self, runner: &Runner) -> hyperchart_runner::Result<String> {
        let run = runner.find(&self.run)?;
        let go_on = |retry| run.resume_in_background(&Resume { branches: vec![self.branch.clone()], retry });
        Ok(match &self.deed {
            Deed::Answer(answer) => match run.respond(answer)? {
                answered if answered.recorded => format!("Answered {} with {}.", answered.state, answer.event.name),
                _ => "The answer is kept until the run's own program goes on with it.".into(),
            },
            Deed::Steer { session, message } => {
                format!("Sent to {}.", run.steer(&self.branch, session, message)?.state)
            }
            Deed::Stop => if run.stop()? { "Stopped." } else { "It had already ended." }.into(),
            Deed::Resume => go_on(false).map(|()| "Resumed.")?.into(),
            Deed::Retry => go_on(true).map(|()| "Reopened for a retry.")?.into(),
        })
    }
}

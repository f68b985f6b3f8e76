//! Drives machines: syncs what they record, then starts and cancels what they ask for.
//!
//! Each run has one thread, which owns its journal and syncs in place. Jobs run on tokio and report
//! over a channel; all that arrives during one sync shares the next.

mod branch;
mod drive;
mod execution;
mod gates;
mod ledger;
mod pulse;
mod roster;
mod session;

pub use execution::{Ending, Execution, Remote, RunEvent, Stand};
pub use session::Session;

use crate::Error;
use crate::agents::Agents;
use crate::jobs::{CannedReplies, Finish};
use crate::process::Supervisor;
use crate::run::Run;
use crate::secrets::Secrets;
use crate::workspace::Workspace;
use hyperchart::Str;
use hyperchart::log::Seq;
use hyperchart::machine::{JobId, Report};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tokio::sync::{oneshot, watch};

/// What the engine's thread is told.
pub(crate) enum Input {
    /// News from a job that goes on. `synced` hears once the log holds it.
    Report {
        job: (usize, JobId),
        report: Report,
        synced: oneshot::Sender<()>,
    },
    /// A job is over, and nothing that it started is left.
    Finished {
        job: (usize, JobId),
        finish: Finish,
        took: Duration,
    },
    /// Answers have been left for the gates with these numbers.
    Answered(Vec<Seq>),
    /// An answer may have been left without a word.
    Sweep,
    Stop(Option<String>),
    /// The store failed outside the log. That is no fault of the chart's, so nothing is recorded.
    Abort(Error),
    Call(Box<dyn FnOnce(&mut drive::Engine) + Send>),
}

/// What the jobs of one run share.
pub(crate) struct Shared {
    pub run: Run,
    pub supervisor: Supervisor,
    /// Where `main` works.
    pub project_dir: PathBuf,
    pub replies: Option<CannedReplies>,
    pub agents: Agents,
    pub secrets: Secrets,
    /// Changes whenever something may have been left in the store.
    pub doorbell: watch::Sender<()>,
    inputs: mpsc::Sender<Input>,
    events: tokio::sync::mpsc::UnboundedSender<RunEvent>,
}

impl Shared {
    /// Once the engine has gone, nothing is left to tell.
    pub fn tell(&self, input: Input) {
        _ = self.inputs.send(input);
    }

    /// A task that lasts as long as the run, and stops it if dropped, even while it only waits.
    fn stop_with_runtime(&self) -> impl Future<Output = ()> + use<> {
        struct StopOnDrop(mpsc::Sender<Input>);
        impl Drop for StopOnDrop {
            fn drop(&mut self) {
                _ = self.0.send(Input::Stop(Some("its tokio runtime shut down".into())));
            }
        }
        let (guard, mut doorbell) = (StopOnDrop(self.inputs.clone()), self.doorbell.subscribe());
        async move {
            while doorbell.changed().await.is_ok() {}
            drop(guard);
        }
    }

    /// Nobody has to be listening.
    pub fn announce(&self, event: RunEvent) {
        _ = self.events.send(event);
    }
}

/// What the jobs of one branch share.
pub(crate) struct Place {
    pub shared: Arc<Shared>,
    pub branch: Str,
    /// The branch's place among the engine's.
    pub index: usize,
    pub workspace: Workspace,
}

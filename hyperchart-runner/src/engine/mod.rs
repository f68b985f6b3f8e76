//! Drives the machines of one locked run: syncs what they record, then starts and cancels what they ask for.
//!
//! Each run has one thread, which owns its journal and syncs in place. Jobs run on tokio and report
//! over a channel; all that arrives during one sync shares the next.

mod answers;
mod branch;
mod dispatch;
mod drive;
mod event_queue;
mod gates;
mod leaving;
mod loaded_run;
mod running_jobs;
mod signals;
mod source;
mod spread;
mod start;
mod status_writer;
mod timings;

pub(crate) use drive::Engine;
pub(crate) use event_queue::EventReceiver;
pub(crate) use loaded_run::{LoadedBranch, LoadedRun};
pub(crate) use signals::stage_signals;
pub(crate) use start::{EngineHandle, EngineSetup, StartedEngine};
#[cfg(feature = "postgres")]
pub(crate) use {dispatch::perform_here, drive::without_secrets, spread::protocol, start::resources_of};

use crate::agents::Agents;
use crate::error::Error;
use crate::events::RunEvent;
use crate::jobs::{CannedReplies, JobEnd, RunResources};
use crate::notices::Outbox;
use crate::stored::StoredRun;
use hyperchart::log::Seq;
use hyperchart::machine::{JobId, Report};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use tokio::sync::{oneshot, watch};

/// What the engine's thread is told. A job is named by its branch's index among the engine's, and its id.
enum Input {
    /// News from a job that goes on. `synced` hears once the log holds it.
    Report { job: (usize, JobId), report: Report, synced: oneshot::Sender<()> },
    /// A branch's jobs have taken snapshots. `synced` hears once the log holds them.
    Snapshots { branch: usize, synced: Option<oneshot::Sender<()>> },
    /// A function has begun, and waits for something.
    Waiting { job: (usize, JobId) },
    /// A job is over, and nothing that it started is left.
    Finished { job: (usize, JobId), end: JobEnd, took: Duration },
    /// Answers have been left for the gates with these numbers.
    Answered(Vec<Seq>),
    /// Signals have been left in these files.
    Signals(Vec<String>),
    /// An answer may have been left without a word.
    Sweep,
    /// With the reason, unless a person asked.
    Stop(Option<String>),
    /// The store failed outside the log. That is no fault of the chart's, so nothing is recorded.
    Abort(Error),
    /// Work for the engine's own thread, between two syncs.
    Call(Box<dyn FnOnce(&mut drive::Engine) + Send>),
}

/// What the engine shares with its jobs and its other threads.
struct Shared {
    run: StoredRun,
    resources: Arc<RunResources>,
    replies: Option<CannedReplies>,
    agents: Agents,
    outbox: Outbox,
    /// Set if the jobs of its items are left to the store's workers.
    spread: Option<Arc<spread::Spread>>,
    /// Where the engine is while its thread calls a function in place.
    unattended: Mutex<Option<drive::Unattended>>,
    /// Never sends. Its receivers learn that the run is over when it is dropped.
    lifetime: watch::Sender<()>,
    inputs: mpsc::Sender<Input>,
    events: event_queue::EventSender,
}

impl Shared {
    /// Once the engine has gone, nothing is left to tell.
    fn tell(&self, input: Input) {
        _ = self.inputs.send(input);
    }

    /// Nobody has to be listening.
    fn announce(&self, event: RunEvent) {
        self.events.send(vec![event]);
    }
}

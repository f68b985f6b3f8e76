//! The handle on a run that this process is driving.

use super::drive::Engine;
use super::{Input, Shared};
use crate::run::{Answer, Answered, Fork, Gate, Moved, Run, Status};
use crate::{Error, Result};
use hyperchart::log::{Record, StatePath};
use hyperchart::machine::Machine;
use hyperchart::{Str, Value};
use serde::de::DeserializeOwned;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::mpsc;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;

/// Something that happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RunEvent {
    /// The log holds a new fact, and it is synced.
    Fact {
        /// Its branch.
        branch: Str,
        /// The fact.
        record: Record,
    },
    /// A question waits for a person.
    Gate(Box<Gate>),
    /// What an agent is doing now, in a line.
    Activity {
        /// Its branch.
        branch: Str,
        /// Its state.
        state: StatePath,
        /// The line. It is the agent's own text.
        text: String,
    },
    /// A `final` with a notice was reached inside a container or an inner chart.
    Notice {
        /// Its branch.
        branch: Str,
        /// The `final`.
        state: StatePath,
        /// What it tells the person.
        notice: hyperchart::machine::Notice,
    },
    /// In a dry run, the last of a gate's [replies](crate::Replies) does not fit, so a person is asked.
    ReplyRefused {
        /// Its branch.
        branch: Str,
        /// The state that asks.
        state: StatePath,
        /// What is wrong with the reply.
        reason: String,
    },
    /// The runner has begun to stop.
    Stopping,
}

/// Where a runner left a branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stand {
    /// It reached a `final` state.
    Complete,
    /// It failed.
    Failed,
    /// It can only wait, and the runner was told not to.
    Waiting,
    /// It was stopped: by a person, or for this reason.
    Stopped(Option<String>),
}

/// A branch, as its runner left it.
#[derive(Clone)]
pub struct Ending {
    /// The branch.
    pub branch: Str,
    /// Where it was left.
    pub stand: Stand,
    /// Its state.
    pub machine: Machine,
    /// Where it works.
    pub work_dir: PathBuf,
}

impl Ending {
    /// The whole view, as `status` would give it.
    pub fn status(&self, run: &Run) -> Result<Status> {
        run.status_of(&self.branch, &self.machine, self.work_dir.clone())
    }
}

impl std::fmt::Debug for Ending {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = out.debug_struct("Ending");
        fields
            .field("branch", &self.branch)
            .field("stand", &self.stand)
            .field("failure", &self.machine.failure())
            .finish()
    }
}

/// A run that this process is driving, whose chart gives an `Output`.
///
/// Dropping it leaves the run going. If the tokio runtime shuts down, the run stops and can be resumed.
pub struct Execution<Output = Value> {
    remote: Remote,
    events: UnboundedReceiver<RunEvent>,
    endings: oneshot::Receiver<Result<Vec<Ending>>>,
    output: PhantomData<fn() -> Output>,
}

/// Controls a run that this process is driving. It can be cloned and sent anywhere.
#[derive(Clone)]
pub struct Remote {
    run: Run,
    inputs: mpsc::Sender<Input>,
}

impl Execution {
    pub(super) fn start(
        engine: Engine,
        inbox: mpsc::Receiver<Input>,
        shared: &Shared,
        events: UnboundedReceiver<RunEvent>,
    ) -> Result<Self> {
        let (ended, endings) = oneshot::channel();
        let thread = std::thread::Builder::new().name("hyperchart run".into()).stack_size(8 << 20);
        thread.spawn(move || _ = ended.send(engine.run(&inbox))).map_err(Error::system("start a thread"))?;
        let remote = Remote { run: shared.run.clone(), inputs: shared.inputs.clone() };
        Ok(Self { remote, events, endings, output: PhantomData })
    }

    pub(crate) fn typed<Output>(self) -> Execution<Output> {
        Execution { remote: self.remote, events: self.events, endings: self.endings, output: PhantomData }
    }
}

impl<Output> Execution<Output> {
    /// The next thing that happened, or `None` once the runner has let go of the run.
    ///
    /// Events are kept until they are taken, or until [`wait`](Self::wait) or [`output`](Self::output) is called.
    pub async fn next_event(&mut self) -> Option<RunEvent> {
        self.events.recv().await
    }

    /// The next event, if one has happened.
    pub(crate) fn try_event(&mut self) -> Option<RunEvent> {
        self.events.try_recv().ok()
    }

    /// The endings, if they come within `patience`. Once they have, this must not be called again.
    pub(crate) async fn endings_within(&mut self, patience: std::time::Duration) -> Option<Result<Vec<Ending>>> {
        Some(tokio::time::timeout(patience, &mut self.endings).await.ok()?.unwrap_or(Err(Error::Over)))
    }

    /// Waits until the runner lets go of the run, and gives each branch that it drove.
    pub async fn wait(self) -> Result<Vec<Ending>> {
        drop(self.events);
        self.endings.await.unwrap_or(Err(Error::Over))
    }

    /// Waits for the first branch's output. A run that does not complete gives [`Error::Incomplete`].
    pub async fn output(self) -> Result<Output>
    where
        Output: DeserializeOwned,
    {
        let ending = self.wait().await?.into_iter().next().ok_or(Error::Over)?;
        if ending.stand != Stand::Complete {
            return Err(Error::Incomplete(Box::new(ending)));
        }
        ending.machine.output().unwrap_or(&Value::Null).decode().map_err(Error::invalid("the chart's output"))
    }
}

impl<Output> std::ops::Deref for Execution<Output> {
    type Target = Remote;

    fn deref(&self) -> &Remote {
        &self.remote
    }
}

impl Remote {
    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Ends the run's actions and lets go of it. It can be resumed.
    pub fn stop(&self) {
        _ = self.inputs.send(Input::Stop(None));
    }

    /// Answers a gate, and returns once the log holds the answer.
    pub async fn respond(&self, answer: Answer) -> Result<Answered> {
        let run = self.run.clone();
        crate::jobs::blocking(move || run.respond(&Answer { resume: false, ..answer })).await
    }

    /// Makes a branch while the run goes on. It starts only when it is [admitted](Self::admit).
    pub async fn fork(&self, fork: Fork) -> Result<Moved> {
        self.call(move |engine| engine.fork(&fork)).await?
    }

    /// Drives another of the run's branches too.
    pub async fn admit(&self, branch: &str) -> Result<()> {
        let branch = Str::from(branch);
        self.call(move |engine| engine.admit(&branch)).await?
    }

    /// Looks at the state of each branch that is being driven, between two syncs.
    pub async fn inspect<T: Send + 'static>(
        &self,
        mut look: impl FnMut(&Str, &Machine) -> T + Send + 'static,
    ) -> Result<Vec<T>> {
        self.call(move |engine| engine.machines().map(|(branch, machine)| look(branch, machine)).collect()).await
    }

    async fn call<T: Send + 'static>(&self, work: impl FnOnce(&mut Engine) -> T + Send + 'static) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        _ = self.inputs.send(Input::Call(Box::new(move |engine| _ = answer.send(work(engine)))));
        answered.await.map_err(|_| Error::Over)
    }
}

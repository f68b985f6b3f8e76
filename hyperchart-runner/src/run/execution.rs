//! The handle on a run that this process is driving.

use super::{Answer, Answered, Fork, Moved, Overview, Run, Signal, Signalled, Status};
use crate::engine::{EngineHandle, EventReceiver, StartedEngine};
use crate::error::{Error, Result};
use crate::events::{Ending, RunEvent, Stand};
use hyperchart::machine::Machine;
use hyperchart::{Str, Value};
use serde::de::DeserializeOwned;
use std::marker::PhantomData;
use std::time::Instant;
use tokio::sync::oneshot;

/// A run that this process is driving, whose chart gives an `Output`.
///
/// Dropping it leaves the run going. If the tokio runtime shuts down, the run stops and can be resumed.
pub struct Execution<Output = Value> {
    remote: Remote,
    events: EventReceiver,
    endings: oneshot::Receiver<Result<Vec<Ending>>>,
    output: PhantomData<fn() -> Output>,
}

/// Controls a run that this process is driving. It can be cloned and sent anywhere.
#[derive(Clone)]
pub struct Remote {
    run: Run,
    engine: EngineHandle,
}

impl Execution {
    pub(super) fn new(run: Run, StartedEngine { handle, events, endings }: StartedEngine) -> Self {
        Self { remote: Remote { run, engine: handle }, events, endings, output: PhantomData }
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
        self.events.next().await
    }

    /// The next event, if one has happened.
    pub(crate) fn try_event(&mut self) -> Option<RunEvent> {
        self.events.try_next()
    }

    /// The endings, unless `deadline` passes first or many events pile up. Once they have come, this must not be
    /// called again.
    pub(crate) async fn endings_before(&mut self, deadline: Instant) -> Option<Result<Vec<Ending>>> {
        let endings = tokio::time::timeout_at(deadline.into(), &mut self.endings);
        tokio::select! {
            ended = endings => Some(ended.ok()?.unwrap_or(Err(Error::Over))),
            () = self.events.backlog() => None,
        }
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
        self.engine.stop();
    }

    /// Answers a gate, and returns once the log holds the answer.
    pub async fn respond(&self, answer: Answer) -> Result<Answered> {
        let run = self.run.clone();
        crate::blocking::blocking(move || run.respond(&Answer { resume: false, ..answer })).await
    }

    /// Sends a signal, and returns once the log holds it.
    pub async fn signal(&self, signal: Signal) -> Result<Signalled> {
        let run = self.run.clone();
        crate::blocking::blocking(move || run.signal(&Signal { resume: false, ..signal })).await
    }

    /// Makes a branch while the run goes on. It starts only when it is [admitted](Self::admit).
    pub async fn fork(&self, fork: Fork) -> Result<Moved> {
        let own_chart = self.run.runner.own.clone();
        self.engine.call(move |engine| fork.make(engine.locked_run(), own_chart.as_ref())).await?
    }

    /// Drives another of the run's branches too.
    pub async fn admit(&self, branch: &str) -> Result<()> {
        let branch = Str::from(branch);
        self.engine.call(move |engine| engine.admit(&branch)).await?
    }

    /// Looks at the state of each branch that is being driven, between two syncs.
    pub async fn inspect<T: Send + 'static>(
        &self,
        mut look: impl FnMut(&Str, &Machine) -> T + Send + 'static,
    ) -> Result<Vec<T>> {
        self.engine.call(move |engine| engine.machines().map(|(branch, machine)| look(branch, machine)).collect()).await
    }
}

impl Ending {
    /// The whole view, as `status` would give it.
    pub fn status(&self, run: &Run) -> Result<Status> {
        Ok(Status::new(self.overview(run)?, &self.machine))
    }

    /// How the branch stands.
    pub fn overview(&self, run: &Run) -> Result<Overview> {
        let condition = run.condition(&self.branch, &self.machine)?;
        Ok(run.overview(&self.branch, &self.machine, condition, self.work_dir.clone(), self.spent))
    }
}

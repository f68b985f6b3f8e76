//! Gives a job its checkout and the files that it names outside, and takes the snapshots around it.

use super::output::Tail;
use super::{DeferredWrites, JobContext, JobError, JobResult};
use crate::blocking::blocking;
use crate::clock;
use crate::error::{Error, Result, SourceError, WorkspaceError};
use crate::process::{Command, OutputSink, Stream};
use crate::sandbox::BUILD_DIR_VARIABLES;
use crate::secrets::Mask;
use crate::store::{StoreError, layout};
use crate::workspace::exported_diff;
use crate::workspace::source::{BranchSource, Host, Lease, Location, Step, protect_refusal};
use hyperchart::log::{CheckoutId, Pin, Pins, Snapshot, SnapshotId};
use hyperchart::machine::{Changed, Export, ExportContent, Job, JobHistory, Machine, WorkSpec};
use hyperchart::model::chart::Work;
use hyperchart::{Str, Value};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::runtime::Handle;

/// How much of a failed `setup`'s output the log holds, in characters.
const FAILURE_CHARS: usize = 2_000;

/// What one job has to do with its branch's snapshots.
pub(crate) struct JobSource {
    pub branch: Arc<BranchSource>,
    pub history: JobHistory,
    pub exports: Vec<Export>,
    /// The artifacts that have been accepted in its own checkout.
    pub pins: Pins,
    /// Its checkout's number, if the run's writer has chosen that.
    slot: Option<u32>,
    /// Set once the job has its checkout, which no other is given until this is dropped.
    held: Mutex<Option<Held>>,
}

#[derive(Clone)]
struct Held {
    lease: Lease,
    /// The step and the files as it found them, until it has had the snapshot after it.
    open: Option<(Step, SnapshotId)>,
}

impl JobSource {
    /// For a job that starts now.
    pub fn new(branch: Arc<BranchSource>, machine: &Machine, job: &Job) -> Self {
        Self {
            branch,
            history: machine.job_history(job),
            exports: machine.exports_for(job),
            pins: machine.checkout_pins(job),
            slot: None,
            held: Mutex::default(),
        }
    }

    /// For a job of an item, whose run another process writes.
    #[cfg(feature = "postgres")]
    pub fn for_item(
        branch: Arc<BranchSource>,
        history: JobHistory,
        exports: Vec<Export>,
        pins: Pins,
        slot: u32,
    ) -> Self {
        Self { branch, history, exports, pins, slot: Some(slot), held: Mutex::default() }
    }

    fn held(&self) -> MutexGuard<'_, Option<Held>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn step_of(job: &Job) -> Step {
    Step { state: job.state.clone(), invoke: job.invoke }
}

/// The run, as blocking work on a job's source sees it.
pub(super) struct SourceHost {
    pub job: Arc<Job>,
    pub context: JobContext,
    runtime: Handle,
}

impl SourceHost {
    /// Waits for async work. `None` if the runtime is shutting down.
    pub fn wait_for<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        self.runtime.block_on(self.runtime.spawn(work)).ok()
    }
}

impl Host for SourceHost {
    fn record(&self, snapshot: Snapshot) {
        self.context.host.record_snapshot(snapshot);
    }

    fn sync(&self) -> Result<(), SourceError> {
        if self.runtime.block_on(self.context.host.sync()) { Ok(()) } else { Err(SourceError::Cancelled) }
    }

    fn run_setup(&self, location: &Location, command: &[String]) -> Result<(), SourceError> {
        let context = self.context.in_checkout(location.clone(), &self.job.checkout());
        let setup = run_setup(self.job.clone(), context, command.to_vec());
        self.wait_for(setup).unwrap_or(Err(SourceError::Cancelled))
    }

    fn artifacts(&self, checkout: &CheckoutId) -> &[(Str, Pin)] {
        self.context.source.as_ref().filter(|_| *checkout == self.job.checkout()).map_or(&[], |source| &source.pins)
    }

    fn restore_artifact(&self, location: &Location, path: &str, pin: &Pin) -> Result<(), SourceError> {
        let workspace = self.context.workspace.at(location.clone(), &self.job.checkout());
        match workspace.files().restore_if_missing(path, pin) {
            Err(WorkspaceError::Store(error)) if !matches!(error, StoreError::NoSuchObject(_)) => Err(error.into()),
            // A log can come without its files, and a later step may have taken the path. Only a state that needs one fails.
            _ => Ok(()),
        }
    }
}

/// Takes what a `setup` prints, without secrets.
struct SetupOutput<'a> {
    context: &'a JobContext,
    document: String,
    masks: [Mask; 2],
    tail: Tail,
    writes: DeferredWrites,
}

impl OutputSink for SetupOutput<'_> {
    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        let masked = self.masks[stream as usize].pass(bytes, &self.context.resources.secrets);
        self.tail.push(&masked);
        self.writes.append(self.document.clone(), masked);
    }

    async fn flush(&mut self) {
        // The step's own output will tell if the store has failed.
        _ = self.writes.flush().await;
    }

    fn close(&mut self) {
        for rest in self.masks.each_mut().map(Mask::rest).into_iter().filter(|rest| !rest.is_empty()) {
            self.tail.push(&rest);
            self.writes.append(self.document.clone(), rest);
        }
    }
}

async fn run_setup(job: Arc<Job>, context: JobContext, mut words: Vec<String>) -> Result<(), SourceError> {
    let shown = words.iter().map(|word| crate::text::quoted(word)).collect::<Vec<_>>().join(" ");
    let command = Command {
        program: words.remove(0),
        args: words,
        env: context.variables(&job),
        dir: context.workspace.dir().into(),
        ..Command::default()
    };
    let mut output = SetupOutput {
        context: &context,
        document: format!("{}/{}.setup.log", layout::visit(context.branch(), &job.state, job.invoke), job.attempt),
        masks: Default::default(),
        tail: Tail::default(),
        writes: DeferredWrites::new(context.resources.documents.clone()),
    };
    let ran = context.resources.supervisor.run(command, None, Vec::new(), &mut output, &context.cancellation).await;
    output.flush().await;
    match ran {
        _ if context.cancellation.is_cancelled() => Err(SourceError::Cancelled),
        Ok(exit) if exit.success() => Ok(()),
        Ok(exit) => {
            Err(SourceError::Setup(format!("{shown}: {exit}\n{}", output.tail.text(FAILURE_CHARS)).trim().into()))
        }
        Err(error) => Err(SourceError::Setup(error.to_string())),
    }
}

/// Whether there is a snapshot before and after `job`.
fn takes_snapshots(job: &Job, has_replies: bool) -> bool {
    match &job.contract.task().work {
        Work::Agent(_) | Work::Script(_) => true,
        Work::Function(function) => function.takes_context,
        // A canned answer may come with files, and nobody looks at a checkout that ends with it.
        Work::User(_) => has_replies && !job.checkouts.is_empty(),
        _ => false,
    }
}

/// Tells a failure of the step from one that stops the run.
pub(super) fn job_error(error: impl Into<Error>) -> JobError {
    match error.into() {
        Error::Source(SourceError::Cancelled) => JobError::Cancelled,
        Error::Source(setup @ SourceError::Setup(_)) => JobError::failed(setup),
        error => JobError::Storage(error),
    }
}

impl JobContext {
    /// Has a thread do `work`, which may wait long for a directory.
    pub(super) async fn with_source<T: Send + 'static>(
        &self,
        job: &Job,
        work: impl FnOnce(&SourceHost) -> Result<T> + Send + 'static,
    ) -> JobResult<T> {
        // A guard or a `setup` that has a directory needs threads too, so those that wait for it must leave some.
        static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(128);
        let _turn = TURNS.acquire().await;
        let host = SourceHost { job: Arc::new(job.clone()), context: self.clone(), runtime: Handle::current() };
        blocking(move || work(&host)).await.map_err(job_error)
    }

    /// The same context, for work in `checkout`, which is at `location`.
    pub(super) fn in_checkout(&self, location: Location, checkout: &CheckoutId) -> Self {
        match location.slot {
            Some(_) => Self { workspace: Arc::new(self.workspace.at(location, checkout)), ..self.clone() },
            None => self.clone(),
        }
    }

    /// Gets the job's checkout ready for another worker, and says whether it can go there.
    pub async fn send_checkout_away(&self, job: &Job) -> JobResult<bool> {
        let Some(source) = self.source.clone() else { return Ok(false) };
        self.with_source(job, move |host| Ok(source.branch.send_away(&host.job.checkouts, host)?)).await
    }

    /// Records a snapshot that another worker has taken for the job.
    pub async fn adopt_snapshot(&self, job: &Job, snapshot: Snapshot) -> JobResult<()> {
        let Some(source) = self.source.clone() else { return Ok(()) };
        self.with_source(job, move |host| Ok(source.branch.adopt(snapshot, host)?)).await
    }

    /// Moves the job into its checkout, which is made if need be, and takes the snapshot before it.
    pub async fn enter_checkout(&mut self, job: &Job, has_replies: bool) -> JobResult<()> {
        let Some(source) = self.source.clone() else { return Ok(()) };
        let takes_snapshots = takes_snapshots(job, has_replies);
        if !takes_snapshots {
            source.branch.note_other_work();
        }
        // A merge takes its directories itself.
        let needs_directory = takes_snapshots || !job.checkouts.is_empty() && !matches!(job.work, WorkSpec::Merge(_));
        if !needs_directory && source.exports.is_empty() {
            return Ok(());
        }
        let enter = move |host: &SourceHost| {
            let (job, branch) = (&*host.job, &source.branch);
            if host.context.cancellation.is_cancelled() {
                return Err(SourceError::Cancelled.into());
            }
            host.context.workspace.write_exports(branch.run(), &source.exports)?;
            if !needs_directory {
                return Ok(None);
            }
            let lease = branch.lease(&job.checkouts)?;
            let (location, open) = if takes_snapshots {
                let start_over_from =
                    source.history.start_over_from.as_ref().filter(|_| matches!(job.work, WorkSpec::Agent { .. }));
                let (location, before) = branch.begin_step(&lease, &step_of(job), start_over_from, host)?;
                (location, Some((step_of(job), before)))
            } else {
                (branch.make_ready(&lease, host)?, None)
            };
            *source.held() = Some(Held { lease: lease.clone(), open });
            branch.note_artifacts(
                &lease,
                job.artifacts.iter().chain(job.needs.iter().map(|(path, _)| path)).map(|it| &**it),
            )?;
            Ok(Some(location))
        };
        if let Some(location) = Box::pin(self.with_source(job, enter)).await? {
            *self = self.in_checkout(location, &job.checkout());
        }
        Ok(())
    }

    /// Takes the snapshot after the job, unless it has had that. It goes to the log before anything that is reported later.
    pub async fn leave_checkout(&self, job: &Job) -> JobResult<()> {
        let Some(source) = self.source.clone() else { return Ok(()) };
        let open = source.held().as_mut().and_then(|held| Some((held.lease.clone(), held.open.take()?)));
        let Some((lease, (step, before))) = open else {
            if !takes_snapshots(job, false) && !matches!(job.work, WorkSpec::Merge(_)) {
                source.branch.note_other_work();
            }
            return Ok(());
        };
        // The time that the snapshot takes is not the step's.
        self.note_end(clock::now());
        Box::pin(self.with_source(job, move |host| Ok(source.branch.end_step(&lease, &step, &before, host)?))).await
    }

    /// Why an agent may not finish yet, if it has left protected files changed.
    pub(super) async fn protect_refusal(&self, job: &Job) -> JobResult<Option<String>> {
        let (Some(source), Work::Agent(agent)) = (self.source.clone(), &job.contract.task().work) else {
            return Ok(None);
        };
        let patterns: Vec<_> = agent.protect.iter().map(|pattern| pattern.text.clone()).collect();
        let Some(Held { lease, open: Some((_, before)) }) = source.held().clone() else { return Ok(None) };
        if patterns.is_empty() && job.checkouts.iter().all(|checkout| checkout.protect.is_empty()) {
            return Ok(None);
        }
        let changed = self.with_source(job, move |_| {
            Ok(source.branch.protected_changes(
                &lease,
                &patterns,
                source.history.first_visit.as_ref().unwrap_or(&before),
            )?)
        });
        let changed = Box::pin(changed).await?;
        Ok((!changed.is_empty()).then(|| protect_refusal(&changed)))
    }

    /// The value of `changed(…)`.
    pub(super) async fn changed(&self, changed: &Changed) -> JobResult<Value> {
        let source = self.source.as_ref().ok_or_else(|| JobError::failed("the run takes no snapshots"))?;
        let paths = match source.exports.iter().find(|export| export.path == changed.patch).map(|it| it.content.clone())
        {
            Some(ExportContent::Patch(snapshots)) => {
                let run = source.branch.run().clone();
                blocking(move || Ok::<_, Error>(exported_diff(&run, &snapshots)?.paths()?)).await?
            }
            _ => Vec::new(),
        };
        changed.select(&paths).map_err(JobError::failed)
    }

    /// What the processes of a job in an own checkout are told besides the usual.
    pub(super) fn checkout_variables(&self, job: &Job) -> Vec<(String, String)> {
        let Some((number, build_dir)) = self.workspace.checkout().and_then(|location| location.slot.as_ref()) else {
            return Vec::new();
        };
        let is_chosen =
            |name: &str| matches!(&job.work, WorkSpec::Script { env, .. } if env.iter().any(|(own, _)| own == name));
        let is_inherited = |name: &str| self.resources.variables.contains_key(name) || std::env::var_os(name).is_some();
        let builds = BUILD_DIR_VARIABLES.into_iter().filter(|name| is_inherited(name) && !is_chosen(name));
        let builds = builds.map(|name| (name.to_owned(), build_dir.display().to_string()));
        let number = self.source.as_ref().and_then(|source| source.slot).unwrap_or(*number);
        builds.chain([("HYPERCHART_CHECKOUT_SLOT".into(), number.to_string())]).collect()
    }
}

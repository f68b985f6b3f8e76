//! Sets an engine going, and gives the means to reach it.

use super::event_queue::{EventReceiver, event_queue};
use super::spread::Spread;
use super::{Engine, Input, LoadedBranch, LoadedRun, Shared};
use crate::agents::Agents;
use crate::error::{Error, Result};
use crate::events::Ending;
use crate::jobs::{CannedReplies, Confining, Replies, RunResources, program_words};
use crate::notices::Outbox;
use crate::options::Patience;
use crate::process::{Inherited, Supervisor};
use crate::secrets::Secrets;
use crate::stored::StoredRun;
use crate::workspace::source::REPOSITORY_VARIABLES;
use crate::workspace::{ClaimFiles, lay_out_assets};
use hyperchart::machine::Program;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

/// All that an engine needs.
pub(crate) struct EngineSetup {
    pub loaded: LoadedRun,
    pub branches: Vec<LoadedBranch>,
    pub patience: Patience,
    /// Where `main` works or, if that is a checkout of its own, the directory that this was made from.
    pub project_dir: PathBuf,
    pub replies: Option<Replies>,
    pub agents: Agents,
    pub confining: Confining,
    /// What its steps get besides this process's own variables.
    pub variables: BTreeMap<String, String>,
}

/// An engine that is running on a thread of its own.
pub(crate) struct StartedEngine {
    pub handle: EngineHandle,
    pub events: EventReceiver,
    /// Sent once the lock has been let go.
    pub endings: oneshot::Receiver<Result<Vec<Ending>>>,
}

/// Reaches an engine from any thread.
#[derive(Clone)]
pub(crate) struct EngineHandle(mpsc::Sender<Input>);

impl EngineHandle {
    pub fn stop(&self) {
        _ = self.0.send(Input::Stop(None));
    }

    /// Has the engine's thread do `work` between two syncs.
    pub async fn call<T: Send + 'static>(&self, work: impl FnOnce(&mut Engine) -> T + Send + 'static) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        _ = self.0.send(Input::Call(Box::new(move |engine| _ = answer.send(work(engine)))));
        answered.await.map_err(|_| Error::Over)
    }
}

impl EngineSetup {
    /// Starts the engine, with its jobs on `runtime`.
    pub fn start(mut self, runtime: &Handle, outbox: Outbox) -> Result<StartedEngine> {
        let run = self.loaded.locked.run.clone();
        ClaimFiles::of(&run).release_files();

        let program = &self.loaded.program;
        let has_checkouts =
            program.has_checkouts() || self.branches.iter().any(|branch| branch.workspace.is_made_by_run());
        let resources = resources_of(&run, program, has_checkouts, self.project_dir, self.confining, self.variables)?;
        // A run that a person drives stays on their machine, and so does a dry run.
        let may_spread = run.runs.is_worker && program.has_checkouts() && self.replies.is_none();
        let spread = if may_spread { Spread::start(&run.store, runtime)? } else { None };
        let index = self.loaded.locked.writer.index()?;
        let replies = self.replies.map(|replies| CannedReplies::open(replies, run.store.clone(), index)).transpose()?;
        let (event_sender, events) = event_queue();
        let announcer = event_sender.clone();
        self.agents.open(run.store.clone(), move |event| announcer.send(vec![event]), index.usage().cost_usd)?;

        let (input_sender, inputs) = mpsc::channel();
        let handle = EngineHandle(input_sender.clone());
        let shared = Arc::new(Shared {
            run,
            resources,
            replies,
            agents: self.agents,
            outbox,
            spread,
            unattended: Default::default(),
            lifetime: watch::Sender::new(()),
            inputs: input_sender,
            events: event_sender,
        });
        runtime.spawn(stop_with_runtime(&shared));
        let (ended, endings) = oneshot::channel();
        let engine = Engine::new(self.loaded, self.branches, self.patience, shared, runtime.clone(), inputs, ended)?;
        Box::new(engine).spawn(Engine::begin).map_err(Error::system("start a thread"))?;
        Ok(StartedEngine { handle, events, endings })
    }
}

/// Sets up what the jobs of `run` share in this process, the assets of `program` included.
pub(crate) fn resources_of(
    run: &StoredRun,
    program: &Program,
    has_checkouts: bool,
    project_dir: PathBuf,
    mut confining: Confining,
    variables: BTreeMap<String, String>,
) -> Result<Arc<RunResources>> {
    for (chart, dir) in program.charts().filter(|(chart, _)| !chart.assets.is_empty()) {
        lay_out_assets(Path::new(&dir), &chart.assets)?;
    }
    // A setting that cannot be read is reported when there is a notice to deliver.
    if let Ok(Some(notifier)) = crate::notices::notifier_of(run) {
        let words = [&notifier.program].into_iter().chain(&notifier.args).map(String::as_str).collect();
        confining.protected.extend(program_words(words).iter().map(|word| notifier.dir.join(word)));
    }
    let variables = Arc::new(variables);
    let mut withheld = run.store.credential_variables().to_vec();
    if has_checkouts {
        // With these, git in a checkout would work on the repository of whoever started the run.
        withheld.extend(REPOSITORY_VARIABLES.map(String::from));
    }
    let inherited = Inherited { added: variables.clone(), withheld };
    Ok(Arc::new(RunResources {
        documents: run.store.clone(),
        supervisor: Supervisor::under_lease(run.dir(), Arc::new(run.store.clone()), inherited),
        project_dir,
        secrets: Arc::new(Secrets::of_run(&variables)),
        confining,
        variables,
    }))
}

/// A task that lasts as long as the run, and stops it if dropped, even while it only waits.
fn stop_with_runtime(shared: &Shared) -> impl Future<Output = ()> + use<> {
    struct StopOnDrop(mpsc::Sender<Input>);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            _ = self.0.send(Input::Stop(Some("its tokio runtime shut down".into())));
        }
    }
    let (guard, mut lifetime) = (StopOnDrop(shared.inputs.clone()), shared.lifetime.subscribe());
    async move {
        while lifetime.changed().await.is_ok() {}
        drop(guard);
    }
}

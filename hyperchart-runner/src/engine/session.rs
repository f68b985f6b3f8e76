//! A run whose lock is held, and which has been found fit to go on.

use super::drive::Engine;
use super::ledger::{Ledger, Opened};
use super::{Execution, Shared};
use crate::agents::Agents;
use crate::history::Writer;
use crate::jobs::CannedReplies;
use crate::process::Supervisor;
use crate::run::{Config, Meta, Run, document, made_dir, names};
use crate::secrets::Secrets;
use crate::store::Durability;
use crate::workspace::{Workspace, lay_out_assets};
use crate::{Error, Options, Patience, Replies, Result, Runnable, Runner, clock};
use hyperchart::log::{ActionUid, Fact, MAIN, Record};
use hyperchart::machine::Machine;
use hyperchart::model::chart::ActionKind;
use hyperchart::model::value::ValueError;
use hyperchart::{Object, Str};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Larger arguments are stored only in the log.
const COPIED_ARGS_BYTES: usize = 4 << 10;

/// A run that this process has locked and checked, and that has not been set going.
pub struct Session {
    ledger: Ledger,
    branches: Vec<Opened>,
    patience: Patience,
    project_dir: PathBuf,
    replies: Option<Replies>,
    agents: Agents,
    notices: Vec<String>,
}

impl Session {
    /// Checks everything that can be known in advance, and only then makes a run of `chart`.
    pub fn create(runner: &Runner, chart: &Runnable, args: &Object, options: Options) -> Result<Self> {
        let args = chart.program().prepare_args(args)?;
        chart.require_code()?;
        let wanted_dir = options.work_dir.as_deref().unwrap_or(Path::new("."));
        let wanted_dir = std::path::absolute(wanted_dir).map_err(Error::system("find the current directory"))?;
        chart.require_programs(&wanted_dir)?;
        let mut config = Config { replies: options.replies.is_some(), ..Config::default() };
        let agents = Agents::prepare(chart, &wanted_dir, &options.agent, &mut config.agents, config.replies)?;
        let (work_dir, time) = (made_dir(&wanted_dir)?, clock::now());
        let id = new_id(time);
        let meta = Meta {
            run_id: Some(id.clone()),
            started: Some(time),
            args: Some(args.clone()).filter(|args| document(args).is_ok_and(|copy| copy.len() <= COPIED_ARGS_BYTES)),
            work_dir: Some(work_dir.clone()),
            owner: options.owner,
            ..Meta::default()
        };
        let contents = [document(&meta.with_origin(runner, chart))?, document(&chart.describe())?, document(&config)?];
        let mut documents: Vec<_> =
            [names::META, names::CHART, names::CONFIG].into_iter().zip(contents.iter().map(Vec::as_slice)).collect();
        documents.extend(options.replies.as_ref().map(|replies| (names::REPLIES, replies.bytes())));
        let first = [Record { seq: 1, parent: None, time, fact: Fact::Args { args } }];
        let writer = match (&options.run_dir, &runner.files) {
            (Some(dir), Some(files)) => {
                let writer = Writer::create_at(files, dir, &id, &documents, &first, time)?;
                // The run is whole without the link, which only lets its id find it.
                _ = files.link(&**writer.run());
                writer
            }
            (Some(_), None) => {
                return Err(Error::invalid("--run-dir")(ValueError::new(
                    "this store does not keep runs in directories",
                )));
            }
            (None, _) => Writer::create(&*runner.store, &id, &documents, &first, time)?,
        };
        let run = Run::new(runner.clone(), writer.run().clone());
        run.note_place(MAIN, &work_dir)?;
        let ledger = Ledger { program: run.program(chart), run, writer, before: None, new_work_dir: None };
        let mut machine = Machine::new(ledger.program.clone());
        machine.apply(&first[0]).map_err(|error| Error::invalid("an argument")(ValueError::new(error)))?;
        let main =
            Opened { name: MAIN.into(), machine, workspace: Workspace::new(&work_dir, ledger.run.store().clone()) };
        let mut notices: Vec<_> = chart.warnings().iter().map(ToString::to_string).collect();
        notices.extend(options.replies.iter().flat_map(|replies| replies.strays(&ledger.program)));
        Ok(Self {
            ledger,
            branches: vec![main],
            patience: options.patience,
            project_dir: work_dir,
            replies: options.replies,
            agents,
            notices,
        })
    }

    /// Locks a run and replays it under `chart`. An edited chart that fits becomes the run's own.
    pub fn open(run: &Run, chart: &Runnable, options: Options) -> Result<Self> {
        Self::open_retrying(run, chart, options, |_, _| false)
    }

    /// The same, and clears the failure of each branch, so that what failed or was cancelled runs again.
    pub fn retry(run: &Run, chart: &Runnable, options: Options) -> Result<Self> {
        Self::open_retrying(run, chart, options, |_, _| true)
    }

    /// Opens a run, and retries the branches that are `wanted`. A refusal leaves the run as it was.
    pub(crate) fn open_retrying(
        run: &Run,
        chart: &Runnable,
        options: Options,
        wanted: impl Fn(&Str, &Machine) -> bool,
    ) -> Result<Self> {
        let (mut ledger, mut branches, mut notices) = Ledger::open(run, chart, &options)?;
        let is_wanted = |branch: &Opened| wanted(&branch.name, &branch.machine);
        for branch in branches.iter().filter(|branch| is_wanted(branch)) {
            branch.machine.can_retry().map_err(|reason| Error::Retry { run: run.id().into(), reason })?;
        }
        let project_dir = ledger.work_dir(MAIN)?;
        let stored: Config = run
            .read::<Config>(names::CONFIG)
            .or_else(|error| run.meta()?.started.map_or(Ok(None), |_| Err(error)))?
            .unwrap_or_default();
        let wants_agents = options.agent.is_chosen() && options.replies.is_none();
        let mut config =
            Config { replies: options.replies.is_some() || stored.replies && !wants_agents, ..stored.clone() };
        let has_work =
            branches.iter().any(|branch| branch.machine.outcome().is_none() || branch.machine.can_retry().is_ok());
        let agents =
            Agents::prepare(chart, &project_dir, &options.agent, &mut config.agents, config.replies || !has_work)?;
        let replies = match options.replies {
            Some(replies) => {
                notices.extend(replies.strays(&ledger.program));
                run.store().put(names::REPLIES, replies.bytes(), Durability::Synced)?;
                Some(replies)
            }
            None if config.replies => run.replies()?,
            None => None,
        };
        if config != stored {
            run.write(names::CONFIG, &config, Durability::Synced)?;
        }
        ledger.adopt(chart, &branches)?;
        for branch in branches.iter_mut().filter(|branch| is_wanted(branch)) {
            if let Some(failed) = branch.machine.failure().and_then(|failure| branch.machine.job_of(&failure.origin)) {
                run.forget_answer(&branch.name, failed.attempt)?;
            }
            ledger.record(branch, Fact::Reopened)?;
        }
        ledger.writer.commit()?;
        Ok(Self { ledger, branches, patience: options.patience, project_dir, replies, agents, notices })
    }

    /// Journals the answers that wait for a stopped run's gates, and starts nothing.
    pub(crate) fn record_answers(run: &Run, chart: &Runnable, options: Options) -> Result<()> {
        run.require_same_revision(chart)?;
        let (mut ledger, branches, _) = Ledger::open(run, chart, &options)?;
        ledger.adopt(chart, &branches)?;
        run.call()?;
        for mut branch in branches {
            let gates = branch.machine.gates();
            for (gate, _) in gates.iter().zip(run.has_answers(&branch.name, &gates)?).filter(|(_, has)| *has) {
                // An earlier answer may have closed this gate.
                let is_open =
                    |machine: &Machine| machine.job_of(&gate.state).is_some_and(|job| job.attempt == gate.attempt);
                let answer = if is_open(&branch.machine) {
                    run.take_answer(&branch.name, gate, &branch.workspace)?
                } else {
                    None
                };
                let Some((event, artifacts)) = answer else { continue };
                let action =
                    ActionUid { chart: chart.chart().id.clone(), state: gate.state.clone(), kind: ActionKind::User };
                ledger.record(&mut branch, Fact::Completed { action, event: (*event).clone(), artifacts })?;
            }
            ledger.writer.commit()?;
            run.restate(&branch.name, branch.machine.outcome());
        }
        Ok(())
    }

    /// The run.
    pub fn run(&self) -> &Run {
        &self.ledger.run
    }

    /// The branch that a command reports on.
    pub(crate) fn first_branch(&self) -> Str {
        self.branches.first().map_or(MAIN.into(), |branch| branch.name.clone())
    }

    /// What the person should know before it goes on: lints, and work that has been reworded.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Sets the run going on a thread of its own, with its jobs on `runtime`.
    ///
    /// A run that was left to workers no longer is.
    pub fn drive(mut self, runtime: &tokio::runtime::Handle) -> Result<Execution> {
        let run = self.ledger.run.clone();
        if !run.runner().is_worker {
            run.withdraw()?;
        }
        for (chart, dir) in self.ledger.program.charts().filter(|(chart, _)| !chart.assets.is_empty()) {
            lay_out_assets(Path::new(&dir), &chart.assets)?;
        }
        let ((inputs, inbox), (events, feed)) = (std::sync::mpsc::channel(), tokio::sync::mpsc::unbounded_channel());
        let shared = Arc::new(Shared {
            supervisor: Supervisor::under_lock(run.store().clone()),
            project_dir: self.project_dir,
            replies: self
                .replies
                .map(|replies| CannedReplies::open(replies, &run, self.ledger.writer.index()?))
                .transpose()?,
            agents: self.agents,
            secrets: Secrets::from_environment(),
            doorbell: tokio::sync::watch::Sender::new(()),
            run,
            inputs,
            events,
        });
        shared.agents.open(&shared)?;
        runtime.spawn(shared.stop_with_runtime());
        let engine = Engine::new(self.ledger, self.branches, self.patience, shared.clone(), runtime.clone())?;
        Execution::start(engine, inbox, &shared, feed)
    }

    /// Hands the run to a process of its own, and returns once that has taken it. Where there
    /// [are workers](Run::has_workers), it is left to them instead.
    pub fn detach(mut self) -> Result<Run> {
        if self.run().has_workers() {
            self.ledger.writer.commit()?;
            self.run().submit(self.branches.iter().map(|branch| branch.name.clone()).collect(), Vec::new())?;
            return Ok(self.ledger.run.clone());
        }
        let mut args = vec!["resume".to_owned()];
        args.extend(self.branches.iter().map(|branch| format!("--branch={}", branch.name)));
        args.extend((self.patience != Patience::Wait).then(|| "--no-wait".into()));
        let run = self.ledger.run.clone();
        drop(self);
        run.launch(&args)?;
        Ok(run)
    }
}

/// `20270131-093000-123abcd`, so that ids sort by time.
fn new_id(time: u64) -> String {
    let digits: String = clock::timestamp(time).replace(['-', ':', 'Z'], "").replace('T', "-");
    let random: String = std::iter::repeat_with(fastrand::lowercase).take(5).collect();
    format!("{digits}-{:03}{random}", time % 1000)
}

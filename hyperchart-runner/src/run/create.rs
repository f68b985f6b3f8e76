//! Making a new run.

use super::config::Config;
use super::keys::RunKey;
use super::{Meta, Run, Runner, Session};
use crate::agents::{Agents, SettingsDir};
use crate::chart::Runnable;
use crate::clock;
use crate::engine::{EngineSetup, LoadedBranch, LoadedRun};
use crate::error::{Error, Result};
use crate::history::Writer;
use crate::options::Options;
use crate::settings::NotifySetting;
use crate::store::{StoreError, layout};
use crate::stored::{Environment, LockedRun, document, storable_variables};
use crate::workspace::{self, SnapshotConfig, Snapshots, Workspace, made_dir};
use hyperchart::Object;
use hyperchart::log::{MAIN, Millis, Record};
use hyperchart::machine::{Machine, Program, Turn};
use hyperchart::model::value::ValueError;
use std::path::Path;
use std::sync::Arc;

/// Larger arguments are stored only in the log.
const COPIED_ARGS_BYTES: usize = 4 << 10;

impl Session {
    /// Checks everything that can be known in advance, and only then makes a run of `chart`.
    pub fn create(runner: &Runner, chart: &Runnable, args: &Object, mut options: Options) -> Result<Self> {
        options.agent.budget_usd = options.agent.budget_usd.or(chart.budget_usd);
        let program = Arc::new(chart.program());
        let args = program.prepare_args(args)?;
        match options.key.clone() {
            Some(key) => Self::create_once(runner, chart, args, options, &key),
            None => Self::create_new(runner, chart, program, args, options, None),
        }
    }

    /// Makes a run with arguments that have been prepared.
    pub(super) fn create_new(
        runner: &Runner,
        chart: &Runnable,
        program: Arc<Program>,
        args: Object,
        options: Options,
        key: Option<&RunKey>,
    ) -> Result<Self> {
        chart.require_code()?;
        let wanted_dir = options.work_dir.as_deref().unwrap_or(Path::new("."));
        let wanted_dir = std::path::absolute(wanted_dir).map_err(Error::system("find the current directory"))?;
        if let Some(run_dir) = &options.run_dir {
            refuse_project_as_run_dir(run_dir, &wanted_dir)?;
        }
        if !options.env.contains_key("PATH") {
            chart.require_programs(&wanted_dir)?;
        }
        let env = storable_variables(&options.env, runner.url.is_some())?;
        let snapshots = SnapshotConfig { off: options.no_snapshots, limit: options.snapshot_limit };
        let (replies, no_sandbox) = (options.replies.is_some(), options.no_sandbox);
        let mut config = Config { replies, env, snapshots, no_sandbox, ..Config::default() };
        let agents = Agents::prepare(
            chart,
            &args,
            &SettingsDir::Home(wanted_dir.clone()),
            &options.agent,
            &mut config.agents,
            config.replies,
            &options.env,
        )?;

        let mut notices: Vec<_> = chart.warnings().iter().map(ToString::to_string).collect();
        let confining = config.confining(&agents);
        notices.extend(confining.check(&program, |contract| agents.has_shell(contract))?);
        notices.extend(agents.notes());
        let notify = runner.is_shared.then(|| NotifySetting::find(&wanted_dir, chart.dir.as_deref()));
        let notify = notify.transpose()?.unwrap_or_default();
        notices.extend(notify.notes);
        // A worker that fires a schedule may lack the directory, and then works inside the run.
        let work_dir = if runner.runs.is_worker { wanted_dir } else { made_dir(&wanted_dir)? };
        let mut source =
            match snapshots.for_new_run(&program, &work_dir, options.own_checkout, runner.runs.store.has_workers())? {
                Snapshots::Ready(setup) => Some(setup),
                Snapshots::Unavailable(why) => {
                    notices.push(why.warning());
                    None
                }
                Snapshots::NotWanted => None,
            };
        let project = source.as_ref().and_then(|setup| setup.project.as_ref());
        let (checkout_dir, edit_lock) = match project {
            Some(project) if options.own_checkout => {
                (Some(project.work_dir_in(layout::workspace(MAIN).as_ref())), None)
            }
            _ => (None, workspace::lock_for_editing(&program, &work_dir, project)?),
        };
        let time = clock::now();
        let id = match key {
            Some(key) => key.reserve(&new_id(time))?,
            None => new_id(time),
        };
        let meta = Meta {
            run_id: Some(id.clone()),
            started: Some(time),
            args: document(&args).is_ok_and(|copy| copy.len() <= COPIED_ARGS_BYTES).then(|| args.clone()),
            work_dir: Some(work_dir.clone()),
            checkout_dir: checkout_dir.clone(),
            started_in: runner.current_dir().filter(|here| *here != work_dir && here.to_str().is_some()),
            owner: options.owner,
            key: key.map(|key| key.key.clone()),
            key_project: key.map(|key| key.project.clone()),
            project_notifies: notify.is_the_projects,
            ..Meta::default()
        };
        let meta = document(&meta.with_origin(chart, runner.own_program()))?;
        let config = document(&config)?;
        let mut documents =
            vec![(layout::META, &meta[..]), (layout::CHART, chart.document()), (layout::CONFIG, &config)];
        documents.extend(options.replies.as_ref().map(|replies| (layout::REPLIES, replies.bytes())));
        let may_move = runner.runs.store.has_workers() && checkout_dir.is_none();
        let place = may_move.then(|| (layout::last_place(MAIN), workspace::directory_identity(&work_dir)));
        documents.extend(place.as_ref().map(|(name, identity)| (&name[..], &identity[..])));

        // A run is made together with its first records. Those do not depend on its directory, but its jobs' paths do,
        // so the machine that goes on is made once that is known.
        let (_, first) = begin(program, args.clone(), time)?;
        let writer = create_in_store(runner, options.run_dir.as_deref(), &id, &documents, &first.records, time)?;
        let run = Run::new(runner.clone(), writer.run().clone());
        let mut loaded = LoadedRun::new(LockedRun { run: run.stored.clone(), writer }, chart, snapshots);
        loaded.edit_locks.extend(edit_lock);
        let (machine, _) = begin(loaded.program.clone(), args, time)?;
        let workspace = match (checkout_dir, &mut source) {
            (Some(dir), Some(setup)) => {
                setup.own_root = Some(run.stored.inner_work_dir(MAIN));
                Workspace::in_checkout(&run.stored, MAIN, run.dir().join(dir))
            }
            _ => Workspace::new(&run.stored, MAIN, &work_dir),
        };
        // A run that is left to workers has no use for them, and whether it will be is not known yet.
        if !run.has_workers() {
            Environment::of(&run.stored).keep(&options.env)?;
        }
        run.stored.tell_server();

        if let Some(replies) = &options.replies {
            notices.extend(replies.strays(&loaded.program));
        }
        let setup = EngineSetup {
            loaded,
            branches: vec![LoadedBranch {
                notices: first.notices,
                snapshots: source,
                ..LoadedBranch::new(machine, workspace)
            }],
            patience: options.patience,
            project_dir: work_dir,
            replies: options.replies,
            agents,
            confining,
            variables: options.env,
        };
        Ok(Self { run, setup, notices })
    }
}

/// A machine that has recorded a run's arguments.
fn begin(program: Arc<Program>, args: Object, now: Millis) -> Result<(Machine, Turn)> {
    let mut machine = Machine::new(program);
    let mut turn = Turn { now, next_seq: 1, ..Turn::default() };
    machine.record_args(args, &mut turn).map_err(|error| Error::invalid("an argument")(ValueError::new(error)))?;
    Ok((machine, turn))
}

fn create_in_store(
    runner: &Runner,
    run_dir: Option<&Path>,
    id: &str,
    documents: &[(&str, &[u8])],
    first: &[Record],
    time: Millis,
) -> Result<Writer> {
    let Some(dir) = run_dir else { return Ok(Writer::create(&*runner.runs.store, id, documents, first, time)?) };
    let no_directories =
        || Error::invalid("--run-dir")(ValueError::new("this store does not keep runs in directories"));
    let files = runner.files.as_ref().ok_or_else(no_directories)?;
    let writer = Writer::create_at(files, dir, id, documents, first, time)?;
    // The run is whole without the link, which only lets its id find it.
    if files.link(&**writer.run()).is_err()
        && let Ok(rival) = runner.runs.store.open(id)
        && rival.local_dir() != writer.run().local_dir()
    {
        // Another process has made the run of the same key in another directory.
        let unwanted = writer.run().clone();
        drop(writer);
        unwanted.delete()?;
        return Err(StoreError::Exists(rival.local_dir().display().to_string()).into());
    }
    Ok(writer)
}

/// Agents could edit a run that holds its project, and deleting it could take the project's folders along.
fn refuse_project_as_run_dir(run_dir: &Path, work_dir: &Path) -> Result<()> {
    let real = |dir: &Path| crate::workspace::real_path(dir).map_err(Error::system(format!("find {}", dir.display())));
    let run_dir = real(run_dir)?;
    if real(work_dir)?.starts_with(&run_dir)
        || crate::project::Project::around(Path::new(".")).dir().starts_with(&run_dir)
    {
        Err(Error::RunDirHoldsProject(run_dir))
    } else {
        Ok(())
    }
}

/// `20270131-093000-123abcd`, so that ids sort by time.
fn new_id(time: u64) -> String {
    let digits: String = clock::timestamp(time).replace(['-', ':', 'Z'], "").replace('T', "-");
    let random: String = std::iter::repeat_with(fastrand::lowercase).take(5).collect();
    format!("{digits}-{:03}{random}", time % 1000)
}

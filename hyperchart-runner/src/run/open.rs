//! Opening a stored run to go on with it.

use super::config::Config;
use super::{Run, Session};
use crate::agents::{Agents, SettingsDir};
use crate::chart::Runnable;
use crate::engine::{EngineSetup, LoadedBranch, LoadedRun};
use crate::error::{Error, Result};
use crate::inbox::Inbox;
use crate::options::Options;
use crate::store::{Durability, layout};
use crate::stored::{Environment, JsonDocuments, storable_variables};
use crate::workspace::exports_of_notices;
use hyperchart::Str;
use hyperchart::machine::{Job, Machine, Outcome};
use hyperchart::model::value::ValueError;
use std::path::Path;

impl Session {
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
        let own_program = run.runner.own_program();
        let (mut loaded, mut branches) = LoadedRun::open(&run.stored, chart, own_program, &options)?;
        for branch in &mut branches {
            loaded.check_snapshots(branch)?;
            loaded.lock_for_editing(branch)?;
        }
        let mut notices = std::mem::take(&mut loaded.notes);
        let is_wanted = |branch: &LoadedBranch| wanted(branch.name(), &branch.machine);
        for branch in branches.iter().filter(|branch| is_wanted(branch)) {
            branch.machine.can_retry().map_err(|reason| Error::Retry { run: run.id().into(), reason })?;
        }
        let meta = run.meta()?;
        let project_dir = match meta.foreign_project().filter(|dir| options.work_dir.is_none() && dir.is_dir()) {
            Some(project) => project.to_owned(),
            None => loaded.project_dir()?,
        };
        let stored = run.config().or_else(|error| meta.started.map_or(Ok(Config::default()), |_| Err(error)))?;
        let wants_agents = options.agent.is_chosen() && options.replies.is_none();
        let mut config =
            Config { replies: options.replies.is_some() || stored.replies && !wants_agents, ..stored.clone() };
        let has_work =
            branches.iter().any(|branch| branch.machine.outcome().is_none() || branch.machine.can_retry().is_ok());
        config.snapshots = loaded.snapshots;
        config.no_sandbox |= options.no_sandbox;
        config.env.extend(storable_variables(&options.env, run.has_workers())?);
        let mut variables = config.env.clone();
        variables.extend(options.env);
        // A run of TypeScript Hyperchart finds its definitions beside the chart's module.
        let mut located = chart.clone();
        located.dir = meta.chart_path.as_deref().and_then(Path::parent).map(Path::to_owned).or(located.dir);
        let is_dry = config.replies || !has_work;
        let settings_dir = match branches.first().filter(|_| !is_dry) {
            Some(first) => run.agent_settings_dir(&project_dir, &mut located, &first.machine, &config.agents)?,
            None => SettingsDir::Elsewhere(project_dir.clone()),
        };
        let args = branches.first().map(|branch| branch.machine.args()).unwrap_or_default();
        let mut agents =
            Agents::prepare(&located, &args, &settings_dir, &options.agent, &mut config.agents, is_dry, &variables)?;
        if meta.foreign_project() == Some(&project_dir) {
            agents.allow_project_dir(&project_dir);
        }
        let confining = config.confining(&agents);
        if has_work {
            notices.extend(confining.check(&loaded.program, |contract| agents.has_shell(contract))?);
            notices.extend(agents.notes());
            let (lacking, notes) = Environment::of(&run.stored).keep(&variables)?;
            variables = lacking.into_iter().chain(variables).collect();
            notices.extend(notes);
        }
        let replies = match options.replies {
            Some(replies) => {
                notices.extend(replies.strays(&loaded.program));
                run.store().put(layout::REPLIES, replies.bytes(), Durability::Synced)?;
                Some(replies)
            }
            None if config.replies => run.replies()?,
            None => None,
        };
        if config != stored {
            run.store().write(layout::CONFIG, &config, Durability::Synced)?;
        }
        loaded.adopt(chart, own_program, &branches)?;
        for branch in branches.iter_mut().filter(|branch| is_wanted(branch)) {
            if let Some(failed) = branch.machine.failure().and_then(|failure| branch.machine.job_of(&failure.origin)) {
                Inbox::of(&run.stored).gate(branch.name(), failed.attempt).forget_answer()?;
            }
            loaded.record(branch, |machine, turn| machine.reopen(turn).map_err(ValueError::new))?;
        }
        branches.iter().try_for_each(|branch| loaded.bring_files(branch))?;
        loaded.locked.writer.commit()?;
        let setup = EngineSetup {
            loaded,
            branches,
            patience: options.patience,
            project_dir,
            replies,
            agents,
            confining,
            variables,
        };
        Ok(Self { run: run.clone(), setup, notices })
    }

    /// Journals the answers that wait for a stopped run's gates, and starts nothing.
    pub(crate) fn record_answers(run: &Run, chart: &Runnable, options: Options) -> Result<()> {
        // Only workers and `resume` may change the chart of a run that is left to workers.
        if run.stored.queued()?.is_some() && run.stored.program_before(chart)?.is_some() {
            return Err(Error::NoProgram { run: run.id().into(), program: None });
        }
        let own_program = run.runner.own_program();
        let (mut loaded, branches) = LoadedRun::open(&run.stored, chart, own_program, &options)?;
        loaded.adopt(chart, own_program, &branches)?;
        run.stored.wake()?;
        let mut is_complete = true;
        for mut branch in branches {
            let is_here = branch.workspace.is_held_here()?;
            let has_own_root = branch.workspace.is_made_by_run();
            let has_files_in_checkout =
                |gate: &Job| !gate.artifacts.is_empty() && (has_own_root || !gate.checkouts.is_empty());
            // A worker makes the checkout that those files are pinned from.
            if !is_here && run.has_workers() && branch.machine.gates().iter().any(has_files_in_checkout) {
                return Err(Error::NoProgram { run: run.id().into(), program: None });
            }
            loaded.bring_files(&branch)?;
            // Any other branch has no use for its snapshots until it is resumed, and one elsewhere can do without.
            if (has_own_root || loaded.program.needs_snapshots()) && is_here {
                loaded.check_snapshots(&mut branch)?;
                loaded.open_source(&mut branch, &mut Vec::new())?;
            }
            loaded.record_answers(&mut branch, None)?;
            loaded.locked.writer.commit()?;
            if let Some(source) = &branch.source {
                let notices = branch.notices.iter().map(|(_, notice)| notice.clone());
                branch.workspace.write_exports(source.run(), &exports_of_notices(&branch.machine, notices))?;
                loaded.leave_source(source, &branch.workspace, &mut branch.machine, &mut Vec::new())?;
            }
            let name = branch.workspace.branch();
            run.receipts(name).keep_notices(branch.notices)?;
            // If it is lost here, the next runner or a server posts it.
            _ = run.outbox(&options.env).ended(name, &branch.machine);
            loaded.locked.update_status(name, branch.machine.outcome());
            loaded.locked.keep_outline(name, &branch.machine);
            is_complete &= branch.machine.outcome() == Some(Outcome::Complete);
        }
        loaded.leave(is_complete);
        Ok(())
    }
}

//! What a machine that lacks a run's project, or does only the jobs of its items, sets up for its agents.

use super::Run;
use crate::agents::{AgentConfig, SettingsDir};
use crate::chart::Runnable;
use crate::error::Result;
use crate::workspace::stored_snapshots;
use hyperchart::log::CheckoutId;
use hyperchart::machine::Machine;
use std::path::{Path, PathBuf};

impl Run {
    /// Where agents' definitions and settings are looked for: in `project_dir` or, if this machine lacks that, among the
    /// files that the run began with, which no agent has edited. The folder of `chart` is found there too.
    pub(super) fn agent_settings_dir(
        &self,
        project_dir: &Path,
        chart: &mut Runnable,
        machine: &Machine,
        config: &AgentConfig,
    ) -> Result<SettingsDir> {
        if !self.has_workers() || !machine.program().has_agents() {
            return Ok(SettingsDir::Home(project_dir.into()));
        }
        if project_dir.is_dir() {
            let is_home = !self.stored.runs.is_worker && self.meta()?.work_dir.as_deref() == Some(project_dir);
            return Ok(if is_home { SettingsDir::Home } else { SettingsDir::Elsewhere }(project_dir.into()));
        }
        let (Some(first), Some(snapshots)) = (machine.source(&CheckoutId::default()), stored_snapshots(&self.stored)?)
        else {
            return Ok(SettingsDir::Elsewhere(project_dir.into()));
        };
        let top = snapshots.write_agent_files(&first.base, config.may_have_hooks())?;
        let original_top = project_dir.ancestors().find(|top| snapshots.work_dir_in(top) == project_dir);
        let in_project = |dir: &PathBuf| Some(top.join(dir.strip_prefix(original_top?).ok()?));
        chart.dir = chart.dir.as_ref().and_then(in_project).or(chart.dir.clone());
        Ok(SettingsDir::Copy(snapshots.work_dir_in(&top)))
    }

    /// For a worker that does the jobs of the items of `branch`, with the run's own choices.
    #[cfg(feature = "postgres")]
    pub(crate) fn prepare_for_items(
        &self,
        chart: &Runnable,
        program: &std::sync::Arc<hyperchart::machine::Program>,
        branch: &str,
        project_dir: PathBuf,
        options: &crate::options::Options,
    ) -> Result<(crate::agents::Agents, std::sync::Arc<crate::jobs::RunResources>)> {
        let (mut config, mut chart) = (self.config()?, chart.clone());
        let (mut args, mut settings_dir) = (Default::default(), SettingsDir::Elsewhere(project_dir.clone()));
        if program.has_agents() {
            let machine = match &self.stored.runs.replays {
                Some(replays) if self.stored.revisions()?.is_empty() => {
                    replays.fold_log(self.store(), &branch.into(), program)?.1.machine
                }
                _ => self.stored.fold::<()>(&mut self.log(), program, branch, None)?.machine,
            };
            settings_dir = self.agent_settings_dir(&project_dir, &mut chart, &machine, &config.agents)?;
            args = machine.args();
        }
        let variables = config.env.clone();
        let agents = crate::agents::Agents::prepare(
            &chart,
            &args,
            &settings_dir,
            &options.agent,
            &mut config.agents,
            false,
            &variables,
        )?;
        let confining = config.confining(&agents);
        confining.check(program, |contract| agents.has_shell(contract))?;
        let resources = crate::engine::resources_of(&self.stored, program, true, project_dir, confining, variables)?;
        Ok((agents, resources))
    }
}

//! What a locked run does with a branch's source while none of its jobs is at work.

use super::{LoadedBranch, LoadedRun};
use crate::error::{Error, Result};
use crate::workspace::source::{BranchSource, Host};
use crate::workspace::{Workspace, recording, shown_exports};
use hyperchart::log::Record;
use hyperchart::machine::{Machine, Outcome};
use hyperchart::model::value::ValueError;
use std::sync::Arc;

impl LoadedRun {
    /// Claims the directory of a branch whose agents edit it, for as long as this lives.
    pub fn lock_for_editing(&mut self, branch: &LoadedBranch) -> Result<()> {
        let may_work = branch.machine.outcome().is_none() || branch.machine.can_retry().is_ok();
        if may_work && !branch.workspace.is_made_by_run() {
            let project = branch.snapshots.as_ref().and_then(|setup| setup.project.as_ref());
            self.edit_locks.extend(crate::workspace::lock_for_editing(&self.program, branch.workspace.dir(), project)?);
        }
        Ok(())
    }

    /// Does `work`, and has the log and `machine` take its snapshots. Their records are added to `written`.
    pub(super) fn recording<T>(
        &mut self,
        workspace: &Workspace,
        machine: &mut Machine,
        written: &mut Vec<Record>,
        work: impl FnOnce(&Machine, &dyn Host) -> Result<T>,
    ) -> Result<T> {
        let earlier = written.len();
        let outcome = recording(&mut self.locked, workspace.branch(), written, |host| work(machine, host));
        for record in &written[earlier..] {
            machine.apply(record).map_err(|error| Error::invalid("a snapshot")(ValueError::new(error)))?;
        }
        outcome
    }

    /// Takes a branch's first snapshot, or finishes what a killed runner has left, and makes its own checkout.
    pub fn open_source(&mut self, branch: &mut LoadedBranch, written: &mut Vec<Record>) -> Result<()> {
        let Some(setup) = branch.snapshots.take() else { return Ok(()) };
        let LoadedBranch { machine, workspace, .. } = branch;
        let run = self.locked.run.clone();
        run.outwait_processes()?;
        let source = self.recording(workspace, machine, written, |machine, host| {
            let source = setup.start(&run.store, workspace.branch(), machine, host)?;
            if machine.outcome() != Some(Outcome::Complete) {
                workspace.make_own_checkout(&source, machine, host)?;
            }
            Ok(source)
        })?;
        branch.source = Some(Arc::new(source));
        Ok(())
    }

    /// Records what only this machine has of a branch that is left to workers: the files that its checkout is to
    /// begin with, or a person's edits in its checkouts.
    pub fn hand_over_source(&mut self, branch: &mut LoadedBranch) -> Result<()> {
        let LoadedBranch { machine, workspace, snapshots: Some(setup), .. } = branch else { return Ok(()) };
        let is_wanted = match machine.source(&Default::default()) {
            Some(_) => workspace.is_held_here()?,
            None => workspace.is_made_by_run(),
        };
        if !is_wanted {
            return Ok(());
        }
        let run = self.locked.run.clone();
        run.outwait_processes()?;
        self.recording(workspace, machine, &mut Vec::new(), |machine, host| {
            Ok(setup.start(&run.store, workspace.branch(), machine, host)?.observe_all_edits(host)?)
        })
    }

    /// Writes the files that a branch which is being left shows to people, and removes its checkouts if it is complete.
    pub fn leave_source(
        &mut self,
        source: &BranchSource,
        workspace: &Workspace,
        machine: &mut Machine,
        written: &mut Vec<Record>,
    ) -> Result<()> {
        workspace.write_exports(source.run(), &shown_exports(machine))?;
        if machine.outcome() != Some(Outcome::Complete) {
            return Ok(());
        }
        self.recording(workspace, machine, written, |machine, host| workspace.remove_checkouts(source, machine, host))
    }
}

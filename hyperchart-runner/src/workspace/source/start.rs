//! Gets a branch ready to be driven: its first snapshot, or else whatever a killed runner has left unfinished.

use super::branch::{BranchSource, Host};
use super::disk;
use super::path::TreePath;
use super::run::{Project, RunSource};
use super::steps::Step;
use crate::error::source::{NoSnapshots, Result, SourceError};
use crate::store::RunStore;
use hyperchart::Str;
use hyperchart::log::{CheckoutId, Occasion, Seq, Snapshot, SourceState};
use hyperchart::machine::{Machine, OpenStep};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};
use std::time::Instant;

/// What has been found out about a branch that is to take snapshots.
#[derive(Clone)]
pub(crate) struct SourceSetup {
    /// Where the branch works or, if it has `own_root`, where the run was started. It may then be gone.
    pub project: Option<Project>,
    /// The top of the checkout that the whole branch works in, if it has one and that may still have to be assigned.
    pub own_root: Option<PathBuf>,
    /// Whether the branch cannot go on without the snapshots that it has taken so far.
    pub needs_history: bool,
    /// The most bytes of untracked or changed files in one snapshot.
    pub limit: u64,
}

/// What the snapshots of each checkout in `machine`'s history add up to.
pub(crate) fn states_of(machine: &Machine) -> HashMap<CheckoutId, SourceState> {
    let root = machine.source(&CheckoutId::default()).map(|state| (CheckoutId::default(), state.clone()));
    machine.checkouts().map(|checkout| (checkout.id, checkout.source)).chain(root).collect()
}

impl SourceSetup {
    /// Opens the source of the branch whose state is `machine`. No process of an earlier runner may be left.
    pub fn start(
        &self,
        stored: &Arc<dyn RunStore>,
        branch: &Str,
        machine: &Machine,
        host: &dyn Host,
    ) -> Result<BranchSource> {
        let latest = machine.source(&CheckoutId::default()).map(|state| &state.latest);
        let run = RunSource::open(stored, self.limit)?;
        if let Some(run) = &run
            && run.hold(branch)?
            && let Some(last) = machine.open_steps().last()
        {
            // Those steps were at work on another machine, so no difference in a directory here is their doing.
            run.note_move(branch, last.at)?;
        }
        let source = match (run, latest) {
            (Some(run), Some(latest)) if run.holds(latest) => {
                BranchSource::open(run, branch, self.project.as_ref(), states_of(machine))?
            }
            (_, Some(_)) if self.needs_history => {
                return Err(SourceError::Needed(NoSnapshots::Elsewhere(stored.local_dir().join(RunSource::STORE))));
            }
            (run, _) => self.begin(run, stored, branch, machine, host)?,
        };
        source.recover(&machine.open_steps(), host)?;
        Ok(source)
    }

    /// Takes the branch's first snapshot, or its first on this machine.
    fn begin(
        &self,
        run: Option<Arc<RunSource>>,
        stored: &Arc<dyn RunStore>,
        branch: &Str,
        machine: &Machine,
        host: &dyn Host,
    ) -> Result<BranchSource> {
        let root = CheckoutId::default();
        let project = self.project.as_ref().ok_or(NoSnapshots::NoneTaken)?;
        // A checkout holds the whole repository, even if steps work in one folder of it.
        let is_whole = self.own_root.is_some() || machine.program().has_checkouts();
        let (run, worktree, mut first) = match run {
            Some(run) => {
                let mut worktree = run.worktree_of(project, None)?;
                let first =
                    worktree.snapshot(&if is_whole { TreePath::default() } else { project.work_dir.clone() })?;
                worktree.change_coverage(|coverage| coverage.kept_in = vec![first.files]);
                (run, worktree, first)
            }
            None => {
                let (run, worktree, first) = RunSource::create(stored, project, is_whole, self.limit)?;
                run.hold(branch)?;
                (Arc::new(run), worktree, first)
            }
        };
        let has_directory = run.locations(branch)?.contains_key(&root);
        if let (Some(own_root), false) = (&self.own_root, has_directory) {
            run.assign_checkout(branch, own_root)?;
        }
        let source = BranchSource::open_with(run, branch, Some(project), HashMap::new(), Some(worktree))?;
        // A branch that was rewound to its very start goes on with the checkout that it has.
        if let (Some(lease), true) = (source.directory_of(&root), has_directory) {
            first = lease.lock().worktree.snapshot_all()?;
        }
        let anew = machine.source(&root).map(|_| first.snapshot_id());
        let opened = Snapshot {
            when: Occasion::Opened,
            id: first.snapshot_id(),
            origin: anew.clone(),
            base: anew.clone(),
            commit_base: anew,
            notes: source.uncovered_notes(&first, None),
            ..Snapshot::default()
        };
        source.run.archive_all(std::slice::from_ref(&opened))?;
        source.record(host, opened)?;
        Ok(source)
    }
}

impl RunSource {
    fn moves_file(&self) -> PathBuf {
        self.store.dir().join(Self::MOVES)
    }

    /// Notes that `branch` is about to be forked or rewound, when the log's last record is `last`.
    pub fn note_move(&self, branch: &Str, last: Seq) -> Result<()> {
        let mut moves: HashMap<Str, Seq> = disk::read_json(&self.moves_file())?.unwrap_or_default();
        moves.insert(branch.clone(), last);
        disk::write_json(&self.moves_file(), &moves)?;
        self.archive(&[], &[Self::MOVES])
    }

    /// Those of `open_steps` that have been at work in the directories of `branch`. The others were under way at a
    /// record to which it has since been moved.
    pub fn at_work<'a>(&self, branch: &str, open_steps: &'a [OpenStep]) -> Result<Vec<&'a OpenStep>> {
        let moves: HashMap<Str, Seq> = disk::read_json(&self.moves_file())?.unwrap_or_default();
        Ok(open_steps.iter().filter(|step| moves.get(branch).is_none_or(|&moved| step.at > moved)).collect())
    }
}

impl BranchSource {
    /// Finishes what a killed runner has left: a merge that was landing, and the snapshots after its steps.
    pub fn recover(&self, open_steps: &[OpenStep], host: &dyn Host) -> Result<()> {
        self.recover_landings(host)?;
        let at_work = self.run.at_work(&self.branch, open_steps)?;
        let asked = Instant::now();
        for open in open_steps {
            let step = Step { state: open.state.clone(), invoke: open.invoke };
            let was_here = at_work.contains(&open) && self.run.holds(&open.before);
            let lease = if was_here { self.directory_of(&open.checkout) } else { None };
            let mut directory = lease.as_ref().map(|lease| lease.lock());
            if let Some(directory) = &mut directory
                && directory.is_intact(&self.run)
            {
                directory.own(&self.run).map_or(Ok(()), |own| own.remove_stale_locks())?;
                self.close_step(directory, &step, &open.before, asked, host)?;
            } else if let Some(state) = self.state(&open.checkout) {
                let (checkout, before) = (open.checkout.clone(), Some(open.before.clone()));
                self.lost_steps.lock().unwrap_or_else(PoisonError::into_inner).push((checkout.clone(), open.invoke));
                let unchanged = Snapshot { id: state.latest, checkout, before, ..Snapshot::default() };
                self.record(host, step.record(Occasion::After, unchanged))?;
            }
        }
        host.sync()
    }
}

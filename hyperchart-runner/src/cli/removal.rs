//! `delete` and `prune`.

use super::commands::{DeleteArgs, PruneArgs};
use super::context::CliContext;
use super::operate::confirms;
use super::words::{count, size};
use crate::run::Prune;
use crate::store::StoreError;
use crate::{Error, Result, Run};
use hyperchart::Value;

impl CliContext {
    /// Deletes all the runs or, if one is missing or may not be deleted, none.
    pub(super) fn delete(&self, args: &DeleteArgs) -> Result<()> {
        let mut runs: Vec<Run> = Vec::new();
        for name in &args.runs {
            let run = self.find(name)?;
            if runs.iter().any(|earlier| earlier.dir() == run.dir()) {
                continue;
            }
            run.stored.refuse_foreign_runner()?;
            if !run.stored.await_release()? {
                return Err(StoreError::Locked(run.id().into()).into());
            }
            match run.refuse_loss_of_work() {
                Err(loss @ (Error::HoldsSavedFiles { .. } | Error::HoldsUnappliedWork { .. }))
                    if args.yes || confirms(&format!("{loss}\nDelete it all the same?")) => {}
                checked => checked?,
            }
            runs.push(run);
        }
        let ids: Vec<_> = runs.iter().map(|run| run.id().to_owned()).collect();
        runs.into_iter().try_for_each(Run::delete_with_saved_files)?;

        let deleted = |id: &String| Value::object([("runId", id.as_str().into()), ("deleted", true.into())]);
        let answer = if args.runs.len() == 1 { deleted(&ids[0]) } else { ids.iter().map(deleted).collect() };
        self.answer(&answer, || ids.iter().map(|id| format!("deleted run {id}\n")).collect())
    }

    pub(super) fn prune(&self, args: &PruneArgs) -> Result<()> {
        let prune = Prune { older_than: args.older_than, all_projects: args.all, dry_run: args.dry_run };
        let pruned = self.runner()?.prune(&prune)?;
        self.answer(&pruned, || {
            let (deleted, freed) = if args.dry_run { ("would delete", "free") } else { ("deleted", "freed") };
            let removed =
                pruned.removed.iter().map(|run| format!("{deleted} run {} ({})\n", run.run_id, size(run.bytes)));
            let kept = pruned.kept.iter().map(|run| format!("kept run {}: {}\n", run.run_id, run.reason));
            let total =
                format!("{deleted} {}, and {freed} {}", count(pruned.removed.len(), "run"), size(pruned.freed_bytes));
            removed.chain(kept).chain([total]).collect()
        })
    }
}

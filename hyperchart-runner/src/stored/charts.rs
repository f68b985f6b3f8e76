//! A run's chart and its earlier revisions, and what its history means under them.

use super::{JsonDocuments, LockedRun, StoredRun};
use crate::chart::Runnable;
use crate::error::{Error, Result};
use crate::history::{FoldedHistory, Log, Observer};
use crate::store::{Durability, layout};
use hyperchart::log::Seq;
use hyperchart::machine::{Machine, Program};
use hyperchart::{Str, Value};
use std::path::Path;
use std::sync::Arc;

impl StoredRun {
    /// Refuses a chart that is not a revision of the run's.
    pub fn require_own(&self, chart: &Runnable) -> Result<()> {
        match self.meta()?.chart_id.filter(|theirs| *theirs != chart.chart().id) {
            Some(theirs) => Err(Error::OtherChart { run: self.id().into(), theirs, ours: chart.chart().id.clone() }),
            None => Ok(()),
        }
    }

    /// The chart that the run last ran with.
    pub fn chart(&self) -> Result<Runnable> {
        self.stored_chart(layout::CHART)?.ok_or_else(|| Error::NoChart(self.id().into()))
    }

    fn stored_chart(&self, name: &str) -> Result<Option<Runnable>> {
        self.store
            .read::<Value>(name)?
            .map(|json| Runnable::from_json(&json, &format!("{name} of run {}", self.id())))
            .transpose()
    }

    /// The documents that hold the run's earlier charts, newest first.
    pub fn revisions(&self) -> Result<Vec<String>> {
        Ok(self
            .store
            .list(layout::REVISIONS)?
            .iter()
            .rev()
            .map(|name| format!("{}/{name}", layout::REVISIONS))
            .collect())
    }

    /// `chart`, with its assets and exports in this run's directory.
    pub fn program(&self, chart: &Runnable) -> Arc<Program> {
        let program = chart.program().with_asset_dir(self.dir().join("artifact_store/assets").to_string_lossy());
        Arc::new(program.with_export_dir(self.dir().join(layout::EXPORTS).to_string_lossy()))
    }

    /// The stored chart, if `chart` differs from it.
    pub fn program_before(&self, chart: &Runnable) -> Result<Option<Arc<Program>>> {
        let Some(stored) = self.store.get(layout::CHART, 0)? else { return Ok(None) };
        if stored == chart.document() {
            return Ok(None);
        }
        let before = self.chart()?;
        Ok((before.describe().to_string() != chart.describe().to_string()).then(|| self.program(&before)))
    }

    /// The state of a branch now.
    pub fn machine(&self, branch: &str) -> Result<Machine> {
        Ok(self.fold::<()>(&mut self.log(), &self.program(&self.chart()?), branch, None)?.machine)
    }

    /// Folds the history of `branch`, or of record `at`, under the newest of the run's charts that it fits. History
    /// that was left behind before an edit may fit only an earlier one than `current`.
    pub fn fold<W: Observer>(
        &self,
        log: &mut Log,
        current: &Arc<Program>,
        branch: &str,
        at: Option<Seq>,
    ) -> Result<FoldedHistory<W>> {
        let mut fold =
            |program: &Arc<Program>| log.fold(branch, at, || FoldedHistory::observed(program), FoldedHistory::push);
        let latest = fold(current)?;
        for revision in if latest.misfit.is_some() { self.revisions()? } else { Vec::new() } {
            let Some(earlier) = self.stored_chart(&revision)? else { continue };
            let folded = fold(&self.program(&earlier))?;
            if folded.misfit.is_none() {
                return Ok(folded);
            }
        }
        Ok(latest)
    }

    /// What `look` makes of the state of each of `branches`, as far as `log` has been read.
    pub fn look_at_each<T>(&self, log: &Log, branches: &[Str], look: impl Fn(&Str, &Machine) -> T) -> Result<Vec<T>> {
        let program = self.program(&self.chart()?);
        let is_edited = !self.revisions()?.is_empty();
        let seen = log.fold_each(branches, FoldedHistory::new(&program), FoldedHistory::push, |branch, folded| {
            if is_edited && folded.misfit.is_some() {
                return Ok(look(branch, &self.fold::<()>(&mut log.clone(), &program, branch, None)?.machine));
            }
            Ok(look(branch, &folded.machine))
        })?;
        seen.into_iter().collect()
    }
}

impl LockedRun {
    /// Makes `chart` the run's chart, keeping the one before if it `is_edited`.
    pub fn adopt(&self, chart: &Runnable, own_program: Option<&Path>, is_edited: bool) -> Result<()> {
        let run = &self.run;
        let stored = run.meta()?;
        let meta = stored.clone().with_origin(chart, own_program);
        // The `meta.json` of a TypeScript Hyperchart run is left as it is for as long as it can be.
        if meta != stored && (stored.started.is_some() || meta.compiled) {
            run.store.write(layout::META, &meta, Durability::Synced)?;
        }
        if let Some(before) = run.store.get(layout::CHART, 0)? {
            if !is_edited {
                return Ok(());
            }
            let name = format!("{}/{:06}.json", layout::REVISIONS, run.revisions()?.len() + 1);
            run.store.put(&name, &before, Durability::Synced)?;
        }
        Ok(run.store.put(layout::CHART, chart.document(), Durability::Synced)?)
    }
}

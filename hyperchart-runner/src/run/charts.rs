//! A run's chart: its revisions, who can run it, and whether an edited one still fits.

use super::{Meta, Run, document, names};
use crate::chart::{is_executable, is_program};
use crate::store::Durability;
use crate::{Error, Result, Runnable, Runner};
use hyperchart::Value;
use hyperchart::machine::{Program, Replay, ReplayVerdict};
use hyperchart::model::value::ValueError;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Who can run a chart.
pub enum Executor {
    /// This program, with this chart.
    Here(Runnable),
    /// Only the chart's own program, which is at this path.
    Program(PathBuf),
}

impl Executor {
    /// The file at `path`, which must be a chart's program or a `chart.json`.
    pub fn at(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(Error::system("find the current directory"))?;
        if is_program(&absolute) {
            return Ok(Self::Program(absolute));
        }
        match Runnable::load(path) {
            Err(Error::File(_)) if is_executable(&absolute) => {
                let problem = "it is neither a chart.json nor a program whose `main` calls `hyperchart_runner::main`";
                Err(Error::invalid(path.display().to_string())(ValueError::new(problem)))
            }
            loaded => loaded.map(Self::Here),
        }
    }
}

/// See [`Runner::with_rebuilder`](crate::Runner::with_rebuilder).
pub(crate) type Rebuilder = Arc<dyn Fn(&Meta) -> Result<Option<Executor>> + Send + Sync>;

impl Meta {
    /// The same, saying where `chart` comes from.
    pub(crate) fn with_origin(self, runner: &Runner, chart: &Runnable) -> Self {
        let own_program = runner.command_line.clone().filter(|_| runner.own.is_some() && chart.is_compiled());
        Self {
            chart_id: Some(chart.chart().id.clone()),
            compiled: chart.is_compiled(),
            program: own_program.clone().or(self.program).filter(|_| chart.is_compiled()),
            chart_source: chart.source.clone().or(own_program).or(self.chart_source),
            chart_dir: chart.dir.clone().or(self.chart_dir),
            ..self
        }
    }
}

impl Run {
    /// Refuses a chart that is not a revision of the run's.
    pub(crate) fn require_own(&self, chart: &Runnable) -> Result<()> {
        match self.meta()?.chart_id.filter(|theirs| *theirs != chart.chart().id) {
            Some(theirs) => Err(Error::OtherChart { run: self.id().into(), theirs, ours: chart.chart().id.clone() }),
            None => Ok(()),
        }
    }

    /// The chart that the run last ran with.
    pub fn chart(&self) -> Result<Runnable> {
        self.stored_chart(names::CHART)?.ok_or_else(|| Error::NoChart(self.id().into()))
    }

    pub(crate) fn stored_chart(&self, name: &str) -> Result<Option<Runnable>> {
        self.read::<Value>(name)?
            .map(|json| Runnable::from_json(&json, &format!("{name} of run {}", self.id())))
            .transpose()
    }

    /// The documents that hold the run's earlier charts, newest first.
    pub(crate) fn revisions(&self) -> Result<Vec<String>> {
        Ok(self.store.list(names::REVISIONS)?.iter().rev().map(|name| format!("{}/{name}", names::REVISIONS)).collect())
    }

    /// `chart`, with its assets in this run's directory.
    pub(crate) fn program(&self, chart: &Runnable) -> Arc<Program> {
        Arc::new(chart.program().with_asset_dir(self.dir().join("artifact_store/assets").to_string_lossy()))
    }

    /// Who can go on with the run.
    pub fn executor(&self) -> Result<Executor> {
        let meta = self.meta()?;
        if let (None, Some(rebuild)) = (&self.runner.own, &self.runner.rebuilder)
            && let Some(current) = rebuild(&meta)?
        {
            return Ok(current);
        }
        match (&self.runner.own, meta.program) {
            (Some(own), _) => Ok(Executor::Here(own.clone())),
            (None, _) if !meta.compiled => {
                let mut stored = self.chart()?;
                stored.dir = meta.chart_dir;
                Ok(Executor::Here(stored))
            }
            (None, Some(program)) if program.is_file() => Ok(Executor::Program(program)),
            (None, program) => Err(Error::NoProgram { run: self.id().into(), program }),
        }
    }

    /// The `chart.json` that the run came from, if it goes on with its own copy and the file now differs from that.
    pub(crate) fn unoffered_edit(&self) -> Option<PathBuf> {
        let file = self.meta().ok().filter(|meta| !meta.compiled)?.chart_source?;
        let (Ok(Executor::Here(used)), Ok(edited)) = (self.executor(), Runnable::load(&file)) else { return None };
        (edited.chart().id == used.chart().id && edited.describe() != used.describe()).then_some(file)
    }

    /// Replays a branch under `chart`, and says whether it still means the same. Changes nothing.
    pub fn check(&self, chart: &Runnable, branch: &str) -> Result<ReplayVerdict> {
        self.require_own(chart)?;
        let (program, before) = (self.program(chart), self.program_before(chart)?);
        let replay = self.log().fold(branch, None, || Replay::new(program.clone(), before.clone()), Replay::push)?;
        Ok(replay.finish().1)
    }

    /// The stored chart, if `chart` differs from it.
    pub(crate) fn program_before(&self, chart: &Runnable) -> Result<Option<Arc<Program>>> {
        let Some(stored) = self.store.get(names::CHART, 0)? else { return Ok(None) };
        if stored == document(&chart.describe())? {
            return Ok(None);
        }
        let before = self.chart()?;
        Ok((before.describe().to_string() != chart.describe().to_string()).then(|| self.program(&before)))
    }

    /// Makes `chart` the run's chart, keeping the one before if it `is_edited`. The caller holds the lock.
    pub(crate) fn adopt(&self, chart: &Runnable, is_edited: bool) -> Result<()> {
        let stored = self.meta()?;
        let meta = stored.clone().with_origin(&self.runner, chart);
        // The `meta.json` of a TypeScript Hyperchart run is left as it is for as long as it can be.
        if meta != stored && (stored.started.is_some() || meta.compiled) {
            self.write(names::META, &meta, Durability::Synced)?;
        }
        if let Some(before) = self.store.get(names::CHART, 0)? {
            if !is_edited {
                return Ok(());
            }
            let name = format!("{}/{:06}.json", names::REVISIONS, self.revisions()?.len() + 1);
            self.store.put(&name, &before, Durability::Synced)?;
        }
        self.write(names::CHART, &chart.describe(), Durability::Synced)
    }
}

//! `meta.json`: where a run came from, and where its branches work.

use super::{JsonDocuments, LockedRun, StoredRun};
use crate::chart::Runnable;
use crate::clock;
use crate::error::Result;
use crate::store::{Durability, layout};
use hyperchart::log::{Branch, MAIN, Millis};
use hyperchart::{Object, Str, Value};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// `meta.json`: where a run came from. A run that is only a chart and a log has none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Meta {
    /// The run's id.
    pub run_id: Option<String>,
    /// Its chart's id.
    pub chart_id: Option<Str>,
    /// When it was started.
    #[serde(rename = "startedAt")]
    pub started: Option<Millis>,
    /// A copy of its arguments, unless they are large.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Object>,
    /// Where `main` works or, if it has a checkout of its own, the directory that this was made from.
    pub work_dir: Option<PathBuf>,
    /// Where `main` works if it has a checkout of its own, counted from the run's directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout_dir: Option<PathBuf>,
    /// The directory that it was started from, if it works in another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_in: Option<PathBuf>,
    /// In a run of TypeScript Hyperchart: the chart's module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_path: Option<PathBuf>,
    /// Whether the chart is compiled, so that only its own program may run it.
    pub compiled: bool,
    /// That program, if it has our command line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<PathBuf>,
    /// The `chart.json` or the program that the run was last offered, whether or not it fitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_source: Option<PathBuf>,
    /// The directory of the chart's crate or file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_dir: Option<PathBuf>,
    /// Who is told of its gates and its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The key that it was started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The project in which it has that key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_project: Option<String>,
    /// Whether the project's settings had a `notify` when it began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub project_notifies: bool,
}

impl Meta {
    /// The project of a run that TypeScript Hyperchart began. Its branches work inside the run, and not there.
    pub(crate) fn foreign_project(&self) -> Option<&Path> {
        self.work_dir.as_deref().filter(|_| self.started.is_none())
    }

    /// The same, saying where `chart` comes from. `own_program` is this program, if it was built with a chart and
    /// takes our commands.
    pub(crate) fn with_origin(self, chart: &Runnable, own_program: Option<&Path>) -> Self {
        let is_compiled = chart.is_compiled();
        let own_program = if is_compiled { own_program.map(PathBuf::from) } else { None };
        Self {
            chart_id: Some(chart.chart().id.clone()),
            compiled: is_compiled,
            program: if is_compiled { own_program.clone().or(self.program) } else { None },
            chart_source: chart.source.clone().or(own_program).or(self.chart_source),
            chart_dir: chart.dir.clone().or(self.chart_dir),
            ..self
        }
    }
}

impl StoredRun {
    pub fn meta(&self) -> Result<Meta> {
        Ok(self.store.read(layout::META)?.unwrap_or_default())
    }

    /// Where a branch works.
    pub fn work_dir(&self, branch: &Branch) -> Result<PathBuf> {
        if let Some(dir) = self.checkout_dir(branch)? {
            return Ok(dir);
        }
        let chosen = branch.metadata.as_ref().and_then(|metadata| metadata.get("workDir")?.as_str()).map(PathBuf::from);
        // TypeScript Hyperchart's `workDir` is the project, and its `main` works inside the run too.
        let started_in =
            if branch.name == MAIN { Some(self.meta()?).filter(|meta| meta.started.is_some()) } else { None };
        // A run that workers share may come to a machine that lacks the directory.
        let usable =
            chosen.or(started_in.and_then(|meta| meta.work_dir)).filter(|dir| !self.has_workers() || dir.is_dir());
        Ok(usable.unwrap_or_else(|| self.inner_work_dir(&branch.name)))
    }

    /// Where a branch works, if the whole of it is in a checkout that the run makes.
    pub fn checkout_dir(&self, branch: &Branch) -> Result<Option<PathBuf>> {
        let dir = match &branch.metadata {
            _ if branch.name == MAIN => self.meta()?.checkout_dir,
            Some(metadata) => metadata.get("checkoutDir").and_then(Value::as_str).map(PathBuf::from),
            None => None,
        };
        Ok(dir.map(|dir| self.dir().join(dir)))
    }

    /// Where a branch works if it has been given no directory.
    pub fn inner_work_dir(&self, branch: &str) -> PathBuf {
        self.dir().join(layout::workspace(branch))
    }
}

impl LockedRun {
    /// Has `main` work in `dir` from now on.
    pub fn set_work_dir(&self, dir: PathBuf) -> Result<()> {
        let stored = self.run.meta()?;
        let meta = Meta { work_dir: Some(dir), started: stored.started.or(Some(clock::now())), ..stored };
        self.run.store.write(layout::META, &meta, Durability::Synced)
    }
}

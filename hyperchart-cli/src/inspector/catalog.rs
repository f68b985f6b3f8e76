//! The runs and charts that one inspector shows, and what it keeps of them between requests.

use super::error::{InspectorError, Result};
use super::listing::Listing;
use super::recent::{Recent, locked};
use super::run::{BranchView, Diffs, TranscriptReader};
use crate::project::{self, Scope};
use hyperchart::Str;
use hyperchart_runner::run::Executor;
use hyperchart_runner::store::StoreError;
use hyperchart_runner::{Run, Runnable, Runner};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// Empty until the first reading, during which other requests for the branch wait.
type SharedView = Arc<Mutex<Option<BranchView>>>;

pub(super) struct Catalog {
    pub runner: Runner,
    pub project: Option<PathBuf>,
    pub transcripts: Arc<dyn TranscriptReader>,
    pub diffs: Diffs,
    pub listing: Mutex<Listing>,
    runs: Mutex<HashMap<String, Run>>,
    charts: Mutex<BTreeMap<String, AddedChart>>,
    /// The branches that stay folded, by their run's key and their name.
    views: Recent<(String, Str), SharedView, 32>,
}

#[derive(Clone)]
struct AddedChart {
    chart: Runnable,
    /// Where to find it again, as it is now. A chart that a host gave as a value has no such place.
    origin: Option<ChartOrigin>,
}

/// A chart as a command would name it.
#[derive(Clone)]
pub(super) struct ChartOrigin {
    pub name: String,
    /// The directory of that command.
    pub dir: PathBuf,
}

impl ChartOrigin {
    /// Builds the chart first if it is stale.
    pub fn executor(&self) -> Result<Executor> {
        Ok(project::find_chart(&self.name, &self.dir, &|_| {})?)
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct ChartRow {
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<String>,
    /// Whether it is built into the program.
    is_ready_made: bool,
}

impl Catalog {
    pub fn new(runner: Runner, project: Option<PathBuf>, transcripts: Arc<dyn TranscriptReader>) -> Self {
        Self {
            runner,
            project: project.map(|dir| dir.canonicalize().unwrap_or(dir)),
            transcripts,
            diffs: Diffs::default(),
            listing: Mutex::default(),
            runs: Mutex::default(),
            charts: Mutex::default(),
            views: Recent::default(),
        }
    }

    /// The runner, for the project's own schedules.
    pub fn project_runner(&self) -> Runner {
        match &self.project {
            Some(dir) => self.runner.clone().in_project(dir),
            None => self.runner.clone(),
        }
    }

    /// Gives the run's key in URLs: its id, unless a copy of it somewhere else already has that.
    pub fn add_run(&self, run: &Run) -> String {
        let mut keys = (1..).map(|copy| if copy == 1 { run.id().to_owned() } else { format!("{}~{copy}", run.id()) });
        let key = keys.find(|key| self.run(key).ok().is_none_or(|known| known.dir() == run.dir())).unwrap_or_default();
        locked(&self.runs).insert(key.clone(), run.clone());
        key
    }

    /// A request can name only runs that were added or are in the store, never a path.
    pub fn run(&self, key: &str) -> Result<Run> {
        let missing = || InspectorError::Missing(format!("run {key}; it may have been deleted"));
        let added = locked(&self.runs).get(key).cloned();
        let found = match added {
            Some(run) if run.store().size("chart.json")?.is_none() && run.meta().is_err() => return Err(missing()),
            Some(run) => return Ok(run),
            None if key.contains('/') => return Err(missing()),
            None => self.runner.find(key),
        };
        match found {
            Ok(run) if run.id() == key => Ok(run),
            // A store that cannot be reached has not lost the run.
            Err(hyperchart_runner::Error::Store(error))
                if !matches!(error, StoreError::NoSuchRun(_) | StoreError::BadName(_)) =>
            {
                Err(error.into())
            }
            _ => Err(missing()),
        }
    }

    pub fn add_chart(&self, chart: &Runnable, origin: Option<ChartOrigin>) -> String {
        let id = chart.chart().id.to_string();
        locked(&self.charts).insert(id.clone(), AddedChart { chart: chart.clone(), origin });
        id
    }

    /// Where an added chart came from, or else the project's chart of that name.
    pub fn chart_origin(&self, key: &str) -> Option<ChartOrigin> {
        if let Some(added) = locked(&self.charts).get(key) {
            return added.origin.clone();
        }
        let dir = self.project.clone()?;
        project::all_charts(&dir).iter().any(|chart| chart.name == key).then(|| ChartOrigin { name: key.into(), dir })
    }

    /// A chart as it is now, which may need building.
    pub fn chart(&self, key: &str) -> Result<Runnable> {
        if let Some(origin) = self.chart_origin(key) {
            return Ok(project::describe_chart(&origin.name, &origin.dir, &|_| {})?);
        }
        let given = locked(&self.charts).get(key).map(|added| added.chart.clone());
        given.ok_or_else(|| InspectorError::Missing(format!("chart {key}")))
    }

    /// The project's charts and those that were added, by name, and then the ready-made ones.
    pub fn charts(&self) -> Vec<ChartRow> {
        let row =
            |key, doc: String, is_ready_made| ChartRow { key, doc: (!doc.is_empty()).then_some(doc), is_ready_made };
        let known = self.project.iter().flat_map(|dir| project::all_charts(dir));
        let mut rows: Vec<_> = known.map(|chart| row(chart.name, chart.doc, chart.scope == Scope::BuiltIn)).collect();
        for (key, added) in locked(&self.charts).iter() {
            let is_named = added.origin.as_ref().is_some_and(|origin| origin.name == *key);
            if !(is_named && rows.iter().any(|known| known.key == *key)) {
                rows.retain(|known| known.key != *key);
                rows.push(row(key.clone(), added.chart.chart().doc.to_string(), false));
            }
        }
        rows.sort_by(|a, b| (a.is_ready_made, &a.key).cmp(&(b.is_ready_made, &b.key)));
        rows
    }

    /// Reads what is new on a branch, and looks at it. The default branch is the one that was driven last.
    pub fn view<T>(
        &self,
        key: &str,
        branch: Option<&str>,
        look: impl FnOnce(&mut BranchView) -> Result<T>,
    ) -> Result<T> {
        let run = self.run(key)?;
        let branch = branch.map_or_else(|| run.latest_branch(), Str::from);
        let shared = self.views.get_or_insert_with((key.to_owned(), branch.clone()), SharedView::default);
        let mut kept = locked(&shared);
        // One that fails to refresh is dropped, so the next request starts afresh.
        let view = match kept.take() {
            Some(mut view) => view.refresh().map(|_| view)?,
            None => BranchView::open(&run, &branch)?,
        };
        look(kept.insert(view))
    }
}

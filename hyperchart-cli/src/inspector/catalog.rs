//! The runs and charts that one inspector shows, and what it keeps of them between requests.

use super::chart::Drawing;
use super::error::{InspectorError, Result};
use super::json::{object, said};
use super::listing::Listing;
use super::run::{TranscriptReader, Watched};
use crate::project;
use hyperchart::{Str, Value};
use hyperchart_runner::{Run, Runnable, Runner};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How many branches stay folded. The one that was looked at longest ago goes first.
const MAX_WATCHED: usize = 32;

/// Empty until the first reading, during which other requests for the branch wait.
type Shared = Arc<Mutex<Option<Watched>>>;

pub(super) struct Catalog {
    runner: Runner,
    project: Option<PathBuf>,
    pub transcripts: Arc<dyn TranscriptReader>,
    runs: Mutex<HashMap<String, Run>>,
    charts: Mutex<BTreeMap<String, Value>>,
    watched: Mutex<Vec<((String, Str), Shared)>>,
    listing: Mutex<Listing>,
}

/// A panic in one request leaves these caches usable.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Catalog {
    pub fn new(runner: Runner, project: Option<PathBuf>, transcripts: Arc<dyn TranscriptReader>) -> Self {
        let project = project.map(|dir| dir.canonicalize().unwrap_or(dir));
        let (runs, charts, watched, listing) = Default::default();
        Self { runner, project, transcripts, runs, charts, watched, listing }
    }

    /// Gives the run's key in URLs: its id, unless a copy of it somewhere else already has that.
    pub fn add_run(&self, run: &Run) -> String {
        let keys = (1..).map(|copy| if copy == 1 { run.id().to_owned() } else { format!("{}~{copy}", run.id()) });
        let mut free = keys.filter(|key| self.run(key).ok().is_none_or(|known| known.dir() == run.dir()));
        let key = free.next().unwrap_or_default();
        locked(&self.runs).insert(key.clone(), run.clone());
        key
    }

    /// A request can name only runs that were added or are in the store, never a path.
    pub fn run(&self, key: &str) -> Result<Run> {
        let added = locked(&self.runs).get(key).cloned();
        let stored =
            || self.runner.find(Some(key).filter(|key| !key.contains('/'))?).ok().filter(|run| run.id() == key);
        added.or_else(stored).ok_or_else(|| InspectorError::Missing(format!("run {key}")))
    }

    pub fn add_chart(&self, chart: &Runnable) -> String {
        let id = chart.chart().id.to_string();
        locked(&self.charts).insert(id.clone(), Drawing::of(&chart.program()).json);
        id
    }

    /// A chart that was added, or else the project's chart of that name, which may need building.
    pub fn chart(&self, key: &str) -> Result<Value> {
        if let Some(added) = locked(&self.charts).get(key) {
            return Ok(added.clone());
        }
        let dir = self.project.as_ref().filter(|dir| project::charts(dir).iter().any(|chart| chart.name == key));
        let dir = dir.ok_or_else(|| InspectorError::Missing(format!("chart {key}")))?;
        Ok(Drawing::of(&project::describe_chart(key, dir, &|_| {})?.program()).json)
    }

    pub fn charts(&self) -> Value {
        let known = self.project.iter().flat_map(|dir| project::charts(dir));
        let mut docs: BTreeMap<_, _> = known.map(|chart| (chart.name, chart.doc)).collect();
        let doc = |chart: &Value| chart.get("doc").map(Value::to_text).unwrap_or_default();
        docs.extend(locked(&self.charts).iter().map(|(key, chart)| (key.clone(), doc(chart))));
        docs.iter().map(|(key, doc)| object! { "key": key.as_str(), "doc": said(doc) }).collect()
    }

    /// Reads what is new on a branch, and looks at it. The default branch is the one that was driven last.
    pub fn watch<T>(&self, key: &str, branch: Option<&str>, look: impl FnOnce(&mut Watched) -> Result<T>) -> Result<T> {
        let branch = match branch {
            Some(branch) => branch.into(),
            None => self.run(key)?.latest_branch(),
        };
        let shared = self.slot((key.to_owned(), branch.clone()));
        let mut slot = locked(&shared);
        // One that fails to refresh is dropped, so the next request starts afresh.
        let watched = match slot.take() {
            Some(mut watched) => watched.refresh().map(|()| watched)?,
            None => Watched::open(&self.run(key)?, &branch)?,
        };
        look(slot.insert(watched))
    }

    fn slot(&self, name: (String, Str)) -> Shared {
        let mut watched = locked(&self.watched);
        let known = watched.iter().position(|(known, _)| *known == name).map(|at| watched.remove(at).1);
        let shared = known.unwrap_or_default();
        watched.insert(0, (name, shared.clone()));
        watched.truncate(MAX_WATCHED);
        shared
    }

    pub fn runs(&self) -> Result<Value> {
        locked(&self.listing).rows(&self.runner, self.project.as_deref())
    }
}

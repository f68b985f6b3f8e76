//! The runs and charts that one inspector shows, and what it keeps of them between requests.

use super::chart::Drawing;
use super::error::{InspectorError, Result};
use super::json::{encoded, merged, object, said};
use super::run::{TranscriptReader, Watched};
use crate::project;
use hyperchart::log::MAIN;
use hyperchart::{Str, Value};
use hyperchart_runner::cli::Source;
use hyperchart_runner::run::{Glimpse, Summary};
use hyperchart_runner::{Error, Run, Runnable, Runner, text};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::process::{Command, Stdio};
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
    listed: Mutex<HashMap<String, Listed>>,
}

/// A summary, with what tells cheaply whether it still holds.
struct Listed {
    summary: Summary,
    log_bytes: u64,
    was_live: bool,
}

/// A panic in one request leaves these caches usable.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Catalog {
    pub fn new(runner: Runner, project: Option<PathBuf>, transcripts: Arc<dyn TranscriptReader>) -> Self {
        let project = project.map(|dir| dir.canonicalize().unwrap_or(dir));
        let (runs, charts, watched, listed) = Default::default();
        Self { runner, project, transcripts, runs, charts, watched, listed }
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
        Ok(Drawing::of(&described(project::find_chart(key, dir, &|_| {})?)?.program()).json)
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
            None => driven_branch(&self.run(key)?),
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

    /// Every run: those that wait for a person, then the live ones, then the rest, each newest first.
    pub fn runs(&self) -> Result<Value> {
        let glimpses = Glimpse::of_all(self.runner.runs_newest_first()?)?;
        let mut listed = locked(&self.listed);
        let (mut before, mut stale) = (std::mem::take(&mut *listed), Vec::new());
        for glimpse in &glimpses {
            let run = glimpse.run();
            let known = before.remove(run.id());
            let (seen, was_live) = known.as_ref().map_or((0, false), |known| (known.log_bytes, known.was_live));
            let (log_bytes, is_live) = (glimpse.log_bytes(), glimpse.is_locked());
            let summary = known.map(|known| known.summary).and_then(|summary| match (is_live, was_live) {
                (false, false) => (log_bytes == seen && glimpse.waits_as(&summary)).then_some(summary),
                (true, true) if log_bytes == seen && summary.state == hyperchart_runner::run::RunState::Running => {
                    Some(summary)
                }
                _ => self.caught_up(run, summary),
            });
            stale.extend(summary.is_none().then(|| run.clone()));
            listed
                .insert(run.id().into(), Listed { summary: summary.unwrap_or_default(), log_bytes, was_live: is_live });
        }
        // The rows that have no summary yet must not be taken for current ones next time.
        for summary in Summary::of_all(&stale).inspect_err(|_| listed.clear())? {
            listed.entry(summary.run_id.clone()).and_modify(|known| known.summary = summary);
        }
        let mut rows: Vec<_> = listed.values().map(|known| &known.summary).collect();
        rows.sort_by_key(|run| {
            (run.gates.is_empty(), !run.state.is_live(), std::cmp::Reverse((run.updated_at, &run.run_id)))
        });
        let is_ours = |run: &Summary| {
            self.project
                .as_ref()
                .is_none_or(|project| run.work_dir.as_ref().is_some_and(|dir| dir.starts_with(project)))
        };
        Ok(rows.into_iter().map(|run| merged(&encoded(run), &object! { "inProject": is_ours(run) })).collect())
    }

    fn caught_up(&self, run: &Run, mut summary: Summary) -> Option<Summary> {
        summary.branch = driven_branch(run);
        self.watch(run.id(), Some(&summary.branch.clone()), |watched| Ok(summary.catch_up(watched.follower())?))
            .ok()?;
        Some(summary)
    }
}

fn driven_branch(run: &Run) -> Str {
    let driven =
        run.runner_status().and_then(|status| status.branch_ids.into_iter().chain(status.driven_branch_ids).next());
    driven.unwrap_or(MAIN.into())
}

/// The chart itself, or the one that its program describes.
pub(super) fn described(source: Source) -> Result<Runnable> {
    let program = match source {
        Source::Chart(chart) => return Ok(chart),
        Source::Program(program) => program,
    };
    let ran = Command::new(&program).arg("describe").stdin(Stdio::null()).output();
    let ran = ran.map_err(|source| Error::System { doing: format!("start {}", program.display()), source })?;
    let no_chart = || Error::Delegated {
        message: format!(
            "{} did not describe a chart ({}): {}",
            program.display(),
            ran.status,
            String::from_utf8_lossy(&ran.stderr).trim()
        ),
        next: None,
    };
    let json = text::decode_json(&ran.stdout).ok().filter(|_| ran.status.success()).ok_or_else(no_chart)?;
    Ok(Runnable::from_json(&json, &program.display().to_string())?)
}

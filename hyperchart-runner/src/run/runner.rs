//! The way in: a place where runs are kept, and the operations that make and find them.

use super::executor::Rebuilder;
use super::prefetch::PrefetchedRun;
use super::{Execution, Executor, Meta, Run, Session, Summary};
use crate::chart::Runnable;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::project::Project;
use crate::settings;
use crate::store::{FileStore, Store, StoreError};
use crate::stored::StoredRuns;
use crate::variables::STORE_VARIABLE;
use hyperchart::{Chart, Value};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Starts, resumes and finds runs. Clones share one store.
///
/// The `async` methods are for embedding a chart. All others block.
#[derive(Clone)]
pub struct Runner {
    pub(crate) runs: StoredRuns,
    /// The same store, if it is a directory. Only then can a run live at a path of its own.
    pub(crate) files: Option<FileStore>,

    /// Whether the store is one that all of the user's projects use, and not one of this program's own.
    pub(crate) is_shared: bool,
    /// The chart that this program was built with.
    pub(crate) own: Option<Runnable>,
    /// A program that takes our commands, to run things in the background with.
    pub(crate) command_line: Option<PathBuf>,
    pub(crate) rebuilder: Option<Rebuilder>,
    /// The store's URL, for other processes that work on its runs. It is never shown or kept.
    pub(crate) url: Option<Arc<str>>,
    /// Stands in for the current directory in telling which project is meant.
    project_dir: Option<PathBuf>,
    /// Stands in for the project's name, on a machine that may lack its directory.
    pub(crate) given_project_name: Option<String>,
}

impl Runner {
    /// Keeps runs in `$HYPERCHART_HOME/runs`, or else in the platform's directory for state.
    pub fn new() -> Result<Self> {
        Ok(Self::in_dir(FileStore::default_dir()?).shared())
    }

    /// The same, for a store that all of the user's projects use.
    pub(crate) fn shared(mut self) -> Self {
        self.is_shared = true;
        self.runs.machine_dir = FileStore::default_dir().ok().map(|runs| runs.with_file_name("machine").into());
        self
    }

    /// Keeps runs where `--store` would: at a `postgres://` URL, or for `files`, where [`new`](Self::new) does.
    pub fn connect(url: &str) -> Result<Self> {
        match url.trim() {
            "" | "files" => Self::new(),
            #[cfg(feature = "postgres")]
            url => {
                use crate::store::PostgresStore;
                let store = PostgresStore::connect(url, &PostgresStore::default_dir()?)?;
                Ok(Self { url: Some(url.into()), ..Self::with_store(Arc::new(store)).shared() })
            }
            #[cfg(not(feature = "postgres"))]
            _ => Err(StoreError::NeedsFeature("postgres").into()),
        }
    }

    /// The `store` in the settings of the current directory's project, or else in the user's.
    pub fn store_setting() -> Result<Option<String>> {
        Ok(settings::store_setting(Path::new("."))?)
    }

    /// Tells another of our programs where the runs are, in a way that `ps` does not show.
    pub fn share_store(&self, command: &mut std::process::Command) {
        command.env(STORE_VARIABLE, self.url.as_deref().unwrap_or("files"));
        // It may start in another directory.
        if let Some(home) = FileStore::chosen_home().and_then(|home| std::path::absolute(home).ok()) {
            command.env("HYPERCHART_HOME", home);
        }
    }

    /// The folder of the user's own charts and settings: `$HYPERCHART_HOME/hypercharts`, or else `~/.hypercharts`.
    pub fn user_folder() -> Option<PathBuf> {
        settings::user_folder()
    }

    /// Keeps runs in `runs_dir`.
    pub fn in_dir(runs_dir: impl Into<PathBuf>) -> Self {
        let files = FileStore::new(runs_dir);
        let mut runner = Self::with_store(Arc::new(files.clone()));
        runner.runs.machine_dir = Some(files.runs_dir().join(".hyperchart-machine").into());
        Self { files: Some(files), ..runner }
    }

    /// Keeps runs in `store`.
    pub fn with_store(store: Arc<dyn Store>) -> Self {
        Self {
            runs: StoredRuns { store, machine_dir: None, is_worker: false, replays: None },
            files: None,
            is_shared: false,
            own: None,
            command_line: None,
            rebuilder: None,
            url: None,
            project_dir: None,
            given_project_name: None,
        }
    }

    /// Has `last`, keys and schedules be those of the project that `dir` is in, and not the current directory's.
    pub fn in_project(mut self, dir: impl Into<PathBuf>) -> Self {
        self.project_dir = Some(dir.into());
        self
    }

    /// The directory that new runs count as started in.
    pub(crate) fn current_dir(&self) -> Option<PathBuf> {
        self.project_dir.clone().or_else(|| std::env::current_dir().ok())
    }

    pub(crate) fn project(&self) -> Project {
        Project::around(self.project_dir.as_deref().unwrap_or(Path::new(".")))
    }

    /// What tells this project's keys and schedules from those of others. A store of a program's own has no others.
    pub(crate) fn project_name(&self) -> String {
        match &self.given_project_name {
            Some(name) => name.clone(),
            None if self.is_shared => self.project().dir().to_string_lossy().into(),
            None => String::new(),
        }
    }

    /// This program, if it was built with a chart and takes our commands.
    pub(super) fn own_program(&self) -> Option<&Path> {
        self.own.as_ref().and(self.command_line.as_deref())
    }

    /// Lets [`Run::respond`] and [`Run::rewind`] use the types of `chart` on its runs, and limits
    /// [`list`](Self::list) and `last` to them.
    pub fn for_chart(mut self, chart: Runnable) -> Self {
        self.own = Some(chart);
        self
    }

    /// Names the program that resumes runs in the background: `hyperchart`, or one that calls [`main`](crate::main).
    pub fn with_command_line(mut self, program: impl Into<PathBuf>) -> Self {
        self.command_line = Some(program.into());
        self
    }

    /// Has `rebuilder` asked for a run's chart whenever a stopped run is to go on, so that it can build
    /// the chart afresh. Where it gives `None`, the chart or the program that the run recorded is used.
    pub fn with_rebuilder(
        mut self,
        rebuilder: impl Fn(&Meta) -> Result<Option<Executor>> + Send + Sync + 'static,
    ) -> Self {
        self.rebuilder = Some(Arc::new(rebuilder));
        self
    }

    /// Starts a run of `C` in the current directory.
    pub async fn start<C: Chart>(&self, args: C::Args) -> Result<Execution<C::Output>> {
        self.start_with::<C>(args, Options::default()).await
    }

    /// Starts a run of `C`.
    pub async fn start_with<C: Chart>(&self, args: C::Args, options: Options) -> Result<Execution<C::Output>> {
        let args =
            Value::encode(&args).map_err(Error::invalid("an argument"))?.as_object().cloned().unwrap_or_default();
        self.drive::<C>(move |runner, chart| Session::create(runner, chart, &args, options)).await
    }

    /// Goes on with a run of `C`, named as for [`find`](Self::find).
    pub async fn resume<C: Chart>(&self, run: &str) -> Result<Execution<C::Output>> {
        self.resume_with::<C>(run, Options::default()).await
    }

    /// Goes on with a run of `C`.
    pub async fn resume_with<C: Chart>(&self, run: &str, options: Options) -> Result<Execution<C::Output>> {
        let run = run.to_owned();
        self.drive::<C>(move |runner, chart| Session::open(&runner.find(&run)?, chart, options)).await
    }

    /// Reopens a failed run of `C`, and runs what failed or was cancelled.
    pub async fn retry<C: Chart>(&self, run: &str, options: Options) -> Result<Execution<C::Output>> {
        let run = run.to_owned();
        self.drive::<C>(move |runner, chart| Session::retry(&runner.find(&run)?, chart, options)).await
    }

    async fn drive<C: Chart>(
        &self,
        open: impl FnOnce(&Self, &Runnable) -> Result<Session> + Send + 'static,
    ) -> Result<Execution<C::Output>> {
        let chart = Runnable::of::<C>();
        let runner = self.clone().for_chart(chart.clone());
        let runtime = tokio::runtime::Handle::current();
        Ok(crate::blocking::blocking(move || open(&runner, &chart)?.drive(&runtime)).await?.typed())
    }

    /// The run that `name` means: its directory, its id, the start of its id, `key:KEY`, or `last`.
    ///
    /// `last` is the newest run of the current directory's project or, in a store of this
    /// program's own such as [`in_dir`](Self::in_dir) gives, the newest of all.
    pub fn find(&self, name: &str) -> Result<Run> {
        if name == "last" {
            let mut project = self.project();
            let newest = self.runs_where(|meta| !self.is_shared || meta.is_some_and(|meta| project.has(meta)))?.next();
            return newest.ok_or_else(|| Error::NoRuns(project.dir().into()));
        }
        if let Some(key) = name.strip_prefix("key:") {
            return self.find_by_key(key, None);
        }
        let by_dir = || self.files.as_ref().map(|files| files.open_at(Path::new(name)));
        let exact = match self.runs.store.open(name) {
            Err(missing @ (StoreError::NoSuchRun(_) | StoreError::BadName(_))) => by_dir().unwrap_or(Err(missing)),
            found => found,
        };
        let store = match exact {
            Err(StoreError::NoSuchRun(_) | StoreError::BadName(_)) => {
                let mut ids = self.run_ids()?;
                ids.retain(|id| !name.is_empty() && id.starts_with(name));
                match &ids[..] {
                    [] => return Err(StoreError::NoSuchRun(name.into()).into()),
                    [id] => self.runs.store.open(id)?,
                    several => return Err(Error::AmbiguousRun { prefix: name.into(), count: several.len() }),
                }
            }
            found => found?,
        };
        Ok(Run::new(self.clone(), store))
    }

    /// The id of every run, oldest first. This opens none of them.
    pub fn run_ids(&self) -> Result<Vec<String>> {
        Ok(self.runs.store.ids()?)
    }

    /// Every run, newest first, without reading any log.
    pub fn runs_newest_first(&self) -> Result<impl Iterator<Item = Run> + use<'_>> {
        let runs: Box<dyn Iterator<Item = Run>> = match self.own {
            Some(_) => Box::new(self.runs_where(|_| true)?),
            None => Box::new(self.runs.store.newest_first()?.map(|store| Run::new(self.clone(), store))),
        };
        Ok(runs)
    }

    /// The runs, newest first, that are `wanted` and not known to be of another chart than this program's.
    pub(super) fn runs_where<F: FnMut(Option<&Meta>) -> bool>(
        &self,
        mut wanted: F,
    ) -> Result<impl Iterator<Item = Run> + use<'_, F>> {
        let mut runs = self.runs.store.newest_first()?.map(|store| Run::new(self.clone(), store));
        // Most callers want only the first, so pages start small.
        let sizes = std::iter::successors(Some(10), |size: &usize| Some(size.saturating_mul(10)));
        let pages = sizes.map(move |size| runs.by_ref().take(size).collect::<Vec<_>>());
        let with_metas = |page: Vec<Run>| -> Vec<_> {
            match PrefetchedRun::of_all(page.iter().cloned()) {
                Ok(prefetched) => page.into_iter().zip(prefetched.iter().map(|seen| seen.meta().ok())).collect(),
                Err(_) => page.into_iter().map(|run| (run.clone(), run.meta().ok())).collect(),
            }
        };
        let is_foreign = |meta: &Meta| {
            self.own.as_ref().zip(meta.chart_id.as_ref()).is_some_and(|(own, theirs)| own.chart().id != *theirs)
        };
        let runs = pages.take_while(|page| !page.is_empty()).flat_map(with_metas);
        Ok(runs
            .filter(move |(_, meta)| !meta.as_ref().is_some_and(is_foreign) && wanted(meta.as_ref()))
            .map(|(run, _)| run))
    }

    /// How every run stands, newest first. One that cannot be read is listed as damaged.
    pub fn list(&self) -> Result<Vec<Summary>> {
        Summary::of_all(&self.runs_newest_first()?.collect::<Vec<_>>())
    }
}

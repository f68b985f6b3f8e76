//! The way in: a place where runs are kept, and the operations that make and find them.

use crate::run::{Executor, Glimpse, Meta, Rebuilder, Run, Summary};
use crate::store::{FileStore, Store, StoreError};
use crate::{Error, Execution, Options, Result, Runnable, Session};
use hyperchart::{Chart, Value};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Holds the URL of the store. That may have a password in it, so no step inherits it.
pub(crate) const STORE_VARIABLE: &str = "HYPERCHART_STORE";

/// Starts the names of variables that only the store's bucket uses, in place of `AWS_`. No step inherits them either.
pub(crate) const BUCKET_PREFIX: &str = "HYPERCHART_AWS_";

/// Starts, resumes and finds runs. Clones share one store.
///
/// The `async` methods are for embedding a chart. All others block.
#[derive(Clone)]
pub struct Runner {
    pub(crate) store: Arc<dyn Store>,
    /// The same store, if it is a directory. Only then can a run live at a path of its own.
    pub(crate) files: Option<FileStore>,
    /// The chart that this program was built with.
    pub(crate) own: Option<Runnable>,
    /// A program that takes our commands, to run things in the background with.
    pub(crate) command_line: Option<PathBuf>,
    pub(crate) rebuilder: Option<Rebuilder>,
    /// The store's URL, for other processes that work on its runs. It is never shown or kept.
    pub(crate) url: Option<Arc<str>>,
    /// Whether it acts for a worker, and not for a person.
    pub(crate) is_worker: bool,
}

impl Runner {
    /// Keeps runs in `$HYPERCHART_HOME/runs`, or else in the platform's directory for state.
    pub fn new() -> Result<Self> {
        Ok(Self::in_dir(FileStore::default_dir()?))
    }

    /// Keeps runs where `--store` would: at a `postgres://` URL, or for `files`, where [`new`](Self::new) does.
    pub fn connect(url: &str) -> Result<Self> {
        match url.trim() {
            "" | "files" => Self::new(),
            #[cfg(feature = "postgres")]
            url => {
                use crate::store::PostgresStore;
                let store = PostgresStore::connect(url, &PostgresStore::default_dir()?)?;
                Ok(Self { url: Some(url.into()), ..Self::with_store(Arc::new(store)) })
            }
            #[cfg(not(feature = "postgres"))]
            _ => Err(StoreError::NeedsFeature("postgres").into()),
        }
    }

    /// Tells another of our programs where the runs are, in a way that `ps` does not show.
    pub fn share_store(&self, command: &mut std::process::Command) {
        command.env(STORE_VARIABLE, self.url.as_deref().unwrap_or("files"));
    }

    /// The folder of the user's own charts and settings: `$HYPERCHART_HOME/hypercharts`, or else `~/.hypercharts`.
    pub fn user_folder() -> Option<PathBuf> {
        let chosen = FileStore::chosen_home().map(|home| home.join("hypercharts"));
        chosen.or_else(|| Some(std::env::home_dir()?.join(".hypercharts")))
    }

    /// Keeps runs in `runs_dir`.
    pub fn in_dir(runs_dir: impl Into<PathBuf>) -> Self {
        let files = FileStore::new(runs_dir);
        Self { files: Some(files.clone()), ..Self::with_store(Arc::new(files)) }
    }

    /// Keeps runs in `store`.
    pub fn with_store(store: Arc<dyn Store>) -> Self {
        Self { store, files: None, own: None, command_line: None, rebuilder: None, url: None, is_worker: false }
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
        let session = crate::jobs::blocking(move || open(&runner, &chart)).await?;
        Ok(session.drive(&tokio::runtime::Handle::current())?.typed())
    }

    /// The run that `name` means: its directory, its id, the start of its id, or `last`.
    pub fn find(&self, name: &str) -> Result<Run> {
        if name == "last" {
            return self.runs_newest_first()?.next().ok_or(Error::NoRuns);
        }
        let by_dir = || self.files.as_ref().map(|files| files.open_at(Path::new(name)));
        let exact = match self.store.open(name) {
            Err(missing @ (StoreError::NoSuchRun(_) | StoreError::BadName(_))) => by_dir().unwrap_or(Err(missing)),
            found => found,
        };
        let store = match exact {
            Err(StoreError::NoSuchRun(_) | StoreError::BadName(_)) => {
                match &self
                    .store
                    .ids()?
                    .into_iter()
                    .filter(|id| !name.is_empty() && id.starts_with(name))
                    .collect::<Vec<_>>()[..]
                {
                    [] => return Err(StoreError::NoSuchRun(name.into()).into()),
                    [id] => self.store.open(id)?,
                    several => return Err(Error::AmbiguousRun { prefix: name.into(), count: several.len() }),
                }
            }
            found => found?,
        };
        Ok(Run::new(self.clone(), store))
    }

    /// The id of every run, oldest first. This opens none of them.
    pub fn run_ids(&self) -> Result<Vec<String>> {
        Ok(self.store.ids()?)
    }

    /// Every run, newest first, without reading any log.
    pub fn runs_newest_first(&self) -> Result<impl Iterator<Item = Run> + use<'_>> {
        let mut runs = self.store.newest_first()?.map(|store| Run::new(self.clone(), store));
        // Most callers want only the first, so pages start small.
        let sizes = std::iter::successors(Some(10), |size: &usize| Some(size.saturating_mul(10)));
        let pages = sizes.map(move |size| runs.by_ref().take(size).collect::<Vec<_>>());
        Ok(pages.take_while(|page| !page.is_empty()).flat_map(|page| self.without_foreign(page)))
    }

    /// Leaves out the runs that are known to be of another chart than this program's.
    fn without_foreign(&self, runs: Vec<Run>) -> Vec<Run> {
        let Some(own) = &self.own else { return runs };
        let Ok(glimpses) = Glimpse::of_all(runs.iter().cloned()) else { return runs };
        let is_foreign = |meta: Meta| meta.chart_id.is_some_and(|id| id != own.chart().id);
        glimpses.iter().filter(|seen| !seen.meta().is_ok_and(is_foreign)).map(|seen| seen.run().clone()).collect()
    }

    /// How every run stands, newest first. One that cannot be read is listed as damaged.
    pub fn list(&self) -> Result<Vec<Summary>> {
        Summary::of_all(&self.runs_newest_first()?.collect::<Vec<_>>())
    }
}

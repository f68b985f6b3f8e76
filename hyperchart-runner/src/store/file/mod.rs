//! Runs as directories.
//!
//! A directory is a run when it holds `log.jsonl`, which is the last file to be made and
//! the first to be deleted. So a crash in either leaves no run, and never part of one. A run that
//! has lost its log in some other way still counts, so that it can be shown as damaged and deleted.

mod calls;
pub(super) mod disk;
mod journal;
mod lock;
mod registry;
mod run;

use super::{Created, Registry, RunLocation, RunStore, Store, StoreError, StoreResult, names};
use etcetera::BaseStrategy;
use run::FileRun;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A directory of runs, each in a directory named by its id, or linked from there.
#[derive(Clone, Debug)]
pub struct FileStore {
    runs_dir: PathBuf,
}

impl FileStore {
    /// The runs in `runs_dir`, which is made when it is first needed.
    pub fn new(runs_dir: impl Into<PathBuf>) -> Self {
        Self { runs_dir: runs_dir.into() }
    }

    /// `$HYPERCHART_HOME/runs`, or else `hyperchart/runs` in the platform's directory for state.
    pub fn default_dir() -> StoreResult<PathBuf> {
        let usual = || Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("hyperchart"));
        Ok(Self::chosen_home().or_else(usual).ok_or(StoreError::NoHome)?.join("runs"))
    }

    pub(crate) fn chosen_home() -> Option<PathBuf> {
        std::env::var_os("HYPERCHART_HOME").filter(|home| !home.is_empty()).map(PathBuf::from)
    }

    /// Where the runs are.
    pub fn runs_dir(&self) -> &Path {
        &self.runs_dir
    }

    /// Like [`Store::create`], in `dir`, which may exist and hold other files. It is not [linked](Self::link).
    pub fn create_at(&self, dir: &Path, id: &str, documents: &[(&str, &[u8])], log: &[u8]) -> StoreResult<Created> {
        names::run_id(id)?;
        documents.iter().try_for_each(|(name, _)| names::document(name).map(drop))?;
        let made = disk::make_dirs(dir)?;
        let run = self.run(disk::real_path(dir)?, id);
        let journal = run.create(documents, log)?;
        run.local_dir().ancestors().skip(1).take(made.max(1)).try_for_each(disk::sync_parent)?;
        Ok((Arc::new(run), Box::new(journal)))
    }

    /// The run in `dir`, which is only read. Its id is the `runId` in `meta.json`, or else the directory's name.
    pub fn open_at(&self, dir: &Path) -> StoreResult<Arc<dyn RunStore>> {
        if !holds_run(dir)? {
            return Err(StoreError::NoSuchRun(dir.display().to_string()));
        }
        let dir = disk::real_path(dir)?;
        let id = stated_id(&dir).unwrap_or_else(|| dir.file_name().unwrap_or("run".as_ref()).to_string_lossy().into());
        Ok(Arc::new(self.run(dir, &id)))
    }

    /// Lets a run that is kept elsewhere be found by its id.
    pub fn link(&self, run: &dyn RunStore) -> StoreResult<()> {
        let entry = self.runs_dir.join(names::run_id(run.id())?);
        if fs::canonicalize(&entry).is_ok_and(|dir| dir == run.local_dir()) {
            return Ok(());
        }
        if self.finds(run.id())? {
            return Err(StoreError::Exists(entry.display().to_string()));
        }
        disk::make_dirs(&self.runs_dir)?;
        if entry.is_symlink() {
            disk::remove(&entry)?;
        }
        std::os::unix::fs::symlink(run.local_dir(), &entry).map_err(StoreError::io("link", &entry))?;
        disk::sync_dir(&self.runs_dir)
    }

    /// Whether deleting `run` removes what is called `name` at the top of its directory.
    pub(crate) fn deletes(&self, run: &dyn RunStore, name: &str) -> bool {
        let place = fs::canonicalize(&self.runs_dir).map(|runs| runs.join(run.id()));
        run::OWNED.contains(&name) || place.is_ok_and(|place| place == run.local_dir())
    }

    fn run(&self, dir: PathBuf, id: &str) -> FileRun {
        FileRun::new(id, dir, self.runs_dir.join(id))
    }

    /// Whether `id` leads to a run. A link's directory may be gone, or hold another run by now.
    fn finds(&self, id: &str) -> StoreResult<bool> {
        let entry = self.runs_dir.join(id);
        let found = names::run_id(id).is_ok() && holds_run(&entry)?;
        Ok(found && (!entry.is_symlink() || stated_id(&disk::real_path(&entry)?).is_none_or(|stated| stated == id)))
    }
}

impl Store for FileStore {
    fn create(&self, id: &str, documents: &[(&str, &[u8])], log: &[u8]) -> StoreResult<Created> {
        self.create_at(&self.runs_dir.join(id), id, documents, log)
    }

    fn open(&self, id: &str) -> StoreResult<Arc<dyn RunStore>> {
        if !self.finds(id)? {
            return Err(StoreError::NoSuchRun(id.into()));
        }
        Ok(Arc::new(self.run(disk::real_path(&self.runs_dir.join(id))?, id)))
    }

    fn ids(&self) -> StoreResult<Vec<String>> {
        let mut ids = disk::list(&self.runs_dir)?;
        // One entry that cannot be read must not hide the others.
        ids.retain(|id| self.finds(id).unwrap_or(false));
        Ok(ids)
    }

    fn registry(&self) -> Option<&dyn Registry> {
        Some(self)
    }

    fn name(&self) -> String {
        _ = disk::make_dirs(&self.runs_dir);
        disk::real_path(&self.runs_dir).as_ref().unwrap_or(&self.runs_dir).display().to_string()
    }
}

fn holds_run(dir: &Path) -> StoreResult<bool> {
    let holds = |name| disk::kind(&dir.join(name)).map(|kind| kind.is_some());
    Ok(holds(names::LOG)? || holds(lock::LOCK)? && holds("meta.json")? && !holds(run::NEW_LOG)?)
}

fn stated_id(dir: &Path) -> Option<String> {
    let meta = disk::read(&disk::inside(dir, "meta.json").ok()?, 0).ok()??;
    let meta: hyperchart::Value = str::from_utf8(&meta).ok()?.trim_start_matches('\u{feff}').parse().ok()?;
    Some(names::run_id(meta.get("runId")?.as_str()?).ok()?.to_owned())
}

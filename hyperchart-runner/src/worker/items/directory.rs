//! The directories in which a machine's workers keep the checkouts of items.
//!
//! Each serves one run at a time, and one process, which has its lock. It then serves the next run of the same project,
//! so that builds stay warm.

use crate::error::{Error, Result};
use crate::store::postgres::ItemClaims;
use crate::workspace::source::RunSource;
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A directory keeps the content of every run that it has served, so it is made anew after this many.
const MOST_RUNS: u32 = 20;
/// How long one that no run needs stays warm.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// A file beside each directory.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Note {
    /// The run that it serves, or served last.
    run: String,
    /// How many it has served.
    runs: u32,
    /// Whether it has held a file that no snapshot has, and so is neither given to another run nor removed.
    is_kept: bool,
}

/// One such directory, which no other has until this is dropped.
pub(super) struct ItemDirectory {
    pub path: PathBuf,
    lock: File,
}

impl Drop for ItemDirectory {
    fn drop(&mut self) {
        // A child between fork and exec has the file open too.
        _ = self.lock.unlock();
    }
}

impl ItemDirectory {
    /// `None` if another has it.
    fn lock(path: PathBuf) -> Result<Option<Self>> {
        let file = path.with_extension("lock");
        let lock = File::options().append(true).create(true).open(&file);
        let lock = lock.map_err(Error::system(format!("open {}", file.display())))?;
        Ok(lock.try_lock().is_ok().then_some(Self { path, lock }))
    }

    /// Every directory in `folder` that nobody has.
    fn all_free(folder: &Path) -> Result<Vec<Self>> {
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.is_dir()).filter_map(|path| Self::lock(path).transpose()).collect()
    }

    fn note(&self) -> Note {
        let bytes = fs::read(self.path.with_extension("json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn write_note(&self, note: &Note) -> Result<()> {
        let file = self.path.with_extension("json");
        fs::write(&file, serde_json::json!(note).to_string())
            .map_err(Error::system(format!("write {}", file.display())))
    }

    /// Takes the directory that the run `run_id` had, or else one of `project` that no run needs, or else a new one.
    pub fn take(claims: &ItemClaims, project: &str, run_id: &str) -> Result<Self> {
        let folder = claims.dir().join(crate::store::safe_dir_name(project));
        let make = |dir: &Path| {
            let made = DirBuilder::new().mode(0o700).recursive(true).create(dir);
            made.map_err(Error::system(format!("create {}", dir.display())))
        };
        make(&folder)?;
        let mut free = Self::all_free(&folder)?;
        let mut chosen = free.iter().position(|directory| directory.note().run == run_id);
        for (position, directory) in free.iter().enumerate() {
            if chosen.is_none() && directory.is_unneeded(claims)? {
                chosen = Some(position);
            }
        }
        let directory = match chosen {
            Some(position) => free.swap_remove(position),
            None => {
                let unused = (1..).map(|number: u32| folder.join(number.to_string())).filter(|path| !path.exists());
                unused.filter_map(|path| Self::lock(path).transpose()).next().expect("numbers do not run out")?
            }
        };
        drop(free);

        let mut note = directory.note();
        if note.run != run_id {
            // Whatever cuts this short, the directory is no run's.
            directory.write_note(&Note { runs: note.runs, ..Note::default() })?;
            if note.runs < MOST_RUNS {
                RunSource::keep_only_checkouts(&directory.path)?;
            } else {
                RunSource::remove_checkouts(&directory.path)?;
            }
            note = Note { run: run_id.into(), runs: note.runs % MOST_RUNS + 1, is_kept: false };
        }
        make(&directory.path)?;
        directory.write_note(&note).map(|()| directory)
    }

    fn is_unneeded(&self, claims: &ItemClaims) -> Result<bool> {
        let note = self.note();
        Ok(!note.is_kept && !claims.has_items(&note.run)?)
    }

    /// Has it stay until a person removes it.
    pub fn keep(&self) -> Result<()> {
        self.write_note(&Note { is_kept: true, ..self.note() })
    }

    /// Removes the directories that no run has needed for a long time.
    pub fn remove_old(claims: &ItemClaims) -> Result<()> {
        for project in fs::read_dir(claims.dir()).into_iter().flatten().flatten() {
            let paths = fs::read_dir(project.path()).into_iter().flatten().flatten().map(|entry| entry.path());
            let age = |path: &Path| path.with_extension("json").metadata().ok()?.modified().ok()?.elapsed().ok();
            for path in paths.filter(|path| path.is_dir() && age(path).is_some_and(|age| age > KEPT_FOR)) {
                if let Some(directory) = Self::lock(path)?
                    && directory.is_unneeded(claims)?
                {
                    directory.write_note(&Note::default())?;
                    RunSource::remove_checkouts(&directory.path)?;
                }
            }
        }
        Ok(())
    }
}

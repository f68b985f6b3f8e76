//! What is kept on disk about each checkout's directory, so that it is found again after a kill.

use crate::error::source::{Result, SourceError};
use crate::workspace::source::disk;
use crate::workspace::source::git::Oid;
use crate::workspace::source::path::{PathSet, TreePath};
use crate::workspace::source::run::RunSource;
use crate::workspace::source::scan::Stamp;
use hyperchart::Str;
use hyperchart::log::CheckoutId;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// `checkouts/<number>.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(in crate::workspace::source) struct Slot {
    /// No other directory of the run has it.
    #[serde(skip)]
    pub number: u32,
    pub branch: Str,
    /// For a whole branch's checkout: where it is, counted from the run's directory.
    pub path: Option<PathBuf>,
    /// The checkout that has it, or had it last.
    pub checkout: CheckoutId,
    /// Whether it holds that checkout's files. If not it is being switched, and holds nobody's work.
    pub is_settled: bool,
    /// Whether it has been given the files that `.worktreeinclude` names.
    pub has_includes: bool,
    /// Whether it holds a file that no snapshot has, and so is neither used again nor removed.
    pub is_retired: bool,
    pub setup: Option<Prepared>,
    /// The files that `setup` made and git does not ignore, and those that `.worktreeinclude` names.
    pub kept_out: PathSet,
    /// The artifacts of its checkout, which git may ignore, and which the next must not find.
    pub artifacts: PathSet,
    pub large_files: Vec<LargeFile>,
}

/// A `setup` that has succeeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::workspace::source) struct Prepared {
    pub command: Vec<String>,
    /// The tree that it ran on.
    pub files: Oid,
}

/// A file that is too large for a snapshot, and was copied from the parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::workspace::source) struct LargeFile {
    pub path: TreePath,
    pub original: Stamp,
    pub copy: Stamp,
}

impl Slot {
    fn file(run: &RunSource, number: u32) -> PathBuf {
        run.dir.join(RunSource::CHECKOUTS).join(format!("{number}.json"))
    }

    /// Every slot of the run, by number.
    pub fn all(run: &RunSource) -> Result<Vec<Self>> {
        let mut slots = Vec::new();
        for path in disk::list(&run.dir.join(RunSource::CHECKOUTS))? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(number) = name.strip_suffix(".json").and_then(|number| number.parse().ok()) {
                slots.extend(disk::read_json(&path)?.map(|slot| Self { number, ..slot }));
            }
        }
        slots.sort_by_key(|slot: &Self| slot.number);
        Ok(slots)
    }

    /// Takes the lowest number that is free.
    pub fn create(run: &RunSource, branch: &Str, checkout: &CheckoutId, path: Option<PathBuf>) -> Result<Self> {
        let dir = run.dir.join(RunSource::CHECKOUTS);
        disk::make_private_dir(&dir)?;
        let mut slot = Self { number: 1, branch: branch.clone(), checkout: checkout.clone(), path, ..Self::default() };
        let mut draft = tempfile::NamedTempFile::new_in(&dir).map_err(SourceError::io("write in", &dir))?;
        serde_json::to_writer(&mut draft, &slot).map_err(SourceError::io("write in", &dir))?;
        draft.as_file().sync_all().map_err(SourceError::io("write in", &dir))?;
        loop {
            match draft.persist_noclobber(Self::file(run, slot.number)) {
                Ok(_) => return Ok(slot),
                Err(taken) if taken.error.kind() == std::io::ErrorKind::AlreadyExists => draft = taken.file,
                Err(failure) => return Err(SourceError::io("write in", &dir)(failure.error)),
            }
            slot.number += 1;
        }
    }

    pub fn save(&self, run: &RunSource) -> Result<()> {
        disk::write_json(&Self::file(run, self.number), self)
    }

    pub fn forget(&self, run: &RunSource) -> Result<()> {
        disk::remove(&Self::file(run, self.number))
    }

    pub fn root(&self, run: &RunSource) -> PathBuf {
        match &self.path {
            Some(path) => run.dir.join(path),
            None => run.dir.join(RunSource::CHECKOUTS).join(self.number.to_string()),
        }
    }

    /// Where its builds go if the run's own variables send every build to one place.
    pub fn build_dir(&self, run: &RunSource) -> PathBuf {
        run.dir.join(RunSource::CHECKOUTS).join(format!("{}.build", self.number))
    }
}

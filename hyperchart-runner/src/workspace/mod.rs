//! A branch's working directory: the artifacts and the source in it, and the only code that puts files back.

mod assets;
mod claim_files;
mod claims;
mod confined;
mod directory;
mod displaced;
mod exports;
mod fingerprint;
mod migration;
mod restoring;
mod snapshots;
pub(crate) mod source;

pub use assets::lay_out_assets;
pub(crate) use claim_files::ClaimFiles;
pub(crate) use claims::{FilesInUse, pin_at};
pub(crate) use confined::{path_inside, real_path};
pub use directory::Directory;
pub use displaced::Displaced;
pub(crate) use displaced::DisplacedFiles;
pub(crate) use exports::{exported_diff, exports_of_notices, shown_exports};
pub(crate) use migration::{directory_identity, note_rewind};
pub(crate) use restoring::{HeadChange, finish_interrupted, lock};
pub(crate) use snapshots::{SnapshotConfig, Snapshots, local_snapshots, lock_for_editing, recording, stored_snapshots};

use crate::error::{Error, Result, WorkspaceError};
use crate::stored::StoredRun;
use claims::Claims;
use hyperchart::Str;
use hyperchart::log::{Branch, CheckoutId};
use source::Location;
use std::path::{Path, PathBuf};

/// The directory in which one branch of a run works, or one of its own checkouts.
#[derive(Clone)]
pub(crate) struct Workspace {
    run: StoredRun,
    branch: Str,
    files: Directory,
    /// Whether it is a checkout that the run makes from its snapshots, and no directory of a person's.
    is_made_by_run: bool,
    /// Set for a job that works in such a checkout.
    location: Option<Location>,
    /// Whether that is the checkout of a state, and not of the whole branch.
    is_nested: bool,
}

impl Workspace {
    /// Does no I/O.
    pub fn new(run: &StoredRun, branch: &str, dir: impl Into<PathBuf>) -> Self {
        let files = Directory::new(dir, run.store.clone());
        Self { run: run.clone(), branch: branch.into(), files, is_made_by_run: false, location: None, is_nested: false }
    }

    /// The same, for a checkout of the whole branch. It need not be there yet.
    pub fn in_checkout(run: &StoredRun, branch: &str, dir: impl Into<PathBuf>) -> Self {
        Self { is_made_by_run: true, ..Self::new(run, branch, dir) }
    }

    /// Where `branch` works.
    pub fn of(run: &StoredRun, branch: &Branch) -> Result<Self> {
        Ok(match run.checkout_dir(branch)? {
            Some(dir) => Self::in_checkout(run, &branch.name, dir),
            None => Self::new(run, &branch.name, run.work_dir(branch)?),
        })
    }

    /// The same branch's `checkout`, which is at `location`.
    pub fn at(&self, location: Location, checkout: &CheckoutId) -> Self {
        let plain = Self::in_checkout(&self.run, &self.branch, &location.work_dir);
        Self { location: Some(location), is_nested: !checkout.is_root(), ..plain }
    }

    /// Whether it is a checkout that the run makes, and no directory of a person's.
    pub fn is_made_by_run(&self) -> bool {
        self.is_made_by_run
    }

    /// For a job's workspace: the own checkout that it is in, if any.
    pub fn checkout(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub fn branch(&self) -> &Str {
        &self.branch
    }

    pub fn dir(&self) -> &Path {
        self.files.dir()
    }

    /// Its files, to read, write and pin.
    pub fn files(&self) -> &Directory {
        &self.files
    }

    /// Which run on this machine last had each of its files.
    pub fn claims(&self) -> Claims<'_> {
        Claims::of(self)
    }
}

/// Makes a working directory if needed, and gives its real path.
pub(crate) fn made_dir(dir: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(dir)
        .and_then(|()| dir.canonicalize())
        .map_err(|source| Error::WorkDir { dir: dir.into(), source })
}

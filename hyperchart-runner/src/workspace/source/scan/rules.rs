//! Which files a snapshot covers. Git reads the ignore rules; this only knows when to ask it.

use super::stamp::{Stamp, now};
use crate::error::source::Result;
use crate::workspace::source::git::{Oid, Repository, Store};
use crate::workspace::source::path::{PathSet, SortedPaths, TreePath};
use std::path::PathBuf;
use std::sync::Arc;

/// What holds for a directory whatever its ignore rules say.
#[derive(Clone)]
pub(crate) struct Coverage {
    /// What was there and ignored when the run began, such as `.env`. It stays out if a step drops its rule.
    pub ignored_at_start: Arc<PathSet>,
    /// What else stays out of this directory's snapshots: a run's own files, or what a `setup` made.
    pub kept_out: PathSet,
    /// The files of these trees stay in if a step adds a rule for them. They would look deleted otherwise, and a merge
    /// would delete them in the parent.
    pub kept_in: Vec<Oid>,
    /// The most bytes of untracked or changed files in one snapshot.
    pub limit: u64,
    /// Whether it is a person's directory. In an own checkout a nested repository is an agent's, and is not linked.
    pub is_persons: bool,
}

impl Coverage {
    pub fn keeps_out(&self, path: &TreePath) -> bool {
        self.ignored_at_start.covers(path) || self.kept_out.covers(path)
    }

    pub(super) fn kept_in_paths(&self, store: &Store) -> Result<Vec<SortedPaths>> {
        self.kept_in.iter().map(|&tree| store.paths_in(tree)).collect()
    }
}

/// Some files that are watched for any change.
#[derive(Default)]
pub(super) struct Watched {
    paths: Vec<PathBuf>,
    /// Absent while one of them is not settled.
    stamps: Option<Vec<Option<Stamp>>>,
}

impl Watched {
    /// Whoever reads the files must do so after this.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        let mut watched = Self { paths, stamps: None };
        watched.has_changed();
        watched
    }

    /// Whether any of them may have changed since the last call.
    pub fn has_changed(&mut self) -> bool {
        let read_at = now();
        let stamp = |path| rustix::fs::stat(path).ok().as_ref().map(Stamp::of);
        let stamps: Vec<_> = self.paths.iter().map(stamp).collect();
        let is_same = self.stamps.as_ref() == Some(&stamps);
        self.stamps = stamps.iter().flatten().all(|stamp| stamp.is_settled(read_at)).then_some(stamps);
        !is_same
    }
}

/// Some small files that are watched for other content. Each new `.git` of a checkout writes the same rules again, and
/// applying rules afresh means listing every folder.
pub(super) struct WatchedContent {
    files: Watched,
    contents: Vec<Option<Vec<u8>>>,
}

impl WatchedContent {
    /// Whoever reads the files must do so after this.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        let files = Watched::new(paths);
        Self { contents: Self::read(&files.paths), files }
    }

    fn read(paths: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
        // Reading a pipe would never end.
        paths.iter().map(|path| path.is_file().then(|| std::fs::read(path).ok())?).collect()
    }

    /// Whether any of them has changed since the last call.
    pub fn has_changed(&mut self) -> bool {
        self.files.has_changed()
            && std::mem::replace(&mut self.contents, Self::read(&self.files.paths)) != self.contents
    }
}

/// The rules of one repository: the directory's own, or one that is nested in it.
pub(super) struct Rules {
    pub repository: Repository,
    /// A tracked file is covered even if a rule matches it.
    pub tracked: SortedPaths,
    pub index: Watched,
    pub ignore_files: WatchedContent,
}

impl Rules {
    /// It knows of no tracked file yet.
    pub fn new(repository: Repository) -> Result<Self> {
        let index = Watched::new(vec![repository.git_dir.join("index")]);
        let ignore_files = WatchedContent::new(repository.ignore_files()?);
        Ok(Self { repository, tracked: SortedPaths::default(), index, ignore_files })
    }
}

//! What all branches of a run share: the store, and what was found out about the project when the run began.

use super::archive::Archive;
use super::checkout::Template;
use super::disk;
use super::git::{Labels, Repository, Store, Tree, require_git};
use super::path::{PathSet, TreePath, listed};
use super::scan::Coverage;
use super::worktree::Worktree;
use crate::error::source::{NoSnapshots, Result, SourceError};
use crate::store::RunStore;
use rustix::fs::FlockOperation;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The most bytes of untracked or changed files in one snapshot, unless the run is given another limit.
pub(crate) const DEFAULT_LIMIT: u64 = 2 << 30;

/// An ignored folder with more entries than this is noted whole, and not file by file.
const MOST_ENTRIES_LISTED: usize = 1_000;
/// So is every further one, once this many entries have been looked at in all.
const MOST_ENTRIES_IN_ALL: usize = 10_000;

/// A working directory in a repository of which snapshots can be taken.
#[derive(Clone, Debug)]
pub(crate) struct Project {
    pub(super) repository: Repository,
    pub(super) work_dir: TreePath,
}

impl Project {
    pub fn find(dir: &Path) -> Result<Self, NoSnapshots> {
        // Most runs outside git are told so without starting a process.
        if !dir.ancestors().any(|dir| dir.join(".git").exists()) {
            return Err(NoSnapshots::NoRepository(dir.into()));
        }
        let (version, found) = std::thread::scope(|scope| {
            let version = scope.spawn(require_git);
            let found = Repository::around(dir);
            (super::parallel::join(version), found)
        });
        let (repository, work_dir) = version.and(found)?;
        let is_ignored = || -> Result<bool> {
            let is_matched = !repository.ignored(std::slice::from_ref(&work_dir))?.is_empty();
            Ok(is_matched && !repository.tracked()?.has_any_at(&work_dir))
        };
        match !work_dir.is_empty()
            && is_ignored().map_err(|it| NoSnapshots::Unreadable { dir: dir.into(), problem: it.to_string() })?
        {
            true => Err(NoSnapshots::Ignored(dir.into())),
            false => Ok(Self { repository, work_dir }),
        }
    }

    /// Fails if snapshots of it must not go to a store that machines share.
    pub fn require_shareable(&self) -> Result<(), NoSnapshots> {
        let unreadable =
            |it: SourceError| NoSnapshots::Unreadable { dir: self.repository.root.clone(), problem: it.to_string() };
        let settings = self.repository.settings().map_err(unreadable)?;
        refuse_decrypted(&self.repository.decrypted(&settings).map_err(unreadable)?)
    }

    /// The working directory in a checkout of its repository that is at `root`.
    pub fn work_dir_in(&self, root: &Path) -> PathBuf {
        root.join(self.work_dir.as_path()).components().collect()
    }

    /// Claims the directory for a run whose agents edit it, until the lock is dropped or the process ends.
    pub fn lock_for_editing(&self) -> Result<EditLock> {
        // The locks are on the folders themselves, so nothing is written. A run in a folder above or below clashes too.
        let above = [&b""[..]].into_iter().chain(self.work_dir.folders()).filter(|_| !self.work_dir.is_empty());
        let shared = above.map(|folder| (TreePath::from(folder), FlockOperation::NonBlockingLockShared));
        let mut locks = Vec::new();
        for (folder, operation) in shared.chain([(self.work_dir.clone(), FlockOperation::NonBlockingLockExclusive)]) {
            let path = self.repository.root.join(folder.as_path());
            let file = File::open(&path).map_err(SourceError::io("open", &path))?;
            match rustix::fs::flock(&file, operation) {
                Err(rustix::io::Errno::WOULDBLOCK) => {
                    return Err(SourceError::BeingEdited(path.components().collect()));
                }
                // Any other error means a file system that cannot lock a folder, where a run must still be possible.
                _ => locks.push(file),
            }
        }
        Ok(EditLock(locks))
    }
}

fn refuse_decrypted(files: &[TreePath]) -> Result<(), NoSnapshots> {
    if files.is_empty() { Ok(()) } else { Err(NoSnapshots::Decrypted(listed(files))) }
}

/// See [`Project::lock_for_editing`].
pub(crate) struct EditLock(Vec<File>);

impl Drop for EditLock {
    fn drop(&mut self) {
        // A process that is being started just now has a copy of each file, which would keep the lock for a moment.
        for file in &self.0 {
            _ = rustix::fs::flock(file, FlockOperation::Unlock);
        }
    }
}

/// `project.json` in the store. It is written last, so a store that has it is whole.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Beginning {
    is_sha256: bool,
    /// The working directory's path in the repository, which is the same in every checkout.
    work_dir: TreePath,
    ignored: PathSet,
    /// Tells this run's conflict markers from any that the project itself holds.
    marker_tag: String,
    /// The files that the project's commits have only in encrypted form.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decrypted: Vec<TreePath>,
}

/// A run's snapshots and checkouts.
pub(crate) struct RunSource {
    pub(super) dir: PathBuf,
    pub(super) store: Arc<Store>,
    /// Set if the run is in a store that machines share.
    pub(super) archive: Option<Archive>,
    pub(super) work_dir: TreePath,
    ignored_at_start: Arc<PathSet>,
    marker_tag: String,
    limit: u64,
    project_key: OnceLock<String>,
}

/// `ignored`, with each small folder replaced by its files. A step may then stop ignoring it and add new ones.
fn list_small_folders(root: &Path, ignored: impl Iterator<Item = TreePath>) -> PathSet {
    let mut budget = MOST_ENTRIES_IN_ALL;
    let mut files_in = |top: &TreePath| {
        let floor = budget.saturating_sub(MOST_ENTRIES_LISTED);
        let mut files = Vec::new();
        let mut folders = vec![top.clone()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(root.join(folder.as_path())).ok()? {
                budget = budget.checked_sub(1).filter(|&left| left >= floor)?;
                let entry = entry.ok()?;
                match entry.file_type().ok()?.is_dir() {
                    true => folders.push(folder.join_folder(entry.file_name().as_bytes())),
                    false => files.push(folder.join(entry.file_name().as_bytes())),
                }
            }
        }
        Some(files)
    };
    let mut paths = PathSet::default();
    for path in ignored {
        match if path.is_folder() { files_in(&path) } else { None } {
            Some(files) => paths.0.extend(files),
            None => _ = paths.0.insert(path),
        }
    }
    paths
}

impl RunSource {
    /// The folders of a run's directory that are this module's.
    pub const STORE: &str = "artifact_store/snapshots";
    pub const CHECKOUTS: &str = "workspaces/.checkouts";

    /// The folder of a run's documents that is this module's.
    pub const ARCHIVE: &str = "artifact_store/archive";
    /// The files in the store that say what git does not.
    pub(super) const BEGINNING: &str = "project.json";
    pub(super) const MOVES: &str = "moves.json";
    pub(super) const REWINDS: &str = "rewinds.json";
    pub(super) const APPLIED: &str = "applied.json";

    fn beginning_file(run_dir: &Path) -> PathBuf {
        run_dir.join(Self::STORE).join(Self::BEGINNING)
    }

    /// The snapshots that any machine has taken of `run`; `None` if there are none.
    pub fn open(run: &Arc<dyn RunStore>, limit: u64) -> Result<Option<Arc<Self>>> {
        if let Some(archive) = Archive::of(run).filter(|_| require_git().is_ok()) {
            archive.fetch()?;
        }
        Self::open_local(run, limit)
    }

    /// The same, with only what this machine has already.
    pub fn open_local(run: &Arc<dyn RunStore>, limit: u64) -> Result<Option<Arc<Self>>> {
        let (run_dir, archive) = (run.local_dir(), Archive::of(run));
        let Some(beginning) = disk::read_json::<Beginning>(&Self::beginning_file(run_dir))? else { return Ok(None) };
        require_git()?;
        let dir = run_dir.canonicalize().map_err(SourceError::io("find", run_dir))?;
        let store = Arc::new(Store::open(&dir.join(Self::STORE), beginning.is_sha256));
        let Beginning { work_dir, ignored, marker_tag, .. } = beginning;
        Ok(Some(Arc::new(Self {
            dir,
            store,
            archive,
            work_dir,
            ignored_at_start: Arc::new(ignored),
            marker_tag,
            limit,
            project_key: OnceLock::new(),
        })))
    }

    /// Makes the store, and takes the run's first snapshot: of the whole repository, or of the working directory.
    pub(super) fn create(
        stored: &Arc<dyn RunStore>,
        project: &Project,
        is_whole: bool,
        limit: u64,
    ) -> Result<(Self, Worktree, Arc<Tree>)> {
        let (run_dir, archive) = (stored.local_dir(), Archive::of(stored));
        let repository = &project.repository;
        let settings = repository.settings()?;
        let is_sha256 = settings.get("extensions.objectformat") == Some("sha256");
        disk::make_private_dir(run_dir)?;
        let dir = run_dir.canonicalize().map_err(SourceError::io("find", run_dir))?;
        let store = Arc::new(Store::create(&dir.join(Self::STORE), is_sha256)?);
        let marker_tag = format!("{:06x}", fastrand::u32(..1 << 24));
        let work_dir = project.work_dir.clone();
        let mut run = Self {
            dir,
            store,
            archive,
            work_dir,
            ignored_at_start: Arc::default(),
            marker_tag,
            limit,
            project_key: OnceLock::new(),
        };
        // The refs are read first, so that the store gets every object that they name.
        Template::of(&run.store).capture(repository, &settings)?;
        let mut worktree = run.worktree_of(project, None)?;
        let first = if is_whole { worktree.snapshot_all()? } else { worktree.snapshot(&project.work_dir)? };
        let ignored = worktree.scanner().into_iter().flat_map(|scanner| scanner.ignored());
        let ignored = ignored.filter(|path| !worktree.coverage().keeps_out(path));
        let ignored = list_small_folders(&repository.root, ignored);
        run.ignored_at_start = Arc::new(ignored.clone());
        worktree.change_coverage(|coverage| {
            coverage.ignored_at_start = run.ignored_at_start.clone();
            coverage.kept_in = vec![first.files];
        });
        let (work_dir, marker_tag) = (run.work_dir.clone(), run.marker_tag.clone());
        let beginning =
            Beginning { is_sha256, work_dir, ignored, marker_tag, decrypted: repository.decrypted(&settings)? };
        disk::write_json(&Self::beginning_file(&run.dir), &beginning)?;
        run.store.dir().ancestors().skip(1).take(2).try_for_each(disk::sync)?;
        Ok((run, worktree, first))
    }

    /// Fails if the snapshots must not go to a store that machines share.
    pub fn require_shareable(&self) -> Result<()> {
        let beginning = disk::read_json::<Beginning>(&Self::beginning_file(&self.dir))?;
        Ok(refuse_decrypted(&beginning.map(|it| it.decrypted).unwrap_or_default())?)
    }

    pub(super) fn coverage(&self) -> Coverage {
        Coverage {
            ignored_at_start: self.ignored_at_start.clone(),
            kept_out: PathSet::default(),
            kept_in: Vec::new(),
            limit: self.limit,
            is_persons: false,
        }
    }

    /// A person's directory, which last held `expected`.
    pub(super) fn worktree_of(&self, project: &Project, expected: Option<Arc<Tree>>) -> Result<Worktree> {
        let repository = &project.repository;
        let linked_file = self.store.dir().join("linked.json");
        let mut linked: Vec<TreePath> = disk::read_json(&linked_file)?.unwrap_or_default();
        let name = TreePath::from(repository.common_dir.as_os_str().as_bytes());
        if !linked.contains(&name) {
            self.store.link_from(repository)?;
            linked.push(name);
            disk::write_json(&linked_file, &linked)?;
        }
        let mut coverage = Coverage { is_persons: true, ..self.coverage() };
        if let Ok(inside) = self.dir.strip_prefix(&repository.root) {
            coverage.kept_out.0.insert(TreePath::from(inside.as_os_str().as_bytes()).to_folder());
        }
        Ok(Worktree::new(self.store.clone(), repository.clone(), project.work_dir.clone(), coverage, expected))
    }

    pub(super) fn labels(&self) -> Labels {
        Labels { ours: format!("parent-{}", self.marker_tag), theirs: format!("checkout-{}", self.marker_tag) }
    }

    /// The path in the tree of a file that a step names, unless that is absolute or climbs.
    pub(super) fn tree_path(&self, path: &str) -> Option<TreePath> {
        let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let is_plain = !path.starts_with('/') && !names.is_empty() && !names.contains(&"..");
        is_plain.then(|| self.work_dir.join(names.join("/").as_bytes()))
    }

    /// `paths` as a step would write them.
    pub(super) fn as_steps_see<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Vec<String> {
        paths.into_iter().map(|path| path.seen_from(&self.work_dir)).collect()
    }

    /// The working directory in a checkout that is at `root`.
    pub fn work_dir_in(&self, root: &Path) -> PathBuf {
        root.join(self.work_dir.as_path()).components().collect()
    }

    /// Fails unless `project` works in the same folder of its repository as the run began in.
    pub fn require_same_folder(&self, project: &Project) -> Result<(), NoSnapshots> {
        if project.work_dir == self.work_dir {
            return Ok(());
        }
        Err(NoSnapshots::OtherFolder {
            dir: project.work_dir_in(&project.repository.root),
            folder: self.work_dir.to_string(),
        })
    }

    /// The working directory `dir`, which has lost its repository, with an empty one of the store's in its place.
    pub fn with_stand_in(&self, dir: &Path) -> Result<Project> {
        let real = dir.canonicalize().map_err(SourceError::io("find", dir))?;
        let depth = self.work_dir.as_path().components().count();
        let root = real.ancestors().nth(depth).filter(|root| self.work_dir_in(root) == real);
        let root = root.ok_or_else(|| NoSnapshots::NoRepository(dir.into()))?;
        let git_dir = self.store.dir().join("stand-in");
        for folder in ["refs", "objects"] {
            disk::make_dirs(&git_dir.join(folder))?;
        }
        disk::write(&git_dir.join("HEAD"), "ref: refs/heads/none\n")?;
        disk::write(&git_dir.join("config"), self.store.format_settings())?;
        let repository = Repository { root: root.into(), common_dir: git_dir.clone(), git_dir };
        Ok(Project { repository, work_dir: self.work_dir.clone() })
    }

    /// A name that runs share if their repositories began with the same commit.
    pub fn project_key(&self) -> Result<String> {
        if let Some(key) = self.project_key.get() {
            return Ok(key.clone());
        }
        let root = self.store.first_commit(&Template::of(&self.store).refs()?)?;
        Ok(self.project_key.get_or_init(|| root.map_or_else(|| self.marker_tag.clone(), |it| it.to_string())).clone())
    }

    /// Whether the store has the snapshot `id`.
    pub fn holds(&self, id: &str) -> bool {
        self.store.tree(id).is_ok()
    }
}

//! Takes snapshots of a directory.
//!
//! A snapshot asks the file system about every covered file, on all cores, and reads only those whose stamp has
//! changed. Only one that confirms our own writes, straight after another, looks at less.
//!
//! There is no watcher, so there is no event to miss. Files are read as bytes, past every filter of git's.

mod cache;
mod folder;
mod rules;
mod stamp;
mod walk;

pub(super) use folder::DRAFT_PREFIX;
pub(super) use rules::Coverage;
pub(super) use stamp::{Stamp, mode_of, now};
pub(super) use walk::MOST_FILE_BYTES;

use super::files::Folders;
use super::git::{Change, Edit, Entry, Head, Oid, Repository, Store, Tree};
use super::parallel;
use super::path::{SortedPaths, TreePath};
use crate::error::source::{Result, SourceError};
use cache::{Cache, IndexReading};
use folder::Trust;
use rules::{Rules, Watched};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use walk::{Findings, Reach, ToRead, hash_of};

/// After any error it must be dropped, since its cache is then ahead of the store.
pub(super) struct Scanner {
    store: Arc<Store>,
    repository: Repository,
    pub coverage: Coverage,
    cache: Cache,
    /// By the folder at its top: each repository.
    rules: BTreeMap<TreePath, Rules>,
    /// The `.gitignore` files above the working directory, which a scan of that alone does not come by.
    outer_gitignores: Watched,
    /// The paths of [`Coverage::kept_in`], once they have been needed.
    kept_in: Option<Vec<SortedPaths>>,
    /// The tree that the cache describes.
    files: Oid,
    last: Option<Arc<Tree>>,
}

impl Scanner {
    /// A scanner that expects the directory to hold the tree `files`, and trusts what the index confirms of that.
    pub fn new(
        store: Arc<Store>,
        repository: Repository,
        work_dir: &TreePath,
        coverage: Coverage,
        files: Oid,
    ) -> Result<Self> {
        let gitignore = |folder: &[u8]| repository.root.join(TreePath::from(folder).join(b".gitignore").as_path());
        let above = [&b""[..]].into_iter().chain(work_dir.folders()).filter(|_| !work_dir.is_empty());
        let outer_gitignores = Watched::new(above.map(gitignore).collect());
        let top = TreePath::default();
        let mut cache = Cache::new();
        let rules = std::thread::scope(|scope| {
            let index =
                scope.spawn(|| Ok::<_, SourceError>((Rules::new(repository.clone())?, IndexReading::of(&repository)?)));
            cache.add_tree(&top, &store.dump_tree(files)?)?;
            let (mut rules, index) = parallel::join(index)?;
            rules.tracked = cache.trust_index(&top, &index);
            Ok::<_, SourceError>(BTreeMap::from([(top, rules)]))
        })?;
        Ok(Self { store, repository, coverage, cache, rules, outer_gitignores, kept_in: None, files, last: None })
    }

    /// Applies other [`Coverage`] from the next snapshot on.
    pub fn set_coverage(&mut self, coverage: Coverage) {
        if coverage.kept_out != self.coverage.kept_out {
            self.cache.forget_verdicts(&TreePath::default());
        }
        self.kept_in = None;
        self.coverage = coverage;
    }

    /// A snapshot of the files under `scope` as they are now, and of the others as they were last seen.
    /// `head` must be in the store.
    pub fn snapshot(&mut self, scope: &TreePath, head: &Head) -> Result<Arc<Tree>> {
        self.snapshot_within(scope, Reach::Everything, head, None)
    }

    /// A snapshot of a directory that nobody else has written since the last one. It is likely to be `expected`.
    pub fn snapshot_written(&mut self, head: &Head, expected: Arc<Tree>) -> Result<Arc<Tree>> {
        self.snapshot_within(&TreePath::default(), Reach::Written, head, Some(expected))
    }

    fn snapshot_within(
        &mut self,
        scope: &TreePath,
        reach: Reach,
        head: &Head,
        expected: Option<Arc<Tree>>,
    ) -> Result<Arc<Tree>> {
        let read_at = now();
        let mut folders = Folders::open(&self.repository.root)?;
        let Findings { mut edits, to_read } = self.walk(folders.root(), scope, reach, read_at)?;
        let to_read = self.without_stored(to_read, &mut folders, read_at)?;
        let uncovered = self.too_large();
        let is_same = |tree: &Arc<Tree>| tree.files == self.files && tree.head == *head && tree.uncovered == uncovered;
        if let (Some(same), true) =
            (self.last.take().into_iter().chain(expected).find(is_same), edits.is_empty() && to_read.is_empty())
        {
            return Ok(self.last.insert(same).clone());
        }
        self.check_limit(&to_read)?;
        let mut reads = Vec::new();
        let (tree, blobs) = self.store.write_snapshot_with(self.files, head, |writer| {
            for file in &to_read {
                let content = folders.read(&file.path, file.mode)?;
                let mark = content.as_ref().map(|content| writer.blob(content)).transpose()?;
                edits.push(match mark {
                    Some(mark) => Edit::PutNew(file.path.clone(), file.mode, mark),
                    None => Edit::Remove(file.path.clone()),
                });
                reads.push((mark, content.map_or(Trust::None, |content| file.trust(&content, read_at))));
            }
            Ok((edits, uncovered))
        })?;
        for (read, (mark, trust)) in to_read.iter().zip(reads) {
            if let Some(file) = self.cache.file(&read.path) {
                // There is no blob if the file was removed or replaced between being listed and being read.
                file.entry = mark.and_then(|mark| blobs.get(mark)).map(|&oid| Entry { mode: read.mode, oid });
                (file.size, file.trust) = (Some(read.stamp.size), trust);
            }
        }
        self.files = tree.files;
        Ok(self.last.insert(tree).clone())
    }

    /// Those of `to_read` that may differ from the last snapshot. If none does, no git has to be started.
    fn without_stored(&mut self, to_read: Vec<ToRead>, folders: &mut Folders, read_at: i64) -> Result<Vec<ToRead>> {
        let mut others = Vec::new();
        for read in to_read {
            let content = if read.stored_hash.is_some() { folders.read(&read.path, read.mode)? } else { None };
            match (content, self.cache.file(&read.path)) {
                (Some(content), Some(file)) if Some(hash_of(&content)) == read.stored_hash => {
                    file.trust = read.trust(&content, read_at);
                }
                _ => others.push(read),
            }
        }
        Ok(others)
    }

    fn too_large(&self) -> Vec<TreePath> {
        let mut paths = Vec::new();
        for (path, folder) in &self.cache.0 {
            for file in &folder.files {
                if file.is_too_large {
                    paths.push(path.join(file.name.to_bytes()));
                }
            }
        }
        paths.sort();
        paths
    }

    fn check_limit(&self, to_read: &[ToRead]) -> Result<()> {
        let counted = || to_read.iter().filter(|file| file.is_new_content);
        let bytes = counted().map(|file| file.stamp.size).sum();
        if bytes <= self.coverage.limit {
            return Ok(());
        }
        // What to ignore is the outermost folder in which nothing is tracked, or else a file.
        let tracked = &self.rules[&TreePath::default()].tracked;
        let mut shares: HashMap<&[u8], u64> = HashMap::new();
        for file in counted() {
            let untracked = file.path.folders().find(|folder| !tracked.has_any_at(folder));
            *shares.entry(untracked.unwrap_or(&file.path)).or_default() += file.stamp.size;
        }
        let largest = shares.into_iter().max_by_key(|&(path, bytes)| (bytes, path)).map(|(path, _)| path);
        Err(SourceError::TooMuch {
            bytes,
            limit: self.coverage.limit,
            largest: format!("/{}", TreePath::from(largest.unwrap_or_default())),
            gitignore: self.repository.root.join(".gitignore"),
        })
    }

    /// Takes in `changes` that we have made, which lead to the tree `files`. See [`Cache::apply`].
    pub fn note_written(&mut self, changes: &[Change], stamps: &[Option<Stamp>], files: Oid) -> Result<()> {
        self.cache.apply(changes, stamps)?;
        self.files = files;
        Ok(())
    }

    /// Has the next snapshot read the file at `path`, whatever its stamp.
    pub fn distrust(&mut self, path: &TreePath) {
        if let Some(file) = self.cache.file(path) {
            file.trust = Trust::None;
        }
    }

    /// The files and folders that the last snapshot left out.
    pub fn ignored(&self) -> impl Iterator<Item = TreePath> {
        self.cache.0.iter().flat_map(|(path, folder)| folder.ignored.iter().map(|name| path.join(name)))
    }

    /// The folders that held nothing at the last snapshot.
    pub fn empty_folders(&self) -> impl Iterator<Item = &TreePath> {
        let is_empty = |it: &folder::Folder| it.files.is_empty() && it.subfolders.is_empty() && it.ignored.is_empty();
        self.cache.0.iter().filter(move |(path, folder)| !path.is_empty() && is_empty(folder)).map(|(path, _)| path)
    }

    /// The folders at the top of nested repositories.
    pub fn nested_repositories(&self) -> impl Iterator<Item = &TreePath> {
        self.rules.keys().filter(|top| !top.is_empty())
    }
}

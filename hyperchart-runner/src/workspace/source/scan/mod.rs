//! Takes snapshots of a directory.
//!
//! Every snapshot asks the file system about every covered file, on all cores, and reads only those whose stamp has
//! changed. There is no watcher, so there is no event to miss. Files are read as bytes, past every filter of git's.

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
use walk::{Findings, ToRead};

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
        let read_at = now();
        let mut folders = Folders::open(&self.repository.root)?;
        let findings = self.walk(folders.root(), scope, read_at)?;
        let uncovered = self.too_large();
        let is_same = |last: &&Arc<Tree>| last.files == self.files && last.head == *head && last.uncovered == uncovered;
        if let (Some(last), true) =
            (self.last.as_ref().filter(is_same), findings.edits.is_empty() && findings.to_read.is_empty())
        {
            return Ok(last.clone());
        }
        self.check_limit(&findings.to_read)?;
        let Findings { mut edits, to_read } = findings;
        let mut marks = Vec::new();
        let (tree, blobs) = self.store.write_snapshot_with(self.files, head, |writer| {
            for file in &to_read {
                let content = folders.read(&file.path, file.mode)?;
                marks.push(content.map(|content| writer.blob(&content)).transpose()?);
                edits.push(match marks[marks.len() - 1] {
                    Some(mark) => Edit::PutNew(file.path.clone(), file.mode, mark),
                    None => Edit::Remove(file.path.clone()),
                });
            }
            Ok((edits, uncovered))
        })?;
        for (file, mark) in to_read.iter().zip(marks) {
            self.note_read(file, mark.and_then(|mark| blobs.get(mark).copied()), read_at);
        }
        self.files = tree.files;
        self.last = Some(tree.clone());
        Ok(tree)
    }

    /// `blob` is absent if the file was removed or replaced between being listed and being read.
    fn note_read(&mut self, read: &ToRead, blob: Option<Oid>, read_at: i64) {
        let (folder, name) = read.path.split();
        let Some(folder) = self.cache.0.get_mut(folder) else { return };
        let Ok(at) = folder.position(name) else { return };
        let file = &mut folder.files[at];
        file.entry = blob.map(|oid| Entry { mode: read.mode, oid });
        file.size = Some(read.stamp.size);
        if blob.is_some() && read.stamp.is_settled(read_at) {
            file.trust = Trust::Same(read.stamp);
        }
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

//! One directory of source, with its repository: the user's, or an own checkout.

use super::files::{Folders, Owner, write_changes};
use super::git::{Change, Head, Oid, Repository, Store, Tree};
use super::path::TreePath;
use super::scan::{Coverage, Scanner, Stamp, now};
use crate::error::source::{Result, SourceError};
use std::sync::Arc;

/// Each pass can bring to light files that a `.gitignore` of the last one hid.
const MOST_SWITCH_PASSES: usize = 8;

pub(super) struct Worktree {
    store: Arc<Store>,
    pub repository: Repository,
    /// Where steps work.
    pub work_dir: TreePath,
    coverage: Coverage,
    /// Made on first use, and again after an error.
    scanner: Option<Scanner>,
    /// What the directory is likely to hold; with nothing, its `HEAD`.
    expected: Option<Arc<Tree>>,
    /// `HEAD` as it was last read, which the store has, and its fingerprint then.
    head: Option<(Vec<u8>, Head)>,
}

impl Worktree {
    /// Does no I/O.
    pub fn new(
        store: Arc<Store>,
        repository: Repository,
        work_dir: TreePath,
        coverage: Coverage,
        expected: Option<Arc<Tree>>,
    ) -> Self {
        Self { store, repository, work_dir, coverage, scanner: None, expected, head: None }
    }

    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    pub fn change_coverage(&mut self, change: impl FnOnce(&mut Coverage)) {
        change(&mut self.coverage);
        if let Some(scanner) = &mut self.scanner {
            scanner.set_coverage(self.coverage.clone());
        }
    }

    /// What the last snapshot saw.
    pub fn scanner(&self) -> Option<&Scanner> {
        self.scanner.as_ref()
    }

    /// Forgets all that is known of the directory, which is now empty.
    pub fn expect_empty(&mut self) -> Result<Arc<Tree>> {
        let empty = self.store.write_snapshot(self.store.empty_tree(), Vec::new(), &Head::default(), &[])?;
        (self.scanner, self.head) = (None, None);
        self.expected = Some(empty.clone());
        Ok(empty)
    }

    /// `HEAD`, once the store has its commit.
    fn head(&mut self) -> Result<Head> {
        let fingerprint = self.repository.head_fingerprint();
        if let Some((_, head)) = self.head.as_ref().filter(|(known, _)| *known == fingerprint) {
            return Ok(head.clone());
        }
        let head = self.repository.head()?;
        let known = self.expected.as_ref().and_then(|expected| expected.head.commit);
        if let Some(commit) = head.commit.filter(|&commit| Some(commit) != known) {
            self.store.import(&self.repository, commit, known, |path| self.coverage.keeps_out(path))?;
            if !self.coverage.is_persons {
                self.store.import_lfs_objects(&self.repository)?;
            }
        }
        self.head = Some((fingerprint, head.clone()));
        Ok(head)
    }

    /// Notes that we have just moved `HEAD` to `head`, whose commit the store has, so that git need not be asked.
    pub fn note_head(&mut self, head: &Head) {
        self.head = head.commit.map(|_| (self.repository.head_fingerprint(), head.clone()));
    }

    fn take_scanner(&mut self, files: Oid) -> Result<Scanner> {
        match self.scanner.take() {
            Some(scanner) => Ok(scanner),
            None => {
                Scanner::new(self.store.clone(), self.repository.clone(), &self.work_dir, self.coverage.clone(), files)
            }
        }
    }

    /// A snapshot of the files under `scope` as they are now, and of the others as they were last seen.
    pub fn snapshot(&mut self, scope: &TreePath) -> Result<Arc<Tree>> {
        self.snapshot_with(|scanner, head| scanner.snapshot(scope, head))
    }

    fn snapshot_with(&mut self, scan: impl FnOnce(&mut Scanner, &Head) -> Result<Arc<Tree>>) -> Result<Arc<Tree>> {
        let head = self.head()?;
        let files = match &self.expected {
            Some(expected) => expected.files,
            None => self.store.files_of(head.commit)?,
        };
        let mut scanner = self.take_scanner(files)?;
        let tree = scan(&mut scanner, &head)?;
        self.scanner = Some(scanner);
        self.expected = Some(tree.clone());
        Ok(tree)
    }

    pub fn snapshot_all(&mut self) -> Result<Arc<Tree>> {
        self.snapshot(&TreePath::default())
    }

    /// Tells the scanner of files that we have written in a person's directory, which lead to the tree `files`.
    /// They are covered from now on, and are read again since the person may have written them too.
    pub fn note_written(&mut self, changes: &[Change], files: Oid) -> Result<()> {
        let Some(mut scanner) = self.scanner.take() else { return Ok(()) };
        scanner.note_written(changes, &vec![None; changes.len()], files)?;
        self.scanner = Some(scanner);
        Ok(())
    }

    /// A snapshot of an own checkout that held `before`, and that we have just written to.
    fn snapshot_switched(&mut self, before: &Tree, target: &Tree) -> Result<Arc<Tree>> {
        // Files that are too large for a snapshot come and go without the scanner being told.
        if !before.uncovered.is_empty() || !target.uncovered.is_empty() {
            return self.snapshot_all();
        }
        let expected = self.store.tree(target.id.as_str())?;
        self.snapshot_with(|scanner, head| scanner.snapshot_written(head, expected))
    }

    /// Gives an own checkout, whose last snapshot is `current`, exactly the files of `target`, and gives the snapshot
    /// that shows it. Only files that differ are written, so the others keep their times. `HEAD` is left as it is.
    pub fn switch_to(&mut self, mut current: Arc<Tree>, target: &Tree) -> Result<Arc<Tree>> {
        self.change_coverage(|coverage| {
            coverage.kept_in.truncate(1);
            coverage.kept_in.push(target.files);
        });
        for pass in 0..MOST_SWITCH_PASSES {
            let changes = self.store.changes(current.files, target.files)?;
            let is_covered =
                |change: &Change| !current.is_uncovered(&change.path) && !target.is_uncovered(&change.path);
            let writes: Vec<_> = changes.iter().filter(|change| is_covered(change)).cloned().collect();
            let mut unsettled = Vec::new();
            if writes.iter().all(|change| change.new.is_some_and(|new| new.mode == super::git::Mode::Submodule)) {
                let mut folders = Folders::open(&self.repository.root)?;
                for folder in writes.iter().map(|change| change.path.to_folder()).chain([self.work_dir.clone()]) {
                    folders.make_folder(&folder)?;
                }
                // Even with nothing to write, one look is needed: a new `.git` may have other rules, or another `HEAD`.
                if pass > 0 {
                    return Ok(current);
                }
            } else {
                let mut scanner = self.take_scanner(current.files)?;
                let keep = (Owner::Run, &self.work_dir);
                let written = write_changes(&self.store, &self.repository.root, &writes, keep, &|_, _| true)?;
                let (written, written_by) = (written.unwrap_or_default(), now());
                let is_unsettled = |stamp: &Option<Stamp>| stamp.is_some_and(|stamp| !stamp.is_settled(written_by));
                unsettled
                    .extend(writes.iter().zip(&written).filter(|(_, it)| is_unsettled(it)).map(|(it, _)| &it.path));
                let mut written = written.into_iter();
                let stamp = |change| if is_covered(change) { written.next().flatten() } else { None };
                scanner.note_written(&changes, &changes.iter().map(stamp).collect::<Vec<_>>(), target.files)?;
                self.scanner = Some(scanner);
            }
            current = self.snapshot_switched(&current, target)?;
            // Nobody else is at work here yet, so each file held what was written. But the clock could hide a step's write.
            if let Some(scanner) = &mut self.scanner {
                unsettled.into_iter().for_each(|path| scanner.distrust(path));
            }
        }
        let differing = self.store.changes(current.files, target.files)?;
        let path = self.repository.root.join(differing.first().map_or("".as_ref(), |change| change.path.as_path()));
        let problem = "it changes again whenever it is written; end the program that writes it";
        Err(SourceError::io("restore", path)(std::io::Error::other(problem)))
    }
}

//! One pass over a directory, which brings the cache up to date and finds what must be stored.

use super::Scanner;
use super::cache::IndexReading;
use super::folder::{File, Folder, Found, Listing, Look, Trust};
use super::rules::Rules;
use super::stamp::Stamp;
use crate::error::source::{Result, SourceError};
use crate::workspace::source::git::{Edit, Entry, Mode, Repository};
use crate::workspace::source::parallel;
use crate::workspace::source::path::TreePath;
use rustix::fd::BorrowedFd;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, HashSet};

/// A larger file is not covered.
pub(in crate::workspace::source) const MOST_FILE_BYTES: u64 = 100 << 20;

/// Hashing a larger file would cost more than the git process that it may spare.
const MOST_HASHED_BYTES: usize = 1 << 20;

/// What a pass has found.
#[derive(Default)]
pub(super) struct Findings {
    /// The edits to the last snapshot that need no new content, in order.
    pub edits: Vec<Edit>,
    /// The files whose content must be read.
    pub to_read: Vec<ToRead>,
}

pub(super) struct ToRead {
    pub path: TreePath,
    pub mode: Mode,
    pub stamp: Stamp,
    /// Whether it is untracked or has changed, and so counts against the limit.
    pub is_new_content: bool,
    /// The hash of the content that the last snapshot has for it, if that is known.
    pub stored_hash: Option<[u8; 32]>,
}

impl ToRead {
    /// What is known of the file once `content` has been read from it, from the time `read_at` on.
    pub fn trust(&self, content: &[u8], read_at: i64) -> Trust {
        match self.stamp.if_settled(read_at) {
            Some(stamp) => Trust::Same(stamp),
            None if content.len() <= MOST_HASHED_BYTES => Trust::Hashed(hash_of(content)),
            None => Trust::None,
        }
    }
}

pub(super) fn hash_of(content: &[u8]) -> [u8; 32] {
    Sha256::digest(content).into()
}

/// Which folders a pass looks at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Everything,
    /// Those that we have written in since the last pass, and those whose ignore rules have changed.
    Written,
}

impl Scanner {
    /// Looks at the covered folders under `scope`. Each round takes the new folders that the last one found.
    pub(super) fn walk(&mut self, root: BorrowedFd, scope: &TreePath, reach: Reach, read_at: i64) -> Result<Findings> {
        self.follow_rules()?;
        self.cache.folder(scope);
        let mut findings = Findings::default();
        let is_reached = |folder: &Folder| reach == Reach::Everything || folder.stamp.is_none() || !folder.is_judged;
        let reached = self.cache.under(scope).filter(|(_, folder)| is_reached(folder));
        let mut round: Vec<TreePath> = reached.map(|(path, _)| path.clone()).collect();
        while !round.is_empty() {
            let folders: Vec<_> = round.iter().filter_map(|path| self.cache.0.get_key_value(path)).collect();
            let looks = parallel::map(&folders, |(path, folder)| folder.look(root, path));
            let changed = folders.into_iter().zip(looks).filter(|(_, look)| !matches!(look, Look::Unchanged));
            let mut looks: Vec<_> = changed.map(|((path, _), look)| (path.clone(), look)).collect();
            for (path, look) in &mut looks {
                self.follow_structure(path, look, scope, read_at, &mut findings)?;
            }
            let ignored = self.newly_ignored(&looks)?;
            let looked_at: HashSet<_> = looks.iter().map(|(path, _)| path.clone()).collect();
            round = Vec::new();
            for (path, look) in looks {
                match look {
                    _ if !self.cache.0.contains_key(&path) => {}
                    Look::Listed(listing) => self.take_listing(&path, listing, &ignored, read_at, &mut findings),
                    Look::Unreadable(source) => {
                        return Err(SourceError::Unreadable {
                            path: self.repository.root.join(path.as_path()),
                            source,
                        });
                    }
                    Look::Unchanged | Look::Gone => {}
                }
                for name in self.cache.0.get(&path).iter().flat_map(|folder| &folder.subfolders) {
                    let inner = path.join_folder(name);
                    if !looked_at.contains(&inner) && self.cache.0.get(&inner).is_some_and(|it| !it.is_judged) {
                        round.push(inner);
                    }
                }
            }
        }
        Ok(findings)
    }

    /// Follows changes to each repository's index, and to the ignore rules that are outside its folders.
    fn follow_rules(&mut self) -> Result<()> {
        if self.outer_gitignores.has_changed() {
            self.cache.forget_verdicts(&TreePath::default());
        }
        for (top, rules) in &mut self.rules {
            if !top.is_empty() && !rules.repository.git_dir.exists() {
                continue;
            }
            let mut may_differ = rules.ignore_files.has_changed();
            if rules.index.has_changed() {
                rules.tracked = rules.repository.tracked()?;
                // As after `git add --force`.
                may_differ |= self.cache.under(top).any(|(path, folder)| {
                    let path_of = |name: &Vec<u8>| path.join(name);
                    let mut ignored = folder.ignored.iter().map(path_of);
                    ignored.any(|it| rules.tracked.has_any_at(&it[top.len()..]) && !self.coverage.keeps_out(&it))
                });
            }
            if may_differ {
                self.cache.forget_verdicts(top);
            }
        }
        Ok(())
    }

    fn remove_folder(&mut self, path: &TreePath, findings: &mut Findings) {
        self.cache.remove(path);
        self.rules.retain(|top, _| !top.starts_with(path));
        findings.edits.push(Edit::Remove(path.clone()));
    }

    /// Follows what must be known before any name is judged: folders that are gone, repositories and rules.
    fn follow_structure(
        &mut self,
        path: &TreePath,
        look: &mut Look,
        scope: &TreePath,
        read_at: i64,
        findings: &mut Findings,
    ) -> Result<()> {
        let Some(folder) = self.cache.0.get_mut(path) else { return Ok(()) };
        let listing = match look {
            Look::Listed(listing) => listing,
            Look::Gone if path == scope => {
                *look = Look::Unreadable(std::io::ErrorKind::NotFound.into());
                return Ok(());
            }
            Look::Gone => {
                self.remove_folder(path, findings);
                self.cache.folder(&path.split().0.into()).stamp = None;
                return Ok(());
            }
            Look::Unchanged | Look::Unreadable(_) => return Ok(()),
        };
        let is_gone = |name: &&Vec<u8>| listing.find(name).is_none_or(|found| found.mode != Mode::Folder);
        let gone: Vec<_> = folder.subfolders.iter().filter(is_gone).map(|name| path.join_folder(name)).collect();
        let earlier = std::mem::replace(&mut folder.gitignore, listing.gitignore(read_at));
        let mut has_new_rules = earlier != folder.gitignore || earlier == super::folder::Gitignore::Unsettled;
        has_new_rules &= folder.is_judged;
        for inner in &gone {
            self.remove_folder(inner, findings);
        }
        if !path.is_empty() && listing.has_git_dir != self.rules.contains_key(path) {
            has_new_rules |= self.rules.remove(path).is_some() || self.add_nested(path, findings)?;
        }
        if has_new_rules {
            self.cache.forget_verdicts(path);
        }
        Ok(())
    }

    /// Starts to apply the rules of the repository at `path`, and says whether there is one.
    fn add_nested(&mut self, path: &TreePath, findings: &mut Findings) -> Result<bool> {
        let Some(repository) = Repository::nested_in(&self.repository.root.join(path.as_path())) else {
            return Ok(false);
        };
        let mut rules = Rules::new(repository)?;
        let folder = self.cache.folder(path);
        let is_unknown = folder.files.is_empty() && folder.subfolders.is_empty();
        // Starting from its last commit, only what differs from that has to be copied.
        if is_unknown
            && self.coverage.is_persons
            && let Some(commit) = rules.repository.head()?.commit.filter(|&commit| self.store.can_hold(commit))
        {
            self.store.link_from(&rules.repository)?;
            let files = self.store.files_of(Some(commit))?;
            if files != self.store.empty_tree() {
                self.cache.add_tree(path, &self.store.dump_tree(files)?)?;
                findings.edits.push(Edit::Put(path.clone(), Entry { mode: Mode::Folder, oid: files }));
            }
        }
        rules.tracked = self.cache.trust_index(path, &IndexReading::of(&rules.repository)?);
        self.rules.insert(path.clone(), rules);
        Ok(true)
    }

    /// The innermost repository that the folder at `path` is in, and the path of its top.
    pub(super) fn rules_for(&self, path: &TreePath) -> (&TreePath, &Rules) {
        let around = self.rules.iter().rev().find(|(top, _)| path.starts_with(top));
        around.expect("the directory's own repository is around everything")
    }

    /// Those of the listed names that need a verdict, and are not to be covered.
    fn newly_ignored(&mut self, looks: &[(TreePath, Look)]) -> Result<HashSet<TreePath>> {
        let mut ignored = HashSet::new();
        let mut covered_so_far = HashSet::new();
        let mut questions: BTreeMap<&TreePath, Vec<TreePath>> = BTreeMap::new();
        for (path, look) in looks {
            let (Look::Listed(listing), Some(folder)) = (look, self.cache.0.get(path)) else { continue };
            let (top, rules) = self.rules_for(path);
            let tracked = rules.tracked.inside(&path[top.len()..]);
            for found in &listing.found {
                let was_covered = folder.covers(found);
                if was_covered && folder.is_judged {
                    continue;
                }
                let name = found.marked_name();
                let inner = path.join(&name);
                let was_ignored = !was_covered && folder.is_judged && folder.ignored.binary_search(&name).is_ok();
                if was_ignored || self.coverage.keeps_out(&inner) {
                    ignored.insert(inner);
                } else if !tracked.has_any_at(&inner[top.len()..]) {
                    questions.entry(top).or_default().push(inner[top.len()..].into());
                    if was_covered {
                        covered_so_far.insert(inner);
                    }
                }
            }
        }
        let mut matched = Vec::new();
        for (top, paths) in questions {
            matched.extend(self.rules[top].repository.ignored(&paths)?.iter().map(|path| top.join(path)));
        }
        for path in matched {
            if !covered_so_far.contains(&path) || !self.is_kept_in(&path)? {
                ignored.insert(path);
            }
        }
        Ok(ignored)
    }

    fn is_kept_in(&mut self, path: &TreePath) -> Result<bool> {
        if self.kept_in.is_none() {
            self.kept_in = Some(self.coverage.kept_in_paths(&self.store)?);
        }
        Ok(self.kept_in.iter().flatten().any(|paths| paths.has_any_at(path)))
    }

    fn take_listing(
        &mut self,
        path: &TreePath,
        listing: Listing,
        ignored: &HashSet<TreePath>,
        read_at: i64,
        findings: &mut Findings,
    ) {
        let earlier = std::mem::take(self.cache.folder(path));
        let mut folder = Folder { stamp: listing.stamp.if_settled(read_at), is_judged: true, ..Folder::default() };
        folder.gitignore = earlier.gitignore;
        let mut earlier_files = earlier.files.into_iter().peekable();
        let mut remove = |file: File| findings.edits.push(Edit::Remove(path.join(file.name.to_bytes())));
        let mut files = Vec::new();
        for found in listing.found {
            while let Some(gone) = earlier_files.next_if(|file| file.name < found.name) {
                remove(gone);
            }
            if !ignored.is_empty() && ignored.contains(&path.join(&found.marked_name())) {
                folder.ignored.push(found.marked_name());
            } else if found.mode == Mode::Folder {
                folder.subfolders.push(found.name.into_bytes());
            } else {
                files.push((earlier_files.next_if(|file| file.name == found.name), found));
            }
        }
        earlier_files.for_each(remove);
        folder.ignored.sort_unstable();
        for name in earlier.subfolders.iter().filter(|name| !folder.has_subfolder(name)) {
            self.remove_folder(&path.join_folder(name), findings);
        }
        folder.files =
            files.into_iter().map(|(earlier, found)| take_file(path, earlier, found, read_at, findings)).collect();
        for name in &folder.subfolders {
            self.cache.0.entry(path.join_folder(name)).or_default();
        }
        self.cache.0.insert(path.clone(), folder);
    }
}

/// What to remember of a covered file in the folder at `path`.
fn take_file(path: &TreePath, earlier: Option<File>, found: Found, read_at: i64, findings: &mut Findings) -> File {
    let Found { name, mode, stamp } = found;
    let mut file = earlier.unwrap_or(File { name, entry: None, size: None, trust: Trust::None, is_too_large: false });
    let path = || path.join(file.name.to_bytes());
    match file.entry {
        _ if stamp.size > MOST_FILE_BYTES => {
            file.trust = stamp.if_settled(read_at).map_or(Trust::None, Trust::Same);
        }
        Some(entry) if file.trust == Trust::Same(stamp) => {
            // An index may not know of the executable bit.
            if entry.mode != mode {
                findings.edits.push(Edit::Put(path(), Entry { mode, ..entry }));
                file.entry = Some(Entry { mode, ..entry });
            }
        }
        _ => {
            let is_new_content = match file.trust {
                Trust::Tracked(known) if known == stamp => false,
                Trust::Same(_) => true,
                Trust::Tracked(_) | Trust::Hashed(_) | Trust::None => file.size != Some(stamp.size),
            };
            let stored_hash = match (file.trust, file.entry) {
                (Trust::Hashed(hash), Some(entry)) if entry.mode == mode && !is_new_content => Some(hash),
                _ => None,
            };
            findings.to_read.push(ToRead { path: path(), mode, stamp, is_new_content, stored_hash });
            file.trust = Trust::None;
        }
    }
    file.is_too_large = stamp.size > MOST_FILE_BYTES;
    file
}

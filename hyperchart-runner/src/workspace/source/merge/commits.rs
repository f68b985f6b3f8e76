//! Makes a merge's commits in the store. They hold the merge's own changes, and never a person's uncommitted ones.

use super::clean::Cleaner;
use super::landing::Landing;
use super::uncommitted_note;
use crate::error::source::{Result, SourceError};
use crate::workspace::source::checkout::FALLBACK_IDENTITY;
use crate::workspace::source::git::{Change, Edit, Entries, Git, Mode, Oid, Repository, Settings, Store, Tree};
use crate::workspace::source::path::TreePath;
use crate::workspace::source::run::RunSource;
use crate::workspace::source::worktree::Worktree;
use hyperchart::Str;
use hyperchart::machine::MergeCommit;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

type Paths = BTreeSet<TreePath>;

/// What a merge is to commit.
#[derive(Default)]
pub(super) struct Commits {
    /// The last new commit, if there is any.
    pub tip: Option<Oid>,
    /// What the parent's index must follow.
    pub index: Vec<Change>,
    pub notes: Vec<Str>,
}

/// A commit that was made in a checkout.
struct Original {
    id: Oid,
    parents: Vec<Oid>,
    /// `name <email> time zone`.
    author: Vec<u8>,
    message: Vec<u8>,
    changes: Vec<Change>,
}

struct Committer<'a> {
    store: &'a Store,
    parent: &'a Worktree,
    settings: Settings,
    /// The parent's `HEAD`, and its tree.
    head: Option<Oid>,
    head_files: Oid,
}

fn paths_of<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Paths {
    changes.into_iter().map(|change| change.path.clone()).collect()
}

/// The entries before `changes`, and those after.
fn sides<'a>(changes: impl IntoIterator<Item = &'a Change> + Clone) -> [Entries; 2] {
    let old = changes.clone().into_iter().filter_map(|change| Some((change.path.clone(), change.old?)));
    let new = changes.into_iter().filter_map(|change| Some((change.path.clone(), change.new?)));
    [old.collect(), new.collect()]
}

fn only(entries: &Entries, paths: &Paths) -> Entries {
    paths.iter().filter_map(|path| Some((path.clone(), *entries.get(path)?))).collect()
}

/// The edits that turn `old` into `new`.
fn edits(old: &Entries, new: &Entries) -> Vec<Edit> {
    let differing: BTreeSet<_> = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
    Edit::setting(differing.into_iter().map(|path| (path, new.get(path).copied())))
}

/// Makes the commits for `landing`, which makes `changes` to the files of `parent`, whose snapshot is `found`.
pub(super) fn make(
    run: &RunSource,
    parent: &Worktree,
    found: &Tree,
    landing: &Landing,
    changes: &[Change],
) -> Result<Commits> {
    let store = &*run.store;
    let originals = match (landing.commit, landing.child.head.commit) {
        (MergeCommit::Each, Some(tip)) => {
            read_originals(store, tip, [landing.commit_base.head.commit, found.head.commit])?
        }
        _ => Vec::new(),
    };
    match landing.commit {
        MergeCommit::One(_) if !changes.is_empty() => {}
        MergeCommit::Each if !originals.is_empty() => {}
        _ => return Ok(Commits::default()),
    }
    let note = |paths: &Paths, why: &str| uncommitted_note(&run.as_steps_see(paths), why);
    if let Some(operation) = parent.repository.unfinished_operation() {
        let notes = note(&paths_of(changes), &format!("since {operation} is under way there")).into_iter().collect();
        return Ok(Commits { notes, ..Commits::default() });
    }
    let (head, settings) = (found.head.commit, parent.repository.settings()?);
    let committer = Committer { store, parent, settings, head, head_files: store.files_of(head)? };
    let mut touched = paths_of(changes);
    touched.extend(originals.iter().flat_map(|commit| paths_of(&commit.changes)));
    let nested = committer.in_nested_repositories(&touched)?;
    let own: Vec<_> = changes.iter().filter(|change| !nested.contains(&change.path)).cloned().collect();
    let (squashed, mut entangled) = committer.squash(&own)?;
    let mut notes =
        Vec::from_iter(note(&(&nested & &paths_of(changes)), "since they are in a submodule or another repository"));
    let tip = match landing.commit {
        MergeCommit::One(message) => {
            let edits = edits(&store.entries(committer.head_files, &paths_of(&own))?, &squashed);
            let files = store.write_tree(committer.head_files, edits)?;
            // An agent may have written it, and git would refuse a NUL at every resume.
            let message = format!("{}\n", message.replace('\0', "").trim());
            (files != committer.head_files)
                .then(|| committer.commit(files, head, message.as_bytes(), None))
                .transpose()?
        }
        _ => {
            let touched: Paths = originals.iter().flat_map(|commit| paths_of(&commit.changes)).collect();
            entangled = &entangled & &touched;
            let mut mixed =
                &committer.uncommitted(landing.commit_base, &touched)? | &committer.uncommitted(found, &touched)?;
            mixed.extend(
                touched.iter().filter(|path| nested.contains(*path) || parent.coverage().keeps_out(path)).cloned(),
            );
            committer.replay(&originals, mixed, &paths_of(&own), &squashed)?
        }
    };
    notes.extend(note(&entangled, "since the changes cannot be told from uncommitted ones that were there"));
    let Some(tip) = tip else { return Ok(Commits { notes, ..Commits::default() }) };
    if !committer.has_identity()? {
        notes.push("git has no `user.name` and `user.email` here, so Hyperchart is named in the commit".into());
    }
    Ok(Commits { tip: Some(tip), index: committer.index_changes(tip)?, notes })
}

fn read_originals(store: &Store, tip: Oid, known: [Option<Oid>; 2]) -> Result<Vec<Original>> {
    let ids = store.commits_since(tip, known.into_iter().flatten())?;
    let mut originals = Vec::new();
    store.read_each(&ids, |position, content| {
        let mut text = Vec::new();
        content.read_to_end(&mut text).map_err(SourceError::io("read from", "git"))?;
        let (headers, message) = text.split_at(memchr::memmem::find(&text, b"\n\n").map_or(text.len(), |at| at + 2));
        let values =
            |key: &'static [u8]| headers.split(|&byte| byte == b'\n').filter_map(move |line| line.strip_prefix(key));
        let parents = values(b"parent ").map(Oid::from_git).collect::<Result<Vec<_>>>()?;
        let id = ids[position];
        let changes = store.changes(parents.first().copied().unwrap_or(store.empty_tree()), id)?;
        let author = values(b"author ").next().unwrap_or_default().to_vec();
        originals.push(Original { id, parents, author, message: message.to_vec(), changes });
        Ok(())
    })?;
    Ok(originals)
}

impl Committer<'_> {
    fn repository(&self) -> &Repository {
        &self.parent.repository
    }

    fn cleaner(&self) -> Cleaner<'_> {
        Cleaner { store: self.store, repository: self.repository(), settings: &self.settings }
    }

    /// Those of `paths` that belong to a submodule or a nested repository.
    fn in_nested_repositories(&self, paths: &Paths) -> Result<Paths> {
        let folders: Paths =
            paths.iter().flat_map(TreePath::folders).map(|it| TreePath::from(&it[..it.len() - 1])).collect();
        let committed = self.store.entries(self.head_files, &(&folders | paths))?;
        let submodules =
            committed.iter().filter(|(_, entry)| entry.mode == Mode::Submodule).map(|(path, _)| path.to_folder());
        let nested = self.parent.scanner().into_iter().flat_map(|scanner| scanner.nested_repositories()).cloned();
        let tops: Vec<_> = submodules.chain(nested).collect();
        Ok(paths.iter().filter(|path| tops.iter().any(|top| path.to_folder().starts_with(top))).cloned().collect())
    }

    /// What `HEAD` would hold at the paths of `changes` with those alone applied to it, and the paths at which they
    /// cannot be told from uncommitted changes. There it holds what it does now.
    fn squash(&self, changes: &[Change]) -> Result<(Entries, Paths)> {
        let committed = self.store.entries(self.head_files, &paths_of(changes))?;
        let [old, new] = sides(changes);
        let old = self.cleaner().clean(&old, &committed)?;
        let new = self.cleaner().clean(&new, &committed)?;
        self.store.merge_entries([&old, &committed, &new])
    }

    /// Those of `paths` at which a snapshot's files differ from its `HEAD`.
    fn uncommitted(&self, tree: &Tree, paths: &Paths) -> Result<Paths> {
        let committed = self.store.entries(self.store.files_of(tree.head.commit)?, paths)?;
        let files = self.cleaner().clean(&self.store.entries(tree.files, paths)?, &committed)?;
        Ok(paths
            .iter()
            .filter(|path| files.get(*path) != committed.get(*path) || tree.is_uncovered(path))
            .cloned()
            .collect())
    }

    /// Makes `originals` again on the parent's `HEAD`. What they did at a `mixed` path is not taken as it is, since it
    /// may hold a person's uncommitted work. The last commit that touched such a path gives it its `squashed` entry.
    /// `merged` are the paths that the merge changes.
    fn replay(
        &self,
        originals: &[Original],
        mut mixed: Paths,
        merged: &Paths,
        squashed: &Entries,
    ) -> Result<Option<Oid>> {
        let touched: Paths = originals.iter().flat_map(|commit| paths_of(&commit.changes)).collect();
        let start = self.store.entries(self.head_files, &touched)?;
        let steps = loop {
            let (steps, conflicts) = self.replay_entries(originals, &start, &mixed, (merged, squashed))?;
            // A commit must not bring a change that the checked files do not have.
            let end = steps.last().unwrap_or(&start);
            let unchecked = touched.iter().filter(|path| !merged.contains(*path) && end.get(*path) != start.get(*path));
            let more: Paths =
                conflicts.into_iter().chain(unchecked.cloned()).filter(|it| !mixed.contains(it)).collect();
            if more.is_empty() {
                break steps;
            }
            mixed.extend(more);
        };
        let is_on_head =
            originals[0].parents.first().copied() == self.head && originals.iter().all(|it| it.parents.len() < 2);
        if is_on_head && mixed.is_empty() && !self.signs() {
            return Ok(originals.last().map(|commit| commit.id));
        }
        let mut tip = None;
        let mut files = self.head_files;
        for ((original, after), before) in originals.iter().zip(&steps).zip(std::iter::once(&start).chain(&steps)) {
            if after != before || original.changes.is_empty() && original.parents.len() < 2 {
                files = self.store.write_tree(files, edits(before, after))?;
                tip = Some(self.commit(files, tip.or(self.head), &original.message, Some(&original.author))?);
            }
        }
        Ok(tip)
    }

    /// The entries after each commit, and the paths at which one was in conflict.
    fn replay_entries(
        &self,
        originals: &[Original],
        start: &Entries,
        mixed: &Paths,
        (merged, squashed): (&Paths, &Entries),
    ) -> Result<(Vec<Entries>, Paths)> {
        let mut steps: Vec<Entries> = Vec::new();
        let mut conflicts = Paths::new();
        for (at, commit) in originals.iter().enumerate() {
            let mut entries = steps.last().unwrap_or(start).clone();
            let plain = commit.changes.iter().filter(|change| !mixed.contains(&change.path));
            let paths = paths_of(plain.clone());
            let [old, new] = sides(plain);
            let (replayed, in_conflict) = self.store.merge_entries([&old, &only(&entries, &paths), &new])?;
            conflicts.extend(in_conflict);
            entries.retain(|path, _| !paths.contains(path));
            entries.extend(replayed);
            let later: Paths = originals[at + 1..]
                .iter()
                .flat_map(|it| &it.changes)
                .map(|it| &it.path)
                .filter(|it| mixed.contains(*it))
                .cloned()
                .collect();
            let is_due = |path: &&TreePath| mixed.contains(*path) && merged.contains(*path) && !later.contains(*path);
            for path in commit.changes.iter().map(|change| &change.path).filter(is_due) {
                match squashed.get(path) {
                    Some(&entry) => entries.insert(path.clone(), entry),
                    None => entries.remove(path),
                };
            }
            steps.push(entries);
        }
        Ok((steps, conflicts))
    }

    fn signs(&self) -> bool {
        self.settings.flag("commit.gpgsign") == Some(true)
    }

    fn has_identity(&self) -> Result<bool> {
        let is_set = |key: &str| self.settings.get(key).is_some_and(|value| !value.is_empty());
        if is_set("user.name") && is_set("user.email") {
            return Ok(true);
        }
        let knows = |who: &str| self.repository().git("var").arg(who).succeeds();
        Ok(knows("GIT_AUTHOR_IDENT")? && knows("GIT_COMMITTER_IDENT")?)
    }

    /// Commits as the parent's own git would, with its identity and signing. No hook runs.
    fn commit(&self, files: Oid, parent: Option<Oid>, message: &[u8], author: Option<&[u8]>) -> Result<Oid> {
        let mut settings = vec!["core.fsync=objects".to_owned()];
        if !self.has_identity()? {
            let unset =
                FALLBACK_IDENTITY.into_iter().filter(|(key, _)| self.settings.get(key).is_none_or(str::is_empty));
            settings.extend(unset.map(|(key, value)| format!("{key}={value}")));
        }
        let git = self.repository().git_with("commit-tree", &settings.iter().map(String::as_str).collect::<Vec<_>>());
        let git = git.env("GIT_OBJECT_DIRECTORY", self.store.objects_dir()).arg(files);
        let git = if self.signs() { git.arg("-S").in_foreground() } else { git };
        let git = git.args(parent.iter().flat_map(|parent| ["-p", parent.as_str()]));
        Oid::from_git(with_author(git, author.unwrap_or_default()).given(message)?.trim_ascii_end())
    }

    /// What the index must hold once `HEAD` is `tip`. A change that a person has staged stays staged.
    fn index_changes(&self, tip: Oid) -> Result<Vec<Change>> {
        let committed = self.store.changes(self.head_files, tip)?;
        let paths = paths_of(&committed);
        let staged = self.repository().staged(&paths.iter().cloned().collect::<Vec<_>>())?;
        let [old, new] = sides(&committed);
        let own_blobs =
            staged.iter().filter(|(path, entry)| old.get(*path) != Some(entry) && entry.mode != Mode::Submodule);
        self.store.import_blobs(self.repository(), &own_blobs.map(|(_, entry)| entry.oid).collect::<Vec<_>>())?;
        let (merged, _) = self.store.merge_entries([&old, &staged, &new])?;
        let change = |path: TreePath| Change { old: staged.get(&path).copied(), new: merged.get(&path).copied(), path };
        Ok(paths.into_iter().map(change).filter(|change| change.old != change.new).collect())
    }
}

/// Gives a commit the author in an `author` header, if that is one.
fn with_author(git: Git, header: &[u8]) -> Git {
    let (Some(open), Some(close)) = (memchr::memchr(b'<', header), memchr::memrchr(b'>', header)) else { return git };
    let text = |bytes: &[u8]| OsStr::from_bytes(bytes.trim_ascii()).to_owned();
    git.env("GIT_AUTHOR_NAME", text(&header[..open]))
        .env("GIT_AUTHOR_EMAIL", text(header.get(open + 1..close).unwrap_or_default()))
        .env("GIT_AUTHOR_DATE", text(&[b"@", header[close + 1..].trim_ascii()].concat()))
}

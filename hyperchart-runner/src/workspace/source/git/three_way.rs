//! Merges trees inside the store, with no checkout.

use super::{Edit, Entry, Oid, Store, Writer, fields};
use crate::error::source::{Result, SourceError};
use crate::workspace::source::disk;
use crate::workspace::source::path::TreePath;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// What conflict markers call the two sides. Each must do as the name of a branch.
pub(crate) struct Labels {
    pub ours: String,
    pub theirs: String,
}

pub(crate) struct Merged {
    /// With markers in the files that are in conflict.
    pub files: Oid,
    pub conflicts: Vec<TreePath>,
}

/// Some paths of a tree.
pub(crate) type Entries = BTreeMap<TreePath, Entry>;

impl Labels {
    /// Text that only an unresolved conflict of ours holds.
    pub fn markers(&self) -> [String; 2] {
        [format!("<<<<<<< {}", self.ours), format!(">>>>>>> {}", self.theirs)]
    }

    fn plain() -> Self {
        Self { ours: "ours".into(), theirs: "theirs".into() }
    }
}

impl Store {
    /// Merges what `ours` and `theirs` have each changed since `base`. The `.gitattributes` in `attributes_from` apply.
    pub fn merge(
        &self,
        [base, ours, theirs]: [Oid; 3],
        labels: &Labels,
        attributes_from: Option<&Path>,
    ) -> Result<Merged> {
        if base == ours || ours == theirs {
            return Ok(Merged { files: theirs, conflicts: Vec::new() });
        }
        if base == theirs {
            return Ok(Merged { files: ours, conflicts: Vec::new() });
        }
        let side = |tree| (self.unless_empty(tree), Vec::new());
        self.merge_sides([side(base), side(ours), side(theirs)], labels, attributes_from)
    }

    /// Each side is a tree with edits.
    fn merge_sides(
        &self,
        [base, ours, theirs]: [(Option<Oid>, Vec<Edit>); 3],
        labels: &Labels,
        attributes_from: Option<&Path>,
    ) -> Result<Merged> {
        // Before git 2.40 a merge finds its own base, so the sides must be commits that have it as their parent.
        let commits = self.write(|writer| {
            let base = Writer::name_of(writer.commit(None, "", base.0, &base.1)?);
            writer.commit(Some(&base), "ours", ours.0, &ours.1)?;
            writer.commit(Some(&base), "theirs", theirs.0, &theirs.1).map(drop)
        })?;
        let [_, ours, theirs] = &commits[..] else { return Err(SourceError::unexpected("fast-import")) };
        // Markers name each side as it was named to git, so the sides get branches in a repository of their own.
        let scratch = tempfile::tempdir_in(&self.dir).map_err(SourceError::io("write in", &self.dir))?;
        for file in ["HEAD", "config"] {
            disk::copy(&self.dir.join(file), &scratch.path().join(file))?;
        }
        disk::write(&scratch.path().join("refs/heads").join(&labels.ours), ours.oid.as_str())?;
        disk::write(&scratch.path().join("refs/heads").join(&labels.theirs), theirs.oid.as_str())?;
        let mut git =
            self.git("merge-tree").env("GIT_DIR", scratch.path()).env("GIT_OBJECT_DIRECTORY", self.objects_dir());
        if let Some(dir) = attributes_from {
            git = git.env("GIT_WORK_TREE", dir).in_dir(dir);
            let settings =
                String::from_utf8_lossy(&disk::read(&self.dir.join("config"))?.unwrap_or_default()).into_owned();
            disk::write(&scratch.path().join("config"), settings.replace("bare = true", "bare = false"))?;
        }
        let options = ["--write-tree", "--name-only", "--no-messages", "-z", &labels.ours, &labels.theirs];
        let output = git.args(options).may_say_no().output()?;
        let mut fields = fields(&output, 0);
        let files = Oid::from_git(fields.next().unwrap_or_default())?;
        Ok(Merged { files, conflicts: fields.filter(|path| !path.is_empty()).map(TreePath::from).collect() })
    }

    /// The same merge for some paths alone. Gives their merged entries, and the paths that are in conflict.
    /// For those it gives our entry.
    pub fn merge_entries(&self, [base, ours, theirs]: [&Entries; 3]) -> Result<(Entries, BTreeSet<TreePath>)> {
        let paths: BTreeSet<_> = base.keys().chain(ours.keys()).chain(theirs.keys()).cloned().collect();
        // A file that both sides lack may have been renamed by them, which only git can tell.
        let is_plain =
            |path| base.get(path) == ours.get(path) || ours.get(path).is_some_and(|it| Some(it) == theirs.get(path));
        if paths.iter().all(is_plain) {
            return Ok((theirs.clone(), BTreeSet::new()));
        }
        let side = |entries: &Entries| (None, Edit::setting(entries.iter().map(|(path, entry)| (path, Some(*entry)))));
        let merged = self.merge_sides([side(base), side(ours), side(theirs)], &Labels::plain(), None)?;
        let mut entries = self.entries(merged.files, &paths)?;
        let conflicts = self.conflicts_among(&merged, &paths);
        for path in &conflicts {
            match ours.get(path) {
                Some(&entry) => entries.insert(path.clone(), entry),
                None => entries.remove(path),
            };
        }
        Ok((entries, conflicts))
    }

    /// The merge's conflicts under the names in `paths`. Git calls a file that has lost its place to a folder
    /// `name~side`, and then the folder's files are in conflict too.
    fn conflicts_among(&self, merged: &Merged, paths: &BTreeSet<TreePath>) -> BTreeSet<TreePath> {
        let mut conflicts = BTreeSet::new();
        for path in &merged.conflicts {
            match path.strip_suffix(b"~ours").or(path.strip_suffix(b"~theirs")).filter(|_| !paths.contains(path)) {
                Some(name) => {
                    let folder = TreePath::from(name).to_folder();
                    conflicts.extend(paths.iter().filter(|it| it[..] == *name || it.starts_with(&folder)).cloned());
                }
                None => _ = conflicts.insert(path.clone()),
            }
        }
        conflicts
    }

    /// `tree` with the changes from `old` to `new`, except those that are in conflict with it.
    pub fn carry_over(&self, tree: Oid, old: Oid, new: Oid) -> Result<Oid> {
        if tree == old {
            return Ok(new);
        }
        let changes = self.changes(old, new)?;
        let paths: BTreeSet<_> = changes.iter().map(|change| change.path.clone()).collect();
        let side = |pick: fn(&super::Change) -> Option<Entry>| -> Entries {
            changes.iter().filter_map(|change| Some((change.path.clone(), pick(change)?))).collect()
        };
        let ours = self.entries(tree, &paths)?;
        let (merged, _) = self.merge_entries([&side(|change| change.old), &ours, &side(|change| change.new)])?;
        self.write_tree(tree, Edit::setting(paths.iter().map(|path| (path, merged.get(path).copied()))))
    }
}

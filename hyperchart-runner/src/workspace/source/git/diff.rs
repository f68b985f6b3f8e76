//! What differs between two trees of the store.

use super::{Change, Entry, Git, Oid, Store, fields};
use crate::error::source::{Result, SourceError};
use crate::workspace::source::path::TreePath;
use hyperchart::Str;
use serde::Serialize;
use std::io::Write;

/// One file of a diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileChange {
    /// Its path from the root of the repository, as in the patch. Bytes that are not UTF-8 show as `\u{fffd}`.
    pub path: String,
    /// What happened to it.
    pub change: ChangeKind,
    /// Lines that were added.
    pub added: u64,
    /// Lines that were removed.
    pub removed: u64,
    /// Whether it has no lines to count.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub binary: bool,
    #[serde(skip)]
    pub(crate) exact_path: TreePath,
}

/// What happened to a file. One that was renamed has been deleted and added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content, its executable bit or its being a link has changed.
    Modified,
    /// It is gone.
    Deleted,
}

impl std::fmt::Display for ChangeKind {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        })
    }
}

impl Change {
    pub fn kind(&self) -> ChangeKind {
        match (self.old, self.new) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), old: self.new, new: self.old }
    }
}

/// Reads `--raw` records from the start of `fields`, and leaves what follows them.
fn read_changes<'a>(fields: &mut std::iter::Peekable<impl Iterator<Item = &'a [u8]>>) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    while let Some(record) = fields.next_if(|field| field.starts_with(b":")) {
        let words: Vec<_> = record[1..].split(|&byte| byte == b' ').collect();
        let (&[old_mode, new_mode, old, new, _], Some(path)) = (&words[..], fields.next()) else {
            return Err(SourceError::unexpected("diff-tree"));
        };
        let old = Entry::from_git(old_mode, old)?;
        changes.push(Change { path: path.into(), old, new: Entry::from_git(new_mode, new)? });
    }
    Ok(changes)
}

/// The pathspecs for a line of a `.gitignore` in `folder`, less any `!` before it.
fn pathspecs(pattern: &str, folder: &TreePath) -> Vec<String> {
    let pattern = pattern.trim();
    let anchored = pattern.strip_prefix("./").or(pattern.strip_prefix('/'));
    let name = anchored.unwrap_or(pattern).trim_end_matches('/');
    let anywhere = if anchored.is_some() || name.contains('/') { "" } else { "**/" };
    let escape = |c| if matches!(c, '*' | '?' | '[' | '\\') { format!("\\{c}") } else { String::from(c) };
    let folder: String = folder.to_string().chars().map(escape).collect();
    match name {
        "" | "." => vec![format!(":(glob){folder}**")],
        _ => vec![format!(":(glob){folder}{anywhere}{name}"), format!(":(glob){folder}{anywhere}{name}/**")],
    }
}

impl Store {
    fn diff_tree(&self, from: Oid, to: Oid, options: &[&str]) -> Git {
        self.git("diff-tree").args(["-r", "--no-renames"]).args(options).arg(from).arg(to).arg("--")
    }

    /// The paths at which two trees or commits differ, sorted.
    pub fn changes(&self, from: Oid, to: Oid) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        read_changes(&mut fields(&self.diff_tree(from, to, &["-z"]).output()?, 0).peekable())
    }

    /// The same, with lines counted.
    pub fn counted_changes(&self, from: Oid, to: Oid) -> Result<Vec<FileChange>> {
        if from == to {
            return Ok(Vec::new());
        }
        let output = self.diff_tree(from, to, &["-z", "--raw", "--numstat"]).output()?;
        let mut fields = fields(&output, 0).peekable();
        let changes = read_changes(&mut fields)?;
        let counted = |(change, counts): (Change, &[u8])| {
            let mut numbers = counts.split(|&byte| byte == b'\t').map(|it| str::from_utf8(it).ok()?.parse().ok());
            let added: Option<u64> = numbers.next().flatten();
            FileChange {
                path: change.path.to_string(),
                change: change.kind(),
                added: added.unwrap_or(0),
                removed: numbers.next().flatten().unwrap_or(0),
                binary: added.is_none(),
                exact_path: change.path,
            }
        };
        Ok(changes.into_iter().zip(fields).map(counted).collect())
    }

    /// Writes a patch of one file or of all, with git's `options` for that.
    pub fn write_patch(
        &self,
        from: Oid,
        to: Oid,
        only: Option<&TreePath>,
        options: &str,
        out: &mut dyn Write,
    ) -> Result<()> {
        let git = self.diff_tree(from, to, &["--patch", options]).env("GIT_LITERAL_PATHSPECS", "1");
        // A reader that has gone is no failure of git's, though it ends git too.
        let mut unwritten = None;
        let copied = git.args(only.map(TreePath::as_path)).exchange(
            |_| Ok(()),
            |patch| {
                unwritten = std::io::copy(patch, out).err();
                Ok(())
            },
        );
        unwritten.map_or(copied, |error| Err(SourceError::io("write", "the patch")(error)))
    }

    /// The paths that differ and that `patterns`, which are lines of a `.gitignore` in `folder`, match.
    pub fn changes_matching(&self, from: Oid, to: Oid, patterns: &[Str], folder: &TreePath) -> Result<Vec<TreePath>> {
        let mut matched = std::collections::BTreeSet::new();
        if from == to {
            return Ok(Vec::new());
        }
        // A later line overrides an earlier one.
        for alike in patterns.chunk_by(|a, b| a.starts_with('!') == b.starts_with('!')) {
            let specs = alike.iter().flat_map(|line| pathspecs(line.strip_prefix('!').unwrap_or(line), folder));
            let output = self.diff_tree(from, to, &["-z", "--name-only"]).args(specs).output()?;
            for path in fields(&output, 0) {
                match alike[0].starts_with('!') {
                    true => matched.remove(path),
                    false => matched.insert(TreePath::from(path)),
                };
            }
        }
        Ok(matched.into_iter().collect())
    }

    /// The files of `to` that differ from `from` and hold one of `texts`.
    pub fn changes_holding(&self, from: Oid, to: Oid, texts: &[String]) -> Result<Vec<TreePath>> {
        let mut files = self.changes(from, to)?;
        files.retain(|change| change.new.is_some_and(|entry| entry.mode.is_regular()));
        let blobs: Vec<_> = files.iter().filter_map(|change| change.new).map(|entry| entry.oid).collect();
        let mut holding = Vec::new();
        self.read_each(&blobs, |position, content| {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map_err(SourceError::io("read from", "git"))?;
            if texts.iter().any(|text| memchr::memmem::find(&bytes, text.as_bytes()).is_some()) {
                holding.push(files[position].path.clone());
            }
            Ok(())
        })?;
        Ok(holding)
    }
}

//! When a directory's `setup` has to run again, and which ignored files a new directory is given.

use super::slot::Slot;
use crate::error::source::Result;
use crate::workspace::source::git::{Oid, Repository, Store, fields};
use crate::workspace::source::path::TreePath;

const LOCK_FILE_ENDINGS: [&str; 7] =
    [".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json", ".lock.hcl"];
const LOCK_FILE_NAMES: [&str; 5] = ["go.sum", "go.work.sum", "npm-shrinkwrap.json", "Package.resolved", "pylock.toml"];

/// Whether this is a file in which a package manager pins what it installs.
fn is_lock_file(path: &TreePath) -> bool {
    let (folder, name) = path.split();
    let name = String::from_utf8_lossy(name);
    let pins_for_pip =
        name.starts_with("requirements") || name.starts_with("constraints") || folder.ends_with(b"requirements/");
    LOCK_FILE_NAMES.contains(&&*name)
        || LOCK_FILE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || pins_for_pip && name.ends_with(".txt")
}

/// Whether `command` must run before the directory is used with the parent's tree `files`.
pub(super) fn is_due(store: &Store, slot: &Slot, command: &[String], files: Oid) -> Result<bool> {
    match &slot.setup {
        _ if command.is_empty() => Ok(false),
        Some(done) if done.command == command => {
            Ok(store.changes(done.files, files)?.iter().any(|change| is_lock_file(&change.path)))
        }
        _ => Ok(true),
    }
}

/// Whether a checkout that is made from `parent` gets ignored files of it.
pub(in crate::workspace::source) fn has_includes(parent: &Repository) -> Result<bool> {
    Ok(!included(parent)?.is_empty())
}

/// The untracked files of `parent` that a `.worktreeinclude` at its root matches.
pub(super) fn included(parent: &Repository) -> Result<Vec<TreePath>> {
    const FILE: &str = ".worktreeinclude";
    if !parent.root.join(FILE).is_file() {
        return Ok(Vec::new());
    }
    let listed = parent.git("ls-files").args(["--others", "--ignored", "-z", "--exclude-from", FILE]).output()?;
    Ok(fields(&listed, 0).map(TreePath::from).filter(|path| !path.is_folder()).collect())
}

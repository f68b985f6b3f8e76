//! Keeps a command from making a protected file that does not exist yet.
//!
//! Only what exists can be mounted read-only, so an empty folder stands there while the command runs. Git does not see an
//! empty folder. Steps that share a directory share its placeholders through a lock, and the last one removes them.

use super::policy::Policy;
use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// The sticky bit, which tells a placeholder from a person's own empty folder.
const MARK: u32 = 0o1000;

fn is_marked(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir() && found.mode() & MARK != 0)
}

/// Whether `path` only stands in for what a confined command must not make.
pub(crate) fn is_placeholder(path: &Path) -> bool {
    is_marked(path) && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Until this is dropped, each of a policy's reserved paths exists.
pub(super) struct Placeholders {
    held: Vec<(PathBuf, File)>,
    swept: Vec<PathBuf>,
}

impl Placeholders {
    pub fn hold(policy: &Policy) -> Self {
        let reserved = policy.reserved.iter().filter(|_| policy.mechanism.can_mount());
        Self {
            held: reserved.filter_map(|path| Some((path.clone(), hold(path)?))).collect(),
            swept: policy.swept.clone(),
        }
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        for (path, folder) in &self.held {
            // Closing is not enough: a child between fork and exec has the folder open too.
            _ = folder.unlock();
            remove_if_unused(path);
        }
        self.swept.iter().for_each(|path| _ = fs::remove_file(path));
    }
}

/// Removes what a launcher that was killed has left.
pub(super) fn remove_unused(policy: &Policy) {
    policy.reserved.iter().for_each(|path| remove_if_unused(path));
    policy.swept.iter().for_each(|path| _ = fs::remove_file(path));
}

fn is_at(folder: &File, path: &Path) -> bool {
    folder.metadata().ok().zip(path.metadata().ok()).is_some_and(|(open, named)| open.ino() == named.ino())
}

/// Nothing if something else is there, or if nobody can make anything there.
fn hold(path: &Path) -> Option<File> {
    loop {
        let made = DirBuilder::new().mode(MARK | 0o755).create(path);
        if made.as_ref().is_err_and(|error| error.kind() != std::io::ErrorKind::AlreadyExists) {
            return None;
        }
        // Another step may be removing it just now.
        if path.symlink_metadata().is_ok_and(|found| !found.is_dir() || found.mode() & MARK == 0) {
            return None;
        }
        match File::open(path) {
            Ok(folder) if folder.lock_shared().is_err() || is_at(&folder, path) => return Some(folder),
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return None,
            _ => {}
        }
    }
}

fn remove_if_unused(path: &Path) {
    if is_marked(path)
        && let Ok(folder) = File::open(path)
        && !matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock))
    {
        // A person who has put something in it meanwhile keeps it.
        if is_at(&folder, path) && fs::remove_dir(path).is_err() {
            _ = folder
                .metadata()
                .and_then(|found| folder.set_permissions(Permissions::from_mode(found.mode() & 0o777)));
        }
        _ = folder.unlock();
    }
}

//! File access that cannot leave a directory.
//!
//! Links are resolved first, so that those that stay inside work, absolute ones too. The result is then
//! opened one name at a time without following links, so a link planted in between leads nowhere.

use super::WorkspaceError;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

const MOST_LINKS: u32 = 40;

/// A place for a file inside a directory. The file need not exist.
pub(super) struct Confined<'a> {
    /// The path as it was given, for messages.
    given: &'a str,
    root: PathBuf,
    /// The directories between the root and the file, none of them a link.
    parents: PathBuf,
    name: OsString,
    /// Where it would be if there were no links.
    literal: PathBuf,
}

impl<'a> Confined<'a> {
    pub fn new(root: &Path, given: &'a str) -> Result<Self, WorkspaceError> {
        if is_url(given) {
            return Err(WorkspaceError::Url(given.into()));
        }
        let resolve = |path: &Path, follow| {
            let resolved = if follow { real_path(path) } else { resolve(PathBuf::new(), path, false, &mut 0) };
            resolved.map_err(|source| WorkspaceError::Io { path: given.into(), source })
        };
        let root = resolve(&Path::new(".").join(root), true)?;
        let real = resolve(&root.join(given), true)?;
        let literal = resolve(&root.join(given), false)?;
        let Ok(inside) = real.strip_prefix(&root) else {
            let by_link = literal.starts_with(&root);
            return Err(if by_link { WorkspaceError::LinkOutside } else { WorkspaceError::Outside }(given.into()));
        };
        let (parents, name) = inside.parent().zip(inside.file_name()).ok_or(WorkspaceError::NotAFile(given.into()))?;
        // An absolute path may reach the directory itself through a link.
        let literal = literal.strip_prefix(&root).unwrap_or(inside).into();
        Ok(Self { given, parents: parents.into(), name: name.into(), literal, root })
    }

    /// Where the file really is, if a link leads there.
    pub fn link_target(&self) -> Option<PathBuf> {
        Some(self.parents.join(&self.name)).filter(|real| *real != self.literal)
    }

    /// The place of the path's last name itself, even if that is a link. Fails if a folder on the way is a link,
    /// unless that leads to `allowed_folder`.
    pub fn unfollowed(self, allowed_folder: Option<&Path>) -> Result<Self, WorkspaceError> {
        let (Some(folder), Some(name)) = (self.literal.parent(), self.literal.file_name()) else { return Ok(self) };
        let real = resolve(self.root.clone(), folder, true, &mut 0).map_err(|error| self.error(error))?;
        match real.strip_prefix(&self.root) {
            Ok(parents) if parents == folder || Some(parents) == allowed_folder => {
                Ok(Self { parents: parents.into(), name: name.into(), ..self })
            }
            _ => Err(WorkspaceError::LinkElsewhere(self.given.into())),
        }
    }

    /// Opens the file to read it, or gives `None` if there is none.
    pub fn open(&self) -> Result<Option<File>, WorkspaceError> {
        let open = || -> io::Result<Option<File>> {
            let parent = self.parent(false)?;
            let mode = rustix::fs::statat(&parent, &self.name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
            if !FileType::from_raw_mode(mode).is_file() {
                return Ok(None);
            }
            // It may have become a pipe since, and opening that must not wait for a writer.
            let file = File::from(open_in(&parent, &self.name, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?);
            Ok(file.metadata()?.is_file().then_some(file))
        };
        match open() {
            Ok(Some(file)) => Ok(Some(file)),
            Ok(None) => Err(WorkspaceError::NotAFile(self.given.into())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.error(error)),
        }
    }

    /// Replaces or makes the file in one step.
    pub fn write(&self, content: &mut dyn Read, permissions: Option<Permissions>) -> Result<(), WorkspaceError> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let draft = format!(".hyperchart-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let written = self.write_draft(&draft, content, permissions).and_then(|()| self.commit(&draft));
        written.inspect_err(|_| self.discard(&draft))
    }

    /// The name of a draft that another process must be able to find.
    pub fn staged_name(&self) -> String {
        format!(".hyperchart-restoring-{}", crate::store::safe_dir_name(&self.name.to_string_lossy()))
    }

    /// Writes `content` beside the file under the name `draft`, ready to take its place.
    pub fn write_draft(
        &self,
        draft: &str,
        content: &mut dyn Read,
        permissions: Option<Permissions>,
    ) -> Result<(), WorkspaceError> {
        self.discard(draft);
        let write = || -> io::Result<()> {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            let mut file = File::from(open_in(&self.parent(true)?, draft.as_ref(), flags)?);
            if let Some(permissions) = permissions {
                file.set_permissions(permissions)?;
            }
            io::copy(content, &mut file)?;
            // After a power cut, an empty file in its place would pass for someone's edit.
            file.sync_data()
        };
        write().map_err(|error| self.error(error))
    }

    /// Puts a draft in the file's place.
    pub fn commit(&self, draft: &str) -> Result<(), WorkspaceError> {
        let renamed =
            self.parent(false).and_then(|parent| Ok(rustix::fs::renameat(&parent, draft, &parent, &self.name)?));
        renamed.map_err(|error| self.error(error))
    }

    /// Removes a draft, if it is there.
    pub fn discard(&self, draft: &str) {
        _ = self.unlink(draft.as_ref());
    }

    /// Removes the file, if it is there.
    pub fn remove(&self) -> Result<(), WorkspaceError> {
        match self.unlink(&self.name) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.error(error)),
            _ => Ok(()),
        }
    }

    fn unlink(&self, name: &OsStr) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.parent(false)?, name, AtFlags::empty())?)
    }

    pub fn error(&self, source: io::Error) -> WorkspaceError {
        WorkspaceError::Io { path: self.given.into(), source }
    }

    fn parent(&self, create: bool) -> io::Result<OwnedFd> {
        let mut dir = rustix::fs::open(&self.root, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        for name in &self.parents {
            if create {
                match rustix::fs::mkdirat(&dir, name, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            dir = open_in(&dir, name, OFlags::DIRECTORY)?;
        }
        Ok(dir)
    }
}

fn open_in(dir: &OwnedFd, name: &OsStr, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    rustix::fs::openat(dir, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
}

/// Where `given` really leads, relative to `root`, if that is inside.
pub(crate) fn path_inside(root: &Path, given: &str) -> Result<PathBuf, WorkspaceError> {
    Confined::new(root, given).map(|file| file.parents.join(file.name))
}

/// `path` as an absolute one that passes through no link. It need not exist.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    resolve(PathBuf::new(), &std::path::absolute(path)?, true, &mut 0)
}

/// Walks `path` from `at`. Unlike `canonicalize`, it takes names that do not exist yet.
fn resolve(mut at: PathBuf, path: &Path, follow: bool, links: &mut u32) -> io::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(at.pop()),
            _ => {
                at.push(component);
                if follow && let Ok(target) = at.read_link() {
                    *links += 1;
                    if *links > MOST_LINKS {
                        return Err(Errno::LOOP.into());
                    }
                    at.pop();
                    at = resolve(at, &target, follow, links)?;
                }
            }
        }
    }
    Ok(at)
}

fn is_url(path: &str) -> bool {
    let in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    path.split_once("://").is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(in_scheme))
}

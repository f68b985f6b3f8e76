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
}

impl<'a> Confined<'a> {
    pub fn new(root: &Path, given: &'a str) -> Result<Self, WorkspaceError> {
        if is_url(given) {
            return Err(WorkspaceError::Url(given.into()));
        }
        let resolve = |path: &Path, follow| {
            let resolved = std::path::absolute(path).and_then(|path| resolve(PathBuf::new(), &path, follow, &mut 0));
            resolved.map_err(|source| WorkspaceError::Io { path: given.into(), source })
        };
        let root = resolve(&Path::new(".").join(root), true)?;
        let real = resolve(&root.join(given), true)?;
        let Ok(inside) = real.strip_prefix(&root) else {
            let by_link = resolve(&root.join(given), false)?.starts_with(&root);
            return Err(if by_link { WorkspaceError::LinkOutside } else { WorkspaceError::Outside }(given.into()));
        };
        let (parents, name) = inside.parent().zip(inside.file_name()).ok_or(WorkspaceError::NotAFile(given.into()))?;
        Ok(Self { given, parents: parents.into(), name: name.into(), root })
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

    /// Writes `content` beside the file, ready to take its place.
    pub fn stage(
        &self,
        content: &mut dyn Read,
        permissions: Option<Permissions>,
    ) -> Result<Staged<'_>, WorkspaceError> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let stage = || -> io::Result<Staged<'_>> {
            let parent = self.parent(true)?;
            let (name, mut file) = loop {
                let name = format!(".hyperchart-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
                match open_in(&parent, name.as_ref(), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL) {
                    Err(Errno::EXIST) => {}
                    file => break (name, File::from(file?)),
                }
            };
            let staged = Staged { place: self, parent, name };
            permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
            io::copy(content, &mut file)?;
            // After a power cut, an empty file in its place would pass for someone's edit.
            file.sync_data()?;
            Ok(staged)
        };
        stage().map_err(|error| self.error(error))
    }

    pub fn error(&self, source: io::Error) -> WorkspaceError {
        WorkspaceError::Io { path: self.given.into(), source }
    }

    fn parent(&self, create: bool) -> io::Result<OwnedFd> {
        if create {
            std::fs::create_dir_all(&self.root)?;
        }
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

/// New content for a file. Dropping it leaves the file as it was.
pub(super) struct Staged<'a> {
    place: &'a Confined<'a>,
    parent: OwnedFd,
    name: String,
}

impl Staged<'_> {
    /// Replaces the file in one step.
    pub fn commit(self) -> Result<(), WorkspaceError> {
        rustix::fs::renameat(&self.parent, &self.name, &self.parent, &self.place.name)
            .map_err(|error| self.place.error(error.into()))
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        let _ = rustix::fs::unlinkat(&self.parent, &self.name, AtFlags::empty());
    }
}

fn open_in(dir: &OwnedFd, name: &OsStr, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    rustix::fs::openat(dir, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
}

/// Where `given` really leads, relative to `root`, if that is inside.
pub(crate) fn path_inside(root: &Path, given: &str) -> Result<PathBuf, WorkspaceError> {
    Confined::new(root, given).map(|file| file.parents.join(file.name))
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

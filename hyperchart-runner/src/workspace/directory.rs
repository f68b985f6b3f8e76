//! Reads, writes and pins the files of one directory, and never anything outside it.

use super::WorkspaceError;
use super::fingerprint::Fingerprint;

use super::confined::Confined;
use crate::store::{Objects, Pinning};
use crate::text::{self, TextError};
use hyperchart::log::Pin;
use hyperchart::{Str, Value};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Who may read, write and execute. A set-user-ID bit is never put back.
const ACCESS_BITS: u32 = 0o777;

/// A working directory, and the store that keeps pinned copies of its files. Every call blocks.
///
/// A path is relative to the directory, or absolute and inside it. It may go through links, but must end
/// inside the directory, at a regular file. Whatever is read into memory is limited to [`text::SIZE_LIMIT`].
#[derive(Clone)]
pub struct Directory {
    dir: Arc<Path>,
    objects: Arc<dyn Objects>,
}

impl Directory {
    /// Does no I/O.
    pub fn new(dir: impl Into<PathBuf>, objects: Arc<dyn Objects>) -> Self {
        Self { dir: dir.into().into(), objects }
    }

    /// The working directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Keeps a copy of the file as it is now.
    pub fn pin(&self, path: &str) -> Result<Pin, WorkspaceError> {
        let entry = self.locate(path)?;
        let mut file = entry.open()?.ok_or_else(|| WorkspaceError::Missing(path.into()))?;
        let target = entry.link_target().map(|target| Str::from(target.to_string_lossy()));
        let mode = permissions(Some(&file)).map(|permissions| permissions.mode() & ACCESS_BITS);
        let is_remarkable = |mode: &u32| mode & 0o100 != 0 || mode & 0o004 == 0;
        Ok(Pin { mode: mode.filter(is_remarkable), target, ..self.objects.put_object(&mut file)? })
    }

    /// The content that was pinned.
    pub fn read_pinned(&self, pin: &Pin) -> Result<Vec<u8>, WorkspaceError> {
        if pin.size > text::SIZE_LIMIT {
            return Err(unreadable_pin(TextError::TooLarge));
        }
        text::read_bounded(self.objects.get_object(pin)?).map_err(unreadable_pin)
    }

    /// The content that was pinned, as JSON.
    pub fn read_json(&self, pin: &Pin) -> Result<Value, WorkspaceError> {
        text::decode_json(&self.read_pinned(pin)?).map_err(unreadable_pin)
    }

    /// The file as it is now.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, WorkspaceError> {
        text::read_bounded(self.open(path)?)
            .map_err(|source| WorkspaceError::Content { what: format!("`{path}`"), source })
    }

    /// Replaces or makes the file, and any directories above it.
    pub fn write(&self, path: &str, mut bytes: &[u8]) -> Result<(), WorkspaceError> {
        let entry = self.locate(path)?;
        entry.write(&mut bytes, permissions(entry.open()?.as_ref()))
    }

    /// Fails if `path` leads outside the directory. The file need not exist.
    pub fn confine(&self, path: &str) -> Result<(), WorkspaceError> {
        self.locate(path).map(drop)
    }

    /// Puts pinned content back if there is no file at `path`.
    pub fn restore_if_missing(&self, path: &str, pin: &Pin) -> Result<(), WorkspaceError> {
        match self.locate(path)?.open()? {
            Some(_) => Ok(()),
            None => self.locate_pinned(path, pin)?.write(&mut self.objects.get_object(pin)?, pinned_permissions(pin)),
        }
    }

    /// Whether the file lacks its pinned content. Fails if that could not be put back.
    pub fn needs_restoring(&self, path: &str, pin: &Pin) -> Result<bool, WorkspaceError> {
        if holds(&self.locate(path)?, pin)? {
            return Ok(false);
        }
        self.locate_pinned(path, pin)?;
        self.objects.get_object(pin)?;
        Ok(true)
    }

    /// Puts pinned content back. If that displaces other content, pins it first and returns its pin.
    pub fn restore(&self, path: &str, pin: &Pin) -> Result<Option<Pin>, WorkspaceError> {
        if holds(&self.locate(path)?, pin)? {
            return Ok(None);
        }
        // Saved last, in case it is edited while the copy is made.
        let saved = self.stage(path, pin).and_then(|()| self.save(path));
        let restored = saved.and_then(|saved| self.commit_staged(path, pin).map(|()| saved));
        restored.inspect_err(|_| self.discard_staged(path, pin))
    }

    /// Writes pinned content beside the file, ready for [`commit_staged`](Self::commit_staged).
    pub(crate) fn stage(&self, path: &str, pin: &Pin) -> Result<(), WorkspaceError> {
        let permissions = pinned_permissions(pin).or(permissions(self.locate(path)?.open()?.as_ref()));
        let entry = self.locate_pinned(path, pin)?;
        entry.write_draft(&entry.staged_name(), &mut self.objects.get_object(pin)?, permissions)
    }

    pub(crate) fn commit_staged(&self, path: &str, pin: &Pin) -> Result<(), WorkspaceError> {
        let entry = self.locate_pinned(path, pin)?;
        // Two paths can lead to one file, and so share a draft.
        entry.commit(&entry.staged_name()).or_else(|error| if self.holds(path, pin) { Ok(()) } else { Err(error) })
    }

    pub(crate) fn discard_staged(&self, path: &str, pin: &Pin) {
        if let Ok(entry) = self.locate_pinned(path, pin) {
            entry.discard(&entry.staged_name());
        }
    }

    /// Keeps a copy of the file, if there is one.
    pub(crate) fn save(&self, path: &str) -> Result<Option<Pin>, WorkspaceError> {
        Ok(self.locate(path)?.open()?.map(|mut file| self.objects.put_object(&mut file)).transpose()?)
    }

    /// Removes the file, or the link that stands in its place. One that is behind a linked folder stays.
    pub(crate) fn remove(&self, path: &str) -> Result<(), WorkspaceError> {
        self.locate(path)?.unfollowed(None).map_or(Ok(()), |entry| entry.remove())
    }

    /// Whether the file can be read, and has the pinned content.
    pub(crate) fn holds(&self, path: &str, pin: &Pin) -> bool {
        self.locate(path).and_then(|entry| holds(&entry, pin)).unwrap_or(false)
    }

    /// The hash of the file's content, if it can be read.
    pub(crate) fn hash(&self, path: &str) -> Option<Str> {
        let mut content = Pinning::new(self.open(path).ok()?);
        io::copy(&mut content, &mut io::sink()).ok().map(|_| content.pin().hash)
    }

    pub(crate) fn fingerprint(&self, path: &str) -> Option<Fingerprint> {
        Fingerprint::of(&self.dir.join(path))
    }

    /// Where pinned content goes. A link is followed only to the file that was pinned, and is otherwise replaced.
    fn locate_pinned<'a>(&self, path: &'a str, pin: &Pin) -> Result<Confined<'a>, WorkspaceError> {
        let (entry, pinned_target) = (self.locate(path)?, pin.target.as_deref().map(Path::new));
        match entry.link_target() {
            Some(target) if Some(&*target) != pinned_target => entry.unfollowed(pinned_target.and_then(Path::parent)),
            _ => Ok(entry),
        }
    }

    fn locate<'a>(&self, path: &'a str) -> Result<Confined<'a>, WorkspaceError> {
        Confined::new(&self.dir, path)
    }

    fn open(&self, path: &str) -> Result<File, WorkspaceError> {
        self.locate(path)?.open()?.ok_or_else(|| WorkspaceError::Missing(path.into()))
    }
}

fn unreadable_pin(source: TextError) -> WorkspaceError {
    WorkspaceError::Content { what: "the artifact".into(), source }
}

fn permissions(file: Option<&File>) -> Option<Permissions> {
    Some(file?.metadata().ok()?.permissions())
}

fn pinned_permissions(pin: &Pin) -> Option<Permissions> {
    pin.mode.map(|mode| Permissions::from_mode(mode & ACCESS_BITS))
}

fn holds(entry: &Confined<'_>, pin: &Pin) -> Result<bool, WorkspaceError> {
    let Some(file) = entry.open()? else { return Ok(false) };
    let compare = || {
        if file.metadata()?.len() != pin.size {
            return Ok(false);
        }
        let mut content = Pinning::new(&file);
        io::copy(&mut content, &mut io::sink()).map(|_| content.pin().hash == pin.hash)
    };
    compare().map_err(|error| entry.error(error))
}

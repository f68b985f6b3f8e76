//! A branch's working directory and the artifacts in it.

mod assets;
mod confined;
mod error;
mod names;

pub use assets::lay_out_assets;
pub(crate) use confined::path_inside;
pub use error::WorkspaceError;
pub use names::safe_dir_name;

use crate::store::{Pinning, RunStore};
use crate::text::{self, TextError};
use confined::Confined;
use hyperchart::Value;
use hyperchart::log::Pin;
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
pub struct Workspace {
    dir: Arc<Path>,
    run: Arc<dyn RunStore>,
}

impl Workspace {
    /// Does no I/O.
    pub fn new(dir: impl Into<PathBuf>, run: Arc<dyn RunStore>) -> Self {
        Self { dir: dir.into().into(), run }
    }

    /// The working directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Keeps a copy of the file as it is now.
    pub fn pin(&self, path: &str) -> Result<Pin, WorkspaceError> {
        let mut file = self.open(path)?;
        let mode = permissions(Some(&file)).map(|permissions| permissions.mode() & ACCESS_BITS);
        let is_remarkable = |mode: &u32| mode & 0o100 != 0 || mode & 0o004 == 0;
        Ok(Pin { mode: mode.filter(is_remarkable), ..self.run.put_object(&mut file)? })
    }

    /// The content that was pinned.
    pub fn read_pinned(&self, pin: &Pin) -> Result<Vec<u8>, WorkspaceError> {
        if pin.size > text::SIZE_LIMIT {
            return Err(unreadable_pin(TextError::TooLarge));
        }
        text::read_bounded(self.run.get_object(pin)?).map_err(unreadable_pin)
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
        let place = self.place(path)?;
        place.stage(&mut bytes, permissions(place.open()?.as_ref()))?.commit()
    }

    /// Fails if `path` leads outside the directory. The file need not exist.
    pub fn confine(&self, path: &str) -> Result<(), WorkspaceError> {
        self.place(path).map(drop)
    }

    /// Puts pinned content back if there is no file at `path`.
    pub fn restore_if_missing(&self, path: &str, pin: &Pin) -> Result<(), WorkspaceError> {
        let place = self.place(path)?;
        match place.open()? {
            Some(_) => Ok(()),
            None => place.stage(&mut self.run.get_object(pin)?, pinned_permissions(pin))?.commit(),
        }
    }

    /// Whether the file lacks its pinned content. Fails if that could not be put back.
    pub fn needs_restoring(&self, path: &str, pin: &Pin) -> Result<bool, WorkspaceError> {
        Ok(!holds(&self.place(path)?, pin)? && self.run.get_object(pin).map(|_| true)?)
    }

    /// Puts pinned content back. If that displaces other content, pins it first and returns its pin.
    pub fn restore(&self, path: &str, pin: &Pin) -> Result<Option<Pin>, WorkspaceError> {
        let place = self.place(path)?;
        if holds(&place, pin)? {
            return Ok(None);
        }
        let permissions = pinned_permissions(pin).or(permissions(place.open()?.as_ref()));
        let staged = place.stage(&mut self.run.get_object(pin)?, permissions)?;
        // Opened again, in case it was edited while the copy was made.
        let displaced = place.open()?.map(|mut file| self.run.put_object(&mut file)).transpose()?;
        staged.commit()?;
        Ok(displaced)
    }

    fn place<'a>(&self, path: &'a str) -> Result<Confined<'a>, WorkspaceError> {
        Confined::new(&self.dir, path)
    }

    fn open(&self, path: &str) -> Result<File, WorkspaceError> {
        self.place(path)?.open()?.ok_or_else(|| WorkspaceError::Missing(path.into()))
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

fn holds(place: &Confined<'_>, pin: &Pin) -> Result<bool, WorkspaceError> {
    let Some(file) = place.open()? else { return Ok(false) };
    let compare = || {
        if file.metadata()?.len() != pin.size {
            return Ok(false);
        }
        let mut content = Pinning::new(&file);
        io::copy(&mut content, &mut io::sink()).map(|_| content.pin().hash == pin.hash)
    };
    compare().map_err(|error| place.error(error))
}

//! A private folder for what one machine knows of runs, which must not travel with them.

use crate::error::{Error, Result};
use serde::Serialize;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// The folder. Nothing in it is synced unless its owner asks for that.
pub(crate) struct MachineFiles {
    root: PathBuf,
}

impl MachineFiles {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Replaces the file at `path`, which is in one of the folders.
    pub fn write(&self, path: &Path, content: &impl Serialize) -> Result<()> {
        let write = || {
            let folder = path.parent().unwrap_or(path);
            self.make(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(&serde_json::to_vec(content)?)?;
            draft.persist(path)?;
            Ok(())
        };
        write().map_err(Error::system(format!("write {}", path.display())))
    }

    /// Makes one of the folders, where only this user can read it and git does not see it.
    pub fn make(&self, folder: &Path) -> io::Result<()> {
        if !folder.is_dir() {
            DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
            fs::write(self.root.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }
}

//! Which project a directory is in, and which runs are that project's.

use crate::stored::Meta;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The nearest directory at or above `dir` with charts or a repository of its own, short of the home directory.
pub fn root(dir: &Path) -> Option<&Path> {
    let home = std::env::home_dir();
    let mut above = dir.ancestors().take_while(|dir| Some(*dir) != home.as_deref());
    let has_charts = |folder: &Path| folder.is_dir() && !crate::sandbox::is_placeholder(folder);
    above.find(|dir| has_charts(&dir.join(".hypercharts")) || dir.join(".git").exists())
}

/// A project: a [`root`] with all that is below it or, where there is none, one directory.
pub struct Project {
    dir: PathBuf,
    /// Whether each directory that has been asked about is part of it.
    members: HashMap<PathBuf, bool>,
}

impl Project {
    /// The project that `dir` is in.
    pub fn around(dir: &Path) -> Self {
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.into());
        Self { dir: root(&dir).unwrap_or(&dir).into(), members: HashMap::new() }
    }

    /// Its top directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Whether a run works in it, or was started in it.
    pub fn has(&mut self, run: &Meta) -> bool {
        run.work_dir
            .iter()
            .chain(&run.started_in)
            .any(|dir| *self.members.entry(dir.clone()).or_insert_with(|| root(dir).unwrap_or(dir) == self.dir))
    }
}

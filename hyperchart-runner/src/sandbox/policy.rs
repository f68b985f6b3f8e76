//! What one step may touch, as plain data that a launcher is handed.

use super::Mechanism;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Policy {
    pub mechanism: Mechanism,
    pub work_dir: PathBuf,
    pub temp_dir: PathBuf,
    /// Real paths, each with what holds at and below it. The longest counts, and all else can be read.
    pub paths: BTreeMap<PathBuf, Access>,
    /// What can be neither changed nor made.
    pub reserved: Vec<PathBuf>,
    /// What is removed if a command makes it, since git would stumble over a placeholder there.
    pub swept: Vec<PathBuf>,
    /// Git's file of ignored names, and a copy to show in its place.
    pub exclude_file: Option<(PathBuf, PathBuf)>,
    /// The hosts that it may reach; absent for any.
    pub hosts: Option<Vec<String>>,
    /// The secret variables that it gets.
    pub secrets: Vec<String>,
}

impl Policy {
    pub fn new(
        mechanism: Mechanism,
        work_dir: PathBuf,
        temp_dir: PathBuf,
        hosts: Option<Vec<String>>,
        secrets: Vec<String>,
    ) -> Self {
        let (paths, reserved, swept) = Default::default();
        Self { mechanism, work_dir, temp_dir, paths, reserved, swept, exclude_file: None, hosts, secrets }
    }

    /// Does nothing if there is no such file.
    pub fn set(&mut self, path: &Path, access: Access) {
        self.paths.extend(path.canonicalize().map(|real| (real, access)));
    }

    /// Closes `path` to writing, if it exists and is open to that.
    pub fn protect(&mut self, path: &Path) {
        if path.canonicalize().is_ok_and(|real| self.access(&real) == Access::Write) {
            self.set(path, Access::Read);
        }
    }

    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|outer| self.paths.get(outer)).copied().unwrap_or(Access::Read)
    }

    /// Whether `path` is closed although a folder around it is open.
    pub fn is_protected(&self, path: &Path) -> bool {
        let is_in_open = path.ancestors().any(|outer| self.paths.get(outer) == Some(&Access::Write));
        self.reserved.iter().any(|name| path.starts_with(name)) || is_in_open && self.access(path) != Access::Write
    }

    /// Whether it may reach some hosts and not others, which takes a proxy.
    pub fn lists_hosts(&self) -> bool {
        self.hosts.as_ref().is_some_and(|hosts| !hosts.is_empty())
    }
}

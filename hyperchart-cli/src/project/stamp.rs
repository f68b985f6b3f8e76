//! A record of what a program was built from, so that an unchanged chart starts without Cargo.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file as it was when a program was built. One that was absent must stay so.
#[derive(Serialize, Deserialize)]
struct Input {
    path: PathBuf,
    version: Option<(SystemTime, u64)>,
}

fn version(path: &Path) -> Option<(SystemTime, u64)> {
    let file = path.metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

impl Input {
    fn is_unchanged(&self) -> bool {
        version(&self.path) == self.version
    }
}

/// What a program was built from.
#[derive(Serialize, Deserialize)]
pub(super) struct Stamp {
    package: PathBuf,
    /// The features of `hyperchart-runner` that the program was given.
    pub features: BTreeSet<String>,
    /// Whether the inputs are all known, and none changed during the build.
    is_conclusive: bool,
    began: SystemTime,
    sources: Vec<Input>,
    others: Vec<Input>,
}

impl Stamp {
    /// `sources` are what the compiler read, if that is known, in a build that `began` then.
    pub fn new(
        package: &Path,
        features: BTreeSet<String>,
        began: SystemTime,
        sources: Option<Vec<PathBuf>>,
        others: Vec<PathBuf>,
    ) -> Self {
        let inputs = |paths: Vec<PathBuf>| -> Vec<_> {
            paths.into_iter().map(|path| Input { version: version(&path), path }).collect()
        };
        let is_known = sources.is_some();
        let sources = inputs(sources.unwrap_or_default());
        let is_conclusive =
            is_known && sources.iter().all(|source| source.version.is_some_and(|(time, _)| time < began));
        Self { package: package.into(), features, is_conclusive, began, sources, others: inputs(others) }
    }

    /// The stamp at `path`, unless it came along with a copy of the package.
    pub fn read(path: &Path, package: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok().filter(|stamp: &Self| stamp.package == package)
    }

    /// A stamp that is lost only costs a call to Cargo.
    pub fn write(&self, path: &Path) {
        _ = std::fs::write(path, serde_json::to_vec(self).unwrap_or_default());
    }

    pub fn is_current(&self) -> bool {
        self.is_conclusive && self.sources.iter().chain(&self.others).all(Input::is_unchanged)
    }

    /// Cargo only sees files that grew newer, so it would miss a backup that was moved into place.
    pub fn touch_backdated_sources(&self) {
        for source in self.sources.iter().filter(|source| !source.is_unchanged()) {
            if version(&source.path).is_some_and(|(time, _)| time < self.began) {
                _ = File::open(&source.path).and_then(|file| file.set_modified(SystemTime::now()));
            }
        }
    }
}

/// The files that the dep-info file beside `executable` lists.
pub(super) fn sources_of(executable: &Path) -> Option<Vec<PathBuf>> {
    let text = std::fs::read_to_string(executable.with_added_extension("d")).ok()?;
    let (_, list) = text.lines().next()?.split_once(": ")?;
    Some(list.replace("\\ ", "\0").split(' ').map(|path| path.replace('\0', " ").into()).collect())
}

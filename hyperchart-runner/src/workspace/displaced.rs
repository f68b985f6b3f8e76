//! The record of files that were saved before something else took their place.

use super::restoring::pinned_by;
use super::{Directory, made_dir};
use crate::clock;
use crate::error::{Error, Result};
use crate::store::{layout, object_name};
use crate::stored::{JsonDocuments, StoredRun};
use hyperchart::log::{Millis, Pin};
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::PathBuf;

/// A file that was saved before pinned content took its place, or before it was removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Displaced {
    /// Where it was.
    pub path: PathBuf,
    /// Its content, in the run's artifact store.
    pub saved: Pin,
    /// Whether it was removed, because only history that has been dropped had made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

/// A line of `displaced.jsonl`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Displacement {
    branch_id: Str,
    at: Millis,
    file: Displaced,
}

/// The files that one run has displaced.
pub(crate) struct DisplacedFiles<'a> {
    run: &'a StoredRun,
}

impl<'a> DisplacedFiles<'a> {
    pub fn of(run: &'a StoredRun) -> Self {
        Self { run }
    }

    /// The files on this machine that pinned content has replaced from `since` on.
    pub fn since(&self, since: Millis) -> Result<Vec<Displaced>> {
        let notes: Vec<Displacement> = self.run.store.read_lines(layout::DISPLACED)?;
        Ok(notes.into_iter().filter(|note| note.at >= since && note.file.path.exists()).map(|note| note.file).collect())
    }

    /// The files that were displaced on `branch` during `period`.
    pub fn during(&self, branch: &str, period: std::ops::Range<Millis>) -> Result<Vec<Displaced>> {
        let notes: Vec<Displacement> = self.run.store.read_lines(layout::DISPLACED)?;
        let wanted = notes.into_iter().filter(|note| note.branch_id == branch && period.contains(&note.at));
        Ok(wanted.map(|note| note.file).collect())
    }

    /// Where a displaced file's content can be read on this machine.
    pub fn saved_copy(&self, file: &Displaced) -> PathBuf {
        self.run.dir().join(object_name(&file.saved.hash).unwrap_or_default())
    }

    /// The displaced files whose content no step of the run made, and that are not back in their places.
    pub fn only_copies(&self) -> Result<Vec<Displaced>> {
        let mut saved: Vec<_> =
            self.run.store.read_lines::<Displacement>(layout::DISPLACED)?.into_iter().map(|note| note.file).collect();
        if saved.is_empty() {
            return Ok(saved);
        }
        let mut seen = HashSet::new();
        // What a damaged log no longer shows counts as a person's.
        _ = self
            .run
            .log()
            .refresh(|line| seen.extend(line.records().iter().flat_map(pinned_by).map(|(_, pin)| pin.hash.clone())));
        let root = Directory::new("/", self.run.store.clone());
        saved.retain(|file| {
            !root.holds(&file.path.to_string_lossy(), &file.saved) && seen.insert(file.saved.hash.clone())
        });
        Ok(saved)
    }

    pub(super) fn note(&self, branch: &str, file: &Displaced) -> Result<()> {
        if self.run.has_workers() {
            // So that a person finds it where a run in files has it.
            let saved = Pin::new(file.saved.hash.clone(), file.saved.size);
            Directory::new(made_dir(self.run.dir())?, self.run.store.clone())
                .restore_if_missing(&object_name(&saved.hash)?, &saved)?;
        }
        let note = Displacement { branch_id: branch.into(), at: clock::now(), file: file.clone() };
        let note = Value::encode(&note).map_err(Error::invalid("the path"))?;
        Ok(self.run.store.append(layout::DISPLACED, format!("{note}\n").as_bytes())?)
    }
}

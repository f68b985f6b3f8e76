//! A schedule's entry in the registry: its times, and how far it has got.

use super::ticks::Ticks;
use super::{LastTick, Overlap};
use crate::error::Result;
use crate::store::safe_dir_name;
use crate::stored::{StoredRuns, parse_entry};
use hyperchart::Str;
use hyperchart::log::Millis;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const FOLDER: &str = "schedules";

/// Changes whenever a schedule may fire sooner than before, so that an idle server has only this to read.
const CHANGE_MARK: &str = "changes/schedules";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    /// Names its template, and tells it from an earlier schedule of the same name.
    pub token: String,
    pub name: String,
    pub project: String,
    pub chart: String,
    /// The chart's id, if only a program that was built with it can start it.
    pub compiled_chart: Option<Str>,
    /// The directory that a machine must have to make its runs.
    pub needed_dir: Option<PathBuf>,
    pub cron: String,
    pub tz: String,
    pub overlap: Overlap,
    pub paused: bool,
    /// Each tick up to this time has been skipped, or put in `pending`.
    pub counted_until: Millis,
    /// The ticks whose runs have yet to be started, oldest first.
    pub pending: Vec<Millis>,
    /// Set while some process is starting the first of them.
    pub claim: Option<Claim>,
    /// When a process that lacks `needed_dir` first left that one to others.
    pub passed_over_at: Option<Millis>,
    pub last_run: Option<String>,
    pub last: Option<LastTick>,
}

/// It only spares other processes the work. The run's key is what keeps a tick from starting two.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Claim {
    pub until: Millis,
    /// Keeps two processes from writing the same bytes, which both would take for success.
    pub nonce: u32,
}

pub(super) fn entry_name(project: &str, name: &str) -> String {
    format!("{FOLDER}/{}", safe_dir_name(&format!("{name}\n{project}")))
}

pub(super) fn note_change(runs: &StoredRuns) -> Result<()> {
    runs.update_entry(CHANGE_MARK, |mark| {
        *mark = Some(fastrand::u32(..));
        Ok(())
    })
}

pub(super) fn change_mark(runs: &StoredRuns) -> Result<Option<u32>> {
    runs.entry(CHANGE_MARK)
}

impl Entry {
    /// Every schedule. One that cannot be read must not keep the others from firing.
    pub fn all(runs: &StoredRuns) -> Result<Vec<Self>> {
        let entries = runs.registry()?.entries(FOLDER)?;
        let parse = |(name, content): &(String, Vec<u8>)| {
            parse_entry(name, content).inspect_err(|error| tracing::warn!("{error}")).ok()
        };
        Ok(entries.iter().filter_map(parse).collect())
    }

    pub fn entry_name(&self) -> String {
        entry_name(&self.project, &self.name)
    }

    pub fn next_tick(&self) -> Option<Millis> {
        Ticks::new(&self.cron, &self.tz).ok().filter(|_| !self.paused)?.after(self.counted_until)
    }

    /// When there is next something to do. `retry_at` is when to see whether a queued tick's turn has come.
    pub fn due_at(&self, retry_at: Millis) -> Option<Millis> {
        let pending = (!self.pending.is_empty()).then_some(retry_at);
        pending.into_iter().chain(self.next_tick()).min()
    }
}

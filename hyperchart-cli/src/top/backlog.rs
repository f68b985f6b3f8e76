//! First readings of runs, on threads of their own, so that one long log holds up neither the rest nor the screen.

use crate::tracked::Tracked;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::{Result, Runner};
use std::collections::HashSet;
use std::thread::{self, JoinHandle};

const READERS: usize = 3;

/// Batches start small, to fill the first screen, and grow, to share the loading of charts.
const FIRST_BATCH: usize = 4;
const LARGEST_BATCH: usize = 256;

#[derive(Default)]
pub(super) struct Backlog {
    /// Oldest first.
    queued: Vec<String>,
    /// Those that are queued or being read.
    unread: HashSet<String>,
    readers: Vec<(Vec<String>, JoinHandle<Vec<Tracked>>)>,
    batch: usize,
}

impl Backlog {
    pub fn add(&mut self, ids: impl Iterator<Item = String>) {
        self.queued.extend(ids.filter(|id| self.unread.insert(id.clone())));
    }

    pub fn len(&self) -> usize {
        self.unread.len()
    }

    /// Gives what has been read, and starts on the newest of the rest.
    pub fn advance(&mut self, runner: &Runner) -> Vec<Tracked> {
        let mut readings = Vec::new();
        for (ids, reader) in self.readers.extract_if(.., |(_, reader)| reader.is_finished()) {
            for id in &ids {
                self.unread.remove(id);
            }
            readings.extend(reader.join().unwrap_or_default());
        }
        while self.readers.len() < READERS && !self.queued.is_empty() {
            self.batch = (self.batch * 2).clamp(FIRST_BATCH, LARGEST_BATCH);
            let ids = self.queued.split_off(self.queued.len().saturating_sub(self.batch));
            let runner = runner.clone();
            // What could not be read is found again by the next survey.
            self.readers.push((ids.clone(), thread::spawn(move || read(&runner, &ids).unwrap_or_default())));
        }
        readings
    }
}

fn read(runner: &Runner, ids: &[String]) -> Result<Vec<Tracked>> {
    Tracked::of_all(&PrefetchedRun::of_all(ids.iter().filter_map(|id| runner.find(id).ok()))?)
}

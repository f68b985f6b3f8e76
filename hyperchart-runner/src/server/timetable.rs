//! Has each schedule fired when it is due.

use super::Duty;
use super::chores::{CHORE_POLL, Chores};
use crate::clock;
use crate::error::Result;
use crate::schedule::Scheduler;
use hyperchart::log::Millis;
use std::collections::HashMap;

/// How often it asks whether a schedule has been added or resumed.
const POLL_INTERVAL: Millis = 1_000;

/// How often it reads them all anyway, in case a process was killed before it could say so.
const RELOAD_INTERVAL: Millis = 60_000;

/// The pause after a schedule could not be read or changed.
const RETRY_PAUSE: Millis = 5_000;

pub(super) struct Timetable {
    scheduler: Scheduler,
    /// By the name of each schedule's entry.
    due: HashMap<String, Millis>,
    change_mark: Option<u32>,
    polled_at: Millis,
    loaded_at: Millis,
    firing: Chores<Result<Option<Millis>>>,
}

impl Timetable {
    pub fn new(scheduler: Scheduler) -> Self {
        Self { scheduler, due: HashMap::new(), change_mark: None, polled_at: 0, loaded_at: 0, firing: Chores::new() }
    }

    fn reload_if_changed(&mut self, now: Millis) -> Result<()> {
        let mark = self.scheduler.change_mark()?;
        if mark != self.change_mark || now.abs_diff(self.loaded_at) >= RELOAD_INTERVAL {
            self.due = self.scheduler.timetable(now)?.into_iter().collect();
            (self.change_mark, self.loaded_at) = (mark, now);
        }
        Ok(())
    }
}

impl Duty for Timetable {
    fn attend(&mut self, now: Millis) -> Result<Millis> {
        if now.abs_diff(self.polled_at) >= POLL_INTERVAL {
            self.reload_if_changed(now)?;
            self.polled_at = now;
        }
        for (name, fired) in self.firing.take_finished() {
            let fired = fired.map(|fired| fired.inspect_err(|error| (self.scheduler.log)(&error.to_string())));
            // A reload may have found it due again meanwhile.
            if let Some(next) = fired.and_then(Result::ok).unwrap_or(Some(now + RETRY_PAUSE)) {
                self.due.entry(name).or_insert(next);
            }
        }
        let mut due: Vec<_> =
            self.due.iter().filter(|(_, due)| **due <= now).map(|(name, due)| (*due, name.clone())).collect();
        due.sort();
        for (_, name) in due {
            if self.firing.can_start(&name) {
                let (scheduler, entry_name) = (self.scheduler.clone(), name.clone());
                self.firing.start(name.clone(), move || scheduler.fire(&entry_name, clock::now()))?;
                self.due.remove(&name);
            }
        }
        let next = self.due.values().fold(self.polled_at + POLL_INTERVAL, |next, due| next.min(*due));
        Ok(if self.firing.is_idle() { next } else { now + CHORE_POLL })
    }
}

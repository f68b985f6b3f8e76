//! Delivers the notices whose own delivery was killed, or gave up.

use super::Duty;
use crate::error::Result;
use crate::notices::{self, PENDING_RUNS, PendingRun};
use crate::platform::host_name;
use crate::run::Runner;
use crate::stored::parse_entry;
use hyperchart::log::Millis;

const INTERVAL: Millis = 30_000;

/// The machine that posted a notice keeps trying for five minutes, so others leave it alone for longer.
const ABANDONED_AFTER: Millis = 10 * 60_000;

/// Each delivery is a process, and a notifier that is broken keeps them all busy.
const MOST_PER_ROUND: usize = 10;

pub(super) struct LeftoverNotices {
    runner: Runner,
    looked_at: Millis,
}

impl LeftoverNotices {
    pub fn new(runner: Runner) -> Self {
        Self { runner, looked_at: 0 }
    }

    fn deliver(&self, now: Millis) -> Result<()> {
        let registry = self.runner.runs.registry()?;
        let mut entries = registry.entries(PENDING_RUNS)?;
        fastrand::shuffle(&mut entries);
        for (name, content) in entries.into_iter().take(MOST_PER_ROUND) {
            let pending: PendingRun = parse_entry(&name, &content)?;
            let Some(run) = self.runner.open_if_there(&pending.run_id)? else {
                registry.swap(&name, Some(&content), None)?;
                continue;
            };
            // A machine with no notifier would take the notices for turned off, and drop them.
            let can_stand_in = || matches!(notices::notifier_of(&run.stored), Ok(Some(_)));
            let is_ours = !run.has_workers() || pending.host == host_name();
            if is_ours || now > pending.posted_at + ABANDONED_AFTER && can_stand_in() {
                run.start_delivery();
            }
        }
        Ok(())
    }
}

impl Duty for LeftoverNotices {
    fn attend(&mut self, now: Millis) -> Result<Millis> {
        if self.runner.is_shared && now.abs_diff(self.looked_at) >= INTERVAL {
            self.looked_at = now;
            self.deliver(now)?;
        }
        Ok(now + INTERVAL)
    }
}

//! A runner's signs of life, and its ear for other processes.

use super::{Input, RunEvent, Shared};
use crate::run::{Run, RunState, RunnerStatus, names};
use crate::store::Durability;
use crate::{Error, Result, clock, platform};
use hyperchart::Str;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

const HEARTBEAT: Duration = Duration::from_secs(1);

/// Keeps `status.json` up to date, from a thread of its own so that a busy engine still beats.
pub(super) struct Pulse(Arc<Beat>);

struct Beat {
    run: Run,
    /// Absent once the runner has said its last word.
    status: Mutex<Option<RunnerStatus>>,
}

impl Pulse {
    pub fn start(shared: &Arc<Shared>, branch_ids: Vec<Str>) -> Result<Self> {
        let run = shared.run.clone();
        run.store().remove(names::STOP)?;
        let (run_id, pid, host) = (run.id().into(), std::process::id(), platform::host_name());
        let status = RunnerStatus {
            version: 2,
            run_id,
            state: RunState::Starting,
            pid,
            host,
            branch_ids,
            ..RunnerStatus::default()
        };
        let beat = Arc::new(Beat { run, status: Mutex::new(Some(status)) });
        let (listener, shared) = (beat.clone(), Arc::downgrade(shared));
        let thread = std::thread::Builder::new().name("hyperchart pulse".into());
        thread.spawn(move || listener.listen(&shared)).map_err(Error::system("start a thread"))?;
        Ok(Self(beat))
    }

    pub fn update(&self, change: impl FnOnce(&mut RunnerStatus)) {
        self.0.while_alive(|status| {
            change(status);
            self.0.write(status);
        });
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        self.0.status.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Beat {
    /// Nothing may touch the run once its lock has been let go.
    fn while_alive(&self, work: impl FnOnce(&mut RunnerStatus)) -> bool {
        self.status.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work).is_some()
    }

    /// The log is the truth, so a run goes on if this fails.
    fn write(&self, status: &mut RunnerStatus) {
        status.heartbeat_at = clock::now();
        _ = self.run.write(names::STATUS, status, Durability::Cached);
    }

    fn listen(&self, shared: &Weak<Shared>) {
        let (store, mut last_beat) = (self.run.store(), Instant::now());
        let is_there = |name| store.get(name, 0).is_ok_and(|content| content.is_some());
        let mut look = |status: &mut RunnerStatus| {
            let (is_due, has_rung) = (last_beat.elapsed() >= HEARTBEAT, is_there(names::DOORBELL));
            let Some(shared) = shared.upgrade().filter(|_| is_due || has_rung) else { return };
            if is_due {
                last_beat = Instant::now();
                self.write(status);
            }
            if has_rung {
                _ = store.remove(names::DOORBELL);
            }
            if is_there(names::STOP) {
                shared.announce(RunEvent::Stopping);
                shared.tell(Input::Stop(None));
            }
            shared.doorbell.send_replace(());
            shared.tell(Input::Poll);
        };
        loop {
            if let Err(lost) = store.await_call() {
                return shared.upgrade().map_or((), |shared| shared.tell(Input::Abort(lost.into())));
            }
            if !self.while_alive(&mut look) {
                return;
            }
        }
    }
}

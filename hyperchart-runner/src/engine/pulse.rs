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
        run.store().remove(names::DOORBELL)?;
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
        let (store, mut last_beat, mut heard) = (self.run.store(), Instant::now(), 0);
        let mut look = |status: &mut RunnerStatus| {
            let rings = store.get(names::DOORBELL, heard).ok().flatten().unwrap_or_default();
            let is_due = last_beat.elapsed() >= HEARTBEAT;
            let Some(shared) = shared.upgrade().filter(|_| is_due || !rings.is_empty()) else { return };
            heard += rings.len() as u64;
            if store.get(names::STOP, 0).is_ok_and(|request| request.is_some()) {
                shared.announce(RunEvent::Stopping);
                shared.tell(Input::Stop(None));
            }
            shared.doorbell.send_replace(());
            let gates = String::from_utf8_lossy(&rings).lines().filter_map(|gate| gate.parse().ok()).collect();
            shared.tell(Input::Answered(gates));
            if is_due {
                last_beat = Instant::now();
                self.write(status);
                shared.tell(Input::Sweep);
            }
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

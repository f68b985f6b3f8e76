//! A thread that writes `status.json` every second, and passes on what arrives in the run's inbox.
//!
//! It is apart from the engine's thread, so that a busy engine still shows that it is alive.

use super::{Input, LoadedRun, Shared};
use crate::error::{Error, Result};
use crate::events::RunEvent;
use crate::inbox::{InboxReader, Message};
use crate::store::{Durability, layout};
use crate::stored::{Environment, JsonDocuments, Outline, RunState, RunnerStatus, StoredRun, Unfinished};
use crate::{clock, platform};
use hyperchart::Str;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

const HEARTBEAT: Duration = Duration::from_secs(1);

/// Dropping it ends the thread's work at once.
pub(super) struct StatusWriter(Arc<StatusFile>);

struct StatusFile {
    run: StoredRun,
    /// Absent once the writer has been dropped.
    status: Mutex<Option<RunnerStatus>>,
}

impl StatusWriter {
    pub fn start(loaded: &LoadedRun, shared: &Arc<Shared>, branch_ids: Vec<Str>) -> Result<Self> {
        let locked = &loaded.locked;
        let inbox = InboxReader::open(locked, shared.agents.are_needed(), loaded.program.has_signals())?;
        locked.end_pause();
        let status = RunnerStatus {
            version: 2,
            run_id: locked.run.id().into(),
            state: RunState::Starting,
            pid: std::process::id(),
            host: platform::host_name(),
            branch_ids,
            ..RunnerStatus::default()
        };
        let file = Arc::new(StatusFile { run: locked.run.clone(), status: Mutex::new(Some(status)) });
        let (for_thread, shared) = (file.clone(), Arc::downgrade(shared));
        let thread = std::thread::Builder::new().name("hyperchart status".into());
        thread.spawn(move || for_thread.keep_up(inbox, &shared)).map_err(Error::system("start a thread"))?;
        Ok(Self(file))
    }

    pub fn update(&self, change: impl FnOnce(&mut RunnerStatus)) {
        self.0.while_locked(|status| {
            change(status);
            self.0.write(status, Durability::Cached);
        });
    }

    /// Has `outline` go with the runner's last word.
    pub fn keep_outline(&self, outline: Option<Outline>) {
        self.0.while_locked(|status| status.outline = outline);
    }

    /// Writes the runner's last word.
    pub fn finish(&self, state: RunState, reason: Option<String>, waiting: Option<Unfinished>) {
        // If a stop were lost in a power cut, a server would take the runner for dead and resume the run.
        let is_stop = state == RunState::Stopped && waiting.is_none();
        self.0.while_locked(|status| {
            *status = status.clone().left(state, reason, waiting);
            self.0.write(status, if is_stop { Durability::Synced } else { Durability::Cached });
        });
        self.0.status.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Drop for StatusWriter {
    fn drop(&mut self) {
        self.0.status.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl StatusFile {
    /// Nothing may touch the run once its lock has been let go. Says whether `work` was done.
    fn while_locked(&self, work: impl FnOnce(&mut RunnerStatus)) -> bool {
        self.status.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work).is_some()
    }

    /// The log is the truth, so a run goes on if this fails.
    fn write(&self, status: &mut RunnerStatus, durability: Durability) {
        status.heartbeat_at = clock::now();
        _ = self.run.store.write(layout::STATUS, status, durability);
    }

    fn keep_up(&self, mut inbox: InboxReader, shared: &Weak<Shared>) {
        let mut last_beat = Instant::now();
        let mut has_synced_environment = false;
        loop {
            let called = self.run.store.await_call();
            let Some(shared) = shared.upgrade() else { return };
            if let Err(lost) = called {
                return shared.tell(Input::Abort(lost.into()));
            }
            let is_beat_due = last_beat.elapsed() >= HEARTBEAT;
            let is_locked = self.while_locked(|status| {
                let messages = inbox.read(is_beat_due);
                shared.relieve_blocked_engine();
                messages.into_iter().for_each(|message| pass_on(message, &shared));
                if is_beat_due {
                    last_beat = Instant::now();
                    self.write(status, Durability::Cached);
                    shared.tell(Input::Sweep);
                }
            });
            if !is_locked {
                return;
            }
            // The run's events end only when the last holder of this has dropped it.
            drop(shared);
            if is_beat_due && !std::mem::replace(&mut has_synced_environment, true) {
                Environment::of(&self.run).sync();
            }
        }
    }
}

fn pass_on(message: Message, shared: &Shared) {
    match message {
        Message::Answers(gates) => shared.tell(Input::Answered(gates)),
        Message::Signals(files) => shared.tell(Input::Signals(files)),
        Message::Steering(received) => shared.agents.steer(received),
        Message::Stop => {
            shared.announce(RunEvent::Stopping);
            shared.tell(Input::Stop(None));
        }
    }
}

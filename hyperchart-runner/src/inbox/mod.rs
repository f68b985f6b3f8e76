//! How other processes reach the runner of a live run, since they never write its log.
//!
//! A sender leaves a document (an answer, a steering message or a request to stop) and adds a line to the *doorbell*.
//! A signal needs no such line. The runner's [`InboxReader`] turns those into [`Message`]s. All of it is kept in the run, so it works in any store.

mod answers;
mod signals;
mod steering;

pub(crate) use answers::{GateFiles, StoredAnswer};
pub(crate) use signals::{LeftSignal, SignalFate};
pub(crate) use steering::{Delivery, ReceivedSteering, Steering};

use crate::error::Result;
use crate::store::Durability;
use crate::store::layout::{DOORBELL, STOP};
use crate::stored::{LockedRun, StoredRun};
use hyperchart::log::Seq;

/// Asks a server to resume a run that was left to wait.
const RESUME: &str = "user-interactions/.resume";

/// What another process has left for a runner.
pub(crate) enum Message {
    /// Answers wait for the gates with these numbers.
    Answers(Vec<Seq>),
    /// Signals wait in these files.
    Signals(Vec<String>),
    Steering(ReceivedSteering),
    Stop,
}

/// The sender's side of a run's inbox.
pub(crate) struct Inbox<'a> {
    run: &'a StoredRun,
}

impl<'a> Inbox<'a> {
    pub fn of(run: &'a StoredRun) -> Self {
        Self { run }
    }

    /// The question and the answer of one gate.
    pub fn gate(&self, branch: &'a str, number: Seq) -> GateFiles<'a> {
        GateFiles { run: self.run, branch, number }
    }

    /// Has the runner look now, and also at the answer to `gate`.
    pub fn ring(&self, gate: Option<Seq>) -> Result<()> {
        let line = gate.map(|gate| gate.to_string()).unwrap_or_default() + "\n";
        self.run.store.append(DOORBELL, line.as_bytes())?;
        self.run.wake()
    }

    pub fn request_stop(&self) -> Result<()> {
        // A server must not undo it after a power cut.
        self.run.store.put(STOP, b"", Durability::Synced)?;
        self.ring(None)
    }

    /// Notes that the run has work to do, in case this process cannot set it going.
    pub fn request_resume(&self) -> Result<()> {
        self.run.store.put(RESUME, b"", Durability::Synced)?;
        self.run.tell_server();
        Ok(())
    }

    /// For a runner, once `status.json` says that it has the run.
    pub fn clear_resume_request(&self) -> Result<()> {
        if self.run.runs.is_worker { Ok(()) } else { Ok(self.run.store.remove(RESUME)?) }
    }

    /// Whether that has been noted since a runner last took the run.
    pub fn has_resume_request(&self) -> Result<bool> {
        Ok(self.run.store.get(RESUME, 0)?.is_some())
    }

    /// Whether a stop has been requested since a runner last took the run.
    pub fn has_stop_request(&self) -> Result<bool> {
        Ok(self.run.store.get(STOP, 0)?.is_some())
    }
}

/// The runner's side of a run's inbox.
pub(crate) struct InboxReader {
    run: StoredRun,
    /// How much of the doorbell has been read.
    offset: u64,
    takes_steering: bool,
    takes_signals: bool,
}

impl InboxReader {
    /// Drops what was meant for an earlier runner. Answers and signals stay, since they are meant for the run.
    pub fn open(locked: &LockedRun, takes_steering: bool, takes_signals: bool) -> Result<Self> {
        locked.run.store.remove(STOP)?;
        locked.run.store.remove(DOORBELL)?;
        Ok(Self { run: locked.run.clone(), offset: 0, takes_steering, takes_signals })
    }

    /// What has been left since the last call. Unless it is to `look_anyway`, it looks for all but signals only if
    /// the doorbell has rung.
    ///
    /// What cannot be read now is found by a later call, or its sender gives up and says so.
    pub fn read(&mut self, look_anyway: bool) -> Vec<Message> {
        let (inbox, mut messages) = (Inbox::of(&self.run), Vec::new());
        if self.takes_signals {
            messages.extend(inbox.signal_files().ok().filter(|files| !files.is_empty()).map(Message::Signals));
        }
        let rings = self.run.store.get(DOORBELL, self.offset).ok().flatten().unwrap_or_default();
        if rings.is_empty() && !look_anyway {
            return messages;
        }
        self.offset += rings.len() as u64;
        if inbox.has_stop_request().unwrap_or(false) {
            messages.push(Message::Stop);
        }
        let gates: Vec<_> = String::from_utf8_lossy(&rings).lines().filter_map(|gate| gate.parse().ok()).collect();
        if !gates.is_empty() {
            messages.push(Message::Answers(gates));
        }
        if self.takes_steering {
            messages.extend(inbox.waiting_steering().into_iter().map(Message::Steering));
        }
        messages
    }
}

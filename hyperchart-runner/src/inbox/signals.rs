//! Signals on their way to the log.
//!
//! A sender leaves a document, and waits for a receipt. Whoever holds the run's lock records the signal, syncs the
//! log, and only then writes that. Every signal has an id, so one that is read again after a crash is a repeat.

use super::Inbox;
use crate::error::{Error, Result, SignalError};
use crate::store::Durability;
use crate::stored::JsonDocuments;
use hyperchart::log::{Millis, Seq, Signal, present};
use hyperchart::machine::{Machine, SignalReceipt, Turn};
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};

const SIGNALS: &str = "user-interactions/.signals";
const RECEIPTS: &str = "user-interactions/.signal-receipts";

/// A signal that has been left for a run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LeftSignal {
    /// Names its document and its receipt, and sorts by the time of arrival.
    pub file: String,
    pub branch: Str,
    pub name: Str,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    pub subject: Option<Str>,
    pub id: Str,
    pub arrived_at: Millis,
    /// Whether a run that only left to wait is to go on.
    pub resume: bool,
}

/// What became of a signal.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SignalFate {
    Recorded(Seq),
    Repeated,
    Refused(SignalError),
}

impl LeftSignal {
    pub fn signal(&self) -> Signal {
        Signal {
            name: self.name.clone(),
            payload: self.data.clone(),
            subject: self.subject.clone(),
            id: Some(self.id.clone()),
            arrived_at: self.arrived_at,
        }
    }

    /// Has `machine` record it in `turn`.
    pub fn give_to(&self, machine: &mut Machine, turn: &mut Turn) -> SignalFate {
        let seq = turn.next_seq;
        match machine.receive_signal(self.signal(), turn) {
            Ok(SignalReceipt::Recorded) => SignalFate::Recorded(seq),
            Ok(SignalReceipt::Repeated) => SignalFate::Repeated,
            Err(refused) => SignalFate::Refused(refused.into()),
        }
    }
}

impl Inbox<'_> {
    /// It is not synced, since its sender is told nothing until the log holds it.
    pub fn leave_signal(&self, left: &LeftSignal) -> Result<()> {
        self.run.store.write(&format!("{SIGNALS}/{}", left.file), left, Durability::Cached)
    }

    /// Whether the signal in `file` is still there.
    pub fn has_signal(&self, file: &str) -> Result<bool> {
        Ok(self.run.store.size(&format!("{SIGNALS}/{file}"))?.is_some())
    }

    /// Takes a signal back, unless someone is just recording it.
    pub fn withdraw_signal(&self, file: &str) -> Result<()> {
        Ok(self.run.store.remove(&format!("{SIGNALS}/{file}"))?)
    }

    /// The files of the signals that have been left, oldest first.
    pub fn signal_files(&self) -> Result<Vec<String>> {
        Ok(self.run.store.list(SIGNALS)?)
    }

    /// The signals in those of `files` that are still there.
    pub fn signals_in(&self, files: &[String]) -> Result<Vec<LeftSignal>> {
        let mut signals = Vec::new();
        for file in files {
            match self.run.store.read::<LeftSignal>(&format!("{SIGNALS}/{file}")) {
                // A power cut has torn it, and ended its sender too.
                Err(Error::Invalid { .. }) => self.withdraw_signal(file)?,
                left => signals.extend(left?.map(|left| LeftSignal { file: file.clone(), ..left })),
            }
        }
        Ok(signals)
    }

    /// Tells the sender of the signal in `file` its fate. The log must have been synced.
    pub fn acknowledge_signal(&self, file: &str, fate: &SignalFate) -> Result<()> {
        self.run.store.write(&format!("{RECEIPTS}/{file}"), fate, Durability::Cached)?;
        self.withdraw_signal(file)
    }

    /// The fate of the signal in `file`, once that is known. It is given once.
    pub fn take_signal_fate(&self, file: &str) -> Result<Option<SignalFate>> {
        let receipt = format!("{RECEIPTS}/{file}");
        let fate = self.run.store.read(&receipt)?;
        if fate.is_some() {
            // A receipt that stays behind does no harm.
            _ = self.run.store.remove(&receipt);
        }
        Ok(fate)
    }
}

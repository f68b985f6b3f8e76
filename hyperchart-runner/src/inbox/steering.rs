//! Messages for an agent that is at work.
//!
//! Whoever first makes a message's receipt decides its fate: the runner, by delivering or refusing it,
//! or the sender, by giving up. So the sender is always told the truth.

use super::Inbox;
use crate::error::Result;
use crate::store::{Durability, RunStore};
use crate::stored::JsonDocuments;
use hyperchart::Str;
use hyperchart::log::{Millis, Seq};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MESSAGES: &str = "sessions/steering";
const RECEIPTS: &str = "sessions/steering-receipts";
const DELIVERED: &[u8] = b"delivered";

/// How long a runner may take to pick a message up.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A file in `sessions/steering/`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Steering {
    pub branch_id: Str,
    pub action_key: String,
    pub invoke_seq_id: Seq,
    pub message: String,
    #[serde(default)]
    pub created_at: Millis,
}

/// What became of a message.
pub(crate) enum Delivery {
    Delivered,
    /// The agent ended first.
    Ended,
    /// No runner took it.
    Withdrawn,
}

/// A message whose sender waits to hear what became of it.
pub(crate) struct ReceivedSteering {
    pub steering: Steering,
    store: Arc<dyn RunStore>,
    file: String,
}

impl ReceivedSteering {
    /// Tells the sender whether the message `is_delivered`. False if the sender has given up, so that it must not be.
    pub fn acknowledge(&self, is_delivered: bool) -> Result<bool> {
        let receipt = if is_delivered { DELIVERED } else { b"ended" };
        let is_first = self.store.put_new(&format!("{RECEIPTS}/{}", self.file), receipt)?;
        // If this fails, the receipt keeps the message from being delivered twice.
        _ = self.store.remove(&format!("{MESSAGES}/{}", self.file));
        Ok(is_first)
    }
}

impl Inbox<'_> {
    /// Leaves a message, and waits until its fate is known.
    pub fn steer(&self, steering: &Steering) -> Result<Delivery> {
        let store = &self.run.store;
        let file = format!("{}-{:016x}.json", steering.created_at, fastrand::u64(..));
        let (name, receipt) = (format!("{MESSAGES}/{file}"), format!("{RECEIPTS}/{file}"));
        let sent = Instant::now();
        store.write(&name, steering, Durability::Cached)?;
        self.ring(None)?;
        loop {
            if let Some(fate) = store.get(&receipt, 0)? {
                store.remove(&name)?;
                store.remove(&receipt)?;
                return Ok(if fate == DELIVERED { Delivery::Delivered } else { Delivery::Ended });
            }
            let is_hopeless = sent.elapsed() > PATIENCE || !store.is_locked()?;
            if is_hopeless && store.put_new(&receipt, b"withdrawn")? {
                store.remove(&name)?;
                return Ok(Delivery::Withdrawn);
            }
            store.wait(POLL_INTERVAL);
        }
    }

    /// The messages that can be read, oldest first.
    pub(super) fn waiting_steering(&self) -> Vec<ReceivedSteering> {
        let store = &self.run.store;
        let files = store.list(MESSAGES).unwrap_or_default().into_iter().filter(|file| file.ends_with(".json"));
        let read = |file: String| {
            let steering = store.read(&format!("{MESSAGES}/{file}")).ok()??;
            Some(ReceivedSteering { steering, store: store.clone(), file })
        };
        files.filter_map(read).collect()
    }
}

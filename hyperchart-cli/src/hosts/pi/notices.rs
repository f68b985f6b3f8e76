//! Keeps the widget up to date, and sends a notice whenever Pi is idle and one is due.

use super::{send, widget};
use crate::hosts::delivery::{Inbox, TICK};
use crate::hosts::digest::Fields;
use hyperchart::Value;
use serde::Deserialize;
use std::sync::mpsc::{Receiver, RecvTimeoutError};

/// What the extension says of Pi.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum HostEvent {
    Busy,
    /// It is idle, and has had this many notices from this process.
    Idle(u64),
    /// The last notice is in the session.
    Shown,
}

/// Goes on until no more events can come.
pub(super) fn watch(mut inbox: Inbox, events: &Receiver<HostEvent>) {
    let mut is_idle = false;
    let mut sent = 0;
    let mut is_unconfirmed = false;
    let mut widget = Vec::new();
    loop {
        match events.recv_timeout(TICK) {
            Ok(HostEvent::Busy) => is_idle = false,
            Ok(HostEvent::Shown) => is_unconfirmed = true,
            // This crossed a notice, which is not lost but still on its way.
            Ok(HostEvent::Idle(heard)) if heard < sent => {}
            Ok(HostEvent::Idle(_)) if is_unconfirmed => is_idle = true,
            // If the receipts cannot be reached just now, the next such event settles them.
            Ok(HostEvent::Idle(_)) => (is_idle, _) = (true, inbox.withdraw()),
            Err(RecvTimeoutError::Timeout) => inbox.refresh(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
        is_unconfirmed = is_unconfirmed && inbox.confirm().is_err();
        if is_idle
            && !is_unconfirmed
            && let Ok(Some(notice)) = inbox.take()
        {
            is_idle = false;
            sent += 1;
            send(Fields::default().with("notice", notice));
        }
        let lines = widget::lines(&inbox);
        if lines != widget {
            let listed = lines.iter().map(|line| line.as_str().into()).collect();
            send(Fields::default().with("widget", Value::object([("lines", listed)])));
            widget = lines;
        }
    }
}

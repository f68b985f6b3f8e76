//! Carries a run's events to whoever watches it. The facts of one sync travel together, since there may be thousands.

use crate::events::RunEvent;
use std::sync::Arc;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

#[derive(Clone)]
pub(super) struct EventSender {
    batches: UnboundedSender<Vec<RunEvent>>,
    backlog: Arc<Notify>,
}

pub(crate) struct EventReceiver {
    batches: UnboundedReceiver<Vec<RunEvent>>,
    /// What is left of the last batch.
    rest: std::vec::IntoIter<RunEvent>,
    backlog: Arc<Notify>,
}

pub(super) fn event_queue() -> (EventSender, EventReceiver) {
    let ((sender, batches), backlog) = (unbounded_channel(), Arc::new(Notify::new()));
    let receiver = EventReceiver { batches, rest: Default::default(), backlog: backlog.clone() };
    (EventSender { batches: sender, backlog }, receiver)
}

impl EventSender {
    /// Nobody has to be listening.
    pub fn send(&self, events: Vec<RunEvent>) {
        if !events.is_empty() {
            _ = self.batches.send(events);
        }
    }

    /// Wakes a watcher that otherwise looks only now and then.
    pub fn report_backlog(&self) {
        self.backlog.notify_one();
    }
}

impl EventReceiver {
    /// The next event, or `None` once every sender has gone.
    pub async fn next(&mut self) -> Option<RunEvent> {
        if self.rest.len() == 0 {
            self.rest = self.batches.recv().await?.into_iter();
        }
        self.rest.next()
    }

    /// The next event, if one has been sent.
    pub fn try_next(&mut self) -> Option<RunEvent> {
        if self.rest.len() == 0 {
            self.rest = self.batches.try_recv().ok()?.into_iter();
        }
        self.rest.next()
    }

    /// Returns when many events have been sent.
    pub async fn backlog(&self) {
        self.backlog.notified().await;
    }
}

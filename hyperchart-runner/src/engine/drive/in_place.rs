//! Calls quick functions on the engine's own thread, and has another thread take over if one blocks.

use super::Engine;
use crate::engine::Shared;
use crate::engine::branch::hand_off;
use crate::engine::timings::QUICK_TOGETHER;
use std::sync::{MutexGuard, PoisonError};
use std::task::{Context, Waker};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

/// A function that is called in place and takes longer than this is blocking its thread.
const BLOCKED: Duration = Duration::from_millis(100);

/// An engine whose thread is calling a function in place.
pub(in crate::engine) struct Unattended {
    engine: Box<Engine>,
    thread: ThreadId,
    since: Instant,
}

impl Shared {
    fn unattended(&self) -> MutexGuard<'_, Option<Unattended>> {
        self.unattended.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the engine a new thread if a function has blocked its own.
    pub(in crate::engine) fn relieve_blocked_engine(&self) {
        if let Some(mut blocked) = self.unattended().take_if(|unattended| unattended.since.elapsed() > BLOCKED) {
            blocked.engine.hand_off_uncalled();
            // With no thread to be had the engine is dropped, which stops the run.
            _ = blocked.engine.spawn(Engine::run);
        }
    }
}

impl Engine {
    /// Polls quick functions on this thread, which saves a hand-off, and has all their reports share the next sync.
    /// If one blocks after all, another thread takes the engine over, and this gives `None`.
    pub(super) fn call_in_place(mut self: Box<Self>) -> Option<Box<Self>> {
        let (shared, runtime, thread) = (self.shared.clone(), self.runtime.clone(), std::thread::current().id());
        let (_runtime, since) = (runtime.enter(), Instant::now());
        while let Some(mut task) = self.branches[0].in_place.pop_front() {
            *shared.unattended() = Some(Unattended { engine: self, thread, since });
            if task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                runtime.spawn(task);
            }
            self = shared.unattended().take_if(|unattended| unattended.thread == thread)?.engine;
            if since.elapsed() > QUICK_TOGETHER {
                self.hand_off_uncalled();
            }
        }
        Some(self)
    }

    /// For when functions have turned out slower than they were.
    fn hand_off_uncalled(&mut self) {
        hand_off(std::mem::take(&mut self.branches[0].in_place), &self.runtime);
    }
}

//! What a `fn` step may ask of the run it is in.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

/// Passed to a `fn` step that takes the argument `cx`.
#[derive(Clone, Debug)]
pub struct Context {
    idempotency_key: Arc<str>,
    work_dir: Arc<Path>,
    cancellation: Cancellation,
    variables: Option<Arc<BTreeMap<String, String>>>,
}

impl Context {
    /// Makes a context, for a runner or for a test that calls a step directly.
    pub fn new(idempotency_key: &str, work_dir: impl Into<Arc<Path>>, cancellation: Cancellation) -> Self {
        Self { idempotency_key: idempotency_key.into(), work_dir: work_dir.into(), cancellation, variables: None }
    }

    /// The same, with variables that the run has besides this process's own.
    pub fn with_variables(self, variables: Arc<BTreeMap<String, String>>) -> Self {
        Self { variables: Some(variables), ..self }
    }

    /// An environment variable as a script of this run would get it, which on a worker includes those of `--env`.
    pub fn variable(&self, name: &str) -> Option<String> {
        let of_run = self.variables.as_ref().and_then(|variables| variables.get(name).cloned());
        of_run.or_else(|| std::env::var(name).ok())
    }

    /// A key that every attempt at this visit shares, and nothing else does.
    pub fn idempotency_key(&self) -> &str {
        &self.idempotency_key
    }

    /// The directory that artifact paths are relative to.
    pub fn work_dir(&self) -> &Path {
        &self.work_dir
    }

    /// Whether the step's result is no longer wanted.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Completes when the step's result is no longer wanted.
    pub async fn cancelled(&self) {
        self.cancellation.cancelled().await;
    }
}

/// A one-way signal that work should stop. Clones share the signal; it needs no runtime.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<Mutex<Signal>>);

#[derive(Debug, Default)]
struct Signal {
    cancelled: bool,
    waiters: Vec<Waker>,
}

impl Cancellation {
    /// Signals every clone.
    pub fn cancel(&self) {
        let cancelled = Signal { cancelled: true, waiters: Vec::new() };
        let before = std::mem::replace(&mut *self.signal(), cancelled);
        before.waiters.into_iter().for_each(Waker::wake);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.signal().cancelled
    }

    /// Completes once [`cancel`](Self::cancel) has been called.
    pub async fn cancelled(&self) {
        std::future::poll_fn(|task| {
            let mut signal = self.signal();
            if signal.cancelled {
                return Poll::Ready(());
            }
            if !signal.waiters.iter().any(|waiter| waiter.will_wake(task.waker())) {
                signal.waiters.push(task.waker().clone());
            }
            Poll::Pending
        })
        .await;
    }

    fn signal(&self) -> MutexGuard<'_, Signal> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! Work that a server must not wait for, such as starting a chart that first has to be built.

use crate::error::{Error, Result};
use hyperchart::log::Millis;
use std::collections::HashMap;
use std::thread::JoinHandle;

const MOST_AT_ONCE: usize = 8;

/// How often a server looks whether a chore is done.
pub(super) const CHORE_POLL: Millis = 20;

/// A few threads, each at work for one run or schedule.
pub(super) struct Chores<T>(HashMap<String, JoinHandle<T>>);

impl<T: Send + 'static> Chores<T> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there is room for one more, and none is under way for `name`.
    pub fn can_start(&self, name: &str) -> bool {
        self.0.len() < MOST_AT_ONCE && !self.0.contains_key(name)
    }

    pub fn start(&mut self, name: String, work: impl FnOnce() -> T + Send + 'static) -> Result<()> {
        let thread = std::thread::Builder::new().name("hyperchart chore".into()).stack_size(8 << 20).spawn(work);
        self.0.insert(name, thread.map_err(Error::system("start a thread"))?);
        Ok(())
    }

    /// The name and the result of each that has ended. One that panicked has no result.
    pub fn take_finished(&mut self) -> Vec<(String, Option<T>)> {
        let finished = self.0.extract_if(|_, thread| thread.is_finished());
        finished.map(|(name, thread)| (name, thread.join().ok())).collect()
    }
}

//! Notices an agent that goes round in circles.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

/// After this many replies in a row that bring nothing new, the agent is told.
pub(super) const TELL_AT: usize = 10;

/// After this many, its action fails.
pub(super) const FAIL_AT: usize = 25;

/// The longest round of calls that is recognised.
const REMEMBERED: usize = 4;

/// A call repeats if a recent one had the same tool, input and result. Polling that shows progress does not.
#[derive(Default)]
pub(super) struct Repetition {
    hasher: RandomState,
    open_calls: HashMap<String, u64>,
    recent: VecDeque<u64>,
    repeats: usize,
    /// The reply in which the last repeat was counted.
    counted_in: u64,
}

impl Repetition {
    pub fn started(&mut self, id: &str, tool: &str, input: &str) {
        self.open_calls.insert(id.into(), self.hasher.hash_one((tool, input)));
    }

    /// Gives how many replies in a row have only repeated, if that has just grown. `reply` numbers the model's replies,
    /// between which it cannot be told anything.
    pub fn ended(&mut self, id: &str, result: &str, reply: u64) -> Option<usize> {
        let call = self.hasher.hash_one((self.open_calls.remove(id), result));
        if self.recent.contains(&call) {
            let is_new_reply = std::mem::replace(&mut self.counted_in, reply) != reply;
            self.repeats += usize::from(is_new_reply);
            return is_new_reply.then_some(self.repeats);
        }
        self.repeats = 0;
        self.recent.push_front(call);
        self.recent.truncate(REMEMBERED);
        None
    }
}

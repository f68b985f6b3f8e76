//! The edges of a state: each target that it declares, with what triggers it.

use super::{Node, Target, Transition};
use std::fmt;

/// Why a state is left for a [`Target`]. `Display` gives it as an author writes it.
#[derive(Clone, Copy, Debug)]
pub enum Trigger<'a> {
    /// An event, a message or a named reply.
    On(&'a Transition),
    /// It has finished.
    Done,
    /// A deadline of this many milliseconds.
    After(u64),
    /// A failure.
    Catch,
    /// It has been entered this many times.
    Limit(u32),
}

impl Node {
    /// Each target that it declares, transitions first.
    pub fn edges(&self) -> impl Iterator<Item = (Trigger<'_>, &Target)> {
        let after = self.action().and_then(|action| action.after.as_ref());
        (self.on.iter().map(|on| (Trigger::On(on), &on.target)))
            .chain(self.done().map(|target| (Trigger::Done, target)))
            .chain(after.map(|after| (Trigger::After(after.delay_ms), &after.target)))
            .chain(self.catch.iter().map(|target| (Trigger::Catch, target)))
            .chain(self.limit.iter().map(|limit| (Trigger::Limit(limit.entries), &limit.target)))
    }
}

impl fmt::Display for Trigger<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::On(transition) => write!(out, "on {}", transition.event),
            Self::Done => out.write_str("done"),
            Self::After(ms) => {
                // `90s` reads better than `90000ms`, and `1h` than `60m`.
                let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1_000, "s")];
                let (size, unit) = units.into_iter().find(|(size, _)| ms % size == 0).unwrap_or((1, "ms"));
                write!(out, "after {}{unit}", ms / size)
            }
            Self::Catch => out.write_str("catch"),
            Self::Limit(entries) => write!(out, "limit {entries}"),
        }
    }
}

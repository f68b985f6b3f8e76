//! The edges of a state: each target that it declares, with what triggers it.

use super::{Node, Setting, Target, Transition};

/// Why a state is left for a [`Target`]. [`Chart::spell_trigger`](super::Chart::spell_trigger) puts it in words.
#[derive(Clone, Copy, Debug)]
pub enum Trigger<'a> {
    /// An event, a message or a named reply.
    On(&'a Transition),
    /// A script's status.
    Exit(&'a Transition),
    /// It has finished.
    Done,
    /// A deadline of this many milliseconds.
    After(&'a Setting<u64>),
    /// A failure.
    Catch,
    /// It has been entered this many times.
    Limit(&'a Setting<u32>),
}

impl<'a> Trigger<'a> {
    /// The transition, for an event or a status.
    pub fn transition(self) -> Option<&'a Transition> {
        if let Self::On(transition) | Self::Exit(transition) = self { Some(transition) } else { None }
    }
}

impl Node {
    /// Each target that it declares, transitions first.
    pub fn edges(&self) -> impl Iterator<Item = (Trigger<'_>, &Target)> {
        let after = self.action().and_then(|action| action.after.as_ref());
        let exits = self.action().into_iter().flat_map(|action| &action.exits);
        (self.on.iter().map(|on| (Trigger::On(on), &on.target)))
            .chain(exits.map(|exit| (Trigger::Exit(exit), &exit.target)))
            .chain(self.done().map(|target| (Trigger::Done, target)))
            .chain(after.map(|after| (Trigger::After(&after.delay_ms), &after.target)))
            .chain(self.catch.iter().map(|target| (Trigger::Catch, target)))
            .chain(self.limit.iter().map(|limit| (Trigger::Limit(&limit.entries), &limit.target)))
    }
}

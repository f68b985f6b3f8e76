//! Actors, their protocols, and the states that talk to them.

use super::{Expr, List, Mark, NodeId, Target, Type};
use crate::Str;

/// One placement of an actor or a pool.
#[derive(Clone, Debug)]
pub struct Actor {
    /// The type of what it is created with.
    pub input: Type,
    /// That value, evaluated in the owner's scope.
    pub input_value: Expr,
    /// The messages that it takes.
    pub protocol: List<Message>,
    /// The number of workers on its mailbox; absent for a plain actor.
    pub pool: Option<u32>,
    /// The `receive` state that each worker starts in.
    pub initial: NodeId,
}

impl Actor {
    /// The protocol's entry for `name`.
    pub fn message(&self, name: &str) -> Option<&Message> {
        self.protocol.iter().find(|message| message.name == name)
    }
}

/// One entry of a protocol.
#[derive(Clone, Debug)]
pub struct Message {
    /// What it is sent as.
    pub name: Str,
    /// The type of its content.
    pub input: Type,
    /// What the actor answers.
    pub returns: Returns,
    /// Where its name was written.
    pub mark: Mark,
}

/// What an actor answers to a message.
#[derive(Clone, Debug)]
pub enum Returns {
    /// Nothing.
    Void,
    /// One value, which becomes the caller's result.
    Single(Type),
    /// One of these events. Its output becomes the caller's result.
    Named(List<(Str, Type)>),
    /// A whole `{type, output}` event of this type, which becomes the caller's result.
    Event(Type),
}

/// A `send` or a `call`.
#[derive(Clone, Debug)]
pub struct Post {
    /// The actor.
    pub to: NodeId,
    /// Whether the actor was written as `self`.
    pub to_self: bool,
    /// The message's name.
    pub message: Str,
    /// The message's content or, for a batch, an array of them.
    pub input: Expr,
    /// Whether `input` is an array of messages.
    pub batch: bool,
    /// Whether it waits for the reply.
    pub call: bool,
    /// Where it leads, unless it routes on named replies.
    pub done: Option<Target>,
}

/// A `reply` state.
#[derive(Clone, Debug)]
pub struct ReplyState {
    /// The message that it answers.
    pub message: Str,
    /// The reply's name, where replies are named.
    pub event: Option<Str>,
    /// The reply's value.
    pub output: Option<Expr>,
    /// A `receive` state.
    pub done: Target,
}

//! Actors, and the states that send and answer messages.

use super::cursor::Cursor;
use super::outline::behaviour;
use super::state::TRANSITION;
use super::{Reader, types};
use crate::Str;
use crate::chart::*;
use crate::check::Code;

impl Reader<'_> {
    pub(super) fn actor(self, at: Cursor) -> Actor {
        let worker = behaviour(at);
        let pool = (at.kind() == "actorPool").then(|| {
            for key in ["input", "protocol"].into_iter().filter(|key| at.peek(key).is_some()) {
                if let Some(copy) = worker.optional(key).filter(|copy| copy.value != at.peek(key)) {
                    copy.fail(Code::InvalidActorDeclaration, format!("a worker's `{key}` must equal its pool's"));
                }
            }
            at.field("concurrency").count(1, Code::InvalidActorPoolConcurrency)
        });
        let owner = Self { node: self.outline[self.node].parent.unwrap_or(NodeId::ROOT), has_item: true, ..self };
        Actor {
            input: types::ty(at.field("input")),
            input_value: owner.content(at.field("inputValue"), Code::InvalidActorDeclaration),
            protocol: at.table("protocol", Code::InvalidProtocol, message),
            pool,
            initial: self.initial(worker),
        }
    }

    pub(super) fn post(self, at: Cursor) -> Post {
        let call = at.kind().starts_with("call");
        let batch = at.kind().ends_with("Batch");
        let done = if call { at.optional("target") } else { Some(at.field("target")) };
        Post {
            to: self.addressee(at.field("to")),
            to_self: at.flag("self", Code::InvalidActorTarget),
            message: at.field("event").name(Code::InvalidActorEvent),
            input: self.content(at.field(if batch { "inputs" } else { "input" }), Code::InvalidSendInput),
            batch,
            call,
            done: done.map(|at| self.target(at, TRANSITION)),
        }
    }

    fn addressee(self, at: Cursor) -> NodeId {
        let path = at.name(Code::InvalidActorTarget);
        self.outline.find(&path).filter(|&node| self.outline[node].is_actor).unwrap_or_else(|| {
            at.unknown(Code::InvalidActorTarget, format!("there is no actor `{path}`"), &path, self.outline.paths());
            NodeId::ROOT
        })
    }

    pub(super) fn answer(self, at: Cursor) -> ReplyState {
        let in_actor = self.outline.actor_around(self.node).is_some();
        ReplyState {
            message: if in_actor { at.field("message").name(Code::InvalidActorState) } else { Str::default() },
            event: at.optional("event").map(|at| at.name(Code::InvalidNamedReply)),
            output: at.optional("output").map(|at| self.content(at, Code::InvalidSingleReply)),
            done: self.target(at.field("target"), TRANSITION),
        }
    }
}

fn message((name, at): (&Str, Cursor)) -> Message {
    let input = types::ty(at.object(Code::InvalidProtocolMessage, "`{input, reply}`").field("input"));
    let code = Code::InvalidReplyContract;
    let returns = at.optional("reply").map_or(Returns::Void, |reply| {
        if reply.peek("schema").is_some() && reply.peek("schemas").is_some() {
            reply.fail(code, "a message has one reply or named replies, not both");
        }
        match reply.object(code, "an object with a `kind`").kind() {
            "void" => Returns::Void,
            "single" => Returns::Single(types::ty(reply.field("schema"))),
            "event" => Returns::Event(types::ty(reply.field("schema"))),
            "named" => Returns::Named(reply.table("schemas", code, |(n, at)| (n.clone(), types::ty(at)))),
            _ => {
                reply.field("kind").expected(code, r#""void", "single", "named" or "event""#);
                Returns::Void
            }
        }
    });
    Message { name: name.clone(), input, returns, mark: at.mark }
}

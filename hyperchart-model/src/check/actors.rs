//! Protocols, and the states that send, take and answer their messages.

use super::digraph::Digraph;
use super::states::{FAILED, is_identifier};
use super::{Checker, Code, listed};
use crate::chart::*;
use std::collections::HashSet;

/// For each state of an actor, the messages that it may be handling. Two are enough to know of.
pub(super) type Hands<'a> = Vec<Vec<&'a str>>;

pub(super) const NAME_RULE: &str = "use ASCII letters, digits, `_` and `-`, and not `FAILED`";

impl<'a> Checker<'a> {
    pub(super) fn check_actors(&self) -> Hands<'a> {
        let chart = self.chart;
        let hands = self.hands();
        let posts = || {
            chart.iter().filter_map(|(id, n)| if let NodeKind::Post(post) = &n.kind { Some((id, post)) } else { None })
        };
        let from_outside = |&(id, post): &(NodeId, &Post)| !post.to_self || chart[id].parent != Some(post.to);
        let used: HashSet<_> = posts().filter(from_outside).map(|(_, post)| post.to).collect();
        let mut calls = Digraph::new(chart.nodes.len());
        for (id, post) in posts() {
            self.check_post(id, post);
            if let Some((caller, _)) = chart.actor_around(id).filter(|_| post.call && !post.to_self) {
                calls.link(caller.index(), post.to.index());
            }
        }
        for (id, node) in chart.iter() {
            if let NodeKind::Actor(actor) = &node.kind {
                self.check_actor(id, actor);
                if !used.contains(&id) && !used.contains(&NodeId::ROOT) {
                    let message = format!("nothing sends to `{}`; add a `send` or a `call`, or remove it", node.id);
                    self.report(Code::UnusedActor, node.mark, message);
                }
            } else if let Some((_, actor)) = chart.actor_around(id) {
                self.check_actor_state(id, actor, &hands[id.index()]);
            }
        }
        for cycle in calls.cycles(|_| true) {
            let (first, last) = (NodeId(cycle[0] as u32), NodeId(cycle[cycle.len() - 1] as u32));
            let closes =
                |&state: &NodeId| matches!(&chart[state].kind, NodeKind::Post(post) if post.call && post.to == first);
            let mark = chart[self.states_of(last).find(closes).unwrap_or(last)].mark;
            let route = self.round(&cycle);
            let message = format!("these calls would wait on each other for ever: {route}; make one of them a `send`");
            self.report(Code::ActorCallCycle, mark, message);
        }
        hands
    }

    fn hands(&self) -> Hands<'a> {
        let mut hands: Hands = vec![Vec::new(); self.chart.nodes.len()];
        let receives = self.chart.iter().filter(|(_, node)| matches!(node.kind, NodeKind::Receive));
        let taken = receives.flat_map(|(_, node)| node.on.iter().map(|on| (on.target.node, on.event.as_str())));
        let mut pending: Vec<_> = taken.collect();
        pending.reverse();
        while let Some((id, message)) = pending.pop() {
            let (hand, kind) = (&mut hands[id.index()], &self.chart[id].kind);
            if hand.len() < 2 && !hand.contains(&message) && !matches!(kind, NodeKind::Receive) {
                hand.push(message);
                let keeps = |trigger: &Trigger| !matches!((trigger, kind), (Trigger::Done, NodeKind::Reply(_)));
                pending.extend(
                    self.edges(id).filter(|(trigger, _)| keeps(trigger)).map(|(_, target)| (target.node, message)),
                );
            }
        }
        hands
    }

    fn check_actor(&self, id: NodeId, actor: &Actor) {
        let node = &self.chart[id];
        if actor.pool.is_some_and(|workers| !(1..=MAX_WORKERS).contains(&workers)) {
            self.report(
                Code::InvalidActorPoolConcurrency,
                node.mark,
                format!("a pool has from 1 to {MAX_WORKERS} workers"),
            );
        }
        if actor.protocol.is_empty() {
            self.bend(Code::InvalidProtocol, node.mark, format!("`{}` takes no messages; declare one", node.id));
        }
        let refused = |name: &str| !is_identifier(name) || name == FAILED;
        for Message { name, returns, mark, .. } in &actor.protocol {
            if refused(name) {
                self.report(
                    Code::InvalidProtocolMessage,
                    *mark,
                    format!("`{name}` cannot name a message; {NAME_RULE}"),
                );
            }
            let Returns::Named(replies) = returns else { continue };
            if replies.is_empty() {
                self.report(Code::InvalidReplyContract, *mark, format!("`{name}` has named replies, but names none"));
            }
            for (reply, _) in replies.iter().filter(|(reply, _)| refused(reply)) {
                self.report(Code::InvalidReplyEvent, *mark, format!("`{reply}` cannot name a reply; {NAME_RULE}"));
            }
        }
        if !matches!(self.chart[actor.initial].kind, NodeKind::Receive) {
            let first = self.declared(actor.initial);
            let message =
                format!("an actor starts by waiting for a message, so a `receive` must come first, not {first}");
            self.bend(Code::ActorInitialNotReceive, self.chart[actor.initial].mark, message);
        }
    }

    /// The protocol's entry, or a report that there is none.
    fn message(&self, actor: &'a Actor, name: &str, mark: Mark) -> Option<&'a Message> {
        let message = actor.message(name);
        if message.is_none() && !actor.protocol.is_empty() {
            let known = || actor.protocol.iter().map(|message| message.name.as_str());
            let fix = Some(self.hint(name, known())).filter(|hint| !hint.is_empty());
            let fix = fix.unwrap_or_else(|| format!("; it takes {}", listed(known())));
            self.bend(Code::UnknownProtocolMessage, mark, format!("the actor has no message `{name}`{fix}"));
        }
        message
    }

    fn check_actor_state(&self, id: NodeId, actor: &'a Actor, hand: &[&str]) {
        let node = &self.chart[id];
        for (trigger, target) in self.edges(id) {
            let answers = matches!((trigger, &node.kind), (Trigger::Done, NodeKind::Reply(_)));
            let next = || self.declared(target.node);
            match (answers, matches!(self.chart[target.node].kind, NodeKind::Receive)) {
                (true, false) => {
                    let message =
                        format!("after a `reply` the actor waits, so this must be a `receive`, not {}", next());
                    self.bend(Code::ReplyTargetNotReceive, target.mark, message);
                }
                (false, true) => {
                    let message = format!("this goes to {} with a message unanswered; go through a `reply`", next());
                    self.bend(Code::MissingReply, target.mark, message);
                }
                _ => {}
            }
        }
        match (&node.kind, hand) {
            (NodeKind::Receive, _) => {
                if node.on.is_empty() {
                    let message = format!("{} takes no message; add `MESSAGE => state`", self.declared(id));
                    self.bend(Code::InvalidReceive, node.mark, message);
                }
                for on in node.on.iter().filter(|on| on.event != FAILED) {
                    self.message(actor, &on.event, on.mark);
                }
            }
            (NodeKind::Reply(_), [one, other]) => {
                let message =
                    format!("{} is reached from both `{one}` and `{other}`; give each its own", self.declared(id));
                self.bend(Code::AmbiguousReplyPath, node.mark, message);
            }
            (NodeKind::Reply(answer), [name]) => match actor.message(name) {
                Some(message) if answer.message == *name => self.check_answer(id, answer, message),
                Some(_) => {
                    let message = format!(
                        "{} is reached from `{name}`, so it cannot answer `{}`",
                        self.declared(id),
                        answer.message
                    );
                    self.report(Code::InvalidActorState, node.mark, message);
                }
                None => {}
            },
            _ => {}
        }
    }

    fn check_answer(&self, id: NodeId, answer: &ReplyState, message: &Message) {
        let state = &self.chart[id].id;
        let (code, problem) = match (&message.returns, &answer.event, &answer.output) {
            (Returns::Void, None, None) | (Returns::Single(_), None, Some(_)) => return,
            (Returns::Event(_), Some(_), _) | (Returns::Event(_), _, Some(_)) => return,
            (Returns::Named(all), _, _) if all.is_empty() => return,
            (Returns::Named(all), Some(event), Some(_)) if all.iter().any(|(name, _)| name == event) => return,
            (Returns::Void, ..) => (Code::InvalidVoidReply, format!("has no reply; write `reply {state} => …`")),
            (Returns::Single(_), ..) => {
                (Code::InvalidSingleReply, format!("is answered with one unnamed value: `reply {state} = value => …`"))
            }
            (Returns::Named(all), ..) => {
                let names = listed(all.iter().map(|(name, _)| name.as_str()));
                (Code::InvalidNamedReply, format!("has the replies {names}; give one of them, with its value"))
            }
            (Returns::Event(_), ..) => {
                (Code::InvalidNamedReply, format!("has named replies; give one: `reply {state} = Variant(…) => …`"))
            }
        };
        self.report(code, self.chart[id].mark, format!("`{}` {problem}", message.name));
    }

    fn check_post(&self, id: NodeId, post: &Post) {
        let (chart, node) = (self.chart, &self.chart[id]);
        let refuse = |code, problem: &str| self.bend(code, node.mark, format!("{} {problem}", self.declared(id)));
        let own = chart.actor_around(id).map(|(actor, _)| actor);
        if post.to_self && own.is_none() {
            return refuse(Code::SelfOutsideActor, "is not in an actor, so there is no `self`; name the actor");
        }
        let NodeKind::Actor(actor) = &chart[post.to].kind else { return self.bent.set(true) };
        let owner = chart[post.to].parent.unwrap_or(NodeId::ROOT);
        if post.to_self && own != Some(post.to) {
            return refuse(Code::InvalidActorTarget, "is marked `self` but names another actor");
        } else if post.to_self && post.call {
            return refuse(Code::SelfCallForbidden, "would wait for its own actor, which is busy with it; use `send`");
        } else if !chart.encloses(owner, id) {
            let (actor, owner) = (self.name(post.to), self.declared(owner));
            let problem = format!("is outside {owner}, where `{actor}` lives; declare the actor further out");
            return refuse(Code::ActorScopeViolation, &problem);
        }
        if post.batch {
            let items = match &post.input {
                Expr::Array(items) => Some(items.len()),
                Expr::Const(Const::Json(value)) => Some(value.as_array().map_or(0, <[_]>::len)),
                Expr::Object(_) | Expr::Template(_) => Some(0),
                _ => None,
            };
            if items == Some(0) {
                refuse(Code::EmptyActorBatch, "is a batch, so it needs a list of at least one message");
            }
        }
        if let Some(message) = self.message(actor, &post.message, node.mark).filter(|_| post.call)
            && let Some((code, problem)) = call_fault(node, post, message)
        {
            refuse(code, &problem);
        }
    }
}

/// What is wrong with where a call leads, given the replies that it can get.
fn call_fault(node: &Node, post: &Post, message: &Message) -> Option<(Code, String)> {
    let name = &message.name;
    Some(match (&message.returns, &post.done, node.on.is_empty()) {
        (Returns::Single(_), Some(_), true) => return None,
        (Returns::Void | Returns::Named(_) | Returns::Event(_), ..) if post.batch => {
            (Code::InvalidCallBatchReply, format!("collects one value for each message, which `{name}` does not give"))
        }
        (Returns::Void | Returns::Event(_), Some(_), true) | (Returns::Event(_), None, false) => return None,
        (Returns::Void | Returns::Single(_), _, false) => {
            (Code::InvalidCallTransitions, format!("cannot branch, as `{name}` has no named replies; write `=> state`"))
        }
        (Returns::Void | Returns::Single(_), None, _) => {
            (Code::InvalidCallTarget, "leads nowhere; add `=> state`".into())
        }
        (Returns::Named(_) | Returns::Event(_), Some(_), _) => {
            (Code::InvalidCallTarget, format!("gets named replies to `{name}`; `match` on them in place of `=> state`"))
        }
        (Returns::Event(_), None, true) => {
            (Code::InvalidCallTransitions, format!("must `match` on the replies to `{name}`"))
        }
        (Returns::Named(replies), None, _) => {
            let names = || replies.iter().map(|(name, _)| name.as_str());
            let routed: HashSet<_> = node.on.iter().map(|on| on.event.as_str()).collect();
            if replies.is_empty() || replies.len() == routed.len() && names().all(|name| routed.contains(name)) {
                return None;
            }
            (Code::InvalidCallTransitions, format!("must route exactly the replies to `{name}`: {}", listed(names())))
        }
    })
}

//! The messages that states have sent to actors, and the replies.

use super::{BranchView, Status};
use crate::inspector::error::Result;
use crate::inspector::query::{Page, Query, required};
use hyperchart::log::{ActorFact, Fact, Seq, StatePath};
use hyperchart::machine::StateStatus;
use hyperchart::{Str, Value};
use serde::Serialize;
use std::collections::btree_map::{BTreeMap, Entry};

/// The records that are about each message.
#[derive(Default)]
pub(super) struct MessageIndex {
    messages: Vec<Message>,
    by_id: foldhash::HashMap<Str, usize>,
}

struct Message {
    sent: Seq,
    /// Its place among those that were sent together.
    place: usize,
    sender: StatePath,
    actor: StatePath,
    accepted: Option<Seq>,
    replied: Option<Seq>,
    settled: Option<Seq>,
}

impl MessageIndex {
    pub fn see(&mut self, seq: Seq, fact: &ActorFact) {
        let handling = match fact {
            ActorFact::Enqueued { occurrence, source, messages, .. } => {
                for (place, envelope) in messages.iter().enumerate() {
                    self.by_id.insert(envelope.message_id.clone(), self.messages.len());
                    self.messages.push(Message {
                        sent: seq,
                        place,
                        sender: source.producer_state.clone(),
                        actor: occurrence.clone(),
                        accepted: None,
                        replied: None,
                        settled: None,
                    });
                }
                return;
            }
            ActorFact::Accepted { handling, .. }
            | ActorFact::Replied { handling, .. }
            | ActorFact::Settled { handling } => handling,
            _ => return,
        };
        let Some(&number) = self.by_id.get(&handling.message_id) else { return };
        let message = &mut self.messages[number];
        match fact {
            ActorFact::Accepted { .. } => message.accepted = Some(seq),
            ActorFact::Replied { .. } => message.replied = Some(seq),
            _ => message.settled = Some(seq),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct MessageRow {
    /// The record that sent it.
    seq: Seq,
    name: Str,
    content: Value,
    sender: StatePath,
    actor: StatePath,
    status: Status,
    /// The name of the reply, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_event: Option<Str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Value>,
}

impl BranchView {
    /// The messages that a state has sent or that an actor has been sent, oldest first.
    pub(in crate::inspector) fn messages(&mut self, query: &Query) -> Result<Page<MessageRow>> {
        let state = required(&query.state, "state")?;
        let moment = self.moment(query)?;
        let has_happened = |seq: &Seq| *seq <= moment.at;
        let is_meant =
            |path: &StatePath| path.is_under(state) && query.item.as_ref().is_none_or(|it| path.is_under(it));
        let sent = moment.index.messages.messages.iter().take_while(|message| has_happened(&message.sent));
        let wanted: Vec<_> = sent.filter(|message| is_meant(&message.sender) || is_meant(&message.actor)).collect();

        // One record may hold a batch of thousands.
        let mut facts = BTreeMap::new();
        let page = query.page(&wanted, |message| *message);
        for seq in page.rows.iter().flat_map(|message| [Some(message.sent), message.replied]).flatten() {
            if let Entry::Vacant(unread) = facts.entry(seq) {
                unread.insert(moment.follower.log().record(seq)?.record.fact);
            }
        }
        let actor_fact = |seq: Seq| if let Some(Fact::Actor(fact)) = facts.get(&seq) { Some(&**fact) } else { None };

        let rows = page.rows.iter().filter_map(|message| {
            let ActorFact::Enqueued { messages, .. } = actor_fact(message.sent)? else { return None };
            let envelope = messages.get(message.place)?;
            let replied = message.replied.filter(has_happened);
            let (reply_event, reply) = match replied.and_then(actor_fact) {
                Some(ActorFact::Replied { event, output, .. }) => (event.clone(), output.clone()),
                _ => (None, None),
            };
            let status = match (replied.or(message.settled.filter(has_happened)), message.accepted.filter(has_happened))
            {
                (Some(_), _) => StateStatus::Done,
                _ if moment.machine.outcome().is_some() => StateStatus::Cancelled,
                (None, Some(_)) => StateStatus::Running,
                (None, None) => StateStatus::Idle,
            };
            Some(MessageRow {
                seq: message.sent,
                name: envelope.event.clone(),
                content: envelope.input.clone(),
                sender: message.sender.clone(),
                actor: message.actor.clone(),
                status: moment.status(status),
                reply_event,
                reply,
            })
        });
        Ok(Page { total: page.total, rows: rows.collect() })
    }
}

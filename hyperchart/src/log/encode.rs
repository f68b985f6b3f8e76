//! Lines and records to JSON.

use super::line::Seal;
use super::*;
use hyperchart_model::value::write_json;
use serde::ser::{Error, SerializeMap, SerializeStruct};
use serde::{Serialize, Serializer};

/// How deep a record or a branch's metadata may nest. With its line, it is within `serde_json`'s limit.
const MAX_NESTING: usize = 124;

type Written = Result<(), LogFault>;

impl Line {
    /// Appends the line, with its checksum and its newline. On failure `out` is as it was.
    ///
    /// [`Index::append`] also checks that the line fits its log, and states the version where needed.
    pub fn encode(&self, out: &mut Vec<u8>) -> Written {
        self.encode_sealed(Seal::Checksum, out)
    }

    /// Like [`encode`](Self::encode), for the first line with a checksum, which states the format version.
    pub fn encode_versioned(&self, out: &mut Vec<u8>) -> Written {
        self.encode_sealed(Seal::Version, out)
    }

    pub(super) fn encode_sealed(&self, seal: Seal, out: &mut Vec<u8>) -> Written {
        match self {
            Self::Batch { branch, records, time } => batch(branch, records, *time, seal, usize::MAX, out).map(drop),
            Self::Branch { op, branch, head, metadata, time } => line(*time, seal, out, |out| {
                field(out, r#"{"kind":"branch","op":"#, op)?;
                field(out, r#","branchId":"#, branch)?;
                field(out, r#","headSeqId":"#, head)?;
                metadata.iter().try_for_each(|metadata| nested_field(out, r#","metadata":"#, metadata))
            }),
        }
    }
}

/// Appends `records` as one line, as [`Line::encode`] would.
pub fn encode_batch(branch: &str, records: &[Record], time: Millis, out: &mut Vec<u8>) -> Written {
    batch(branch, records, time, Seal::Checksum, usize::MAX, out).map(drop)
}

/// Appends a line of the first of `records`, ending it once it has `enough` bytes. Says how many it took.
pub(super) fn batch(
    branch: &str,
    records: &[Record],
    time: Millis,
    seal: Seal,
    enough: usize,
    out: &mut Vec<u8>,
) -> Result<usize, LogFault> {
    line(time, seal, out, |out| {
        let start = out.len();
        field(out, r#"{"kind":"record_batch","branchId":"#, branch)?;
        let mut taken = 0;
        for record in records {
            nested_field(out, if taken == 0 { r#","records":["# } else { "," }, &Logged { branch, record })?;
            taken += 1;
            if out.len() - start >= enough && !records.get(taken).is_some_and(|next| follows_at_once(&next.fact)) {
                break;
            }
        }
        field(out, r#"],"headSeqId":"#, &records[..taken].last().ok_or(LogFault::EmptyBatch)?.seq)?;
        Ok(taken)
    })
}

/// Whether a fact may finish what the one before it began, so that a crash must not part them.
fn follows_at_once(fact: &Fact) -> bool {
    match fact {
        Fact::Actor(fact) => {
            matches!(
                **fact,
                ActorFact::Settled { .. } | ActorFact::CallResolved { .. } | ActorFact::BatchResolved { .. }
            )
        }
        Fact::Snapshot(_) => true,
        fact => matches!(fact, Fact::Failed(_) | Fact::Caught(_) | Fact::RetryScheduled { .. }),
    }
}

/// Appends what `begin` writes and the fields that end every line, or else nothing.
fn line<T>(
    time: Millis,
    seal: Seal,
    out: &mut Vec<u8>,
    begin: impl FnOnce(&mut Vec<u8>) -> Result<T, LogFault>,
) -> Result<T, LogFault> {
    let start = out.len();
    let written = begin(out).and_then(|begun| {
        field(out, r#","committedAt":"#, &time)?;
        if seal == Seal::Version {
            field(out, r#","version":"#, &FORMAT_VERSION)?;
        }
        checksum::close_line(out, start);
        if out.len() - start > MAX_LINE_BYTES { Err(LogFault::TooLong) } else { Ok(begun) }
    });
    written.inspect_err(|_| out.truncate(start))
}

fn field<T: Serialize + ?Sized>(out: &mut Vec<u8>, before: &str, value: &T) -> Written {
    out.extend_from_slice(before.as_bytes());
    Ok(write_json(out, value)?)
}

fn nested_field(out: &mut Vec<u8>, before: &str, value: &impl Serialize) -> Written {
    let start = out.len() + before.len();
    field(out, before, value)?;
    if nests_too_deeply(&out[start..]) { Err(LogFault::TooDeep) } else { Ok(()) }
}

fn nests_too_deeply(json: &[u8]) -> bool {
    if memchr::memchr2_iter(b'{', b'[', json).nth(MAX_NESTING).is_none() {
        return false;
    }
    let (mut bytes, mut depth, mut quoted) = (json.iter(), 0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted && depth == MAX_NESTING => return true,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth -= 1,
            _ => {}
        }
    }
    false
}

/// A record with its branch. It serializes as it stands in the log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Logged<'a> {
    /// The branch that it was written on.
    pub branch: &'a str,
    /// The record.
    pub record: &'a Record,
}

/// Writes entries to a map, in order. `"key"; if option` is left out when the option is `None`.
macro_rules! entries {
    ($map:ident: $($key:literal $(: $value:expr)? $(; if $optional:expr)?),*) => {{$(
        $($map.serialize_entry($key, &$value)?;)?
        $(if let Some(value) = $optional {
            $map.serialize_entry($key, &value)?;
        })?
    )*}};
}

impl Serialize for Logged<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Record { seq, parent, time, fact } = self.record;
        let mut map = out.serialize_map(None)?;
        fact_entries(&mut map, fact)?;
        entries!(map: "seqId": seq, "parentId": parent, "branchId": self.branch, "timestamp": time);
        map.end()
    }
}

fn fact_entries<M: SerializeMap>(map: &mut M, fact: &Fact) -> Result<(), M::Error> {
    match fact {
        Fact::Args { args } => entries!(map: "type": "args", "args": args),
        Fact::ArgsChanged { args } => entries!(map: "type": "args_changed", "args": args),
        Fact::Snapshot(snapshot) => {
            entries!(map: "type": "snapshot");
            let fields = crate::Value::encode(snapshot).map_err(Error::custom)?;
            for (key, value) in fields.as_object().into_iter().flat_map(|fields| fields.iter()) {
                map.serialize_entry(key, value)?;
            }
        }
        Fact::Spawned { path, instances } => entries!(map: "type": "spawned", "path": path, "instances": instances),
        Fact::Invoked { action, definition } => {
            entries!(map: "type": "state_action", "kind": "invoke", "actionUid": action, "definition"; if definition);
        }
        Fact::Completed { action, event, artifacts } => {
            entries!(map: "type": "state_action", "kind": "complete", "actionUid": action, "event": event);
            entries!(map: "artifacts"; if ByPath::unless_empty(artifacts));
        }
        Fact::Validated { action, event, guard, verdict, artifacts } => {
            entries!(map: "type": "state_action", "kind": "validated", "actionUid": action, "event": event);
            entries!(map: "guard": guard, "outcome": verdict, "artifacts"; if ByPath::unless_empty(artifacts));
        }
        Fact::TimerFired { action } => {
            entries!(map: "type": "state_action", "kind": "timer_fired", "actionUid": action)
        }
        Fact::Computed(computed) => {
            let Computed { state, choice, values, definition } = &**computed;
            entries!(map: "type": "computed", "state": state);
            if let Some(Choice { cause, arm, target }) = choice {
                entries!(map: "trigger": cause.to_string(), "arm": arm, "target": target);
            }
            entries!(map: "values"; if (!values.is_empty()).then_some(values), "definition"; if definition);
        }
        Fact::Failed(Failure { origin, error }) => {
            entries!(map: "type": "failure_intent", "origin": origin, "error": error);
        }
        Fact::Caught(Failure { origin, error }) => {
            entries!(map: "type": "failure_caught", "origin": origin, "error": error);
        }
        Fact::RetryScheduled { failure: Failure { origin, error }, at, parked } => {
            entries!(map: "type": "retry_scheduled", "origin": origin, "error": error, "retryAt": at);
            entries!(map: "parked"; if parked.then_some(true));
        }
        Fact::Reopened => entries!(map: "type": "run_retried"),
        Fact::Session { action, session } => {
            entries!(map: "type": "agent_session", "actionUid": action, "session": session);
        }
        Fact::Usage { usage, .. } if !usage.cost_usd.is_finite() => {
            return Err(Error::custom(format_args!("a cost of {} cannot be stored as JSON", usage.cost_usd)));
        }
        Fact::Usage { action, usage } => entries!(map: "type": "agent_usage", "actionUid": action, "usage": usage),
        Fact::SignalReceived { signal, sender } => {
            let Signal { name, payload, subject, id, arrived_at } = &**signal;
            entries!(map: "type": "signal_received", "name": name, "payload"; if payload, "subject"; if subject);
            entries!(map: "id"; if id, "arrivedAt": arrived_at, "sender"; if sender);
        }
        Fact::SignalTaken { state, name, subject } => {
            entries!(map: "type": "signal_taken", "state": state, "name": name, "subject"; if subject);
        }
        Fact::Actor(fact) => actor_entries(map, fact)?,
        Fact::SessionRef { fields } => {
            entries!(map: "type": "session_ref");
            fields.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        }
    }
    Ok(())
}

fn actor_entries<M: SerializeMap>(map: &mut M, fact: &ActorFact) -> Result<(), M::Error> {
    let begin_message = |map: &mut M, kind: &str, Handling { occurrence, message_id, .. }: &Handling| {
        entries!(map: "type": "actor_message", "kind": kind, "occurrence": occurrence, "messageId": message_id);
        Ok::<(), M::Error>(())
    };
    match fact {
        ActorFact::Created { declaration, occurrence, generation, owner, input, definition } => {
            entries!(map: "type": "actor_created", "declaration": declaration, "occurrence": occurrence);
            entries!(map: "generation": generation, "owner"; if owner, "input": input, "definition"; if definition);
        }
        ActorFact::Enqueued { occurrence, generation, source, messages } => {
            entries!(map: "type": "actor_messages_enqueued", "occurrence": occurrence, "generation": generation);
            entries!(map: "source": source, "messages": messages);
        }
        ActorFact::Accepted { handling, receive_state } => {
            begin_message(map, "accepted", handling)?;
            entries!(map: "receiveState": receive_state, "workerIndex"; if handling.worker);
        }
        ActorFact::Replied { handling, message, event, output, schema } => {
            begin_message(map, "replied", handling)?;
            entries!(map: "message": message, "workerIndex"; if handling.worker);
            entries!(map: "replyEvent"; if event, "output"; if output, "schema"; if schema);
        }
        ActorFact::Settled { handling } => {
            begin_message(map, "settled", handling)?;
            entries!(map: "workerIndex"; if handling.worker);
        }
        ActorFact::CallResolved { call_id, caller, message_id, event, output } => {
            entries!(map: "type": "actor_call_resolved", "callId": call_id, "callerState": caller);
            entries!(map: "messageId": message_id, "replyEvent"; if event, "output"; if output);
        }
        ActorFact::BatchResolved { call_id, caller, message_ids } => {
            entries!(map: "type": "actor_batch_call_resolved", "callId": call_id, "callerState": caller);
            entries!(map: "messageIds": message_ids);
        }
        ActorFact::Closing { occurrence } => {
            entries!(map: "type": "actor_scope", "kind": "closing", "occurrence": occurrence);
        }
        ActorFact::Stopped { occurrence } => {
            entries!(map: "type": "actor_scope", "kind": "stopped", "occurrence": occurrence);
        }
    }
    Ok(())
}

struct ByPath<'a>(&'a Pins);

impl<'a> ByPath<'a> {
    fn unless_empty(pins: &'a Pins) -> Option<Self> {
        (!pins.is_empty()).then_some(Self(pins))
    }
}

impl Serialize for ByPath<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(path, pin)| (path, pin)))
    }
}

impl Serialize for ActionUid {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_struct("ActionUid", 3)?;
        fields.serialize_field("chart", &self.chart)?;
        fields.serialize_field("state", &self.state)?;
        fields.serialize_field("action", &self.kind)?;
        fields.end()
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self::Rejected { reason: Some(reason) } = self else { return out.serialize_bool(*self == Self::Accepted) };
        let mut map = out.serialize_map(Some(2))?;
        entries!(map: "ok": false, "reason": reason);
        map.end()
    }
}

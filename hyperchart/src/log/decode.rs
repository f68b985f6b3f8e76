//! JSON to lines and records.
//!
//! The fields of the common records are read in place; those of the others pass through a [`Value`].

use super::line::Seal;
use super::*;
use crate::{Object, Str, Value};
use hyperchart_model::chart::ActionKind;
use hyperchart_model::value::ValueError;
use serde::de::{DeserializeOwned, DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::borrow::Cow;
use std::fmt;

/// Decodes one line, which has no space around it.
pub(super) fn line(json: &str) -> Result<(Line, Seal), LogFault> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    // Another version may differ in any way, so it explains any other fault.
    current_line(json).map_err(|fault| match serde_json::from_str(json) {
        Ok(Versioned { version }) if version != FORMAT_VERSION => LogFault::UnknownVersion(version),
        _ => fault,
    })
}

fn current_line(json: &str) -> Result<(Line, Seal), LogFault> {
    let malformed = |problem: &str| LogFault::Malformed(problem.into());
    let has_checksum = checksum::verify(json)?;
    let LineFields { kind, op, branch, records, head, metadata, time, version } = serde_json::from_str(json)?;
    let seal = match (version, has_checksum) {
        (None, false) => Seal::None,
        (None, true) => Seal::Checksum,
        (Some(FORMAT_VERSION), true) => Seal::Version,
        (Some(FORMAT_VERSION), false) => return Err(LogFault::NoChecksum),
        (Some(other), _) => return Err(LogFault::UnknownVersion(other)),
    };
    let line = match kind {
        LineKind::Branch => {
            Line::Branch { op: op.ok_or_else(|| malformed("missing field `op`"))?, branch, head, metadata, time }
        }
        LineKind::RecordBatch => match records.list.last() {
            None => return Err(LogFault::EmptyBatch),
            Some(last) if head != Some(last.seq) => return Err(malformed("`headSeqId` is not its last record")),
            Some(_) if records.branch != branch => return Err(malformed(MIXED_BRANCHES)),
            Some(_) => Line::Batch { branch, records: records.list, time },
        },
    };
    Ok((line, seal))
}

const MIXED_BRANCHES: &str = "a record's `branchId` is not that of its line";

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct LineFields {
    kind: LineKind,
    op: Option<BranchOp>,
    #[serde(rename = "branchId")]
    branch: Str,
    #[serde(default)]
    records: Records,
    #[serde(rename = "headSeqId", deserialize_with = "Option::deserialize")]
    head: Option<Seq>,
    metadata: Option<Object>,
    #[serde(rename = "committedAt")]
    time: Millis,
    version: Option<u64>,
}

#[derive(Deserialize)]
#[serde(variant_identifier, rename_all = "snake_case")]
enum LineKind {
    Branch,
    RecordBatch,
}

/// A batch's records, and the branch that they all name.
#[derive(Default)]
struct Records {
    list: Vec<Record>,
    branch: Str,
}

impl<'de> Deserialize<'de> for Records {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_seq(Self { list: Vec::with_capacity(2), branch: Str::default() })
    }
}

impl<'de> Visitor<'de> for Records {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut source: A) -> Result<Self, A::Error> {
        while source.next_element_seed(NextRecord(&mut self))?.is_some() {}
        Ok(self)
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Key {
    Type,
    Kind,
    ActionUid,
    Event,
    SeqId,
    ParentId,
    BranchId,
    Timestamp,
    Other(Str),
}

/// Text that is only compared, and so is not copied.
#[derive(Default, Deserialize)]
struct Word<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads a record onto the end of its batch.
struct NextRecord<'a>(&'a mut Records);

impl<'de> DeserializeSeed<'de> for NextRecord<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for NextRecord<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        let (mut name, mut kind, mut fields) = (None::<Word>, Word::default(), Fields::default());
        let (mut seq, mut parent, mut branch, mut time) = (None, None, None::<Word>, None);
        while let Some(key) = source.next_key()? {
            match key {
                Key::Type => name = Some(source.next_value()?),
                Key::Kind => kind = source.next_value()?,
                Key::ActionUid => fields.action = Some(source.next_value()?),
                Key::Event => fields.event = Some(source.next_value()?),
                Key::SeqId => seq = Some(source.next_value()?),
                Key::ParentId => parent = Some(source.next_value()?),
                Key::BranchId => branch = Some(source.next_value()?),
                Key::Timestamp => time = Some(source.next_value()?),
                Key::Other(key) => fields.others.push((key, source.next_value()?)),
            }
        }
        let missing = A::Error::missing_field;
        let Word(branch) = branch.ok_or_else(|| missing("branchId"))?;
        if self.0.list.is_empty() {
            self.0.branch = Str::new(&branch);
        } else if self.0.branch != *branch {
            return Err(Error::custom(MIXED_BRANCHES));
        }
        self.0.list.push(Record {
            seq: seq.ok_or_else(|| missing("seqId"))?,
            parent: parent.ok_or_else(|| missing("parentId"))?,
            time: time.ok_or_else(|| missing("timestamp"))?,
            fact: fields.fact(&name.ok_or_else(|| missing("type"))?.0, &kind.0).map_err(Error::custom)?,
        });
        Ok(())
    }
}

impl<'de> Deserialize<'de> for ActionUid {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Uid<'a> {
            chart: Str,
            state: StatePath,
            #[serde(borrow)]
            action: Cow<'a, str>,
        }
        let Uid { chart, state, action } = Uid::deserialize(source)?;
        let unknown = || Error::custom(format_args!("unknown kind of action {action:?}"));
        Ok(Self { chart, state, kind: ActionKind::from_name(&action).ok_or_else(unknown)? })
    }
}

/// A record's own fields.
#[derive(Default)]
struct Fields {
    action: Option<ActionUid>,
    event: Option<Event>,
    others: Vec<(Str, Value)>,
}

type Taken<T> = Result<T, ValueError>;

impl Fields {
    fn fact(&mut self, name: &str, kind: &str) -> Taken<Fact> {
        Ok(match (name, kind) {
            ("state_action", "invoke") => Fact::Invoked { action: self.action()?, definition: self.any("definition") },
            ("state_action", "complete") => {
                Fact::Completed { action: self.action()?, event: self.event()?, artifacts: self.pins()? }
            }
            ("state_action", "validated") => Fact::Validated {
                action: self.action()?,
                event: self.event()?,
                guard: self.value("guard")?,
                verdict: self.verdict()?,
                artifacts: self.pins()?,
            },
            ("state_action", "timer_fired") => Fact::TimerFired { action: self.action()? },
            ("computed", _) => Fact::Computed(Box::new(Computed {
                state: self.typed("state")?,
                choice: self.choice()?,
                values: self.any("values").map(|values| into_object(values, "values")).transpose()?.unwrap_or_default(),
                definition: self.any("definition"),
            })),
            ("args", _) => Fact::Args { args: self.object("args")? },
            ("args_changed", _) => Fact::ArgsChanged { args: self.object("args")? },
            ("snapshot", _) => Fact::Snapshot(Box::new(Value::object(std::mem::take(&mut self.others)).decode()?)),
            ("spawned", _) => Fact::Spawned { path: self.typed("path")?, instances: self.object("instances")? },
            ("failure_intent", _) => Fact::Failed(self.failure()?),
            ("failure_caught", _) => Fact::Caught(self.failure()?),
            ("retry_scheduled", _) => Fact::RetryScheduled {
                failure: self.failure()?,
                at: self.typed("retryAt")?,
                parked: self.optional("parked")?.unwrap_or(false),
            },
            ("run_retried", _) => Fact::Reopened,
            ("agent_session", _) => Fact::Session { action: self.action()?, session: self.value("session")? },
            ("agent_usage", _) => Fact::Usage { action: self.action()?, usage: self.typed("usage")? },
            ("signal_received", _) => Fact::SignalReceived {
                signal: Box::new(Signal {
                    name: self.typed("name")?,
                    payload: self.any("payload"),
                    subject: self.optional("subject")?,
                    id: self.optional("id")?,
                    arrived_at: self.typed("arrivedAt")?,
                }),
                sender: self.optional("sender")?,
            },
            ("signal_taken", _) => Fact::SignalTaken {
                state: self.typed("state")?,
                name: self.typed("name")?,
                subject: self.optional("subject")?,
            },
            ("session_ref", _) => {
                let action = self.action.as_ref().map(Value::encode).transpose()?;
                self.others.extend(action.map(|action| ("actionUid".into(), action)));
                Fact::SessionRef { fields: std::mem::take(&mut self.others).into() }
            }
            _ => Fact::Actor(Box::new(self.actor_fact(name, kind)?)),
        })
    }

    fn actor_fact(&mut self, name: &str, kind: &str) -> Taken<ActorFact> {
        Ok(match (name, kind) {
            ("actor_created", _) => ActorFact::Created {
                declaration: self.typed("declaration")?,
                occurrence: self.typed("occurrence")?,
                generation: self.typed("generation")?,
                owner: self.optional("owner")?,
                input: self.value("input")?,
                definition: self.any("definition"),
            },
            ("actor_messages_enqueued", _) => ActorFact::Enqueued {
                occurrence: self.typed("occurrence")?,
                generation: self.typed("generation")?,
                source: self.typed("source")?,
                messages: self.typed("messages")?,
            },
            ("actor_message", "accepted") => {
                ActorFact::Accepted { handling: self.handling()?, receive_state: self.typed("receiveState")? }
            }
            ("actor_message", "replied") => ActorFact::Replied {
                handling: self.handling()?,
                message: self.typed("message")?,
                event: self.optional("replyEvent")?,
                output: self.any("output"),
                schema: self.any("schema"),
            },
            ("actor_message", "settled") => ActorFact::Settled { handling: self.handling()? },
            ("actor_call_resolved", _) => ActorFact::CallResolved {
                call_id: self.typed("callId")?,
                caller: self.typed("callerState")?,
                message_id: self.typed("messageId")?,
                event: self.optional("replyEvent")?,
                output: self.any("output"),
            },
            ("actor_batch_call_resolved", _) => ActorFact::BatchResolved {
                call_id: self.typed("callId")?,
                caller: self.typed("callerState")?,
                message_ids: self.typed("messageIds")?,
            },
            ("actor_scope", "closing") => ActorFact::Closing { occurrence: self.typed("occurrence")? },
            ("actor_scope", "stopped") => ActorFact::Stopped { occurrence: self.typed("occurrence")? },
            (_, "") => return Err(ValueError::new(format_args!("unknown record type {name:?}"))),
            _ => return Err(ValueError::new(format_args!("unknown record type {name:?} of kind {kind:?}"))),
        })
    }

    fn any(&mut self, key: &str) -> Option<Value> {
        self.others.iter_mut().rfind(|(name, _)| name == key).map(|(_, value)| std::mem::take(value))
    }

    fn value(&mut self, key: &'static str) -> Taken<Value> {
        self.any(key).ok_or_else(|| Error::missing_field(key))
    }

    fn object(&mut self, key: &'static str) -> Taken<Object> {
        into_object(self.value(key)?, key)
    }

    fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Taken<Option<T>> {
        self.any(key).map_or(Ok(None), |value| value.decode().map_err(|error| error.in_field(key)))
    }

    fn typed<T: DeserializeOwned>(&mut self, key: &'static str) -> Taken<T> {
        self.optional(key)?.ok_or_else(|| Error::missing_field(key))
    }

    fn action(&mut self) -> Taken<ActionUid> {
        self.action.take().ok_or_else(|| Error::missing_field("actionUid"))
    }

    fn event(&mut self) -> Taken<Event> {
        self.event.take().ok_or_else(|| Error::missing_field("event"))
    }

    fn pins(&mut self) -> Taken<Pins> {
        let Some(pins) = self.any("artifacts") else { return Ok(Pins::new()) };
        into_object(pins, "artifacts")?.iter().map(|(path, pin)| Ok((path.clone(), pin.decode()?))).collect()
    }

    fn verdict(&mut self) -> Taken<Verdict> {
        match self.value("outcome")? {
            Value::Bool(true) => Ok(Verdict::Accepted),
            Value::Bool(false) => Ok(Verdict::Rejected { reason: None }),
            outcome if outcome.get("ok") == Some(&false.into()) => {
                Ok(Verdict::Rejected { reason: outcome.get("reason").map_or(Ok(None), Value::decode)? })
            }
            _ => Err(ValueError::new("expected true, false or {ok: false, reason}").in_field("outcome")),
        }
    }

    fn choice(&mut self) -> Taken<Option<Choice>> {
        let Some(trigger) = self.optional::<Str>("trigger")? else { return Ok(None) };
        let cause =
            Cause::parse(&trigger).ok_or_else(|| ValueError::new(format_args!("unknown trigger {trigger:?}")))?;
        Ok(Some(Choice { cause, arm: self.typed("arm")?, target: self.typed("target")? }))
    }

    fn failure(&mut self) -> Taken<Failure> {
        Ok(Failure { origin: self.typed("origin")?, error: self.value("error")? })
    }

    fn handling(&mut self) -> Taken<Handling> {
        Ok(Handling {
            occurrence: self.typed("occurrence")?,
            message_id: self.typed("messageId")?,
            worker: self.optional("workerIndex")?,
        })
    }
}

fn into_object(value: Value, key: &str) -> Taken<Object> {
    match value {
        Value::Object(object) => Ok(object),
        other => Err(ValueError::new(format_args!("expected an object, found {}", other.kind())).in_field(key)),
    }
}

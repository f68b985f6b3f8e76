//! The facts that a log holds.

use super::{Computed, Snapshot, StatePath};
use crate::{Object, Str, Value};
use hyperchart_model::chart::ActionKind;
use serde::{Deserialize, Serialize};

/// A record's number. Records count from 1 across all branches, with no gaps.
pub type Seq = u64;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// A fact, with its place in history. Its branch is that of the line that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its number.
    pub seq: Seq,
    /// The record before it in its branch's history.
    pub parent: Option<Seq>,
    /// When it was written.
    pub time: Millis,
    /// What happened.
    pub fact: Fact,
}

/// Something that happened. Each variant names its `type` (and `kind`) in the log.
///
/// A definition is a copy of part of the chart. It is present the first time in a branch's history
/// and whenever it has changed since.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// `args`: the run began.
    Args {
        /// The arguments, with defaults applied.
        args: Object,
    },
    /// `args_changed`: a fork or a rewind gave some arguments other values.
    ArgsChanged {
        /// Those arguments.
        args: Object,
    },
    /// `snapshot`: how a checkout's files stood.
    Snapshot(Box<Snapshot>),
    /// `spawned`: a map got its items.
    Spawned {
        /// The map.
        path: StatePath,
        /// The items by key, in the order in which they start.
        instances: Object,
    },
    /// `state_action` `invoke`: a visit to an action state began.
    Invoked {
        /// The action.
        action: ActionUid,
        /// The action's definition.
        definition: Option<Value>,
    },
    /// `state_action` `complete`: an action answered. If it has a guard, this is only a claim.
    Completed {
        /// The action.
        action: ActionUid,
        /// Its answer.
        event: Event,
        /// The files that it left.
        artifacts: Pins,
    },
    /// `state_action` `validated`: a guard gave its verdict.
    Validated {
        /// The guarded action.
        action: ActionUid,
        /// The claim that it judged.
        event: Event,
        /// The guard's definition.
        guard: Value,
        /// What it said.
        verdict: Verdict,
        /// The files that the guard itself left.
        artifacts: Pins,
    },
    /// `state_action` `timer_fired`: an action's deadline passed.
    TimerFired {
        /// The action.
        action: ActionUid,
    },
    /// `computed`: a state's conditions, or its values in braces, were evaluated.
    Computed(Box<Computed>),
    /// `failure_intent`: the run failed.
    Failed(Failure),
    /// `failure_caught`: a `catch` took a failure, or an item dropped out of a race.
    Caught(Failure),
    /// `retry_scheduled`: an action failed and will run again in the same visit.
    RetryScheduled {
        /// What went wrong.
        failure: Failure,
        /// `retryAt`: the time of the next attempt.
        at: Millis,
        /// Whether it only waits out a rate limit or a quota, which uses up no attempt.
        parked: bool,
    },
    /// `run_retried`: a person cleared the run's failure.
    Reopened,
    /// `agent_session`: an agent's conversation is about to begin.
    Session {
        /// The action.
        action: ActionUid,
        /// What its driver needs to pick the conversation up again.
        session: Value,
    },
    /// `agent_usage`: an agent spent tokens.
    Usage {
        /// The action.
        action: ActionUid,
        /// What it spent since its last such record.
        usage: Usage,
    },
    /// `signal_received`: a signal came, and is kept until a state takes it.
    SignalReceived {
        /// The signal.
        signal: Box<Signal>,
        /// The `send` state that sent it; absent if it came from outside.
        sender: Option<StatePath>,
    },
    /// `signal_taken`: a `wait` or a container took the oldest kept signal with this name and subject.
    SignalTaken {
        /// The state.
        state: StatePath,
        /// The signal's name.
        name: Str,
        /// The signal's subject.
        subject: Option<Str>,
    },
    /// One of the `actor_*` records.
    Actor(Box<ActorFact>),
    /// `session_ref`: a pointer to a transcript, found only in runs of TypeScript Hyperchart.
    SessionRef {
        /// The record's own fields.
        fields: Object,
    },
}

impl Fact {
    /// The state or actor that the fact is about.
    pub fn state(&self) -> Option<&StatePath> {
        match self {
            Self::Spawned { path: state, .. } | Self::SignalTaken { state, .. } => Some(state),
            Self::SignalReceived { sender, .. } => sender.as_ref(),
            Self::Failed(failure) | Self::Caught(failure) | Self::RetryScheduled { failure, .. } => {
                Some(&failure.origin)
            }
            Self::Computed(computed) => Some(&computed.state),
            Self::Actor(fact) => Some(fact.state()),
            Self::Snapshot(snapshot) => snapshot.state.as_ref(),
            _ => self.action().map(|action| &action.state),
        }
    }

    /// The action that the fact is about.
    pub fn action(&self) -> Option<&ActionUid> {
        match self {
            Self::Invoked { action, .. }
            | Self::Completed { action, .. }
            | Self::Validated { action, .. }
            | Self::TimerFired { action }
            | Self::Session { action, .. }
            | Self::Usage { action, .. } => Some(action),
            _ => None,
        }
    }
}

/// One instance of an action state.
#[derive(Clone, Debug, PartialEq)]
pub struct ActionUid {
    /// The id of the run's chart.
    pub chart: Str,
    /// The instance.
    pub state: StatePath,
    /// Who does it.
    pub kind: ActionKind,
}

/// An action's answer: `{type, output?}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Picks the transition.
    #[serde(rename = "type")]
    pub name: Str,
    /// An absent output and a `null` one are different things.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

impl Event {
    /// An event called `name`.
    pub fn new(name: impl Into<Str>, output: Option<Value>) -> Self {
        Self { name: name.into(), output }
    }

    /// The event as `{type, output?}`.
    pub fn to_value(&self) -> Value {
        let name = (Str::new_static("type"), self.name.clone().into());
        Value::Object(match self.output.clone() {
            Some(output) => [name, (Str::new_static("output"), output)].into(),
            None => [name].into(),
        })
    }

    /// Reads an object with a string `type`, dropping any field but `output`.
    pub fn from_value(value: &Value) -> Option<Self> {
        Some(Self::new(value.get("type")?.as_str()?, value.get("output").cloned()))
    }
}

/// For `#[serde(default, deserialize_with)]`: keeps a `null` apart from an absent field.
pub fn present<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(source).map(Some)
}

/// News for a run, which a `wait` or a container takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signal {
    /// The name that the chart declares it under.
    pub name: Str,
    /// Its value, if it carries one.
    pub payload: Option<Value>,
    /// What it is about, for a `wait` with `for:`.
    pub subject: Option<Str>,
    /// Tells a repeat from a new signal.
    pub id: Option<Str>,
    /// When it reached the run's store, which may be long before it is recorded. This is what beats a deadline.
    pub arrived_at: Millis,
}

/// Files by their path in the working directory.
pub type Pins = Vec<(Str, Pin)>;

/// The content of a file at the moment that it was claimed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Pin {
    /// Its SHA-256, in lowercase hex.
    pub hash: Str,
    /// Its length in bytes.
    pub size: u64,
    /// Its permission bits, if it is executable or not everyone may read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
    /// Where the file really was, relative to the working directory, if its path went through a link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Str>,
}

impl Pin {
    /// The pin of an ordinary file.
    pub fn new(hash: impl Into<Str>, size: u64) -> Self {
        Self { hash: hash.into(), size, mode: None, target: None }
    }
}

/// What a guard said: `true`, `false` or `{ok: false, reason}`.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The claim stands.
    Accepted,
    /// The action must try again.
    Rejected {
        /// Why, if the guard said.
        reason: Option<Str>,
    },
}

/// Something went wrong at a state.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Failure {
    /// The state.
    pub origin: StatePath,
    /// Text or, for a script, `{code, signal, stderr}`.
    pub error: Value,
}

impl Failure {
    /// The error as a person would read it.
    pub fn message(&self) -> String {
        let field = |name| self.error.get(name).filter(|value| **value != Value::Null).map(Value::to_text);
        let ending = match (field("code"), field("signal"), field("stderr")) {
            (Some(code), _, Some(_)) => format!("exited with code {code}"),
            (_, Some(signal), Some(_)) => format!("was ended by {signal}"),
            _ => return self.error.to_text(),
        };
        match field("stderr").unwrap_or_default().trim() {
            "" => format!("the script {ending}"),
            stderr => format!("the script {ending}: {stderr}"),
        }
    }
}

/// Tokens and money that agents spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// Tokens sent, cached ones aside.
    pub input_tokens: u64,
    /// Tokens received.
    pub output_tokens: u64,
    /// Tokens read from or written to the provider's cache.
    pub cache_tokens: u64,
    /// The cost of the calls that reported one.
    pub cost_usd: f64,
    /// Calls that reported no cost.
    pub unpriced_calls: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_tokens = self.cache_tokens.saturating_add(more.cache_tokens);
        self.cost_usd += more.cost_usd;
        self.unpriced_calls = self.unpriced_calls.saturating_add(more.unpriced_calls);
    }
}

/// Something that happened to an actor. An occurrence is one life of one placement.
#[derive(Clone, Debug, PartialEq)]
pub enum ActorFact {
    /// `actor_created`.
    Created {
        /// The placement's template path.
        declaration: Str,
        /// The new occurrence.
        occurrence: StatePath,
        /// Counts the placement's occurrences from 1.
        generation: u32,
        /// The owner's instance; absent for the chart itself.
        owner: Option<StatePath>,
        /// What it was created with.
        input: Value,
        /// The actor's definition.
        definition: Option<Value>,
    },
    /// `actor_messages_enqueued`.
    Enqueued {
        /// The receiver.
        occurrence: StatePath,
        /// The receiver's generation.
        generation: u32,
        /// The sender.
        source: Sender,
        /// What it sent, in order.
        messages: Vec<Envelope>,
    },
    /// `actor_message` `accepted`: a worker took the head of the mailbox.
    Accepted {
        /// The message.
        handling: Handling,
        /// The state that took it.
        receive_state: StatePath,
    },
    /// `actor_message` `replied`.
    Replied {
        /// The message.
        handling: Handling,
        /// The message's name.
        message: Str,
        /// `replyEvent`: the reply's name.
        event: Option<Str>,
        /// The reply's value.
        output: Option<Value>,
        /// The definition of the reply's type.
        schema: Option<Value>,
    },
    /// `actor_message` `settled`: the worker is free again.
    Settled {
        /// The message.
        handling: Handling,
    },
    /// `actor_call_resolved`: a caller got its reply.
    CallResolved {
        /// The call.
        call_id: Str,
        /// `callerState`.
        caller: StatePath,
        /// The message that it sent.
        message_id: Str,
        /// `replyEvent`: the reply's name.
        event: Option<Str>,
        /// The reply's value.
        output: Option<Value>,
    },
    /// `actor_batch_call_resolved`: a caller got all its replies.
    BatchResolved {
        /// The call.
        call_id: Str,
        /// `callerState`.
        caller: StatePath,
        /// The messages that it sent.
        message_ids: Vec<Str>,
    },
    /// `actor_scope` `closing`: the owner is done, and the mailbox drains.
    Closing {
        /// The actor.
        occurrence: StatePath,
    },
    /// `actor_scope` `stopped`.
    Stopped {
        /// The actor.
        occurrence: StatePath,
    },
}

impl ActorFact {
    /// The sender or caller, or else the actor.
    pub fn state(&self) -> &StatePath {
        match self {
            Self::Created { occurrence, .. } | Self::Closing { occurrence } | Self::Stopped { occurrence } => {
                occurrence
            }
            Self::Enqueued { source, .. } => &source.producer_state,
            Self::Accepted { handling, .. } | Self::Replied { handling, .. } | Self::Settled { handling } => {
                &handling.occurrence
            }
            Self::CallResolved { caller, .. } | Self::BatchResolved { caller, .. } => caller,
        }
    }
}

/// A message in a worker's hands.
#[derive(Clone, Debug, PartialEq)]
pub struct Handling {
    /// The actor.
    pub occurrence: StatePath,
    /// The message.
    pub message_id: Str,
    /// `workerIndex`, in a pool.
    pub worker: Option<u32>,
}

/// The state that enqueued some messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sender {
    /// The state.
    pub producer_state: StatePath,
    /// `send`, `sendBatch`, `call` or `callBatch`.
    pub kind: Str,
    /// The state's definition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<Value>,
    /// The receiver's template path.
    pub target_declaration: Str,
    /// The message's name.
    pub event: Str,
    /// The definition of the message's type; present whenever `definition` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// `<sender>:message:<visit>:<index>`.
    pub message_id: Str,
    /// Its name.
    pub event: Str,
    /// Its content.
    pub input: Value,
    /// The sender.
    pub producer_state: StatePath,
    /// Counts the sender's enqueues from 1.
    pub producer_visit: u32,
    /// `<sender>:call:<visit>`, if the sender waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<Str>,
    /// Its place in its batch.
    pub batch_index: u32,
}

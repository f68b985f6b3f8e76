//! Work that the machine hands to its host.

use super::contract::Contract;
use super::eval::{dotted, select};
use super::program::{Program, Site};
use super::tree::Inst;
use crate::log::{CheckoutId, Event, Millis, Pin, Pins, Seq, StatePath, present};
use crate::{Str, Value};
use hyperchart_model::chart::{Const, Step};
use hyperchart_model::value::ValueError;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One start of an action or a guard. A report under an id that has been cancelled changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId {
    pub(super) serial: u64,
    pub(super) inst: Inst,
}

/// An action or a guard to run. It dereferences to its [`JobSpec`].
#[derive(Clone)]
pub struct Job {
    /// What to do, and where.
    pub spec: JobSpec,
    /// What it must deliver.
    pub contract: Contract,
}

impl Job {
    /// The job that `spec` describes, in any process that has the chart. `None` if `program` is another chart.
    pub fn from_spec(spec: JobSpec, program: &Arc<Program>) -> Option<Self> {
        let JobId { inst, .. } = spec.id;
        let action = program.has(inst.site).then(|| program.node(inst.site).action())??;
        let guard = spec.claim.as_ref().map(|claim| claim.guard);
        let contract = Contract { program: program.clone(), site: inst.site, guard };
        guard.is_none_or(|guard| guard < action.guards.len()).then_some(Self { spec, contract })
    }

    /// For a merge: the jobs that judge the merged tree, in order. The host runs them as part of the merge, and does
    /// not report on them.
    pub fn merge_guards(&self) -> Vec<Self> {
        let WorkSpec::Merge(merge) = &self.work else { return Vec::new() };
        merge.guards.iter().filter_map(|guard| Self::from_spec(guard.clone(), &self.contract.program)).collect()
    }
}

impl std::ops::Deref for Job {
    type Target = JobSpec;

    fn deref(&self) -> &JobSpec {
        &self.spec
    }
}

/// All that a job is to do, with every template rendered. It is plain data, so it can be sent to another machine.
/// What few jobs have is boxed, to keep it small.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobSpec {
    /// What to report under.
    pub id: JobId,
    /// The action state's instance.
    pub state: StatePath,
    /// The record that began this visit.
    pub invoke: Seq,
    /// The record that asked for this attempt: the invoke, a rejection or a retry. It numbers a gate.
    pub attempt: Seq,
    /// The record since which its artifacts must have been written: the invoke, or the one after its last failure.
    pub fresh_since: Seq,
    /// When its time runs out.
    pub deadline: Option<Millis>,
    /// Counts the state's visits from 1.
    pub visit: u32,
    /// What to do.
    pub work: WorkSpec,
    /// The own checkouts around it, outermost first. It works in the last or, with none, in the branch's directory.
    pub checkouts: Vec<CheckoutSpec>,
    /// The path of each artifact that the contract's task declares.
    pub artifacts: Vec<Str>,
    /// What this history last pinned at those paths.
    pub last_pins: Pins,
    /// The pinned files that the work names, to restore if they are missing.
    pub needs: Pins,
    /// For a guard: what it judges.
    pub claim: Option<Box<Claim>>,
    /// The last rejection in this visit.
    pub rejection: Option<Box<Rejection>>,
    /// Why the attempt before this one ended, if it failed or was parked.
    pub backoff: Option<Box<Backoff>>,
}

impl JobSpec {
    /// Where it works.
    pub fn checkout(&self) -> CheckoutId {
        self.checkouts.last().map(|spec| spec.id.clone()).unwrap_or_default()
    }
}

/// An own checkout, with all that is needed to make it from its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckoutSpec {
    /// Which it is.
    pub id: CheckoutId,
    /// The program that prepares its directory, then its arguments; empty if there is none.
    pub setup: Vec<String>,
    /// The patterns of the files that must stay as its parent has them.
    pub protect: Vec<Str>,
}

/// What a job is to do. Settings that need no rendering are in [`Contract::task`].
#[derive(Clone, Serialize, Deserialize)]
pub enum WorkSpec {
    /// For a coding agent.
    Agent {
        /// The task; absent if the definition says it all.
        task: Option<String>,
        /// Paths, and content selected from files.
        reads: Vec<Operand>,
        /// What the state says of who is to do it.
        choices: Box<AgentChoices>,
        /// The message that continues an earlier visit's conversation.
        resume: Option<String>,
        /// The state's latest conversation, from this visit or an earlier one.
        session: Option<Box<Session>>,
    },
    /// For a program.
    Script {
        /// The program and its arguments.
        run: Vec<String>,
        /// Variables to add.
        env: Vec<(Str, Operand)>,
        /// Its standard input.
        stdin: Option<String>,
    },
    /// For a person.
    User {
        /// The question.
        prompt: String,
    },
    /// For a Rust function.
    Function {
        /// Its arguments.
        args: Vec<Operand>,
    },
    /// For the host itself.
    Merge(Box<MergeSpec>),
}

/// An agent state's settings that may come from the chart's values. Each is absent where the state leaves it open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentChoices {
    /// The model.
    pub model: Option<Str>,
    /// The thinking level.
    pub thinking: Option<Str>,
    /// The agent client.
    pub client: Option<Str>,
}

/// A merge whose turn has come. Its answer is a [`Merge`](crate::Merge).
#[derive(Clone, Serialize, Deserialize)]
pub struct MergeSpec {
    /// The checkout to take, last, after those around it.
    pub source: Vec<CheckoutSpec>,
    /// The checkout to land in, in the same way; empty for the branch's own directory.
    pub target: Vec<CheckoutSpec>,
    /// Whether the source is an item of a finished map, which goes on no further.
    pub takes_item: bool,
    /// How the changes are committed.
    pub commit: MergeCommit,
    /// See [`Job::merge_guards`].
    pub guards: Vec<JobSpec>,
}

/// How a merge's changes arrive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MergeCommit {
    /// Uncommitted.
    Uncommitted,
    /// As one commit with this message.
    One(String),
    /// As the commits that were made in the checkout.
    Each,
}

/// A value, or a file's content that the host must fetch.
#[derive(Clone, Serialize, Deserialize)]
pub enum Operand {
    /// Ready to use.
    Value(Value),
    /// From `read(…)`.
    Read(Box<Read>),
    /// From `changed(…)`.
    Changed(Box<Changed>),
}

/// The paths that a patch changes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Changed {
    /// The path of that patch, which is among the job's [exports](super::Machine::exports_for).
    pub patch: Str,
    #[serde(with = "steps")]
    pub(super) steps: Vec<Step>,
}

impl Changed {
    /// The selected part of the changed `paths`: all of them, or how many there are.
    pub fn select(&self, paths: &[String]) -> Result<Value, ValueError> {
        let paths: Value = paths.iter().map(|path| Value::from(path.as_str())).collect();
        select(&paths, &self.steps, None).map_err(ValueError::new)
    }
}

/// Part of an artifact's content.
#[derive(Clone, Serialize, Deserialize)]
pub struct Read {
    /// The artifact's path.
    pub path: Str,
    /// Its accepted content; absent only if the artifact was declared after it was made.
    pub pin: Option<Pin>,
    pub(super) producer: Site,
    pub(super) index: usize,
    #[serde(with = "steps")]
    pub(super) steps: Vec<Step>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub(super) or: Option<Value>,
}

impl Read {
    /// The way into the content, such as `tags.0`; empty for all of it.
    pub fn field(&self) -> String {
        dotted(&self.steps)
    }

    /// The part of the file's `content` that the job with the contract `reader` selects, once that has been checked against its shape.
    pub fn select(&self, content: &Value, reader: &Contract) -> Result<Value, ValueError> {
        let artifact =
            reader.program.node(self.producer).action().and_then(|action| action.artifacts().nth(self.index));
        let content = match artifact.and_then(|artifact| artifact.shape.as_ref()) {
            Some(shape) => reader.program.fit(shape, content)?,
            None => content.clone(),
        };
        select(&content, &self.steps, self.or.clone().map(Const::Json).as_ref()).map_err(ValueError::new)
    }
}

/// A completion that waits for its guard.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    /// The action's answer.
    pub event: Event,
    /// The files that it left, and those of the guards that have accepted it.
    pub artifacts: Pins,
    /// The place of the guard whose turn it is among the state's, from 0.
    pub guard: usize,
}

/// A guard's refusal of a claim.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejection {
    /// Rejections so far in this visit.
    pub count: u32,
    /// Why, if the guard said.
    pub reason: Option<Str>,
    /// Whether an agent should start a new conversation.
    pub restart: bool,
    /// The verdict's record.
    pub at: Seq,
}

/// A wait before the next attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    /// Failed attempts so far.
    pub failures: u32,
    /// When the next attempt is due.
    pub until: Millis,
    /// What went wrong.
    pub error: Str,
    /// Whether it only waits out a rate limit or a quota.
    pub parked: bool,
}

/// An agent's conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    /// What its driver recorded.
    pub value: Value,
    /// That record.
    pub at: Seq,
}

/// The steps of a selector in JSON: `"key"`, `{"optional": "key"}`, the keys to leave out, or `null` to stay in place.
mod steps {
    use crate::{Str, Value};
    use hyperchart_model::chart::Step;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(steps: &[Step], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(steps.iter().map(|step| match step {
            Step::Field(key) => key.clone().into(),
            Step::Optional(key) => Value::object([("optional", key.clone().into())]),
            Step::Without(keys) => keys.iter().cloned().map(Value::from).collect(),
            Step::Inline => Value::Null,
        }))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Step>, D::Error> {
        let key = |value: &Value| Str::from(value.to_text());
        let step = |value: &Value| match (value, value.get("optional")) {
            (Value::Null, _) => Step::Inline,
            (Value::Array(keys), _) => Step::Without(keys.iter().map(key).collect()),
            (_, Some(optional)) => Step::Optional(key(optional)),
            _ => Step::Field(key(value)),
        };
        Ok(Vec::<Value>::deserialize(source)?.iter().map(step).collect())
    }
}

//! What a run tells its clients: events as it goes, questions for a person, and how it ended.

use hyperchart::log::{CheckoutId, Record, Seq, StatePath};
use hyperchart::machine::{Job, Machine, WorkSpec};
use hyperchart::model::chart::Work;
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Something that happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RunEvent {
    /// The log holds a new fact, and it is synced.
    Fact {
        /// Its branch.
        branch: Str,
        /// The fact.
        record: Record,
    },
    /// A question waits for a person.
    Gate(Box<Gate>),
    /// What an agent is doing now, in a line.
    Activity {
        /// Its branch.
        branch: Str,
        /// Its state.
        state: StatePath,
        /// The line. It is the agent's own text.
        text: String,
    },
    /// A `final` with a notice was reached inside a container or an inner chart.
    Notice {
        /// Its branch.
        branch: Str,
        /// The `final`.
        state: StatePath,
        /// What it tells the person.
        notice: hyperchart::machine::Notice,
    },
    /// Something about a step that is worth knowing and is no fact of the run, such as a process that had to be ended.
    Warning {
        /// Its branch.
        branch: Str,
        /// The step's state.
        state: StatePath,
        /// What happened.
        text: String,
    },
    /// In a dry run, one of a state's [replies](crate::Replies) does not fit, so it is passed over.
    ReplyRefused {
        /// Its branch.
        branch: Str,
        /// The state.
        state: StatePath,
        /// What is wrong with the reply.
        reason: String,
    },
    /// The runner has begun to stop.
    Stopping,
}

/// Where a runner left a branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stand {
    /// It reached a `final` state.
    Complete,
    /// It failed.
    Failed,
    /// It can only wait, and the runner was told not to.
    Waiting,
    /// It was stopped: by a person, or for this reason.
    Stopped(Option<String>),
}

/// A branch, as its runner left it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Ending {
    /// The branch.
    pub branch: Str,
    /// Where it was left.
    pub stand: Stand,
    /// Its state.
    pub machine: Machine,
    /// Where it works.
    pub work_dir: PathBuf,
    /// What the whole run has spent, on every branch.
    pub spent: hyperchart::log::Usage,
}

impl std::fmt::Debug for Ending {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = out.debug_struct("Ending");
        fields
            .field("branch", &self.branch)
            .field("stand", &self.stand)
            .field("failure", &self.machine.failure())
            .finish()
    }
}

/// A question that waits for a person. This is also its `request.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    /// The run.
    pub run_id: String,
    /// The branch.
    pub branch_id: Str,
    /// The gate's number.
    pub seq_id: Seq,
    /// The state that asks.
    pub state: StatePath,
    /// The question.
    pub prompt: String,
    /// The answers that it takes, the suggested ones first.
    pub choices: Vec<Choice>,
    /// Files that are pinned with the answer, for the person to edit first.
    pub artifacts: Vec<Str>,
    /// Why a guard turned the last answer down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Str>,
    /// The own checkout that those files are in, if any. [`Run::checkouts`](crate::Run::checkouts) says where it is.
    #[serde(default, skip_serializing_if = "CheckoutId::is_root")]
    pub checkout: CheckoutId,
    /// The paths of the patches that the question names, to show with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Str>,
}

/// One way to answer a gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Choice {
    /// The event.
    pub event: Str,
    /// The JSON Schema of the output that must go with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
}

impl Gate {
    /// The question that `job` puts.
    pub(crate) fn new(run_id: &str, branch: &Str, job: &Job) -> Self {
        let suggested = if let Work::User(user) = &job.contract.task().work { &user.options[..] } else { &[] };
        let mut events = job.contract.events();
        events.sort_by_key(|event| suggested.iter().position(|option| option == event).unwrap_or(usize::MAX));
        Self {
            run_id: run_id.into(),
            branch_id: branch.clone(),
            seq_id: job.attempt,
            state: job.state.clone(),
            prompt: if let WorkSpec::User { prompt } = &job.work { prompt.clone() } else { String::new() },
            choices: events
                .into_iter()
                .map(|event| Choice { schema: job.contract.output_schema(&event), event })
                .collect(),
            artifacts: job.artifacts.clone(),
            checkout: job.checkout(),
            patches: job.patches(),
            rejection: job
                .rejection
                .as_ref()
                .map(|last| last.reason.clone().unwrap_or("the guard gave no reason".into())),
        }
    }
}

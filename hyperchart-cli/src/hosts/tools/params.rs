//! What each tool takes. Doc comments become the descriptions that a model reads.

use super::Refusal;
use hyperchart::log::{MAIN, Seq, present};
use hyperchart::schemars::JsonSchema;
use hyperchart::{Object, Value, schemars};
use serde::Deserialize;

fn main_branch() -> String {
    MAIN.into()
}

/// Declares a tool's parameters, which are in camel case and admit no others.
macro_rules! params {
    ($($item:item)*) => {$(
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}

params! {
    pub(crate) struct List {}

    pub(crate) struct Inspect {
        /// A chart's name in the project, a chart program, or a chart.json
        pub chart_path: String,
    }

    pub(crate) struct RunInspect {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The branch
        #[serde(default = "main_branch")]
        pub branch_id: String,
    }

    pub(crate) struct Branches {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
    }

    pub(crate) struct Stop {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: Option<String>,
        /// Stop every run of this project instead
        #[serde(default)]
        pub all: bool,
    }

    pub(crate) struct Start {
        /// A chart's name in the project, a chart program, or a chart.json
        pub chart_path: Option<String>,
        /// The id or directory of a run to resume
        #[serde(alias = "runId")]
        pub run_dir: Option<String>,
        /// The branch to resume; by default, main
        pub branch_id: Option<String>,
        /// Several branches to resume together
        #[serde(default)]
        pub branch_ids: Vec<String>,
        /// A new run's arguments, by name
        #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
        pub args: Option<Value>,
        /// Start at most one run of the chart with this key; `key:KEY` then names the run
        pub key: Option<String>,
        /// The model, for states and agent definitions that name none
        pub default_model: Option<String>,
        /// The coding agent that does the chart's agent states: claude, codex, pi, opencode or gemini
        pub agent: Option<String>,
        /// Stop, resumably, once agents have spent this many dollars
        pub budget_usd: Option<f64>,
        /// Have a new run work in a checkout of its own, and leave the person's directory alone until apply
        pub checkout: Option<Checkout>,
        /// A file of canned answers for agent and user states, for a dry run
        pub replies: Option<String>,
        /// Return only when the run asks something, ends or stops
        #[serde(default)]
        pub wait: bool,
    }

    pub(crate) struct Retry {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The branch
        #[serde(default = "main_branch")]
        pub branch_id: String,
        /// Return only when the run asks something, ends or stops
        #[serde(default)]
        pub wait: bool,
    }

    pub(crate) struct Respond {
        /// The gate's run
        #[serde(alias = "runDir")]
        pub run_id: String,
        /// The gate's branch
        pub branch_id: Option<String>,
        /// The gate's number
        pub seq_id: Seq,
        /// The event that the person chose
        pub event: String,
        /// What goes with that event, if its choice has a schema
        #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<serde_json::Value>")]
        pub output: Option<Value>,
        /// Return only when the run asks something, ends or stops
        #[serde(default)]
        pub wait: bool,
    }

    pub(crate) struct Signal {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The branch
        #[serde(default = "main_branch")]
        pub branch_id: String,
        /// The signal, as the chart declares it
        pub name: String,
        /// The signal's payload, if it has a schema
        #[schemars(with = "Option<serde_json::Value>")]
        pub data: Option<Value>,
        /// What the signal is about, if the state that waits names a subject
        #[serde(alias = "for")]
        pub subject: Option<String>,
        /// Sending a signal with the same id again changes nothing
        pub id: Option<String>,
        /// Return only when the run asks something, ends or stops
        #[serde(default)]
        pub wait: bool,
    }

    pub(crate) struct Steer {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The branch
        #[serde(default = "main_branch")]
        pub branch_id: String,
        /// The agent's actionKey from run_inspect, or its state
        pub action_key: String,
        /// What to tell the agent
        pub message: String,
    }

    pub(crate) struct Fork {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The last record that the new branch shares with its source
        pub from_seq_id: Option<Seq>,
        /// In place of fromSeqId: begin before the first record of this state
        pub state: Option<String>,
        /// Arguments that have other values on the new branch
        #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
        pub args: Option<Value>,
        /// The new branch's name
        pub branch_id: String,
        /// The branch that it is taken from
        pub source_branch_id: Option<String>,
        /// Why, for the record
        pub reason: Option<String>,
    }

    pub(crate) struct Rewind {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The branch
        #[serde(default = "main_branch")]
        pub branch_id: String,
        /// Go back to the first record of this state
        pub state: Option<String>,
        /// Go back to this record
        pub seq_id: Option<Seq>,
        /// Go back only as far as the edited chart needs
        pub to: Option<Target>,
        /// Whether to stop before that record (the default) or after it
        pub mode: Option<Mode>,
        /// Arguments that have other values from there on
        #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
        pub args: Option<Value>,
        /// Leave every file and commit as it is
        #[serde(default)]
        pub keep_files: bool,
        /// Only list the files, commits, items and spending that it would drop
        #[serde(default)]
        pub dry_run: bool,
        /// Resume the run afterwards
        #[serde(default)]
        pub start: bool,
    }

    pub(crate) struct Diff {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The branch
        #[serde(default = "main_branch")]
        pub branch_id: String,
        /// Only what the last visit to this state, container or item changed
        pub state: Option<String>,
        /// What had been changed as of this record
        pub seq_id: Option<Seq>,
        /// Show how the files differ from those of this branch
        pub against: Option<String>,
        /// Only this file or folder, counted from the repository's root
        pub path: Option<String>,
    }

    pub(crate) struct Apply {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: String,
        /// The branch
        #[serde(default = "main_branch")]
        pub branch_id: String,
    }

    pub(crate) struct View {
        /// The run's id or directory
        #[serde(alias = "runId")]
        pub run_dir: Option<String>,
        /// The branch
        pub branch_id: Option<String>,
        /// A chart to show instead of a run
        pub chart_path: Option<String>,
        /// Whether to open a browser; by default, yes
        pub open: Option<bool>,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Target {
    Compatible,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Before,
    After,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Checkout {
    Own,
}

/// The chart's arguments in a tool's `args`.
pub(super) fn chart_args(args: Option<&Value>) -> Result<Object, Refusal> {
    let Some(args) = args else { return Ok(Object::default()) };
    let refusal = || Refusal::new("args must be an object", "Give each argument under its name, and call again.");
    unquoted(args).as_ref().unwrap_or(args).as_object().cloned().ok_or_else(refusal)
}

/// Models often send JSON as a string.
pub(super) fn unquoted(value: &Value) -> Option<Value> {
    value.as_str()?.parse().ok()
}

//! What each tool takes. Doc comments become the descriptions that a model reads.

use hyperchart::log::{MAIN, Seq, present};
use hyperchart::schemars::JsonSchema;
use hyperchart::{Value, schemars};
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
        /// The model, for states and agent definitions that name none
        pub default_model: Option<String>,
        /// The coding agent that does the chart's agent states: claude or pi
        pub agent: Option<String>,
        /// Stop, resumably, once agents have spent this many dollars
        pub budget_usd: Option<f64>,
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
        pub from_seq_id: Seq,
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
        /// Resume the run afterwards
        #[serde(default)]
        pub start: bool,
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

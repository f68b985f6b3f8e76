//! The small JSON files beside a run's log.

use super::Run;
use crate::agents::AgentConfig;
use crate::store::Durability;
use crate::{Error, Options, Replies, Result, text};
use hyperchart::log::Millis;
use hyperchart::machine::Outcome;
use hyperchart::model::value::ValueError;
use hyperchart::{Object, Str, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Where each document is kept in a run.
pub(crate) mod names {
    use crate::workspace::safe_dir_name;
    use hyperchart::log::{Seq, StatePath};

    pub const META: &str = "meta.json";
    pub const CHART: &str = "chart.json";
    pub const STATUS: &str = "status.json";
    pub const CONFIG: &str = "runner.config.json";
    pub const RUNNER_STDOUT: &str = "runner.stdout.log";
    pub const RUNNER_STDERR: &str = "runner.stderr.log";
    pub const MOVING: &str = "moving.json";
    pub const REVISIONS: &str = "chart-revisions";
    pub const REPLIES: &str = "sessions/replies.json";
    pub const DISPLACED: &str = "artifact_store/displaced.jsonl";
    /// Each new line has the runner look for steering, a request to stop, and the answer to the gate that it numbers.
    pub const DOORBELL: &str = "user-interactions/.doorbell";
    pub const STOP: &str = "user-interactions/.stop";

    /// A note on where a branch has worked.
    pub fn place(branch: &str, note: &str) -> String {
        format!("artifact_store/places/{}/{note}", safe_dir_name(branch))
    }

    pub fn interactions(branch: &str) -> String {
        format!("user-interactions/{}", safe_dir_name(branch))
    }

    /// A file about the gate, or the ending, at record `seq`.
    pub fn interaction(branch: &str, seq: Seq, file: &str) -> String {
        format!("{}/{seq}/{file}", interactions(branch))
    }

    /// The folder for the output of one visit to an action.
    pub fn visit(branch: &str, state: &StatePath, invoke: Seq) -> String {
        format!("sessions/{}/{}/{invoke}", safe_dir_name(branch), safe_dir_name(state.as_str()))
    }
}

/// `meta.json`: where a run came from. A run that is only a chart and a log has none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    /// The run's id.
    pub run_id: Option<String>,
    /// Its chart's id.
    pub chart_id: Option<Str>,
    /// When it was started.
    #[serde(rename = "startedAt")]
    pub started: Option<Millis>,
    /// A copy of its arguments, unless they are large.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Object>,
    /// Where `main` works.
    pub work_dir: Option<PathBuf>,
    /// Whether the chart is compiled, so that only its own program may run it.
    pub compiled: bool,
    /// That program, if it has our command line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<PathBuf>,
    /// The `chart.json` or the program that the run was last offered, whether or not it fitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_source: Option<PathBuf>,
    /// The directory of the chart's crate or file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_dir: Option<PathBuf>,
    /// Who is told of its gates and its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

/// `runner.config.json`: the choices that a run keeps from one start to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Config {
    /// Whether canned replies stand in for agents, so that a dry run stays one.
    pub replies: bool,
    pub agents: AgentConfig,
}

/// How a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    /// A runner has it, and has not begun.
    Starting,
    /// A runner is driving it, or waiting with it.
    Running,
    /// It reached a `final` state.
    Complete,
    /// It failed.
    Failed,
    /// Its runner is ending its actions.
    Stopping,
    /// It is left to workers, and has none now.
    Waiting,
    /// It is unfinished, and has no runner.
    #[default]
    Stopped,
    /// Its files cannot be read. Only listings say this.
    Damaged,
}

impl RunState {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Complete => "complete",
            Self::Failed => "failed",
            Self::Stopping => "stopping",
            Self::Waiting => "waiting",
            Self::Stopped => "stopped",
            Self::Damaged => "damaged",
        }
    }

    /// How a branch stands that has no runner.
    pub(crate) fn at_rest(outcome: Option<Outcome>) -> Self {
        match outcome {
            Some(Outcome::Complete) => Self::Complete,
            Some(Outcome::Failed) => Self::Failed,
            None => Self::Stopped,
        }
    }

    /// Whether it goes on unless it is stopped: a runner has it, or it is left to workers.
    pub fn is_under_way(self) -> bool {
        self.is_live() || self == Self::Waiting
    }

    /// Whether a runner has it.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Stopping)
    }
}

/// `status.json`: what the last runner said of itself. Only the lock says whether it is still alive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunnerStatus {
    /// Always 2.
    pub version: u32,
    /// The run's id.
    pub run_id: String,
    /// How the run stood.
    pub state: RunState,
    /// The runner's process.
    pub pid: u32,
    /// The runner's machine.
    pub host: String,
    /// When the runner last showed that it was alive.
    pub heartbeat_at: Millis,
    /// The branches that it is driving.
    pub branch_ids: Vec<Str>,
    /// Every branch that it has driven.
    pub driven_branch_ids: Vec<Str>,
    /// Why it stopped, unless a person asked it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A document's bytes.
pub(crate) fn document(content: &impl Serialize) -> Result<Vec<u8>> {
    let value = Value::encode(content).map_err(Error::invalid("a path or a setting"))?;
    Ok(format!("{value:#}\n").into_bytes())
}

impl Run {
    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.store.get(name, 0)?.map(|bytes| self.parse(name, &bytes)).transpose()
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, name: &str, bytes: &[u8]) -> Result<T> {
        let decoded = text::decode_json(bytes).map_err(ValueError::new).and_then(|json| json.decode());
        decoded.map_err(|error| Error::Invalid { what: format!("{name} of run {}", self.id()), error })
    }

    pub(crate) fn write(&self, name: &str, content: &impl Serialize, durability: Durability) -> Result<()> {
        Ok(self.store.put(name, &document(content)?, durability)?)
    }

    /// Where the run came from.
    pub fn meta(&self) -> Result<Meta> {
        Ok(self.read(names::META)?.unwrap_or_default())
    }

    /// The choices that it keeps from one start to the next, with which another run would be like it.
    pub fn kept_options(&self) -> Result<Options> {
        let config: Config = self.read(names::CONFIG)?.unwrap_or_default();
        let replies = if config.replies { self.replies()? } else { None };
        Ok(Options { work_dir: self.meta()?.work_dir, replies, agent: config.agents.into(), ..Options::default() })
    }

    /// The canned replies that it was last given.
    pub(crate) fn replies(&self) -> Result<Option<Replies>> {
        self.read(names::REPLIES)?.map(|json| Replies::from_json(&json, names::REPLIES)).transpose()
    }

    /// What its last runner said of itself. That file is not synced, so one that cannot be read counts as none.
    pub fn runner_status(&self) -> Option<RunnerStatus> {
        self.read(names::STATUS).ok().flatten()
    }

    /// The documents that one visit to an action left: the output or transcript of each attempt.
    pub fn visit_files(&self, branch: &str, state: &hyperchart::log::StatePath, invoke: u64) -> Result<Vec<String>> {
        let folder = names::visit(branch, state, invoke);
        Ok(self.store.list(&folder)?.into_iter().map(|file| format!("{folder}/{file}")).collect())
    }
}

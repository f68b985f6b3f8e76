//! `sessions/progress.json`: what each agent is doing now.

use crate::store::{Documents, layout};
use crate::stored::JsonDocuments;
use hyperchart::Str;
use hyperchart::log::{Millis, Seq, StatePath, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(super) const PROGRESS: &str = "sessions/progress.json";

/// The agents that are at work, and those that ended last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// Always 1.
    pub version: u32,
    /// When it was written.
    pub updated_at: Millis,
    /// The sessions by [`SessionProgress::key`].
    pub sessions: BTreeMap<String, SessionProgress>,
    /// How many tool calls have been denied on each branch, in sessions that are no longer listed too.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub denials: BTreeMap<Str, u64>,
}

impl Progress {
    /// The sessions that are at work.
    pub fn live(&self) -> impl Iterator<Item = &SessionProgress> {
        self.sessions.values().filter(|session| session.status.is_live())
    }
}

/// How an agent's work on one visit stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum SessionStatus {
    /// Its client is starting.
    #[default]
    Starting,
    /// It is at work.
    Running,
    /// It waits out a rate limit or a quota, with no client running.
    Waiting,
    /// Its `finish` was taken. A guard may still send it back.
    Completed,
    /// It failed.
    Failed,
    /// It was stopped, or its runner died.
    Cancelled,
}

impl SessionStatus {
    /// Whether it can be steered.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Starting | Self::Running)
    }
}

/// An agent's work on one visit, over all its attempts. The text is short, and is the agent's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct SessionProgress {
    /// `<chart>:<state>:agent`.
    pub action_key: String,
    /// The state's instance.
    pub state: StatePath,
    /// Its branch.
    pub branch_id: Str,
    /// The record that began the visit.
    pub invoke_seq_id: Seq,
    /// Counts the state's visits from 1.
    pub visit: u32,
    /// The agent definition, or `default`.
    pub action_name: String,
    /// `claude`, `pi`, or another driver's name.
    pub client: String,
    /// How it stands.
    pub status: SessionStatus,
    /// When its first attempt began.
    pub started_at: Millis,
    /// When it last did anything. Its transcript has not changed since.
    pub last_activity_at: Millis,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Millis>,
    /// The model, unless it is the client's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The thinking level, unless it is the client's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<String>,
    /// The tools, unless they are the driver's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// The prompts that it was sent.
    pub turn_count: u64,
    /// The tools that it called.
    pub tool_count: u64,
    /// The calls that a rule, a hook or the sandbox denied.
    pub denial_count: u64,
    /// The tokens that it sent and received.
    pub token_count: u64,
    /// What it spent.
    pub usage: Usage,
    /// The tool that is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_tool: Option<String>,
    /// The start of that tool's input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_tool_args: Option<String>,
    /// When that tool started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_tool_started_at: Option<Millis>,
    /// The end of what the model is saying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_text: Option<String>,
    /// The end of what the model is thinking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_reasoning: Option<String>,
    /// The start of what it said last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_message: Option<String>,
    /// Why it failed, or waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl SessionProgress {
    /// `<branchId>:<actionKey>:invoke:<seqId>`.
    pub fn key(&self) -> String {
        format!("{}:{}:invoke:{}", self.branch_id, self.action_key, self.invoke_seq_id)
    }

    /// What it is doing, in one short line that is safe to print.
    pub fn activity(&self) -> String {
        let last_line = |text: &str| text.lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned);
        let tool = self
            .current_tool
            .as_ref()
            .map(|tool| format!("{tool} {}", self.current_tool_args.as_deref().unwrap_or("")));
        let doing = tool
            .or_else(|| self.error.clone())
            .or_else(|| last_line(self.current_text.as_ref()?))
            .or_else(|| self.current_reasoning.as_ref().map(|_| "thinking".into()))
            .or_else(|| last_line(self.last_message.as_ref()?))
            .unwrap_or_else(|| if self.status == SessionStatus::Starting { "starting" } else { "working" }.into());
        crate::text::printable(&doing).split_whitespace().collect::<Vec<_>>().join(" ").chars().take(160).collect()
    }

    /// Notes that nothing is going on any more.
    pub(super) fn end(&mut self, status: SessionStatus, time: Millis) {
        (self.status, self.completed_at) = (status, Some(time));
        (self.current_tool, self.current_tool_args, self.current_tool_started_at) = (None, None, None);
        (self.current_text, self.current_reasoning) = (None, None);
    }
}

/// Where a visit's last progress stays after it has left `progress.json`.
pub(super) fn summary_name(branch: &str, state: &StatePath, invoke: Seq) -> String {
    format!("{}/session.json", layout::visit(branch, state, invoke))
}

impl Progress {
    /// What the last runner wrote. The file is not synced, so one that cannot be read counts as none.
    pub(crate) fn read(documents: &dyn Documents) -> Self {
        Self { version: 1, ..documents.read(PROGRESS).ok().flatten().unwrap_or_default() }
    }

    /// The same, once that runner has let go or died.
    pub(crate) fn abandoned(mut self) -> Self {
        for session in self.sessions.values_mut().filter(|session| session.status.is_live()) {
            session.end(SessionStatus::Cancelled, session.last_activity_at);
        }
        self
    }
}

impl SessionProgress {
    /// How the last attempt at a visit ended, if one has.
    pub(crate) fn read(documents: &dyn Documents, branch: &str, state: &StatePath, invoke: Seq) -> Option<Self> {
        documents.read(&summary_name(branch, state, invoke)).ok().flatten()
    }
}

//! The one transcript format, and reading it.
//!
//! A visit's transcript is a folder of short JSON Lines files, each named after its first entry, so
//! reading the newest entries costs the same however long it is. A tool call is written when it starts
//! and again, to the same file, when it ends; the later line wins. An entry with long text is shortened
//! there, and kept whole in a file of its own.

use crate::error::Result;
use crate::store::{Documents, layout};
use crate::stored::JsonDocuments;
use hyperchart::log::{Millis, Seq, StatePath};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One thing that was said or done in an agent's conversation. Its text is the agent's own: never trust it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its place in the visit's transcript, from 0.
    pub index: u64,
    /// When it began.
    pub time: Millis,
    /// The record that asked for the attempt that it belongs to.
    pub attempt: Seq,
    /// What it is.
    pub kind: EntryKind,
    /// What was said; for a tool call, its input as JSON.
    pub text: String,
    /// The rest of a tool call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
    /// Whether text has been left out, which [`Run::transcript_entry`](crate::Run::transcript_entry) gives.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shortened: bool,
}

/// Who an [`Entry`] comes from, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    /// From the runner: the task, a guard's feedback, a reminder, or a request to go on.
    Prompt,
    /// From a person, while the agent was at work.
    Steer,
    /// The model's words.
    Text,
    /// The model's reasoning.
    Thinking,
    /// A tool call and its result.
    Tool,
    /// About the conversation and not part of it: a retry, a crash, a failure.
    Notice,
}

/// A call of a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct ToolUse {
    /// The tool.
    pub name: String,
    /// What it gave back; absent while it runs, or if the runner died meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Whether it failed or was refused.
    pub is_error: bool,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Millis>,
}

/// Consecutive entries of a visit's transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Transcript {
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
    /// What to pass as `before` for the entries that precede these, if there are any.
    pub earlier: Option<u64>,
}

/// Where one visit's transcript is kept.
#[derive(Clone)]
pub(crate) struct TranscriptFiles(String);

impl TranscriptFiles {
    pub fn of(branch: &str, state: &StatePath, invoke: Seq) -> Self {
        Self(format!("{}/transcript", layout::visit(branch, state, invoke)))
    }

    pub fn segment(&self, first: u64) -> String {
        format!("{}/{first:08}.jsonl", self.0)
    }

    pub fn whole(&self, index: u64) -> String {
        format!("{}/whole/{index}.json", self.0)
    }

    /// Up to `limit` entries that come just before `before`, or else the newest.
    pub fn read(&self, documents: &dyn Documents, limit: usize, before: Option<u64>) -> Result<Transcript> {
        let (files, before) = (documents.list(&self.0)?, before.unwrap_or(u64::MAX));
        let segments = files.iter().filter_map(|file| file.strip_suffix(".jsonl")?.parse::<u64>().ok());
        let mut found = BTreeMap::new();
        for first in segments.rev().filter(|first| *first < before) {
            if found.len() >= limit {
                break;
            }
            let entries = documents.read_lines::<Entry>(&self.segment(first))?.into_iter();
            found.extend(entries.filter(|entry| entry.index < before).map(|entry| (entry.index, entry)));
        }
        let surplus = found.len().saturating_sub(limit);
        let entries: Vec<_> = found.into_values().skip(surplus).collect();
        Ok(Transcript { earlier: entries.first().map(|first| first.index).filter(|index| *index > 0), entries })
    }
    /// One entry, with nothing left out.
    pub fn entry(&self, documents: &dyn Documents, index: u64) -> Result<Option<Entry>> {
        let last = self.read(documents, 1, Some(index.saturating_add(1)))?.entries.pop();
        match last.filter(|entry| entry.index == index) {
            Some(entry) if entry.shortened => Ok(documents.read(&self.whole(index))?.or(Some(entry))),
            entry => Ok(entry),
        }
    }
}

//! All that the agent of one state has said and done, over all its visits.

use super::Run;
use crate::agents::Entry;
use crate::error::{Error, Result};
use crate::history::Log;
use crate::text;
use hyperchart::Str;
use hyperchart::log::{Fact, Record, Seq, StatePath};
use hyperchart::model::chart::ActionKind;
use serde::Serialize;
use std::collections::BTreeSet;

/// One visit to an `agent` state.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentVisit {
    /// The state's instance.
    pub state: StatePath,
    /// The record that began it.
    pub invoke: Seq,
    /// The branch that has its transcript, which for work that a fork inherited is the one that did it.
    pub branch: Str,
}

impl Run {
    /// The visits, oldest first, that `branch` has made to the one agent that `target` means: a state's instance
    /// (`fix#parse.edit`), or a state or container in which only one agent has worked (`fix.edit`).
    pub fn agent_visits(&self, branch: &str, target: &str) -> Result<Vec<AgentVisit>> {
        let mut log = self.log();
        let note_visit = |visits: &mut Vec<(StatePath, Seq)>, record: &Record| {
            if let Fact::Invoked { action, .. } = &record.fact
                && action.kind == ActionKind::Agent
            {
                visits.push((action.state.clone(), record.seq));
            }
        };
        let all = log.fold(branch, None, Vec::new, note_visit)?;
        let meant: Vec<_> = all.iter().filter(|(state, _)| state.is_under(target)).collect();
        let states: BTreeSet<_> = meant.iter().map(|(state, _)| state.as_str()).collect();
        if states.len() == 1 {
            return meant.into_iter().map(|(state, invoke)| self.agent_visit(&log, branch, state, *invoke)).collect();
        }
        let is_ambiguous = !states.is_empty();
        let choices = if is_ambiguous { states } else { all.iter().map(|(state, _)| state.as_str()).collect() };
        Err(Error::NoAgent { target: target.into(), is_ambiguous, choices: text::first_few(choices, 20) })
    }

    fn agent_visit(&self, log: &Log, branch: &str, state: &StatePath, invoke: Seq) -> Result<AgentVisit> {
        // A fork does again a visit that was under way where it was taken.
        let is_own = !self.transcript(branch, state, invoke, 1, None)?.entries.is_empty();
        let branch = if is_own { branch.into() } else { log.record(invoke)?.branch };
        Ok(AgentVisit { state: state.clone(), invoke, branch })
    }

    /// The entries of a visit's transcript from number `first` on, with nothing left out.
    pub fn transcript_from(&self, visit: &AgentVisit, first: u64) -> Result<Vec<Entry>> {
        let AgentVisit { branch, state, invoke } = visit;
        let mut entries = self.transcript(branch, state, *invoke, 20, None)?.entries;
        if let Some(oldest) = entries.first().map(|entry| entry.index).filter(|oldest| *oldest > first) {
            let missing = usize::try_from(oldest - first).unwrap_or(usize::MAX);
            entries.splice(..0, self.transcript(branch, state, *invoke, missing, Some(oldest))?.entries);
        }
        entries.retain(|entry| entry.index >= first);
        for entry in entries.iter_mut().filter(|entry| entry.shortened) {
            if let Some(whole) = self.transcript_entry(branch, state, *invoke, entry.index)? {
                *entry = whole;
            }
        }
        Ok(entries)
    }
}

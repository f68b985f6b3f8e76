//! The lists that grow with a run: facts, visits, branches and rewinds.

use super::index::{Ending, Visit};
use super::{BranchView, LISTED, Moment, Status, past};
use crate::inspector::error::Result;
use crate::inspector::query::{Order, Page, Query};
use crate::label::label;
use hyperchart::log::{BranchOp, HeadJump, Millis, Seq, StatePath};
use hyperchart::{Str, Value};
use hyperchart_runner::cli::words::account;
use hyperchart_runner::run::BranchInfo;
use serde::Serialize;
use std::cmp::Reverse;
use std::path::PathBuf;

/// The files that are displaced within this time of a rewind count as its own.
const REWIND_LASTS: Millis = 60_000;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct FactRow {
    seq: Seq,
    time: Millis,
    /// What it says, in a line.
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<StatePath>,
    /// The record that began the visit that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    visit: Option<Seq>,
}

/// A visit, in a line.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct VisitRow {
    /// The record that began it.
    visit: Seq,
    state: StatePath,
    /// The map item that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    kind: &'static str,
    /// Counts the state's visits from 1.
    number: u32,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Str>,
    started_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended_at: Option<Millis>,
    /// How long it has worked or, for a question or a `wait`, waited.
    duration_ms: Millis,
    cost_usd: f64,
    /// Whether it has changed the source.
    has_changes: bool,
    /// Where it begins and ends on the timeline.
    from: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Millis>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct BranchRow {
    #[serde(flatten)]
    branch: BranchInfo,
    /// The branch that it was forked from, and the last record that they share.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    forked_at: Option<Seq>,
}

/// A rewind that has been made.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct RewindRow {
    time: Millis,
    /// The head before it. Rewinding to just after that record undoes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Seq>,
    /// The source files that it replaced.
    files: Vec<String>,
    /// The artifacts and the edits that it replaced.
    saved: Vec<SavedFile>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct SavedFile {
    path: PathBuf,
    /// Where its content can be read.
    copy: PathBuf,
}

impl BranchView {
    pub(in crate::inspector) fn facts(&self, query: &Query) -> Result<Page<FactRow>> {
        let index = self.follower.observer();
        let marks = index.marks.iter().skip(query.offset).take(query.limit());
        let records = past::read(&self.follower, marks.clone().map(|mark| mark.seq))?;
        let rows = marks.zip(records).map(|(mark, found)| FactRow {
            seq: mark.seq,
            time: mark.time,
            text: account(&found.record.fact),
            state: found.record.fact.state().cloned(),
            visit: mark.visit.map(|visit| index.visits[visit].invoke),
        });
        Ok(Page { total: index.marks.len(), rows: rows.collect() })
    }

    pub(in crate::inspector) fn visits(&mut self, query: &Query) -> Result<Page<VisitRow>> {
        let moment = self.moment(query)?;
        let within = query.state.as_deref().map(|path| moment.state(path)).transpose()?;
        let is_in_scope = |visit: &Visit| match (visit.instance, within) {
            (Some(instance), _) if !moment.focus.shows(instance) => false,
            (Some(instance), Some(within)) => moment.index.tree.ancestry(instance.node_number()).any(|it| it == within),
            (_, within) => within.is_none(),
        };
        let is_wanted = |visit: &&Visit| {
            is_in_scope(visit)
                && query.status.is_none_or(|status| status == moment.status_of_visit(visit))
                && query.finds(|| moment.row(visit).text())
        };

        let mut visits: Vec<_> = moment.index.visits_until(moment.at).iter().filter(is_wanted).collect();
        match query.sort {
            Order::Start => {}
            Order::Time => visits.sort_by_cached_key(|visit| Reverse(moment.time_worked(visit))),
            Order::Cost => {
                visits.sort_by(|a, b| b.usage_by(moment.at).cost_usd.total_cmp(&a.usage_by(moment.at).cost_usd));
            }
        }
        Ok(query.page(&visits, |visit| moment.row(visit)))
    }

    /// Each branch with the one that it was forked from, which is the first to have had its fork's record.
    pub(in crate::inspector) fn branches(&self) -> Result<Vec<BranchRow>> {
        let log = self.follower.log().index();
        let branches = self.follower.branches()?;
        let rows = branches.iter().enumerate().map(|(number, branch)| {
            let noted = |key| branch.metadata.as_ref()?.get(key);
            let forked_at = noted("sourceSeqId").and_then(Value::as_u64);
            let has_it = |earlier: &&BranchInfo| forked_at.is_some_and(|at| log.in_history(earlier.head_seq_id, at));
            let holder = || branches[..number].iter().find(has_it).map(|earlier| earlier.branch_id.clone());
            let source = noted("sourceBranchId").and_then(Value::as_str).map(Str::from).or_else(holder);
            BranchRow { branch: branch.clone(), source, forked_at }
        });
        Ok(rows.collect())
    }

    /// The branch's latest rewinds, the last one first.
    pub(in crate::inspector) fn rewinds(&self) -> Result<Vec<RewindRow>> {
        let run = self.follower.run();
        let branch = self.follower.branch();
        // Where git is missing, the rewinds themselves can still be listed.
        let mut replaced = run.past_rewinds().unwrap_or_default();
        let is_rewind = |jump: &&HeadJump| jump.op == BranchOp::Move && jump.branch == *branch;

        let mut rows = Vec::new();
        let mut next_began = Millis::MAX;
        for jump in self.follower.log().index().jumps().iter().rev().filter(is_rewind).take(LISTED) {
            let own = replaced.extract_if(.., |past| past.branch == *branch && past.previous_head == jump.from);
            let mut files: Vec<_> = own.flat_map(|past| past.files).collect();
            files.sort();
            files.dedup();
            let displaced = run.displaced_during(branch, jump.time..next_began.min(jump.time + REWIND_LASTS))?;
            let saved = displaced.iter().map(|file| SavedFile { path: file.path.clone(), copy: run.saved_copy(file) });
            rows.push(RewindRow { time: jump.time, from: jump.from, to: jump.to, files, saved: saved.collect() });
            next_began = jump.time;
        }
        Ok(rows)
    }
}

impl VisitRow {
    /// All that a person can read in it.
    fn text(&self) -> String {
        let state = percent_encoding::percent_decode_str(self.state.as_str()).decode_utf8_lossy();
        let label = self.label.as_deref().unwrap_or_default();
        let event = self.event.as_deref().unwrap_or_default();
        format!("{state} {label} {event} {} visit {}", self.status.words(), self.number)
    }
}

impl Moment<'_> {
    pub(super) fn row(&self, visit: &Visit) -> VisitRow {
        let end = visit.end_by(self.at);
        VisitRow {
            visit: visit.invoke,
            state: visit.state.clone(),
            label: visit.instance.and_then(|instance| self.machine.item_around(instance)).map(label),
            kind: visit.kind.name(),
            number: visit.number,
            status: self.status_of_visit(visit),
            event: end.and_then(|end| if let Ending::Answered(event) = &end.how { Some(event.clone()) } else { None }),
            started_at: visit.started,
            ended_at: end.map(|end| end.time),
            duration_ms: self.duration(visit),
            cost_usd: visit.usage_by(self.at).cost_usd,
            has_changes: visit.has_changes && visit.invoke <= self.at,
            from: self.clock.place(visit.invoke, visit.started),
            to: end.map(|end| self.clock.place(end.seq + 1, end.time)),
        }
    }

    /// How long a visit has worked or, if it only waits, waited.
    pub(super) fn duration(&self, visit: &Visit) -> Millis {
        let until = visit.end_by(self.at).map_or(self.time, |end| end.time);
        match self.status_of_visit(visit) {
            _ if !visit.only_waits() => self.clock.worked_between(visit.started, until),
            Status::Stopped | Status::Failed => 0,
            _ => until.saturating_sub(visit.started),
        }
    }

    pub(super) fn time_worked(&self, visit: &Visit) -> Millis {
        if visit.only_waits() { 0 } else { self.duration(visit) }
    }
}

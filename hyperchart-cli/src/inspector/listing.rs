//! The list of runs and the inbox of their questions, kept between requests so that each reads only what has changed.

use super::error::Result;
use crate::label::label_around;
use crate::tracked::{Tracked, urgency};
use hyperchart::Str;
use hyperchart::log::{Millis, Seq, StatePath};
use hyperchart_runner::Runner;
use hyperchart_runner::cli::words::shortened;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::run::{Follower, Summary};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How many of a branch's questions the inbox lists, and how much of each.
const QUESTIONS: usize = 200;
const PROMPT_CHARS: usize = 300;
/// Every open page asks for the inbox, so the runs are surveyed for it at most this often, and less if that is slow.
const INBOX_PAUSE: Duration = Duration::from_secs(1);
const INBOX_REST: u32 = 10;

/// A run in the list.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct RunRow {
    #[serde(flatten)]
    summary: Summary,
    in_project: bool,
}

/// Every question that waits for an answer, oldest first.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Inbox {
    /// How many there are, with those that are not listed.
    total: usize,
    questions: Vec<InboxQuestion>,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct InboxQuestion {
    run_id: String,
    chart_id: Str,
    branch: Str,
    /// The gate's number, and the record that began its visit.
    gate: Seq,
    visit: Seq,
    state: StatePath,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// The start of the question.
    prompt: String,
    asked_at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline: Option<Millis>,
}

struct ListedRun {
    tracked: Tracked,
    /// Its own part of the inbox, once that has been read.
    inbox: Option<Inbox>,
}

#[derive(Default)]
pub(super) struct Listing {
    runs: HashMap<String, ListedRun>,
    next_survey: Option<Instant>,
}

impl Listing {
    /// Every run: those that wait for a person, then the live ones, then the rest, each newest first.
    pub fn rows(&mut self, runner: &Runner, project: Option<&Path>) -> Result<Vec<RunRow>> {
        self.survey(runner)?;
        let mut runs: Vec<&Summary> = self.runs.values().map(|listed| &*listed.tracked.summary).collect();
        runs.sort_by_key(|&run| (urgency(run), Reverse((run.updated_at, &run.run_id))));
        let row = |run: &Summary| RunRow {
            in_project: project.is_none_or(|ours| run.work_dir.as_ref().is_some_and(|dir| dir.starts_with(ours))),
            summary: run.clone(),
        };
        Ok(runs.into_iter().map(row).collect())
    }

    pub fn inbox(&mut self, runner: &Runner) -> Result<Inbox> {
        if self.next_survey.is_none_or(|due| due <= Instant::now()) {
            self.survey(runner)?;
        }
        let mut all = Inbox::default();
        for ListedRun { tracked, inbox } in self.runs.values_mut() {
            // A run that cannot be read is in the list, which says why.
            let own = inbox.get_or_insert_with(|| questions_of(tracked).unwrap_or_default());
            all.total += own.total;
            all.questions.extend(own.questions.iter().cloned());
        }
        all.questions.sort_by(|a, b| (a.asked_at, &a.run_id, a.gate).cmp(&(b.asked_at, &b.run_id, b.gate)));
        Ok(all)
    }

    /// Has a run looked at again, since something was done to it that may leave no record.
    pub fn doubt(&mut self, id: &str) {
        self.next_survey = None;
        if let Some(listed) = self.runs.get_mut(id) {
            listed.tracked.doubt();
            listed.inbox = None;
        }
    }

    fn survey(&mut self, runner: &Runner) -> Result<()> {
        let began = Instant::now();
        let runs = PrefetchedRun::of_all(runner.runs_newest_first()?)?;
        let present: HashSet<_> = runs.iter().map(|seen| seen.run().id()).collect();
        self.runs.retain(|id, _| present.contains(id.as_str()));
        // One that can no longer be followed is read afresh, and so gets a summary that says why.
        let unread: Vec<_> = runs.iter().filter(|seen| !self.catch_up(seen)).collect();
        for tracked in Tracked::of_all(unread)? {
            self.runs.insert(tracked.run.id().to_owned(), ListedRun { tracked, inbox: None });
        }
        self.next_survey = Some(Instant::now() + INBOX_PAUSE.max(began.elapsed().min(INBOX_PAUSE) * INBOX_REST));
        Ok(())
    }

    /// Says whether the run is known, and now up to date.
    fn catch_up(&mut self, seen: &PrefetchedRun) -> bool {
        let Some(ListedRun { tracked, inbox }) = self.runs.get_mut(seen.run().id()) else { return false };
        let before = tracked.summary.clone();
        let is_current = !tracked.may_have_changed(seen) || tracked.catch_up(None).is_ok();
        tracked.rest();
        if !Arc::ptr_eq(&before, &tracked.summary) {
            *inbox = None;
        }
        is_current
    }
}

/// The questions on each branch that is being driven, or was left to wait.
fn questions_of(tracked: &Tracked) -> Result<Inbox> {
    let status = tracked.run.runner_status().unwrap_or_default();
    let mut branches: BTreeSet<_> = status.branch_ids.into_iter().chain(status.waiting_branch_ids).collect();
    branches.remove(&tracked.summary.branch);
    if tracked.summary.needs_answer {
        branches.insert(tracked.summary.branch.clone());
    }

    let mut inbox = Inbox::default();
    for branch in branches {
        match &tracked.follower {
            Some(follower) if *follower.branch() == branch => inbox.add(follower)?,
            _ => inbox.add(&tracked.run.follow(&branch, None)?)?,
        }
    }
    Ok(inbox)
}

impl Inbox {
    fn add(&mut self, follower: &Follower) -> Result<()> {
        let condition = follower.condition()?;
        if !condition.needs_answer {
            return Ok(());
        }
        let machine = follower.machine();
        self.total += machine.gate_numbers().len();
        for question in follower.questions(condition.state, QUESTIONS) {
            if question.why_closed().is_some() {
                self.total -= 1;
                continue;
            }
            let gate = question.gate;
            // The question's own page shows its patches, so where they are kept is of no use here.
            let file_name = |path: &str| format!("`{}`", path.rsplit('/').next().unwrap_or_default());
            let prompt =
                gate.patches.iter().fold(gate.prompt, |text, path| text.replace(path.as_str(), &file_name(path)));
            self.questions.push(InboxQuestion {
                chart_id: machine.program().chart().id.clone(),
                label: label_around(machine, &gate.state),
                prompt: shortened(&prompt, PROMPT_CHARS),
                asked_at: follower.log().record(gate.seq_id)?.record.time,
                run_id: gate.run_id,
                branch: gate.branch_id,
                gate: gate.seq_id,
                visit: question.visit,
                state: gate.state,
                deadline: question.deadline,
            });
        }
        Ok(())
    }
}

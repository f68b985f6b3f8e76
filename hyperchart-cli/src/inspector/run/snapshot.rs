//! All that the page shows at once. It does not grow with the number of facts or items.

use super::files::PinnedFile;
use super::lists::VisitRow;
use super::question::OpenQuestion;
use super::{BranchView, LISTED, Moment, StateProgress, Status, plain};
use crate::inspector::error::Result;
use crate::inspector::query::Query;
use crate::label::label_around;
use hyperchart::log::{BranchOp, MAIN, Millis, Seq, StatePath, Usage};
use hyperchart::machine::{KeptSignal, Notice, Outcome, QueuedMerge, WaitView};
use hyperchart::{Str, Value};
use hyperchart_runner::NextStep;
use hyperchart_runner::cli::words::account;
use hyperchart_runner::run::{Condition, FailureSummary, LiveCheckout, Overview, StopCause};
use serde::Serialize;
use std::path::PathBuf;

/// A branch at one record. What it says of the branch as a whole is the runner's `Overview`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct RunSnapshot {
    run_id: String,
    chart_id: Str,
    /// The key that the run was started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// Differs between charts that differ.
    chart_version: String,
    /// Stays the same for as long as nothing happens.
    pub version: u64,
    branch: Str,
    branches: Vec<Str>,
    #[serde(flatten)]
    condition: Condition,
    /// Why it is stopped, as a clause.
    #[serde(skip_serializing_if = "Option::is_none")]
    why_stopped: Option<String>,
    /// The budget, if it is used up.
    #[serde(skip_serializing_if = "Option::is_none")]
    spent_budget_usd: Option<f64>,
    /// What would get it going.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_step: Option<NextStep>,
    /// Whether any runner has the run, and the branches that it drives.
    locked: bool,
    live_branches: Vec<Str>,
    /// Why the log does not fit the chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notifier_problem: Option<String>,
    work_dir: PathBuf,
    /// Whether its changes to the source can be shown, and whether it has a checkout whose work can be applied.
    has_source: bool,
    can_apply: bool,

    /// The ranges of numbers that make up the branch.
    history: Vec<(Seq, Seq)>,
    log_lines: u64,
    head: Seq,
    at: Seq,
    /// The record at `at` in words, unless it is the head.
    #[serde(skip_serializing_if = "Option::is_none")]
    fact: Option<String>,
    /// The head that a rewind has dropped, if nothing has happened since.
    #[serde(skip_serializing_if = "Option::is_none")]
    rewound_from: Option<Seq>,
    started_at: Millis,
    updated_at: Millis,
    /// When the record at `at` was written.
    time: Millis,
    /// How long the branch has worked, and whether that grows.
    worked_ms: Millis,
    is_working: bool,
    timeline: Timeline,
    usage: Usage,
    /// What has been spent on every branch, and in history that was rewound.
    run_usage: Usage,

    states: Vec<StateProgress>,
    /// How often each of the chart's edges has been taken.
    edges: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<FinalNotice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<RunFailure>,
    can_retry: bool,
    gate_count: usize,
    gates: Vec<OpenQuestion>,
    visit_count: usize,
    pending_count: usize,
    pending: Vec<VisitRow>,
    agents: Vec<AgentActivity>,
    waits: Vec<WaitView>,
    /// The signals that no state has taken yet.
    signal_count: usize,
    signals: Vec<KeptSignal>,
    checkouts: Vec<CheckoutRow>,
    merges: Vec<QueuedMerge>,
}

/// The places on the timeline of the record that is shown, and of the head.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Timeline {
    at: Millis,
    head: Millis,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct FinalNotice {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    artifacts: Vec<PinnedFile>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct RunFailure {
    state: StatePath,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    visit: Option<Seq>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct AgentActivity {
    visit: Seq,
    activity: String,
    last_activity_at: Millis,
}

/// An own checkout whose owner is at work.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct CheckoutRow {
    owner: StatePath,
    #[serde(skip_serializing_if = "Option::is_none")]
    work_dir: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worker: Option<String>,
    /// Whether it has a job that no worker has taken yet.
    awaits_worker: bool,
    /// Where it is, in words that follow its owner's name.
    whereabouts: String,
    has_changes: bool,
}

impl From<LiveCheckout> for CheckoutRow {
    fn from(checkout: LiveCheckout) -> Self {
        let whereabouts = checkout.whereabouts();
        let LiveCheckout { view, work_dir, worker, awaits_worker, .. } = checkout;
        let has_changes = view.source.latest != view.source.origin;
        Self { owner: view.id.owner, work_dir, worker, awaits_worker, whereabouts, has_changes }
    }
}

impl BranchView {
    pub(in crate::inspector) fn snapshot(&mut self, query: &Query) -> Result<RunSnapshot> {
        // Asked first, so that whatever happens meanwhile leads to another version.
        let version = self.version()?;
        let mut snapshot = self.moment(query)?.snapshot(version)?;
        snapshot.chart_version = self.drawing().version.clone();
        Ok(snapshot)
    }
}

impl Moment<'_> {
    fn snapshot(&self, version: u64) -> Result<RunSnapshot> {
        let run = self.follower.run();
        let log = self.follower.log().index();
        let branch = log.branch(self.follower.branch())?;
        let overview = self.follower.overview_at(self.machine, self.condition.clone())?;
        let locked = run.store().is_locked()?;
        let has_source = self.machine.source(&Default::default()).is_some() && run.has_snapshots();
        let has_own_checkout = || branch.name != MAIN || run.meta().is_ok_and(|meta| meta.checkout_dir.is_some());
        let last_jump = log.jumps().iter().rfind(|jump| jump.branch == branch.name);
        let last_rewind = last_jump.filter(|jump| jump.op == BranchOp::Move && jump.to == branch.head);

        let marks = &self.index.marks;
        let time_of = |mark: Option<&super::index::Mark>| mark.map_or(branch.created, |mark| mark.time);
        let looked_back = self.is_past.then(|| self.follower.log().record(self.at)).transpose()?;
        let visits = self.index.visits_until(self.at);
        let is_over = overview.outcome.is_some();
        let open: Vec<_> = visits.iter().filter(|visit| !is_over && visit.end_by(self.at).is_none()).collect();
        let questions = self.follower.questions(self.condition.state, if self.is_past { 0 } else { LISTED });
        let (states, edges) = self.progress();

        Ok(RunSnapshot {
            chart_version: String::new(),
            version,
            branches: log.branches().iter().map(|branch| branch.name.clone()).collect(),
            why_stopped: overview.condition.why_stopped().map(str::to_owned),
            spent_budget_usd: self.spent_budget(&overview),
            locked,
            live_branches: if locked { run.runner_status().unwrap_or_default().branch_ids } else { Vec::new() },
            has_source,
            can_apply: has_source && has_own_checkout(),
            history: log.history(branch.head).into_iter().map(|seqs| seqs.into_inner()).collect(),
            log_lines: log.end().lines,
            head: branch.head.unwrap_or(0),
            at: self.at,
            fact: looked_back.map(|found| account(&found.record.fact)),
            rewound_from: last_rewind.and_then(|jump| jump.from.filter(|from| Some(*from) > jump.to)),
            started_at: time_of(marks.first()),
            updated_at: time_of(marks.last()),
            time: time_of(marks[..marks.partition_point(|mark| mark.seq <= self.at)].last()),
            worked_ms: self.clock.worked_until(self.time),
            is_working: !self.is_past && open.iter().any(|visit| self.status_of_visit(visit) == Status::Running),
            timeline: Timeline {
                at: self.clock.place(self.at, self.time),
                head: self.clock.place(Seq::MAX, Millis::MAX),
            },
            states,
            edges,
            notice: overview.notice.map(|notice| self.notice(notice)),
            failure: overview.failure.map(|failure| self.failure(failure)),
            gate_count: if self.is_past { 0 } else { overview.gate_count },
            gates: questions.into_iter().map(|question| self.open_question(question)).collect(),
            visit_count: visits.len(),
            pending_count: open.len(),
            pending: open.iter().take(LISTED).map(|visit| self.row(visit)).collect(),
            agents: self.agents()?,
            waits: self.machine.waits().into_iter().take(LISTED).collect(),
            signal_count: self.machine.kept_signals().len(),
            signals: self.machine.kept_signals().take(LISTED).collect(),
            checkouts: overview.checkouts.into_iter().take(LISTED).map(CheckoutRow::from).collect(),
            merges: self.machine.merge_queue().into_iter().take(LISTED).collect(),
            run_id: overview.run_id,
            chart_id: overview.chart_id,
            key: overview.key,
            branch: overview.branch,
            condition: overview.condition,
            next_step: overview.next_step,
            warning: overview.warning,
            notifier_problem: overview.notifier_problem,
            work_dir: overview.work_dir,
            usage: overview.usage,
            run_usage: overview.run_usage,
            outcome: overview.outcome,
            output: overview.output,
            can_retry: overview.can_retry,
        })
    }

    fn spent_budget(&self, overview: &Overview) -> Option<f64> {
        if overview.condition.stop_cause != Some(StopCause::ByItself) {
            return None;
        }
        let budget = self.follower.run().kept_options().ok()?.agent.budget_usd?;
        (overview.run_usage.cost_usd >= budget).then_some(budget)
    }

    fn failure(&self, FailureSummary { state, message, .. }: FailureSummary) -> RunFailure {
        let visit = self.index.visits_until(self.at).iter().rfind(|visit| visit.state == state);
        RunFailure {
            label: label_around(self.machine, &state),
            message: message.as_deref().map(plain),
            visit: visit.map(|visit| visit.invoke),
            state,
        }
    }

    fn notice(&self, notice: Notice) -> FinalNotice {
        let file = |path: &String| {
            let mut revisions = self.index.revisions.iter();
            let pinned = revisions.rfind(|revision| revision.seq <= self.at && revision.path == *path);
            pinned.map_or_else(|| PinnedFile::unpinned(path), |revision| self.pinned_file(revision))
        };
        FinalNotice { artifacts: notice.artifacts.iter().take(LISTED).map(file).collect(), text: notice.text }
    }

    fn agents(&self) -> Result<Vec<AgentActivity>> {
        let progress = self.follower.run().progress()?;
        let live = progress.live().filter(|session| !self.is_past && session.branch_id == *self.follower.branch());
        let agents = live.take(LISTED).map(|session| AgentActivity {
            visit: session.invoke_seq_id,
            activity: plain(&session.activity()),
            last_activity_at: session.last_activity_at,
        });
        Ok(agents.collect())
    }
}

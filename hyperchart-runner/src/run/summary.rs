//! A line's worth about each run.

use super::prefetch::read_ahead;
use super::{Follower, Observer, Run, RunState, StopCause, Waiting};
use crate::error::{Error, Result};
use crate::store::{Prefetch, layout};
use crate::stored::{Meta, Outline};
use hyperchart::Str;
use hyperchart::log::{Index, MAIN, Millis, Seq, StatePath};
use hyperchart::machine::{Machine, Outcome, Program};
use serde::Serialize;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// How a run stands, in brief.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The run.
    pub run_id: String,
    /// Its chart.
    pub chart_id: Option<Str>,
    /// How the branch stands.
    pub state: RunState,
    /// Whether an answer is all that it needs to go on.
    pub needs_answer: bool,
    /// Whether a `wait` takes signals now.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_signal: bool,
    /// Why it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_cause: Option<StopCause>,
    /// What it waits for, if it is left to workers and has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// The key that it was started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The branch that was driven last.
    pub branch: Str,
    /// The branch's last record.
    pub at: Seq,
    /// The numbers of the gates that wait for a person.
    pub gates: Vec<Seq>,
    /// Where it failed, or else the first state that asks, works or is active.
    pub place: Option<StatePath>,
    /// The failure or the damage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What agents have spent, in dollars, on every branch and in history that was rewound.
    pub cost_usd: f64,
    /// The share of the branch's own history.
    pub branch_cost_usd: f64,
    /// When it began.
    pub started_at: Millis,
    /// When the branch last moved.
    pub updated_at: Millis,
    /// Where its own files are.
    pub run_dir: PathBuf,
    /// Where `main` works.
    pub work_dir: Option<PathBuf>,
    /// Who is told of its gates and its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// How much of the log this is a summary of.
    #[serde(skip)]
    pub log_bytes: u64,
    /// When its oldest gate closes.
    #[serde(skip)]
    pub deadline: Option<Millis>,
}

/// How many runs are fetched, and held in memory, together.
const PAGE: usize = 2_000;

/// Most runs share a few charts, so each is loaded once.
type Programs = HashMap<Vec<u8>, Arc<Program>>;

impl Summary {
    /// One for each of `runs`, which are in one store. The logs of those that are over are not read, unless they are short
    /// files.
    pub fn of_all(runs: &[Run]) -> Result<Vec<Self>> {
        let mut outlined = Vec::new();
        for page in runs.chunks(PAGE) {
            outlined.extend(read_ahead(page, Prefetch::Status)?.iter().map(Self::from_outline));
        }
        let others = runs.iter().zip(&outlined).filter(|(_, summary)| summary.is_none());
        let mut replayed = Self::replaying(&others.map(|(run, _)| run.clone()).collect::<Vec<_>>())?.into_iter();
        Ok(outlined.into_iter().filter_map(|summary| summary.or_else(|| replayed.next())).collect())
    }

    /// `None` unless the run is over, and has not moved since its last runner said so.
    fn from_outline(run: &Run) -> Option<Self> {
        let length = run.store().log_length().ok().filter(|length| run.stored.is_outlined_at(*length))?;
        let Outline { log_bytes, branch, at, place, error, cost_usd, branch_cost_usd, started_at, updated_at } =
            run.runner_status()?.outline?;
        let outcome = if error.is_some() { Outcome::Failed } else { Outcome::Complete };
        let state = run.state(&branch, Some(outcome)).ok().filter(|state| !state.is_under_way())?;
        if length != log_bytes || run.latest_branch() != branch {
            return None;
        }
        let Meta { chart_id, work_dir, owner, key, .. } = run.meta().ok()?;
        Some(Self {
            run_id: run.id().into(),
            run_dir: run.dir().into(),
            chart_id,
            work_dir,
            owner,
            key,
            state,
            log_bytes,
            branch,
            at,
            place,
            error,
            cost_usd,
            branch_cost_usd,
            started_at,
            updated_at,
            ..Self::default()
        })
    }

    /// Reads the whole log of each of `runs`, on every core.
    fn replaying(runs: &[Run]) -> Result<Vec<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut summaries = Vec::new();
        let mut programs = vec![Programs::new(); cores];
        for page in runs.chunks(PAGE) {
            let page = read_ahead(page, Prefetch::History)?;
            let of_some = |runs: &[Run], programs: &mut Programs| -> Vec<_> {
                runs.iter().map(|run| Self::of(run, programs)).collect()
            };
            std::thread::scope(|scope| {
                let shares = page.chunks(page.len().div_ceil(cores)).zip(&mut programs);
                let shares: Vec<_> = shares.map(|(runs, known)| scope.spawn(move || of_some(runs, known))).collect();
                for share in shares {
                    summaries.extend(share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                }
            });
        }
        Ok(summaries)
    }

    fn of(run: &Run, programs: &mut Programs) -> Self {
        let branch = run.latest_branch();
        let mut summary = Self { run_id: run.id().into(), run_dir: run.dir().into(), branch, ..Self::default() };
        if let Err(damage) = summary.fill(run, programs) {
            summary.state = RunState::Damaged;
            summary.error = Some(damage.to_string());
        }
        summary
    }

    fn fill(&mut self, run: &Run, programs: &mut Programs) -> Result<()> {
        let meta = run.meta()?;
        self.chart_id = meta.chart_id;
        self.work_dir = meta.work_dir;
        self.owner = meta.owner;
        self.key = meta.key;
        self.started_at = meta.started.unwrap_or(0);
        self.updated_at = self.started_at;
        let chart = run.store().get(layout::CHART, 0)?.ok_or_else(|| Error::NoChart(run.id().into()))?;
        let program = match programs.get(&chart) {
            Some(known) => known,
            None => programs.entry(chart).or_insert(Arc::new(run.chart()?.program())),
        };
        let mut log = run.log();
        let machine = run.stored.fold::<()>(&mut log, program, &self.branch, None)?.machine;
        self.update(run, &machine, log.index())
    }

    /// Brings the summary up to date with a follower of its branch, without reading the log.
    pub fn catch_up<W: Observer>(&mut self, follower: &Follower<W>) -> Result<()> {
        self.update(follower.run(), follower.machine(), follower.log().index())
    }

    /// Whether it says what `condition` does.
    pub fn agrees_with(&self, condition: &super::Condition) -> bool {
        self.state == condition.state
            && self.needs_answer == condition.needs_answer
            && self.stop_cause == condition.stop_cause
            && self.waiting == condition.waiting
    }

    fn update(&mut self, run: &Run, machine: &Machine, index: &Index) -> Result<()> {
        self.chart_id = Some(machine.program().chart().id.clone());
        let condition = run.condition(&self.branch, machine)?;
        self.state = condition.state;
        self.needs_answer = condition.needs_answer;
        self.awaits_signal = condition.awaits_signal;
        self.stop_cause = condition.stop_cause;
        self.waiting = condition.waiting;
        self.log_bytes = index.end().bytes;
        self.at = machine.head().unwrap_or(0);
        self.gates = machine.gate_numbers();
        let oldest_gate = machine.oldest_gates(1).pop();
        self.deadline = oldest_gate.as_ref().and_then(|gate| gate.deadline);
        self.place = (machine.failure().map(|failure| failure.origin.clone()))
            .or_else(|| oldest_gate.map(|gate| gate.state.clone()))
            .or_else(|| machine.pending_views(1).pop().map(|pending| pending.state))
            .or_else(|| machine.active().into_iter().next());
        self.error = machine.failure().map(|failure| failure.message());
        self.cost_usd = index.usage().cost_usd;
        self.branch_cost_usd = machine.usage().cost_usd;
        self.started_at = index.branch(MAIN)?.created;
        self.updated_at = index.branch(&self.branch)?.updated;
        Ok(())
    }
}

impl Run {
    /// The branch that is being driven, or else one that was.
    pub fn latest_branch(&self) -> Str {
        let driven = self.runner_status().map(|status| [status.branch_ids, status.driven_branch_ids].concat());
        driven.into_iter().flatten().next().unwrap_or(MAIN.into())
    }

    /// How the run stands, in brief.
    pub fn summary(&self) -> Summary {
        Summary::of(self, &mut Programs::new())
    }
}

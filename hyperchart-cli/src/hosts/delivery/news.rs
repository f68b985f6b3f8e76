//! What there is to tell about one run.

use hyperchart::Str;
use hyperchart::log::{MAIN, Seq};
use hyperchart_runner::run::{Condition, Follower, Gate, Overview, RunState, RunnerStatus, StopCause, Waiting};
use hyperchart_runner::{Result, Run};
use std::time::{Duration, Instant};

/// A run has no runner for a moment whenever one process hands it to the next.
const HANDOVER: Duration = Duration::from_secs(2);

/// What has happened on a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NewsKind {
    Gate,
    Complete,
    Failed,
    /// Someone stopped it, or its budget did.
    Stopped,
    /// Its process died.
    Died,
    /// It is left to workers, and none can take it.
    Stalled,
    /// Its files cannot be read.
    Damaged,
}

/// One thing to tell, and what its receipts are filed under.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct News {
    pub kind: NewsKind,
    pub branch: Str,
    pub seq: Seq,
    /// Tells apart what is no record of its own, such as one stop from the next.
    pub occasion: u64,
}

/// A branch, kept up to date.
pub(crate) struct WatchedBranch {
    pub follower: Follower,
    pub condition: Condition,
    /// Only the oldest open gate can be the next to be put.
    pub gate: Option<Gate>,
    /// Since when nothing has been there to go on with it.
    idle_since: Option<Instant>,
}

/// A run, on the branches that its last runner drove. Looking again reads only what is new.
pub(crate) struct WatchedRun {
    pub run: Run,
    pub branches: Vec<WatchedBranch>,
    pub news: Vec<News>,
    /// Why it cannot be read.
    pub damage: Option<String>,
    included: Option<Str>,
}

impl WatchedBranch {
    fn open(run: &Run, name: &str) -> Result<Self> {
        let follower = run.follow(name, None)?;
        Ok(Self { gate: follower.oldest_gates(1).pop(), follower, condition: Condition::default(), idle_since: None })
    }

    /// How it stood when it was last looked at.
    pub fn overview(&self) -> Result<Overview> {
        self.follower.overview_at(self.follower.machine(), self.condition.clone())
    }

    pub fn lacks_worker(&self) -> bool {
        self.condition.waiting.as_ref().is_some_and(Waiting::lacks_worker)
    }

    fn refresh(&mut self) -> Result<()> {
        // The lock is asked first: a runner that has let go has written all that it will.
        let before = self.follower.condition()?;
        let mut grew = false;
        if self.follower.refresh(|_, _| grew = true)? || grew {
            self.gate = self.follower.oldest_gates(1).pop();
            self.idle_since = None;
            self.condition = self.follower.condition()?;
        } else {
            self.condition = before;
        }
        let is_idle = self.condition.state == RunState::Stopped || self.lacks_worker();
        self.idle_since = is_idle.then(|| self.idle_since.unwrap_or_else(Instant::now));
        Ok(())
    }

    fn news(&self, status: &RunnerStatus, is_settled: bool) -> Vec<News> {
        let news = |kind, seq, occasion| News { kind, branch: self.follower.branch().clone(), seq, occasion };
        let head = self.follower.machine().head().unwrap_or(0);
        let gate = self.gate.as_ref().map(|gate| news(NewsKind::Gate, gate.seq_id, 0));
        let has_lasted = self.idle_since.is_some_and(|since| is_settled || since.elapsed() >= HANDOVER);
        let stop = |kind| has_lasted.then(|| news(kind, 0, status.heartbeat_at));
        match (self.condition.state, self.condition.stop_cause) {
            (RunState::Complete, _) => vec![news(NewsKind::Complete, head, 0)],
            (RunState::Failed, _) => vec![news(NewsKind::Failed, head, 0)],
            (_, Some(StopCause::Died)) => gate.into_iter().chain(stop(NewsKind::Died)).collect(),
            // It goes on by itself when its signal comes.
            (_, Some(StopCause::LeftToWait)) if self.condition.awaits_signal => gate.into_iter().collect(),
            // The gate of a run that was stopped on purpose must not hold up those of other runs.
            (RunState::Stopped, _) if !self.condition.needs_answer => stop(NewsKind::Stopped).into_iter().collect(),
            (RunState::Waiting, _) if has_lasted => {
                gate.into_iter().chain([news(NewsKind::Stalled, head, 1)]).collect()
            }
            (RunState::Stopping, _) => Vec::new(),
            _ => gate.into_iter().collect(),
        }
    }
}

impl WatchedRun {
    pub fn new(run: Run) -> Self {
        Self { run, branches: Vec::new(), news: Vec::new(), damage: None, included: None }
    }

    /// One look at one branch.
    pub fn look_once(run: &Run, branch: &str) -> Result<Self> {
        let mut watch = Self { branches: vec![WatchedBranch::open(run, branch)?], ..Self::new(run.clone()) };
        watch.gather(true).map(|()| watch)
    }

    /// Watches `branch` too, whether or not a runner has driven it yet.
    pub fn including(self, branch: &str) -> Self {
        Self { included: Some(branch.into()), ..self }
    }

    /// Looks again. Unless `is_settled`, a run counts as stopped only once it has been for a while.
    pub fn refresh(&mut self, is_settled: bool) -> Result<()> {
        use hyperchart_runner::Error::{Chart, History, Invalid, NoChart};
        self.news.clear();
        self.damage = match self.read(is_settled) {
            Err(damage @ (History(_) | Chart { .. } | Invalid { .. } | NoChart(_))) => {
                self.branches.clear();
                self.news = vec![News { kind: NewsKind::Damaged, branch: MAIN.into(), seq: 0, occasion: 0 }];
                Some(damage.to_string())
            }
            read => read.map(|()| None)?,
        };
        Ok(())
    }

    fn read(&mut self, is_settled: bool) -> Result<()> {
        let mut names = self.run.runner_status().unwrap_or_default().driven_branch_ids;
        if names.is_empty() {
            names.push(MAIN.into());
        }
        names.extend(self.included.clone());
        self.branches.retain(|branch| names.contains(branch.follower.branch()));
        for name in &names {
            if self.branch(name).is_none() {
                self.branches.push(WatchedBranch::open(&self.run, name)?);
            }
        }
        self.gather(is_settled)
    }

    fn gather(&mut self, is_settled: bool) -> Result<()> {
        self.branches.iter_mut().try_for_each(WatchedBranch::refresh)?;
        // Read last, since a runner that has let go has said its last word.
        let status = self.run.runner_status().unwrap_or_default();
        for branch in &self.branches {
            self.news.extend(branch.news(&status, is_settled));
        }
        Ok(())
    }

    pub fn branch(&self, name: &str) -> Option<&WatchedBranch> {
        self.branches.iter().find(|branch| branch.follower.branch() == name)
    }
}

//! What there is to tell about one run.

use hyperchart::Str;
use hyperchart::log::{MAIN, Seq};
use hyperchart_runner::run::{Awaited, Follower, Gate, RunState, RunnerStatus};
use hyperchart_runner::{Result, Run};
use std::time::{Duration, Instant};

/// A run has no runner for a moment whenever one process hands it to the next.
const HANDOVER: Duration = Duration::from_secs(2);

/// What has happened on a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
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
    pub kind: Kind,
    pub branch: Str,
    pub seq: Seq,
    /// Tells apart what is no record of its own, such as one stop from the next.
    pub occasion: u64,
}

/// A branch, kept up to date.
pub(crate) struct Branch {
    pub follower: Follower,
    pub state: RunState,
    /// Only the oldest open gate can be the next to be put.
    pub gate: Option<Gate>,
    /// Since when nothing has been there to go on with it.
    idle_since: Option<Instant>,
}

/// A run, on the branches that its last runner drove. Looking again reads only what is new.
pub(crate) struct Watch {
    pub run: Run,
    pub branches: Vec<Branch>,
    pub news: Vec<News>,
    /// Why it cannot be read.
    pub damage: Option<String>,
    included: Option<Str>,
}

/// Whether a branch has work to do, and no worker that is alive would take it.
pub(crate) fn lacks_worker(follower: &Follower) -> Result<bool> {
    Ok(follower.waiting()?.is_some_and(|waiting| waiting.awaited == Awaited::Worker && waiting.problem.is_some()))
}

impl Branch {
    fn open(run: &Run, name: &str) -> Result<Self> {
        let follower = run.follow(name, None)?;
        Ok(Self { gate: follower.oldest_gates(1).pop(), follower, state: RunState::Starting, idle_since: None })
    }

    fn refresh(&mut self) -> Result<()> {
        // The lock is asked first: a runner that has let go has written all that it will.
        let (before, mut grew) = (self.follower.state()?, false);
        if self.follower.refresh(|_, _| grew = true)? || grew {
            self.gate = self.follower.oldest_gates(1).pop();
            self.idle_since = None;
            self.state = self.follower.state()?;
        } else {
            self.state = before;
        }
        let is_idle =
            self.state == RunState::Stopped || self.state == RunState::Waiting && lacks_worker(&self.follower)?;
        self.idle_since = is_idle.then(|| self.idle_since.unwrap_or_else(Instant::now));
        Ok(())
    }

    fn news(&self, status: &RunnerStatus, is_settled: bool) -> Result<Vec<News>> {
        let news = |kind, seq, occasion| News { kind, branch: self.follower.branch().clone(), seq, occasion };
        let head = self.follower.machine().head().unwrap_or(0);
        let gate = self.gate.as_ref().map(|gate| news(Kind::Gate, gate.seq_id, 0));
        let has_lasted = self.idle_since.is_some_and(|since| is_settled || since.elapsed() >= HANDOVER);
        Ok(match self.state {
            RunState::Complete => vec![news(Kind::Complete, head, 0)],
            RunState::Failed => vec![news(Kind::Failed, head, 0)],
            RunState::Stopped => {
                // The gate of a run that was stopped on purpose must not hold up those of other runs.
                let on_purpose = status.reason.is_some() || self.follower.run().was_asked_to_stop()?;
                let gate = gate.filter(|_| !on_purpose);
                let kind = if status.state.is_live() { Kind::Died } else { Kind::Stopped };
                let is_news = has_lasted && (gate.is_none() || kind == Kind::Died);
                gate.into_iter().chain(is_news.then(|| news(kind, 0, status.heartbeat_at))).collect()
            }
            RunState::Waiting if has_lasted => gate.into_iter().chain([news(Kind::Stalled, head, 1)]).collect(),
            RunState::Stopping => Vec::new(),
            _ => gate.into_iter().collect(),
        })
    }
}

impl Watch {
    pub fn new(run: Run) -> Self {
        Self { run, branches: Vec::new(), news: Vec::new(), damage: None, included: None }
    }

    /// One look at one branch.
    pub fn glance(run: &Run, branch: &str) -> Result<Self> {
        let mut watch = Self { branches: vec![Branch::open(run, branch)?], ..Self::new(run.clone()) };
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
                self.news = vec![News { kind: Kind::Damaged, branch: MAIN.into(), seq: 0, occasion: 0 }];
                Some(damage.to_string())
            }
            read => read.map(|()| None)?,
        };
        Ok(())
    }

    fn read(&mut self, is_settled: bool) -> Result<()> {
        let mut names = self.run.runner_status().unwrap_or_default().driven_branch_ids;
        names.extend(names.is_empty().then(|| MAIN.into()));
        names.extend(self.included.clone());
        self.branches.retain(|branch| names.contains(branch.follower.branch()));
        for name in &names {
            if self.branch(name).is_none() {
                self.branches.push(Branch::open(&self.run, name)?);
            }
        }
        self.gather(is_settled)
    }

    fn gather(&mut self, is_settled: bool) -> Result<()> {
        self.branches.iter_mut().try_for_each(Branch::refresh)?;
        // Read last, since a runner that has let go has said its last word.
        let status = self.run.runner_status().unwrap_or_default();
        for branch in &self.branches {
            self.news.extend(branch.news(&status, is_settled)?);
        }
        Ok(())
    }

    pub fn branch(&self, name: &str) -> Option<&Branch> {
        self.branches.iter().find(|branch| branch.follower.branch() == name)
    }
}

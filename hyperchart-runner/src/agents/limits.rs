//! What holds a run's agents back: its budget, the cap on how many work at once, and providers' limits.

use super::Fault;
use hyperchart::Str;
use hyperchart::log::{Millis, Seq};
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The wait after a first setback, which doubles with each one that follows.
const FIRST_WAIT: Millis = 2_000;
const LONGEST_WAIT: Millis = 10 * 60_000;

/// How often in a row an outage is waited out. The client has retried by itself each time.
const MAX_OUTAGES: u32 = 3;

/// Sums of costs are not exact.
const ROUNDING_USD: f64 = 1e-9;

pub(super) struct AgentLimits {
    budget_usd: Option<f64>,
    seats: Semaphore,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    spent_usd: f64,
    /// For each model that is known to be refused: until when, and why.
    closed: HashMap<Option<String>, (Millis, String)>,
    /// For each visit, by its branch and its invoke: what it has met since the model last answered.
    setbacks: HashMap<(Str, Seq), Setbacks>,
}

#[derive(Default)]
struct Setbacks {
    all: u32,
    outages: u32,
}

impl AgentLimits {
    pub fn new(budget_usd: Option<f64>, max_agents: u32) -> Self {
        let seats = Semaphore::new(max_agents as usize);
        Self { budget_usd, seats, tally: Mutex::default() }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spend(&self, usd: f64) {
        self.tally().spent_usd += if usd.is_finite() { usd } else { 0.0 };
    }

    /// Why the run must stop, if its budget is used up.
    pub fn overdraft(&self) -> Option<String> {
        let (budget, spent) = (self.budget_usd?, self.tally().spent_usd);
        (spent + ROUNDING_USD >= budget).then(|| {
            format!(
                "it has spent ${spent:.4} of its budget of ${budget}; to go on, resume it with a higher --budget-usd"
            )
        })
    }

    /// Waits for room for one more agent.
    pub async fn seat(&self) -> Option<SemaphorePermit<'_>> {
        self.seats.acquire().await.ok()
    }

    /// Until when, and why, `model` is known to be refused.
    pub fn closure(&self, model: &Option<String>, now: Millis) -> Option<(Millis, String)> {
        self.tally().closed.get(model).filter(|(until, _)| *until > now).cloned()
    }

    /// Forgets a visit's setbacks.
    pub fn recover(&self, visit: (Str, Seq)) {
        self.tally().setbacks.remove(&visit);
    }

    /// When a visit should go on after `fault`; `None` if it should fail.
    pub fn setback(&self, visit: (Str, Seq), model: &Option<String>, fault: &Fault, now: Millis) -> Option<Millis> {
        let mut tally = self.tally();
        let setbacks = tally.setbacks.entry(visit).or_default();
        let wait = (FIRST_WAIT << setbacks.all.min(16)).min(LONGEST_WAIT);
        // Agents that were refused together should not all come back together.
        let backed_off = now + wait - fastrand::u64(..wait / 2);
        setbacks.all += 1;
        setbacks.outages += u32::from(matches!(fault, Fault::Unavailable(_)));
        match fault {
            Fault::Limited { message, until: Some(until) } if *until > backed_off => {
                tally.closed.insert(model.clone(), (*until, message.clone()));
                Some(*until)
            }
            Fault::Limited { .. } => Some(backed_off),
            Fault::Unavailable(_) if setbacks.outages <= MAX_OUTAGES => Some(backed_off),
            _ => None,
        }
    }
}

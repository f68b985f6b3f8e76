//! What holds a run's agents back: its budget, the cap on how many work at once, and providers' limits.

use super::Fault;
use hyperchart::Str;
use hyperchart::log::{Millis, Seq};
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The wait after a first error, which doubles with each one that follows.
const FIRST_WAIT: Millis = 2_000;
const LONGEST_WAIT: Millis = 10 * 60_000;

/// How often in a row an outage is waited out, for each model. The client has retried by itself each time.
const MAX_OUTAGES: usize = 3;

/// Sums of costs are not exact.
const ROUNDING_USD: f64 = 1e-9;

/// A client, and its model unless that is its default.
pub(super) type ModelKey = (String, Option<String>);

/// A visit, by its branch and its invoke.
pub(super) type VisitKey = (Str, Seq);

pub(super) struct AgentLimits {
    budget_usd: Option<f64>,
    permits: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spent_usd: f64,
    /// A model that has been called, and has no price.
    unpriced: Option<String>,
    blocked: HashMap<ModelKey, Block>,
    /// What each visit has met since a model last answered.
    errors: HashMap<VisitKey, ErrorCounts>,
}

/// Why a model is passed over.
struct Block {
    until: Millis,
    /// Whether the provider gave that time. If not, the model is still tried when no other is left.
    is_dated: bool,
    error: String,
}

#[derive(Default)]
struct ErrorCounts {
    all: u32,
    outages: usize,
}

/// What follows a provider's error.
pub(super) enum Recovery {
    WaitUntil(Millis),
    /// The model at this index takes over.
    FallBack(usize),
    GiveUp,
}

impl State {
    fn block(&self, model: &ModelKey, now: Millis) -> Option<&Block> {
        self.blocked.get(model).filter(|block| block.until > now)
    }
}

impl AgentLimits {
    pub fn new(budget_usd: Option<f64>, max_agents: u32) -> Self {
        Self { budget_usd, permits: Semaphore::new(max_agents as usize), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spent_usd(&self) -> f64 {
        self.state().spent_usd
    }

    #[cfg(feature = "postgres")]
    pub fn raise_spent(&self, total_usd: f64) {
        let spent = &mut self.state().spent_usd;
        *spent = spent.max(total_usd);
    }

    pub fn spend(&self, usd: f64) {
        self.state().spent_usd += if usd.is_finite() { usd } else { 0.0 };
    }

    pub fn note_unpriced(&self, model: &str) {
        self.state().unpriced = Some(model.into());
    }

    /// Why the run must stop, if its budget is used up or cannot be kept.
    pub fn budget_problem(&self) -> Option<String> {
        let (budget, state) = (self.budget_usd?, self.state());
        let spent = state.spent_usd;
        if spent + ROUNDING_USD >= budget {
            return Some(format!(
                "it has spent ${spent:.4} of its budget of ${budget}; to go on, resume it with a higher --budget-usd"
            ));
        }
        let model = state.unpriced.as_ref()?;
        Some(format!(
            "the model {model} has no price, so the budget cannot be kept; give its dollars per million tokens in \
             .hypercharts/settings.json, as in \"prices\": {{{model:?}: {{\"input\": 3, \"output\": 15}}}}, and resume"
        ))
    }

    /// Waits for room for one more agent.
    pub async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.permits.acquire().await.ok()
    }

    /// The index of the model to use, which is `current` unless that is blocked. If all are: until when, and why.
    pub fn choose(&self, models: &[ModelKey], current: Option<usize>, now: Millis) -> Result<usize, (Millis, String)> {
        let state = self.state();
        let order = || current.into_iter().filter(|at| *at < models.len()).chain(0..models.len());
        let open = order().find(|&at| state.block(&models[at], now).is_none());
        let undated = || {
            let blocks = (0..models.len()).filter_map(|at| Some((at, state.block(&models[at], now)?)));
            blocks.filter(|(_, block)| !block.is_dated).min_by_key(|(_, block)| block.until).map(|(at, _)| at)
        };
        open.or_else(undated).ok_or_else(|| {
            let first = models.iter().filter_map(|model| state.block(model, now)).min_by_key(|block| block.until);
            first.map_or((now, String::new()), |block| (block.until, block.error.clone()))
        })
    }

    /// Forgets a visit's errors.
    pub fn clear_errors(&self, visit: VisitKey) {
        self.state().errors.remove(&visit);
    }

    /// What a visit should do now that the model at index `failed` has given `fault`, whose text is `error`.
    pub fn recovery(
        &self,
        visit: VisitKey,
        models: &[ModelKey],
        failed: usize,
        fault: &Fault,
        error: &str,
        now: Millis,
    ) -> Recovery {
        if !matches!(fault, Fault::Limited { .. } | Fault::Unavailable(_) | Fault::Refused(_)) {
            return Recovery::GiveUp;
        }
        let mut state = self.state();
        let counts = state.errors.entry(visit).or_default();
        let wait = (FIRST_WAIT << counts.all.min(16)).min(LONGEST_WAIT);
        // Agents that were refused together should not all come back together.
        let backed_off = now + wait - fastrand::u64(..wait / 2);
        counts.all += 1;
        counts.outages += usize::from(matches!(fault, Fault::Unavailable(_)));
        let is_exhausted = matches!(fault, Fault::Unavailable(_)) && counts.outages > MAX_OUTAGES * models.len();
        let lifts =
            if let Fault::Limited { until, .. } = fault { until.filter(|until| *until > backed_off) } else { None };
        let block =
            Block { until: lifts.unwrap_or(now + LONGEST_WAIT), is_dated: lifts.is_some(), error: error.into() };
        state.blocked.insert(models[failed].clone(), block);
        match (models.iter().position(|model| state.block(model, now).is_none()), lifts) {
            _ if is_exhausted => Recovery::GiveUp,
            (Some(next), _) => Recovery::FallBack(next),
            (None, _) if matches!(fault, Fault::Refused(_)) => Recovery::GiveUp,
            (None, Some(lifts)) if models.len() == 1 => Recovery::WaitUntil(lifts),
            (None, _) => Recovery::WaitUntil(backed_off),
        }
    }
}

//! Drives the runs that are left to workers in a PostgreSQL store, and fires the schedules of their charts.

mod claimed_run;
mod items;

use crate::agents::AgentOptions;
use crate::blocking::blocking;
use crate::chart::Runnable;
use crate::error::Result;
use crate::options::Options;
use crate::run::{Run, Runner};
use crate::schedule::Scheduler;
use crate::server::Server;
use crate::store::PostgresStore;
use crate::store::postgres::{Claims, ItemClaims};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Runs are taken a few at a time, so that idle workers share a burst.
const HANDFUL: usize = 8;

/// How often an idle worker looks, in case a notification was lost.
const SLOW_POLL: Duration = Duration::from_secs(10);

/// The pause after a failure, and the shortest between two looks that nothing asked for.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// Actions get five seconds to end. After this long, what is left is a function that blocks.
const STOP_PATIENCE: Duration = Duration::from_secs(8);

/// Claims the runs of the charts that it has, and drives each until it ends or can only wait.
pub struct Worker {
    store: PostgresStore,
    charts: Vec<Runnable>,
    takes_json: bool,
    max_runs: NonZeroUsize,
    slots: usize,
    options: Options,
    jobs: Option<Handle>,
    log: Box<dyn Fn(&str) + Send + Sync>,
}

impl Worker {
    /// How many runs a worker drives at once by default.
    pub const MAX_RUNS: NonZeroUsize = NonZeroUsize::new(100).unwrap();

    /// How many items it works on at once by default.
    pub const SLOTS: usize = 8;

    /// A worker for the store at `url`, with no chart yet. This blocks.
    pub fn connect(url: &str) -> Result<Self> {
        Ok(Self::new(PostgresStore::connect(url, &PostgresStore::default_dir()?)?))
    }

    /// A worker for `store`, with no chart yet.
    pub fn new(store: PostgresStore) -> Self {
        let (charts, options, log) = (Vec::new(), Options::default(), Box::new(|line: &str| tracing::info!("{line}")));
        Self {
            store,
            charts,
            takes_json: false,
            max_runs: Self::MAX_RUNS,
            slots: Self::SLOTS,
            options,
            jobs: None,
            log,
        }
    }

    /// Also takes the runs of `C`.
    pub fn chart<C: hyperchart::Chart>(self) -> Self {
        self.compiled(Runnable::of::<C>())
    }

    pub(crate) fn compiled(mut self, chart: Runnable) -> Self {
        self.charts.push(chart);
        self
    }

    /// Also takes every run of a `chart.json`, which brings its chart with it.
    pub fn json_charts(self) -> Self {
        Self { takes_json: true, ..self }
    }

    /// Drives at most this many runs at once.
    pub fn max_runs(self, max_runs: NonZeroUsize) -> Self {
        Self { max_runs, ..self }
    }

    /// Works on at most this many items with checkouts of their own at once, of any worker's runs. With none, it leaves
    /// the items of its own runs to others.
    pub fn slots(self, slots: usize) -> Self {
        Self { slots, ..self }
    }

    /// Gives every run the agent driver of `options`, if it has one. All other choices are each run's own.
    pub fn options(self, options: Options) -> Self {
        let agent = AgentOptions { driver: options.agent.driver, ..AgentOptions::default() };
        Self { options: Options { agent, ..Options::default() }, ..self }
    }

    /// Runs actions on `runtime`, and not on the one that [`run_until`](Self::run_until) is called on.
    pub fn jobs_on(self, runtime: Handle) -> Self {
        Self { jobs: Some(runtime), ..self }
    }

    /// Tells `log` what becomes of each run, in a line. By default these are `tracing` events.
    pub fn log_to(self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { log: Box::new(log), ..self }
    }

    /// Works until `shutdown` is ready, then ends its runs' actions and hands the runs back.
    ///
    /// Once it has started, it outlasts any failure of the database.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let (store, takes_json) = (self.store.clone(), self.takes_json);
        let compiled: Vec<_> =
            self.charts.iter().map(|chart| (chart.chart().id.to_string(), chart.revision())).collect();
        let revisions = compiled.iter().map(|(_, revision)| revision.clone()).collect();
        let claims = blocking(move || Claims::open(&store, compiled, takes_json)).await?;
        let mut runner = Runner::with_store(Arc::new(self.store.clone())).shared();
        runner.runs.is_worker = true;
        runner.runs.replays = Some(Arc::default());
        let context = Arc::new(WorkerContext {
            runner,
            jobs: self.jobs.clone().unwrap_or_else(Handle::current),
            leaving: watch::Sender::new(false),
            revisions,
            worker: self,
        });
        if let withheld @ [_, ..] = context.worker.store.credential_variables() {
            context.say(&format!("steps do not inherit the store's credentials: {}", withheld.join(", ")));
        }
        let compiled = context.worker.charts.iter().map(|chart| format!("`{}`", chart.chart().id));
        let offered: Vec<_> = compiled.chain(takes_json.then(|| "any chart.json".into())).collect();
        context.say(&format!("waiting for runs of {}", offered.join(", ")));
        let server = Server::start(context.scheduler())?;
        let (mut claimed_runs, mut item_jobs) = (JoinSet::new(), JoinSet::new());
        tokio::select! {
            () = shutdown => {}
            () = context.take_runs(&claims, &mut claimed_runs) => {}
            () = items::take_jobs(&context, ItemClaims::beside(&claims), &mut item_jobs) => {}
        }
        drop(server);
        context.leaving.send_replace(true);
        _ = tokio::time::timeout(STOP_PATIENCE, async {
            while claimed_runs.join_next().await.is_some() || item_jobs.join_next().await.is_some() {}
        })
        .await;
        blocking(move || claims.close()).await;
        Ok(())
    }
}

/// What the runs of one worker share.
struct WorkerContext {
    worker: Worker,
    /// The revision of each of its charts.
    revisions: Vec<String>,
    runner: Runner,
    jobs: Handle,
    leaving: watch::Sender<bool>,
}

impl WorkerContext {
    fn say(&self, line: &str) {
        (self.worker.log)(line);
    }

    fn scheduler(self: &Arc<Self>) -> Scheduler {
        let (context, worker) = (self.clone(), &self.worker);
        let mut scheduler = Scheduler::new(self.runner.clone()).options(worker.options.clone());
        (scheduler.charts, scheduler.takes_json) = (worker.charts.clone(), worker.takes_json);
        scheduler.log_to(move |line| context.say(line))
    }

    /// The chart `id` with the revision `wanted`, or else the worker's last with that id, and its revision. A run of a
    /// `chart.json` has no revision, and brings its chart.
    fn chart_for(&self, run: &Run, id: &str, wanted: Option<&String>) -> Result<(Runnable, Option<&str>)> {
        let Some(wanted) = wanted else {
            let mut stored = run.chart()?;
            stored.dir = run.meta()?.chart_dir;
            return Ok((stored, None));
        };
        let charts = self.worker.charts.iter().zip(&self.revisions);
        let best = charts.filter(|(chart, _)| chart.chart().id == id).max_by_key(|(_, own)| *own == wanted);
        let best = best.ok_or_else(|| crate::error::Error::NoProgram { run: run.id().into(), program: None })?;
        Ok((best.0.clone(), Some(best.1)))
    }

    async fn take_runs(self: &Arc<Self>, claims: &Claims, claimed_runs: &mut JoinSet<()>) {
        let mut last_trouble = None;
        loop {
            while claimed_runs.try_join_next().is_some() {}
            let (wanted, taker) = (HANDFUL.min(self.worker.max_runs.get() - claimed_runs.len()), claims.clone());
            if wanted == 0 {
                claimed_runs.join_next().await;
                continue;
            }
            match blocking(move || taker.take(wanted)).await {
                Ok((taken, pause)) => {
                    if last_trouble.take().is_some() {
                        self.say("the database is back");
                    }
                    let has_more = !taken.is_empty() && pause == Some(Duration::ZERO);
                    taken.into_iter().for_each(|claim| _ = claimed_runs.spawn(claimed_run::work(self.clone(), claim)));
                    if !has_more {
                        let pause = pause.unwrap_or(SLOW_POLL).clamp(SHORTEST_PAUSE, SLOW_POLL);
                        _ = tokio::time::timeout(pause, claims.wait_for_work()).await;
                    }
                }
                Err(error) => {
                    let trouble = format!("{error}; trying again");
                    if last_trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
                        self.say(&trouble);
                    }
                    // Not cut short by news, which handing back what could not be begun would bring at once.
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    }
}

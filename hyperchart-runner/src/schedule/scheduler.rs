//! Counts a schedule's ticks, and starts their runs.

use super::entry::{self, Claim, Entry};
use super::template::{self, Template};
use super::ticks::Ticks;
use super::{LastTick, Overlap, TickOutcome};
use crate::agents::AgentOptions;
use crate::chart::Runnable;
use crate::clock;
use crate::error::{Error, Result, ScheduleError};
use crate::options::Options;
use crate::run::custody::Custody;
use crate::run::{Run, Runner};
use crate::store::StoreError;
use hyperchart::log::Millis;
use std::path::Path;
use std::sync::Arc;
use tokio::runtime::Handle;

/// How long other processes leave a tick to the one that is starting its run.
const CLAIM_LENGTH: Millis = 5_000;

/// How long a worker that lacks a schedule's repository leaves a tick to those that have it, before it notes the failure.
const REPOSITORY_PATIENCE: Millis = 30_000;

/// How soon a schedule with ticks in its queue is looked at again.
const QUEUE_POLL: Millis = 500;

/// Further ticks are skipped.
const MOST_QUEUED: usize = 100;

/// Fires the schedules whose charts it can start. A [`Server`](crate::Server) has it do so as their ticks come.
#[derive(Clone)]
pub struct Scheduler {
    pub(crate) runner: Runner,
    pub(crate) charts: Vec<Runnable>,
    /// For a worker: whether it takes the runs of a `chart.json`.
    pub(crate) takes_json: bool,
    agent: AgentOptions,
    jobs: Option<Handle>,
    pub(crate) log: Arc<dyn Fn(&str) + Send + Sync>,
}

/// How a process starts a schedule's runs.
enum Way<'a> {
    Compiled(&'a Runnable),
    StoredChart,
    Command(&'a Path),
}

impl Scheduler {
    /// One for the schedules in the store of `runner`, whatever their projects.
    pub fn new(runner: Runner) -> Self {
        let (charts, log) = (runner.own.iter().cloned().collect(), Arc::new(|line: &str| tracing::info!("{line}")));
        Self { runner, charts, takes_json: true, agent: AgentOptions::default(), jobs: None, log }
    }

    /// Also fires the schedules of `C`. In a store with no workers, that needs [`jobs_on`](Self::jobs_on).
    pub fn chart<C: hyperchart::Chart>(mut self) -> Self {
        self.charts.push(Runnable::of::<C>());
        self
    }

    /// In a store with no workers, drives the runs that it starts in this process, with their actions on `runtime`.
    pub fn jobs_on(self, runtime: Handle) -> Self {
        Self { jobs: Some(runtime), ..self }
    }

    /// Gives every run the agent driver of `options`, if it has one. All other choices are each schedule's own.
    pub fn options(self, options: Options) -> Self {
        Self { agent: AgentOptions { driver: options.agent.driver, ..AgentOptions::default() }, ..self }
    }

    /// Tells `log` what it does, in a line. By default these are `tracing` events.
    pub fn log_to(self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { log: Arc::new(log), ..self }
    }

    /// Does what is due if the time is `now`, and says when to call it again.
    pub fn fire_due(&self, now: Millis) -> Result<Option<Millis>> {
        let mut times = Vec::new();
        for (entry_name, due) in self.timetable(now)? {
            times.extend(if due <= now { self.fire(&entry_name, now)? } else { Some(due) });
        }
        Ok(times.into_iter().min())
    }

    /// Starts the run of the project's schedule `name` now, even if that is paused or its last run goes on.
    pub fn run_now(&self, name: &str) -> Result<Run> {
        let (entry, now) = (self.runner.find_schedule(name)?, clock::now());
        let run = self.start(&entry, &format!("{}:by-hand-{:08x}", clock::timestamp(now), fastrand::u32(..)))?;
        self.update(&entry, |entry| note_start(entry, now, Ok(run.id())))?;
        Ok(run)
    }

    /// Differs once the [timetable](Self::timetable) may have a tick sooner than it had.
    pub(crate) fn change_mark(&self) -> Result<Option<u32>> {
        entry::change_mark(&self.runner.runs)
    }

    /// The entry of each schedule that it fires, and when that has something to do.
    pub(crate) fn timetable(&self, now: Millis) -> Result<Vec<(String, Millis)>> {
        let entries = Entry::all(&self.runner.runs)?;
        let ours = entries.iter().filter(|entry| self.fires(entry));
        Ok(ours.filter_map(|entry| Some((entry.entry_name(), entry.due_at(now)?))).collect())
    }

    fn fires(&self, entry: &Entry) -> bool {
        match self.way(entry) {
            // Where workers share the store, a server on someone's laptop leaves other people's schedules alone.
            Some(Way::StoredChart) => self.runner.runs.is_worker || self.is_from_here(entry),
            way => way.is_some(),
        }
    }

    /// Whether the schedule was added on this machine.
    fn is_from_here(&self, entry: &Entry) -> bool {
        let runs = &self.runner.runs;
        !runs.store.has_workers() || template::environment(runs, &entry.token).exists()
    }

    fn way(&self, entry: &Entry) -> Option<Way<'_>> {
        let runs = &self.runner.runs;
        let own = match &entry.compiled_chart {
            Some(id) => self.charts.iter().rfind(|chart| chart.chart().id == *id).map(Way::Compiled),
            None => self.takes_json.then_some(Way::StoredChart),
        };
        let command =
            self.runner.command_line.as_deref().filter(|_| self.runner.own.is_none() && self.is_from_here(entry));
        own.filter(|_| runs.store.has_workers() || self.jobs.is_some()).or(command.map(Way::Command))
    }

    /// Counts the ticks of one schedule up to `now`, and starts the runs whose turn it is. Says when it is next due.
    pub(crate) fn fire(&self, entry_name: &str, now: Millis) -> Result<Option<Millis>> {
        loop {
            let seen = self.runner.runs.update_entry(entry_name, |entry: &mut Option<Entry>| {
                let Some(entry) = entry.as_mut().filter(|entry| !entry.paused) else { return Ok(None) };
                let is_skipped = self.count_ticks(entry, now)?;
                let claimed = self.claim_tick(entry, now)?;
                Ok(Some((entry.clone(), is_skipped, claimed)))
            })?;
            let Some((entry, is_skipped, claimed)) = seen else { return Ok(None) };
            if is_skipped {
                self.tell_last(&entry);
            }
            let Some(tick) = claimed else { return Ok(entry.due_at(now + QUEUE_POLL)) };
            let started = match self.start(&entry, &clock::timestamp(tick)) {
                // The tick stays in the queue, and is tried again when the claim has run out.
                Err(error @ Error::Store(StoreError::Server { .. } | StoreError::Lapsed(_))) => return Err(error),
                started => started,
            };
            let changed = self.update(&entry, |entry| {
                let was_pending = entry.pending.first() == Some(&tick);
                if was_pending {
                    entry.pending.remove(0);
                    (entry.claim, entry.passed_over_at) = (None, None);
                }
                if was_pending || entry.paused {
                    note_start(entry, tick, started.as_ref().map(Run::id));
                }
            })?;
            changed.iter().for_each(|entry| self.tell_last(entry));
        }
    }

    /// Queues or skips the latest tick that has come, which stands for all that were missed. Says whether it skipped it.
    fn count_ticks(&self, entry: &mut Entry, now: Millis) -> Result<bool> {
        let Some(tick) = Ticks::new(&entry.cron, &entry.tz)?.latest(entry.counted_until, now) else { return Ok(false) };
        entry.counted_until = tick;
        let is_skipped = match entry.overlap {
            Overlap::Skip => !entry.pending.is_empty() || self.last_run_goes_on(entry)?,
            Overlap::Queue | Overlap::Allow => entry.pending.len() >= MOST_QUEUED,
        };
        if is_skipped {
            let run_id = entry.last_run.clone().filter(|_| entry.pending.is_empty());
            entry.last = Some(LastTick { tick, outcome: TickOutcome::Skipped, run_id, state: None, error: None });
        } else {
            entry.pending.push(tick);
        }
        Ok(is_skipped)
    }

    /// The oldest tick in the queue, if its run is to be started now and by this process.
    fn claim_tick(&self, entry: &mut Entry, now: Millis) -> Result<Option<Millis>> {
        let Some(&tick) = entry.pending.first() else { return Ok(None) };
        let lacks_dir =
            self.runner.runs.store.has_workers() && entry.needed_dir.as_ref().is_some_and(|dir| !dir.is_dir());
        if entry.claim.is_some_and(|claim| claim.until > now)
            || entry.overlap == Overlap::Queue && self.last_run_goes_on(entry)?
        {
            return Ok(None);
        }
        // Counted from the tick's turn, which may be long after its time.
        if lacks_dir && now < entry.passed_over_at.get_or_insert(now).saturating_add(REPOSITORY_PATIENCE) {
            return Ok(None);
        }
        entry.claim = Some(Claim { until: now + CLAIM_LENGTH, nonce: fastrand::u32(..) });
        Ok(Some(tick))
    }

    /// A run that waits goes on. One that only a person can resume does not, or it would silence its schedule.
    fn last_run_goes_on(&self, entry: &Entry) -> Result<bool> {
        let run = entry.last_run.as_deref().map(|id| self.runner.open_if_there(id)).transpose()?.flatten();
        run.map_or(Ok(false), |run| Ok(!matches!(run.custody()?, Custody::Nobody)))
    }

    /// Starts the run for `occasion`, unless that has been done.
    fn start(&self, entry: &Entry, occasion: &str) -> Result<Run> {
        let (runs, key) = (&self.runner.runs, format!("schedule:{}:{occasion}", entry.name));
        let template = Template::read(runs, &entry.token)?.ok_or_else(|| ScheduleError::Unknown(entry.name.clone()))?;
        let chart = match self.way(entry).ok_or_else(|| ScheduleError::NoChart(entry.name.clone()))? {
            Way::Compiled(chart) => chart.clone(),
            Way::StoredChart => template.stored_chart()?,
            Way::Command(program) => {
                let environment = template::environment(runs, &entry.token);
                let (run, notes) = template.start_with(&self.runner, program, &entry.chart, &key, &environment)?;
                notes.iter().for_each(|note| (self.log)(&format!("schedule {}: {note}", entry.name)));
                return Ok(run);
            }
        };
        let mut runner = self.runner.clone();
        runner.given_project_name = Some(entry.project.clone());
        template.start_here(runner, &chart, &key, &self.agent, self.jobs.as_ref())
    }

    /// Changes the schedule that was `seen`, unless it has been removed since.
    fn update(&self, seen: &Entry, change: impl Fn(&mut Entry)) -> Result<Option<Entry>> {
        self.runner.runs.update_entry(&seen.entry_name(), |entry: &mut Option<Entry>| {
            let Some(entry) = entry.as_mut().filter(|entry| entry.token == seen.token) else { return Ok(None) };
            change(entry);
            Ok(Some(entry.clone()))
        })
    }

    fn tell_last(&self, entry: &Entry) {
        if let Some(last) = &entry.last {
            (self.log)(&format!("schedule {}: {last}", entry.name));
        }
    }
}

/// Notes the id of the run that `tick` has started, or why it could start none.
fn note_start(entry: &mut Entry, tick: Millis, started: Result<&str, &Error>) {
    let (outcome, run_id, error) = match started {
        Ok(id) => (TickOutcome::Started, Some(id.to_owned()), None),
        Err(error) => (TickOutcome::Failed, None, Some(crate::text::shortened(&error.to_string(), 2000))),
    };
    entry.last_run = run_id.clone().or(entry.last_run.take());
    entry.last = Some(LastTick { tick, outcome, run_id, state: None, error });
}

//! Starting charts at the times of a cron line.
//!
//! A schedule is kept in its store's registry, so any number of processes can fire it. They agree on each tick by
//! swapping its entry, and start the tick's run with a key, so neither a race nor a crash starts two.

mod entry;
mod scheduler;
mod template;
mod ticks;

pub use scheduler::Scheduler;

use crate::chart::Runnable;
use crate::clock;
use crate::error::schedule::MAX_NAME_BYTES;
use crate::error::{Result, ScheduleError};
use crate::options::Options;
use crate::run::{Run, RunState, Runner};
use entry::Entry;
use hyperchart::Object;
use hyperchart::log::Millis;
use serde::{Deserialize, Serialize};
use std::fmt;
use template::Template;
use ticks::Ticks;

/// What a tick does while the schedule's last run goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Overlap {
    /// Start nothing
    #[default]
    Skip,
    /// Start its run when that one is over
    Queue,
    /// Start its run at once
    Allow,
}

/// A schedule to add.
#[derive(Clone)]
pub struct NewSchedule {
    /// Its name in the project.
    pub name: String,
    /// Five fields, or six with seconds first.
    pub cron: String,
    /// The name of its time zone; by default, this machine's.
    pub tz: Option<String>,
    /// What a tick does while the last run goes on.
    pub overlap: Overlap,
    /// The arguments of each run.
    pub args: Object,
    /// The choices of each run. Those that suit only one run, such as a key, are left out.
    pub options: Options,
}

impl NewSchedule {
    /// One with no arguments, and every default.
    pub fn new(name: impl Into<String>, cron: impl Into<String>) -> Self {
        let (name, cron) = (name.into(), cron.into());
        Self { name, cron, tz: None, overlap: Overlap::default(), args: Object::default(), options: Options::default() }
    }
}

/// How a schedule stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// Its name.
    pub name: String,
    /// The directory of its project; empty in a store of a program's own.
    pub project: String,
    /// Its chart, as that was named.
    pub chart: String,
    /// Its times.
    pub cron: String,
    /// Their time zone.
    pub tz: String,
    /// What a tick does while the last run goes on.
    pub overlap: Overlap,
    /// Whether it starts nothing until it is resumed.
    pub paused: bool,
    /// Its next tick, unless it is paused. One that has passed is yet to be made up for.
    pub next_tick: Option<Millis>,
    /// How many ticks have yet to start their runs.
    pub queued: usize,
    /// What came of its last tick.
    pub last: Option<LastTick>,
}

/// What came of a tick.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LastTick {
    /// Its time.
    pub tick: Millis,
    /// What it did.
    pub outcome: TickOutcome,
    /// The run that it started, or the one that it was skipped for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// How that run stands now, unless it has been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<RunState>,
    /// Why no run could be started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What a tick did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum TickOutcome {
    /// It started a run.
    Started,
    /// An earlier run was still going on.
    Skipped,
    /// Its run was refused.
    Failed,
}

impl fmt::Display for LastTick {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = self.run_id.as_ref().map_or("an earlier run".into(), |id| format!("run {id}"));
        match self.outcome {
            TickOutcome::Started => write!(out, "started {run}")?,
            TickOutcome::Skipped => write!(out, "skipped for {run}")?,
            TickOutcome::Failed => write!(out, "could not start: {}", self.error.as_deref().unwrap_or_default())?,
        }
        self.state.map_or(Ok(()), |state| write!(out, " ({})", state.name()))
    }
}

impl Schedule {
    /// `time` as a clock in its zone shows it.
    pub fn local_time(&self, time: Millis) -> String {
        ticks::local_time(&self.tz, time).unwrap_or_else(|| clock::timestamp(time))
    }
}

impl Runner {
    /// Has `chart` started at the times of `new`, by a [`Server`](crate::Server) or a worker that has it.
    pub fn add_schedule(&self, chart: &Runnable, new: NewSchedule) -> Result<Schedule> {
        let named = chart.source.as_ref().map_or(chart.chart().id.to_string(), |file| file.to_string_lossy().into());
        self.add_named_chart(chart, &named, chart.is_compiled(), new)
    }

    /// The same for the chart that a command line calls `named`. A program may have described it.
    pub(crate) fn add_named_chart(
        &self,
        chart: &Runnable,
        named: &str,
        is_compiled: bool,
        new: NewSchedule,
    ) -> Result<Schedule> {
        let NewSchedule { name, cron, tz, overlap, args, options } = new;
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(ScheduleError::BadName.into());
        }
        let (tz, now) = (tz.map_or_else(ticks::system_zone, Ok)?, clock::now());
        let cron = cron.split_whitespace().collect::<Vec<_>>().join(" ");
        if Ticks::new(&cron, &tz)?.after(now).is_none() {
            return Err(ScheduleError::BadCron { cron, problem: "that day never comes".into() }.into());
        }
        chart.program().prepare_args(&args)?;
        let template = Template::new(self, chart, is_compiled, args, &options)?;
        let entry = Entry {
            token: format!("{:016x}", fastrand::u64(..)),
            name,
            project: self.project_name(),
            chart: named.into(),
            compiled_chart: is_compiled.then(|| chart.chart().id.clone()),
            needed_dir: template.needed_dir(chart),
            cron,
            tz,
            overlap,
            counted_until: now,
            ..Entry::default()
        };
        template.keep(&self.runs, &entry.token, &options.env)?;
        let added = self.runs.update_entry(&entry.entry_name(), |found: &mut Option<Entry>| {
            Ok(found.get_or_insert_with(|| entry.clone()).token == entry.token)
        })?;
        if !added {
            Template::forget(&self.runs, &entry.token)?;
            return Err(ScheduleError::Exists(entry.name).into());
        }
        entry::note_change(&self.runs)?;
        self.describe_schedule(entry)
    }

    /// The project's schedules, by name. Where workers share the store, its directory may differ from one machine to
    /// the next, so those of every project are given.
    pub fn schedules(&self, all_projects: bool) -> Result<Vec<Schedule>> {
        let (project, mut entries) = (self.project_name(), Entry::all(&self.runs)?);
        entries.retain(|entry| all_projects || self.runs.store.has_workers() || entry.project == project);
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.into_iter().map(|entry| self.describe_schedule(entry)).collect()
    }

    /// Removes a schedule. Its runs stay.
    pub fn remove_schedule(&self, name: &str) -> Result<()> {
        let entry_name = self.find_schedule(name)?.entry_name();
        let removed = self.runs.update_entry(&entry_name, |entry: &mut Option<Entry>| Ok(entry.take()))?;
        removed.map_or(Ok(()), |removed| Template::forget(&self.runs, &removed.token))
    }

    /// Keeps a schedule from starting runs, and drops the ticks that it has queued.
    pub fn pause_schedule(&self, name: &str) -> Result<Schedule> {
        self.change_schedule(name, |entry| {
            entry.paused = true;
            entry.pending.clear();
            entry.passed_over_at = None;
        })
    }

    /// Lets a paused schedule go on. The ticks of the pause are not made up for.
    pub fn resume_schedule(&self, name: &str) -> Result<Schedule> {
        let schedule = self.change_schedule(name, |entry| {
            if std::mem::take(&mut entry.paused) {
                entry.counted_until = entry.counted_until.max(clock::now());
            }
        })?;
        entry::note_change(&self.runs).map(|()| schedule)
    }

    /// Starts a schedule's run now, in the background, even if it is paused or its last run goes on.
    pub fn run_schedule(&self, name: &str) -> Result<Run> {
        Scheduler::new(self.clone()).run_now(name)
    }

    fn change_schedule(&self, name: &str, change: impl Fn(&mut Entry)) -> Result<Schedule> {
        let changed =
            self.runs.update_entry(&self.find_schedule(name)?.entry_name(), |entry: &mut Option<Entry>| {
                entry.iter_mut().for_each(&change);
                Ok(entry.clone())
            })?;
        self.describe_schedule(changed.ok_or_else(|| ScheduleError::Unknown(name.into()))?)
    }

    /// The project's schedule of this name or, where workers share the store, the only one.
    fn find_schedule(&self, name: &str) -> Result<Entry> {
        if let Some(own) = self.runs.entry(&entry::entry_name(&self.project_name(), name))? {
            return Ok(own);
        }
        let mut others = if self.runs.store.has_workers() { Entry::all(&self.runs)? } else { Vec::new() };
        others.retain(|entry| entry.name == name);
        others.pop().filter(|_| others.is_empty()).ok_or_else(|| ScheduleError::Unknown(name.into()).into())
    }

    fn describe_schedule(&self, entry: Entry) -> Result<Schedule> {
        let next_tick = entry.next_tick();
        let Entry { name, project, chart, cron, tz, overlap, paused, pending, mut last, .. } = entry;
        if let Some(LastTick { run_id: Some(id), state, .. }) = &mut last
            && let Some(run) = self.open_if_there(id)?
        {
            let summary = run.summary();
            let is_waiting = summary.stop_cause == Some(crate::run::StopCause::LeftToWait);
            *state = Some(if is_waiting { RunState::Waiting } else { summary.state });
        }
        Ok(Schedule { name, project, chart, cron, tz, overlap, paused, next_tick, queued: pending.len(), last })
    }
}

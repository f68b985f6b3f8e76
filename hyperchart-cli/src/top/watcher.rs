//! Keeps up with every run: closely with live ones and the one on the screen, and with the rest by a glance in turn.

use super::app::Message;
use super::backlog::Backlog;
use super::detail::{Detail, DetailReader, Visit};
use super::patch::PatchOf;
use crate::tracked::{Tracked, urgency};
use hyperchart::Str;
use hyperchart_runner::cli::words::timestamp;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::run::{RunState, Summary};
use hyperchart_runner::schedule::Schedule;
use hyperchart_runner::{Error, Result, Runner};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// How often followers are refreshed.
const TICK: Duration = Duration::from_millis(200);
/// How often the store is listed, unless that is slow.
const SURVEY: Duration = Duration::from_secs(1);
/// After a step or a survey, rest this many times as long as it took.
const STEP_REST: u32 = 4;
const SURVEY_REST: u32 = 100;
/// How often there is a step while first readings are coming in.
const EAGER_TICK: Duration = Duration::from_millis(20);
/// Resting runs that a survey looks at: the newest, and this many others in turn.
const NEWEST: usize = 50;
const IN_TURN: usize = 500;

/// What the screen wants to see in detail.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Selection {
    pub run: String,
    /// By default, the one that was driven last.
    pub branch: Option<Str>,
    /// Whose transcript.
    pub visit: Option<Visit>,
    pub patch: Option<PatchOf>,
}

pub(super) struct Watcher {
    runner: Runner,
    messages: Sender<Message>,
    runs: BTreeMap<String, Tracked>,
    /// The runs that have a follower, or need one.
    awake: HashSet<String>,
    unread: Backlog,
    turn: usize,
    next_survey: Instant,
    reader: Option<DetailReader>,
    /// The schedules, as the screen was last told them.
    schedules: String,
    has_news: bool,
}

impl Watcher {
    pub fn new(runner: Runner, messages: Sender<Message>) -> Self {
        Self {
            runner,
            messages,
            runs: BTreeMap::new(),
            awake: HashSet::new(),
            unread: Backlog::default(),
            turn: 0,
            next_survey: Instant::now(),
            reader: None,
            schedules: String::new(),
            has_news: true,
        }
    }

    /// Watches until the screen has gone.
    pub fn serve(mut self, selections: &Receiver<Option<Selection>>) {
        let mut selection = None;
        loop {
            if Instant::now() >= self.next_survey {
                self.survey();
            }
            let began = Instant::now();
            self.step(selection.as_ref());
            let tick = if self.unread.len() > 0 { EAGER_TICK } else { TICK };
            let rest = tick.max(began.elapsed().min(SURVEY) * STEP_REST);
            match selections.recv_timeout(rest) {
                Ok(first) => selection = selections.try_iter().last().unwrap_or(first),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Finds the runs that are new, gone or woken.
    pub fn survey(&mut self) {
        let began = Instant::now();
        match self.runner.run_ids() {
            Ok(ids) if ids.iter().eq(self.runs.keys()) => {}
            Ok(ids) => {
                let listed = ids.iter().collect::<HashSet<_>>();
                let before = self.runs.len();
                self.runs.retain(|id, _| listed.contains(id));
                self.has_news |= self.runs.len() < before;
                self.unread.add(ids.into_iter().filter(|id| !self.runs.contains_key(id)));
            }
            Err(error) => _ = self.messages.send(Message::StoreError(error.to_string())),
        }
        self.turn = if self.turn + NEWEST + IN_TURN < self.runs.len() { self.turn + IN_TURN } else { 0 };
        let is_due = |age: usize| age < NEWEST || (self.turn..self.turn + IN_TURN).contains(&(age - NEWEST));
        let due = self.runs.values_mut().rev().enumerate().filter(|(age, _)| is_due(*age));
        let due: Vec<_> = due.map(|(_, tracked)| tracked).collect();
        let prefetched = PrefetchedRun::of_all(due.iter().map(|tracked| tracked.run.clone())).unwrap_or_default();
        for (tracked, seen) in due.into_iter().zip(&prefetched) {
            if tracked.may_have_changed(seen) {
                self.awake.insert(tracked.run.id().to_owned());
            }
        }
        // A store that cannot be read has been reported above.
        let schedules: String = self.runner.schedules(false).iter().flatten().map(describe_schedule).collect();
        if schedules != self.schedules {
            self.schedules = schedules.clone();
            _ = self.messages.send(Message::Schedules(schedules));
        }
        self.next_survey = Instant::now() + SURVEY.max(began.elapsed().min(TICK) * SURVEY_REST);
    }

    /// Reads what is new, and tells the screen if there was anything.
    pub fn step(&mut self, selection: Option<&Selection>) {
        self.take_readings();
        self.awake.extend(selection.map(|selection| selection.run.clone()));
        for id in std::mem::take(&mut self.awake) {
            let Some(tracked) = self.runs.get_mut(&id) else { continue };
            let selection = selection.filter(|selection| selection.run == id);
            let before = tracked.summary.clone();
            match refresh(tracked, selection, &mut self.reader) {
                Ok(Some(detail)) => _ = self.messages.send(Message::Detail(detail.into())),
                Ok(None) => {}
                // The store may be back in a moment.
                Err(Error::Store(error)) => _ = self.messages.send(Message::StoreError(error.to_string())),
                Err(damage) => mark_damaged(tracked, damage.to_string()),
            }
            self.has_news |= !Arc::ptr_eq(&before, &tracked.summary);
            if selection.is_some() || !tracked.rest() {
                self.awake.insert(id);
            }
        }
        if std::mem::take(&mut self.has_news) {
            let mut runs: Vec<_> = self.runs.values().rev().map(|tracked| tracked.summary.clone()).collect();
            runs.sort_by_key(|run| urgency(run));
            _ = self.messages.send(Message::Runs { runs, unread: self.unread.len() });
        }
    }

    fn take_readings(&mut self) {
        let unread = self.unread.len();
        for tracked in self.unread.advance(&self.runner) {
            let id = tracked.run.id().to_owned();
            if tracked.follower.is_some() {
                self.awake.insert(id.clone());
            }
            self.runs.insert(id, tracked);
        }
        self.has_news |= self.unread.len() < unread;
    }
}

/// Brings the summary up to date, and gives the detail if the run is selected and that has changed.
fn refresh(
    tracked: &mut Tracked,
    selection: Option<&Selection>,
    reader: &mut Option<DetailReader>,
) -> Result<Option<Detail>> {
    let Some(selection) = selection else { return tracked.catch_up(None).map(|_| None) };
    // A damaged run that stays on the screen is not read again and again.
    if tracked.summary.state == RunState::Damaged && !tracked.run.store().is_locked()? {
        return Ok(None);
    }
    tracked.catch_up(selection.branch.clone())?;
    let current = match reader.take() {
        Some(kept) if kept.is_of(&tracked.summary) => kept,
        _ => DetailReader::open(&tracked.run, &tracked.summary.branch)?,
    };
    reader.insert(current).read(&tracked.summary, selection)
}

fn describe_schedule(schedule: &Schedule) -> String {
    let Schedule { name, chart, cron, tz, .. } = schedule;
    let next = if schedule.paused { "paused".into() } else { schedule.next_tick.map_or("never".into(), timestamp) };
    let last = schedule.last.as_ref().map(|last| format!("  last: {last}\n")).unwrap_or_default();
    format!("{name}: {chart} at `{cron}` ({tz})\n  next: {next}\n{last}")
}

fn mark_damaged(tracked: &mut Tracked, damage: String) {
    tracked.follower = None;
    if tracked.summary.error.as_ref() != Some(&damage) {
        let known = Summary::clone(&tracked.summary);
        tracked.summary =
            Summary { state: RunState::Damaged, error: Some(damage), gates: Vec::new(), needs_answer: false, ..known }
                .into();
    }
}

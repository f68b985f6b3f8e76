//! Keeps up with every run: closely with live ones and the one on the screen, and with the rest by a glance in turn.

use super::app::Message;
use super::backlog::Backlog;
use super::detail::{Detail, Observer, Visit};
use crate::tracked::{Tracked, urgency};
use hyperchart::Str;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::run::{RunState, Summary};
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
    observer: Option<Observer>,
    has_news: bool,
}

impl Watcher {
    pub fn new(runner: Runner, messages: Sender<Message>) -> Self {
        let (runs, awake, unread) = Default::default();
        Self {
            runner,
            messages,
            runs,
            awake,
            unread,
            turn: 0,
            next_survey: Instant::now(),
            observer: None,
            has_news: true,
        }
    }

    /// Watches until nobody is left to selection for anything.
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
                let (listed, before) = (ids.iter().collect::<HashSet<_>>(), self.runs.len());
                self.runs.retain(|id, _| listed.contains(id));
                self.has_news |= self.runs.len() < before;
                self.unread.add(ids.into_iter().filter(|id| !self.runs.contains_key(id)));
            }
            Err(error) => _ = self.messages.send(Message::StoreError(error.to_string())),
        }
        self.turn = if self.turn + NEWEST + IN_TURN < self.runs.len() { self.turn + IN_TURN } else { 0 };
        let is_due = |age: usize| age < NEWEST || (self.turn..self.turn + IN_TURN).contains(&(age - NEWEST));
        let glanced = self.runs.values_mut().rev().enumerate().filter(|(age, _)| is_due(*age));
        let glanced: Vec<_> = glanced.map(|(_, tracked)| tracked).collect();
        let glimpses = PrefetchedRun::of_all(glanced.iter().map(|tracked| tracked.run.clone())).unwrap_or_default();
        for (tracked, seen) in glanced.into_iter().zip(&glimpses) {
            self.awake.extend(tracked.has_stirred(seen).then(|| tracked.run.id().to_owned()));
        }
        self.next_survey = Instant::now() + SURVEY.max(began.elapsed().min(TICK) * SURVEY_REST);
    }

    /// Reads what is new, and tells the screen if there was anything.
    pub fn step(&mut self, selection: Option<&Selection>) {
        self.take_readings();
        self.observer.take_if(|observer| selection.is_none_or(|selection| selection.run != observer.run()));
        self.awake.extend(selection.map(|selection| selection.run.clone()));
        for id in std::mem::take(&mut self.awake) {
            let Some(tracked) = self.runs.get_mut(&id) else { continue };
            let (selection, before) = (selection.filter(|selection| selection.run == id), tracked.summary.clone());
            match refresh(tracked, selection, &mut self.observer) {
                Ok(detail) => {
                    detail.into_iter().for_each(|detail| _ = self.messages.send(Message::Detail(detail.into())))
                }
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
            self.awake.extend(tracked.follower.is_some().then(|| id.clone()));
            self.runs.insert(id, tracked);
        }
        self.has_news |= self.unread.len() < unread;
    }
}

/// Brings the summary up to date, and gives the detail if that is selected for and has changed.
fn refresh(
    tracked: &mut Tracked,
    selection: Option<&Selection>,
    observer: &mut Option<Observer>,
) -> Result<Option<Detail>> {
    let Some(selection) = selection else { return tracked.catch_up(None).map(|_| None) };
    // A damaged run that stays on the screen is not read again and again.
    if tracked.summary.state == RunState::Damaged && observer.is_some() && !tracked.run.store().is_locked()? {
        return Ok(None);
    }
    let observer = observer.get_or_insert_with(|| Observer::new(&selection.run));
    if tracked.catch_up(selection.branch.clone())? {
        *observer = Observer::new(&selection.run);
    }
    let look = |follower| observer.look(follower, &tracked.summary, selection.visit.as_ref());
    tracked.follower.as_ref().map_or(Ok(None), look)
}

fn mark_damaged(tracked: &mut Tracked, damage: String) {
    tracked.follower = None;
    if tracked.summary.error.as_ref() != Some(&damage) {
        let known = Summary::clone(&tracked.summary);
        tracked.summary = Summary { state: RunState::Damaged, error: Some(damage), gates: Vec::new(), ..known }.into();
    }
}

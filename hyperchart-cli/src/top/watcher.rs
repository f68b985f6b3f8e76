//! Keeps up with every run.
//!
//! Live runs and the one on the screen have a [`Follower`], which reads only what is new. Of the others
//! there is just a summary, and a glance in turn to see whether they have woken.

use super::app::Message;
use super::backlog::Backlog;
use super::detail::{Detail, Observer, Visit};
use hyperchart::Str;
use hyperchart_runner::run::{Follower, Glimpse, RunState, Summary};
use hyperchart_runner::{Error, Result, Run, Runner};
use std::collections::{BTreeMap, HashSet};
use std::io::Read;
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
pub(super) struct Wish {
    pub run: String,
    /// By default, the one that was driven last.
    pub branch: Option<Str>,
    /// Whose transcript.
    pub visit: Option<Visit>,
}

struct Watched {
    run: Run,
    summary: Arc<Summary>,
    follower: Option<Follower>,
}

pub(super) struct Watcher {
    runner: Runner,
    messages: Sender<Message>,
    runs: BTreeMap<String, Watched>,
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

    /// Watches until nobody is left to wish for anything.
    pub fn serve(mut self, wishes: &Receiver<Option<Wish>>) {
        let mut wish = None;
        loop {
            if Instant::now() >= self.next_survey {
                self.survey();
            }
            let began = Instant::now();
            self.step(wish.as_ref());
            let tick = if self.unread.len() > 0 { EAGER_TICK } else { TICK };
            let rest = tick.max(began.elapsed().min(SURVEY) * STEP_REST);
            match wishes.recv_timeout(rest) {
                Ok(first) => wish = wishes.try_iter().last().unwrap_or(first),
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
            Err(error) => _ = self.messages.send(Message::Trouble(error.to_string())),
        }
        self.turn = if self.turn + NEWEST + IN_TURN < self.runs.len() { self.turn + IN_TURN } else { 0 };
        let newest_first = || self.runs.iter().rev();
        let glanced = newest_first().take(NEWEST).chain(newest_first().skip(NEWEST + self.turn).take(IN_TURN));
        let glimpses = Glimpse::of_all(glanced.clone().map(|(_, watched)| watched.run.clone())).unwrap_or_default();
        let woken = glanced.zip(glimpses).filter(|((_, watched), glimpse)| watched.has_woken(glimpse));
        self.awake.extend(woken.map(|((id, _), _)| id.clone()));
        self.next_survey = Instant::now() + SURVEY.max(began.elapsed().min(TICK) * SURVEY_REST);
    }

    /// Reads what is new, and tells the screen if there was anything.
    pub fn step(&mut self, wish: Option<&Wish>) {
        self.take_readings();
        self.observer.take_if(|observer| wish.is_none_or(|wish| wish.run != observer.run()));
        self.awake.extend(wish.map(|wish| wish.run.clone()));
        for id in std::mem::take(&mut self.awake) {
            let Some(watched) = self.runs.get_mut(&id) else { continue };
            let (wish, before) = (wish.filter(|wish| wish.run == id), watched.summary.clone());
            match watched.refresh(wish, &mut self.observer) {
                Ok(detail) => {
                    detail.into_iter().for_each(|detail| _ = self.messages.send(Message::Detail(detail.into())))
                }
                // The store may be back in a moment.
                Err(Error::Store(trouble)) => _ = self.messages.send(Message::Trouble(trouble.to_string())),
                Err(damage) => watched.mark_damaged(damage.to_string()),
            }
            self.has_news |= !Arc::ptr_eq(&before, &watched.summary);
            if wish.is_some() || watched.summary.state.is_live() {
                self.awake.insert(id);
            } else {
                watched.follower = None;
            }
        }
        if std::mem::take(&mut self.has_news) {
            let mut runs: Vec<_> = self.runs.values().rev().map(|watched| watched.summary.clone()).collect();
            runs.sort_by_key(|run| (run.gates.is_empty(), !run.state.is_live()));
            _ = self.messages.send(Message::Runs { runs, unread: self.unread.len() });
        }
    }

    fn take_readings(&mut self) {
        let unread = self.unread.len();
        for (run, summary) in self.unread.advance(&self.runner) {
            let id = run.id().to_owned();
            self.awake.extend(summary.is_none().then(|| id.clone()));
            let summary = summary.unwrap_or_else(|| Summary { run_id: id.clone(), ..Summary::default() }).into();
            self.runs.insert(id, Watched { run, summary, follower: None });
        }
        self.has_news |= self.unread.len() < unread;
    }
}

impl Watched {
    fn has_woken(&self, glimpse: &Glimpse) -> bool {
        let (store, state) = (self.run.store(), self.summary.state);
        let read = self.summary.log_bytes;
        let has_new_line =
            |log: Box<dyn std::io::BufRead + Send>| log.bytes().map_while(Result::ok).any(|byte| byte == b'\n');
        let stands_otherwise = || glimpse.state(&self.summary.branch).is_ok_and(|now| now != state);
        self.follower.is_none()
            && match state {
                RunState::Damaged => glimpse.is_locked(),
                RunState::Stopped | RunState::Waiting if stands_otherwise() => true,
                _ => state.is_live() || glimpse.log_bytes() > read && store.read_log(read).is_ok_and(has_new_line),
            }
    }

    /// Brings the summary up to date, and gives the detail if that is wished for and has changed.
    fn refresh(&mut self, wish: Option<&Wish>, observer: &mut Option<Observer>) -> Result<Option<Detail>> {
        // A damaged run gets one more try each time that it is chosen.
        let is_just_chosen =
            wish.filter(|_| observer.is_none()).map(|wish| observer.insert(Observer::new(&wish.run))).is_some();
        if self.summary.state == RunState::Damaged && !is_just_chosen && !self.run.store().is_locked()? {
            return Ok(None);
        }
        let branch = wish.and_then(|wish| wish.branch.clone()).unwrap_or_else(|| self.run.latest_branch());
        let kept = self.follower.take().filter(|follower| *follower.branch() == branch);
        let is_new = kept.is_none();
        let follower = self.follower.insert(kept.map_or_else(|| self.run.follow(&branch, None), Ok)?);
        // Asked first, since a runner that lets go has written all that it will.
        let state = follower.state()?;
        let is_refolded = follower.refresh(|_, _| {})? || is_new;
        let has_moved =
            is_refolded || state != self.summary.state || follower.log().index().end().bytes != self.summary.log_bytes;
        if has_moved {
            let mut summary = Summary { branch, ..Summary::clone(&self.summary) };
            summary.catch_up(follower)?;
            self.summary = summary.into();
        }
        let Some(wish) = wish else { return Ok(None) };
        observer.take_if(|_| is_refolded);
        observer.get_or_insert_with(|| Observer::new(&wish.run)).look(follower, &self.summary, wish.visit.as_ref())
    }

    fn mark_damaged(&mut self, damage: String) {
        self.follower = None;
        if self.summary.error.as_ref() != Some(&damage) {
            let known = Summary::clone(&self.summary);
            self.summary = Summary { state: RunState::Damaged, error: Some(damage), gates: Vec::new(), ..known }.into();
        }
    }
}

//! What the screen shows, and how news changes it.

use super::actions::Request;
use super::detail::{Detail, Row};
use super::dialog::Dialog;
use super::patch::PatchOf;
use super::watcher::Selection;
use hyperchart::Str;
use hyperchart::log::StatePath;
use hyperchart_runner::run::Summary;
use ratatui::crossterm::event::Event;
use ratatui::text::Line;
use std::sync::Arc;

pub(super) enum Message {
    Input(Event),
    /// Every run that has been read, those that need a person first.
    Runs {
        runs: Vec<Arc<Summary>>,
        unread: usize,
    },
    Detail(Box<Detail>),
    /// The project's schedules, in words.
    Schedules(String),
    /// The store cannot be read.
    StoreError(String),
    /// How the build of a chart is going.
    Building(String),
    /// How a [`Request`] went.
    Acted(Result<String, String>),
    Quit,
}

/// The part of the screen that the arrow keys move in.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Pane {
    #[default]
    Runs,
    States,
    Text,
}

/// Long text, and the part of it that shows.
#[derive(Default)]
pub(super) struct Scroll {
    /// The first line; none until the person scrolls.
    pub chosen: Option<usize>,
    /// As it was last drawn: the first line, the last that could be first, and whether it rests at the end.
    pub first: usize,
    pub most: usize,
    pub follows_end: bool,
}

impl Scroll {
    pub fn by(&mut self, lines: isize) {
        self.first = self.first.saturating_add_signed(lines).min(self.most);
        self.chosen = Some(self.first).filter(|&first| !self.follows_end || first < self.most);
    }
}

#[derive(Default)]
pub(super) struct App {
    pub all_runs: Vec<Arc<Summary>>,
    /// Those that pass the filter.
    pub runs: Vec<Arc<Summary>>,
    pub filter: String,
    pub schedules: String,
    /// None before the store has answered.
    pub unread: Option<usize>,
    /// The run that the person chose. Until they touch a key, it is whichever is first.
    pub chosen_run: Option<String>,
    pub branch: Option<Str>,
    /// The state that the person chose. Until then, it is whichever needs them most.
    pub chosen_state: Option<StatePath>,
    /// The agent that was steered last, which is shown before others while it works.
    steered: Option<StatePath>,
    detail: Option<Box<Detail>>,
    /// Whether the text pane shows what the chosen state has changed.
    pub shows_changes: bool,
    pub pane: Pane,
    pub scroll: Scroll,
    /// The text pane's lines at one width, since wrapping a long text takes time.
    pub wrapped: Option<(u16, Vec<Line<'static>>)>,
    /// The first row on the screen of the runs and of the states.
    pub offsets: [usize; 2],
    pub dialog: Option<Dialog>,
    /// Text over everything else, with its title.
    pub popup: Option<(&'static str, String, Scroll)>,
    pub notice: Option<String>,
    /// Whether an action has not finished.
    pub is_busy: bool,
    pub is_over: bool,
}

impl App {
    /// Takes in one message, and gives the action that the person has asked for, if any.
    pub fn receive(&mut self, message: Message) -> Option<Request> {
        let subject = |app: &Self| {
            (app.run().map(|run| run.run_id.clone()), app.row().map(|row| row.path.clone()), app.shows_changes)
        };
        let before = subject(self);
        let mut action = None;
        match message {
            Message::Input(event) => action = self.input(&event),
            Message::Runs { runs, unread } => {
                self.all_runs = runs;
                self.unread = Some(unread);
                self.apply_filter();
            }
            Message::Detail(detail) => self.show(detail),
            Message::Schedules(schedules) => self.schedules = schedules,
            Message::StoreError(line) | Message::Building(line) => self.notice = Some(line),
            Message::Acted(outcome) => self.conclude(outcome),
            Message::Quit => self.is_over = true,
        }
        if subject(self) != before {
            self.scroll = Scroll::default();
            self.wrapped = None;
        }
        if let Some(action) = &action {
            self.is_busy = true;
            self.notice = Some(action.action.progress_text().into());
        }
        action
    }

    fn show(&mut self, detail: Box<Detail>) {
        if let Some(Dialog::Form(form)) = &self.dialog
            && let Some(gate) = &form.gate
            && !self.is_busy
            && gate.run_id == detail.summary.run_id
            && !detail.summary.gates.contains(&gate.seq_id)
        {
            let notice = format!("{} no longer needs an answer.", gate.state);
            // Keys that were meant for the form must not become commands.
            self.popup = Some(("Closed", notice, Scroll::default()));
            self.dialog = None;
        }
        self.detail = Some(detail);
        self.wrapped = None;
    }

    /// After a refusal, what was typed stays, to be put right.
    fn conclude(&mut self, outcome: Result<String, String>) {
        self.is_busy = false;
        self.notice = None;
        match (outcome, &mut self.dialog) {
            (Ok(notice), dialog) => {
                self.steered = dialog.take().and_then(|dialog| Some(dialog.session()?.state.clone()));
                self.notice = Some(notice);
                self.chosen_state = None;
            }
            (Err(refusal), Some(Dialog::Form(form))) if !refusal.contains('\n') => form.problem = Some(refusal),
            (Err(refusal), _) => self.popup = Some(("Refused", refusal, Scroll::default())),
        }
    }

    pub fn apply_filter(&mut self) {
        let words = self.filter.to_lowercase();
        let passes = |run: &&Arc<Summary>| {
            let fields = [
                run.run_id.as_str(),
                run.chart_id.as_deref().unwrap_or_default(),
                run.key.as_deref().unwrap_or_default(),
                run.state.name(),
                super::draw::run_status(run).1,
            ];
            words.split_whitespace().all(|word| fields.iter().any(|field| field.to_lowercase().contains(word)))
        };
        self.runs = self.all_runs.iter().filter(passes).cloned().collect();
        if self.chosen_run.as_ref().is_some_and(|id| !self.runs.iter().any(|run| run.run_id == *id)) {
            self.choose_run(None);
        }
    }

    pub fn choose_run(&mut self, id: Option<String>) {
        if id != self.chosen_run {
            self.chosen_run = id;
            self.branch = None;
            self.chosen_state = None;
        }
    }

    pub fn run_index(&self) -> usize {
        self.chosen_run.as_ref().and_then(|id| self.runs.iter().position(|run| run.run_id == *id)).unwrap_or(0)
    }

    pub fn run(&self) -> Option<&Arc<Summary>> {
        self.runs.get(self.run_index())
    }

    /// The chosen run in detail, once it has been read.
    pub fn detail(&self) -> Option<&Detail> {
        let (run, detail) = self.run().zip(self.detail.as_deref())?;
        let is_damaged = run.state == hyperchart_runner::run::RunState::Damaged;
        (run.run_id == detail.summary.run_id && !is_damaged).then_some(detail)
    }

    pub fn row_index(&self) -> usize {
        let rows = self.detail().map_or(&[][..], |detail| &detail.rows);
        let first = |is_wanted: &dyn Fn(&Row) -> bool| rows.iter().position(is_wanted);
        first(&|row| Some(&row.path) == self.chosen_state.as_ref())
            .or_else(|| first(&|row| row.live_session().is_some() && Some(&row.path) == self.steered.as_ref()))
            .or_else(|| first(&|row| row.question.is_some() || row.failure.is_some()))
            .or_else(|| first(&|row| row.live_session().is_some()))
            .unwrap_or(0)
    }

    pub fn row(&self) -> Option<&Row> {
        self.detail()?.rows.get(self.row_index())
    }

    /// What the watcher should send.
    pub fn selection(&self) -> Option<Selection> {
        Some(Selection {
            run: self.run()?.run_id.clone(),
            branch: self.branch.clone(),
            visit: self.row().and_then(Row::visit),
            patch: self.wanted_patch(),
        })
    }

    /// The changes that the text pane shows.
    pub fn wanted_patch(&self) -> Option<PatchOf> {
        let row = self.row()?;
        match &row.question {
            Some(question) if !question.gate.patches.is_empty() => Some(PatchOf::Question(row.path.clone())),
            // A question changes nothing itself, and is about the work so far.
            Some(_) if self.shows_changes => Some(PatchOf::State(StatePath::default())),
            _ => self.shows_changes.then(|| PatchOf::State(row.path.clone())),
        }
    }
}

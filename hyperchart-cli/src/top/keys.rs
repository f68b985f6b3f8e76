//! What each key does.

use super::actions::{Request, UserAction};
use super::app::{App, Pane, Scroll};
use super::detail::Row;
use super::dialog::{Dialog, Form, Outcome};
use hyperchart_runner::run::{RunState, StopCause, Summary};
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::Input;

const PAGE: isize = 10;

const HELP: &str = "\
↑ ↓  j k     move or scroll
PgUp PgDn    ten at a time
Home End     to the first or the last
Tab  ← →     runs, states, text
/            filter the runs
b            the run's next branch

d            show or hide the state's changes
a            answer the question
s            steer the agent
e            send a signal
c            show the schedules
x            stop the run
r            resume or retry the run

Alt+Enter    a new line in a field
Esc          back
q            quit; runs go on";

/// How far a key moves a cursor.
fn movement(key: KeyCode) -> Option<isize> {
    Some(match key {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -PAGE,
        KeyCode::PageDown => PAGE,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => return None,
    })
}

/// A run that was left to wait has no runner, but a signal or a server would resume it.
pub(super) fn can_be_stopped(run: &Summary) -> bool {
    run.state.is_live() || run.state == RunState::Waiting || run.stop_cause == Some(StopCause::LeftToWait)
}

impl App {
    pub fn input(&mut self, event: &Event) -> Option<Request> {
        let key = event.as_key_press_event();
        if key.is_none() && !event.is_paste() {
            return None;
        }
        // From now on the cursor stays on its run, so that a key never acts on one that took its place.
        self.chosen_run = self.run().map(|run| run.run_id.clone());
        if !self.is_busy {
            self.notice = None;
        }
        match (key, &mut self.popup, &mut self.dialog) {
            (Some(KeyEvent { code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL, .. }), ..) => {
                self.is_over = true
            }
            (Some(KeyEvent { code: KeyCode::Esc | KeyCode::Enter, .. }), Some(_), _) => self.popup = None,
            (
                Some(KeyEvent { code: KeyCode::Char('q' | '?'), .. }),
                Some(("Keys" | "Refused" | "Schedules", ..)),
                _,
            ) => self.popup = None,
            (_, Some((.., scroll)), _) => scroll.by(movement(key?.code)?),
            (Some(KeyEvent { code: code @ (KeyCode::PageUp | KeyCode::PageDown), .. }), _, Some(_)) => {
                self.scroll.by(movement(code)? / 2)
            }
            (_, _, Some(_)) if self.is_busy => {}
            (_, _, Some(dialog)) => {
                let outcome = dialog.input(event);
                return self.follow(outcome);
            }
            (Some(key), ..) if (key.modifiers - KeyModifiers::SHIFT).is_empty() => self.command(key.code),
            _ => {}
        }
        None
    }

    fn follow(&mut self, outcome: Outcome) -> Option<Request> {
        if let Some(Dialog::Filter(input)) = &self.dialog {
            self.filter = input.value().into();
            self.apply_filter();
        }
        match outcome {
            Outcome::Open => return None,
            Outcome::Closed => self.dialog = None,
            Outcome::Act(action) => {
                self.dialog.take_if(|dialog| matches!(dialog, Dialog::Confirm(_)));
                return Some(action);
            }
        }
        None
    }

    fn command(&mut self, key: KeyCode) {
        let has_gate = self.nearest(|row| row.question.is_some()).is_some();
        let (forward, back) = match self.pane {
            Pane::Runs => (Pane::States, Pane::Text),
            Pane::States => (Pane::Text, Pane::Runs),
            Pane::Text => (Pane::Runs, Pane::States),
        };
        match key {
            KeyCode::Char('q') if self.is_busy => {
                self.notice = Some("Still working; Ctrl+C quits without waiting.".into())
            }
            KeyCode::Char('q') => self.is_over = true,
            KeyCode::Char('?') => self.popup = Some(("Keys", HELP.into(), Scroll::default())),
            KeyCode::Char('/') if !self.is_busy => {
                self.dialog = Some(Dialog::Filter(Input::new(self.filter.clone())));
                self.pane = Pane::Runs;
            }
            KeyCode::Char('b') => self.next_branch(),
            KeyCode::Char('d') => self.shows_changes = !self.shows_changes,
            KeyCode::Char('c') if self.schedules.is_empty() => {
                self.notice = Some("This project has no schedules.".into())
            }
            KeyCode::Char('c') => self.popup = Some(("Schedules", self.schedules.clone(), Scroll::default())),
            KeyCode::Char(letter @ ('a' | 's' | 'e' | 'x' | 'r')) => self.open(letter),
            KeyCode::Enter
                if has_gate && (self.pane == Pane::Runs || self.row().is_some_and(|row| row.question.is_some())) =>
            {
                self.open('a')
            }
            KeyCode::Tab => self.pane = forward,
            KeyCode::BackTab => self.pane = back,
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('l') if self.pane != Pane::Text => self.pane = forward,
            KeyCode::Left | KeyCode::Char('h') if self.pane != Pane::Runs => self.pane = back,
            KeyCode::Esc if self.pane != Pane::Runs => {
                self.pane = Pane::Runs;
                self.chosen_state = None;
            }
            KeyCode::Esc => {
                self.filter.clear();
                self.apply_filter();
            }
            other => {
                if let Some(by) = movement(other) {
                    self.step(by);
                }
            }
        }
    }

    fn step(&mut self, by: isize) {
        fn moved<T>(items: &[T], from: usize, by: isize) -> Option<&T> {
            items.get(from.saturating_add_signed(by)).or(if by < 0 { items.first() } else { items.last() })
        }
        match self.pane {
            Pane::Runs => self.choose_run(moved(&self.runs, self.run_index(), by).map(|run| run.run_id.clone())),
            Pane::States => {
                let row = self.detail().and_then(|detail| moved(&detail.rows, self.row_index(), by));
                self.chosen_state = row.map(|row| row.path.clone());
            }
            Pane::Text => {
                self.chosen_state = self.row().map(|row| row.path.clone());
                self.scroll.by(by);
            }
        }
    }

    fn next_branch(&mut self) {
        let Some(detail) = self.detail() else { return };
        let after = detail.branches.iter().skip_while(|branch| **branch != detail.summary.branch).nth(1);
        if detail.branches.len() > 1 {
            self.branch = after.or(detail.branches.first()).cloned();
            self.chosen_state = None;
        } else {
            self.notice = Some("This run has one branch.".into());
        }
    }

    /// The row under the cursor if it will do, or else the first that will.
    pub fn nearest(&self, will_do: impl Fn(&Row) -> bool) -> Option<&Row> {
        self.row().into_iter().chain(&self.detail()?.rows).find(|row| will_do(row))
    }

    fn open(&mut self, letter: char) {
        match self.dialog_for(letter) {
            Ok((dialog, state)) => {
                self.dialog = Some(dialog);
                self.chosen_state = state.or(self.chosen_state.take());
            }
            Err(why_not) => self.notice = Some(why_not.into()),
        }
    }

    /// The dialog that a key opens, with the state that it is about.
    fn dialog_for(&self, letter: char) -> Result<(Dialog, Option<hyperchart::log::StatePath>), &'static str> {
        let run = self.run().ok_or("There is no run.")?;
        let action = match (letter, run.state) {
            _ if self.is_busy => return Err("Still working…"),
            ('a', _) => {
                let question = self.nearest(|row| row.question.is_some()).and_then(|row| row.question.as_ref());
                let question = question.ok_or("This run is asking nothing.")?;
                if question.why_closed().is_some() {
                    return Err("This question takes no answer now; r resumes the run.");
                }
                return Ok((Dialog::Form(Form::for_gate(&question.gate).into()), Some(question.gate.state.clone())));
            }
            ('e', _) => {
                let choices = self.detail().map(|detail| detail.sendable.clone()).unwrap_or_default();
                if choices.is_empty() {
                    return Err("This run takes no signal.");
                }
                return Ok((Dialog::Form(Form::for_signal(&run.run_id, &run.branch, choices).into()), None));
            }
            ('s', _) => {
                let session = self.nearest(|row| row.live_session().is_some()).and_then(Row::live_session);
                let session = Box::new(session.ok_or("No agent is at work in this run.")?.clone());
                let state = Some(session.state.clone());
                return Ok((Dialog::Steer { run: run.run_id.clone(), session, input: Input::default() }, state));
            }
            ('x', _) if can_be_stopped(run) => UserAction::Stop,
            ('x', _) => return Err("This run is not running."),
            (_, RunState::Stopped) => UserAction::Resume,
            (_, RunState::Failed) if self.detail().is_none_or(|detail| detail.overview.can_retry) => UserAction::Retry,
            (_, RunState::Failed) => return Err("It ended in a failed state; `hyperchart rewind` takes it back."),
            _ => return Err("Only a stopped or a failed run can go on."),
        };
        Ok((Dialog::Confirm(Request { run: run.run_id.clone(), branch: run.branch.clone(), action }), None))
    }
}

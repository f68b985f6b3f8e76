//! Lays out the screen. Every piece of a run's text goes through [`text`], which strips control codes.

mod dialogs;
mod lists;
mod reading;
mod text;

pub(super) use lists::run_status;

use super::actions::UserAction;
use super::app::{App, Pane};
use super::dialog::Dialog;
use hyperchart_runner::run::RunState;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};
use text::plain;

/// Below this height, only the pane with the cursor shows.
const TALL: u16 = 16;
/// Below this width, the states are above the text and not beside it.
const WIDE: u16 = 76;

pub(super) fn draw(frame: &mut Frame<'_>, app: &mut App) {
    let [body, bottom] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
    let is_writing = matches!(app.dialog, Some(Dialog::Form(_) | Dialog::Steer { .. }));
    let pane = if is_writing { Pane::Text } else { app.pane };
    match pane {
        _ if app.runs.is_empty() => lists::runs(frame, body, app, true),
        Pane::Runs if body.height < TALL => lists::runs(frame, body, app, true),
        Pane::States if body.height < TALL => lists::states(frame, body, app, true),
        Pane::Text if body.height < TALL || is_writing && body.width < WIDE => reading::pane(frame, body, app, true),
        _ => {
            // The list keeps its height while it is being moved in, and makes way for what is being read.
            let most = if pane == Pane::Runs { body.height / 3 } else { body.height / 5 }.max(4);
            let height = u16::try_from(app.runs.len() + 3).unwrap_or(most).min(most);
            let [runs, run] = Layout::vertical([Length(height), Fill(1)]).areas(body);
            let [states, text] = match run.width {
                WIDE.. => Layout::horizontal([Percentage(44), Fill(1)]).areas(run),
                _ => Layout::vertical([Percentage(if pane == Pane::States { 60 } else { 35 }), Fill(1)]).areas(run),
            };
            lists::runs(frame, runs, app, pane == Pane::Runs);
            lists::states(frame, states, app, pane == Pane::States);
            reading::pane(frame, text, app, pane == Pane::Text);
        }
    }
    last_line(frame, bottom, app);
    dialogs::popup(frame, body, app);
}

fn frame_around<'a>(title: impl Into<Line<'a>>, has_cursor: bool) -> Block<'a> {
    let mut title: Line<'_> = title.into();
    title.spans.insert(0, " ".into());
    title.push_span(" ");
    let block = Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1)).title(title.reset());
    block.border_style(if has_cursor {
        ratatui::style::Style::new().cyan()
    } else {
        ratatui::style::Style::new().dim()
    })
}

fn last_line(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let line = match (&app.dialog, &app.notice) {
        _ if app.popup.is_some() => hints(&[("Esc", "close"), ("↑↓", "scroll")], area.width),
        (Some(Dialog::Filter(input)), _) => return dialogs::input(frame, area, " Filter: ".bold(), input, true),
        (Some(Dialog::Confirm(action)), _) => {
            let verb = match action.action {
                UserAction::Stop => "Stop",
                UserAction::Retry => "Retry",
                _ => "Resume",
            };
            plain(&format!(" {verb} {}? y/n ", action.run)).yellow().reversed().bold().into()
        }
        (_, Some(notice)) => Line::from_iter([" ".into(), plain(notice.trim()).bold()]),
        (Some(Dialog::Form(form)), _) => {
            let is_last = form.field.map_or(0, |at| at + 1) == form.fields().len();
            let enter = ("Enter", if is_last { "send" } else { "next" });
            match form.field {
                None => hints(&[enter, ("↑↓", "choose"), ("PgUp PgDn", "read"), ("Esc", "cancel")], area.width),
                Some(_) => hints(&[enter, ("↑↓", "field"), ("Alt+Enter", "new line"), ("Esc", "back")], area.width),
            }
        }
        (Some(Dialog::Steer { .. }), _) => {
            hints(&[("Enter", "send"), ("Alt+Enter", "new line"), ("Esc", "cancel")], area.width)
        }
        (None, None) => {
            let state = app.run().map(|run| run.state);
            let offered = [
                (app.run().is_some_and(|run| !run.gates.is_empty()), ("a", "answer")),
                (app.nearest(|row| row.live_session().is_some()).is_some(), ("s", "steer")),
                (app.detail().is_some_and(|detail| !detail.sendable.is_empty()), ("e", "signal")),
                (app.run().is_some_and(|run| super::keys::can_be_stopped(run)), ("x", "stop")),
                (state == Some(RunState::Stopped), ("r", "resume")),
                (app.detail().is_some_and(|detail| detail.overview.can_retry), ("r", "retry")),
                (app.detail().is_some_and(|detail| detail.branches.len() > 1), ("b", "branch")),
                (app.detail().is_some_and(|detail| detail.has_source), ("d", "diff")),
                (!app.schedules.is_empty(), ("c", "schedules")),
            ];
            let offered = offered.into_iter().filter_map(|(applies, hint)| applies.then_some(hint));
            let always = [("Tab", "pane"), ("/", "filter"), ("q", "quit"), ("?", "help")];
            hints(&offered.chain(always).collect::<Vec<_>>(), area.width)
        }
    };
    frame.render_widget(line, area);
}

/// As many as fit, and always the last.
fn hints(hints: &[(&'static str, &'static str)], width: u16) -> Line<'static> {
    let spans = |&(key, meaning): &(&'static str, &'static str)| {
        [" ".into(), key.cyan().bold(), " ".into(), Span::from(meaning), " ".into()]
    };
    let line = |shown: usize| Line::from_iter(hints[..shown].iter().chain(hints.last()).flat_map(spans));
    (0..hints.len()).rev().map(line).find(|line| line.width() <= width.into()).unwrap_or_else(|| line(0))
}

//! The runs, and the state tree. Only the rows that show are made.

use super::frame_around;
use super::text::{Page, fitted, plain, scrollbar, since};
use crate::inspector::run::Status;
use crate::top::app::App;
use crate::top::detail::Row as StateRow;
use hyperchart::log::MAIN;
use hyperchart_runner::cli::words::{count, phase};
use hyperchart_runner::run::{RunState, Summary};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table};
use std::ops::Range;

/// The rows that show, which move no more than it takes to keep the cursor among them.
fn window(offset: &mut usize, cursor: usize, length: usize, height: u16) -> Range<usize> {
    let height = usize::from(height).max(1);
    *offset = (*offset).clamp((cursor + 1).saturating_sub(height), cursor).min(length.saturating_sub(height));
    *offset..length.min(*offset + height)
}

fn cursor_style(has_cursor: bool) -> Style {
    if has_cursor { Style::reset().reversed() } else { Style::new().bold().underlined() }
}

/// A sign that reads without colour, and its colour.
fn sign(status: Option<Status>) -> (&'static str, Style) {
    match status {
        None | Some(Status::NotBegun) => ("·", Style::new().dim()),
        Some(Status::Done) => ("✓", Style::new().green()),
        Some(Status::Waiting | Status::Stopped) => ("○", Style::new()),
        Some(Status::Cancelled | Status::Timeout) => ("⊘", Style::new()),
        Some(Status::Running) => ("●", Style::new().cyan()),
        Some(Status::Asking) => ("?", Style::new().yellow().bold()),
        Some(Status::Failed) => ("✗", Style::new().red()),
    }
}

/// A run's status, and the word that its row has for it.
pub(in crate::top) fn run_status(run: &Summary) -> (Status, &'static str) {
    match run.state {
        _ if run.needs_answer => (Status::Asking, "asking"),
        _ if run.stop_cause == Some(hyperchart_runner::run::StopCause::LeftToWait) => (Status::Waiting, "waiting"),
        RunState::Complete => (Status::Done, run.state.name()),
        RunState::Failed | RunState::Damaged => (Status::Failed, run.state.name()),
        RunState::Stopped | RunState::Waiting => (Status::Waiting, run.state.name()),
        _ => (Status::Running, run.state.name()),
    }
}

fn state_of(run: &Summary) -> Span<'static> {
    let (status, word) = run_status(run);
    let (sign, style) = sign(Some(status));
    Span::styled(format!("{sign} {word}"), style)
}

fn runs_title(app: &App) -> Line<'static> {
    let number = |is_counted: fn(&Summary) -> bool| app.all_runs.iter().filter(|run| is_counted(run)).count();
    let asking = number(|run| run.needs_answer);
    let running = number(|run| !run.needs_answer && run.state.is_live());
    let parts = [
        (!app.filter.is_empty(), plain(&format!("{} with “{}”", app.runs.len(), app.filter))),
        (asking > 0, format!("{asking} asking").yellow().bold()),
        (running > 0, format!("{running} running").cyan()),
        (app.unread > Some(0), format!("reading {} more", app.unread.unwrap_or(0)).dim()),
    ];
    let parts = parts.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, part)| [" · ".dim(), part]);
    std::iter::once(count(app.all_runs.len(), "run").bold()).chain(parts).collect()
}

pub(super) fn runs(frame: &mut Frame<'_>, area: Rect, app: &mut App, has_cursor: bool) {
    let block = frame_around(runs_title(app), has_cursor);
    let inside = block.inner(area);
    frame.render_widget(block, area);
    if app.runs.is_empty() {
        let mut page = Page::new(inside.width);
        let why = match app.unread {
            Some(0) if app.all_runs.is_empty() => {
                "There are no runs yet. `hyperchart run CHART` starts one, and it shows here."
            }
            Some(0) => "No run matches. Esc shows them all.",
            _ => "Reading…",
        };
        page.write(why, Style::new());
        return frame.render_widget(Paragraph::new(page.lines), inside);
    }
    let cursor = app.run_index();
    let height = inside.height.saturating_sub(1);
    let shown = window(&mut app.offsets[0], cursor, app.runs.len(), height);
    let runs = &app.runs[shown.clone()];
    let widest = |text: fn(&Summary) -> &str| runs.iter().map(|run| text(run).chars().count()).max().unwrap_or(0);
    let chart_width = widest(|run| run.chart_id.as_deref().unwrap_or_default()).clamp(10, 24);
    let has_costs = inside.width >= 100 && runs.iter().any(|run| run.cost_usd > 0.0);
    let columns = [
        (true, "STATE", Length(10)),
        (true, "CHART", Length(chart_width as u16)),
        (inside.width >= 52, "RUN", Length(widest(|run| &run.run_id).min(40) as u16)),
        (inside.width >= 90, "STARTED", Length(11)),
        (has_costs, "COST", Length(7)),
        (!(52..66).contains(&inside.width), "AT", Fill(1)),
    ];
    let row = |(at, run): (usize, &std::sync::Arc<Summary>)| {
        let place = if run.state == RunState::Complete { None } else { run.place.as_ref().map(ToString::to_string) };
        let note = place.into_iter().chain(run.error.as_deref().map(|error| plain(error).content.into()));
        let age =
            (run.started_at > 0).then(|| format!("{} ago", since(run.started_at).split(' ').next().unwrap_or("")));
        let cells = [
            state_of(run),
            fitted(run.chart_id.as_deref().unwrap_or_default(), chart_width),
            plain(&run.run_id).dim(),
            age.unwrap_or_default().dim(),
            if run.cost_usd > 0.0 { format!("${:.2}", run.cost_usd).into() } else { Span::default() },
            plain(&note.collect::<Vec<_>>().join(": ")),
        ];
        let cells = cells.into_iter().zip(&columns).filter(|(_, column)| column.0).map(|(cell, _)| cell);
        match at == cursor {
            true if has_cursor => Row::new(cells.map(|cell| cell.content)).reversed(),
            true => Row::new(cells.map(Stylize::not_dim)).bold(),
            false => Row::new(cells),
        }
    };
    let visible = || columns.iter().filter(|column| column.0);
    let table = Table::new(shown.clone().zip(runs).map(row), visible().map(|column| column.2)).column_spacing(2);
    frame.render_widget(table.header(Row::new(visible().map(|column| column.1)).dim()), inside);
    scrollbar(frame, inside, shown.start, app.runs.len() - shown.len());
}

pub(super) fn states(frame: &mut Frame<'_>, area: Rect, app: &mut App, has_cursor: bool) {
    let branch = app.run().map(|run| &run.branch).filter(|branch| *branch != MAIN && !branch.is_empty());
    let title = std::iter::once("States".bold()).chain(branch.map(|branch| plain(&format!(" · branch {branch}"))));
    let block = frame_around(Line::from_iter(title), has_cursor);
    let inside = block.inner(area);
    frame.render_widget(block, area);
    let (cursor, length) = (app.row_index(), app.detail().map_or(0, |detail| detail.rows.len()));
    let shown = window(&mut app.offsets[1], cursor, length, inside.height);
    let Some(detail) = app.detail() else { return };
    for (at, line) in shown.clone().zip(inside.rows()) {
        let (spans, name) = state_line(&detail.rows[at], detail.summary.state.is_live(), inside.width.into());
        frame.render_widget(spans, line);
        if at == cursor {
            let name = Rect { x: line.x.saturating_add(name.start), width: name.len() as u16, ..line };
            frame
                .buffer_mut()
                .set_style(if has_cursor { line } else { name.intersection(line) }, cursor_style(has_cursor));
        }
    }
    scrollbar(frame, inside, shown.start, length - shown.len());
}

/// A row of the tree, and the columns of its name.
fn state_line(row: &StateRow, is_live: bool, width: usize) -> (Line<'static>, Range<u16>) {
    let (sign, style) = sign(row.status);
    let indent = "  ".repeat(row.depth);
    let name = fitted(&row.name, width.saturating_sub(indent.len() + 2).max(4));
    let name = if row.status.is_none() { name.dim() } else { name };
    let columns = indent.len() as u16 + 2..(indent.len() + 2 + name.width()) as u16;
    let note = match (&row.pending, &row.failure) {
        (_, Some(failure)) => failure.clone(),
        (Some(pending), _) if is_live => {
            let activity = row.live_session().map(|session| format!("  {}", session.activity()));
            format!("{}{}{}", since(pending.started_at), phase(pending), activity.unwrap_or_default())
        }
        _ => row.counts.clone(),
    };
    let room = width.saturating_sub(usize::from(columns.end) + 2);
    let note = if note.is_empty() { fitted(row.kind, room).dim() } else { fitted(&note, room).style(style.not_bold()) };
    (Line::from_iter([indent.into(), Span::styled(sign, style), " ".into(), name, "  ".into(), note]), columns)
}

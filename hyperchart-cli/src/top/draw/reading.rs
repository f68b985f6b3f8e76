//! The text pane: a question, a failure, a transcript, or how the run stands.

use super::text::{Page, fitted, plain, scrolled};
use super::{dialogs, frame_around};
use crate::top::app::App;
use crate::top::detail::{Detail, Row};
use hyperchart::Value;
use hyperchart_runner::agents::{Entry, EntryKind, SessionProgress};
use hyperchart_runner::cli::words::{spending, timestamp};
use hyperchart_runner::run::{Gate, RunState};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

/// How much of a value is shown. `hyperchart status --json` has it all.
const VALUE_BYTES: usize = 32 << 10;
/// How much of a tool's input and of its result.
const TOOL_CHARS: usize = 240;
const TOOL_LINES: usize = 4;

pub(super) fn pane(frame: &mut Frame<'_>, area: Rect, app: &mut App, has_cursor: bool) {
    let mut block = frame_around(app.row().map_or_else(Line::default, title), has_cursor);
    if let Some(session) = app.row().and_then(|row| row.session.as_ref()) {
        block = block
            .title_bottom(plain(&format!(" {} ", spending(&session.usage))).into_right_aligned_line().reset().dim());
    }
    if let Some(gate) = app.row().and_then(|row| row.gate.as_ref()).filter(|_| app.dialog.is_none()) {
        let events: Vec<_> = gate.choices.iter().map(|choice| choice.event.as_str()).collect();
        let events = fitted(&events.join(" · "), usize::from(area.width).saturating_sub(8));
        block = block.title_bottom(Line::from_iter([" a ".cyan().bold(), events, " ".into()]).reset());
    }
    let inside = block.inner(area);
    frame.render_widget(block, area);
    let rest = dialogs::below(frame, inside, app.dialog.as_ref());
    let kept = app.wrapped.take().filter(|(width, _)| *width == rest.width && app.detail().is_some());
    let lines = kept.map_or_else(|| page(app, rest.width).lines, |(_, lines)| lines);
    app.scroll.follows_end = app.row().is_some_and(|row| row.session.is_some() && row.failure.is_none());
    scrolled(frame, rest, &lines, &mut app.scroll);
    app.wrapped = Some((rest.width, lines));
}

fn title(row: &Row) -> Line<'static> {
    let name = if row.depth == 0 { &row.name } else { row.path.as_str() };
    let note = match (&row.gate, &row.failure, &row.session) {
        (Some(_), ..) => " asks".yellow().bold(),
        (_, Some(_), _) => " failed".red().bold(),
        (.., Some(session)) => plain(&format!(" · {}", session.model.as_ref().unwrap_or(&session.client))).dim(),
        _ => "".into(),
    };
    Line::from_iter([fitted(name, 60).bold(), note])
}

fn page(app: &App, width: u16) -> Page {
    let mut page = Page::new(width);
    let Some((detail, row)) = app.detail().zip(app.row()) else {
        match app.run().filter(|run| run.state == RunState::Damaged).and_then(|run| run.error.as_ref()) {
            Some(damage) => page.write(damage, Style::new().red()),
            None => page.write("Reading…", Style::new().dim()),
        }
        return page;
    };
    row.failure.iter().for_each(|failure| page.write(failure, Style::new()));
    match (&row.gate, &row.session) {
        (Some(gate), _) => question(&mut page, gate),
        (_, Some(session)) => {
            let ours = detail.transcript.iter().filter(|(visit, _)| Some(visit) == row.visit().as_ref());
            transcript(&mut page, ours.map(|(_, entries)| &entries[..]).next().unwrap_or_default(), session);
        }
        _ if row.depth == 0 => overview(&mut page, detail, row),
        _ => state(&mut page, row),
    }
    page
}

fn shown(value: &Value) -> String {
    let mut text = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
    if text.len() > VALUE_BYTES {
        text.truncate(text.floor_char_boundary(VALUE_BYTES));
        text += "\n… `hyperchart status RUN --json` has the rest";
    }
    text
}

fn question(page: &mut Page, gate: &Gate) {
    if let Some(reason) = &gate.rejection {
        page.write(&format!("The last answer was rejected: {reason}"), Style::new().red());
        page.gap();
    }
    page.write(&gate.prompt, Style::new());
    if !gate.artifacts.is_empty() {
        page.section("Your edits to these are kept with the answer", &gate.artifacts.join("\n"));
    }
}

fn state(page: &mut Page, row: &Row) {
    let given = row.pending.as_ref().and_then(|pending| pending.rendered.as_ref());
    let sections = [
        ("About", Some(row.doc.to_string())),
        ("Now", Some(row.counts.clone())),
        ("Last attempt", row.pending.as_ref().and_then(|it| Some(it.retry.as_ref()?.error.to_string()))),
        ("Rejected", given.and_then(|given| Some(given.rejection.as_ref()?.reason.as_ref()?.to_string()))),
        ("Task", given.and_then(|given| given.text.clone())),
        ("Result", row.result.as_ref().map(shown)),
    ];
    for (heading, text) in sections {
        text.iter().filter(|text| !text.is_empty()).for_each(|text| page.section(heading, text));
    }
    if page.lines.is_empty() {
        page.write(
            if row.standing.is_some() { "It has no result to show." } else { "Not reached." },
            Style::new().dim(),
        );
    }
}

fn overview(page: &mut Page, detail: &Detail, chart: &Row) {
    chart.doc.lines().take(1).for_each(|doc| page.write(doc, Style::new()));
    let notice = detail.notice.iter().flat_map(|notice| notice.text.iter().chain(&notice.artifacts));
    let args = detail.args.iter().map(|(name, value)| format!("{name} = {}", fitted(&value.to_text(), 200).content));
    let sections = [
        (
            "Stopped",
            detail.stop_reason.clone().filter(|_| detail.summary.state == RunState::Stopped).unwrap_or_default(),
        ),
        ("Notice", notice.cloned().collect::<Vec<_>>().join("\n")),
        ("Output", detail.output.as_ref().map(shown).unwrap_or_default()),
        ("Arguments", args.collect::<Vec<_>>().join("\n")),
    ];
    sections.iter().filter(|(_, text)| !text.is_empty()).for_each(|(heading, text)| page.section(heading, text));
    page.gap();
    page.write("Facts, newest first (UTC)", Style::new().bold());
    for (time, fact) in detail.facts.iter().rev() {
        let clock = timestamp(*time).split(['T', 'Z']).nth(1).map(|clock| format!("{clock} ")).unwrap_or_default();
        page.hang(clock.dim(), fact, Style::new());
    }
}

fn transcript(page: &mut Page, entries: &[Entry], session: &SessionProgress) {
    let (usual, dim) = (Style::new(), Style::new().dim());
    if entries.first().is_some_and(|first| first.index > 0) {
        page.gap();
        page.write(&format!("The newest {} entries; `hyperchart view` has them all.", entries.len()), dim);
    }
    for entry in entries {
        page.gap();
        match (entry.kind, &entry.tool) {
            (_, Some(tool)) => {
                let input = fitted(&entry.text, TOOL_CHARS).content;
                page.hang("● ".cyan(), &format!("{} {input}", tool.name), usual.cyan());
                let lines: Vec<_> = tool.result.iter().flat_map(|result| result.lines()).collect();
                let style = if tool.is_error { usual.red() } else { dim };
                lines
                    .iter()
                    .take(TOOL_LINES)
                    .for_each(|line| page.hang("  ".into(), &fitted(line, TOOL_CHARS).content, style));
                if lines.len() > TOOL_LINES {
                    page.hang("  ".into(), "…", dim);
                }
            }
            (EntryKind::Prompt, _) => page.hang("› ".bold(), &entry.text, usual),
            (EntryKind::Steer, _) => page.hang("you: ".yellow().bold(), &entry.text, usual.yellow()),
            (EntryKind::Thinking, _) => page.write(&entry.text, dim.italic()),
            (EntryKind::Notice, _) => page.hang("! ".magenta(), &entry.text, usual.magenta()),
            _ => page.write(&entry.text, usual),
        }
    }
    for (text, style) in [(&session.current_reasoning, dim.italic()), (&session.current_text, usual)] {
        if let Some(text) = text.as_ref().filter(|text| entries.last().is_none_or(|last| !last.text.ends_with(*text))) {
            page.gap();
            page.write(text, style);
        }
    }
}

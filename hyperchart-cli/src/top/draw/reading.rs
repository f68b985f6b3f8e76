//! The text pane: a question, a failure, a transcript, or how the run stands.

use super::text::{Page, fitted, plain, scrolled};
use super::{dialogs, frame_around};
use crate::top::app::App;
use crate::top::detail::{Detail, Row};
use hyperchart::Value;
use hyperchart_runner::agents::{Entry, EntryKind, SessionProgress};
use hyperchart_runner::cli::words::{count, spending, timestamp, waiting_for};
use hyperchart_runner::run::{Overview, Question, RunState};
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
    if app.dialog.is_none()
        && let Some(question @ Question { gate, .. }) = app.row().and_then(|row| row.question.as_ref())
        && question.why_closed().is_none()
    {
        let events: Vec<_> = gate.choices.iter().map(|choice| choice.event.as_str()).collect();
        let events = fitted(&events.join(" · "), usize::from(area.width).saturating_sub(8));
        block = block.title_bottom(Line::from_iter([" a ".cyan().bold(), events, " ".into()]).reset());
    }
    let inside = block.inner(area);
    frame.render_widget(block, area);
    let rest = dialogs::below(frame, inside, app.dialog.as_ref());
    let kept = app.wrapped.take().filter(|(width, _)| *width == rest.width && app.detail().is_some());
    let lines = kept.map_or_else(|| page(app, rest.width).lines, |(_, lines)| lines);
    app.scroll.follows_end =
        !app.shows_changes && app.row().is_some_and(|row| row.session.is_some() && row.failure.is_none());
    scrolled(frame, rest, &lines, &mut app.scroll);
    app.wrapped = Some((rest.width, lines));
}

fn title(row: &Row) -> Line<'static> {
    let name = if row.depth == 0 { &row.name } else { row.path.as_str() };
    let note = match (&row.question, &row.failure, &row.session) {
        (Some(_), ..) => " asks".yellow().bold(),
        (_, Some(_), _) => " failed".red().bold(),
        (.., Some(session)) => {
            let names = [&session.client].into_iter().chain(&session.model).filter(|name| !name.is_empty());
            plain(&names.map(|name| format!(" · {name}")).collect::<String>()).dim()
        }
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
    if let Some(failure) = &row.failure {
        page.write(failure, Style::new());
    }
    match (&row.question, &row.session) {
        (Some(asked), _) => question(&mut page, asked, &detail.overview),
        _ if app.shows_changes => {}
        (_, Some(session)) => {
            let ours = detail.transcript.iter().filter(|(visit, _)| Some(visit) == row.visit().as_ref());
            transcript(&mut page, ours.map(|(_, entries)| &entries[..]).next().unwrap_or_default(), session);
        }
        _ if row.depth == 0 => overview(&mut page, detail, row),
        _ => state(&mut page, row),
    }
    if let Some(wanted) = app.wanted_patch() {
        match &detail.patch {
            Some((read, patch)) if *read == wanted => page.patch(patch),
            _ => page.write("Reading the changes…", Style::new().dim()),
        }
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

fn question(page: &mut Page, question: &Question, overview: &Overview) {
    let gate = &question.gate;
    let caution = match (question.why_closed(), overview.condition.why_stopped()) {
        (Some(why), _) => Some(format!("It takes no answer: {why}.")),
        (None, Some(why)) if !overview.condition.needs_answer => {
            Some(format!("The run is stopped: {why}. An answer resumes it."))
        }
        _ => None,
    };
    if let Some(caution) = caution {
        page.write(&caution, Style::new().yellow());
        page.gap();
    }
    if let Some(reason) = &gate.rejection {
        page.write(&format!("The last answer was rejected: {reason}"), Style::new().red());
        page.gap();
    }
    page.write(&gate.prompt, Style::new());
    page.section("Your edits to these are kept with the answer", &gate.artifacts.join("\n"));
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
        page.section(heading, &text.unwrap_or_default());
    }
    if page.lines.is_empty() {
        page.write(if row.status.is_some() { "It has no result to show." } else { "Not reached." }, Style::new().dim());
    }
}

fn overview(page: &mut Page, detail: &Detail, chart: &Row) {
    let overview = &detail.overview;
    if let Some(doc) = chart.doc.lines().next() {
        page.write(doc, Style::new());
    }
    page.section("Key", overview.key.as_deref().unwrap_or_default());
    page.section("Stopped", overview.condition.why_stopped().unwrap_or_default());
    page.section("Waiting", &lines(&overview.condition.waiting, ToString::to_string));
    page.section("Note", &lines(overview.warning.iter().chain(&overview.notifier_problem), String::clone));
    page.section("Next", &lines(&overview.next_step, |next| format!("hyperchart {next}")));
    let notice = overview.notice.iter().flat_map(|notice| notice.text.iter().chain(&notice.artifacts));
    page.section("Notice", &lines(notice, String::clone));
    page.section("Output", &lines(&overview.output, shown));
    page.section("Waits", &lines(&detail.waits, |wait| format!("{} {}", wait.state, waiting_for(wait))));
    page.section(
        "Signals that no state has taken",
        &lines(&detail.signals, |signal| match &signal.subject {
            Some(subject) => format!("{} for {subject}", signal.name),
            None => signal.name.to_string(),
        }),
    );
    page.section(
        "Checkouts",
        &lines(&overview.checkouts, |checkout| format!("{} {}", checkout.view.id.owner, checkout.whereabouts())),
    );
    page.section(
        "Merge queue",
        &lines(&detail.merges, |merge| match merge.ahead {
            0 => format!("{} has its turn", merge.state),
            ahead => format!("{} waits for {}", merge.state, count(ahead, "earlier merge")),
        }),
    );
    let argument = |(name, value): &(_, Value)| format!("{name} = {}", fitted(&value.to_text(), 200).content);
    page.section("Arguments", &lines(detail.args.iter(), argument));
    page.gap();
    page.write("Facts, newest first (UTC)", Style::new().bold());
    for (time, fact) in detail.facts.iter().rev() {
        let clock = timestamp(*time).split(['T', 'Z']).nth(1).map(|clock| format!("{clock} ")).unwrap_or_default();
        page.hang(clock.dim(), fact, Style::new());
    }
}

/// A line for each of `items`.
fn lines<T>(items: impl IntoIterator<Item = T>, line: impl FnMut(T) -> String) -> String {
    items.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

fn transcript(page: &mut Page, entries: &[Entry], session: &SessionProgress) {
    let usual = Style::new();
    let dim = usual.dim();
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
                for line in lines.iter().take(TOOL_LINES) {
                    page.hang("  ".into(), &fitted(line, TOOL_CHARS).content, style);
                }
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

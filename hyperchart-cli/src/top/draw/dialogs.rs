//! The form, the steering box and the popup.

use super::frame_around;
use super::text::{Page, fitted, plain, scrolled};
use crate::top::app::App;
use crate::top::dialog::{Dialog, Form};
use hyperchart_runner::internal::text::printable;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear};
use tui_input::Input;

const POPUP_WIDTH: u16 = 110;

/// Draws the dialog at the bottom of the text pane, if it belongs there, and gives what is left for the text.
pub(super) fn below(frame: &mut Frame<'_>, area: Rect, dialog: Option<&Dialog>) -> Rect {
    let (lines, inputs, cursor) = match dialog {
        Some(Dialog::Form(form)) => form_lines(form, area.width),
        Some(Dialog::Steer { input, .. }, ..) => {
            (vec![Line::default()], vec![(0, "you: ".yellow().bold(), input, true)], 0..1)
        }
        _ => return area,
    };
    // The text keeps a third of the pane, and a long form scrolls with its cursor.
    let height = lines.len().min(usize::from(area.height - area.height / 3).saturating_sub(1).max(1));
    let [text, rule, own] =
        Layout::vertical([Fill(1), Length(u16::from(area.height > 2)), Length(height as u16)]).areas(area);
    frame.render_widget(Block::new().borders(Borders::TOP).dim(), rule);
    let first = cursor.end.saturating_sub(own.height.into()).min(cursor.start);
    for ((at, line), row) in lines.into_iter().enumerate().skip(first).zip(own.rows()) {
        match inputs.iter().find(|(place, ..)| *place == at) {
            Some((_, mark, typed, has_cursor)) => input(frame, row, mark.clone(), typed, *has_cursor),
            None => frame.render_widget(line, row),
        }
    }
    text
}

/// A line that is typed in: its number, its mark, its text, and whether it has the cursor.
type InputLine<'a> = (usize, Span<'static>, &'a Input, bool);

/// The form's lines, those that are typed in, and those that must show.
fn form_lines(form: &Form, width: u16) -> (Vec<Line<'static>>, Vec<InputLine<'_>>, std::ops::Range<usize>) {
    let mut page = Page::new(width);
    let mut inputs = Vec::new();
    let mut cursor = form.choice..form.choice + 1;
    let complain = |page: &mut Page| {
        if let Some(problem) = &form.problem {
            page.hang("  ".into(), problem, Style::new().red());
        }
    };
    for (at, choice) in form.choices.iter().enumerate().filter(|(at, _)| form.field.is_none() || *at == form.choice) {
        let line = Line::from_iter([format!("{} ", at + 1).dim(), plain(&choice.to_string())]);
        page.lines.push(match (at == form.choice, form.field) {
            (true, None) => Line::from(plain(&format!("{} {choice} ", at + 1))).reversed().bold(),
            (true, Some(_)) => line.bold(),
            _ => line,
        });
        if at == form.choice && form.field.is_none() {
            complain(&mut page);
            cursor.end = page.lines.len();
        }
    }
    let fields = if form.field.is_some() { form.fields() } else { &[] };
    for (at, (field, typed)) in fields.iter().enumerate() {
        let has_cursor = form.field == Some(at);
        page.lines
            .push(Line::from_iter([fitted(&field.label, 60).bold(), plain(&format!("  {}", field.hint())).dim()]));
        if has_cursor {
            for about in field.description().map(str::to_owned).into_iter().chain(field.shape()) {
                page.write(&about, Style::new().dim());
            }
        }
        let line = page.lines.len();
        inputs.push((line, if has_cursor { "› ".cyan().bold() } else { "› ".dim() }, typed, has_cursor));
        page.lines.push(Line::default());
        if has_cursor {
            complain(&mut page);
            cursor = line..page.lines.len();
        }
    }
    (page.lines, inputs, cursor)
}

/// One line of typed text, moved along so that the cursor shows.
pub(super) fn input(frame: &mut Frame<'_>, area: Rect, mark: Span<'static>, input: &Input, has_cursor: bool) {
    let [label, field] = Layout::horizontal([Length(mark.width() as u16), Fill(1)]).areas(area);
    let visible = |c: char| if c == '\n' { '↵' } else { c };
    let chars = input.value().chars().map(visible);
    let room = usize::from(field.width);
    let mut before: String = chars.clone().take(input.cursor()).skip(input.cursor().saturating_sub(room)).collect();
    while !before.is_empty() && plain(&before).width() >= room {
        before.remove(0);
    }
    let before = plain(&before);
    let after = plain(&chars.skip(input.cursor()).take(room).collect::<String>());
    if has_cursor && !field.is_empty() {
        frame.set_cursor_position((field.x + before.width() as u16, field.y));
    }
    frame.render_widget(mark, label);
    frame.render_widget(Line::from_iter([before, after]), field);
}

pub(super) fn popup(frame: &mut Frame<'_>, area: Rect, app: &mut App) {
    let Some((title, text, scroll)) = &mut app.popup else { return };
    let widest = printable(text).lines().map(|line| Span::from(line).width()).max().unwrap_or(0);
    let width = u16::try_from(widest + 4).unwrap_or(POPUP_WIDTH).clamp(20, POPUP_WIDTH).min(area.width);
    let mut page = Page::new(width.saturating_sub(4));
    page.write(text, Style::new());
    let height = u16::try_from(page.lines.len() + 2).unwrap_or(area.height);
    let area = area.centered(Length(width), Length(height));
    let block = frame_around(title.bold(), true);
    let inside = block.inner(area);
    frame.render_widget(Clear, area);
    frame.render_widget(block, area);
    scrolled(frame, inside, &page.lines, scroll);
}

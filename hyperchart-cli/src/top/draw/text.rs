//! A run's text, made safe and made to fit.

use crate::top::app::Scroll;
use hyperchart::log::Millis;
use hyperchart_runner::cli::words::{now, shortened, span};
use hyperchart_runner::internal::text::printable;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Scrollbar, ScrollbarOrientation, ScrollbarState};

/// More than a line of any screen holds.
const LINE_CHARS: usize = 500;

/// `text` for one line.
pub(super) fn plain(text: &str) -> Span<'static> {
    printable(&text[..text.floor_char_boundary(LINE_CHARS * 4)]).replace(['\n', '\t'], " ").into()
}

/// The same, with an ellipsis if it is longer than `width`.
pub(super) fn fitted(text: &str, width: usize) -> Span<'static> {
    shortened(&plain(text).content, width).into()
}

/// How long ago that was, in whole seconds.
pub(super) fn since(time: Millis) -> String {
    span(now().saturating_sub(time) / 1000 * 1000)
}

/// Lines in the making, wrapped to one width.
pub(super) struct Page {
    width: usize,
    pub lines: Vec<Line<'static>>,
}

impl Page {
    pub fn new(width: u16) -> Self {
        Self { width: width.into(), lines: Vec::new() }
    }

    pub fn write(&mut self, text: &str, style: Style) {
        self.hang("".into(), text, style);
    }

    /// `text` beside `mark`, which only its first line has.
    pub fn hang(&mut self, mark: Span<'static>, text: &str, style: Style) {
        let indent = " ".repeat(mark.width());
        let text = printable(text).replace('\t', "    ");
        let marks = std::iter::once(mark).chain(std::iter::repeat(indent.clone().into()));
        let lines = textwrap::wrap(text.trim_end(), self.width.saturating_sub(indent.len()).max(1));
        self.lines.extend(
            marks.zip(lines).map(|(mark, line)| Line::from_iter([mark, Span::styled(line.into_owned(), style)])),
        );
    }

    /// Sets off what comes next.
    pub fn gap(&mut self) {
        if !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
    }

    /// A patch, with its added and removed lines in colour.
    pub fn patch(&mut self, patch: &str) {
        self.gap();
        for line in patch.lines() {
            let (mark, style) = match line.chars().next() {
                Some('+') => ("+", Style::new().green()),
                Some('-') => ("-", Style::new().red()),
                Some(' ') => (" ", Style::new()),
                Some('@' | '\\') => ("", Style::new().cyan().dim()),
                _ => ("", Style::new().bold()),
            };
            let text = &line[mark.len()..];
            self.hang(Span::styled(mark, style), &text[..text.floor_char_boundary(LINE_CHARS)], style);
        }
    }

    /// Text under a heading, unless there is no text.
    pub fn section(&mut self, heading: &str, text: &str) {
        if text.is_empty() {
            return;
        }
        self.gap();
        self.write(heading, Style::new().bold());
        self.write(text, Style::new());
    }
}

/// Shows the part of `lines` that `scroll` is at, with a bar on the border to the right if there is more.
pub(super) fn scrolled(frame: &mut Frame<'_>, area: Rect, lines: &[Line<'static>], scroll: &mut Scroll) {
    let height = usize::from(area.height);
    scroll.most = lines.len().saturating_sub(height);
    scroll.first = scroll.chosen.unwrap_or(if scroll.follows_end { scroll.most } else { 0 }).min(scroll.most);
    frame
        .render_widget(Paragraph::new(lines.iter().skip(scroll.first).take(height).cloned().collect::<Vec<_>>()), area);
    scrollbar(frame, area, scroll.first, scroll.most);
}

/// For the inside of a frame, whose first row could be any up to `most`.
pub(super) fn scrollbar(frame: &mut Frame<'_>, inside: Rect, first: usize, most: usize) {
    if most > 0 && !inside.is_empty() {
        let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight).begin_symbol(None).end_symbol(None);
        let with_border = Rect { width: inside.width + 2, ..inside }.intersection(frame.area());
        let mut state = ScrollbarState::new(most + 1).position(first);
        frame.render_stateful_widget(bar.track_symbol(None).thumb_symbol("┃"), with_border, &mut state);
    }
}

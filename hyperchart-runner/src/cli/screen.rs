//! A few rows on the terminal, redrawn in place.
//!
//! The cursor rests at their top left. So an echoed `^C` cannot shift them, and clearing needs no count.

use super::words::shortened;
use crate::text::printable;
use std::io::{IsTerminal, Write};

/// The rest is erased from the second column, since tmux saves a screen that is erased from its corner.
const CLEAR: &str = "\r\x1b[K\x1b[C\x1b[J\r";
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// The height and width of a terminal that does not know its own.
const USUAL_SIZE: (usize, usize) = (24, 80);

#[derive(Default)]
pub(super) struct Screen {
    frames: usize,
    is_shown: bool,
}

impl Screen {
    /// Absent unless stderr is a terminal that can move its cursor.
    pub fn open() -> Option<Self> {
        let is_capable = std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        (is_capable && std::io::stderr().is_terminal()).then(Self::default)
    }

    /// Replaces what is shown with as much of `rows` as fits.
    pub fn draw(&mut self, rows: &[String]) {
        if rows.is_empty() {
            return self.clear();
        }
        let size =
            rustix::termios::tcgetwinsize(std::io::stderr()).ok().filter(|size| size.ws_row > 1 && size.ws_col > 2);
        let (height, width) = size.map_or(USUAL_SIZE, |size| (size.ws_row.into(), size.ws_col.into()));
        let rows: Vec<_> = rows.iter().take(height - 1).map(|row| shortened(&printable(row), width - 2)).collect();
        self.frames += 1;
        self.is_shown = true;
        let spinner = SPINNER[self.frames / 2 % SPINNER.len()];
        write(&format!("{CLEAR}{NO_WRAP}{spinner} {}\n{WRAP}\x1b[{}A", rows.join("\n  "), rows.len()));
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            write(CLEAR);
        }
    }
}

/// In one piece, so that nothing flickers and a kill cannot leave wrapping off.
fn write(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

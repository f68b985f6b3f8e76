//! What is wrong with a `chart.json`, and where.

use crate::check::Code;
use std::fmt::{self, Display, Write};

/// More than this would push the first, and likeliest, mistake off a terminal.
const SHOWN: usize = 20;

/// One mistake in a `chart.json`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadDiagnostic {
    /// The rule that it breaks.
    pub code: Code,
    /// What is wrong, and the fix.
    pub message: String,
    /// A JSON pointer to the place; empty for the whole file.
    pub pointer: String,
}

/// One line, with any control characters from the file escaped.
impl Display for LoadDiagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, message, pointer } = self;
        let line =
            if pointer.is_empty() { format!("{message} [{code}]") } else { format!("{pointer}: {message} [{code}]") };
        line.chars().try_for_each(|c| if c.is_control() { c.escape_default().fmt(out) } else { out.write_char(c) })
    }
}

/// A `chart.json` cannot be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    /// The mistakes, up to a thousand; never empty.
    pub diagnostics: Vec<LoadDiagnostic>,
}

impl Display for LoadError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.diagnostics.as_slice() {
            return only.fmt(out);
        }
        write!(out, "the chart has {} mistakes:", self.diagnostics.len())?;
        for diagnostic in self.diagnostics.iter().take(SHOWN) {
            write!(out, "\n  {diagnostic}")?;
        }
        match self.diagnostics.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(out, "\n  and {more} more"),
        }
    }
}

impl std::error::Error for LoadError {}

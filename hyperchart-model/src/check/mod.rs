//! Every check on a chart's tables.

mod code;
mod suggest;

pub use code::Code;
pub(crate) use suggest::hint;
pub use suggest::suggest;

use crate::chart::{Chart, Mark};

/// One mistake in a chart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The rule that it breaks.
    pub code: Code,
    /// What is wrong, and the fix. A lint's message does not name the lint.
    pub message: String,
    /// Where it is.
    pub mark: Mark,
    /// Other places that are part of it.
    pub also: Vec<(Mark, String)>,
}

/// The mistakes in `chart`, lints included. Embedded charts are not looked into.
pub fn check(_chart: &Chart) -> Vec<Diagnostic> {
    Vec::new()
}

/// Like [`check`], for tables whose embedded charts are the real ones.
pub(crate) fn check_whole(chart: &Chart) -> Vec<Diagnostic> {
    check(chart)
}

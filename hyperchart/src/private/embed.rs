//! Charts as states, and the defaults of a chart's arguments.

use super::message::{Message, first_absent};
use crate::Chart;
use serde::de::DeserializeOwned;

/// What a chart must know of another to use it as a state.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a chart", label = "expected a type that `chart!` defined")]
pub trait Embed {
    /// See [`Chart::Args`].
    type Args;
    /// The chart.
    const INNER: Inner;
}

/// A chart that declares an output.
#[diagnostic::on_unimplemented(
    message = "`{Self}` declares no output, so this state has no result",
    label = "a later state reads its result",
    note = "add `-> Type` to `{Self}`, and give each of its `final` states a value"
)]
pub trait Gives {
    /// See [`Chart::Output`].
    type Output;
}

/// A chart, as the chart around it sees it.
pub struct Inner {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its arguments.
    pub args: &'static [&'static str],
    /// Its arguments that have no default.
    pub required: &'static [&'static str],
    /// Its tables.
    pub tables: &'static super::Chart,
}

impl Inner {
    /// Refuses a state that leaves out a required argument. A misspelt one is left to rustc.
    #[track_caller]
    pub const fn expect_given(&self, given: &[&str]) {
        if first_absent(given, self.args).is_none()
            && let Some(name) = first_absent(self.required, given)
        {
            Message::new(&["`", self.name, "` needs the argument `", name, "`; pass `", name, ": …`"]).raise();
        }
    }

    /// Its tables.
    pub const fn tables(&self) -> super::ChartRef {
        // Reading the nodes makes rustc evaluate them first, which it cannot if they contain this state.
        if let super::List::Static([root, ..]) = &self.tables.nodes {
            assert!(root.parent.is_none());
        }
        super::ChartRef::Static(self.tables)
    }
}

/// The default of the argument at `index`.
pub fn default_argument<C: Chart, T: DeserializeOwned>(index: usize) -> T {
    let default = C::TABLES.args[index].default.as_ref().expect("`chart!` asks only for defaults that exist");
    default.value().decode().expect("`chart!` has checked the default's type")
}

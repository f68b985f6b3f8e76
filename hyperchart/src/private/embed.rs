//! Charts as states.

use super::message::{Message, first_absent};
use crate::model::chart::{ChartRef, List, NodeKind, Work};

/// What a chart must know of another to use it as a state.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a chart", label = "expected a type that `chart!` defined")]
pub trait Embed {
    /// See [`Chart::Args`](crate::Chart::Args).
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
    /// See [`Chart::Output`](crate::Chart::Output).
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
    pub const fn tables(&self) -> ChartRef {
        // Reading the nodes makes rustc evaluate them first, which it cannot if they contain this state.
        if let List::Static([root, ..]) = &self.tables.nodes {
            assert!(root.parent.is_none());
        }
        ChartRef::Static(self.tables)
    }
}

/// Refuses a loop through `charts` that runs an agent and asks no person.
#[track_caller]
pub const fn expect_attended(charts: &[ChartRef], has_agent: bool, message: &str) {
    let (mut rest, mut cast) = (charts, Cast { agent: has_agent, user: false });
    while let [chart, others @ ..] = rest {
        cast.add(chart);
        rest = others;
    }
    if cast.agent && !cast.user {
        Message::new(&[message]).raise();
    }
}

/// Who takes part in some compiled charts.
struct Cast {
    agent: bool,
    user: bool,
}

impl Cast {
    const fn add(&mut self, chart: &ChartRef) {
        let ChartRef::Static(super::Chart { nodes: List::Static(nodes), .. }) = chart else { return };
        let mut nodes = *nodes;
        while let [node, rest @ ..] = nodes {
            match &node.kind {
                NodeKind::Chart(inner) => self.add(&inner.chart),
                NodeKind::Action(action) => {
                    self.agent |= matches!(action.task.work, Work::Agent(_));
                    self.user |= matches!(action.task.work, Work::User(_));
                }
                _ => {}
            }
            nodes = rest;
        }
    }
}

//! Charts as states.

use super::message::{Message, first_absent};
use crate::model::chart::{ChartRef, Footprint, List, NodeKind, Work};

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

/// Refuses a loop through `charts` that runs an agent and waits for neither a person nor a signal.
#[track_caller]
pub const fn expect_attended(charts: &[ChartRef], has_agent: bool, message: &str) {
    let mut rest = charts;
    let mut participants = Participants { has_agent, is_attended: false };
    while let [chart, others @ ..] = rest {
        participants.add(chart);
        rest = others;
    }
    if participants.has_agent && !participants.is_attended {
        Message::new(&[message]).raise();
    }
}

/// What a compiled chart does in the checkout that it is run in.
pub const fn footprint(chart: &ChartRef) -> Footprint {
    match chart {
        ChartRef::Static(chart) => chart.footprint,
        ChartRef::Shared(_) => panic!("`chart!` embeds only compiled charts"),
    }
}

const fn joint_footprint(mut charts: &[ChartRef]) -> Footprint {
    let mut sum = Footprint { edits: false, merges: false, shows: false };
    while let [chart, rest @ ..] = charts {
        sum = sum.or(footprint(chart));
        charts = rest;
    }
    sum
}

/// Refuses `groups` of charts that run at once, if `too_many` of the groups have an agent that edits.
#[track_caller]
pub const fn expect_fewer_editors(mut groups: &[&[ChartRef]], too_many: usize, message: &str) {
    let mut editing = 0;
    while let [group, rest @ ..] = groups {
        editing += joint_footprint(group).edits as usize;
        groups = rest;
    }
    if editing >= too_many {
        Message::new(&[message]).raise();
    }
}

/// Refuses an own checkout that is changed, by `charts` or otherwise, if none of them shows its changes.
#[track_caller]
pub const fn expect_shown(charts: &[ChartRef], is_changed: bool, message: &str) {
    let Footprint { edits, merges, shows } = joint_footprint(charts);
    if (is_changed || edits || merges) && !shows {
        Message::new(&[message]).raise();
    }
}

/// Who takes part in some compiled charts.
struct Participants {
    has_agent: bool,
    /// Whether one of them waits for a person or a signal.
    is_attended: bool,
}

impl Participants {
    const fn add(&mut self, chart: &ChartRef) {
        let ChartRef::Static(super::Chart { nodes: List::Static(nodes), .. }) = chart else { return };
        let mut nodes = *nodes;
        while let [node, rest @ ..] = nodes {
            match &node.kind {
                NodeKind::Chart(inner) => self.add(&inner.chart),
                NodeKind::Action(action) => {
                    self.has_agent |= matches!(action.task.work, Work::Agent(_));
                    let takes_signal = matches!((&action.task.work, &node.on), (Work::Wait(_), List::Static([_, ..])));
                    self.is_attended |= takes_signal || matches!(action.task.work, Work::User(_));
                }
                _ => {}
            }
            nodes = rest;
        }
    }
}

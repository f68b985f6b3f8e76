//! Resolves a chart's names into the model's tables.
//!
//! A mistake is reported and replaced by something harmless, so that the rest is still checked.

mod action;
mod actor;
mod checkout;
mod code;
mod literal_hole;
mod names;
mod outline;
mod rust;
mod selector;
mod setting;
mod signal;
mod state;
mod target;
mod template;
mod value;
mod variables;

pub use rust::{Rust, handle};

use crate::report::{At, Report};
use crate::syntax::{self, File, Pattern};
use hyperchart_model::chart::{Asset, Chart, Mark, NodeId};
use literal_hole::TextPlace;
use outline::Outline;
use proc_macro2::{Ident, TokenStream};
use std::collections::HashMap;
use std::fmt::Display;

pub struct Lowered {
    pub tables: Chart,
    pub rust: Rust,
    /// Where each [`Mark`] was written.
    pub origins: Vec<Origin>,
    pub graph: Graph,
    /// Whether a hole, or what a map runs over, was lost to a mistake.
    pub lost_selectors: bool,
}

pub struct Origin {
    pub at: At,
    /// Starts each message about it. A hole has no span of its own, so it is quoted.
    pub prefix: String,
}

/// How much of the author's graph the tables hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Graph {
    Whole,
    /// Some transitions were lost to mistakes.
    Partial,
    /// The tables do not hold together.
    Broken,
}

pub fn lower(file: &File, chart: &syntax::Chart, report: &mut Report) -> Lowered {
    let outline = Outline::new(file, chart, report);
    let mut lowerer = Lowerer {
        chart,
        outline: &outline,
        report,
        rust: Rust::default(),
        origins: Vec::new(),
        graph: outline.graph,
        lost_selectors: false,
        assets: Vec::new(),
        item_types: HashMap::new(),
        checks: Vec::new(),
        prefix: String::new(),
        binding_path: Vec::new(),
        value_names: Vec::new(),
    };
    lowerer.mark(&chart.name);
    let id = chart.body.id.as_ref().map_or_else(|| kebab_case(&syntax::word(&chart.name)), syn::LitStr::value);
    let mut tables = Chart {
        id: id.into(),
        doc: chart.doc.as_str().into(),
        args: lowerer.params(NodeId::ROOT, &chart.args),
        open_args: false,
        output: chart.output.as_ref().map(|output| lowerer.rust.stored(output)),
        signals: lowerer.signals(),
        nodes: lowerer.nodes().into(),
        assets: lowerer.assets.into(),
        ..Chart::default()
    };
    if lowerer.graph != Graph::Broken {
        tables.footprint = hyperchart_model::check::footprint(&tables);
    }
    Lowered {
        tables,
        rust: lowerer.rust,
        origins: lowerer.origins,
        graph: lowerer.graph,
        lost_selectors: lowerer.lost_selectors,
    }
}

struct Lowerer<'a> {
    chart: &'a syntax::Chart,
    outline: &'a Outline<'a>,
    report: &'a mut Report,
    rust: Rust,
    origins: Vec<Origin>,
    graph: Graph,
    lost_selectors: bool,
    assets: Vec<Asset>,
    /// The `Ty` of each map's item.
    item_types: HashMap<NodeId, TokenStream>,
    /// Statements that make rustc check the node in hand.
    checks: Vec<TokenStream>,
    /// See [`Origin::prefix`].
    prefix: String,
    /// The names of the input and the fields that the value in hand goes to.
    binding_path: Vec<String>,
    /// The names of the Rust expressions so far whose values share a record with the one in hand.
    value_names: Vec<String>,
}

/// Where a selector stands, which decides what its names mean.
#[derive(Clone, Copy)]
struct Scope<'a> {
    node: NodeId,
    /// What has just happened there.
    moment: Moment,
    pattern: Option<&'a Pattern>,
    /// In an `on`: the event or the signal that it names.
    event: Option<&'a Ident>,
    /// Whether `read(…)` may stand here.
    reads: bool,
    /// The node's artifacts from this index on are still to be written, so `file(…)` says where.
    unwritten: u32,
    /// In a guard: its place among the state's.
    guard: Option<usize>,
    /// Whether this is an input's default, which sees only arguments.
    is_default: bool,
    text_place: TextPlace,
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    /// None of `event`, `error` and `output` has a meaning.
    Plain,
    Replied,
    Failed,
    /// A script has exited with a status other than 0.
    Exited,
}

impl Scope<'_> {
    fn at(node: NodeId) -> Self {
        Self {
            node,
            moment: Moment::Plain,
            pattern: None,
            event: None,
            reads: false,
            unwritten: u32::MAX,
            guard: None,
            is_default: false,
            text_place: TextPlace::Value,
        }
    }

    fn when(self, moment: Moment) -> Self {
        Self { moment, ..self }
    }

    fn writing(self, unwritten: usize) -> Self {
        Self { unwritten: unwritten as u32, ..self }
    }

    fn reading(self, reads: bool) -> Self {
        Self { reads, ..self }
    }
}

impl Lowerer<'_> {
    fn mark(&mut self, at: impl Into<At>) -> Mark {
        self.origins.push(Origin { at: at.into(), prefix: self.prefix.clone() });
        Mark(self.origins.len() as u32 - 1)
    }

    fn error(&mut self, at: impl Into<At>, message: impl Display) {
        self.report.error(at, format_args!("{}{message}", self.prefix));
    }

    /// Reports a mistake that leaves nothing to lower.
    fn refuse<T>(&mut self, at: impl Into<At>, message: impl Display) -> Option<T> {
        self.error(at, message);
        None
    }

    fn lose(&mut self, graph: Graph) {
        self.graph = self.graph.max(graph);
    }
}

/// `ReviewPR` is `review-pr`, and `HTTPCheck` is `http-check`.
pub fn kebab_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let starts_word = |at: usize| {
        let ends_acronym = || letters[at - 1].is_uppercase() && letters.get(at + 1).is_some_and(|c| c.is_lowercase());
        at > 0 && letters[at].is_uppercase() && (!letters[at - 1].is_uppercase() || ends_acronym())
    };
    let spaced: String =
        (0..letters.len()).flat_map(|at| starts_word(at).then_some('_').into_iter().chain([letters[at]])).collect();
    spaced.to_lowercase().split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

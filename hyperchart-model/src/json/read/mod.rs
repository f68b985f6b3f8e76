//! `chart.json` to tables. This reads shapes and resolves names; [`crate::check`] does the rest.

mod actor;
mod checkout;
mod cursor;
mod expr;
mod outline;
mod sandbox;
mod state;
mod task;
mod types;

use super::{LoadDiagnostic, LoadError};
use crate::chart::{Asset, Chart, Const, NodeId, Param, SignalDeclaration};
use crate::check::{Code, check_whole, footprint};
use crate::value::MAX_DEPTH;
use crate::{Str, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use cursor::{Cursor, Findings};
use outline::Outline;

/// A chart that can run.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// Its tables.
    pub chart: Chart,
    /// Its lints, and whatever in it needs JavaScript.
    pub warnings: Vec<LoadDiagnostic>,
}

/// Reads and checks the content of a `chart.json`, embedded charts included.
///
/// Mistakes of shape and unknown names are reported together. The graph is checked once there are none.
pub fn load(json: &Value) -> Result<Loaded, LoadError> {
    let findings = Findings::default();
    let top = findings.top(json);
    let chart = if json.nests_deeper_than(MAX_DEPTH) {
        top.fail(Code::TooLarge, format!("the JSON nests more than {MAX_DEPTH} levels deep"));
        None
    } else {
        chart(top)
    };
    match chart {
        Some(chart) => Ok(Loaded { chart, warnings: findings.warnings.into_inner() }),
        None => Err(LoadError { diagnostics: findings.errors.into_inner() }),
    }
}

/// A node whose JSON is being read, or in whose scope selectors are.
#[derive(Clone, Copy)]
struct Reader<'a> {
    outline: &'a Outline<'a>,
    node: NodeId,
    /// For a map: whether an item is at hand.
    has_item: bool,
    /// Whether the node's guard is being read.
    in_guard: bool,
}

/// Reads a chart. Gives `None` if it has a mistake.
fn chart(at: Cursor) -> Option<Chart> {
    let failures = at.findings.failures.get();
    let has_no_errors = || at.findings.failures.get() == failures;
    if at.value.and_then(Value::as_object).is_none() {
        at.expected(Code::InvalidChart, "a chart, which is an object");
        return None;
    }
    if at.kind() != "chart"
        && let Some(kind) = at.optional("kind")
    {
        kind.expected(Code::InvalidChartKind, r#""chart""#);
    }
    let id = at.field("id").name(Code::InvalidChartId);
    let doc = at.description(Code::InvalidChart);
    let args = at.table("args", Code::InvalidChartArgs, argument);
    let open_args = !at.flag("closedArgs", Code::InvalidChartArgs);
    let output = at.optional("output").map(types::ty);
    let signals = at.table("signals", Code::InvalidSignal, signal);
    let assets = at.table("assets", Code::InvalidAsset, asset);
    let outline = Outline::read(at)?;
    let readers = (0..outline.nodes.len() as u32).map(|n| Reader {
        outline: &outline,
        node: NodeId(n),
        has_item: false,
        in_guard: false,
    });
    let mut chart = Chart {
        id,
        doc,
        args,
        open_args,
        output,
        signals,
        nodes: readers.map(Reader::read_node).collect(),
        assets,
        ..Chart::default()
    };
    if has_no_errors() {
        chart.footprint = footprint(&chart);
        for diagnostic in check_whole(&chart) {
            at.findings.report(diagnostic.code, diagnostic.mark, diagnostic.message);
        }
    }
    has_no_errors().then_some(chart)
}

fn argument((name, at): (&Str, Cursor)) -> Param {
    let code = Code::InvalidChartArgument;
    at.refuse_unknown_fields(code, "an argument", &["description", "default", "schema"]);
    Param {
        name: name.clone(),
        doc: at.description(code),
        ty: at.optional("schema").map(types::ty),
        default: at.peek("default").cloned().map(Const::Json),
        default_from: None,
        mark: at.mark,
    }
}

fn signal((name, at): (&Str, Cursor)) -> SignalDeclaration {
    let code = Code::InvalidSignal;
    at.refuse_unknown_fields(code, "a signal", &["description", "schema"]);
    let payload = at.optional("schema").map(types::ty);
    SignalDeclaration { name: name.clone(), doc: at.description(code), payload, mark: at.mark }
}

fn asset((name, at): (&Str, Cursor)) -> Asset {
    let code = Code::InvalidAsset;
    let bytes = match at.object(code, "`{text}` or `{base64}`").optional("base64") {
        Some(encoded) => BASE64_STANDARD.decode(encoded.text(code).as_bytes()).unwrap_or_else(|error| {
            encoded.fail(code, format!("this is not base64: {error}"));
            Vec::new()
        }),
        None => at.field("text").text(code).as_bytes().to_vec(),
    };
    Asset { name: name.clone(), bytes: bytes.into() }
}

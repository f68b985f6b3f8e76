//! `chart.json` to tables. This reads shapes and resolves names; [`crate::check`] does the rest.

mod actor;
mod cursor;
mod expr;
mod outline;
mod state;
mod task;
mod types;

use super::{LoadDiagnostic, LoadError};
use crate::chart::{Asset, Chart, Const, NodeId, Param};
use crate::check::{Code, check_whole};
use crate::value::MAX_DEPTH;
use crate::{Str, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use cursor::{At, Notes};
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
    let notes = Notes::default();
    let top = notes.top(json);
    let chart = if json.nests_deeper_than(MAX_DEPTH) {
        top.fail(Code::TooLarge, format!("the JSON nests more than {MAX_DEPTH} levels deep"));
        None
    } else {
        chart(top)
    };
    match chart {
        Some(chart) => Ok(Loaded { chart, warnings: notes.warnings.into_inner() }),
        None => Err(LoadError { diagnostics: notes.errors.into_inner() }),
    }
}

/// A node whose JSON is being read, or in whose scope selectors are.
#[derive(Clone, Copy)]
struct Reader<'a> {
    outline: &'a Outline<'a>,
    node: NodeId,
    /// For a map: whether an item is at hand.
    inside: bool,
}

/// Nothing, if it has a mistake.
fn chart(at: At) -> Option<Chart> {
    let failures = at.notes.failures.get();
    let sound = || at.notes.failures.get() == failures;
    at.value.and_then(Value::as_object).or_else(|| {
        at.expected(Code::InvalidChart, "a chart, which is an object");
        None
    })?;
    if let Some(kind) = at.optional("kind").filter(|_| at.kind() != "chart") {
        kind.expected(Code::InvalidChartKind, r#""chart""#);
    }
    let id = at.field("id").name(Code::InvalidChartId);
    let doc = at.description(Code::InvalidChart);
    let args = at.table("args", Code::InvalidChartArgs, argument);
    let open_args = !at.flag("closedArgs", Code::InvalidChartArgs);
    let output = at.optional("output").map(types::ty);
    let assets = at.table("assets", Code::InvalidAsset, asset);
    let outline = Outline::read(at)?;
    let readers = (0..outline.slots.len() as u32).map(|n| Reader { outline: &outline, node: NodeId(n), inside: false });
    let chart = Chart {
        id,
        doc,
        args,
        open_args,
        output,
        nodes: readers.map(Reader::read_node).collect(),
        assets,
        crate_dir: Default::default(),
    };
    if sound() {
        for diagnostic in check_whole(&chart) {
            at.notes.report(diagnostic.code, diagnostic.mark, diagnostic.message);
        }
    }
    sound().then_some(chart)
}

fn argument((name, at): (&Str, At)) -> Param {
    const FIELDS: [&str; 3] = ["description", "default", "schema"];
    let code = Code::InvalidChartArgument;
    for (key, field) in at.all_entries(code).into_iter().filter(|(key, _)| !FIELDS.contains(&key.as_str())) {
        field.unknown(code, format!("an argument has no `{key}`"), key, FIELDS.into_iter());
    }
    Param {
        name: name.clone(),
        doc: at.description(code),
        ty: at.optional("schema").map(types::ty),
        default: at.peek("default").cloned().map(Const::Json),
        mark: at.mark,
    }
}

fn asset((name, at): (&Str, At)) -> Asset {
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

//! Short ways to write the common parts of a chart's tables.

use crate::model::chart::{List, Mark, NodeId, Target, Transition};
use crate::{Str, Value};

/// Spans stay behind in the macro, so compiled tables have one mark for everything.
pub const MARK: Mark = Mark(0);

/// Text in a table.
pub const fn text(text: &'static str) -> Str {
    Str::new_static(text)
}

/// A target that passes no inputs.
pub const fn to(node: u32) -> Target {
    Target { node: NodeId(node), bindings: List::EMPTY, mark: MARK }
}

/// A transition that has no condition and passes no inputs.
pub const fn on(event: Str, node: u32) -> Transition {
    Transition { event, condition: None, target: to(node), mark: MARK }
}

/// A literal that `chart!` has printed as JSON.
pub fn json(text: &str) -> Value {
    text.parse().expect("`chart!` prints valid JSON")
}

/// A list of literals.
pub fn array(items: &[Value]) -> Value {
    items.iter().cloned().collect()
}

/// A unit variant or a constant.
pub fn constant<T: serde::Serialize>(value: T) -> Value {
    Value::encode(&value).unwrap_or_else(|error| panic!("a constant in a chart has no JSON form: {error}"))
}

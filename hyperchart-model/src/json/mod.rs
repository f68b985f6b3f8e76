//! `chart.json`, in and out.
//!
//! The format is TypeScript Hyperchart's AST, and what that can express is written exactly as it
//! writes it, since its logs hold copies that replay compares. The rest is added as follows.
//!
//! | On | Added |
//! |---|---|
//! | A chart | `description`, `closedArgs`, an argument's `schema`, `output`, `assets: {name: {text} or {base64}}`, `sandbox`, `signals: {NAME: {schema?}}` |
//! | Any state | `description`, `input`, `catch: {target, input?}`, `limit: {entries, target, input?}` |
//! | An action state | `retry: {attempts, backoffMs}`, `after.input`, `sandbox`, `exits`, a list as `validate` |
//! | A compound, a region or a map | `checkout: "own"`, `setup`, `protect`, `output`, and a map's `race` |
//! | A transition | A list of arms, each but the last with an `if` |
//! | An input | `defaultFrom` |
//! | An agent | `protect`, `client`, `mcp`, `context: "none"` |
//! | A final | `output` |
//! | State kinds | `{kind: "chart", chart, args, onDone}`, `{kind: "signal", signal, payload?, for?, onDone}` |
//! | `onDone`, `target`, an `on` entry | `{target, input}` in place of the bare name |
//! | Actions and guards | `{kind: "fn", name, args, context?}`, `{kind: "merge", commit?, from?: {map, key}}`, `{kind: "wait", for?}`, `stdin`, `replyFrom`, `eventReply`, an agent with no `name` |
//! | A protocol's `reply` | `{kind: "event", schema}` |
//! | Selector kinds | `results`, `asset`, `wholeEvent`, `error`, `diff`, `diffs`, `changed`, `cost` |
//! | Any selector | `or`; a `path` or `select` that is a list of names and `{optional: name}` |
//!
//! Inputs, `env` values, `reads`, arguments, settings and a script's words take any *expression*: a selector,
//! a template, `{kind: "const", value}`, `{kind: "array", items}`, `{kind: "object", fields}` or, from a compiled
//! chart, `{kind: "rust", name, source, reads, schema?}`.
//! In a message, which is plain JSON with selectors in it, an expression is `{"$expr": …}`.

mod error;
mod read;
mod write;

pub use error::{LoadDiagnostic, LoadError};
pub use read::{Loaded, load};
pub use write::{describe, describe_action, describe_guard, describe_node, describe_type};

use crate::Value;

/// The only key of an object that stands for an expression in a message.
const ESCAPE: &str = "$expr";

/// Starts the function name that stands for a `tsImport` guard; `module#export` follows.
const JAVASCRIPT: &str = "JavaScript ";

/// Whether a message takes this as a selector.
fn is_selector(value: &Value) -> bool {
    let kind = value.get("kind").and_then(Value::as_str);
    matches!(kind, Some("arg" | "result" | "input" | "visit" | "key" | "item" | "actorInput" | "messageInput"))
}

/// Whether a message takes this as an expression.
fn is_escape(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| matches!(&**fields, [(key, _)] if key == ESCAPE))
}

/// Whether a message takes all of this literally.
fn is_data(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_data),
        Value::Object(fields) => {
            !is_selector(value) && !is_escape(value) && fields.iter().all(|(_, field)| is_data(field))
        }
        _ => true,
    }
}

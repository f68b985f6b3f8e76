//! Keeps the log's order when a replay takes a value through its Rust type.
//!
//! A `HashMap` or a `HashSet` comes out in a new order each time, and a resumed run must see what the live one saw.

use crate::log::Event;
use crate::{Str, Value};
use foldhash::HashMap;

/// `retyped`, with each object and array that has only been shuffled as it was `recorded`.
pub(super) fn as_recorded(retyped: Value, recorded: &Value) -> Value {
    if retyped == *recorded {
        return recorded.clone();
    }
    match (&retyped, recorded) {
        (Value::Object(new), Value::Object(old)) => {
            let was: HashMap<_, _> =
                old.iter().enumerate().map(|(place, (key, value))| (key, (place, value))).collect();
            let entry = |(key, value): &(Str, Value)| match was.get(key) {
                Some((_, old)) => (key.clone(), as_recorded(value.clone(), old)),
                None => (key.clone(), value.clone()),
            };
            let mut entries: Vec<_> = new.iter().map(entry).collect();
            if entries.iter().all(|(key, _)| was.contains_key(key)) {
                entries.sort_by_key(|(key, _)| was[key].0);
            }
            Value::object(entries)
        }
        (Value::Array(_), Value::Array(_)) if unordered(&retyped) == unordered(recorded) => recorded.clone(),
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old.iter()).map(|(new, old)| as_recorded(new.clone(), old)).collect()
        }
        _ => retyped,
    }
}

/// The same for an event's output.
pub(super) fn event_as_recorded(retyped: Event, recorded: &Event) -> Event {
    match (retyped.output, &recorded.output) {
        (Some(new), Some(old)) => Event::new(retyped.name, Some(as_recorded(new, old))),
        (output, _) => Event::new(retyped.name, output),
    }
}

/// Equal for values that differ only in the order of their items and entries.
fn unordered(value: &Value) -> String {
    let (open, mut parts): (_, Vec<_>) = match value {
        Value::Array(items) => ('[', items.iter().map(unordered).collect()),
        Value::Object(object) => {
            ('{', object.iter().map(|(key, value)| format!("{:?}:{}", key.as_str(), unordered(value))).collect())
        }
        scalar => return scalar.to_string(),
    };
    parts.sort_unstable();
    format!("{open}{})", parts.join(","))
}

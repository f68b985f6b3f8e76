//! What a run refuses to hold.

use crate::Value;
use hyperchart_model::value::ValueError;

pub use hyperchart_model::value::MAX_DEPTH;

/// The largest reply, message, set of arguments or collection to map over, in bytes of JSON.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// The most items in one map, or messages in one batch.
pub const MAX_ITEMS: usize = 1_000_000;

/// The most rounds of a loop that has neither an action nor a `limit`.
pub const MAX_IDLE_ROUNDS: u32 = 10_000;

/// Refuses a value that is too large or too deep for a log, after looking at no more than the limit.
pub fn check_value(value: &Value) -> Result<(), ValueError> {
    let mut room = MAX_VALUE_BYTES;
    measure(value, MAX_DEPTH, &mut room)
}

fn measure(value: &Value, depth: usize, room: &mut usize) -> Result<(), ValueError> {
    const PUNCTUATION: usize = 3;
    let mut take = |bytes: usize| {
        *room = room.checked_sub(bytes + PUNCTUATION).ok_or_else(|| {
            let limit = MAX_VALUE_BYTES >> 20;
            ValueError::new(format_args!("it is larger than the limit of {limit} MiB; pass large data as an artifact"))
        })?;
        Ok(())
    };
    let inner = || {
        let too_deep = || ValueError::new(format_args!("it nests deeper than the limit of {MAX_DEPTH} levels"));
        depth.checked_sub(1).ok_or_else(too_deep)
    };
    match value {
        Value::String(text) => take(text.len()),
        Value::Array(items) => {
            let depth = take(0).and_then(|()| inner())?;
            items.iter().try_for_each(|item| measure(item, depth, room))
        }
        Value::Object(object) => {
            let depth = take(object.iter().map(|(key, _)| key.len()).sum()).and_then(|()| inner())?;
            object.iter().try_for_each(|(_, item)| measure(item, depth, room))
        }
        _ => take(0),
    }
}

//! What a run refuses to hold.

use crate::Value;
use hyperchart_model::value::ValueError;

pub use hyperchart_model::value::MAX_DEPTH;

/// The largest reply, message, set of arguments or collection to map over, in bytes of JSON.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// The most items in one map, or messages in one batch.
pub const MAX_ITEMS: usize = 1_000_000;

/// The most jobs of one state that a runner has out at once, not counting gates and functions that wait.
pub const MAX_JOBS: usize = 2_048;

/// Once the jobs that one state has out hold this many bytes of text and arguments, its next ones wait.
pub const MAX_JOB_BYTES: usize = 64 << 20;

/// The most signals that a run keeps for states that have yet to take them.
pub const MAX_KEPT_SIGNALS: usize = 10_000;

/// The longest subject or id of a signal, in bytes.
pub const MAX_SIGNAL_LABEL_BYTES: usize = 4_096;

/// The most rounds of a loop that has neither an action nor a `limit`.
pub const MAX_IDLE_ROUNDS: u32 = 10_000;

/// Refuses a value that is too large or too deep for a log.
pub fn check_value(value: &Value) -> Result<(), ValueError> {
    match json_size(value, MAX_DEPTH)? {
        size if size > MAX_VALUE_BYTES => Err(too_large(size)),
        _ => Ok(()),
    }
}

/// The error for a value of `size` bytes, which is over [`MAX_VALUE_BYTES`].
pub fn too_large(size: usize) -> ValueError {
    let (mebibytes, limit) = (size as f64 / f64::from(1 << 20), MAX_VALUE_BYTES >> 20);
    ValueError::new(format_args!(
        "it is {size} bytes ({mebibytes:.1} MiB), larger than the limit of {limit} MiB; pass large data as an artifact"
    ))
}

/// About how many bytes `value` takes as JSON.
pub(crate) fn size_of_value(value: &Value) -> usize {
    json_size(value, usize::MAX).unwrap_or_default()
}

/// The same. Fails if it nests deeper than `depth`.
fn json_size(value: &Value, depth: usize) -> Result<usize, ValueError> {
    const PUNCTUATION: usize = 3;
    // A value that shares its parts can stand for more JSON than could ever be walked.
    const MOST_COUNTED: usize = 16 * MAX_VALUE_BYTES;
    let inner_depth = || {
        let too_deep = || ValueError::new(format_args!("it nests deeper than the limit of {MAX_DEPTH} levels"));
        depth.checked_sub(1).ok_or_else(too_deep)
    };
    let add = |size: usize, key: &str, part: &Value, depth: usize| match size {
        ..=MOST_COUNTED => Ok(size + key.len() + json_size(part, depth)?),
        _ => Ok(size),
    };
    match value {
        Value::String(text) => Ok(PUNCTUATION + text.len()),
        Value::Array(items) => {
            let depth = inner_depth()?;
            items.iter().try_fold(PUNCTUATION, |size, item| add(size, "", item, depth))
        }
        Value::Object(object) => {
            let depth = inner_depth()?;
            object.iter().try_fold(PUNCTUATION, |size, (key, item)| add(size, key, item, depth))
        }
        _ => Ok(PUNCTUATION),
    }
}

/// Refuses what a map cannot run over.
pub(crate) fn check_items(over: &Value) -> Result<(), String> {
    match over.as_array().map(<[_]>::len).or_else(|| Some(over.as_object()?.len())) {
        None => Err(format!("a map needs an array or an object, not {}", over.kind())),
        Some(count) if count > MAX_ITEMS => Err(format!("it has {count} items, and a map takes at most {MAX_ITEMS}")),
        Some(_) => Ok(()),
    }
}

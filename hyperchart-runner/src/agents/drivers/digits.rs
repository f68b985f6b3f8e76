//! Keeps the digits of 64-bit integers in a call of `finish`, which both clients read as doubles.

use crate::agents::Line;
use hyperchart::Value;
use hyperchart::limits::MAX_VALUE_BYTES;
use std::collections::HashMap;

/// The arguments of one reply's tool calls as the model streamed them, by their place in the reply.
#[derive(Default)]
pub(super) struct Streamed(HashMap<u64, String>);

impl Streamed {
    pub fn push(&mut self, place: u64, more: &str) {
        let text = self.0.entry(place).or_default();
        if text.len() < MAX_VALUE_BYTES {
            text.push_str(more);
        }
    }

    pub fn take(&mut self, place: u64) -> Option<String> {
        self.0.remove(&place)
    }
}

/// Has a call checked as the client `parsed` it or, if that may have lost digits, as it was `streamed`.
pub(super) async fn finish(line: &Line, parsed: &str, streamed: Option<String>) -> Result<(), String> {
    if !parsed.parse().is_ok_and(|arguments| has_wide_integer(&arguments)) {
        return line.finish(parsed).await;
    }
    let lost = "a number above 2^53 lost digits on its way here; send the call again";
    line.submit(streamed.filter(|text| text.parse::<Value>().is_ok()).ok_or(lost.into())).await
}

/// Has a call checked that has been read as doubles, and cannot be had in any other form.
pub(super) async fn finish_through_doubles(line: &Line, parsed: &str) -> Result<(), String> {
    let lost =
        "a number above 2^53 may have lost digits on its way here; send `output` as a string that holds its JSON";
    let is_exact = !parsed.parse().is_ok_and(|arguments| has_wide_integer(&arguments));
    line.submit(if is_exact { Ok(parsed.into()) } else { Err(lost.into()) }).await
}

/// Whether `value` holds what may be a 64-bit integer that a double cannot tell from its neighbours.
fn has_wide_integer(value: &Value) -> bool {
    const WIDE: std::ops::RangeInclusive<f64> = (1u64 << 53) as f64..=u64::MAX as f64;
    match value {
        Value::Array(items) => items.iter().any(has_wide_integer),
        Value::Object(object) => object.iter().any(|(_, inner)| has_wide_integer(inner)),
        other => other.as_number().is_some_and(|number| WIDE.contains(&number.as_f64().abs())),
    }
}

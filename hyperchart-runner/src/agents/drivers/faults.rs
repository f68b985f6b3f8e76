//! Sorts a provider's error by what should happen next. Clients pass on little more than its text.

use crate::agents::Fault;
use hyperchart::log::Millis;
use regex::bytes::Regex;
use std::sync::LazyLock;

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("the patterns in this file are valid")
}

static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[a-z ]*error:? \(?)?([45]\d\d)\b"));

static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"rate.?limit|too many requests|overloaded|throttl|usage.?limit|quota|hit your [\w -]*limit|limit reached|limits reached|retry delay",
    )
});

static OUTAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"connect|network|socket|stream|fetch failed|terminated|timed? ?out|unavailable|server.?error|internal.?error",
    )
});

/// A time in seconds since the epoch: `limit reached|1798800000`, `"resets_at":1798800000`.
static LIFTS_AT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:\||resets_?at"?: ?)(\d{10})\b"#));

/// A wait: `try again in ~90 min`, `resets in 3h 20m`, `Server requested 7200s retry delay`.
static LIFTS_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:again in|resets? in|retry (?:in|after)|server requested) ~?((?:\d+(?:\.\d+)? ?(?:ms|[smhd])[a-z]* ?)+)",
    )
});

fn captured<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    text.get(pattern.captures(text.as_bytes())?.get(1)?.range())
}

fn lifting(message: &str, now: Millis) -> Option<Millis> {
    let at = || Some(captured(&LIFTS_AT, message)?.parse::<u64>().ok()? * 1000);
    let wait = || humantime::parse_duration(captured(&LIFTS_IN, message)?).ok();
    at().or_else(|| now.checked_add(wait()?.as_millis().try_into().ok()?))
}

/// The fault for an error with this text and, if the client says, this HTTP status.
pub(super) fn sort(message: String, status: Option<u64>, now: Millis) -> Fault {
    match status.or_else(|| captured(&STATUS, &message)?.parse().ok()) {
        Some(429 | 529) => Fault::Limited { until: lifting(&message, now), message },
        None if LIMIT.is_match(message.as_bytes()) => Fault::Limited { until: lifting(&message, now), message },
        Some(408 | 500..) => Fault::Unavailable(message),
        None if OUTAGE.is_match(message.as_bytes()) => Fault::Unavailable(message),
        _ => Fault::Permanent(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_sorted_by_status_and_then_by_text() {
        let limited = |message: &str, until| (None, Fault::Limited { message: message.into(), until });
        for (status, fault) in [
            limited("429 slow down", None),
            limited("API Error: 529 Overloaded", None),
            limited("Claude AI usage limit reached|1798800000", Some(1_798_800_000_000)),
            limited("You have hit your ChatGPT usage limit (plus plan). Try again in ~90 min.", Some(5_401_000)),
            limited("Server requested 7200s retry delay (max: 60s). 429 later", Some(7_201_000)),
            limited("429 Monthly limits reached (resets in 3h 20m).", Some(12_001_000)),
            limited("429 Rate limit reached. Please try again in 1.5s.", Some(2_500)),
            (None, Fault::Unavailable("500 mock 500".into())),
            (Some(503), Fault::Unavailable("no".into())),
            (None, Fault::Unavailable("Connection error.".into())),
            (None, Fault::Permanent("401 the key has no quota on this stream".into())),
            (Some(400), Fault::Permanent("Credit balance is too low".into())),
            (None, Fault::Permanent("Not logged in".into())),
        ] {
            assert_eq!(sort(fault.to_string(), status, 1000), fault);
        }
    }
}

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

/// Two clients that share a login both want to renew it, and one has to wait.
static RENEWING: LazyLock<Regex> = LazyLock::new(|| pattern(r"process is refreshing"));

static SIGNED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"not (?:logged|signed) in|/login|no api key|invalid.{0,3}api.?key|(?:token|login|session|credentials).{0,40}(?:expired|revoked)|expired.?token|authentication.?(?:error|failed|required)|failed to authenticate|unauthorized|refresh failed",
    )
});

static NO_ACCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"insufficient.?(?:quota|balance|credit|funds)|exceeded your current quota|out of credits|not.?included|does not (?:yet )?include|not (?:available|supported|part of|in).{0,30}(?:plan|subscription|tier)|access.{0,60}disabled|disabled.{0,60}access|(?:account|organization).{0,30}(?:disabled|suspended|deactivated|not active)|(?:extra usage|credits) (?:is|are) required",
    )
});

static TOO_LONG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:prompt|input|conversation) (?:is )?too long|context.?(?:length|window|size)|request.?too.?large|exceeds the maximum number of tokens",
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

/// The time that a `Retry-After` header means: a number of seconds, or `Sat, 02 Jan 2027 17:55:39 GMT`.
pub(super) fn retry_time(header: &str, now: Millis) -> Option<Millis> {
    let [_, day, month, year, time, _] = header.split(' ').collect::<Vec<_>>()[..] else {
        return now.checked_add((header.parse::<f64>().ok()? * 1000.0) as u64);
    };
    let month = "janfebmaraprmayjunjulaugsepoctnovdec".find(&month.to_ascii_lowercase())? / 3 + 1;
    let time = humantime::parse_rfc3339(&format!("{year}-{month:02}-{day}T{time}Z")).ok()?;
    time.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}

/// `fault`, given that the provider has also said when its limit `lifts`.
pub(super) fn dated(fault: Fault, lifts: Option<Millis>) -> Fault {
    match fault {
        Fault::Limited { message, until } => Fault::Limited { message, until: lifts.or(until) },
        other => other,
    }
}

/// The fault for an error with this text and, if the client says, this HTTP status.
pub(super) fn classify(message: String, status: Option<u64>, now: Millis) -> Fault {
    let says = |pattern: &Regex| pattern.is_match(message.as_bytes());
    match status.or_else(|| captured(&STATUS, &message)?.parse().ok()) {
        _ if says(&RENEWING) => Fault::Limited { until: None, message },
        Some(401) => Fault::SignedOut(message),
        None | Some(403) if says(&SIGNED_OUT) => Fault::SignedOut(message),
        Some(402) => Fault::Refused(message),
        // Some providers word a limit of a minute in the same way, and then say when it lifts.
        None | Some(403 | 429) if says(&NO_ACCESS) && lifting(&message, now).is_none() => Fault::Refused(message),
        Some(413) => Fault::TooLong(message),
        None | Some(400) if says(&TOO_LONG) => Fault::TooLong(message),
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
    fn retry_after_is_seconds_or_a_date() {
        let times = ["10800", "thu, 01 jan 1970 00:01:00 gmt", "soon"].map(|header| retry_time(header, 5));
        assert_eq!(times, [Some(10_800_005), Some(60_000), None]);
    }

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
            limited("Another Claude Code process is refreshing the OAuth token.", None),
            limited("429 You exceeded your current quota. Please retry in 30s.", Some(31_000)),
            (None, Fault::SignedOut("401 the key has no quota on this stream".into())),
            (Some(429), Fault::Refused("insufficient_quota".into())),
            (Some(429), Fault::Refused("This model is not included in your plan.".into())),
            (Some(429), Fault::Refused("Access has been disabled.".into())),
            (Some(400), Fault::TooLong("Prompt is too long".into())),
            (Some(400), Fault::Permanent("Credit balance is too low".into())),
            (None, Fault::SignedOut("Not logged in".into())),
        ] {
            assert_eq!(classify(fault.to_string(), status, 1000), fault);
        }
    }
}

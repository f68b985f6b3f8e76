//! What Codex's errors mean.

use crate::agents::Fault;
use crate::agents::drivers::faults;
use crate::agents::drivers::json::Fields;
use hyperchart::log::Millis;

const MINUTE: Millis = 60_000;
const DAY: Millis = 24 * 60 * MINUTE;

pub(super) fn is_missing_thread(error: &str) -> bool {
    ["no rollout found", "not found", "No such file", "is empty", "archived"].iter().any(|words| error.contains(words))
}

pub(super) fn text(error: &Fields<'_>) -> String {
    match error.text("additionalDetails") {
        details if details.is_empty() => error.text("message"),
        details => format!("{}: {details}", error.text("message")),
    }
}

/// When the last of the windows that are used up opens again.
pub(super) fn quota_lifts(limits: &Fields<'_>) -> Option<Millis> {
    let spent = ["primary", "secondary"]
        .map(|name| limits.at(name))
        .into_iter()
        .filter(|window| window.count("usedPercent") >= 100);
    spent.map(|window| window.count("resetsAt").saturating_mul(1000)).filter(|time| *time > 0).max()
}

/// The fault for a turn that failed.
pub(super) fn fault(error: &Fields<'_>, quota_lifts: Option<Millis>, now: Millis) -> Fault {
    let (message, info) = (text(error), error.get("codexErrorInfo"));
    let status = info.fields().entries().find_map(|(_, about)| about.fields().get("httpStatusCode").number());
    let status = match info.text().as_deref() {
        Some("usageLimitExceeded") if message.contains("billing") || message.contains("upgrade to Plus") => Some(402),
        Some("usageLimitExceeded" | "rateLimitExceeded") => Some(429),
        Some("serverOverloaded" | "internalServerError") => Some(503),
        Some("contextWindowExceeded") => Some(413),
        Some("unauthorized") => Some(401),
        _ => status.map(|status| status as u64),
    };
    let lifts = quota_lifts.or_else(|| worded_time(&message, now));
    faults::dated(faults::classify(message, status, now), lifts)
}

/// The end of the minute that `Try again at Mar 3rd, 2030 8:26 PM.` names. For today there is no date.
fn worded_time(message: &str, now: Millis) -> Option<Millis> {
    let words: Vec<_> = message.rsplit_once("again at ")?.1.trim_end_matches('.').split(' ').collect();
    let (midnight, time, half) = match words[..] {
        [time, half] => (now - now % DAY, time, half),
        [month, day, year, time, half] => {
            let day = day.trim_end_matches(|c: char| !c.is_ascii_digit());
            (faults::retry_time(&format!("_ {day:0>2} {month} {year} 00:00:00 GMT"), now)?, time, half)
        }
        _ => return None,
    };
    let (hour, minute) = time.split_once(':')?;
    let hour = u64::from(hour.parse::<u8>().ok()? % 12) + if half == "PM" { 12 } else { 0 };
    Some(midnight + (hour * 60 + u64::from(minute.parse::<u8>().ok()?) + 1) * MINUTE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_quota_is_read_from_its_wording() {
        let messages = ["Try again at Mar 3rd, 2030 8:26 PM.", "Try again at 12:05 AM.", "Try again later."];
        assert_eq!(
            messages.map(|it| worded_time(it, DAY + 7)),
            [Some(1_898_800_020_000), Some(DAY + 6 * MINUTE), None]
        );
    }
}

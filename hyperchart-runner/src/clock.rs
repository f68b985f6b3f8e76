//! The wall clock, which is what deadlines in a log are measured by.

use hyperchart::log::Millis;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The last moment that a four-digit year can show.
const END_OF_CALENDAR: Millis = 253_402_300_799_999;

/// The time now, as a log has it.
pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// A time as `2027-01-31T09:30:00Z`.
pub fn timestamp(time: Millis) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(time.min(END_OF_CALENDAR))).to_string()
}

/// A length of time in its two largest units, as `3h 20m`.
pub fn span(millis: Millis) -> String {
    let rounded = if millis < 1000 { millis } else { millis / 1000 * 1000 };
    let whole = humantime::format_duration(Duration::from_millis(rounded)).to_string();
    whole.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

//! The times that a cron line means in a time zone.

use crate::error::ScheduleError;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use hyperchart::log::Millis;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// Far more than a list of every second, minute, hour and day takes.
const MAX_CRON_BYTES: usize = 1000;

pub(super) struct Ticks {
    cron: Cron,
    zone: TimeZone,
}

/// The name of this machine's time zone. One that has none set is on UTC.
pub(super) fn system_zone() -> Result<String, ScheduleError> {
    match TimeZone::try_system() {
        Ok(zone) => zone.iana_name().map(String::from).ok_or(ScheduleError::UnnamedZone),
        Err(_) => Ok("UTC".into()),
    }
}

/// `time` as a clock in the zone `tz` shows it.
pub(super) fn local_time(tz: &str, time: Millis) -> Option<String> {
    Some(zoned(&TimeZone::get(tz).ok()?, time)?.strftime("%Y-%m-%d %H:%M:%S %Z").to_string())
}

/// The start of the second that `time` is in.
fn zoned(zone: &TimeZone, time: Millis) -> Option<ZonedDateTime> {
    Some(Timestamp::from_second(i64::try_from(time / 1000).ok()?).ok()?.to_zoned_datetime(zone.clone()))
}

fn millis(time: &ZonedDateTime) -> Option<Millis> {
    time.timestamp().as_millisecond().try_into().ok()
}

impl Ticks {
    pub fn new(cron: &str, tz: &str) -> Result<Self, ScheduleError> {
        let refusal = |problem: String| ScheduleError::BadCron {
            cron: crate::text::shortened(cron, 100),
            problem: problem.trim_end_matches('.').into(),
        };
        if cron.len() > MAX_CRON_BYTES {
            return Err(refusal(format!("it is longer than {MAX_CRON_BYTES} bytes")));
        }
        // With this rule `30 2,14 * * *` is two fixed times, each of which comes once on the day that the clocks change.
        let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(cron).map_err(|error| refusal(error.to_string()))?;
        let zone = TimeZone::get(tz).ok().filter(|zone| !zone.is_unknown());
        Ok(Self { cron, zone: zone.ok_or_else(|| ScheduleError::BadZone(tz.into()))? })
    }

    /// The first tick after `time`.
    pub fn after(&self, time: Millis) -> Option<Millis> {
        millis(&self.cron.find_next_occurrence(&zoned(&self.zone, time)?, false).ok()?)
    }

    /// The last of the ticks that are after `counted` and have come by `now`.
    pub fn latest(&self, counted: Millis, now: Millis) -> Option<Millis> {
        let mut latest = self.after(counted).filter(|first| *first <= now)?;
        // Only searching forwards defines the ticks, but after a long absence there are too many to step through.
        let previous = self.cron.find_previous_occurrence(&zoned(&self.zone, now)?, true).ok();
        let shortcut = previous.and_then(|previous| self.after(millis(&previous)?.saturating_sub(1)));
        latest = latest.max(shortcut.filter(|tick| *tick <= now).unwrap_or(0));
        while let Some(next) = self.after(latest).filter(|next| *next <= now) {
            latest = next;
        }
        Some(latest)
    }
}

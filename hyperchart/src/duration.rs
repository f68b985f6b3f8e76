//! A length of time that a chart can carry.

use hyperchart_model::duration::{self, DurationError};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;
use std::fmt;

/// A length of time, in whole milliseconds.
///
/// It is written `30m` in a chart, `"30m"` in JSON and `deadline=1h30m` on the command line. The units are `ms`, `s`,
/// `m`, `h` and `d`.
///
/// ```
/// use hyperchart::Duration;
///
/// let deadline: Duration = "1h30m".parse()?;
/// assert_eq!(deadline, Duration::from_mins(90));
/// assert_eq!((deadline * 2).to_string(), "3h");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(u64);

impl Duration {
    /// So many milliseconds, up to a thousand years.
    pub const fn from_millis(millis: u64) -> Self {
        Self(if millis < duration::LONGEST { millis } else { duration::LONGEST })
    }

    /// So many seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self::from_millis(seconds.saturating_mul(1_000))
    }

    /// So many minutes.
    pub const fn from_mins(minutes: u64) -> Self {
        Self::from_secs(minutes.saturating_mul(60))
    }

    /// So many hours.
    pub const fn from_hours(hours: u64) -> Self {
        Self::from_mins(hours.saturating_mul(60))
    }

    /// Its length in milliseconds.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// Its length in whole seconds.
    pub const fn as_secs(self) -> u64 {
        self.0 / 1_000
    }
}

impl From<std::time::Duration> for Duration {
    fn from(time: std::time::Duration) -> Self {
        Self::from_millis(time.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Duration> for std::time::Duration {
    fn from(time: Duration) -> Self {
        Self::from_millis(time.0)
    }
}

impl std::ops::Add for Duration {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self::from_millis(self.0 + more.0)
    }
}

/// Stops at zero.
impl std::ops::Sub for Duration {
    type Output = Self;

    fn sub(self, less: Self) -> Self {
        Self(self.0.saturating_sub(less.0))
    }
}

impl std::ops::Mul<u32> for Duration {
    type Output = Self;

    fn mul(self, factor: u32) -> Self {
        Self::from_millis(self.0.saturating_mul(factor.into()))
    }
}

impl std::ops::Div<u32> for Duration {
    type Output = Self;

    fn div(self, divisor: u32) -> Self {
        Self(self.0 / u64::from(divisor))
    }
}

impl std::str::FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        duration::parse(text).map(Self)
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&duration::format(self.0))
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&duration::format(self.0))
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        String::deserialize(source)?.parse().map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "string",
            "format": duration::SCHEMA_FORMAT,
            "description": "A length of time in ms, s, m, h or d, such as 90s or 1h30m.",
            "examples": ["30m"],
        })
    }
}

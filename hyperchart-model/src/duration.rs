//! Lengths of time as charts write them: `90s`, `1h30m`, `1.5d`.

use std::fmt::Write;

/// The longest duration, in milliseconds: a thousand years, which is far inside what a timestamp can hold.
pub const LONGEST: u64 = 365_000 * 86_400_000;

/// The `format` in a duration's JSON Schema. The standard `duration` means ISO 8601's `PT30M`.
pub const SCHEMA_FORMAT: &str = "hyperchart-duration";

const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// Why some text is no duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DurationError {
    /// It is not made of numbers that each have a unit.
    Malformed,
    /// It is longer than [`LONGEST`].
    TooLong,
}

impl std::fmt::Display for DurationError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Malformed => "expected a duration in `ms`, `s`, `m`, `h` or `d`, such as `90s` or `1h30m`",
            Self::TooLong => "a duration is at most 365000d",
        })
    }
}

impl std::error::Error for DurationError {}

/// The milliseconds that `text` stands for.
pub fn parse(text: &str) -> Result<u64, DurationError> {
    let (mut rest, mut total) = (text.trim(), 0.0);
    loop {
        let (amount, after) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split_while(after, |c| c.is_ascii_alphabetic());
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit).ok_or(DurationError::Malformed)?;
        total += amount.parse::<f64>().map_err(|_| DurationError::Malformed)? * *size as f64;
        rest = after.trim_start();
        if rest.is_empty() {
            return if total > LONGEST as f64 { Err(DurationError::TooLong) } else { Ok(total.round() as u64) };
        }
    }
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// `millis` in the largest units: `1h30m`.
pub fn format(mut millis: u64) -> String {
    let mut text = String::new();
    for (unit, size) in UNITS {
        if millis >= size {
            _ = write!(text, "{}{unit}", millis / size);
            millis %= size;
        }
    }
    if text.is_empty() { "0s".into() } else { text }
}

/// `millis` in one unit: `90s` reads better than `90000ms`, and `1h` than `60m`.
pub(crate) fn format_in_one_unit(millis: u64) -> String {
    let (unit, size) = UNITS.into_iter().find(|(_, size)| millis.is_multiple_of(*size)).unwrap_or(("ms", 1));
    format!("{}{unit}", millis / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_read_and_written() {
        for (text, millis, written) in [
            ("1h30m", 5_400_000, "1h30m"),
            (" 1h 30m\r\n", 5_400_000, "1h30m"),
            ("1.5h", 5_400_000, "1h30m"),
            ("90s", 90_000, "1m30s"),
            ("2d1ms", 172_800_001, "2d1ms"),
            ("0ms", 0, "0s"),
        ] {
            assert_eq!((parse(text), format(millis).as_str()), (Ok(millis), written), "{text}");
        }
        for text in ["", "30", "m", "-5s", "30M", "2w", "1e3s", "1..2s", "1h30", "5 s", "٣s"] {
            assert_eq!(parse(text), Err(DurationError::Malformed), "{text}");
        }
        assert_eq!(parse("365001d"), Err(DurationError::TooLong));
    }
}

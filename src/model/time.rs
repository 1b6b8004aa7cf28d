//! Times as a Lease holds them, and ages as kubectl prints them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::fmt::temporal::Pieces;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A reading of the local monotonic clock, or a span of it.
pub type Seconds = f64;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const MICROS: i64 = 1_000_000;

/// Microseconds since 1970. The API server accepts all of year 9999, and `jiff::Timestamp` does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    pub fn from_unix(seconds: i64, nanos: i32) -> Self {
        Self(
            seconds
                .saturating_mul(MICROS)
                .saturating_add(i64::from(nanos) / 1000),
        )
    }

    pub fn whole_seconds(self) -> Self {
        Self::from_unix(self.unix(), 0)
    }

    pub fn plus(self, seconds: i64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(MICROS)))
    }

    pub fn after(self, elapsed: Duration) -> Self {
        Self(self.0.saturating_add(elapsed.as_micros() as i64))
    }

    /// Compares whole seconds, which is all that the server's own times have.
    pub fn seconds_since(self, earlier: Self) -> i64 {
        self.unix() - earlier.unix()
    }

    /// `None` when `earlier` is later.
    pub fn duration_since(self, earlier: Self) -> Option<Duration> {
        u64::try_from(self.0.saturating_sub(earlier.0))
            .ok()
            .map(Duration::from_micros)
    }

    /// With the six digits that a Lease's spec requires.
    pub fn with_micros(self) -> String {
        format!("{:.6}Z", self.civil())
    }

    pub fn time_of_day(self) -> String {
        format!("{:.0}Z", self.civil().time())
    }

    fn unix(self) -> i64 {
        self.0.div_euclid(MICROS)
    }

    /// In UTC.
    pub fn civil(self) -> DateTime {
        EPOCH.saturating_add(SignedDuration::from_micros(self.0))
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl FromStr for Time {
    type Err = String;

    /// A time with no offset is UTC, as it is in YAML.
    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not a time such as 2026-01-31T12:00:00Z");
        let pieces = Pieces::parse(text).map_err(|_| invalid())?;
        let local = pieces
            .date()
            .to_datetime(pieces.time().ok_or_else(invalid)?)
            .duration_since(EPOCH);
        let offset = pieces
            .to_numeric_offset()
            .map_or(0, |offset| offset.seconds());
        Ok(Self(local.as_micros() as i64).plus(-i64::from(offset)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}Z", self.civil())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

pub fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.max(0).unsigned_abs())
}

/// An age as kubectl prints it: two units while the larger one is small, then one.
pub fn age(seconds: i64) -> String {
    const YEAR: i64 = 365 * DAY;
    let seconds = seconds.max(0);
    let (unit, smaller) = match seconds {
        _ if seconds < 2 * MINUTE => ((1, 's'), None),
        _ if seconds < 10 * MINUTE => ((MINUTE, 'm'), Some((1, 's'))),
        _ if seconds < 3 * HOUR => ((MINUTE, 'm'), None),
        _ if seconds < 8 * HOUR => ((HOUR, 'h'), Some((MINUTE, 'm'))),
        _ if seconds < 2 * DAY => ((HOUR, 'h'), None),
        _ if seconds < 8 * DAY => ((DAY, 'd'), Some((HOUR, 'h'))),
        _ if seconds < 2 * YEAR => ((DAY, 'd'), None),
        _ if seconds < 8 * YEAR => ((YEAR, 'y'), Some((DAY, 'd'))),
        _ => ((YEAR, 'y'), None),
    };
    let (whole, rest) = (seconds / unit.0, seconds % unit.0);
    match smaller {
        Some((size, letter)) if rest >= size => format!("{whole}{}{}{letter}", unit.1, rest / size),
        _ => format!("{whole}{}", unit.1),
    }
}

/// A wait, rounded up so that a countdown reaches zero only when it is over.
pub fn wait(duration: Duration) -> String {
    age(duration.as_secs_f64().ceil() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_time_that_the_server_accepts_reads_and_prints() {
        for (text, micros) in [
            ("0000-01-01T00:00:00.000000Z", "0000-01-01T00:00:00.000000Z"),
            ("9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59.999999Z"),
            ("1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500000Z"),
            ("2026-03-01T01:30:00+02:00", "2026-02-28T23:30:00.000000Z"),
            (
                "2026-03-01 01:30:00.123456789",
                "2026-03-01T01:30:00.123456Z",
            ),
        ] {
            let time: Time = text.parse().unwrap();
            assert_eq!(time.with_micros(), micros);
            assert_eq!(time.to_string(), format!("{}Z", &micros[..19]));
        }
        assert!("2026-03-01".parse::<Time>().is_err());
    }

    #[test]
    fn ages_read_as_kubectl_prints_them() {
        for (seconds, text) in [
            (-5, "0s"),
            (119, "119s"),
            (120, "2m"),
            (599, "9m59s"),
            (601, "10m"),
            (3 * HOUR - 1, "179m"),
            (3 * HOUR + 60, "3h1m"),
            (26 * HOUR, "26h"),
            (2 * DAY + HOUR, "2d1h"),
            (3 * DAY + 59, "3d"),
            (729 * DAY, "729d"),
            (731 * DAY, "2y1d"),
            (2026 * 365 * DAY, "2026y"),
        ] {
            assert_eq!(age(seconds), text);
        }
    }
}

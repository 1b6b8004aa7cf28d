//! A time as a log wrote it, and where it falls among the others.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

use crate::history::regex;

pub const MONTHS: &str = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";
/// Stands in for a missing year. A leap year, so that every day exists.
const SOME_YEAR: i16 = 2000;

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?-u) (?: [IWEF] (\d{{4}}) \x20 | ({MONTHS}) \x20+ (\d\d?) \x20 | (\d{{4}}[-/]\d\d[-/]\d\d) [T\x20] | ^ \[? )
          (\d\d:\d\d:\d\d (?:[.,]\d{{1,9}})?) (Z | [-+]\d\d:?\d\d)?
        | ^ (\d\.\d+e\+09) \s
        | ((?:{MONTHS}) \x20 \d\d?, \x20 \d{{4}} \x20 @ \x20 \d\d:\d\d:\d\d\.\d+)"
    ))
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TimeStyle {
    /// A time of day with no date, as Java's loggers write by default.
    Clock,
    Klog,
    Syslog,
    Dated(Option<Offset>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogTime {
    pub shown: String,
    /// In UTC when the log gives a zone.
    pub at: DateTime,
    pub has_fraction: bool,
    style: TimeStyle,
}

impl LogTime {
    /// The most telling time in `text`: each logger that a line passed through may have added one.
    pub fn best_in(text: &str) -> Option<Self> {
        TIME.captures_iter(text)
            .filter_map(|found| Self::parse(&found))
            .reduce(Self::or_better)
    }

    pub fn is_in(text: &str) -> bool {
        TIME.is_match(text)
    }

    pub fn whole_seconds(&self) -> DateTime {
        self.at
            .with()
            .subsec_nanosecond(0)
            .build()
            .unwrap_or(self.at)
    }

    pub fn has_date(&self) -> bool {
        self.style != TimeStyle::Clock
    }

    pub fn or_better(self, other: Self) -> Self {
        let worth = |time: &Self| (time.has_fraction, time.has_year());
        if worth(&other) > worth(&self) {
            other
        } else {
            self
        }
    }

    /// zap counts seconds, Kubernetes milliseconds, journald microseconds and Loki nanoseconds.
    /// Nobody reads any of them, so they are shown as a date.
    pub fn since_epoch(number: f64) -> Option<Self> {
        let microseconds = match number {
            ..1e11 => number * 1e6,
            ..1e14 => number * 1e3,
            ..1e17 => number,
            _ => number / 1e3,
        };
        let timestamp = Timestamp::from_microsecond(microseconds.round() as i64).ok()?;
        Some(Self {
            shown: format!("{timestamp:.6}"),
            at: Offset::UTC.to_datetime(timestamp),
            has_fraction: number >= 1e11 || number.fract() != 0.0,
            style: TimeStyle::Dated(Some(Offset::UTC)),
        })
    }

    fn parse(found: &Captures) -> Option<Self> {
        let group = |index| found.get(index).map(|group| group.as_str());
        if let Some(number) = group(7) {
            return Self::since_epoch(number.parse().ok()?);
        }
        if let Some(kibana) = group(8) {
            return Some(Self {
                shown: kibana.to_owned(),
                at: DateTime::strptime("%b %d, %Y @ %H:%M:%S%.f", kibana).ok()?,
                has_fraction: true,
                style: TimeStyle::Dated(None),
            });
        }
        let (date, style, shown) = if let Some(digits) = group(1) {
            let date = Date::new(
                SOME_YEAR,
                digits[..2].parse().ok()?,
                digits[2..].parse().ok()?,
            );
            (date, TimeStyle::Klog, &found[0][1..])
        } else if let Some(month) = group(2) {
            let month = MONTHS.split('|').position(|name| name == month)? as i8 + 1;
            (
                Date::new(SOME_YEAR, month, group(3)?.parse().ok()?),
                TimeStyle::Syslog,
                &found[0],
            )
        } else if let Some(date) = group(4) {
            (
                date.replace('/', "-").parse(),
                TimeStyle::Dated(group(6).and_then(offset)),
                &found[0],
            )
        } else {
            (Date::new(SOME_YEAR, 1, 1), TimeStyle::Clock, group(5)?)
        };
        let clock = group(5)?;
        let written = date.ok()?.to_datetime(clock.parse().ok()?);
        let at = written.checked_sub(style.ahead_of_utc()).ok()?;
        Some(Self {
            shown: shown.to_owned(),
            at,
            has_fraction: clock.contains(['.', ',']),
            style,
        })
    }

    pub fn has_year(&self) -> bool {
        matches!(self.style, TimeStyle::Dated(_))
    }

    /// Gives a time that has no year the last one that does not put it after `limit`.
    pub fn settle_before(&mut self, limit: DateTime) {
        if self.has_year() {
            return;
        }
        // Counting from the first of the month lets 29 February fall in any year.
        let first = self.at.first_of_month().start_of_day();
        let in_year = |year| {
            first
                .with()
                .year(year)
                .build()
                .ok()?
                .checked_add(self.at.duration_since(first))
                .ok()
        };
        let settled = [limit.year(), limit.year() - 1]
            .into_iter()
            .filter_map(in_year)
            .find(|at| *at <= limit);
        self.at = settled.unwrap_or(self.at);
    }

    /// An earlier time, written the way that this log writes them.
    pub fn earlier_by(&self, span: SignedDuration) -> Self {
        let at = self.at.saturating_sub(span);
        let written = at.saturating_add(self.style.ahead_of_utc());
        let shown = match self.style {
            TimeStyle::Clock => written.strftime("%H:%M:%S%.3f").to_string(),
            TimeStyle::Klog => written.strftime("%m%d %H:%M:%S%.6f").to_string(),
            TimeStyle::Syslog => written.strftime("%b %d %H:%M:%S%.3f").to_string(),
            TimeStyle::Dated(None) => format!("{written:.6}"),
            TimeStyle::Dated(Some(Offset::UTC)) => format!("{written:.6}Z"),
            TimeStyle::Dated(Some(offset)) => {
                let (sign, minutes) = (
                    if offset.is_negative() { '-' } else { '+' },
                    offset.seconds().abs() / 60,
                );
                format!("{written:.6}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
        };
        Self { shown, at, ..*self }
    }
}

impl TimeStyle {
    fn ahead_of_utc(self) -> SignedDuration {
        match self {
            Self::Dated(Some(offset)) => offset.duration_since(Offset::UTC),
            Self::Dated(None) | Self::Clock | Self::Klog | Self::Syslog => SignedDuration::ZERO,
        }
    }
}

fn offset(zone: &str) -> Option<Offset> {
    let number: i32 = if zone == "Z" {
        0
    } else {
        zone.replace(':', "").parse().ok()?
    };
    Offset::from_seconds(number / 100 * 3600 + number % 100 * 60).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_keeps_its_spelling_and_is_ordered_in_utc() {
        for (text, shown, at) in [
            (
                "E0229 10:00:01.250000 1 a.go:1]",
                "0229 10:00:01.250000",
                "2000-02-29T10:00:01.25",
            ),
            (
                "Mar  1 10:00:01 node unit[1]:",
                "Mar  1 10:00:01",
                "2000-03-01T10:00:01",
            ),
            (
                "Mar 01 10:00:02 node unit: I0301 10:00:01.5",
                "0301 10:00:01.5",
                "2000-03-01T10:00:01.5",
            ),
            (
                "2026-03-01T10:00:01.5Z I0301 12:00:01.4",
                "2026-03-01T10:00:01.5Z",
                "2026-03-01T10:00:01.5",
            ),
            (
                "time=2026-03-01T10:00:01-03:30",
                "2026-03-01T10:00:01-03:30",
                "2026-03-01T13:30:01",
            ),
            (
                "2026/03/01 10:00:01,125 INFO",
                "2026/03/01 10:00:01,125",
                "2026-03-01T10:00:01.125",
            ),
            (
                "1.7723592015e+09\tINFO",
                "2026-03-01T10:00:01.500000Z",
                "2026-03-01T10:00:01.5",
            ),
        ] {
            let time = LogTime::best_in(text).unwrap();
            assert_eq!(
                (time.shown.as_str(), time.at.to_string().as_str()),
                (shown, at)
            );
        }
    }

    #[test]
    fn an_impossible_time_is_no_time() {
        for text in [
            "E1399 10:00:01.0",
            "Feb 30 10:00:00",
            "2026-03-01T25:00:00Z",
            "9999-12-31T23:00:00-09:00",
        ] {
            assert_eq!(LogTime::best_in(text), None, "{text}");
        }
        assert_eq!(LogTime::since_epoch(1e300), None);
    }

    #[test]
    fn an_earlier_time_is_written_in_the_same_style() {
        for (text, earlier) in [
            ("I0301 10:00:01.250000", "0301 09:59:59.750000"),
            ("Mar 01 10:00:01", "Mar 01 09:59:59.500"),
            ("2026-03-01T10:00:01Z", "2026-03-01T09:59:59.500000Z"),
            (
                "2026-03-01T10:00:01+05:30",
                "2026-03-01T09:59:59.500000+05:30",
            ),
        ] {
            assert_eq!(
                LogTime::best_in(text)
                    .unwrap()
                    .earlier_by(SignedDuration::from_millis(1500))
                    .shown,
                earlier
            );
        }
    }
}

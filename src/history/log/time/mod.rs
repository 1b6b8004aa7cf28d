//! A time as a log wrote it, and where it falls among the others.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

use crate::history::regex;

pub const MONTHS: &str = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";
/// Stands in for a missing year. A leap year, so that every day exists.
const SOME_DAY: Date = date(2000, 1, 1);
/// A line's own time stands within this many bytes of its start.
const START_BYTES: usize = 64;
const LARGEST_OFFSET: SignedDuration = SignedDuration::from_hours(14);
/// A log service's time for a line is at most this far from the line's own.
const COLLECTION_DELAY: SignedDuration = SignedDuration::from_secs(2);

/// Every form of a date, with a space for its punctuation. Of two that fit one text, the first is the American one.
#[rustfmt::skip]
const DATES: [&str; 14] = [
    "%Y %m %d", "%m %d %Y", "%d %m %Y", "%m %d %y", "%d %m %y", "%y %m %d",
    "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%d %b %y", "%Y %b %d",
    "%b %d", "%m%d",
];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"];
/// The names of zones that have one meaning in logs, with their hours ahead of UTC.
#[rustfmt::skip]
const ZONES: [(&str, i8); 18] = [
    ("Z", 0), ("UTC", 0), ("GMT", 0), ("CET", 1), ("CEST", 2), ("EET", 2), ("EEST", 3), ("MSK", 3), ("JST", 9),
    ("KST", 9), ("AEST", 10), ("AEDT", 11), ("EDT", -4), ("EST", -5), ("MDT", -6), ("MST", -7), ("PDT", -7), ("PST", -8),
];
/// These are refused: CST is both China's time and Chicago's.
const OTHER_ZONES: &str = r"[A-CIGNS][SD]T | [AN][A-Z][SD]T | [CEW]AT | WET | HKT | SGT | BRT | ICT | WIB | Local
    | (?:Africa|America|Asia|Australia|Europe|Pacific)/\w+";

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let month = format!("(?:{MONTHS}) [a-z]*");
    let zones = ZONES.map(|(name, _)| name).join("|");
    regex(&format!(
        r"(?-u) (?: (?: [IWEF] (?<klog> \d{{4}} ) \x20
              | \b (?<date> \d{{1,4}} [-/.] \d\d? [-/.] \d{{1,4}} | {month} \.? \x20+ \d\d? (?: ,? \x20 \d{{4}} )?
                          | \d{{1,4}} [-/\x20] {month} [-/\x20] \d{{2,4}} ) (?: [T_:] | ,? \x20+ (?: (?:@|at|-) \x20 )? ) )
            (?<clock> \d\d? : \d\d (?: :\d\d (?:[.,]\d{{1,9}})? )? )
          | \b (?<bare_clock> \d\d? : \d\d : \d\d (?:[.,]\d{{1,9}})? ) )
          (?: (?u:\s)? (?<half> [AaPp] (?: [Mm]\b | \.[Mm]\. ) ) )?
          (?: \x20? (?: \(? (?:UTC|GMT) )? (?<offset> [-+] \d\d :? \d\d \b ) | (?: \x20 \(? (?:UTC|GMT) )? (?<hours> [-+] \d\d? \b )
            | \x20 (?<spaced_hours> [-+] [01]\d \b )
            | \x20? (?<zone> {zones} | {OTHER_ZONES} ) \b | (?<utc> Z ) )?
        | ^ (?<count> \d\.\d+e\+09 | [12]\d{{9}} \.\d+ ) \s"
    ))
});

/// A time that cannot be used, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BadTime {
    TwoDates(String),
    Zone(String),
    Unreadable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TimeStyle {
    /// A time of day with no date, as Java's loggers write by default.
    Clock,
    Klog,
    Syslog,
    Dated(Option<Offset>),
    /// How long before it was printed, as in kubectl's tables.
    Age(SignedDuration),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogTime {
    pub shown: String,
    /// In UTC when the log gives a zone.
    pub at: DateTime,
    pub has_fraction: bool,
    has_borrowed_year: bool,
    style: TimeStyle,
}

impl LogTime {
    /// Each logger that a line passed through may have added a time.
    pub fn all_in(text: &str) -> impl Iterator<Item = Result<Self, BadTime>> {
        TIME.captures_iter(text).map(|found| Self::parse(&found))
    }

    pub fn at_start_of(line: &str) -> Option<Self> {
        let start = &line[..line.floor_char_boundary(START_BYTES)];
        Self::all_in(start).flatten().reduce(Self::or_better)
    }

    /// `text` without the time that it starts with.
    pub fn strip_from(text: &str) -> &str {
        match TIME.find(text).filter(|time| time.start() <= 1) {
            Some(time) => text[time.end()..].trim_start_matches([']', ' ', '\t']),
            None => text,
        }
    }

    /// The value of a field that should be a time.
    pub fn of_field(text: &str) -> Result<Self, BadTime> {
        let unreadable = || BadTime::Unreadable(text.to_owned());
        // A spreadsheet rounds a count to a few digits, and writes it with an E.
        match text.parse().ok().filter(|_| !text.contains('E')) {
            Some(count) => Self::since_epoch(count).ok_or_else(unreadable),
            None => Self::all_in(text).next().ok_or_else(unreadable)?,
        }
    }

    pub fn of_age(text: &str) -> Option<Self> {
        let age = SignedDuration::try_from(humantime::parse_duration(text).ok()?).ok()?;
        Some(Self {
            shown: format!("{text} ago"),
            at: DateTime::from(SOME_DAY).checked_sub(age).ok()?,
            has_fraction: false,
            has_borrowed_year: false,
            style: TimeStyle::Age(age),
        })
    }

    pub fn is_age(&self) -> bool {
        matches!(self.style, TimeStyle::Age(_))
    }

    pub fn settle_age(&mut self, printed: DateTime) {
        if let TimeStyle::Age(age) = self.style {
            self.at = printed.saturating_sub(age);
        }
    }

    pub fn zone(&self) -> Option<Offset> {
        match self.style {
            TimeStyle::Dated(zone) => zone,
            _ => None,
        }
    }

    /// Puts a time that has no zone in the one that its program uses elsewhere.
    pub fn assume_zone(&mut self, zone: Offset) {
        if self.zone().is_none() && !self.is_age() {
            self.at = self.at.saturating_sub(zone.duration_since(Offset::UTC));
        }
    }

    /// `None` if it has no date.
    pub fn instant(&self) -> Option<crate::model::time::Time> {
        let timestamp = Offset::UTC.to_timestamp(self.at).ok()?;
        self.has_date().then(|| timestamp.into())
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

    /// Whether this has a zone, and `other` is the same moment without one.
    pub fn gives_zone_to(&self, other: &Self) -> bool {
        let mut other = other.clone();
        other.settle_before(self.at.saturating_add(LARGEST_OFFSET));
        let apart = other.at.duration_since(self.at);
        let is_same = apart.abs() <= LARGEST_OFFSET && beyond_zone(apart).abs() <= COLLECTION_DELAY;
        self.zone().is_some() && other.zone().is_none() && is_same
    }

    /// Combines two times of one line.
    pub fn or_better(self, other: Self) -> Self {
        let worth = |time: &Self| {
            (
                time.has_date(),
                time.has_fraction,
                time.zone().is_some(),
                time.has_year(),
            )
        };
        let (best, rest) = if worth(&other) > worth(&self) {
            (other, self)
        } else {
            (self, other)
        };
        if best.zone().is_some() || rest.zone().is_none() {
            return best;
        }
        // The coarser time has the zone.
        Self {
            at: rest
                .at
                .saturating_add(beyond_zone(best.at.duration_since(rest.at))),
            style: rest.style,
            ..best
        }
    }

    /// zap counts seconds, Kubernetes milliseconds, journald microseconds and Loki nanoseconds.
    /// Nobody reads any of them, so they are shown as a date.
    fn since_epoch(number: f64) -> Option<Self> {
        let microseconds = match number {
            _ if number < 1e8 || number.is_nan() => return None,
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
            has_borrowed_year: false,
            style: TimeStyle::Dated(Some(Offset::UTC)),
        })
    }

    fn parse(found: &Captures) -> Result<Self, BadTime> {
        let group = |name| found.name(name).map(|group| group.as_str());
        let shown = &found[0][usize::from(group("klog").is_some())..];
        let unreadable = || BadTime::Unreadable(shown.to_owned());
        if let Some(count) = group("count") {
            return Self::of_field(count);
        }
        let digits = group("clock").or(group("bare_clock")).unwrap_or_default();
        let half = group("half").unwrap_or_default();
        let clock = digits.replace(',', ".") + &half.replace('.', "");
        let mut clocks = CLOCKS.iter().map(|format| Time::strptime(format, &clock));
        let clock = clocks.find_map(Result::ok).ok_or_else(unreadable)?;

        let (day, has_year) = match group("date").or(group("klog")) {
            None => (SOME_DAY, false),
            Some(text) => match dates(text)[..] {
                [] => return Err(unreadable()),
                [only] => only,
                // Only American English writes slashes and AM or PM in capitals, and it never writes dots.
                [american, ..] if text.contains('/') && matches!(half, "AM" | "PM") => american,
                [_, day_first, ..] if text.contains('.') => day_first,
                _ => return Err(BadTime::TwoDates(shown.to_owned())),
            },
        };
        let zone = match (
            group("offset").or(group("hours")).or(group("spaced_hours")),
            group("zone").or(group("utc")),
        ) {
            (Some(text), _) => Some(offset(text).ok_or_else(unreadable)?),
            (None, Some(name)) => match ZONES.iter().find(|(known, _)| *known == name) {
                Some((_, hours)) => Some(Offset::constant(*hours)),
                None => return Err(BadTime::Zone(shown.to_owned())),
            },
            (None, None) => None,
        };
        let style = match (group("klog"), group("date")) {
            _ if has_year => TimeStyle::Dated(zone),
            (Some(_), _) => TimeStyle::Klog,
            (None, Some(_)) => TimeStyle::Syslog,
            (None, None) => TimeStyle::Clock,
        };
        let ahead = zone.unwrap_or(Offset::UTC).duration_since(Offset::UTC);
        Ok(Self {
            shown: shown.to_owned(),
            at: day
                .to_datetime(clock)
                .checked_sub(ahead)
                .map_err(|_| unreadable())?,
            has_fraction: digits.contains(['.', ',']),
            has_borrowed_year: false,
            style,
        })
    }

    pub fn has_year(&self) -> bool {
        self.has_borrowed_year || matches!(self.style, TimeStyle::Dated(_) | TimeStyle::Age(_))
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

    /// Gives a time that has no year the one that puts it nearest to `dated`, which is from the same log.
    pub fn take_year_from(&mut self, dated: DateTime) {
        if self.has_date() && !self.has_year() {
            self.settle_before(dated.saturating_add(SignedDuration::from_hours(183 * 24)));
            self.has_borrowed_year = true;
        }
    }

    /// An earlier time, written the way that this log writes them.
    pub fn earlier_by(&self, span: SignedDuration) -> Self {
        let at = self.at.saturating_sub(span);
        let shown = match self.style {
            TimeStyle::Clock => at.strftime("%H:%M:%S%.3f").to_string(),
            TimeStyle::Klog => at.strftime("%m%d %H:%M:%S%.6f").to_string(),
            TimeStyle::Syslog => at.strftime("%b %d %H:%M:%S%.3f").to_string(),
            TimeStyle::Dated(None) | TimeStyle::Age(_) => format!("{at:.6}"),
            TimeStyle::Dated(Some(Offset::UTC)) => format!("{at:.6}Z"),
            TimeStyle::Dated(Some(zone)) => {
                let instant = Offset::UTC.to_timestamp(at).unwrap_or_default();
                format!("{:.6}", instant.display_with_offset(zone))
            }
        };
        Self { shown, at, ..*self }
    }
}

/// Zones differ by quarters of an hour, so the rest of a difference between two times is real.
fn beyond_zone(difference: SignedDuration) -> SignedDuration {
    const QUARTER: i128 = 15 * 60 * 1_000_000_000;
    let real = (difference.as_nanos() + QUARTER / 2).rem_euclid(QUARTER) - QUARTER / 2;
    SignedDuration::from_nanos(real as i64)
}

/// Each day that `text` can mean, and whether it has a year.
fn dates(text: &str) -> Vec<(Date, bool)> {
    let words = text.split(['-', '/', '.', ',', ' ']);
    let text = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    let read = |format: &&str| {
        let parts = BrokenDownTime::parse(format, &text).ok()?;
        let day = Date::new(
            parts.year().unwrap_or(SOME_DAY.year()),
            parts.month()?,
            parts.day()?,
        )
        .ok()?;
        (day.year() >= 1970).then_some((day, parts.year().is_some()))
    };
    // A date with one separator is a month and a day, and its digits must not be split another way.
    let has_shape = |format: &&&str| format.matches(' ').count() == text.matches(' ').count();
    let mut days: Vec<_> = DATES.iter().filter(has_shape).filter_map(read).collect();
    days.dedup();
    days
}

/// `+05:30`, `-0800` or `+1`.
fn offset(text: &str) -> Option<Offset> {
    let (sign, digits) = text.split_at(1);
    let text = match digits.len() {
        1 | 2 => format!("{sign}{digits:0>2}00"),
        _ => text.replace(':', ""),
    };
    BrokenDownTime::parse("%z", text).ok()?.offset()
}

#[cfg(test)]
mod tests;

//! Puts together a line that a terminal or a mail program wrapped.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::continuation;
use crate::history::log::record::{self, Record};
use crate::history::log::statement::{self, Subject};
use crate::history::log::time::LogTime;
use crate::history::log::wording;
use crate::history::regex;

/// Nothing wraps at fewer or at more columns than these.
const NARROWEST_WRAP: usize = 60;
const WIDEST_WRAP: usize = 1000;
const MOST_PIECES: usize = 12;

/// The end of a Lease's name, and what client-go puts after a name.
static REST_OF_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^ [a-z0-9./-]+ (?: (?:\.\.\.)? \s* $ | :\x20(?:context|timed|failed|Get|Put) )"#)
});

/// `line` with those of the `following` lines that belong to it, and how many those are.
pub fn rejoin<'a, 'b>(
    line: &'a str,
    following: impl Iterator<Item = Cow<'b, str>>,
) -> (Cow<'a, str>, usize) {
    let mut following = following.take(MOST_PIECES).peekable();
    let Some(next) = following.peek() else {
        return (line.into(), 0);
    };
    if !(NARROWEST_WRAP..=WIDEST_WRAP).contains(&line.len())
        || !continues(next)
        || !starts_record(line)
    {
        return (line.into(), 0);
    }
    let pieces: Vec<Cow<str>> = following.take_while(|piece| continues(piece)).collect();
    let (mut best, mut best_score) = ((Cow::Borrowed(line), 0), completeness(line));
    let splits_name = line.ends_with(|c: char| c.is_ascii_alphanumeric() || "./-".contains(c))
        && REST_OF_NAME.is_match(&pieces[0]);
    // A terminal wraps anywhere. A mail program wraps at a space, which it drops.
    for seam in ["", " "] {
        let mut joined = line.to_owned();
        for (index, piece) in pieces.iter().enumerate() {
            joined = format!("{joined}{seam}{piece}");
            let score = completeness(&joined);
            let is_whole_name = splits_name && seam.is_empty() && index == 0;
            let follows_full_row = seam.is_empty()
                && index > 0
                && best.1 == index
                && pieces[index - 1].len() == line.len();
            if score > best_score || (score == best_score && (is_whole_name || follows_full_row)) {
                (best, best_score) = ((joined.clone().into(), index + 1), score);
            }
        }
    }
    best
}

fn starts_record(line: &str) -> bool {
    line.starts_with("[pod/") || line.starts_with("{\"") || LogTime::at_start_of(line).is_some()
}

fn continues(line: &str) -> bool {
    !line.trim().is_empty()
        && !starts_record(line)
        && !continuation::is_part_of_trace(line)
        && wording::find(line.as_bytes()).is_none()
}

/// Higher for a line that has a known phrase, names its Lease, and closes its quotes.
fn completeness(line: &str) -> usize {
    let mut naming = 0;
    record::parse(line, &mut |record| {
        let Record::Log(record) = record else {
            return;
        };
        naming = match statement::read(&record, &LeaseRef::default())
            .map(|statement| statement.subject)
        {
            Some(Subject::Lease(lease)) if lease.is_complete() => 3,
            Some(Subject::Lease(lease)) if lease.name.is_some() => 2,
            Some(_) => 1,
            None => 0,
        };
    });
    let quotes = line.matches('"').count() - line.matches("\\\"").count();
    let closes_quotes = quotes.is_multiple_of(2);
    if naming == 0 {
        0
    } else {
        2 * naming + usize::from(closes_quotes)
    }
}

//! An error that continues on the next lines, as a Java, .NET or Python exception does, belongs to its first line.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex::Regex;

use crate::history::log::record::LogRecord;
use crate::history::log::time::LogTime;
use crate::history::log::{general, wording};
use crate::history::regex;

/// A stack trace is written at once.
const SAME_WRITE: SignedDuration = SignedDuration::from_secs(1);
const MOST_LINES: usize = 400;
/// The last of several exceptions is the cause, so the first must leave room for it.
const LONGEST_EXCEPTION: usize = 600;

/// The line that names an exception, or a link in the chain of an error in Rust.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?-u) ^ \s* (?: Cause (?:d\x20by)? : \s* | --->\x20 )?
          ( [\w.$]* (?:Exception|Error|Timeout) (?: \x20 [(\[] [\w-]+ [)\]] )? (?: : | \s* $ )
          | \d:\x20 | Reason:\x20 | HTTP\x20response\x20body: )",
    )
});
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^ \s* (?: at\x20 | File\x20" | raise\x20 | Caused\x20by: \s* $ )"#));
static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?-u) \b (?: DEBUG|INFO|WARN|WARNING|ERROR|FATAL | (?:dbug|info|warn|fail|crit): ) ")
});

pub struct OpenRecord {
    pub record: LogRecord,
    lines: usize,
}

impl OpenRecord {
    pub fn new(record: LogRecord) -> Self {
        Self { record, lines: 0 }
    }

    /// Whether `next` is a part of this record. Of a stack trace, only the exceptions are kept.
    pub fn takes(&mut self, next: &LogRecord) -> bool {
        let is_later = match (&self.record.time, &next.time) {
            (Some(first), Some(next)) => next.at.duration_since(first.at).abs() > SAME_WRITE,
            _ => false,
        };
        self.lines += 1;
        if is_later
            || self.lines > MOST_LINES
            || next.has_logger
            || next.source != self.record.source
        {
            return false;
        }
        let text = &next.message;
        // A Go program prints its last error as `Error: leader election lost`.
        if text.starts_with("Error:") && wording::find(text.as_bytes()).is_some() {
            return false;
        }
        match exception(text) {
            Some(exception) => self.record.exceptions.push(exception.to_owned()),
            None if FRAME.is_match(text) => {}
            None => return !LEVEL.is_match(text) && !wording::may_matter(text.as_bytes()),
        }
        true
    }
}

pub fn may_continue(record: &LogRecord) -> bool {
    let text = record.message.as_bytes();
    general::tells_of_failure(&record.message) && wording::may_matter(text)
}

/// The first line of `text`, and the exceptions under it.
pub fn without_frames(text: &str) -> impl Iterator<Item = &str> {
    let mut lines = text.trim().lines();
    lines.next().into_iter().chain(lines.filter_map(exception))
}

/// Where only a continuation is about a Lease, its time is that of the line above.
pub fn take_time(record: &mut LogRecord, line: &str, previous: &[u8]) {
    if record.time.is_none() && (line.starts_with([' ', '\t']) || exception(line).is_some()) {
        let previous = String::from_utf8_lossy(previous);
        record.time = LogTime::at_start_of(&previous);
    }
}

pub fn is_part_of_trace(line: &str) -> bool {
    exception(line).is_some() || FRAME.is_match(line)
}

fn exception(line: &str) -> Option<&str> {
    let text = line[EXCEPTION.captures(line)?.get(1)?.start()..].trim_end();
    Some(&text[..text.floor_char_boundary(LONGEST_EXCEPTION)])
}

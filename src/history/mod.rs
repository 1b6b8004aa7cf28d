//! What logs say about Leases. Data flows one way: input, lines, records, events, the timeline.

pub mod cause;
pub mod event;

mod lines;
pub mod log;
mod record;
pub mod time;
pub mod timeline;
mod trace;
mod wording;

use regex::Regex;

/// Whitespace in `pattern` is ignored, so a space is written `\s` or `\x20`.
fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?x){pattern}")).expect("the pattern is a constant")
}

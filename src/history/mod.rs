//! What happened to Leases in the past.
//!
//! Input is split into entries (`split`), and each says whether it is from a log, an audit log or a watch (`reader`).
//! Logs become events (`log`), which merge into a timeline (`timeline`) with a cause for each loss (`cause`).
//! That timeline, audit logs, Events and saved watches become sightings, and those become leaders.

mod audit;
pub mod cause;
mod fields;
pub mod leaders;
pub mod lease_ref;
pub mod log;
pub mod reader;
mod split;
pub mod timeline;
pub mod words;

use regex::Regex;

/// Whitespace in `pattern` is ignored, so a space is written `\s` or `\x20`.
fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?x){pattern}")).expect("the pattern is a constant")
}

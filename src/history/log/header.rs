//! The prefixes and headers that runtimes, journald and loggers put before a message.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use crate::history::log::source::LogSource;
use crate::history::log::time::MONTHS;
use crate::history::regex;

const POD: &str = r"\[ pod/ ([\w.-]+) (?: / ([\w.-]+) )? \]";
const UNIT: &str = r"\x20 ([\w.-]+) \x20 ([\w.@/-]+) (?:\[\d+\])? :";

/// The run of prefixes and headers that stands before a message.
fn header_pattern() -> String {
    let (clock, zone) = (r"\d\d:\d\d:\d\d", r"(?:Z|[-+]\d\d:?\d\d)");
    let dated = format!(r"\d{{4}}-\d\d-\d\dT{clock}");
    // After a single space, `error` is the first word of the message.
    let level = r"(?: \x20 (?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)
        | (?:\t|\x20\x20) [\t\x20]* (?i:debug|info|warn|warning|error|fatal) ) [\t\x20]";
    format!(
        r#"(?: (?: {POD}
            | (?: (?:{MONTHS}) \x20+ \d\d? \x20 {clock} (?:\.\d+)? | {dated} (?:\.\d+)? [-+]\d\d:?\d\d ) {UNIT} \x20
            | (?: {dated} (?:\.\d+)? {zone} | \d\.\d+e\+09 ) {level}
            | {dated} \.\d+ {zone} \x20 (?:std(?:out|err) \x20 [FP] \x20)?
            | [IWEF]\d{{4}} \x20 {clock} \.\d+ \s+ \d+ \x20 [\w./@-]+ : \d+ \]
            | (?:level=\w+ \x20)? (?:time|ts) = "? {dated} (?:\.\d+)? {zone} "?
            | level=\w+ \x20 msg=
        ) [\t\x20]* )+"#
    )
}

pub static HEADER: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!("(?-u) ^ {}", header_pattern())));
static START: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let json = r#"\{" (?:ts|time|@?timestamp|level|severity|log|msg|message) ":"#;
    bytes::Regex::new(&format!("(?x-u) {} (?:{json})? | {json}", header_pattern()))
        .expect("a constant")
});
pub static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?-u) {POD} | \d\d:\d\d:\d\d [-+:.\d]* {UNIT} \x20"
    ))
});

/// A header that a program's logger wrote, and not only the runtime that collects its lines.
pub static LOGGER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?-u) (?<klog>[IWEF])\d{4}\x20 [\x20-\x5c]* \x20 (?<caller>[\w./@-]+) : \d+ \] | (?i: debug|info|warn|error|fatal ) [\t\x20]* $ | level=",
    )
});

/// A header that opens a quoted value is a part of the record that quotes it.
pub fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    START
        .find_iter(text)
        .map(|found| found.start())
        .filter(|&at| !matches!(text[..at], [b'"'] | [.., b'=' | b':', b'"']))
}

pub fn source(header: &str) -> Option<LogSource> {
    let found = SOURCE.captures(header)?;
    let group = |index| found.get(index).map(|group| group.as_str());
    Some(match group(1) {
        Some(pod) => LogSource::of_pod(pod, group(2)),
        None => LogSource::Unit {
            host: group(3)?.to_owned(),
            unit: group(4)?.to_owned(),
        },
    })
}

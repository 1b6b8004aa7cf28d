//! Takes a line apart: who wrote it, when, the message and its fields, whatever the logger.
//!
//! A line holds several records when it was pasted somewhere that dropped its line breaks.

use std::sync::LazyLock;

use regex::{Regex, bytes};
use serde_json::Deserializer;

use crate::history::exports::{MESSAGE_KEYS, Object, ends_with_key, flatten};
use crate::history::log::source::LogSource;
use crate::history::log::time::{LogTime, MONTHS};
use crate::history::log::wording;
use crate::history::regex;

/// A runtime's JSON around a logger's logfmt around klog.
const DEEPEST_WRAPPING: usize = 3;
const TIME_KEYS: [&str; 8] = [
    "ts",
    "time",
    "timestamp",
    "@timestamp",
    "_time",
    "date",
    "TimeGenerated",
    "__REALTIME_TIMESTAMP",
];
/// Not plain `pod`, which in a controller's own fields is the Pod that it was working on.
const POD_KEYS: [&str; 8] = [
    "pod_name",
    "PodName",
    "Pod Name",
    "kubernetes.pod.name",
    "k8s.pod.name",
    "labels.pod",
    "stream.pod",
    "fields.pod",
];
const STREAM_KEYS: [&str; 2] = ["logStreamName", "@logStream"];

const POD: &str = r"\[ pod/ ([\w.-]+) (?: / ([\w.-]+) )? \]";
const UNIT: &str = r"\x20 ([\w.-]+) \x20 ([\w.@/-]+) (?:\[\d+\])? :";

/// The run of prefixes and headers that stands before a message.
fn header_pattern() -> String {
    let (clock, zone) = (r"\d\d:\d\d:\d\d", r"(?:Z|[-+]\d\d:?\d\d)");
    let dated = format!(r"\d{{4}}-\d\d-\d\dT{clock}");
    let level = r"[\t\x20]+ (?i:debug|info|warn|warning|error|fatal) [\t\x20]";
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

static HEADER: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?-u) ^ {}", header_pattern())));
static START: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let json = r#"\{" (?:ts|time|@?timestamp|level|severity|log|msg|message) ":"#;
    bytes::Regex::new(&format!("(?x-u) {} (?:{json})? | {json}", header_pattern()))
        .expect("a constant")
});
static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?-u) {POD} | \d\d:\d\d:\d\d [-+:.\d]* {UNIT} \x20"
    ))
});
static PAIR: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"[A-Za-z_][A-Za-z0-9_.-]* = (?: "(?:[^"\\]|\\.)*"? | [^\x20\t]* )"#));

#[derive(Clone, Debug, Default)]
pub struct LogRecord {
    /// The Pod or unit that a prefix names. One file may hold the logs of many.
    pub source: Option<LogSource>,
    pub time: Option<LogTime>,
    pub message: String,
    fields: Vec<(String, String)>,
}

impl LogRecord {
    /// The value of the first of `keys` that the record has.
    pub fn field(&self, keys: &[&str]) -> Option<&str> {
        let value = |key: &&str| {
            let mut fields = self.fields.iter();
            fields.find(|(path, value)| !value.is_empty() && ends_with_key(path, key))
        };
        keys.iter().find_map(value).map(|(_, value)| value.as_str())
    }

    /// The program that a log service's fields name.
    fn source_in_fields(&self) -> Option<LogSource> {
        let plain = |keys: &[&str]| {
            self.field(keys)
                .map(|value| value.trim_matches('"').to_owned())
        };
        if let Some(pod) = plain(&POD_KEYS) {
            return Some(LogSource::of_pod(&pod, None));
        }
        let unit = plain(&["SYSLOG_IDENTIFIER", "Service"]);
        if let (Some(host), Some(unit)) = (plain(&["_HOSTNAME", "Host"]), unit) {
            return Some(LogSource::Unit { host, unit });
        }
        plain(&STREAM_KEYS).map(LogSource::Named)
    }

    fn take_fields(&mut self, object: Object) {
        self.fields = flatten(object);
        self.message = self.field(&MESSAGE_KEYS).unwrap_or_default().to_owned();
        self.source = self.source.take().or_else(|| self.source_in_fields());
    }

    fn also_at(&mut self, time: Option<LogTime>) {
        self.time = self
            .time
            .take()
            .into_iter()
            .chain(time)
            .reduce(LogTime::or_better);
    }
}

/// Calls `found` with each record of `line` that may be about a Lease.
pub fn parse(line: &str, found: &mut dyn FnMut(LogRecord)) {
    parse_within(line, &LogRecord::default(), DEEPEST_WRAPPING, found);
}

/// The same for an entry of an export.
pub fn parse_entry(entry: Object, found: &mut dyn FnMut(LogRecord)) {
    let mut record = LogRecord::default();
    record.take_fields(entry);
    let has_phrase = |(_, value): &(String, String)| wording::find(value.as_bytes()).is_some();
    if record.fields.iter().any(has_phrase) {
        unwrap(record, DEEPEST_WRAPPING, found);
    }
}

/// Where the last record that starts in `text` does so.
pub fn last_start(text: &[u8]) -> Option<usize> {
    starts(text).last()
}

/// A header that opens a quoted value is a part of the record that quotes it.
fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    START
        .find_iter(text)
        .map(|found| found.start())
        .filter(|&at| !matches!(text[..at], [b'"'] | [.., b'=' | b':', b'"']))
}

fn parse_within(
    line: &str,
    wrapper: &LogRecord,
    wrappings: usize,
    found: &mut dyn FnMut(LogRecord),
) {
    let (mut rest, mut named_by, mut previous_header) = (line.trim(), "", "");
    while !rest.is_empty() {
        let (header, after) = rest.split_at(HEADER.find(rest).map_or(0, |header| header.end()));
        let object = json_object(after);
        let length = match &object {
            Some((_, length)) => *length,
            None => starts(after.as_bytes())
                .find(|at| header.len() + at > 0)
                .unwrap_or(after.len()),
        };
        let whole = &rest[..header.len() + length];
        rest = rest[whole.len()..].trim_start();
        if SOURCE.is_match(header) {
            named_by = header;
        }
        let Some(phrase) = wording::find(whole.as_bytes()) else {
            previous_header = header;
            continue;
        };
        let source = source(named_by).or_else(|| wrapper.source.clone());
        let mut record = LogRecord {
            source,
            time: wrapper.time.clone(),
            ..LogRecord::default()
        };
        match object {
            Some((object, _)) => {
                record.also_at(LogTime::best_in(header));
                record.take_fields(object);
            }
            None => {
                record.also_at(LogTime::best_in(&whole[..phrase]));
                (record.message, record.fields) = message_and_fields(whole, header.len(), phrase);
            }
        }
        record.time = record.time.or_else(|| time_in_fields(&record.fields));
        record.time = record.time.or_else(|| LogTime::best_in(previous_header));
        unwrap(record, wrappings, found);
    }
}

fn time_in_fields(fields: &[(String, String)]) -> Option<LogTime> {
    let named = |key: &&str| fields.iter().find(|(path, _)| ends_with_key(path, key));
    let mut values = TIME_KEYS.iter().filter_map(named);
    values.find_map(|(_, text)| match text.parse() {
        Ok(number) => LogTime::since_epoch(number),
        Err(_) => LogTime::best_in(text),
    })
}

/// Passes on the record or, if its message is another logger's line, the records in that.
fn unwrap(mut record: LogRecord, wrappings: usize, found: &mut dyn FnMut(LogRecord)) {
    record.also_at(time_in_fields(&record.fields));
    let message = &record.message;
    // Cloud Logging takes klog's header off, which leaves a structured message starting with a quote.
    let is_line =
        HEADER.is_match(message) || message.starts_with("{\"") || message.starts_with('"');
    if is_line && wrappings > 0 {
        parse_within(message, &record, wrappings - 1, found);
    } else {
        found(record);
    }
}

fn source(header: &str) -> Option<LogSource> {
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

/// The object that `text` starts with, and its length.
fn json_object(text: &str) -> Option<(Object, usize)> {
    if !text.starts_with('{') {
        return None;
    }
    let mut objects = Deserializer::from_str(text).into_iter();
    Some((objects.next()?.ok()?, objects.byte_offset()))
}

fn message_and_fields(
    whole: &str,
    header: usize,
    phrase: usize,
) -> (String, Vec<(String, String)>) {
    let body = whole[header..].trim_end();
    if whole[..phrase].contains("msg=") {
        let fields = pairs(whole);
        if let Some((_, message)) = fields.iter().find(|(key, _)| key == "msg") {
            return (message.clone(), fields);
        }
    }
    let structured = |text| {
        let (message, rest) = unquote(text);
        (message, pairs(rest))
    };
    if body.starts_with('"') {
        structured(body)
    } else if let Some((at, object)) = body
        .find("{\"")
        .and_then(|at| Some((at, json_object(&body[at..])?.0)))
    {
        // zap's console form: the message, then its fields as JSON.
        (body[..at].trim_end().to_owned(), flatten(object))
    } else if whole[..phrase].ends_with(" \"") {
        // Structured klog whose header was cut short.
        structured(&whole[phrase - 1..])
    } else {
        (body.to_owned(), Vec::new())
    }
}

fn pairs(text: &str) -> Vec<(String, String)> {
    let value = |text: &str| {
        if text.starts_with('"') {
            unquote(text).0
        } else {
            text.to_owned()
        }
    };
    let pairs = PAIR
        .find_iter(text)
        .filter_map(|pair| pair.as_str().split_once('='));
    pairs
        .map(|(key, text)| (key.to_owned(), value(text)))
        .collect()
}

/// The Go string that `text` starts with, even if its end was cut off, and what follows it.
fn unquote(text: &str) -> (String, &str) {
    let mut string = String::new();
    let mut characters = text[1..].chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => match characters.next() {
                Some('n' | 'r' | 't') => string.push(' '),
                Some(plain @ ('"' | '\\')) => string.push(plain),
                other => string.extend(['\\'].into_iter().chain(other)),
            },
            _ => string.push(character),
        }
    }
    (string, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record as `source|time|message|error`.
    fn records(line: &str) -> Vec<String> {
        let mut records = Vec::new();
        parse(line, &mut |record| {
            let time = record.time.as_ref().map_or("", |time| &time.shown);
            let error = record.field(&["err", "error"]).unwrap_or_default();
            records.push(format!(
                "{}|{time}|{}|{error}",
                record
                    .source
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
                record.message
            ));
        });
        records
    }

    #[test]
    fn every_logger_gives_up_its_source_time_message_and_fields() {
        for (line, expected) in [
            ("@", "||@|"),
            (
                "E0301 10:00:00.5   1 a.go:1] @: \"x\"",
                "|0301 10:00:00.5|@: \"x\"|",
            ),
            (
                r#"E0301 10:00:00.5 1 a.go:1] "@" err="Get \"u\": EOF" a=1"#,
                "|0301 10:00:00.5|@|Get \"u\": EOF",
            ),
            (r#"a.go:1] "@" err="cut o"#, "||@|cut o"),
            (
                "[pod/a-1/c] 2026-03-01T10:00:00.1Z E0301 10:00:00.5 1 a.go:1] @",
                "pod/a-1/c|2026-03-01T10:00:00.1Z|@|",
            ),
            (
                "2026-03-01T10:00:00.1+01:00 stderr F @",
                "|2026-03-01T10:00:00.1+01:00|@|",
            ),
            (
                r#"Mar 01 10:00:00 n1 op[7]: level=info msg="@" error=EOF"#,
                "n1 op|Mar 01 10:00:00|@|EOF",
            ),
            (
                "2026-03-01T10:00:00+0100 n1 op[7]: @",
                "n1 op|2026-03-01T10:00:00+0100|@|",
            ),
            (
                r#"level=info ts=2026-03-01T10:00:00Z caller=a.go:1 msg="@""#,
                "|2026-03-01T10:00:00Z|@|",
            ),
            (
                r#"{"ts":1772359200500.0,"msg":"@","err":"EOF"}"#,
                "|2026-03-01T10:00:00.500000Z|@|EOF",
            ),
            (
                r#"[pod/a/c] {"error":"@","ts":"2026-03-01T10:00:00Z"}"#,
                "pod/a/c|2026-03-01T10:00:00Z||@",
            ),
            (
                "2026-03-01T10:00:00Z\tERROR\tfailed\t{\"error\": \"@\"}",
                "|2026-03-01T10:00:00Z|failed|@",
            ),
            (
                r#"{"log":"E0301 10:00:00.5 1 a.go:1] \"@\" err=\"EOF\"\n","time":"2026-03-01T10:00:00.6Z"}"#,
                "|2026-03-01T10:00:00.6Z|@|EOF",
            ),
            (
                r#"level=info msg="E0301 10:00:00.5 1 a.go:1] @" a=b"#,
                "|0301 10:00:00.5|@|",
            ),
            (
                "@: time 2026-03-01T10:00:00Z is after",
                "||@: time 2026-03-01T10:00:00Z is after|",
            ),
        ] {
            let filled = |text: &str| text.replace('@', "Failed to update lock");
            assert_eq!(records(&filled(line)), [filled(expected)], "{line}");
        }
    }
}

//! Says what an entry is and, for a log's, who wrote it, when, the message and its fields, whatever the logger.
//!
//! A line holds several records when it was pasted somewhere that dropped its line breaks.

use std::sync::LazyLock;

use regex::Regex;

use crate::history::audit::request;
use crate::history::fields::{
    MESSAGE_KEYS, Object, embedded_object, ends_with_key, flatten, json_object, pairs, unquote,
};
use crate::history::leaders::from_watch::SavedWatchLine;
use crate::history::log::header::{HEADER, LOGGER, SOURCE, source, starts};
use crate::history::log::source::LogSource;
use crate::history::log::time::{BadTime, LogTime};
use crate::history::log::{continuation, saved_line, wording};
use crate::history::regex;

/// A line's own time stands within this many bytes of its start.
const LONGEST_HEADER: usize = 64;
/// A shorter text with no logger's header may be what a log service put before the record that follows it.
const LONGEST_PREFIX: usize = 400;
/// A line that has lost its line breaks is not searched to its end for each of its records.
const LONGEST_SEARCH: usize = 4096;
/// A runtime's JSON around a logger's logfmt around klog.
const DEEPEST_WRAPPING: usize = 4;
#[rustfmt::skip]
const TIME_KEYS: [&str; 14] = [
    "ts", "tsNs", "time", "timestamp", "@timestamp", "@t", "asctime", "timeMillis", "TimeGenerated", "__REALTIME_TIMESTAMP",
    "timeUnixNano", "lastTimestamp", "_time", "date",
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
#[rustfmt::skip]
const ERROR_KEYS: [&str; 10] = [
    "err", "error", "err.message", "error.message", "exception", "exception.message", "stack_trace", "exc_info", "@x",
    "thrown.message",
];
const STREAM_KEYS: [&str; 2] = ["logStreamName", "@logStream"];

static COLOUR: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b \[ [0-9;]* m"));
/// What is left of an audit entry or a watch's event that is not whole.
static BROKEN_ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"^ [^\x20]{0,2} \x20? " (?: .* (?:auditID|protoPayload|"verb) | requestURI | resourceName ) .* /leases/
         | ^ .* "auditID\\*"+: .* /leases/ .* objectRef | ^ \{ "time" .* "event""#,
    )
});

pub enum Record {
    Log(LogRecord),
    Audit(Object),
    Watch(SavedWatchLine),
    Damaged(String),
    /// An object that has several lines about Leases, in fields whose names are not known.
    Unknown(String),
}

#[derive(Clone, Debug, Default)]
pub struct LogRecord {
    /// The Pod or unit that a prefix names. One file may hold the logs of many.
    pub source: Option<LogSource>,
    pub time: Option<LogTime>,
    pub bad_time: Option<BadTime>,
    pub message: String,
    /// Those that the next lines name.
    pub exceptions: Vec<String>,
    /// Whether it has a logger's header, which a continuation lacks.
    pub has_logger: bool,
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

    /// The same for a key that is not nested, as a log service's own fields are.
    pub fn own_field(&self, key: &str) -> Option<&str> {
        let (_, value) = self.fields.iter().find(|(path, _)| path == key)?;
        Some(value)
    }

    /// The message with its error, and without any stack trace.
    pub fn text(&self) -> String {
        let mut parts: Vec<&str> = continuation::without_frames(&self.message).collect();
        let error = self
            .field(&ERROR_KEYS)
            .filter(|error| !self.message.contains(error));
        parts.extend(continuation::without_frames(error.unwrap_or_default()));
        parts.extend(self.exceptions.iter().map(String::as_str));
        parts.join(": ")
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

    fn also_at(&mut self, time: Result<LogTime, BadTime>) {
        match (time, self.time.take()) {
            (Ok(time), Some(known)) => self.time = Some(known.or_better(time)),
            (Ok(time), None) => self.time = Some(time),
            (Err(bad), known) => {
                self.time = known;
                self.bad_time.get_or_insert(bad);
            }
        }
    }

    fn also_at_times_in(&mut self, text: &str) {
        LogTime::all_in(text).for_each(|time| self.also_at(time));
    }

    /// `before` stands before this record on its line. A time there counts if this has none, or is the same moment.
    fn also_after(&mut self, before: &str) {
        for time in LogTime::all_in(before) {
            let adds_zone = |own: &LogTime| time.as_ref().is_ok_and(|it| it.gives_zone_to(own));
            if self.time.as_ref().is_none_or(adds_zone) {
                self.also_at(time);
            }
        }
    }

    /// Puts `fields` before those of the records around this one, and takes the time in them.
    fn add_fields(&mut self, fields: Vec<(String, String)>) {
        let around = std::mem::replace(&mut self.fields, fields);
        let times = TIME_KEYS.iter().filter_map(|key| self.field(&[key]));
        if let Some(time) = times.map(LogTime::of_field).min_by_key(Result::is_err) {
            self.also_at(time);
        }
        self.fields.extend(around);
    }
}

/// Calls `found` with each record of `line`.
pub fn parse(line: &str, found: &mut dyn FnMut(Record)) {
    parse_within(line, &LogRecord::default(), DEEPEST_WRAPPING, found);
}

/// The same for an entry of an export.
pub fn parse_entry(entry: Object, found: &mut dyn FnMut(Record)) {
    parse_object(entry, LogRecord::default(), DEEPEST_WRAPPING, found);
}

fn parse_within(line: &str, wrapper: &LogRecord, wrappings: usize, found: &mut dyn FnMut(Record)) {
    let (mut rest, mut named_by, mut before) = (line.trim(), "", "");
    while !rest.is_empty() {
        let (header, after) = rest.split_at(HEADER.find(rest).map_or(0, |header| header.end()));
        let object = json_object(after);
        let length = match &object {
            Some((_, length)) => *length,
            None if BROKEN_ENTRY.is_match(&after[..after.floor_char_boundary(LONGEST_SEARCH)]) => {
                let whole = embedded_object(after).and_then(|(_, object)| other_record(&object));
                return found(whole.unwrap_or_else(|| Record::Damaged(after.to_owned())));
            }
            None => starts(after.as_bytes())
                .find(|at| header.len() + at > 0)
                .unwrap_or(after.len()),
        };
        let whole = &rest[..header.len() + length];
        rest = rest[whole.len()..].trim_start();
        if SOURCE.is_match(header) {
            named_by = header;
        }
        let mut record = wrapper.clone();
        record.source = source(named_by).or(record.source);
        if let Some(logger) = LOGGER.captures(header) {
            record.has_logger = true;
            let named =
                |name: &str| Some((name.to_owned(), logger.name(name)?.as_str().to_owned()));
            record.add_fields(["klog", "caller"].into_iter().filter_map(named).collect());
        }
        let is_prefix = object.is_none() && !record.has_logger && whole.len() <= LONGEST_PREFIX;
        let mut own_times = header;
        if object.is_none() {
            // A time after the message's first telling word is a part of the message.
            let telling = wording::find(whole.as_bytes()).or_else(|| wording::find_topic(whole));
            let start = telling.unwrap_or(LONGEST_HEADER).max(header.len());
            own_times = &whole[..whole.floor_char_boundary(start)];
        }
        record.also_at_times_in(own_times);
        record.also_after(before);
        match object {
            Some((object, _)) => parse_object(object, record, wrappings, found),
            None => parse_text(whole, header.len(), record, wrappings, found),
        }
        before = if is_prefix { own_times } else { header };
    }
}

/// What `object` is, if it is not from a log.
fn other_record(object: &Object) -> Option<Record> {
    let audit = request::find(object).map(Record::Audit);
    audit.or_else(|| {
        let line = SavedWatchLine::of(object)?;
        Some(line.map_or_else(Record::Damaged, Record::Watch))
    })
}

fn parse_object(
    object: Object,
    mut record: LogRecord,
    wrappings: usize,
    found: &mut dyn FnMut(Record),
) {
    if let Some(other) = other_record(&object) {
        return found(other);
    }
    // A Kubernetes object may quote a log line, as a Pod's status or its Event does.
    let about = object.get("involvedObject");
    if object.contains_key("spec") || about.is_some_and(|about| about["kind"] != "Lease") {
        return;
    }
    let mut own = LogRecord::default();
    own.add_fields(flatten(object));
    record.message = own.field(&MESSAGE_KEYS).unwrap_or_default().to_owned();
    // A line under a name that is not known must not pass for an empty log.
    if record.message.is_empty() && own.text().is_empty() && saved_line::read(&own).is_none() {
        let mut lines = own.fields.iter();
        let mut line = || lines.find(|(_, text)| wording::find_elector_phrase(text).is_some());
        match (line(), line()) {
            (Some((name, text)), Some(_)) => {
                return found(Record::Unknown(format!("{name}: {text}")));
            }
            (Some((_, text)), None) => record.message = text.clone(),
            (None, _) => {}
        }
    }
    record.source = record.source.or_else(|| own.source_in_fields());
    record.add_fields(own.fields);
    if record.message.trim().is_empty() || wrappings == 0 {
        return found(Record::Log(record));
    }
    let line = std::mem::take(&mut record.message);
    parse_within(
        &COLOUR.replace_all(&line, ""),
        &record,
        wrappings - 1,
        found,
    );
}

/// `whole` is one record's text, and its header has the length `header`.
fn parse_text(
    whole: &str,
    header: usize,
    mut record: LogRecord,
    wrappings: usize,
    found: &mut dyn FnMut(Record),
) {
    let body = whole[header..].trim_end();
    let phrase = wording::find(whole.as_bytes()).unwrap_or(whole.len());
    let mut logfmt = Vec::new();
    if whole[..phrase].contains("msg=") {
        logfmt = pairs(whole);
    }
    let structured = |text: &str| {
        let (message, rest) = unquote(text);
        // This quote is inside the message, or ends a key.
        if rest.starts_with(|next: char| next.is_alphanumeric() || next == '=') {
            return (text.to_owned(), Vec::new());
        }
        (message, pairs(rest))
    };
    // zap's console form has its fields as JSON. A Status is no such fields, but the error itself.
    let json = embedded_object(body).filter(|(_, object)| !object.contains_key("code"));
    let (message, fields) = if let Some((_, message)) = logfmt.iter().find(|(key, _)| key == "msg")
    {
        (message.clone(), logfmt)
    } else if body.starts_with('"') {
        structured(body)
    } else if let Some((at, object)) = json {
        if let Some(other) = other_record(&object) {
            return found(other);
        }
        (body[..at].trim_end().to_owned(), flatten(object))
    } else if whole[..phrase].ends_with(" \"") {
        // Structured klog whose header was cut short.
        structured(&whole[phrase - 1..])
    } else {
        (body.to_owned(), pairs(body))
    };
    record.add_fields(fields);
    let is_line = HEADER.is_match(&message) || message.starts_with("{\"");
    if is_line && wrappings > 0 && message != body {
        parse_within(&message, &record, wrappings - 1, found);
    } else {
        record.message = message;
        found(Record::Log(record));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record as `source|time|message|error`.
    fn records(line: &str) -> Vec<String> {
        let mut records = Vec::new();
        parse(line, &mut |record| {
            let Record::Log(record) = record else {
                panic!("{line}")
            };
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
                "2026-03-01T10:00:00.1Z error @",
                "|2026-03-01T10:00:00.1Z|error @|",
            ),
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

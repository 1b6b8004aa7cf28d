//! An election's Event, as a program logs it or as kubectl's tables show it.

use std::sync::LazyLock;

use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::{LogEvent, LogEventKind};
use crate::history::log::record::LogRecord;
use crate::history::log::time::LogTime;
use crate::history::log::wording::NAME;
use crate::history::regex;
use crate::model::event::EventMessage;

const REASON: &str = "LeaderElection";

/// klog's older form, a row of `kubectl get events`, and a row of `kubectl describe`.
static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let age = r"(?: (?<age> (?:\d+[ydhms])+ ) | <unknown> | <invalid> ) (?: \x20 \( x\d+ \x20 over \x20 \w+ \) )?";
    [
        format!(r#"Namespace:"(?<namespace>{NAME})", \x20 Name:"(?<name>{NAME})" .* reason: \x20 '{REASON}'"#),
        format!(r"^ (?: (?<namespace>{NAME}) \s+ )? {age} \s+ Normal \s+ {REASON} \s+ \w+ / (?<name>{NAME}) \s"),
        format!(r"^ Normal \s+ {REASON} \s+ {age} \s"),
    ]
    .map(|pattern| regex(&format!("(?-u) {}", pattern.replace(".*", "(?u:.)*"))))
});

/// `described` is the object that the output of `kubectl describe` last named.
pub fn read(record: &LogRecord, described: &LeaseRef) -> Option<(LeaseRef, LogEvent)> {
    let mut time = record.time.clone();
    let (lease, text) = if record.field(&["reason"]) == Some(REASON) {
        let text = record.own_field("message").unwrap_or(&record.message);
        (in_fields(record), text)
    } else if record.message.contains(REASON) {
        let found = FORMS
            .iter()
            .find_map(|form| form.captures(&record.message))?;
        let part = |name| found.name(name).map(|part| part.as_str().to_owned());
        time = part("age").and_then(|age| LogTime::of_age(&age)).or(time);
        let named = part("name").map(|name| LeaseRef {
            namespace: part("namespace"),
            name: Some(name),
        });
        (
            named.unwrap_or_else(|| described.clone()),
            record.message.as_str(),
        )
    } else {
        return None;
    };
    // The message comes last, and is the identity and two words.
    let text = text.trim_end();
    let message = &text[text
        .rmatch_indices([' ', '\t'])
        .nth(2)
        .map_or(0, |(space, _)| space + 1)..];
    let (kind, holder) = match EventMessage::parse(message)? {
        EventMessage::BecameLeader(holder) => (LogEventKind::Acquired, holder),
        // A program records this at a clean shutdown too.
        EventMessage::StoppedLeading(holder) => (LogEventKind::Stopped, holder),
        _ => return None,
    };
    let event = LogEvent {
        time,
        kind,
        message: message.to_owned(),
        holder: Some(holder.to_owned()),
        trace: None,
    };
    Some((lease, event))
}

fn in_fields(record: &LogRecord) -> LeaseRef {
    if let Some((namespace, name)) = record.field(&["object"]).and_then(|it| it.split_once('/')) {
        return LeaseRef::new(namespace, name);
    }
    let part = |keys: [&str; 2]| record.field(&keys).map(str::to_owned);
    LeaseRef {
        namespace: part(["object.namespace", "involvedObject.namespace"]),
        name: part(["object.name", "involvedObject.name"]),
    }
}

//! The named values of a structured entry, whatever their nesting and their case.

use std::collections::VecDeque;

use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

/// The names under which loggers and log services keep the message or the whole line, best first.
#[rustfmt::skip]
pub const MESSAGE_KEYS: [&str; 16] = [
    "msg", "message", "log", "textPayload", "line", "_raw", "@message", "LogMessage", "LogEntry", "log_s",
    "@m", "@mt", "body", "content", "text", "event",
];

/// Each string and number in `object`, under its dotted path. Outer ones come first.
pub fn flatten(object: Object) -> Vec<(String, String)> {
    let mut fields = Vec::new();
    let mut pending: VecDeque<(String, Value)> = object.into_iter().collect();
    while let Some((path, value)) = pending.pop_front() {
        match value {
            Value::String(text) => fields.push((path, text)),
            Value::Number(number) => fields.push((path, number.to_string())),
            Value::Object(inner) => pending.extend(
                inner
                    .into_iter()
                    .map(|(key, value)| (format!("{path}.{key}"), value)),
            ),
            _ => {}
        }
    }
    fields
}

/// Whether a dotted path ends with `key`, in any case.
pub fn ends_with_key(path: &str, key: &str) -> bool {
    let path = path.as_bytes();
    let Some(start) = path.len().checked_sub(key.len()) else {
        return false;
    };
    path[start..].eq_ignore_ascii_case(key.as_bytes()) && (start == 0 || path[start - 1] == b'.')
}

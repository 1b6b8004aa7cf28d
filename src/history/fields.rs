//! The named values of a structured entry, whatever their nesting and their case.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Map, Value};

use crate::history::regex;

pub type Object = Map<String, Value>;

/// The names under which loggers and log services keep the message or the whole line, best first.
#[rustfmt::skip]
pub const MESSAGE_KEYS: [&str; 17] = [
    "msg", "message", "log", "textPayload", "line", "_raw", "@message", "LogMessage", "LogEntry", "log_s",
    "@m", "@mt", "body", "body.stringValue", "content", "text", "event",
];

static PAIR: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"[A-Za-z_][A-Za-z0-9_.-]* = (?: "(?:[^"\\]|\\.)*"? | [^\x20\t]* )"#));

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
            Value::Array(items) => match as_bytes(&items) {
                Some(bytes) => fields.push((path, String::from_utf8_lossy(&bytes).into_owned())),
                None => pending.extend(items.into_iter().map(|item| (path.clone(), item))),
            },
            _ => {}
        }
    }
    fields
}

/// journald exports a message that has colours as a list of its bytes.
fn as_bytes(items: &[Value]) -> Option<Vec<u8>> {
    let byte = |item: &Value| u8::try_from(item.as_u64()?).ok();
    items.iter().map(byte).collect()
}

/// Whether a dotted path ends with `key`, in any case.
pub fn ends_with_key(path: &str, key: &str) -> bool {
    let path = path.as_bytes();
    let Some(start) = path.len().checked_sub(key.len()) else {
        return false;
    };
    path[start..].eq_ignore_ascii_case(key.as_bytes()) && (start == 0 || path[start - 1] == b'.')
}

/// The object that `text` starts with, and its length.
pub fn json_object(text: &str) -> Option<(Object, usize)> {
    if !text.starts_with('{') {
        return None;
    }
    let mut objects = Deserializer::from_str(text).into_iter();
    Some((objects.next()?.ok()?, objects.byte_offset()))
}

/// The first object in `text`, and where it starts.
pub fn embedded_object(text: &str) -> Option<(usize, Object)> {
    let start = text.find("{\"")?;
    Some((start, json_object(&text[start..])?.0))
}

pub fn pairs(text: &str) -> Vec<(String, String)> {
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
pub fn unquote(text: &str) -> (String, &str) {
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

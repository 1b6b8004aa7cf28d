//! The CSV and JSON files that log services export, as one JSON object for each entry.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::history::regex;

pub type Object = Map<String, Value>;

/// The names under which loggers and log services keep the message or the whole line, best first.
pub const MESSAGE_KEYS: [&str; 13] = [
    "msg",
    "message",
    "log",
    "textPayload",
    "line",
    "_raw",
    "@message",
    "LogMessage",
    "LogEntry",
    "log_s",
    "body",
    "content",
    "RequestUri",
];

/// The names under which a service's reply keeps its list of entries.
const LIST_KEYS: [&str; 10] = [
    "events",
    "logEvents",
    "records",
    "entries",
    "items",
    "hits",
    "data",
    "result",
    "results",
    "logs",
];

const START_BYTES: u64 = 4096;
/// A spreadsheet may have a title above its header.
const ROWS_SEARCHED_FOR_HEADER: usize = 5;
const LONGEST_COLUMN_NAME: usize = 100;

/// JSON that is not one entry to a line: an array, an indented object, or an object around a list.
/// A Markdown fence or comments may come before it.
static JSON_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let lists = LIST_KEYS.join("|");
    regex(&format!(
        r#"^ (?<comments> (?: \s* (?:```|\#|//) [^\r\n]* [\r\n] )* )
            \s* (?: \[ [\s\[]* \{{ \s* " | \{{ \x20* [\r\n] | \{{ \s* " (?:{lists}) " \s* : \s* [\[{{]
            | \{{ "(?:took|messageType)": | \{{ "status":"success","data": )"#
    ))
});

/// If `input` is an export, calls `found` with its entries. Gives back what remains to be read as lines.
///
/// `wanted` sees a CSV row's bytes first, which saves building an object for most rows.
pub fn read<'a>(
    mut input: impl Read + 'a,
    wanted: &dyn Fn(&[u8]) -> bool,
    found: &mut dyn FnMut(Object),
) -> io::Result<impl Read + 'a> {
    let mut start = Vec::new();
    input.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    let text = String::from_utf8_lossy(&start);
    let json_start = JSON_DOCUMENT
        .captures(&text)
        .map(|found| found["comments"].len());
    let header = csv_header(&text);
    let skipped = json_start.unwrap_or(0).min(start.len());
    start.drain(..skipped);
    let mut input = BufReader::new(Cursor::new(start).chain(input));
    if json_start.is_some() {
        read_json(&mut input, found)?;
    } else if let Some(delimiter) = header {
        read_csv(&mut input, delimiter, wanted, found)?;
    }
    Ok(input)
}

/// The delimiter, if one of the first lines is a header with a column of messages.
fn csv_header(start: &str) -> Option<u8> {
    let mut lines = start.split(['\n', '\r']).filter(|line| !line.is_empty());
    let first_lines: Vec<&str> = lines.by_ref().take(ROWS_SEARCHED_FOR_HEADER).collect();
    [b',', b';', b'\t'].into_iter().find(|&delimiter| {
        first_lines.iter().any(|line| {
            let cells: Vec<&str> = line.split(char::from(delimiter)).collect();
            cells.len() > 1 && is_header(&cells)
        })
    })
}

fn is_header(cells: &[&str]) -> bool {
    let is_name = |cell: &&str| cell.len() <= LONGEST_COLUMN_NAME && !cell.contains([':', '=']);
    let is_message = |cell: &&str| {
        let name = cell.trim_matches(['"', ' ']);
        MESSAGE_KEYS.iter().any(|key| ends_with_key(name, key))
    };
    cells.iter().all(is_name) && cells.iter().any(is_message)
}

fn read_csv(
    input: &mut dyn Read,
    delimiter: u8,
    wanted: &dyn Fn(&[u8]) -> bool,
    found: &mut dyn FnMut(Object),
) -> io::Result<()> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(input);
    let cells = |row: &csv::ByteRecord| -> Vec<String> {
        let text = |cell| String::from_utf8_lossy(cell).replace('\u{a0}', " ");
        let cells = row.iter().map(text);
        cells.map(|cell| cell.trim().to_owned()).collect()
    };
    let mut columns = Vec::new();
    let mut row = csv::ByteRecord::new();
    while reader.read_byte_record(&mut row)? {
        if columns.is_empty() {
            let names = cells(&row);
            if is_header(&names.iter().map(String::as_str).collect::<Vec<_>>()) {
                columns = names;
            }
        } else if wanted(row.as_slice()) {
            let values = cells(&row).into_iter().map(Value::String);
            found(columns.iter().cloned().zip(values).collect());
        }
    }
    Ok(())
}

/// Reads documents for as long as they follow each other. `kubectl cluster-info dump` has logs after them.
fn read_json(input: &mut dyn BufRead, found: &mut dyn FnMut(Object)) -> io::Result<()> {
    loop {
        match input.fill_buf()?.first() {
            Some(byte) if byte.is_ascii_whitespace() => input.consume(1),
            Some(b'{' | b'[') => {
                let mut document = serde_json::Deserializer::from_reader(&mut *input);
                Entries(found)
                    .deserialize(&mut document)
                    .map_err(|cause| io::Error::other(format!("its JSON is damaged: {cause}")))?;
            }
            _ => return Ok(()),
        }
    }
}

/// Walks down to the lists of a document, so that only one entry is in memory at a time.
struct Entries<'a>(&'a mut dyn FnMut(Object));

impl<'de> DeserializeSeed<'de> for Entries<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Entries<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of log entries")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(entry) = list.next_element()? {
            entries_in(entry, self.0);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut object = Object::new();
        while let Some(key) = map.next_key::<String>()? {
            if LIST_KEYS.contains(&key.as_str()) {
                map.next_value_seed(Entries(self.0))?;
            } else {
                object.insert(key, map.next_value()?);
            }
        }
        entries_in(Value::Object(object), self.0);
        Ok(())
    }

    // An entry may have a plain value under one of the names of a list.
    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

fn entries_in(value: Value, found: &mut dyn FnMut(Object)) {
    match value {
        // CloudWatch Logs Insights gives a row as a list of named cells.
        Value::Array(cells) => {
            let named =
                |cell: &Value| Some((cell["field"].as_str()?.into(), cell["value"].clone()));
            found(cells.iter().filter_map(named).collect());
        }
        // Loki gives a stream's labels once, and then pairs of a time and a line.
        Value::Object(mut stream)
            if stream.contains_key("stream") && stream.contains_key("values") =>
        {
            let pairs = stream.remove("values").unwrap_or_default();
            for pair in pairs.as_array().into_iter().flatten() {
                let mut entry = stream.clone();
                entry.insert("timestamp".into(), pair[0].clone());
                entry.insert("line".into(), pair[1].clone());
                found(entry);
            }
        }
        Value::Object(entry) => found(entry),
        _ => {}
    }
}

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

/// Whether a dotted path ends with `key`, in any case. Azure's CSV adds the zone to a column of times.
pub fn ends_with_key(path: &str, key: &str) -> bool {
    let path = path.strip_suffix(" [UTC]").unwrap_or(path).as_bytes();
    let Some(start) = path.len().checked_sub(key.len()) else {
        return false;
    };
    path[start..].eq_ignore_ascii_case(key.as_bytes()) && (start == 0 || path[start - 1] == b'.')
}

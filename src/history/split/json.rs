//! Walks down to the lists of a JSON document, so that only one of their items is in memory at a time.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::io::{self, Read};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::history::fields::Object;
use crate::history::split::window::Window;
use crate::history::split::{Entry, Sink, is_wanted};

/// The names under which a service's reply keeps a list, or the object around one.
#[rustfmt::skip]
const LIST_KEYS: [&str; 18] = [
    "events", "logEvents", "records", "entries", "items", "hits", "data", "result", "results", "logs",
    "tables", "rows", "streams", "value", "values", "resourceLogs", "scopeLogs", "logRecords",
];

/// Whether `text` starts as an object or a list of them does.
pub fn opens(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'"', ..]),
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{' | b'[', ..]),
        _ => false,
    }
}

/// Reads one document. Where it is not valid, the window is left after its last whole item.
///
/// That is an error only in an export: a list that is cut short, or that has shown entries about Leases.
pub fn read(window: &mut Window, sink: &mut impl Sink) -> io::Result<()> {
    let start = window.position();
    let document = Document {
        window: RefCell::new(window),
        sink: RefCell::new(sink),
        has_entries: Cell::new(false),
        is_about_leases: Cell::new(false),
    };
    let whole = Part {
        document: &document,
        around: &Object::new(),
        is_item: false,
    };
    match whole.deserialize(&mut serde_json::Deserializer::from_reader(&document)) {
        Ok(Value::Object(entry)) => document.pass_on(start, || entry),
        Ok(_) => document.window.borrow_mut().advance(0),
        Err(cause) => {
            document.window.borrow_mut().rewind();
            if document.is_about_leases.get() || (cause.is_eof() && document.has_entries.get()) {
                return Err(io::Error::other(format!("its JSON is damaged: {cause}")));
            }
        }
    }
    Ok(())
}

struct Document<'a, 'input, S> {
    window: RefCell<&'a mut Window<'input>>,
    sink: RefCell<&'a mut S>,
    has_entries: Cell<bool>,
    is_about_leases: Cell<bool>,
}

impl<S: Sink> Document<'_, '_, S> {
    /// Ends the entry that has just been read, which began at `start`.
    fn pass_on(&self, start: u64, entry: impl FnOnce() -> Object) {
        let (mut window, mut sink) = (self.window.borrow_mut(), self.sink.borrow_mut());
        let text = window.entry();
        // An entry that has a list of its own comes after that list's items, and the start of its text is gone.
        let is_whole = start + text.len() as u64 >= window.position();
        if (!is_whole || is_wanted(*sink, text)) && sink.add(Entry::Object(entry())) {
            self.is_about_leases.set(true);
        }
        self.has_entries.set(true);
        window.advance(0);
    }
}

impl<S> Read for &Document<'_, '_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(first) = buffer.first_mut() else {
            return Ok(0);
        };
        let byte = self.window.borrow_mut().next_byte();
        *first = byte.unwrap_or_default();
        Ok(usize::from(byte.is_some()))
    }
}

/// A value that may be a list of entries, or have one in it.
struct Part<'a, D> {
    document: &'a D,
    /// The fields that came before the list, which name the cells of its rows.
    around: &'a Object,
    is_item: bool,
}

impl<'de, S: Sink> DeserializeSeed<'de> for Part<'_, Document<'_, '_, S>> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, S: Sink> Visitor<'de> for Part<'_, Document<'_, '_, S>> {
    /// What remains without the lists' items.
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of log entries")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        if self.is_item {
            let cells = std::iter::from_fn(|| list.next_element::<Value>().transpose());
            return cells.collect();
        }
        let item = || Part {
            is_item: true,
            ..self
        };
        loop {
            let start = self.document.window.borrow().position();
            match list.next_element_seed(item())? {
                Some(Value::Object(entry)) => self.document.pass_on(start, || entry),
                Some(Value::Array(cells)) => {
                    self.document.pass_on(start, || row(cells, self.around))
                }
                Some(_) => {}
                None => return Ok(Value::Null),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut object = Object::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = if LIST_KEYS.contains(&key.as_str()) {
                map.next_value_seed(Part {
                    document: self.document,
                    around: &object,
                    is_item: false,
                })?
            } else {
                map.next_value()?
            };
            object.insert(key, value);
        }
        Ok(object.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

/// Names the cells of a row.
fn row(cells: Vec<Value>, around: &Object) -> Object {
    // Loki gives a stream's labels once, and then pairs of a time and a line.
    if let Some(labels) = around.get("stream") {
        let names = ["stream", "timestamp", "line"].map(str::to_owned);
        let values = [labels.clone()].into_iter().chain(cells);
        return names.into_iter().zip(values).collect();
    }
    // Log Analytics and Splunk name their columns once.
    if let Some(Value::Array(columns)) = around.get("columns").or(around.get("fields")) {
        let name = |column: &Value| column.as_str().or(column["name"].as_str()).map(Into::into);
        let names = columns
            .iter()
            .map(|column| name(column).unwrap_or_default());
        return names.zip(cells).collect();
    }
    // CloudWatch Logs Insights names each cell.
    let named = |cell: &Value| Some((cell["field"].as_str()?.into(), cell["value"].clone()));
    cells.iter().filter_map(named).collect()
}

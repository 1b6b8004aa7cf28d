//! Streams JSON documents: an object, a list with `items`, or an array.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufReader, Read};

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::dump::list::{LARGEST_PART, SavedList, Sink, too_large};

/// Fails only if the text cannot be read. What is wrong with its content goes to `sink`.
pub fn read(text: &mut dyn Read, sink: &mut Sink) -> io::Result<()> {
    let held_bytes = Cell::new(0);
    let limited = Limited {
        text,
        held_bytes: &held_bytes,
    };
    let mut documents = serde_json::Deserializer::from_reader(BufReader::new(limited));
    loop {
        let mut list = SavedList::new(sink);
        match documents.deserialize_any(DocumentReader {
            list: &mut list,
            held_bytes: &held_bytes,
        }) {
            Ok(Some(object)) => list.finish_as_object(&object),
            Ok(None) => list.finish(),
            Err(cause) if cause.is_io() => return Err(cause.into()),
            Err(cause) => {
                list.fail(format!("it is not valid JSON: {cause}"));
                return Ok(());
            }
        }
        held_bytes.set(0);
        match documents.end() {
            Ok(()) => return Ok(()),
            Err(cause) if cause.is_io() => return Err(cause.into()),
            // Another document follows.
            Err(_) => {}
        }
    }
}

/// Stops one endless object from filling the memory. The count starts again after each object.
struct Limited<'a> {
    text: &'a mut dyn Read,
    held_bytes: &'a Cell<usize>,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        self.held_bytes.set(self.held_bytes.get() + count);
        if self.held_bytes.get() > LARGEST_PART {
            return Err(io::Error::other(too_large()));
        }
        Ok(count)
    }
}

struct DocumentReader<'a, 'list, 'sink> {
    list: &'a mut SavedList<'list, 'sink>,
    held_bytes: &'a Cell<usize>,
}

impl<'de> Visitor<'de> for DocumentReader<'_, '_, '_> {
    /// The document's JSON, unless it was a list.
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    /// Go writes an empty list as `null`.
    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            self.list.add(item.get()).map_err(Error::custom)?;
            self.held_bytes.set(0);
        }
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = BTreeMap::new();
        let mut has_items = false;
        while let Some(name) = map.next_key::<String>()? {
            if name == "items" {
                has_items = true;
                map.next_value_seed(ItemsReader(DocumentReader {
                    list: self.list,
                    held_bytes: self.held_bytes,
                }))?;
                continue;
            }
            let value: Box<RawValue> = map.next_value()?;
            match name.as_str() {
                "apiVersion" => {
                    self.list.fields.api_version = serde_json::from_str(value.get()).ok()
                }
                "kind" => self.list.fields.kind = serde_json::from_str(value.get()).ok(),
                _ => {}
            }
            fields.insert(name, value);
        }
        if has_items
            || self
                .list
                .fields
                .kind
                .as_ref()
                .is_some_and(|kind| kind.ends_with("List"))
        {
            return Ok(None);
        }
        serde_json::to_string(&fields)
            .map(Some)
            .map_err(Error::custom)
    }
}

/// The value of `items`, which is read like a document that is an array.
struct ItemsReader<'a, 'list, 'sink>(DocumentReader<'a, 'list, 'sink>);

impl<'de> DeserializeSeed<'de> for ItemsReader<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, items: D) -> Result<(), D::Error> {
        items.deserialize_any(self.0).map(drop)
    }
}

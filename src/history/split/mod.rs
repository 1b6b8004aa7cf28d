//! Splits a stream of any size into entries: lines, rows of a table, and the items of JSON documents.
//!
//! The form is decided at each line, so one file may mix them. Only entries that have one of the wording's
//! keywords are parsed, which keeps this about as fast as grep.

mod json;
mod table;
mod window;

use std::borrow::Cow;
use std::io::{self, Read};

use memchr::{memchr2, memchr3, memmem};

use crate::history::fields::Object;
use crate::history::log::{wording, wrapping};
use crate::history::split::table::Table;
use crate::history::split::window::{BLOCK, Window};
use crate::input::yaml::quote_strings;

/// How far a quoted cell, and a wrapped line, is sure to be followed past its first line.
const LONGEST_CELL: usize = 64 << 10;
const LONGEST_WRAP: usize = 4 << 10;
/// How `gcloud logging read` starts an entry, which it prints as YAML.
const GCLOUD_START: &[u8] = b"insertId: ";

pub enum Entry<'a> {
    Line { text: &'a str, previous: &'a [u8] },
    Object(Object),
}

pub trait Sink {
    /// Whether the next entry is wanted whatever it says, since it may continue the last.
    fn wants_next(&self) -> bool;

    /// Whether it dealt with the line by its bytes alone.
    fn takes_unparsed(&mut self, line: &[u8]) -> bool;

    /// Gives whether the entry may have been about a Lease.
    fn add(&mut self, entry: Entry) -> bool;
}

/// Damage hides nothing that follows it, and is reported at the end. `progress` is told the bytes read so far.
pub fn read(
    input: &mut dyn Read,
    progress: &mut dyn FnMut(u64),
    sink: &mut impl Sink,
) -> io::Result<()> {
    let mut splitter = Splitter {
        window: Window::new(input, progress),
        sink,
        table: None,
        next_keyword: 0,
        was_unparsed: false,
        damage: None,
    };
    while let Some(first) = splitter.window.ahead(1).first() {
        // A file that is truncated while it is written gets a run of NULs.
        match first {
            b'\n' | b'\r' | 0 => splitter.window.advance(1),
            _ => splitter.read_entry(),
        }
    }
    splitter.window.end.unwrap_or(Ok(()))?;
    splitter.damage.map_or(Ok(()), Err)
}

struct Splitter<'a, S> {
    window: Window<'a>,
    sink: &'a mut S,
    /// The table whose header came last.
    table: Option<Table>,
    /// No keyword starts before this position in the stream.
    next_keyword: u64,
    /// Whether the sink took the last line by its bytes. The next is likely to be its like, and needs no search.
    was_unparsed: bool,
    damage: Option<io::Error>,
}

impl<S: Sink> Splitter<'_, S> {
    fn read_entry(&mut self) {
        let Some(length) = self.window.line_length(BLOCK) else {
            // A whole export may be one line, so it is streamed.
            if !(json::opens(self.window.rest()) && self.read_json()) {
                self.read_line();
            }
            return;
        };
        let line = &self.window.rest()[..length];
        let is_json = json::opens(line);
        if is_json && !matches!(line.trim_ascii_end(), [.., b'}' | b']']) {
            if !self.read_json() {
                self.read_line();
            }
            return;
        }
        if line.starts_with(GCLOUD_START) && self.read_yaml() {
            return;
        }
        if !is_json && self.read_table(length) {
            return;
        }
        let has_keyword = self.was_unparsed || self.has_keyword(length);
        let line = &self.window.rest()[..length];
        let may_matter = has_keyword || wording::has_telling_start(line) || self.sink.wants_next();
        self.was_unparsed = may_matter && self.sink.takes_unparsed(line);
        if !may_matter || self.was_unparsed {
            return self.window.advance(length);
        }
        if !(is_json && is_wanted(self.sink, line) && self.read_json()) {
            self.read_line();
        }
    }

    /// One search covers many lines, which is several times as fast as a search in each.
    fn has_keyword(&mut self, length: usize) -> bool {
        let (position, rest) = (self.window.position(), self.window.rest());
        let end = position + length as u64;
        if self.next_keyword < end {
            self.next_keyword = position + wording::find_keyword(rest).unwrap_or(rest.len()) as u64;
        }
        self.next_keyword < end
    }

    /// `false` if no JSON starts here, as in a printed configuration that only resembles it.
    fn read_json(&mut self) -> bool {
        let start = self.window.position();
        if let Err(damage) = json::read(&mut self.window, self.sink) {
            self.damage.get_or_insert(damage);
        }
        self.window.position() > start
    }

    /// `false` if no YAML document starts here.
    fn read_yaml(&mut self) -> bool {
        let rest = self.window.ahead(LONGEST_CELL);
        let document = &rest[..memmem::find(rest, b"\n---").unwrap_or(rest.len())];
        let length = document.len();
        if is_wanted(self.sink, document) {
            let text = quote_strings(&String::from_utf8_lossy(document));
            let Ok(entry) = serde_saphyr::from_str::<Object>(&text) else {
                return false;
            };
            self.sink.add(Entry::Object(entry));
        }
        self.window.advance(length);
        true
    }

    /// `false` if the line is neither a header nor a row.
    fn read_table(&mut self, length: usize) -> bool {
        if let Some(table) = &self.table
            && let Some(row) = table.row(self.window.ahead(length + LONGEST_CELL))
        {
            if is_wanted(self.sink, row.text) {
                self.sink.add(Entry::Object(table.entry(&row)));
            }
            let length = row.text.len();
            self.window.advance(length);
            return true;
        }
        let Some(table) = Table::with_header(&self.window.rest()[..length]) else {
            return false;
        };
        self.table = Some(table);
        self.window.advance(length);
        true
    }

    fn read_line(&mut self) {
        let length = self.window.line_length(usize::MAX).unwrap_or_default();
        self.window.ahead(length + LONGEST_WRAP);
        let mut rest = self.window.rest();
        let line = take_line(&mut rest);
        let mut ahead = rest;
        let following = std::iter::from_fn(|| (!ahead.is_empty()).then(|| take_line(&mut ahead)));
        let (text, pieces) = wrapping::rejoin(&line, following);
        for _ in 0..pieces {
            take_line(&mut rest);
        }
        if is_wanted(self.sink, text.as_bytes()) {
            let previous = self.window.previous_line();
            self.sink.add(Entry::Line {
                text: &text,
                previous,
            });
        }
        self.window.advance(self.window.rest().len() - rest.len());
    }
}

fn is_wanted(sink: &impl Sink, text: &[u8]) -> bool {
    sink.wants_next() || wording::may_matter(text)
}

/// Takes the first line off `text`, with its line ending. Colours come from a terminal.
fn take_line<'a>(text: &mut &'a [u8]) -> Cow<'a, str> {
    let end = memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let (line, rest) = text.split_at(end);
    *text = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or(rest);
    match str::from_utf8(line) {
        Ok(clean) if memchr3(0x1b, 0, 0xef, line).is_none() => clean.into(),
        _ => console::strip_ansi_codes(&String::from_utf8_lossy(line))
            .replace(['\0', '\u{feff}', '\u{fffd}'], "")
            .into(),
    }
}

//! CSV and TSV exports, a row at a time.
//!
//! A CSV library reads a quote that never closes as a cell that runs to the end of the file. Here such a quote is text.

use memchr::{memchr, memchr2, memchr3};

use crate::history::fields::{MESSAGE_KEYS, Object, ends_with_key};
use crate::history::log::wording;

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
const LONGEST_HEADER: usize = 16 << 10;
const LONGEST_TIME: usize = 64;
/// The columns that show a table of audit entries, which have no message.
const AUDIT_KEYS: [&str; 2] = ["RequestUri", "methodName"];

pub struct Table {
    delimiter: u8,
    columns: Vec<String>,
    message: usize,
    time: Option<usize>,
}

pub struct Row<'a> {
    pub text: &'a [u8],
    cells: Vec<TableCell<'a>>,
}

struct TableCell<'a> {
    text: &'a [u8],
    is_quoted: bool,
}

impl Table {
    /// `None` unless `line` names a column of messages.
    pub fn with_header(line: &[u8]) -> Option<Self> {
        // Nearly every line of a log has a time, so this is all that most of them cost.
        if memchr2(b':', b'=', line).is_some() || line.len() > LONGEST_HEADER {
            return None;
        }
        let count = |delimiter: &u8| line.iter().filter(|byte| *byte == delimiter).count();
        let delimiter = DELIMITERS.into_iter().rev().max_by_key(count)?;
        let cells = split(line, delimiter).cells;
        let columns: Vec<String> = cells.iter().map(TableCell::value).collect();
        let column = |key| columns.iter().position(|name| ends_with_key(name, key));
        let message = MESSAGE_KEYS
            .into_iter()
            .chain(AUDIT_KEYS)
            .find_map(column)?;
        let time = columns.iter().position(|name| {
            let name = name.to_lowercase();
            name.contains("time") || name.starts_with("date") || name == "ts"
        });
        Some(Self {
            delimiter,
            columns,
            message,
            time,
        })
    }

    /// The row that `text` starts with. `None` if it does not fit the header, which may have been a line of prose.
    pub fn row<'a>(&self, text: &'a [u8]) -> Option<Row<'a>> {
        let row = split(text, self.delimiter);
        let message = row.cells.get(self.message)?;
        let fits = match self.time {
            Some(column) => {
                let time = row.cells.get(column)?.text;
                let has_digit = time.is_empty() || time.iter().any(u8::is_ascii_digit);
                let is_json = time.contains(&b'{');
                has_digit
                    && !is_json
                    && time.len() <= LONGEST_TIME
                    && wording::find_keyword(time).is_none()
            }
            // Without quotes, the row reads as well as a line of text.
            None => message.is_quoted,
        };
        fits.then_some(row)
    }

    pub fn entry(&self, row: &Row) -> Object {
        let mut values: Vec<String> = row.cells.iter().map(TableCell::value).collect();
        // A message without quotes falls apart at each delimiter in it.
        let extra = values.len().saturating_sub(self.columns.len());
        if !row.cells[self.message].is_quoted {
            let range = self.message..=self.message + extra;
            let pieces: Vec<&[u8]> = row.cells[range.clone()]
                .iter()
                .map(|cell| cell.text)
                .collect();
            let whole = pieces.join(&self.delimiter);
            values.splice(range, [String::from_utf8_lossy(&whole).into_owned()]);
        }
        let mut entry = Object::new();
        for (index, (column, value)) in self.columns.iter().zip(values).enumerate() {
            // Azure puts the zone of a column's times after its name.
            let (name, value) = match column.split_once(" [") {
                Some((name, "UTC]")) => (name, format!("{value} UTC")),
                Some((name, _)) if name.contains("Time") => (name, format!("{value} Local")),
                None if column.eq_ignore_ascii_case("pod") => ("pod_name", value),
                _ => (column.as_str(), value),
            };
            if Some(index) == self.time {
                entry.insert("_time".to_owned(), value.clone().into());
            }
            entry.insert(name.to_owned(), value.into());
        }
        entry
    }
}

impl TableCell<'_> {
    fn value(&self) -> String {
        let text = String::from_utf8_lossy(self.text.trim_ascii());
        if self.is_quoted {
            text.replace("\"\"", "\"")
        } else {
            text.into_owned()
        }
    }
}

fn split(text: &[u8], delimiter: u8) -> Row<'_> {
    let (mut cells, mut rest) = (Vec::new(), text);
    loop {
        let (cell, after) = quoted(rest, delimiter).unwrap_or_else(|| {
            let length = memchr3(delimiter, b'\n', b'\r', rest).unwrap_or(rest.len());
            let cell = TableCell {
                text: &rest[..length],
                is_quoted: false,
            };
            (cell, &rest[length..])
        });
        cells.push(cell);
        match after.strip_prefix(&[delimiter]) {
            Some(next) => rest = next,
            None => {
                let text = &text[..text.len() - after.len()];
                return Row { text, cells };
            }
        }
    }
}

/// The cell that `text` starts with, and what follows it, if its quote closes where a cell can end.
fn quoted(text: &[u8], delimiter: u8) -> Option<(TableCell<'_>, &[u8])> {
    let inside = without_spaces(text).strip_prefix(b"\"")?;
    let mut length = memchr(b'"', inside)?;
    while inside.get(length + 1) == Some(&b'"') {
        length += 2 + memchr(b'"', &inside[length + 2..])?;
    }
    let after = without_spaces(&inside[length + 1..]);
    let cell = TableCell {
        text: &inside[..length],
        is_quoted: true,
    };
    let ends_cell = |next: &u8| [delimiter, b'\n', b'\r'].contains(next);
    after.first().is_none_or(ends_cell).then_some((cell, after))
}

fn without_spaces(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| **byte == b' ').count()..]
}

//! YAML in kubectl's layout, with nothing in it that can drive a terminal.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use crate::model::time::Time;
use crate::output::escape::is_unsafe;
use crate::output::json::with_escapes;

pub fn write(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: true, prefer_block_scalars: false };
    let yaml =
        serde_saphyr::to_string_with_options(&Quoting(value), options).map_err(io::Error::other)?;
    // What is unsafe stands only between double quotes, where YAML's escapes are JSON's.
    out.write_all(with_escapes(yaml, |c| c > '~' && is_unsafe(c)).as_bytes())
}

/// Quotes what is unsafe, and what other readers would take for a time.
struct Quoting<'a>(&'a Value);

impl Serialize for Quoting<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text)
                if text.contains(is_unsafe)
                    || text.parse::<jiff::civil::Date>().is_ok()
                    || text.parse::<Time>().is_ok() =>
            {
                DoubleQuoted(text.as_str()).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Quoting)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(name, field)| (name, Quoting(field))))
            }
            other => other.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_reads_back_the_same() {
        let texts = [
            "",
            "true",
            "no",
            "null",
            "12",
            "1e3",
            "a: b",
            "- a",
            "#",
            " a",
            "a\nb",
            "\x1b[2J\x7f",
            "\u{202e}\u{9b}",
            "2026-01-01T00:00:00Z",
        ];
        let value = serde_json::json!({"items": texts});
        let mut out = Vec::new();
        write(&mut out, &value).unwrap();
        let yaml = String::from_utf8(out).unwrap();
        assert!(
            !yaml.contains(|c| c != '\n' && is_unsafe(c))
                && yaml.ends_with("\n- \"2026-01-01T00:00:00Z\"\n"),
            "{yaml}"
        );
        assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value);
    }
}

//! JSON as kubectl prints it, with nothing in it that can drive a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::output::escape::is_unsafe;

/// Indented by four, with a final newline.
pub fn write_pretty(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", pretty(value)?)
}

pub fn write_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", compact(value)?)
}

pub fn pretty(value: &impl Serialize) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(2048);
    value.serialize(&mut Serializer::with_formatter(
        &mut bytes,
        PrettyFormatter::with_indent(b"    "),
    ))?;
    Ok(escaped(String::from_utf8(bytes).map_err(io::Error::other)?))
}

pub fn compact(value: &impl Serialize) -> io::Result<String> {
    Ok(escaped(serde_json::to_string(value)?))
}

/// Go escapes `<`, `>` and `&`, and serde_json leaves DEL, C1 and bidirectional characters as they are.
/// None of them can stand outside a string, so the finished text is safe to rewrite.
fn escaped(json: String) -> String {
    with_escapes(json, |c| {
        matches!(c, '<' | '>' | '&') || (c > '~' && is_unsafe(c))
    })
}

pub(super) fn with_escapes(plain: String, needs_escape: impl Fn(char) -> bool) -> String {
    if !plain.contains(&needs_escape) {
        return plain;
    }
    let mut text = String::with_capacity(plain.len() + 16);
    for c in plain.chars() {
        if needs_escape(c) {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_read_back_as_the_same_text() {
        let text = "a<b\x1b\x7f\u{9b}\u{202e}ü";
        let json = compact(&text).unwrap();
        assert_eq!(json, r#""a\u003cb\u001b\u007f\u009b\u202eü""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}

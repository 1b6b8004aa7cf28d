//! The one place that makes foreign text safe to show.

use std::borrow::Cow;

/// Control characters drive a terminal; bidirectional marks and line separators disguise what it shows.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one harmless line.
pub fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) || !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_bidirectional_characters_become_visible() {
        for (text, shown) in [
            ("pod-1_ü", "pod-1_ü"),
            ("a\nb\tc", r"a\nb\tc"),
            ("\x1b[2J", r"\u{1b}[2J"),
            ("\u{9b}31m\x7f", r"\u{9b}31m\u{7f}"),
            ("exe\u{202e}txt", r"exe\u{202e}txt"),
        ] {
            assert_eq!(escape(text), shown);
        }
    }
}

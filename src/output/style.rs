//! Colour and wrapping, as far as the stream that is written to can show them.

use console::Style;
use textwrap::{Options, WordSeparator, WordSplitter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Red,
    Green,
    Yellow,
    Cyan,
    Dim,
}

impl Colour {
    /// What goes before and after text in this colour.
    pub fn escape_codes(self) -> (String, String) {
        let painted = self.style().force_styling(true).apply_to(' ').to_string();
        let (start, end) = painted.split_once(' ').unwrap_or_default();
        (start.to_owned(), end.to_owned())
    }

    fn style(self) -> Style {
        let style = Style::new();
        match self {
            Self::Red => style.red(),
            Self::Green => style.green(),
            Self::Yellow => style.yellow(),
            Self::Cyan => style.cyan(),
            Self::Dim => style.dim(),
        }
    }
}

/// The default is a pipe or a file: no colour and no wrapping.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputStyle {
    pub is_terminal: bool,
    pub has_colour: bool,
    /// The terminal's columns.
    pub width: Option<usize>,
}

impl OutputStyle {
    /// `text` must be escaped already.
    pub fn paint(self, text: &str, colour: Colour) -> String {
        colour
            .style()
            .force_styling(self.has_colour)
            .apply_to(text)
            .to_string()
    }

    /// Paints `text` in bold.
    pub fn emphasise(self, text: &str, colour: Colour) -> String {
        colour
            .style()
            .force_styling(self.has_colour)
            .bold()
            .apply_to(text)
            .to_string()
    }

    /// Wraps prose at spaces only, so that a name or a flag can still be copied whole.
    /// `first` goes before the first line, and `rest` before each of the others.
    pub fn wrap(self, first: &str, rest: &str, text: &str) -> String {
        let Some(width) = self.width else {
            return format!("{first}{text}");
        };
        let options = Options::new(width)
            .initial_indent(first)
            .subsequent_indent(rest)
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        textwrap::fill(text, options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_wrapped_between_words_and_only_on_a_terminal() {
        let text = "cart-operator-lock is held by cart-operator-0";
        let narrow = OutputStyle {
            width: Some(20),
            ..OutputStyle::default()
        };
        assert_eq!(
            narrow.wrap("error: ", "  ", text),
            "error: cart-operator-lock\n  is held by\n  cart-operator-0"
        );
        assert_eq!(
            OutputStyle::default().wrap("error: ", "  ", text),
            format!("error: {text}")
        );
    }
}

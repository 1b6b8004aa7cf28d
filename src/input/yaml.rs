//! Strings that kubectl writes without quotes, and that the YAML parser would take for something else.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// Puts them in quotes. Every line keeps its number, and a mistake in the text is left for the parser to report.
pub fn quote_strings(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    let mut copied = 0;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let Event::Scalar(value, ScalarStyle::Plain, _, None) = event
            && is_misread(&value)
            && let Some(place) = span.byte_range()
        {
            quoted += &text[copied..place.start];
            quoted += &format!("'{value}'");
            copied = place.end;
        }
    }
    quoted + &text[copied..]
}

/// To kubectl a number that is too large is a string, as the hash `8317e907` is, and so is a boolean in mixed case.
fn is_misread(value: &str) -> bool {
    if value.parse().is_ok_and(f64::is_infinite) {
        return true;
    }
    let booleans = ["true", "false", "yes", "no", "on", "off"];
    booleans.iter().any(|it| it.eq_ignore_ascii_case(value))
        && value.contains(char::is_lowercase)
        && value[1..].contains(char::is_uppercase)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn what_kubectl_reads_as_a_string_is_one() {
        let text =
            "é: &a 8317e907 # 1e999\n2E308: [-1e999, *a, 1e3, oN, On, ON]\nb: |\n  c: 1e999\n";
        assert_eq!(
            serde_saphyr::from_str::<Value>(&quote_strings(text)).unwrap(),
            json!({"é": "8317e907", "2E308": ["-1e999", "8317e907", 1e3, "oN", true, true], "b": "c: 1e999\n"})
        );
    }
}

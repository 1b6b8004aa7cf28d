//! kubectl's dialect of JSONPath.
//!
//! It predates RFC 9535, and a library for that standard selects other values: there `!=` also matches
//! where the field is missing, `['a','b']` comes in another order, and a bad index is no error.

mod parse;
mod path;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde_json::Value;

use crate::output::json;
use crate::output::jsonpath::parse::Part;
use crate::output::jsonpath::path::ValuePath;

/// The argument of `-o jsonpath=`.
#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        parse::template(text).map(Self)
    }

    /// `foreign` is applied to text from the data, and not to the template's own.
    pub fn render(
        &self,
        root: &Value,
        foreign: fn(&str) -> Cow<'_, str>,
    ) -> Result<String, String> {
        let mut out = String::new();
        render_into(&mut out, &self.0, root, foreign)?;
        Ok(out)
    }
}

fn render_into(
    out: &mut String,
    parts: &[Part],
    current: &Value,
    foreign: fn(&str) -> Cow<'_, str>,
) -> Result<(), String> {
    for part in parts {
        match part {
            Part::Text(text) => out.push_str(text),
            Part::Values(path) => {
                for (position, value) in path.select_strictly(current)?.into_iter().enumerate() {
                    if position > 0 {
                        out.push(' ');
                    }
                    out.push_str(&foreign(&printed(value)?));
                }
            }
            Part::Range(path, body) => {
                for value in path.select_strictly(current)? {
                    render_into(out, body, value, foreign)?;
                }
            }
        }
    }
    Ok(())
}

fn printed(value: &Value) -> Result<Cow<'_, str>, String> {
    match value {
        Value::String(text) => Ok(text.into()),
        _ => json::compact(value)
            .map(Cow::Owned)
            .map_err(|cause| cause.to_string()),
    }
}

/// One path, as `--sort-by` and custom columns take it: the braces and the first dot are optional.
#[derive(Clone, Debug)]
pub struct FieldPath(ValuePath);

impl FieldPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let bare = text
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or(text);
        match bare.strip_prefix('.').unwrap_or(bare) {
            "" => Err("expected a field path, such as .spec.holderIdentity".into()),
            fields => parse::whole_path(&format!(".{fields}")).map(Self),
        }
    }

    /// What the path does not fit, such as a list that is too short, counts as missing.
    pub fn find<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.0.select(root, &mut None)
    }
}

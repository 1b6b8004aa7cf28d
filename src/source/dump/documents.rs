//! Splits a saved file into its objects: JSON or YAML, one document or several, lists or not.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::source::dump::objects::Object;

const DEEPEST_YAML: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Passes on every object that can be read, and returns the first thing wrong.
pub fn read(text: &str, mut found: impl FnMut(Object)) -> Result<(), String> {
    let start = text.trim_start();
    if ["NAME ", "NAMESPACE "]
        .iter()
        .any(|header| start.starts_with(header))
    {
        return Err("it is a table, which lacks the renewal times".to_owned());
    }
    let mut first_problem = Ok(());
    let mut note = |result: Result<(), String>| first_problem = first_problem.clone().and(result);
    if start.starts_with('{') || start.starts_with('[') {
        for json in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
            note(document(
                json.map_err(|cause| format!("it is not valid JSON: {cause}"))?
                    .get(),
                &mut found,
            ));
        }
    } else {
        yaml_documents(text).for_each(|(line, yaml)| match from_yaml(yaml) {
            Ok(values) => values
                .iter()
                .for_each(|value| note(document(&value.to_string(), &mut found))),
            Err(cause) if line == 1 => note(Err(cause)),
            Err(cause) => note(Err(format!(
                "{cause}, counting from the document at line {line}"
            ))),
        });
    }
    first_problem
}

/// Splits at `---` as kubectl does, so that one broken document hides no other. Each comes with its first line.
fn yaml_documents(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = text
        .match_indices("\n---")
        .map(|(index, _)| index + 1)
        .chain([text.len()]);
    ends.scan((1, 0), |(line, start), end| {
        let document = (*line, &text[*start..end]);
        (*line, *start) = (*line + document.1.matches('\n').count(), end);
        Some(document)
    })
}

fn from_yaml(yaml: &str) -> Result<Vec<Value>, String> {
    // The file's size is limited already; what remains to limit is what aliases and nesting make of it.
    let most = 2 * yaml.len() + 100_000;
    let budget = serde_saphyr::budget! { max_depth: DEEPEST_YAML, max_events: most, max_nodes: most, max_total_scalar_bytes: most };
    let options =
        serde_saphyr::options! { budget: budget, with_snippet: false, strict_booleans: true };
    serde_saphyr::from_multiple_with_options(yaml, options).map_err(|cause| {
        // Inside an alias, a breach comes wrapped in another kind of error.
        if cause.to_string().contains("budget breached") {
            return format!(
                "it nests deeper than {DEEPEST_YAML} levels, or its aliases expand beyond its own size"
            );
        }
        format!("it is not valid YAML: {}", cause.render_with_formatter(&serde_saphyr::UserMessageFormatter))
    })
}

fn document(json: &str, found: &mut impl FnMut(Object)) -> Result<(), String> {
    let envelope = match serde_json::from_str(json) {
        Ok(items) => Envelope {
            api_version: None,
            kind: Some("List".to_owned()),
            items: Some(items),
        },
        Err(_) => match serde_json::from_str(json) {
            Ok(envelope) => envelope,
            Err(_) => return Ok(()),
        },
    };
    let kind = envelope.kind.as_deref().unwrap_or_default();
    if kind == "Table" {
        return Err("it is a table, which lacks the renewal times".to_owned());
    }
    if !kind.ends_with("List") && envelope.items.is_none() {
        return Object::read(json, None).map(|object| object.into_iter().for_each(found));
    }
    let items = envelope.items.unwrap_or_default();
    if items.is_empty() && matches!(kind, "List" | "LeaseList") {
        found(Object::EmptyList);
    }
    // The items of a typed list do not repeat their type.
    let item_type = envelope
        .api_version
        .as_deref()
        .zip(kind.strip_suffix("List").filter(|kind| !kind.is_empty()));
    let results = items.iter().map(|item| {
        Object::read(item.get(), item_type).map(|object| object.into_iter().for_each(&mut *found))
    });
    results.collect::<Vec<_>>().into_iter().collect()
}

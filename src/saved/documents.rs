//! Splits a saved file into its objects: JSON or YAML, one document or several, lists or not.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::objects::Object;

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
    if ["NAME ", "NAMESPACE "].iter().any(|header| start.starts_with(header)) {
        return Err("it is a table, which lacks the renewal times".to_owned());
    }
    let mut first_problem = Ok(());
    let mut take = |json: &str| {
        let result = document(json, &mut found);
        first_problem = first_problem.clone().and(result);
    };
    if start.starts_with('{') || start.starts_with('[') {
        for document in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
            take(document.map_err(|cause| format!("it is not valid JSON: {cause}"))?.get());
        }
    } else {
        // The file's size is limited already; what remains to limit is what aliases and nesting make of it.
        let budget = serde_saphyr::budget! {
            max_depth: DEEPEST_YAML,
            max_events: text.len() + 1000,
            max_nodes: text.len() + 1000,
            max_documents: usize::MAX,
            max_total_scalar_bytes: 2 * text.len() + 100_000,
        };
        let options = serde_saphyr::options! { budget: budget, with_snippet: false, strict_booleans: true };
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options).map_err(|cause| match cause.to_string() { // Inside an alias, it comes wrapped in another kind of error.
 cause if cause.contains("budget breached") => {
                format!("it nests deeper than {DEEPEST_YAML} levels, or its aliases expand beyond its own size")
            }
            cause => format!("it is not valid YAML: {cause}"),
        })?;
        documents.iter().for_each(|document| take(&document.to_string()));
    }
    first_problem
}

fn document(json: &str, found: &mut impl FnMut(Object)) -> Result<(), String> {
    let envelope = match serde_json::from_str(json) {
        Ok(items) => Envelope { api_version: None, kind: Some("List".to_owned()), items: Some(items) },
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
    let item_type =
        envelope.api_version.as_deref().zip(kind.strip_suffix("List").filter(|kind| !kind.is_empty()));
    let results = items.iter().map(|item| {
        Object::read(item.get(), item_type).map(|object| object.into_iter().for_each(&mut *found))
    });
    results.collect::<Vec<_>>().into_iter().collect()
}

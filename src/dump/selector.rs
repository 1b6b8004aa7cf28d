//! Label and field selectors, for when there is no API server to apply them.

use std::sync::LazyLock;

use kube::core::{Expression, Selector, SelectorExt};
use regex::Regex;

use crate::error::{Error, Result};
use crate::model::record::Lease;

/// One requirement, and the comma after it.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^\s* (?<not>!)? \s* (?<key>[\w./-]+)
        (?: \s* (?<operator>==?|!=) \s* (?<value>[\w.:-]*) | \s+ (?<set>in|notin) \s* \( (?<values>[\w\s.,-]*) \) )?
        \s* (?:,|$)";
    Regex::new(pattern).expect("the pattern is a constant")
});

pub struct Selectors {
    labels: Selector,
    fields: Selector,
}

impl Selectors {
    pub fn parse(labels: &str, fields: &str) -> Result<Self> {
        let labels = expressions(labels).ok_or_else(|| {
            Error::usage(format!("cannot read the label selector {labels:?}"))
                .hint("use forms such as a=b,c!=d,e in (f,g),!h")
        })?;
        let fields = expressions(fields)
            .filter(|all| all.iter().all(is_field_expression))
            .ok_or_else(|| {
                Error::usage(format!("cannot read the field selector {fields:?}"))
                    .hint("use metadata.name or metadata.namespace, with = or !=")
            })?;
        Ok(Self {
            labels: labels.into_iter().collect(),
            fields: fields.into_iter().collect(),
        })
    }

    pub fn matches(&self, lease: &Lease) -> bool {
        let fields = [
            ("metadata.name".to_owned(), lease.key.name.clone()),
            ("metadata.namespace".to_owned(), lease.key.namespace.clone()),
        ];
        self.labels.matches(&lease.labels) && self.fields.matches(&fields.into())
    }
}

/// The API server allows only these on a Lease.
fn is_field_expression(expression: &Expression) -> bool {
    match expression {
        Expression::Equal(key, _) | Expression::NotEqual(key, _) => {
            key == "metadata.name" || key == "metadata.namespace"
        }
        _ => false,
    }
}

fn expressions(mut text: &str) -> Option<Vec<Expression>> {
    let mut expressions = Vec::new();
    while !text.trim().is_empty() {
        let parts = REQUIREMENT.captures(text)?;
        let part = |name| parts.name(name).map(|part| part.as_str());
        let key = part("key")?.to_owned();
        let value = part("value").unwrap_or_default().to_owned();
        let values = part("values")
            .unwrap_or_default()
            .split(',')
            .map(|value| value.trim().to_owned())
            .collect();
        expressions.push(match (part("not"), part("operator").or(part("set"))) {
            (Some(_), None) => Expression::DoesNotExist(key),
            (Some(_), Some(_)) => return None,
            (None, None) => Expression::Exists(key),
            (None, Some("!=")) => Expression::NotEqual(key, value),
            (None, Some("in")) => Expression::In(key, values),
            (None, Some("notin")) => Expression::NotIn(key, values),
            (None, Some(_)) => Expression::Equal(key, value),
        });
        text = &text[parts.get_match().end()..];
    }
    Some(expressions)
}

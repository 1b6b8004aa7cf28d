//! Prometheus rules, whose annotations give a command to paste.

use crate::output::command_line::PLUGIN;

const RULES: &str = include_str!("alerts.yaml");

pub fn rules() -> String {
    let (namespace, lease) = (quoted("$labels.namespace"), quoted("$labels.lease"));
    let context = [
        "{{ with $labels.context }} --context=",
        &quoted("."),
        "{{ end }}",
    ]
    .concat();
    RULES
        .replace(
            "description: kubectl lease",
            &format!("description: {}", *PLUGIN),
        )
        .replace("{lease}", &format!("{namespace}/{lease}"))
        .replace("{namespace}", &namespace)
        .replace("{context}", &context)
}

/// A Prometheus template that gives `value` as one word for a shell.
fn quoted(value: &str) -> String {
    [r"'{{ reReplaceAll `'` `'\''` ", value, " }}'"].concat()
}

//! A FlowSchema that keeps a namespace's renewals from queuing behind ordinary requests.

use serde_json::json;

const FLOW_SCHEMA: &str = include_str!("flow-schema.yaml");

pub fn for_namespace(namespace: &str) -> String {
    // A JSON string is a YAML string, even if it looks like a number.
    let quoted = |text: &str| json!(text).to_string();
    FLOW_SCHEMA
        .replace("{name}", &quoted(&format!("leases-of-{namespace}")))
        .replace("{namespace}", &quoted(namespace))
}

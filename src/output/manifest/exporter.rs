//! All that `metrics --listen` needs to run inside a cluster.

use serde_json::json;

use crate::output::manifest::rbac;

const OBJECTS: &str = include_str!("exporter.yaml");

/// A namespace that the user chose is not in the file, so that deleting the file's objects leaves it alone.
const OWN_NAMESPACE: &str = "kubectl-lease";

pub fn objects(image: &str, namespace: Option<&str>) -> String {
    let mut documents = Vec::new();
    if namespace.is_none() {
        documents.push(format!(
            "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {OWN_NAMESPACE}\n  labels:\n    \
             pod-security.kubernetes.io/enforce: restricted\n"
        ));
    }
    documents.push(rbac::role(
        "kubectl-lease-exporter",
        None,
        &[rbac::DIAGNOSING],
    ));
    // A JSON string is a YAML string, even if it looks like a number.
    let quoted = |text: &str| json!(text).to_string();
    let objects = OBJECTS
        .replace("{namespace}", &quoted(namespace.unwrap_or(OWN_NAMESPACE)))
        .replace("{image}", &quoted(image));
    documents.push(objects);
    documents.join("---\n")
}

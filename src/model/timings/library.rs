//! Recognises the electors that do not follow client-go's rules, by the field manager that they write under.

use crate::model::record::Lease;

/// The start of a manager's name, and its library.
const MANAGERS: [(&str, &str); 6] = [
    ("OpenAPI-Generator", "the Python client"),
    ("node-fetch", "a Node.js client"),
    ("fabric8", "fabric8"),
    ("Kubernetes Java Client", "the Java client"),
    ("kubert", "kubert"),
    ("kube-lease-manager", "kube-lease-manager"),
];

pub fn other_than_client_go(lease: &Lease) -> Option<&'static str> {
    let manager = lease.manager.as_deref()?;
    if lease.holder() == Some(manager) {
        return Some("kube-leader-election");
    }
    let known = MANAGERS
        .iter()
        .find(|(start, _)| manager.starts_with(start));
    known.map(|(_, library)| *library)
}

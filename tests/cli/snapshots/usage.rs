//! What belongs to no one command.

use crate::snapshots::transcript::Transcript;

#[test]
fn mistakes() {
    Transcript::new()
        .run("lst")
        .run("list --no-such-flag")
        .run("list --state Dead")
        .run("list --older-than soon")
        .run("list --kubeconfig missing.yaml")
        .check("usage_mistakes");
}

#[test]
fn version() {
    Transcript::new()
        .run("version")
        .filter(&regex::escape(env!("CARGO_PKG_VERSION")), "[VERSION]")
        .check("version");
}

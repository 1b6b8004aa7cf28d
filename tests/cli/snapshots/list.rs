//! `list`.

use crate::snapshots::transcript::Transcript;

#[test]
fn tables() {
    Transcript::new()
        .run("list -f dump.yaml")
        .run("list -f dump.yaml -o wide --show-labels")
        .run("list -f dump.yaml -n shop --no-headers")
        .run("list -f dump.yaml -o name --sort-by .spec.renewTime")
        .run("list -f dump.yaml -o custom-columns=NAME:.metadata.name,STATE:.status.state")
        .check("list_tables");
}

#[test]
fn objects() {
    Transcript::new()
        .run("list shop/orders-leader -f dump.yaml -o json")
        .run("list shop/orders-leader -f dump.yaml -o yaml")
        .check("list_objects");
}

#[test]
fn misses_and_errors() {
    Transcript::new()
        .run("list -f dump.yaml -n empty")
        .run("list -f dump.yaml orders-leder")
        .run("list -f dump.yaml -n infra orders-leader")
        .run("list -f dump.yaml -o xml")
        .run("list -f dump.yaml --sort-by nothing")
        .run("list -f missing.yaml")
        .run_with_input("list -f -", "{\"kind\": ")
        .check("list_errors");
}

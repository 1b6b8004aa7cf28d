//! `history`.

use crate::snapshots::transcript::Transcript;

#[test]
fn files() {
    Transcript::new()
        .run("history -f history")
        .run("history cart -f history -o json")
        .run("history -f format-1/watch.jsonl")
        .run("history -f format-1/fence.json -f format-1/released-election.json")
        .check("history_files");
}

#[test]
fn errors() {
    let cut_short = &include_str!("../../fixtures/history/audit.jsonl")[..900];
    Transcript::new()
        .run_with_input("history -f -", "nothing about Leases\n")
        .run_with_input("history -f -", cut_short)
        .run_with_input("history -f -", "successfully acquired lease shop/cart\n")
        .run("history orders -f history")
        .run("history -l app=cart -f history")
        .run("history -f missing.log")
        .run("history --since 0")
        .run("timeline history/audit.jsonl")
        .check("history_errors");
}

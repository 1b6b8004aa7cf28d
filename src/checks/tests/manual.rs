//! The list of checks, and the table in `docs/doctor.md` that is written from it.

use std::fs;

use crate::checks::{CHECKS, Check};

#[test]
fn a_check_stands_in_only_for_later_ones() {
    for (position, check) in CHECKS.iter().enumerate() {
        for other in check.stands_in_for {
            let is_later = CHECKS[position + 1..]
                .iter()
                .any(|it| it.name == other.name);
            assert!(is_later, "{} must come before {}", check.name, other.name);
        }
    }
}

#[test]
fn the_manual_has_every_check() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/doctor.md");
    let page = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let header = "| Check | Finds | First step |\n|---|---|---|\n";
    let (before, rest) = page.split_once(header).unwrap();
    let (_, after) = rest.split_once("\n\n").unwrap();

    let row = |check: &&Check| {
        format!(
            "| `{}` | {} | {} |\n",
            check.name, check.manual.finds, check.manual.first_step
        )
    };
    let rows: String = CHECKS.iter().map(row).collect();
    let current = format!("{before}{header}{rows}\n{after}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, current).unwrap();
    } else {
        assert!(
            page == current,
            "docs/doctor.md is out of date; run UPDATE_DOCS=1 cargo test"
        );
    }
}

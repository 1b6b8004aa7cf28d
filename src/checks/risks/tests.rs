use std::time::Duration;

use crate::checks::ignore::Ignore;
use crate::checks::risks::ALL;
use crate::checks::risks::assessment::Forecast;
use crate::checks::risks::overview::Overview;
use crate::error::Origin;
use crate::facts::store::Facts;
use crate::model::examples::{judged, lease, named};
use crate::output::style::OutputStyle;

#[test]
fn the_docs_list_every_risk() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/risks.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (before, table) = page.split_once("| Risk |").unwrap();
    let (_, after) = table.split_once("\n\n").unwrap();
    let rows = ALL.map(|risk| format!("| `{}` | {} | {} |\n", risk.name, risk.when, risk.change));
    let expected = format!(
        "{before}| Risk | When | What to change |\n|---|---|---|\n{}\n{after}",
        rows.concat()
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(
        page == expected,
        "docs/risks.md is out of date: run `UPDATE_DOCS=1 cargo test docs`"
    );
}

#[test]
fn the_table_fits_the_terminal_and_keeps_the_verdict() {
    let long = format!(
        "openshift-controller-manager-operator/{}-lock",
        "long-".repeat(12)
    );
    let facts = Facts::of(["apps/lock", &long].map(|key| judged(named(key, lease("a", 15, 1)))));
    let outage = Duration::from_secs(30);
    let forecast = Forecast::of(&facts, outage, &Ignore::default());
    for width in [80, 100, 140, 200] {
        let overview = Overview {
            forecasts: vec![(&Origin::default(), &forecast)],
            outage,
            shows_namespace: true,
            is_wide: false,
            style: OutputStyle {
                width: Some(width),
                ..OutputStyle::default()
            },
        }
        .text();
        for row in overview.lines().skip(1).take(2) {
            assert!(
                row.chars().count() <= width && row.contains("~ends"),
                "{overview}"
            );
        }
        assert_eq!(overview.contains("-o wide"), width < 200, "{overview}");
    }
}

impl Overview<'_> {
    fn text(&self) -> String {
        let mut out = Vec::new();
        self.write(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }
}

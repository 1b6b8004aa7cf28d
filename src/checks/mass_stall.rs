//! `mass-stall`: the Leases of unrelated processes were disturbed at one time.

use std::collections::HashSet;

use crate::checks::finding::{Finding, Severity, Step};
use crate::checks::scene::{Scene, keys};
use crate::checks::{Check, Manual, steps};
use crate::error::{Hint, Subcommand};
use crate::facts::case::Case;
use crate::facts::load::others::{FEWEST_IN_A_STALL, STALL_WINDOW};
use crate::history::cause::kind::CauseKind;
use crate::history::words::cause;
use crate::model::need::Need;
use crate::model::time::{MINUTE, Time};
use crate::output::phrases::count;

pub static CHECK: Check = Check {
    name: "mass-stall",
    needs: &[Need::Watch, Need::OtherLeases],
    stands_in_for: &[],
    run: |scene| Vec::from_iter(check(scene)),
    manual: Manual {
        finds: "Leases of three or more processes that stopped (in the last hour), were renewed late, or changed leader (in the last 10 minutes) within 30 s of each other",
        first_step: "Look for what they share",
    },
};

/// When a Lease showed one kind of disturbance, if it did.
type Sign = fn(&Case) -> Option<Time>;

/// The gravest sign that enough Leases show is the one that is reported.
const SIGNS: [(&str, Sign); 4] = [
    ("stopped being renewed", |case| case.stopped()),
    ("were renewed late", delayed),
    ("changed leader", |case| case.changed_leader()),
    ("lost or changed their leader", |case| case.lost_leader()),
];
/// A new leader comes up to this long after the errors that ended the old one.
const LONGEST_GAP: i64 = 5 * MINUTE;

pub struct Stall<'a> {
    pub time: Time,
    pub cases: Vec<&'a Case<'a>>,
}

fn check(scene: &Scene) -> Option<Finding> {
    let (what, Stall { time, cases }) = largest(&scene.cases)?;
    let is_still_stale = cases.iter().any(|case| case.is_stale());
    let severity = if is_still_stale {
        Severity::Error
    } else {
        Severity::Warning
    };
    let text = format!(
        "{} of unrelated processes {what} at about {time}",
        count(cases.len(), "Lease")
    );
    let logged = cases.iter().find_map(|case| {
        let since = if case.is_stale() {
            case.last_write()?
        } else {
            time.plus(-LONGEST_GAP)
        };
        scene.cause_since(case, since)
    });
    let admission = logged
        .iter()
        .filter(|it| matches!(it.cause.kind(), CauseKind::Webhook | CauseKind::Policy));
    let finding = Finding::listing(keys(&cases), severity, text)
        .steps(admission.map(|it| cause::remedy(&it.cause).into()));
    Some(finding.step(step(&cases)).because(logged))
}

fn step(cases: &[&Case]) -> Step {
    let node = cases.first().and_then(|case| case.judged.node());
    if let Some(node) = node.filter(|_| cases.iter().all(|case| case.judged.node() == node)) {
        return steps::describe_node(format!("all of them are on Node {node}; look at it"), node);
    }
    let text =
        "look for what they share: etcd, the API server or the network. To see what their logs say";
    let leases = keys(cases);
    Hint::plugin(
        text,
        Subcommand::History,
        steps::scope(&leases).into_iter().chain(["--since=1h"]),
    )
    .into()
}

pub fn largest<'a>(cases: &[&'a Case<'a>]) -> Option<(&'static str, Stall<'a>)> {
    SIGNS
        .into_iter()
        .find_map(|(what, sign)| Some((what, together(cases, sign)?)))
}

/// The largest group of Leases that showed a sign at about one time, if enough processes are behind it.
pub fn together<'a>(cases: &[&'a Case<'a>], sign: Sign) -> Option<Stall<'a>> {
    let mut signs: Vec<(Time, &Case)> = cases
        .iter()
        .filter_map(|case| Some((sign(case)?, *case)))
        .collect();
    signs.sort_by_key(|(time, _)| *time);
    let mut largest: &[(Time, &Case)] = &[];
    for (start, (first, _)) in signs.iter().enumerate() {
        let end = signs.partition_point(|(time, _)| *time <= first.plus(STALL_WINDOW));
        let window = &signs[start..end];
        if window.len() >= largest.len() && is_stall(window) {
            largest = window;
        }
    }
    Some(Stall {
        time: largest.first()?.0,
        cases: largest.iter().map(|(_, case)| *case).collect(),
    })
}

/// A stall of other Leases must not hide one of the Leases in question.
fn is_stall(window: &[(Time, &Case)]) -> bool {
    let mut processes = HashSet::new();
    let has_enough = window.iter().any(|(_, case)| {
        processes.insert(case.process());
        processes.len() >= FEWEST_IN_A_STALL
    });
    has_enough && window.iter().any(|(_, case)| !case.observed.is_context)
}

pub fn delayed(case: &Case) -> Option<Time> {
    case.observed.watched.delays.last().copied()
}

//! `clock-skew`: a holder's clock, or this machine's, disagrees with the API server's.

use crate::checks::finding::{Finding, Group, Severity, Step};
use crate::checks::scene::Scene;
use crate::checks::{Check, Manual};
use crate::facts::case::Case;
use crate::facts::store::Facts;
use crate::facts::watch::probes::are_slow;
use crate::model::time::MINUTE;
use crate::model::verdict::{SKEW_TOLERANCE, State};
use crate::output::advice;

pub static CHECK: Check = Check {
    name: "clock-skew",
    needs: &[],
    stands_in_for: &[],
    run: |scene| {
        local(scene.facts)
            .into_iter()
            .chain(scene.each(holder))
            .collect()
    },
    manual: Manual {
        finds: "A holder's clock, or this machine's, over 5 s from the server's",
        first_step: "Time synchronisation",
    },
};

fn holder(scene: &Scene, case: &Case) -> Option<Finding> {
    let error = advice::clock_error(case.judged).filter(|_| case.state() == State::Held)?;
    // A write that is slow to be stored looks like one from a slow clock.
    let is_a_little_behind = case
        .judged
        .verdict
        .skew
        .is_some_and(|it| (-MINUTE..0).contains(&it));
    if is_a_little_behind && are_slow(&scene.facts.reads) {
        return None;
    }
    let step = |place: &str| -> Step {
        format!("check time synchronisation {place}; this plugin allows for the difference, but other readers may not").into()
    };
    let place = case
        .judged
        .node()
        .map_or("where the holder runs".to_owned(), |node| {
            format!("on Node {node}")
        });
    let group = Group {
        name: String::new(),
        text: Some(format!(
            "clocks disagree with the API server's ({error}, for one)"
        )),
        steps: Some(vec![step("where the holders run")]),
    };
    let message = format!(
        "a clock disagrees with the API server's: {} ({error})",
        case.key
    );
    Some(
        Finding::about(case, Severity::Warning, message)
            .step(step(&place))
            .in_group(group),
    )
}

fn local(facts: &Facts) -> Option<Finding> {
    if facts.local_skew.abs() <= SKEW_TOLERANCE || are_slow(&facts.reads) {
        return None;
    }
    let message = format!(
        "this machine's clock is {}, compared with the API server's",
        advice::offset(facts.local_skew)
    );
    let step = "check its time synchronisation; this plugin does not use that clock, but kubectl's ages do";
    Some(Finding::new(Severity::Warning, message).step(step))
}

//! What the user is shown before being asked: where, what, on what evidence, and the exact change.

use std::collections::BTreeSet;

use crate::error::Hint;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::systems::system::Type;
use crate::model::time::{age, wait};
use crate::model::verdict::State;
use crate::output::advice;
use crate::output::column::Column;
use crate::output::election::holder_status;
use crate::output::escape::escape;
use crate::output::table::Table;
use crate::recovery::engine::update::{dropped_annotation, duration_set_by_another, free_holder};
use crate::recovery::lengths::{fence_length, fence_range, is_short_fence};
use crate::recovery::options::{Options, failover_hint};
use crate::recovery::plan::{Plan, Stop};
use crate::recovery::successor::steering::Steering;
use crate::recovery::successor::words as moves;

pub const LABEL_WIDTH: usize = 10;
/// For a safety wait of more seconds than this, the plan says how to skip it.
const LONG_WAIT: u64 = 120;

/// One line of a plan, escaped.
pub fn field(label: &str, text: &str) -> String {
    format!("{:LABEL_WIDTH$}{}", format!("{label}:"), escape(text))
}

/// The cluster that will be written to.
pub fn target(context: Option<&str>, server: &str) -> Vec<String> {
    vec![
        field("Context", context.unwrap_or("<none>")),
        field("Server", server),
    ]
}

/// The Lease, its holder, and the evidence for its state.
pub fn lease_fields(judged: &Judged) -> Vec<String> {
    let Judged { lease, verdict, .. } = judged;
    let system = verdict.system_name().map(|system| format!(", {system}"));
    let state = format!(
        "{} ({}{})",
        lease.key,
        verdict.state,
        system.unwrap_or_default()
    );
    let mut lines = vec![field("Lease", &state)];
    if let Some(identity) = lease.holder() {
        lines.push(field("Holder", &identity::abridged(identity)));
    }
    if let Some(holder) = &judged.holder {
        let mut status = holder_status(holder);
        if let Some(pod) = &holder.pod {
            status += &format!(", Pod {}", pod.key);
        }
        if let Some(node) = &holder.node {
            status += &format!(", Node {node}");
        }
        lines.push(field("Status", &status));
    }
    let mut evidence = format!("it {}", advice::sentence(judged));
    if let Some(note) = advice::clock_note(judged) {
        evidence += &format!("; {note}");
    }
    lines.push(field("Evidence", &evidence));
    lines
}

/// The Pod that holds the Lease, or else the name in its identity.
pub fn leader(judged: &Judged) -> String {
    match judged.pod() {
        Some(pod) => pod.key.name.clone(),
        None => {
            let holder = judged.lease.holder().unwrap_or_default();
            identity::abridged(identity::short(holder)).into_owned()
        }
    }
}

/// The whole plan, but for its [`target`].
pub fn lines(plans: &[Plan], options: &Options) -> Vec<String> {
    let mut lines = match plans {
        _ if options.is_failover() => moves::lines(plans, options),
        [plan] => one_plan(plan, options),
        _ => many_plans(plans, options),
    };
    if !options.is_failover() {
        lines.extend(distinct("Change", plans.iter().map(change)));
        if plans.iter().any(|plan| plan.stop == Stop::Fence) {
            let effect = "nobody leads during the fence. The holder's container will probably restart, and may win again";
            lines.push(field("Effect", effect));
        }
    }
    let cautions = plans.iter().flat_map(|plan| {
        let system = plan.judged.verdict.system;
        let of_system = system.and_then(|it| Some(format!("{}: {}", it.name, it.caution?)));
        let own = plan.cautions.iter().map(move |caution| match plans {
            [_] => caution.clone(),
            _ => format!("{}: {caution}", plan.key()),
        });
        own.chain(of_system)
    });
    lines.extend(distinct("Caution", cautions));
    let unchecked = plans.iter().flat_map(|plan| &plan.unchecked);
    lines.extend(distinct("Unseen", unchecked.map(ToString::to_string)));
    lines
}

pub fn warnings(plans: &[Plan], options: &Options) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_risky =
        |plan: &Plan| plan.stop == Stop::Unfenced && plan.judged.verdict.state != State::Locked;
    if plans.iter().any(is_risky) {
        let text = "--no-fence: if the holder is alive, there can be two leaders until it notices";
        warnings.push(text.to_owned());
    }
    let may_fence = |plan: &&Plan| plan.stop == Stop::Fence || plan.fences_if_renewed;
    let longest = plans
        .iter()
        .filter(may_fence)
        .map(|plan| plan.duration)
        .max();
    if let (Some(chosen), Some(duration)) = (options.fence_for, longest)
        && is_short_fence(chosen, duration)
    {
        warnings.push(format!(
            "--fence-for is shorter than the safe {}: if the holder acts for longer, there can be two leaders",
            wait(fence_length(duration, None))
        ));
    }
    warnings
}

/// The better ways, if there are any.
pub fn hints(plans: &[Plan]) -> Vec<Hint> {
    let mut moves = plans.iter().filter_map(Plan::hand_over);
    let to_steer = moves.find_map(|planned| match &planned.steering {
        Steering::Impossible(cause) => cause.remedy(),
        _ => None,
    });
    let mut hints = Vec::from_iter(to_steer);
    let [plan] = plans else {
        return hints;
    };
    if plan.hand_over().is_some() {
        return hints;
    }
    if matches!(plan.stop, Stop::SafetyWait(length) if length.as_secs() > LONG_WAIT) {
        hints.push(
            "if you know that its holder has stopped, --force --no-fence skips that wait".into(),
        );
    }
    if plan.stop == Stop::Fence && !plan.deletes() {
        hints.push(failover_hint(
            "to make sure that a standby takes over, use failover",
            plan.key(),
        ));
    }
    hints
}

pub fn steps(plan: &Plan, options: &Options) -> String {
    let last = if plan.deletes() {
        "delete it"
    } else {
        "clear it"
    };
    let fence = options
        .fence_for
        .map_or_else(|| fence_range(plan.duration), wait);
    let mut steps = match plan.stop {
        Stop::AtOnce => last.to_owned(),
        Stop::Unfenced => format!("{last} with no fence and no safety wait"),
        Stop::ShortWait(length) | Stop::SafetyWait(length) if plan.fences_if_renewed => {
            format!(
                "watch it for {} (fence it for {fence} if it is renewed), then {last}",
                wait(length)
            )
        }
        Stop::ShortWait(length) | Stop::SafetyWait(length) => {
            format!("watch it for {}, then {last}", wait(length))
        }
        Stop::Fence | Stop::Evict => {
            let early = if plan.watches_exit() {
                ", or until its holder exits"
            } else {
                ""
            };
            format!("fence it for {fence}{early}, then {last}")
        }
    };
    for legacy_lock in &plan.legacy_locks {
        steps += &format!(", and clear its legacy {} lock", legacy_lock.kind);
    }
    steps
}

fn one_plan(plan: &Plan, options: &Options) -> Vec<String> {
    let mut lines = lease_fields(&plan.judged);
    if let Some(finished) = plan.exit_on_record {
        let ago = age(plan.judged.verdict.observed.seconds_since(finished));
        lines.push(field(
            "Exit",
            &format!("its container exited {ago} ago, after its last renewal"),
        ));
    }
    lines.push(field("Plan", &steps(plan, options)));
    lines
}

fn many_plans(plans: &[Plan], options: &Options) -> Vec<String> {
    let columns = [
        Column::Namespace,
        Column::Name,
        Column::State,
        Column::Holder,
        Column::Renewed,
        Column::HolderStatus,
        Column::Node,
    ];
    let mut table = Table::default();
    table.row(columns.iter().map(<&str>::from).chain(["PLAN", "NOTE"]));
    for plan in plans {
        let note = advice::note(&plan.judged).unwrap_or_default();
        let cells = columns
            .iter()
            .map(|column| column.cell(&plan.judged, false).shown());
        table.row(cells.chain([steps(plan, options).into(), note.into()]));
    }
    table.lines()
}

fn change(plan: &Plan) -> String {
    if plan.deletes() {
        return "delete the Lease, after saving a backup".to_owned();
    }
    let judged = &plan.judged;
    let holder = if free_holder(judged).is_some() {
        "\"\""
    } else {
        "null"
    };
    let mut change = format!("holderIdentity: {holder}");
    if judged.verdict.kind != Type::Lock {
        if duration_set_by_another(judged).is_some() {
            change += ", acquireTime: now, and renewTime: one duration ago";
        } else if judged.lease.spec.lease_duration_seconds.is_some() {
            change += ", leaseDurationSeconds: 1, acquireTime and renewTime: now";
        } else {
            change += ", and its times: now";
        }
    }
    if let Some(annotation) = dropped_annotation(judged) {
        change += &format!(", and drop the annotation {annotation}");
    }
    change
}

fn distinct(label: &str, texts: impl Iterator<Item = String>) -> Vec<String> {
    let texts: BTreeSet<String> = texts.collect();
    texts.iter().map(|text| field(label, text)).collect()
}

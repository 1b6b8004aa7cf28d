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
use crate::recovery::rules::lengths::{fence_length, is_short_fence};
use crate::recovery::rules::plan::{Method, ReleaseOptions};
use crate::recovery::rules::update::{dropped_annotation, free_holder};
use crate::recovery::run::task::Task;
use crate::recovery::words::refusal::{failover, fence_range};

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

/// What the Leases' systems warn of, and what could not be looked at.
pub fn cautions(tasks: &[Task]) -> Vec<String> {
    let mut lines = distinct("Caution", tasks, |task| {
        let system = task.judged.verdict.system?;
        Some(format!("{}: {}", system.name, system.caution?))
    });
    lines.extend(distinct("Unseen", tasks, |task| {
        let kinds: Vec<String> = task.unseen.iter().map(ToString::to_string).collect();
        let kinds = kinds.join(" or ");
        (!kinds.is_empty()).then(|| {
            format!("no permission to look for a legacy {kinds} lock, which would keep candidates waiting")
        })
    }));
    lines
}

/// The whole plan of a release or a prune, but for its [`target`].
pub fn lines(tasks: &[Task], options: &ReleaseOptions) -> Vec<String> {
    let mut lines = match tasks {
        [task] => one_task(task, options),
        _ => many_tasks(tasks, options),
    };
    lines.extend(distinct("Change", tasks, |task| Some(change(task))));
    if tasks.iter().any(|task| task.method == Method::Fence) {
        let effect = "nobody leads during the fence. The holder's container will probably restart, and may win again";
        lines.push(field("Effect", effect));
    }
    lines.extend(cautions(tasks));
    lines
}

pub fn warnings(tasks: &[Task], options: &ReleaseOptions) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_risky =
        |task: &Task| task.method == Method::Unfenced && task.judged.verdict.state != State::Locked;
    if tasks.iter().any(is_risky) {
        let text = "--no-fence: if the holder is alive, there can be two leaders until it notices";
        warnings.push(text.to_owned());
    }
    let may_fence = |task: &&Task| task.method == Method::Fence || task.fences_if_renewed(options);
    let longest = tasks
        .iter()
        .filter(may_fence)
        .map(|task| task.duration)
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

/// The better ways, if there are any, for a plan of one Lease.
pub fn hints(tasks: &[Task]) -> Vec<Hint> {
    let [task] = tasks else {
        return Vec::new();
    };
    let judged = &task.judged;
    let mut hints = Vec::new();
    if matches!(task.method, Method::SafetyWait(length) if length.as_secs() > LONG_WAIT) {
        hints.push(
            "if you know that its holder has stopped, --force --no-fence skips that wait".into(),
        );
    }
    if task.method == Method::Fence && !task.goal.is_delete() {
        hints.push(failover(
            "to make sure that a standby takes over, use failover",
            judged,
        ));
    }
    hints
}

pub fn steps(task: &Task, options: &ReleaseOptions) -> String {
    let last = if task.goal.is_delete() {
        "delete it"
    } else {
        "clear it"
    };
    let mut steps = match task.method {
        Method::AtOnce => last.to_owned(),
        Method::Unfenced => format!("{last} with no fence and no safety wait"),
        Method::SafetyWait(length) if task.fences_if_renewed(options) => {
            format!(
                "watch it for {} (fence it if it is renewed), then {last}",
                wait(length)
            )
        }
        Method::SafetyWait(length) => format!("watch it for {}, then {last}", wait(length)),
        Method::Fence => {
            let length = options
                .fence_for
                .map_or_else(|| fence_range(task.duration), wait);
            let early = if task.watches_exit {
                ", or until its holder exits"
            } else {
                ""
            };
            format!("fence it for {length}{early}, then {last}")
        }
    };
    for legacy_lock in &task.legacy_locks {
        steps += &format!(", and clear its legacy {} lock", legacy_lock.kind);
    }
    steps
}

fn one_task(task: &Task, options: &ReleaseOptions) -> Vec<String> {
    let mut lines = lease_fields(&task.judged);
    if let Some(finished) = task.exit_on_record {
        let ago = age(task.judged.verdict.observed.seconds_since(finished));
        lines.push(field(
            "Exit",
            &format!("its container exited {ago} ago, after its last renewal"),
        ));
    }
    lines.push(field("Plan", &steps(task, options)));
    lines
}

fn many_tasks(tasks: &[Task], options: &ReleaseOptions) -> Vec<String> {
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
    for task in tasks {
        let note = advice::note(&task.judged).unwrap_or_default();
        let cells = columns
            .iter()
            .map(|column| column.cell(&task.judged, false).shown());
        table.row(cells.chain([steps(task, options).into(), note.into()]));
    }
    table.lines()
}

fn change(task: &Task) -> String {
    if task.goal.is_delete() {
        return "delete the Lease, after saving a backup".to_owned();
    }
    let judged = &task.judged;
    let holder = if free_holder(judged).is_some() {
        "\"\""
    } else {
        "null"
    };
    let mut change = format!("holderIdentity: {holder}");
    if judged.verdict.kind != Type::Lock {
        if judged.lease.spec.lease_duration_seconds.is_some() {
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

fn distinct(label: &str, tasks: &[Task], text: impl Fn(&Task) -> Option<String>) -> Vec<String> {
    let texts: BTreeSet<String> = tasks.iter().filter_map(text).collect();
    texts.iter().map(|text| field(label, text)).collect()
}

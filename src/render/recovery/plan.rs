//! What the user is shown before being asked: where, what, on what evidence, and the exact change.

use std::collections::BTreeSet;

use crate::cluster::client::Cluster;
use crate::lease::holder::HolderStatus;
use crate::lease::identity;
use crate::lease::judged::Judged;
use crate::lease::systems::system::Type;
use crate::lease::time::wait;
use crate::lease::verdict::State;
use crate::recovery::rules::change::dropped_annotation;
use crate::recovery::rules::plan::{Method, fence_range};
use crate::recovery::run::{Options, Task};
use crate::render::column::Column;
use crate::render::description::holder_status;
use crate::render::table::Table;
use crate::render::{advice, remedy};

pub fn show(cluster: &Cluster, tasks: &[Task], options: &Options) {
    field(
        options,
        "Context",
        cluster.connection.context().unwrap_or("<none>"),
    );
    field(options, "Server", &cluster.connection.server);
    match tasks {
        [task] => show_one(task, options),
        _ => show_many(tasks, options),
    }
    let distinct = |label: &str, text: &dyn Fn(&Task) -> Option<String>| {
        tasks
            .iter()
            .filter_map(text)
            .collect::<BTreeSet<String>>()
            .iter()
            .for_each(|text| field(options, label, text));
    };
    distinct("Change", &|task| Some(change(&task.judged, options)));
    distinct("Caution", &|task| {
        task.judged
            .verdict
            .system
            .and_then(|it| Some(format!("{}: {}", it.name, it.caution?)))
    });
    distinct("Unseen", &|task| {
        let kinds: Vec<String> = task.unseen.iter().map(ToString::to_string).collect();
        (!kinds.is_empty()).then(|| {
            format!(
                "you may not look for a twin ({}), which would keep the lock held",
                kinds.join(" or ")
            )
        })
    });
    if tasks.iter().any(|task| task.method == Method::Unfenced) {
        options
            .ui
            .warn("--no-fence: if the holder is alive, there can be two leaders until it notices");
    }
    let is_short = |task: &Task| {
        options.wishes.fence_for.is_some_and(|length| {
            length.as_secs() as i64 <= task.judged.verdict.duration.unwrap_or(0)
        })
    };
    if tasks
        .iter()
        .any(|task| task.method == Method::Fence && is_short(task))
    {
        options.ui.warn(
            "--fence-for is no longer than the term: if the holder acts for longer, there can be two leaders",
        );
    }
}

fn show_one(task: &Task, options: &Options) {
    let judged = &task.judged;
    let system = judged
        .verdict
        .system_name()
        .map(|system| format!(", {system}"))
        .unwrap_or_default();
    field(
        options,
        "Lease",
        &format!("{} ({}{system})", judged.lease.key, judged.verdict.state),
    );
    if let Some(identity) = judged.lease.holder() {
        field(options, "Holder", &identity::abridged(identity));
    }
    if let Some(holder) = &judged.holder {
        let pod = holder
            .pod
            .as_ref()
            .map(|pod| format!(", Pod {}", pod.key))
            .unwrap_or_default();
        let node = holder
            .node
            .as_ref()
            .map(|node| format!(", Node {node}"))
            .unwrap_or_default();
        field(
            options,
            "Status",
            &format!("{}{pod}{node}", holder_status(holder)),
        );
    }
    let clock = advice::clock_note(judged)
        .map(|note| format!("; {note}"))
        .unwrap_or_default();
    field(
        options,
        "Evidence",
        &format!("it {}{clock}", advice::sentence(judged)),
    );
    field(options, "Plan", &steps(task, options));
    if matches!(task.method, Method::Prove(length) if length.as_secs() > 120) {
        options
            .ui
            .tip("if you know that its holder has stopped, --force --no-fence skips that wait");
    }
    if judged.verdict.state == State::Stale
        && matches!(
            judged.holder_status(),
            Some(HolderStatus::Running | HolderStatus::NodeReady | HolderStatus::NodeNotReady)
        )
    {
        remedy::advice_for(judged)
            .iter()
            .take(1)
            .for_each(|hint| options.ui.hint(hint, &options.origin));
    }
}

fn show_many(tasks: &[Task], options: &Options) {
    use Column::*;
    let columns = [Namespace, Name, State, Holder, Renewed, HolderStatus, Node];
    let mut table = Table::default();
    table.row(columns.iter().map(<&str>::from).chain(["PLAN", "NOTE"]));
    for task in tasks {
        let note = advice::note(&task.judged).unwrap_or_default();
        let cells = columns
            .iter()
            .map(|column| column.cell(&task.judged, false).shown());
        table.row(cells.chain([steps(task, options).into(), note.into()]));
    }
    table.lines().iter().for_each(|line| options.ui.say(line));
}

pub fn steps(task: &Task, options: &Options) -> String {
    let last = if options.wishes.delete {
        "delete it"
    } else {
        "clear it"
    };
    let fallback = if options.wishes.force && options.selects_renewed {
        " (fence it if it is renewed)"
    } else {
        ""
    };
    let steps = match task.method {
        Method::AtOnce => last.to_owned(),
        Method::Unfenced => format!("{last} with no fence and no proof"),
        Method::Prove(length) => format!("watch it for {}{fallback}, then {last}", wait(length)),
        Method::AwaitLapse(length) => format!(
            "wait {} for it to lapse{fallback}, then {last}",
            wait(length)
        ),
        Method::Fence => {
            let range = || fence_range(task.judged.verdict.duration.unwrap_or_default());
            format!(
                "fence it for {}, then {last}",
                options.wishes.fence_for.map_or_else(range, wait)
            )
        }
    };
    task.legacy_locks.iter().fold(steps, |steps, legacy_lock| {
        format!("{steps}, and clear its {} twin", legacy_lock.kind)
    })
}

fn change(judged: &Judged, options: &Options) -> String {
    match (judged.verdict.kind, dropped_annotation(judged)) {
        _ if options.wishes.delete => "delete the Lease, after saving a backup".to_owned(),
        (Type::Lock, Some(annotation)) => {
            format!("holderIdentity: null, and drop the annotation {annotation}")
        }
        (Type::Lock, None) => "holderIdentity: null".to_owned(),
        _ => r#"holderIdentity: "", leaseDurationSeconds: 1, acquireTime and renewTime: now"#
            .to_owned(),
    }
}

fn field(options: &Options, label: &str, text: &str) {
    options.ui.say(&format!("{:10}{text}", format!("{label}:")));
}

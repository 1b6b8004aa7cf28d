//! The steps that `release` and `prune` share: one plan, one prompt, a backup, then every Lease side by side.

use crate::cluster::client::Cluster;
use crate::commands::backup;
use crate::commands::confirm::{Question, confirm};
use crate::commands::reporter::{ProgressLines, Reporter};
use crate::commands::safeguards::Safeguards;
use crate::error::{Origin, Result};
use crate::facts::Source;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::verdict::State;
use crate::recovery::diagnosed;
use crate::recovery::rules::plan::Method;
use crate::recovery::run::engine::Engine;
use crate::recovery::run::outcome::{Outcome, Succession};
use crate::recovery::run::prepare::{Prepared, prepare};
use crate::recovery::run::task::{DryRun, EngineOptions, Job, Task};
use crate::recovery::words::{ending, plan};
use crate::ui::{Ui, prompt};

pub async fn carry_out(
    ui: &Ui,
    source: &Source,
    jobs: Vec<Job>,
    options: &EngineOptions,
    safeguards: &Safeguards,
    reporter: &mut Reporter<'_>,
) -> Result<()> {
    let cluster = source.require_cluster()?;
    let Prepared { tasks, settled } = prepare(cluster, jobs, options).await;
    for (job, end) in &settled {
        reporter.report(ending::settled(job, end, options));
    }
    if tasks.is_empty() {
        return Ok(());
    }
    ui.show(&plan::target(
        cluster.connection.context(),
        &cluster.connection.server,
    ));
    ui.show(&plan::lines(&tasks, &options.release));
    for warning in plan::warnings(&tasks, &options.release) {
        ui.warn(&warning);
    }
    let mut hints = plan::hints(&tasks);
    if let [task] = &tasks[..]
        && task.judged.verdict.state == State::Stale
        && !task.goal.is_delete()
    {
        hints.extend(diagnosed::before_release(source, &task.judged).await);
    }
    for mut hint in hints {
        safeguards.keep_dry_run(&mut hint);
        ui.hint(&hint, &source.origin);
    }
    if options.dry_run == DryRun::None {
        let mut ready = ask(ui, &tasks, options, safeguards).await;
        if ready.is_ok() && options.release.delete {
            ready = save_backup(ui, cluster, &source.origin, &tasks, safeguards);
        }
        if let Err(error) = ready {
            reporter.report_all(tasks.iter().map(|task| &task.judged), &error);
            return Ok(());
        }
    }
    let mut untaken = Vec::new();
    let work = async {
        let lines = ProgressLines::new(ui);
        let on_progress = |key: &Key, event| lines.show(key, event);
        let engine = Engine::new(cluster, options, ui.defer_interrupt(), &on_progress).await;
        let on_outcome = |task: &Task, outcome: Outcome| {
            if matches!(outcome.successor, Some(Succession::Nobody { .. }))
                && !task.goal.is_delete()
            {
                untaken.push(task.judged.clone());
            }
            reporter.report(ending::report(task, &outcome, options));
        };
        engine.execute_all(&tasks, on_outcome).await;
    };
    let ((), printed) = ui.without_blocking(work).await;
    reporter.note_output(printed);
    explain_untaken(ui, source, &untaken).await;
    Ok(())
}

async fn explain_untaken(ui: &Ui, source: &Source, untaken: &[Judged]) {
    let leases: Vec<&Judged> = untaken.iter().collect();
    for hint in diagnosed::when_nobody_took(source, &leases).await {
        ui.hint(&hint, &source.origin);
    }
}

async fn ask(
    ui: &Ui,
    tasks: &[Task],
    options: &EngineOptions,
    safeguards: &Safeguards,
) -> Result<()> {
    let release = &options.release;
    let question = match tasks {
        [task] if is_routine(task) => Question::YesNo(&task.judged.lease.key),
        [task] => Question::Name(&task.judged.lease.key),
        _ => Question::Count(tasks.len()),
    };
    let verb = if release.delete { "delete" } else { "release" };
    let has_lock = tasks
        .iter()
        .any(|task| task.judged.verdict.state == State::Locked);
    let will_need_holder = has_lock && release.holder.is_none() && !release.force;
    match confirm(ui, safeguards, verb, question).await {
        Err(error) if will_need_holder && !prompt::is_possible() => {
            Err(error.hint("for a Lock, --yes also needs --holder"))
        }
        answer => answer,
    }
}

fn is_routine(task: &Task) -> bool {
    task.judged.verdict.state == State::Stale
        && matches!(task.method, Method::AtOnce | Method::SafetyWait(_))
}

fn save_backup(
    ui: &Ui,
    cluster: &Cluster,
    origin: &Origin,
    tasks: &[Task],
    safeguards: &Safeguards,
) -> Result<()> {
    let objects = tasks.iter().map(|task| &task.object);
    backup::save(
        ui,
        origin,
        objects,
        safeguards.backup.as_deref(),
        cluster.clock.now(),
    )
}

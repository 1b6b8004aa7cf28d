//! Carries out release plans: one summary, one prompt, then every Lease side by side.

mod attempt;
mod backup;
mod fencing;
mod lock;
pub mod outcome;
mod successor;

use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use crate::cluster::client::Cluster;
use crate::commands::safeguards::{DryRun, Safeguards};
use crate::error::{Error, Exit, Origin, Result};
use crate::lease::judged::Judged;
use crate::lease::legacy_lock::{LegacyLock, LegacyLockKind, may_have_legacy_locks};
use crate::lease::verdict::State;
use crate::recovery::rules::plan::{Method, Plan, ReleaseOptions};
use crate::recovery::run::attempt::Attempt;
use crate::recovery::run::outcome::{Kind, Outcome, Reporter};
use crate::render::recovery::plan as summary;
use crate::source::related;
use crate::ui::{Ui, prompt};

pub struct Options {
    pub ui: Ui,
    pub origin: Origin,
    pub safeguards: Safeguards,
    pub wishes: ReleaseOptions,
    pub reason: Option<String>,
    /// Whether a Lease that turns out to be renewed is still one that the user selected.
    pub selects_renewed: bool,
    /// How long to wait for a successor. `None` is for leftovers, which get neither that wait nor an Event.
    pub successor_wait: Option<Duration>,
    pub require_successor: bool,
}

pub struct Job {
    pub judged: Judged,
    pub plan: Plan,
    /// It was asked for by its exact name, so that not releasing it is an error.
    pub exact: bool,
}

/// A job whose plan is to act.
pub struct Task {
    pub judged: Judged,
    pub method: Method,
    pub exact: bool,
    pub legacy_locks: Vec<LegacyLock>,
    /// The kinds of twin that the user may not look for.
    pub unseen: Vec<LegacyLockKind>,
}

/// `settled` holds the results that are known already, such as names that do not exist.
pub async fn run(
    cluster: &Cluster,
    jobs: Vec<Job>,
    settled: Vec<Outcome>,
    options: &Options,
) -> Exit {
    let mut reporter = Reporter::new(options);
    settled
        .into_iter()
        .for_each(|outcome| reporter.report(outcome));
    let mut tasks = Vec::new();
    for prepared in join_all(jobs.into_iter().map(|job| prepare(cluster, job, options))).await {
        match prepared {
            Ok(task) => tasks.push(task),
            Err(outcome) => reporter.report(*outcome),
        }
    }
    if tasks.is_empty() {
        return reporter.finish();
    }
    summary::show(cluster, &tasks, options);
    if options.safeguards.dry_run == DryRun::None {
        let ready = match confirm(&tasks, options).await {
            Ok(()) if options.wishes.delete => backup::save(
                options,
                tasks.iter().map(|task| &task.judged),
                options.safeguards.backup.as_deref(),
                cluster.clock.now(),
            ),
            confirmed => confirmed,
        };
        if let Err(error) = ready {
            reporter.report_all(tasks.iter().map(|task| &task.judged), &error);
            return reporter.finish();
        }
    }
    let user = if options.safeguards.dry_run == DryRun::Client {
        String::new()
    } else {
        cluster.user().await
    };
    let cancel = options.ui.defer_interrupt();
    let attempts = tasks
        .into_iter()
        .map(|task| Attempt::new(cluster, task, options, &user).run(&cancel));
    let mut attempts: FuturesUnordered<_> = attempts.collect();
    while let Some(outcome) = attempts.next().await {
        reporter.report(outcome);
    }
    reporter.finish()
}

async fn prepare(
    cluster: &Cluster,
    Job {
        judged,
        plan,
        exact,
    }: Job,
    options: &Options,
) -> Result<Task, Box<Outcome>> {
    let method = match plan {
        Plan::Act(method) => Some(method),
        Plan::AlreadyFree => None,
        Plan::Refuse(refusal) => return Err(Outcome::refusal(&judged, refusal, exact).into()),
    };
    let (legacy_locks, unseen) = match may_have_legacy_locks(&judged)
        && options.successor_wait.is_some()
    {
        true => related::read_legacy_locks(cluster, &judged.lease)
            .await
            .map_err(|failure| {
                Outcome::new(
                    &judged,
                    Kind::Failed,
                    format!(
                        "was not released: cannot look for a ConfigMap or Endpoints twin: {failure}"
                    ),
                )
            })?,
        false => Default::default(),
    };
    // A free Lease whose twin is not frees nothing.
    let Some(method) = method.or((!legacy_locks.is_empty()).then_some(Method::AtOnce)) else {
        return Err(Outcome::new(&judged, Kind::AlreadyFree, "is already free").into());
    };
    Ok(Task {
        judged,
        method,
        exact,
        legacy_locks,
        unseen,
    })
}

/// The more that can go wrong, the more the user has to type.
async fn confirm(tasks: &[Task], options: &Options) -> Result<()> {
    if options.safeguards.yes {
        return Ok(());
    }
    if !prompt::is_possible() {
        let error = Error::new(
            Exit::Refused,
            "nothing was changed: there is no terminal to confirm on",
        );
        let needs_holder = options.wishes.holder.is_none()
            && !options.wishes.force
            && tasks
                .iter()
                .any(|task| task.judged.verdict.state == State::Locked);
        return Err(error.hint(format!(
            "run it again with --yes{}",
            if needs_holder {
                ", and for a Lock with --holder"
            } else {
                ""
            }
        )));
    }
    let verb = if options.wishes.delete {
        "delete"
    } else {
        "release"
    };
    let confirmed = match tasks {
        [task] if task.judged.verdict.state == State::Stale && task.method != Method::Unfenced => {
            let answer = prompt::ask(
                &options.ui,
                &format!(
                    "{}{} {}? [y/N]",
                    verb[..1].to_uppercase(),
                    &verb[1..],
                    task.judged.lease.key
                ),
            )
            .await?;
            matches!(answer.to_lowercase().as_str(), "y" | "yes")
        }
        [Task { judged, .. }] => {
            let key = &judged.lease.key;
            let answer = prompt::ask(
                &options.ui,
                &format!("Type the Lease's name ({}) to {verb} it", key.name),
            )
            .await?;
            answer == key.name || answer == key.to_string()
        }
        _ => {
            prompt::ask(
                &options.ui,
                &format!("Type the number of Leases ({}) to {verb} them", tasks.len()),
            )
            .await?
                == tasks.len().to_string()
        }
    };
    if confirmed {
        Ok(())
    } else {
        Err(Error::new(
            Exit::Refused,
            "nothing was changed: not confirmed",
        ))
    }
}

fn say_about(ui: &Ui, judged: &Judged, text: &str) {
    ui.say(&format!("{}: {text}", judged.lease.key));
}

//! Carries out release plans: one summary, one prompt, then every Lease side by side.

mod attempt;
mod backup;
mod fencing;
pub mod outcome;
mod successor;
mod summary;
mod writer;

use std::path::PathBuf;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use self::attempt::Attempt;
use self::outcome::{Kind, Outcome, Reporter};
use crate::cluster::Cluster;
use crate::error::{Error, Exit, Result};
use crate::input::is_dash;
use crate::lease::release::change::{Twin, TwinKind, may_have_twins};
use crate::lease::release::plan::{Method, Plan, Wishes};
use crate::lease::verdict::{Judged, State};
use crate::terminal::{self, interrupt, prompt};

/// The flags of every command that writes.
#[derive(clap::Args, Clone)]
pub struct Safeguards {
    /// Skip the prompt, and nothing else
    #[arg(short, long)]
    pub yes: bool,
    /// Show the plan and change nothing; with =server, also have the server check the write
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value = "none",
        default_missing_value = "client",
        hide_default_value = true
    )]
    pub dry_run: DryRun,
    /// Where to save Leases before deleting them, or - for standard output [default: a new file in your state folder]
    #[arg(long, value_name = "FILE")]
    pub backup: Option<PathBuf>,
    /// Print each result as one line of JSON
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<crate::output::JsonOnly>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DryRun {
    None,
    Client,
    Server,
}

pub struct Options {
    pub safeguards: Safeguards,
    pub wishes: Wishes,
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
struct Task {
    judged: Judged,
    method: Method,
    exact: bool,
    twins: Vec<Twin>,
    /// The kinds of twin that the user may not look for.
    unseen: Vec<TwinKind>,
}

impl Safeguards {
    pub fn check(&self) -> Result<()> {
        if self.output.is_some() && self.backup.as_deref().is_some_and(is_dash) {
            return Err(
                Error::usage("--backup - and -o json would both write to standard output")
                    .hint("give --backup a file"),
            );
        }
        Ok(())
    }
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
    interrupt::defer();
    let attempts = tasks
        .into_iter()
        .map(|task| Attempt::new(cluster, task, options, &user).run());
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
    let (twins, unseen) = match may_have_twins(&judged) && options.successor_wait.is_some() {
        true => cluster.twins(&judged.lease).await.map_err(|failure| {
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
    let Some(method) = method.or((!twins.is_empty()).then_some(Method::AtOnce)) else {
        return Err(Outcome::new(&judged, Kind::AlreadyFree, "is already free").into());
    };
    Ok(Task {
        judged,
        method,
        exact,
        twins,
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
            let answer = prompt::ask(&format!(
                "{}{} {}? [y/N]",
                verb[..1].to_uppercase(),
                &verb[1..],
                task.judged.lease.key
            ))
            .await?;
            matches!(answer.to_lowercase().as_str(), "y" | "yes")
        }
        [Task { judged, .. }] => {
            let key = &judged.lease.key;
            let answer = prompt::ask(&format!(
                "Type the Lease's name ({}) to {verb} it",
                key.name
            ))
            .await?;
            answer == key.name || answer == key.to_string()
        }
        _ => {
            prompt::ask(&format!(
                "Type the number of Leases ({}) to {verb} them",
                tasks.len()
            ))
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

fn say_about(judged: &Judged, text: &str) {
    terminal::say(&format!("{}: {text}", judged.lease.key));
}

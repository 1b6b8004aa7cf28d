use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::cluster::client::Cluster;
use crate::cluster::leases::Detail;
use crate::commands::chosen::{self, Chosen, ChosenLeases};
use crate::commands::confirm::{Question, confirm};
use crate::commands::connection::duration;
use crate::commands::reporter::{ProgressLines, Reporter};
use crate::commands::safeguards::Safeguards;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Origin, Result};
use crate::facts::Source;
use crate::facts::lookup::look_up;
use crate::facts::query::HolderLookup;
use crate::model::identity::is_host_name;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::recovery::diagnosed::why_none_can_lead;
use crate::recovery::rules::failover::plan::{FailoverPlan, Move, reservation_window};
use crate::recovery::rules::failover::situation::{FailoverMethod, FailoverOptions};
use crate::recovery::rules::goal::Goal;
use crate::recovery::rules::lengths::duration_of;
use crate::recovery::rules::plan::{Method, Plan, Refusal, ReleaseOptions, plan};
use crate::recovery::run::engine::Engine;
use crate::recovery::run::failover::mover::move_all;
use crate::recovery::run::failover::outcome::{FailoverEnding, FailoverOutcome};
use crate::recovery::run::failover::survey::survey;
use crate::recovery::run::failover::task::{FailoverTask, Mover};
use crate::recovery::run::prepare::{Prepared, prepare};
use crate::recovery::run::task::{DryRun, EngineOptions, Job, Task};
use crate::recovery::words::failover::result::FailoverRequest;
use crate::recovery::words::failover::{plan as summary, refusal, result};
use crate::recovery::words::{ending, plan as release_summary};
use crate::ui::Ui;

/// Move leadership to another Pod, after confirmation
///
/// A Deployment's leader is evicted, and its Lease is cleared as soon as it has exited. Any other leader
/// is stopped with a fence, a holder that is no candidate. It needs a Ready standby, and succeeds once
/// the new leader has renewed the Lease.
#[derive(clap::Args)]
#[command(mut_arg("backup", |flag| flag.hide(true)))]
#[command(after_help = "Examples:
  kubectl lease failover deploy/cart-operator -n shop
  kubectl lease failover kube-system/kube-controller-manager --to cp-3
  kubectl lease failover -A --node worker-2")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// The Pod or Node that must lead next
    #[arg(long, value_name = "POD|NODE", value_parser = target_name)]
    to: Option<String>,
    /// How to stop the leader
    #[arg(long, default_value = "auto", ignore_case = true)]
    method: MethodFlag,
    /// Why, for the record on the Lease and its Event
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long to wait for an evicted Pod to exit, and then for a new leader
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    safeguards: Safeguards,
    #[command(flatten)]
    saved: NoSaved,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodFlag {
    Auto,
    Evict,
    Fence,
}

/// One run of the command, from its plan to its results.
struct Run<'a> {
    ui: &'a Ui,
    cluster: &'a Cluster,
    origin: &'a Origin,
    safeguards: &'a Safeguards,
    request: FailoverRequest<'a>,
    reporter: Reporter<'a>,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let query = args
        .selection
        .query(&args.names, Detail::Whole, HolderLookup::Elections);
    check(args, query.names.is_empty() && !query.narrows())?;
    let source = sources.cluster_for_releasing()?;
    let mut run = Run {
        ui,
        cluster: source.require_cluster()?,
        origin: &source.origin,
        safeguards: &args.safeguards,
        request: FailoverRequest {
            failover: &failover_options(args),
            engine: &engine_options(args),
            timeout: args.timeout,
        },
        reporter: Reporter::new(ui, &source.origin, &args.safeguards),
    };
    // A Node holds heartbeats and locks too, and a selection means only its elections.
    let is_election = |judged: &Judged| judged.verdict.kind == Type::Election;
    let mut found = chosen::find(ui, &source, query, is_election, &mut run.reporter).await?;
    run.refuse_hopeless(&source, &mut found.leases).await;
    let failovers = run.plan(found).await;
    if !failovers.is_empty() {
        run.show(&failovers);
        if run.confirm(&failovers).await {
            run.execute(&failovers).await;
        }
    }
    Ok(run.reporter.finish())
}

impl Run<'_> {
    /// Reports and drops the Leases that `describe` would give another remedy for. A healthy leader needs no diagnosis.
    async fn refuse_hopeless(&mut self, source: &Source, leases: &mut Vec<Chosen>) {
        let mut refused = HashSet::new();
        for Chosen { judged, .. } in leases.iter().filter(|chosen| chosen.is_selected) {
            if let Ok(Some(steps)) = why_none_can_lead(source, judged).await {
                self.reporter.report(refusal::by_diagnosis(judged, steps));
                refused.insert(judged.lease.key.clone());
            }
        }
        leases.retain(|chosen| !refused.contains(&chosen.judged.lease.key));
    }

    /// Reports the Leases that will not be moved, and gives the rest.
    async fn plan(&mut self, found: ChosenLeases) -> Vec<FailoverTask> {
        let options = self.request.failover;
        let mut jobs = Vec::new();
        let mut allowed = Vec::new();
        for chosen in found.leases {
            match self.refusal_of_a_release(&chosen) {
                Some(refusal) => jobs.push(chosen.job(Plan::Refuse(refusal), Goal::Clear)),
                None => allowed.push(chosen),
            }
        }
        let leases: Vec<Judged> = allowed.iter().map(|it| it.judged.clone()).collect();
        let survey = survey(self.cluster, &leases, &found.inventory, options).await;
        if let Some(node) = &options.node
            && survey.nodes.get(node).is_some_and(|it| !it.is_cordoned)
        {
            let (warning, hint) = summary::not_cordoned(node);
            self.ui.warn(&warning);
            self.ui.hint(&hint, self.origin);
        }
        let mut moves = HashMap::new();
        for (chosen, plan) in allowed.into_iter().zip(survey.plans) {
            let judged = &chosen.judged;
            let report = match plan {
                Ok(FailoverPlan::Move(planned)) => {
                    let key = judged.lease.key.clone();
                    jobs.push(self.job_for(chosen, &planned));
                    moves.insert(key, planned);
                    continue;
                }
                Ok(FailoverPlan::AlreadyThere) => refusal::already_there(judged, options),
                Ok(FailoverPlan::Refuse(cause)) => {
                    refusal::refused(judged, &cause, chosen.is_exact, options)
                }
                Err((step, failure)) => refusal::not_surveyed(judged, step, &failure),
            };
            self.reporter.report(report);
        }
        let Prepared { tasks, settled } = prepare(self.cluster, jobs, self.request.engine).await;
        for (job, end) in &settled {
            self.reporter
                .report(ending::settled(job, end, self.request.engine));
        }
        let with_move = |task: Task| {
            let planned = moves.remove(&task.judged.lease.key)?;
            Some(FailoverTask { task, planned })
        };
        tasks.into_iter().filter_map(with_move).collect()
    }

    /// What `release --force` would refuse, a failover refuses too.
    fn refusal_of_a_release(&self, chosen: &Chosen) -> Option<Refusal> {
        if !chosen.is_selected {
            return Some(Refusal::NotSelected);
        }
        match plan(&chosen.judged, &self.request.engine.release) {
            // An eviction needs no fence, and a lock has a refusal of its own.
            Plan::Refuse(Refusal::NeedsFenceLength | Refusal::NeedsDelete) => None,
            Plan::Refuse(refusal) => Some(refusal),
            Plan::AlreadyFree | Plan::Act(_) => None,
        }
    }

    fn job_for(&self, chosen: Chosen, planned: &Move) -> Job {
        let plan = if planned.evicts() {
            // No fence is raised. This only tells the engine that the holder is alive.
            Plan::Act(Method::Fence)
        } else {
            plan(&chosen.judged, &self.request.engine.release)
        };
        let window = reservation_window(duration_of(&chosen.judged.verdict), self.request.timeout);
        Job {
            // An election that stays where it is must be noticed, however it was selected.
            exact: true,
            ..chosen.job(plan, planned.goal(window))
        }
    }

    fn show(&self, failovers: &[FailoverTask]) {
        let connection = &self.cluster.connection;
        let tasks: Vec<Task> = failovers.iter().map(|it| it.task.clone()).collect();
        self.ui.show(&release_summary::target(
            connection.context(),
            &connection.server,
        ));
        self.ui.show(&summary::lines(failovers));
        self.ui.show(&release_summary::cautions(&tasks));
        if let Some(hint) = summary::hint(failovers) {
            self.ui.hint(&hint, self.origin);
        }
    }

    async fn confirm(&mut self, failovers: &[FailoverTask]) -> bool {
        if self.request.engine.dry_run != DryRun::None {
            return true;
        }
        let question = match failovers {
            [only] => Question::Name(only.key()),
            _ => Question::Count(failovers.len()),
        };
        let answer = confirm(self.ui, self.safeguards, "move", question).await;
        if let Err(error) = &answer {
            let leases = failovers.iter().map(|it| &it.task.judged);
            self.reporter.report_all(leases, error);
        }
        answer.is_ok()
    }

    async fn execute(&mut self, failovers: &[FailoverTask]) {
        let Self { ui, cluster, .. } = *self;
        let request = &self.request;
        let reporter = RefCell::new(&mut self.reporter);
        let work = async {
            let cancel = ui.defer_interrupt();
            let lines = ProgressLines::new(ui);
            let on_progress = |key: &Key, event| lines.show(key, event);
            let mover = Mover {
                api: cluster,
                engine: &Engine::new(cluster, request.engine, cancel.clone(), &on_progress).await,
                options: request.engine,
                timeout: request.timeout,
                cancel,
                on_event: &|failover, event| ui.say(&summary::progress(failover, event)),
            };
            let on_outcome = async |failover: &FailoverTask, mut outcome: FailoverOutcome| {
                if let FailoverEnding::Led { judged, .. } = &mut outcome.ending {
                    look_up(cluster, [&mut **judged], HolderLookup::All).await;
                }
                reporter
                    .borrow_mut()
                    .report(result::report(failover, &outcome, request));
            };
            move_all(&mover, failovers, on_outcome).await;
        };
        let ((), printed) = ui.without_blocking(work).await;
        self.reporter.note_output(printed);
    }
}

fn failover_options(args: &Args) -> FailoverOptions {
    FailoverOptions {
        to: args.to.clone(),
        node: args.selection.node.clone(),
        method: match args.method {
            MethodFlag::Auto => None,
            MethodFlag::Evict => Some(FailoverMethod::Evict),
            MethodFlag::Fence => Some(FailoverMethod::Fence),
        },
    }
}

fn engine_options(args: &Args) -> EngineOptions {
    EngineOptions {
        release: ReleaseOptions {
            force: true,
            fences_if_renewed: true,
            holder: args.selection.holder.clone(),
            ..ReleaseOptions::default()
        },
        dry_run: args.safeguards.dry_run(),
        reason: args.reason.clone(),
        follow_up: Some(Duration::ZERO),
    }
}

fn check(args: &Args, selects_everything: bool) -> Result<()> {
    args.saved.check("failover")?;
    if args.safeguards.backup.is_some() {
        return Err(Error::usage(
            "failover deletes no Lease, so it takes no --backup",
        ));
    }
    if selects_everything {
        return Err(Error::usage(
            "say which leaders to move: a NAME, deploy/NAME, or a selection such as --node or -l",
        ));
    }
    if args.timeout.is_zero() {
        return Err(Error::usage(
            "failover waits for the new leader, so it needs a --timeout above 0",
        ));
    }
    if args.to.is_some() && args.to == args.selection.node {
        return Err(Error::usage("--to and --node name the same Node")
            .hint("--node is where leadership leaves, and --to is where it goes"));
    }
    Ok(())
}

/// Takes `pod/NAME` and `node/NAME` too, as `kubectl get -o name` prints them.
fn target_name(text: &str) -> Result<String, String> {
    let prefixes = ["pod/", "pods/", "po/", "node/", "nodes/", "no/"];
    let name = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
    let name = name.unwrap_or(text);
    if !is_host_name(name) {
        return Err("expected the name of a Pod or a Node".to_owned());
    }
    Ok(name.to_owned())
}

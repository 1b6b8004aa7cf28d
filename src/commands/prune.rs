use crate::cluster::leases::Detail;
use crate::commands::report;
use crate::commands::safeguards::Safeguards;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Result};
use crate::lease::holder::Holder;
use crate::lease::judged::Judged;
use crate::lease::time::{DAY, age};
use crate::lease::verdict::State;
use crate::recovery::rules::leftover::reason_to_keep;
use crate::recovery::rules::plan::{Method, Plan, Refusal, ReleaseOptions};
use crate::recovery::run::{self, Job, Options};
use crate::source::query::HolderLookup;
use crate::source::related;
use crate::ui::Ui;

/// Delete leftover Leases, after confirmation and a backup
///
/// A leftover has been Stale for a day (or --older-than), its holder exists nowhere in the cluster, and no
/// owner, deployment tool or Role claims it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease prune -A --dry-run
  kubectl lease prune -n kube-node-lease
  kubectl lease prune -A --older-than 30d --yes --backup pruned.json")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    safeguards: Safeguards,
    #[command(flatten)]
    saved: NoSaved,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    args.saved.check("prune")?;
    args.safeguards.check()?;
    let mut query = args
        .selection
        .query(&args.names, Detail::Whole, HolderLookup::All);
    query.filter = args.selection.filter_within(State::Stale)?;
    let least_age = *query.filter.older_than.get_or_insert(DAY);
    let source = sources.cluster()?;
    let cluster = source.require_cluster()?;
    let found = source.find(&query).await?;
    report::unseen_holders(ui, &source, &found);
    report::if_empty(
        ui,
        &query,
        &found,
        &format!("Stale Leases older than {}", age(least_age)),
    );
    let gaps = report::gaps(ui, &source, &query, &found);
    let orphans = found.leases.iter().filter(|judged| {
        judged
            .holder
            .as_deref()
            .is_some_and(Holder::is_certainly_gone)
    });
    let claims = related::claims(cluster, &orphans.collect::<Vec<_>>()).await;
    let job = |judged: Judged| {
        let keep = reason_to_keep(&judged, &claims).map(|reason| {
            Plan::Refuse(Refusal {
                reason,
                hints: Vec::new(),
            })
        });
        Job {
            plan: keep.unwrap_or(Plan::Act(Method::AtOnce)),
            judged,
            exact: false,
        }
    };
    let options = Options {
        ui: ui.clone(),
        origin: source.origin.clone(),
        safeguards: args.safeguards.clone(),
        wishes: ReleaseOptions {
            delete: true,
            ..ReleaseOptions::default()
        },
        reason: None,
        selects_renewed: false,
        successor_wait: None,
        require_successor: false,
    };
    Ok(run::run(
        cluster,
        found.leases.into_iter().map(job).collect(),
        Vec::new(),
        &options,
    )
    .await
    .max(gaps))
}

use crate::cluster::Cluster;
use crate::cluster::connection::flags::Flags;
use crate::cluster::leases::Detail;
use crate::error::{Exit, Result};
use crate::lease::holder::Holder;
use crate::lease::leftover::reason_to_keep;
use crate::lease::release::plan::{Method, Plan, Refusal, Wishes};
use crate::lease::time::{DAY, age};
use crate::lease::verdict::{Judged, State};
use crate::release::{self, Job, Options, Safeguards};
use crate::selection::flags::{Names, NoSaved, Selection};
use crate::selection::{Holders, Request};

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

pub async fn run(args: &Args, flags: &Flags) -> Result<Exit> {
    args.saved.check("prune")?;
    args.safeguards.check()?;
    let mut request = Request::new(&args.names, &args.selection, Detail::Whole, Holders::All);
    request.filter = args.selection.filter_within(State::Stale)?;
    let least_age = *request.filter.older_than.get_or_insert(DAY);
    let cluster = Cluster::new(flags)?;
    let found = request.in_cluster(&cluster).await?;
    request.report_none(
        &found,
        &format!("Stale Leases older than {}", age(least_age)),
    );
    let gaps = request.report_gaps(&found);
    let orphans = found.leases.iter().filter(|judged| {
        judged
            .holder
            .as_deref()
            .is_some_and(Holder::is_certainly_gone)
    });
    let claims = cluster.claims(&orphans.collect::<Vec<_>>()).await;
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
        safeguards: args.safeguards.clone(),
        wishes: Wishes {
            delete: true,
            ..Wishes::default()
        },
        reason: None,
        selects_renewed: false,
        successor_wait: None,
        require_successor: false,
    };
    Ok(release::run(
        &cluster,
        found.leases.into_iter().map(job).collect(),
        Vec::new(),
        &options,
    )
    .await
    .max(gaps))
}

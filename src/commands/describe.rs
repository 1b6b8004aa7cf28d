use std::time::Duration;

use futures::future::join_all;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::Detail;
use crate::commands::report;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::election::holder::siblings;
use crate::election::inventory::Inventory;
use crate::error::{Exit, Result};
use crate::lease::judged::Judged;
use crate::lease::legacy_lock::may_have_legacy_locks;
use crate::lease::systems::system::Type;
use crate::render::description::{self, Surroundings};
use crate::source::query::HolderLookup;
use crate::source::related;
use crate::ui::Ui;

const TIME_LIMIT: Duration = Duration::from_secs(5);
const LEASES_AT_ONCE: usize = 8;

/// Show a Lease in full: the verdict, its evidence, the holder, Events and what to do next
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease describe kube-scheduler -n kube-system
  kubectl lease describe kube-system/cilium-operator-resource-lock
  kubectl lease describe kube-scheduler -f must-gather/")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let query = args
        .selection
        .query(&args.names, Detail::Record, HolderLookup::Elections);
    let source = sources.open(&args.saved)?;
    let found = source.find(&query).await?;
    if let Some(gap) = &found.inventory.gap
        && source.cluster().is_some()
    {
        let gap = crate::render::election::gap(gap);
        ui.warn(&format!("some holders are Unknown because {gap}"));
    }
    report::remind_of_cluster(ui, &source);
    let mut separator = "";
    for leases in found.leases.chunks(LEASES_AT_ONCE) {
        let around = join_all(
            leases
                .iter()
                .map(|judged| surroundings(source.cluster(), judged, &found.inventory)),
        )
        .await;
        ui.print(|out| {
            leases.iter().zip(&around).try_for_each(|(judged, around)| {
                write!(out, "{}", std::mem::replace(&mut separator, "\n\n"))?;
                description::write(out, judged, around, &source.origin)
            })
        })?;
    }
    report::if_empty(ui, &query, &found, "Leases");
    Ok(report::gaps(ui, &source, &query, &found))
}

async fn surroundings<'a>(
    cluster: Option<&Cluster>,
    judged: &Judged,
    inventory: &'a Inventory,
) -> Surroundings<'a> {
    let (lease, is_election) = (&judged.lease, judged.verdict.kind == Type::Election);
    let mut around = Surroundings::default();
    if is_election {
        around.siblings = siblings(judged, inventory);
    }
    let Some(cluster) = cluster else {
        return around;
    };
    let is_coordinated = lease.spec.strategy.is_some() || lease.holder().is_none();
    let (events, legacy_locks, candidates) = tokio::join!(
        briefly(
            true,
            related::events(
                cluster,
                Some(&lease.key.namespace),
                "involvedObject.name",
                &lease.key.name
            )
        ),
        briefly(
            may_have_legacy_locks(judged),
            related::read_legacy_locks(cluster, lease)
        ),
        briefly(
            is_coordinated,
            related::lease_candidates(cluster, &lease.key)
        ),
    );
    let unseen = &mut around.not_looked_at;
    unseen.extend(
        inventory
            .forbidden()
            .iter()
            .map(|what| format!("{what} (forbidden)")),
    );
    around.events = or_note(events, "Events", unseen);
    around.candidates = or_note(candidates, "LeaseCandidates", unseen).unwrap_or_default();
    let (legacy_locks, forbidden) = or_note(legacy_locks, "twins", unseen).unwrap_or_default();
    unseen.extend(
        forbidden
            .iter()
            .map(|kind| format!("{kind} twin (forbidden)")),
    );
    Surroundings {
        legacy_locks,
        ..around
    }
}

async fn briefly<T: Default>(
    wanted: bool,
    read: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    if !wanted {
        return Ok(T::default());
    }
    tokio::time::timeout(TIME_LIMIT, read)
        .await
        .unwrap_or(Err(Failure::TimedOut(TIME_LIMIT)))
}

fn or_note<T>(read: Result<T, Failure>, what: &str, unseen: &mut Vec<String>) -> Option<T> {
    read.map_err(|failure| unseen.push(format!("{what} ({})", failure.briefly())))
        .ok()
}

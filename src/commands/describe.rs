use std::time::Duration;

use futures::future::join_all;

use crate::cluster::connection::flags::Flags;
use crate::cluster::leases::Detail;
use crate::cluster::{Cluster, Failure};
use crate::error::{Exit, Result};
use crate::lease::holder::siblings;
use crate::lease::inventory::Inventory;
use crate::lease::release::change::may_have_twins;
use crate::lease::verdict::{Judged, Type};
use crate::output::description::{self, Surroundings};
use crate::selection::flags::{Names, Saved, Selection};
use crate::selection::{Holders, Request};
use crate::terminal;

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

pub async fn run(args: &Args, flags: &Flags) -> Result<Exit> {
    let request = Request::new(
        &args.names,
        &args.selection,
        Detail::Record,
        Holders::WithNeighbours,
    );
    let (found, cluster) = request.find(flags, &args.saved).await?;
    args.saved.remind_of_cluster();
    let mut separator = "";
    for leases in found.leases.chunks(LEASES_AT_ONCE) {
        let around = join_all(
            leases
                .iter()
                .map(|judged| surroundings(cluster.as_ref(), judged, &found.inventory)),
        )
        .await;
        terminal::print(|out| {
            leases.iter().zip(&around).try_for_each(|(judged, around)| {
                write!(out, "{}", std::mem::replace(&mut separator, "\n\n"))?;
                description::write(out, judged, around)
            })
        })?;
    }
    request.report_none(&found, "Leases");
    Ok(request.report_gaps(&found))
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
    let (events, twins, candidates) = tokio::join!(
        briefly(
            true,
            cluster.events(
                Some(&lease.key.namespace),
                "involvedObject.name",
                &lease.key.name
            )
        ),
        briefly(may_have_twins(judged), cluster.twins(lease)),
        briefly(is_coordinated, cluster.candidates(&lease.key)),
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
    let (twins, forbidden) = or_note(twins, "twins", unseen).unwrap_or_default();
    unseen.extend(
        forbidden
            .iter()
            .map(|kind| format!("{kind} twin (forbidden)")),
    );
    Surroundings { twins, ..around }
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

use super::watch;
use crate::cluster::Cluster;
use crate::cluster::connection::flags::Flags;
use crate::cluster::leases::Detail;
use crate::error::{Error, Exit, Result};
use crate::output::column::Column;
use crate::output::listing::{Format, Listing, Shape};
use crate::selection::flags::{Names, Saved, Selection};
use crate::selection::{Found, Holders, Request};
use crate::{live, terminal};

const COLUMNS: &[Column] = &[
    Column::State,
    Column::Holder,
    Column::Renewed,
    Column::Duration,
];

/// List Leases with their state (also: ls, get)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease list -A
  kubectl lease list -n kube-system -o wide
  kubectl lease list -A --type=Election -w
  kubectl lease list 'cilium-l2announce-*' -n kube-system --holder worker-2
  kubectl lease list -f support-bundle/")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// Keep the table live, with a chart of the gaps between renewals; off a terminal, the same as watch
    #[arg(short, long, conflicts_with = "filename")]
    watch: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(args: &Args, flags: &Flags) -> Result<Exit> {
    if args.watch {
        return follow(args, flags).await;
    }
    let holders = match args.listing.output {
        _ if args.listing.needs_holders() => Holders::All,
        Some(Format::Name) => Holders::None,
        _ => Holders::Suspects,
    };
    let request = Request::new(&args.names, &args.selection, detail(&args.listing), holders);
    let (found, _) = request.find(flags, &args.saved).await?;
    show(
        &request,
        &found,
        &args.listing,
        COLUMNS,
        if args.selection.narrows() {
            "matching Leases"
        } else {
            "Leases"
        },
    )
}

pub(super) fn detail(listing: &Listing) -> Detail {
    if listing.needs_objects() {
        Detail::Whole
    } else {
        Detail::Record
    }
}

/// `what` names the Leases, for saying that there are none.
pub(super) fn show(
    request: &Request,
    found: &Found,
    listing: &Listing,
    columns: &'static [Column],
    what: &str,
) -> Result<Exit> {
    let names = &request.names.names;
    let first_namespace = found
        .leases
        .first()
        .map(|judged| &judged.lease.key.namespace);
    let shape = Shape {
        columns,
        namespaces: found.namespace.is_none()
            || found
                .leases
                .iter()
                .any(|judged| Some(&judged.lease.key.namespace) != first_namespace),
        single: matches!(&names[..], [only] if !only.is_glob()),
        may_fold: found.namespace.is_none() && names.is_empty() && request.filter.types.is_empty(),
    };
    if !shape.single || found.misses.is_empty() {
        listing.print(&found.leases, &shape)?;
    }
    if listing.is_table() {
        request.report_none(found, what);
    }
    Ok(request.report_gaps(found))
}

async fn follow(args: &Args, flags: &Flags) -> Result<Exit> {
    let json = matches!(args.listing.output, Some(Format::Json));
    if !json && (!args.listing.is_table() || args.listing.needs_objects()) {
        return Err(Error::usage(
            "with -w, the output can only be the table, -o wide or -o json, and --sort-by only a column",
        ));
    }
    let cluster = Cluster::new(flags)?;
    if json || !terminal::stdout_is_terminal() {
        return watch::stream(&cluster, &args.names, &args.selection, json, false).await;
    }
    live::run(
        &cluster,
        &args.names,
        &args.selection,
        &args.listing,
        COLUMNS,
    )
    .await
}

use crate::cluster::leases::Detail;
use crate::commands::output::OutputFlags;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::commands::{report, watch};
use crate::error::{Error, Exit, Result};
use crate::render::column::Column;
use crate::render::listing::{Format, ListOptions, Shape};
use crate::source::Source;
use crate::source::query::{Found, HolderLookup, Query};
use crate::ui::{Ui, live};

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
    output: OutputFlags,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let options = args.output.options();
    let holders = match options.format {
        _ if options.needs_holders() => HolderLookup::All,
        Some(Format::Name) => HolderLookup::None,
        _ => HolderLookup::Suspects,
    };
    let query = args.selection.query(&args.names, detail(&options), holders);
    if args.watch {
        return follow(ui, sources, &query, &options).await;
    }
    let source = sources.open(&args.saved)?;
    let found = source.find(&query).await?;
    show(ui, &source, &query, &found, &options, COLUMNS)?;
    if options.is_table() {
        let what = if query.narrows() {
            "matching Leases"
        } else {
            "Leases"
        };
        report::if_empty(ui, &query, &found, what);
    }
    Ok(report::gaps(ui, &source, &query, &found))
}

pub(super) fn detail(options: &ListOptions) -> Detail {
    if options.needs_objects() {
        Detail::Whole
    } else {
        Detail::Record
    }
}

pub(super) fn show(
    ui: &Ui,
    source: &Source,
    query: &Query,
    found: &Found,
    options: &ListOptions,
    columns: &'static [Column],
) -> Result<()> {
    report::unseen_holders(ui, source, found);
    let mut namespaces = found
        .leases
        .iter()
        .map(|judged| &judged.lease.key.namespace);
    let first_namespace = namespaces.next();
    let shape = Shape {
        columns,
        namespaces: found.namespace.is_none()
            || namespaces.any(|other| Some(other) != first_namespace),
        single: matches!(&query.names[..], [only] if !only.is_glob()),
        may_fold: found.namespace.is_none()
            && query.names.is_empty()
            && query.filter.types.is_empty(),
    };
    if shape.single && !found.misses.is_empty() {
        return Ok(());
    }
    let mut rendered = Ok(());
    ui.print(
        |out| match options.write(out, &found.leases, &shape, ui.style()) {
            Ok(written) => written,
            Err(error) => {
                rendered = Err(error);
                Ok(())
            }
        },
    )?;
    rendered
}

async fn follow(ui: &Ui, sources: &Sources, query: &Query, options: &ListOptions) -> Result<Exit> {
    let json = matches!(options.format, Some(Format::Json));
    if !json && (!options.is_table() || options.needs_objects()) {
        return Err(Error::usage(
            "with -w, the output can only be the table, -o wide or -o json, and --sort-by only a column",
        ));
    }
    let source = sources.cluster()?;
    let cluster = source.require_cluster()?;
    if json || !ui.style().is_terminal {
        return watch::stream(
            ui,
            cluster,
            query,
            &watch::StreamOptions {
                json,
                ..Default::default()
            },
        )
        .await;
    }
    let (watched, observer, _) = watch::start(ui, cluster, query, live::HISTORY).await?;
    live::run(ui, cluster, &watched, observer, options, COLUMNS).await
}

use crate::cluster::leases::Detail;
use crate::commands::events::EventOptions;
use crate::commands::live;
use crate::commands::output::OutputFlags;
use crate::commands::results::LeaseListing;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::commands::watch;
use crate::error::{Error, Exit, Result};
use crate::facts::Source;
use crate::facts::query::{HolderLookup, Query};
use crate::output::column::Column;
use crate::output::listing::{Format, ListOptions};
use crate::ui::Ui;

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
  kubectl lease list -A --contexts 'prod-*'
  kubectl lease list -f support-bundle/")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// Keep the table live, with keys to act on a row; off a terminal, the same as watch
    #[arg(short, long, conflicts_with = "filename")]
    watch: bool,
    /// Print only what happens from now on, as watch --watch-only does
    #[arg(long, conflicts_with = "filename")]
    watch_only: bool,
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
        _ if options.needs_objects() => HolderLookup::Workloads,
        _ if options.needs_holders() => HolderLookup::All,
        Some(Format::Name) => HolderLookup::None,
        _ => HolderLookup::Suspects,
    };
    let query = args.selection.query(&args.names, detail(&options), holders);
    if args.watch || args.watch_only {
        return follow(ui, sources, &query, &options, args.watch_only).await;
    }
    let listing = LeaseListing {
        query: &query,
        options: &options,
        columns: COLUMNS,
        subject: if query.narrows() {
            "matching Leases"
        } else {
            "Leases"
        },
        order: |_| {},
    };
    let fleet = sources.fleet(&args.saved)?;
    let find = async |source: &Source| Ok((source.find(&query).await?, Vec::new()));
    let printed = listing.print(ui, &fleet, find).await?;
    Ok(printed.exit)
}

pub(super) fn detail(options: &ListOptions) -> Detail {
    if options.needs_objects() {
        Detail::Whole
    } else {
        Detail::Record
    }
}

async fn follow(
    ui: &Ui,
    sources: &Sources,
    query: &Query,
    options: &ListOptions,
    watch_only: bool,
) -> Result<Exit> {
    let json = matches!(options.format, Some(Format::Json));
    if !json && (!options.is_table() || options.needs_objects()) {
        return Err(Error::usage(
            "with -w, the output can only be the table, -o wide or -o json, and --sort-by only a column",
        ));
    }
    if json || watch_only || !ui.style().is_terminal {
        let options = EventOptions {
            json,
            watch_only,
            ..EventOptions::default()
        };
        return watch::stream(ui, &sources.clusters()?, query, options, None).await;
    }
    if sources.has_many_contexts() {
        return Err(Error::usage("the live table shows one context")
            .hint("choose one with --context, or use watch, which follows many"));
    }
    let source = sources.cluster()?;
    live::run(ui, sources, &source, query, options, COLUMNS).await
}

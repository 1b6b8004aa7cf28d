use std::time::Duration;

use crate::cluster::client::Cluster;
use crate::cluster::leases::Detail;
use crate::cluster::observer::Observer;
use crate::commands::connection::duration;
use crate::commands::output::JsonOnly;
use crate::commands::report;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Result};
use crate::lease::tracker::events::{EventDetail, WatchEvent, WatchEventKind};
use crate::render::event;
use crate::source::holders::{Search, look_up};
use crate::source::query::{HolderLookup, Query};
use crate::source::watched::Watched;
use crate::ui::{Ui, pipe};

const WIDEST_NAME_COLUMN: usize = 60;

/// Stream what happens to Leases: handovers, expiries and delays
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease watch -A --type=Election
  kubectl lease watch kube-system/kube-scheduler --renewals
  kubectl lease watch -A -o json | jq 'select(.event == \"Stale\")'")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// Show every renewal too
    #[arg(long)]
    renewals: bool,
    /// Do not list the Leases that exist at the start
    #[arg(long)]
    watch_only: bool,
    /// Stop after this long; 0 for no limit
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration)]
    timeout: Duration,
    /// Print each event as one line of JSON
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<JsonOnly>,
    #[command(flatten)]
    saved: NoSaved,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Default)]
pub(super) struct StreamOptions {
    pub json: bool,
    pub renewals: bool,
    /// Leaves out the `Listed` events.
    pub watch_only: bool,
    pub timeout: Option<Duration>,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    args.saved.check("watch")?;
    let query = args
        .selection
        .query(&args.names, Detail::Record, HolderLookup::None);
    let options = StreamOptions {
        json: args.output.is_some(),
        renewals: args.renewals,
        watch_only: args.watch_only,
        timeout: Some(args.timeout).filter(|timeout| !timeout.is_zero()),
    };
    let source = sources.cluster()?;
    stream(ui, source.require_cluster()?, &query, &options).await
}

/// Ends with an interrupt, an error at the start, the timeout, or the reader of stdout.
pub(super) async fn stream(
    ui: &Ui,
    cluster: &Cluster,
    query: &Query,
    options: &StreamOptions,
) -> Result<Exit> {
    let started = start(ui, cluster, query, 0).await?;
    tokio::select! {
        // The first events are printed even if the timeout is very short.
        biased;
        printed = print_events(ui, cluster, started, options) => printed?,
        () = pipe::reader_gone() => {}
        () = tokio::time::sleep(options.timeout.unwrap_or_default()), if options.timeout.is_some() => {}
    }
    Ok(Exit::Done)
}

async fn print_events(
    ui: &Ui,
    cluster: &Cluster,
    (watched, mut observer, mut events): (Watched, Observer<'_>, Vec<WatchEvent>),
    options: &StreamOptions,
) -> Result<()> {
    let mut name_width = 0;
    loop {
        events.retain(|event| match event.kind {
            WatchEventKind::Renewed => options.renewals,
            WatchEventKind::Listed => !options.watch_only,
            _ => true,
        });
        select(cluster, &watched, &mut events).await;
        for event in &mut events {
            let came_or_went = matches!(
                event.kind,
                WatchEventKind::Created | WatchEventKind::Deleted
            );
            if came_or_went && !watched.query.label_selector.is_empty() {
                event.detail = EventDetail::MayBeRelabelled;
            }
            if let Some(judged) = &event.subject {
                name_width = judged
                    .lease
                    .key
                    .to_string()
                    .len()
                    .clamp(name_width, WIDEST_NAME_COLUMN);
            }
        }
        if !events.is_empty() {
            let now = cluster.clock.now();
            ui.print(|out| {
                events.iter().try_for_each(|event| {
                    if options.json {
                        event::write_json(out, now, event)
                    } else {
                        event::write_text(out, now, event, name_width)
                    }
                })
            })?;
        }
        if ui.stdout_has_failed() {
            return Ok(());
        }
        events = observer.next().await;
    }
}

/// Starts watching, and says what does not exist yet.
pub(super) async fn start<'a>(
    ui: &Ui,
    cluster: &'a Cluster,
    query: &Query,
    history: usize,
) -> Result<(Watched, Observer<'a>, Vec<WatchEvent>)> {
    let (watched, mut observer, events) = Watched::start(cluster, query, history).await?;
    observer.check_server_when_quiet();
    let namespace = watched.namespace.as_deref();
    let keys = || {
        observer
            .tracker
            .leases()
            .map(|tracked| &tracked.last_seen().lease.key)
    };
    for name in query.names.iter().filter(|_| !query.ignore_not_found) {
        if !keys().any(|key| name.matches(key, namespace)) {
            ui.warn(&format!("no Lease matches {name} yet; waiting for one"));
        }
    }
    if query.names.is_empty() && keys().next().is_none() {
        report::nothing_found(ui, query, namespace, "Leases");
    }
    Ok((watched, observer, events))
}

/// Keeps the events of Leases that are selected, or were until that event.
async fn select(cluster: &Cluster, watched: &Watched, events: &mut Vec<WatchEvent>) {
    let filter = watched.filter();
    events.retain(|event| {
        event
            .subject
            .as_ref()
            .is_none_or(|judged| watched.is_named(&judged.lease.key))
    });
    if !filter.holder_statuses.is_empty() {
        let sides = events
            .iter_mut()
            .flat_map(|event| event.subject.iter_mut().chain(&mut event.before));
        look_up(
            cluster,
            sides.filter(|judged| filter.allows_lease(judged)),
            Search::Holders,
        )
        .await;
    }
    events.retain(|event| {
        event.subject.is_none()
            || event
                .subject
                .iter()
                .chain(&event.before)
                .any(|it| filter.allows_lease(it) && filter.allows_holder(it))
    });
}

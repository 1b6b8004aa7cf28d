use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

use crate::cluster::client::Cluster;
use crate::cluster::leases::Detail;
use crate::cluster::observer::Observer;
use crate::commands::connection::duration;
use crate::commands::events::{EventOptions, EventPrinter};
use crate::commands::output::JsonOnly;
use crate::commands::report;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Origin, Result};
use crate::facts::Source;
use crate::facts::fleet::{Answer, Fleet};
use crate::facts::in_cluster::missing_node;
use crate::facts::lookup::Reader;
use crate::facts::query::{HolderLookup, Query};
use crate::facts::watched::Watched;
use crate::model::tracker::events::WatchEvent;
use crate::ui::{Ui, pipe};

/// However short `--timeout` is, the first cluster gets this long to answer.
const SHORTEST_START: Duration = Duration::from_secs(5);

/// Stream what happens to Leases: handovers, expiries and delays
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease watch -A --type=Election
  kubectl lease watch kube-system/kube-scheduler --renewals
  kubectl lease watch -A --type=Election --all-contexts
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

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    args.saved.check("watch")?;
    let query = args
        .selection
        .query(&args.names, Detail::Record, HolderLookup::None);
    let options = EventOptions {
        json: args.output.is_some(),
        renewals: args.renewals,
        watch_only: args.watch_only,
    };
    let timeout = Some(args.timeout).filter(|timeout| !timeout.is_zero());
    stream(ui, &sources.clusters()?, &query, options, timeout).await
}

/// Ends with an interrupt, the timeout or the reader of stdout, or when no cluster could be watched.
pub(super) async fn stream(
    ui: &Ui,
    fleet: &Fleet,
    query: &Query,
    options: EventOptions,
    timeout: Option<Duration>,
) -> Result<Exit> {
    let printer = EventPrinter::new(ui, fleet, options);
    let mut starting = fleet.ask(async |source| start_in(ui, source, query).await);
    let mut unanswered: Vec<&Origin> = fleet.members.iter().map(|it| &it.origin).collect();
    let mut streams = FuturesUnordered::new();
    let mut deadline = timeout.map(|timeout| Instant::now() + timeout.max(SHORTEST_START));
    let mut exit = Exit::Done;
    let mut reader_gone = pin!(pipe::reader_gone());
    while !unanswered.is_empty() || !streams.is_empty() {
        tokio::select! {
            // The first events are printed even if the timeout is very short.
            biased;
            Some(printed) = streams.next() => return Result::map(printed, |()| exit),
            Some(Answer { origin, result }) = starting.next_answer() => {
                unanswered.retain(|other| *other != origin);
                match result {
                    Ok((source, started)) => {
                        if streams.is_empty() {
                            deadline = timeout.map(|timeout| Instant::now() + timeout);
                        }
                        streams.push(print_events(ui, &printer, source, started));
                    }
                    Err(error) => exit = exit.max(ui.about(origin).report(&error, origin)),
                }
            }
            () = &mut reader_gone, if !streams.is_empty() => return Ok(exit),
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => break,
        }
    }
    for origin in unanswered {
        ui.about(origin)
            .error("the cluster did not answer before --timeout, so it was not watched");
        exit = Exit::Failed;
    }
    Ok(exit)
}

/// A watch that has begun, with its first events.
type Started<'a> = (Watched, Observer<'a>, Vec<WatchEvent>);

async fn start_in<'a>(ui: &Ui, source: &'a Source, query: &Query) -> Result<Started<'a>> {
    start(
        &ui.about(&source.origin),
        source.require_cluster()?,
        query,
        0,
    )
    .await
}

/// Ends only when stdout cannot be written.
async fn print_events(
    ui: &Ui,
    printer: &EventPrinter<'_>,
    source: &Source,
    (watched, mut observer, mut events): Started<'_>,
) -> Result<()> {
    let cluster = source.require_cluster()?;
    loop {
        printer
            .print_selected(cluster, &source.origin, &watched, events)
            .await?;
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
) -> Result<Started<'a>> {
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
        if !keys().any(|key| name.matches(key, namespace)) && !watched.has_lease_of(name) {
            ui.warn(&format!("no Lease matches {name} yet; waiting for one"));
        }
    }
    if let Some(node) = &query.filter.node
        && let Some(error) = missing_node(&Reader::new(cluster), node).await
    {
        ui.warn(&format!("{error}; waiting for it"));
    }
    if query.names.is_empty() && keys().next().is_none() {
        report::nothing_found(ui, query, namespace, "Leases");
    }
    Ok((watched, observer, events))
}

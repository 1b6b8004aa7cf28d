use crate::cluster::client::Cluster;
use crate::cluster::leases::Detail;
use crate::cluster::observer::Observer;
use crate::commands::output::JsonOnly;
use crate::commands::report;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Result};
use crate::lease::tracker::events::{WatchEvent, WatchEventKind};
use crate::render::event;
use crate::source::holders::{Search, look_up};
use crate::source::query::{HolderLookup, Query};
use crate::source::watched::Watched;
use crate::ui::Ui;

const WIDEST_NAME_COLUMN: usize = 60;

/// Stream what happens to Leases: handovers, lapses, delays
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
    let source = sources.cluster()?;
    stream(
        ui,
        source.require_cluster()?,
        &query,
        args.output.is_some(),
        args.renewals,
    )
    .await
}

/// Starts watching, and says what does not exist yet.
pub(super) async fn start<'a>(
    ui: &Ui,
    cluster: &'a Cluster,
    query: &Query,
    history: usize,
) -> Result<(Watched, Observer<'a>, Vec<WatchEvent>)> {
    let (watched, observer, events) = Watched::start(cluster, query, history).await?;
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

/// Ends only with an interrupt or an error.
pub(super) async fn stream(
    ui: &Ui,
    cluster: &Cluster,
    query: &Query,
    json: bool,
    renewals: bool,
) -> Result<Exit> {
    let (watched, mut observer, mut events) = start(ui, cluster, query, 0).await?;
    let mut name_width = 0;
    loop {
        events.retain(|event| renewals || event.kind != WatchEventKind::Renewed);
        select(cluster, &watched, &mut events).await;
        if !query.label_selector.is_empty() {
            for event in events.iter_mut().filter(|event| {
                matches!(
                    event.kind,
                    WatchEventKind::Created | WatchEventKind::Deleted
                )
            }) {
                event.message += " (or only its labels changed)";
            }
        }
        if !events.is_empty() {
            let now = cluster.clock.now();
            let keys = events
                .iter()
                .filter_map(|event| Some(&event.subject.as_ref()?.lease.key));
            name_width = keys
                .map(|key| key.to_string().len())
                .fold(name_width, usize::max)
                .min(WIDEST_NAME_COLUMN);
            ui.print(|out| {
                events.iter().try_for_each(|it| {
                    if json {
                        event::write_json(out, now, it)
                    } else {
                        event::write_text(out, now, it, name_width)
                    }
                })
            })?;
        }
        if ui.stdout_has_failed() {
            return Ok(Exit::Done);
        }
        events = observer.next().await;
    }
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

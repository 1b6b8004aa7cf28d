use crate::cluster::Cluster;
use crate::cluster::connection::flags::Flags;
use crate::cluster::holders::Search;
use crate::error::{Exit, Result};
use crate::lease::events::{Event, EventKind};
use crate::output::{JsonOnly, event};
use crate::selection::flags::{Names, NoSaved, Selection};
use crate::selection::live::Watched;
use crate::terminal;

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

pub async fn run(args: &Args, flags: &Flags) -> Result<Exit> {
    args.saved.check("watch")?;
    stream(
        &Cluster::new(flags)?,
        &args.names,
        &args.selection,
        args.output.is_some(),
        args.renewals,
    )
    .await
}

/// Ends only with an interrupt or an error.
pub(super) async fn stream(
    cluster: &Cluster,
    names: &Names,
    selection: &Selection,
    json: bool,
    renewals: bool,
) -> Result<Exit> {
    let (watched, mut observer, mut events) = Watched::start(cluster, names, selection, 0).await?;
    let mut name_width = 0;
    loop {
        events.retain(|event| renewals || event.kind != EventKind::Renewed);
        select(cluster, &watched, &mut events).await;
        if selection.selector.is_some() {
            for event in events
                .iter_mut()
                .filter(|event| matches!(event.kind, EventKind::Created | EventKind::Deleted))
            {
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
            terminal::print(|out| {
                events.iter().try_for_each(|it| {
                    if json {
                        event::write_json(out, now, it)
                    } else {
                        event::write_text(out, now, it, name_width)
                    }
                })
            })?;
        }
        events = observer.next().await;
    }
}

/// Keeps the events of Leases that are selected, or were until that event.
async fn select(cluster: &Cluster, watched: &Watched, events: &mut Vec<Event>) {
    let filter = &watched.filter;
    events.retain(|event| {
        event
            .subject
            .as_ref()
            .is_none_or(|judged| watched.names(&judged.lease.key))
    });
    if !filter.holder_statuses.is_empty() {
        let sides = events
            .iter_mut()
            .flat_map(|event| event.subject.iter_mut().chain(&mut event.before));
        cluster
            .look_up(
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

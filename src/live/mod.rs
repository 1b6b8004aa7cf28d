//! `list -w` on a terminal: the table, redrawn in place.

mod chart;
mod frame;
mod screen;

use std::collections::HashMap;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture, LocalBoxFuture};
use tokio::time::MissedTickBehavior;

use self::frame::Frame;
use self::screen::{Input, Screen};
use crate::cluster::Cluster;
use crate::cluster::holders::Search;
use crate::error::{Exit, Result};
use crate::lease::events::EventKind;
use crate::lease::holder::Holder;
use crate::lease::record::Key;
use crate::lease::tracker::Seconds;
use crate::lease::verdict::Judged;
use crate::output::column::Column;
use crate::output::listing::{self, Listing, Shape};
use crate::selection::flags::{Names, Selection};
use crate::selection::live::Watched;
use crate::terminal::interrupt;

const REDRAW: Duration = Duration::from_millis(500);
/// Holders are looked up again after this long, or sooner when one is new.
const HOLDERS_LAST: Seconds = 30.0;
const LOOKUPS_APART: Seconds = 3.0;

type Holders = HashMap<(Key, String), Option<Box<Holder>>>;

pub async fn run(
    cluster: &Cluster,
    names: &Names,
    selection: &Selection,
    listing: &Listing,
    columns: &'static [Column],
) -> Result<Exit> {
    let (watched, mut observer, _) = Watched::start(cluster, names, selection, chart::WIDEST + 1).await?;
    let may_fold = watched.namespace.is_none() && names.names.is_empty() && watched.filter.types.is_empty();
    let shape = Shape { columns, namespaces: watched.spans_namespaces, single: false, may_fold };
    let all_holders = listing.needs_holders() || !watched.filter.holder_statuses.is_empty();
    interrupt::defer();
    let mut screen = Screen::open()?;
    let mut ticks = tokio::time::interval(REDRAW);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut holders, mut looked_up) = (Holders::new(), Seconds::NEG_INFINITY);
    let mut lookup: Fuse<LocalBoxFuture<Holders>> = Fuse::terminated();
    let (mut trouble, mut scrolled, started) = (None, 0_usize, observer.now());
    let live = async {
        loop {
            tokio::select! {
                events = observer.next() => {
                    let lost = events.into_iter().rfind(|event| event.kind == EventKind::Disconnected);
                    trouble = lost.map(|event| event.message).or(trouble.take());
                    continue;
                }
                found = &mut lookup, if !lookup.is_terminated() => holders = found,
                input = screen.input() => match input {
                    Input::Leave(exit) => return Ok(exit),
                    Input::Scroll(rows) => scrolled = scrolled.saturating_add_signed(rows),
                },
                _ = ticks.tick() => {}
            }
            let (tracker, now) = (&observer.tracker, observer.now());
            let named = tracker.leases().filter(|tracked| watched.names(&tracked.last_seen().lease.key));
            let mut leases: Vec<Judged> = named.map(|tracked| tracker.view(tracked, now)).collect();
            // With the connection lost every state is Unknown, and no row may vanish for that.
            leases.retain(|judged| {
                watched.filter.allows_lease(judged)
                    || tracker
                        .get(&judged.lease.key)
                        .is_some_and(|it| watched.filter.allows_lease(&it.at(now)))
            });
            let wanted =
                |judged: &Judged| judged.lease.holder().is_some() && (all_holders || judged.is_suspect());
            let mut any_new = false;
            for judged in leases.iter_mut().filter(|judged| wanted(judged)) {
                let known = holders.get(&holding(judged));
                any_new |= known.is_none();
                judged.holder = known.cloned().flatten();
            }
            if lookup.is_terminated()
                && tracker.is_connected()
                && now - looked_up > if any_new { LOOKUPS_APART } else { HOLDERS_LAST }
            {
                let subjects = leases.iter().filter(|judged| wanted(judged)).cloned().collect();
                (lookup, looked_up) = (look_up(cluster, subjects).boxed_local().fuse(), now);
            }
            let mut rows: Vec<&Judged> =
                leases.iter().filter(|judged| watched.filter.allows_holder(judged)).collect();
            rows.sort_by_key(|judged| judged.verdict.state);
            listing.sort(&mut rows)?;
            let folded = if shape.may_fold { listing::fold(&mut rows) } else { None };
            let trouble = trouble.as_deref().filter(|_| !tracker.is_connected());
            let frame = Frame {
                cluster,
                tracker,
                watched: started..now,
                rows,
                folded,
                trouble,
                layout: listing.layout(&shape),
            };
            screen.draw(&frame.lines(screen.size(), &mut scrolled))?;
        }
    };
    interrupt::unless_interrupted(live).await.unwrap_or(Ok(Exit::Interrupted))
}

fn holding(judged: &Judged) -> (Key, String) {
    (judged.lease.key.clone(), judged.lease.holder().unwrap_or_default().to_owned())
}

async fn look_up(cluster: &Cluster, mut leases: Vec<Judged>) -> Holders {
    cluster.look_up(&mut leases, Search::Holders).await;
    leases.into_iter().map(|judged| (holding(&judged), judged.holder)).collect()
}

//! `list -w` on a terminal: the table, redrawn in place.

mod chart;
mod frame;
mod holders;
mod screen;

use std::time::Duration;

use tokio::time::MissedTickBehavior;

use self::frame::Frame;
use self::holders::Holders;
use self::screen::{Input, Screen};
use crate::cluster::Cluster;
use crate::error::{Exit, Result};
use crate::lease::events::EventKind;
use crate::lease::tracker::{Seconds, Tracker};
use crate::lease::verdict::{Judged, State};
use crate::output::column::Column;
use crate::output::listing::{self, Listing, Shape};
use crate::selection::flags::{Names, Selection};
use crate::selection::live::Watched;
use crate::terminal::interrupt;

const REDRAW: Duration = Duration::from_millis(500);

pub async fn run(
    cluster: &Cluster,
    names: &Names,
    selection: &Selection,
    listing: &Listing,
    columns: &'static [Column],
) -> Result<Exit> {
    let (watched, mut observer, _) =
        Watched::start(cluster, names, selection, chart::WIDEST + 1).await?;
    let may_fold =
        watched.namespace.is_none() && names.names.is_empty() && watched.filter.types.is_empty();
    let shape = Shape {
        columns,
        namespaces: watched.spans_namespaces,
        single: false,
        may_fold,
    };
    let mut holders = Holders::new(
        cluster,
        listing.needs_holders() || !watched.filter.holder_statuses.is_empty(),
    );
    interrupt::defer();
    let mut screen = Screen::open()?;
    let mut ticks = tokio::time::interval(REDRAW);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut trouble, mut scrolled, started) = (None, 0_usize, observer.now());
    let live = async {
        loop {
            tokio::select! {
                events = observer.next() => {
                    let lost = events.into_iter().rfind(|event| event.kind == EventKind::Disconnected);
                    trouble = lost.map(|event| event.message).or(trouble.take());
                    continue;
                }
                input = screen.input() => match input {
                    Input::Leave(exit) => return Ok(exit),
                    Input::Scroll(rows) => scrolled = scrolled.saturating_add_signed(rows),
                },
                () = holders.answered() => {}
                _ = ticks.tick() => {}
            }
            let (tracker, now) = (&observer.tracker, observer.now());
            let mut leases = selected(&watched, tracker, now);
            holders.attach(&mut leases, now, tracker.is_connected());
            let mut rows: Vec<&Judged> = leases
                .iter()
                .filter(|judged| watched.filter.allows_holder(judged))
                .collect();
            rows.sort_by_key(|judged| judged.verdict.state);
            listing.sort(&mut rows)?;
            let folded = if may_fold {
                listing::fold(&mut rows)
            } else {
                None
            };
            let (layout, trouble) = (
                listing.layout(&shape),
                trouble.as_deref().filter(|_| !tracker.is_connected()),
            );
            let frame = Frame {
                cluster,
                tracker,
                watched: started..now,
                rows,
                folded,
                trouble,
                layout,
            };
            screen.draw(&frame.lines(screen.size(), &mut scrolled))?;
        }
    };
    interrupt::unless_interrupted(live)
        .await
        .unwrap_or(Ok(Exit::Interrupted))
}

/// With the connection lost every state is Unknown, and no row may vanish for that.
fn selected(watched: &Watched, tracker: &Tracker, now: Seconds) -> Vec<Judged> {
    let named = tracker
        .leases()
        .filter(|tracked| watched.names(&tracked.last_seen().lease.key));
    let shown = named.filter_map(|tracked| {
        let judged = tracker.view(tracked, now);
        let was_selected = || {
            judged.verdict.state == State::Unknown && watched.filter.allows_lease(&tracked.at(now))
        };
        (watched.filter.allows_lease(&judged) || was_selected()).then_some(judged)
    });
    shown.collect()
}

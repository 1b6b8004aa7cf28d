//! `list -w` on a terminal: the table, redrawn in place.

mod chart;
mod frame;
mod holders;
mod screen;

use std::time::Duration;

use tokio::time::MissedTickBehavior;

use crate::cluster::client::Cluster;
use crate::cluster::observer::Observer;
use crate::error::{Exit, Result};
use crate::lease::judged::Judged;
use crate::lease::tracker::events::WatchEventKind;
use crate::lease::tracker::{Seconds, Tracker};
use crate::lease::verdict::State;
use crate::render::column::Column;
use crate::render::listing::{self, ListOptions, Shape};
use crate::source::watched::Watched;
use crate::ui::Ui;
use crate::ui::live::frame::Frame;
use crate::ui::live::holders::Holders;
use crate::ui::live::screen::{Input, Screen};

const REDRAW: Duration = Duration::from_millis(500);

pub const HISTORY: usize = chart::WIDEST + 1;

pub async fn run(
    ui: &Ui,
    cluster: &Cluster,
    watched: &Watched,
    mut observer: Observer<'_>,
    listing: &ListOptions,
    columns: &'static [Column],
) -> Result<Exit> {
    let may_fold = watched.namespace.is_none()
        && watched.query.names.is_empty()
        && watched.filter().types.is_empty();
    let shape = Shape {
        columns,
        contexts: false,
        namespaces: watched.spans_namespaces,
        single: false,
        may_fold,
    };
    let mut holders = Holders::new(
        cluster,
        listing.needs_holders() || !watched.filter().holder_statuses.is_empty(),
    );
    let cancel = ui.defer_interrupt();
    let mut screen = Screen::open(ui)?;
    let mut ticks = tokio::time::interval(REDRAW);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut trouble, mut scrolled, started) = (None, 0_usize, observer.now());
    let live = async {
        loop {
            tokio::select! {
                events = observer.next() => {
                    let lost = events.into_iter().rfind(|event| event.kind == WatchEventKind::Disconnected);
                    trouble = lost.map(|event| crate::render::event::message(&event)).or(trouble.take());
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
            let mut leases = selected(watched, tracker, now);
            holders.attach(&mut leases, now, tracker.is_connected());
            let mut rows: Vec<&Judged> = leases
                .iter()
                .filter(|judged| watched.filter().allows_holder(judged))
                .collect();
            rows.sort_by_key(|judged| judged.verdict.state);
            listing.sort(&mut rows)?;
            let folded = if may_fold {
                listing::fold(&mut rows)
            } else {
                None
            };
            let (layout, trouble) = (
                listing.layout(&shape, ui.style()),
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
    cancel
        .run_until_cancelled(live)
        .await
        .unwrap_or(Ok(Exit::Interrupted))
}

/// With the connection lost every state is Unknown, and no row may vanish for that.
fn selected(watched: &Watched, tracker: &Tracker, now: Seconds) -> Vec<Judged> {
    let named = tracker
        .leases()
        .filter(|tracked| watched.is_named(&tracked.last_seen().lease.key));
    let shown = named.filter_map(|tracked| {
        let judged = tracker.view(tracked, now);
        let was_selected = || {
            judged.verdict.state == State::Unknown
                && watched.filter().allows_lease(&tracked.at(now))
        };
        (watched.filter().allows_lease(&judged) || was_selected()).then_some(judged)
    });
    shown.collect()
}

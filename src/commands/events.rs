//! Prints what happens to Leases, from one cluster or from many at once.

use std::cell::Cell;

use crate::cluster::client::Cluster;
use crate::error::{Origin, Result};
use crate::facts::fleet::Fleet;
use crate::facts::lookup::look_up;
use crate::facts::query::HolderLookup;
use crate::facts::watched::Watched;
use crate::model::tracker::events::{EventDetail, WatchEvent, WatchEventKind};
use crate::output::event::{self, Widths};
use crate::ui::Ui;

const WIDEST_COLUMN: usize = 60;

#[derive(Clone, Copy, Default)]
pub struct EventOptions {
    pub json: bool,
    pub renewals: bool,
    /// Leaves out the `Listed` events.
    pub watch_only: bool,
}

pub struct EventPrinter<'a> {
    ui: &'a Ui,
    options: EventOptions,
    widths: Cell<Widths>,
}

impl<'a> EventPrinter<'a> {
    pub fn new(ui: &'a Ui, fleet: &Fleet, options: EventOptions) -> Self {
        let contexts = fleet.members.iter().flat_map(|it| &it.origin.context);
        let longest = contexts.map(|context| context.len()).max().unwrap_or(0);
        let widths = Widths {
            context: longest.min(WIDEST_COLUMN),
            name: 0,
        };
        Self {
            ui,
            options,
            widths: Cell::new(widths),
        }
    }

    fn print(&self, cluster: &Cluster, origin: &Origin, events: &[WatchEvent]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut widths = self.widths.get();
        for judged in events.iter().flat_map(|event| &event.subject) {
            let width = judged.lease.key.to_string().len();
            widths.name = width.clamp(widths.name, WIDEST_COLUMN);
        }
        self.widths.set(widths);
        let now = cluster.clock.now();
        let context = origin.context.as_deref();
        self.ui.print(|out| {
            events.iter().try_for_each(|event| {
                if self.options.json {
                    event::write_json(out, now, context, event)
                } else {
                    event::write_text(out, now, context, event, widths)
                }
            })
        })
    }

    /// Prints the events that the options ask for, and that are about the Leases of a query.
    pub async fn print_selected(
        &self,
        cluster: &Cluster,
        origin: &Origin,
        watched: &Watched,
        mut events: Vec<WatchEvent>,
    ) -> Result<()> {
        events.retain(|event| self.shows(event));
        select(cluster, watched, &mut events).await;
        for event in &mut events {
            let came_or_went = matches!(
                event.kind,
                WatchEventKind::Created | WatchEventKind::Deleted
            );
            if came_or_went && !watched.query.label_selector.is_empty() {
                event.detail = EventDetail::MayBeRelabelled;
            }
        }
        self.print(cluster, origin, &events)
    }

    fn shows(&self, event: &WatchEvent) -> bool {
        match event.kind {
            WatchEventKind::Renewed => self.options.renewals,
            WatchEventKind::Listed => !self.options.watch_only,
            _ => true,
        }
    }
}

/// Keeps the events of Leases that are selected, or were until that event.
async fn select(cluster: &Cluster, watched: &Watched, events: &mut Vec<WatchEvent>) {
    let filter = watched.filter();
    events.retain(|event| {
        event
            .subject
            .as_ref()
            .is_none_or(|judged| watched.is_named(judged))
    });
    if filter.needs_holders() {
        let sides = events
            .iter_mut()
            .flat_map(|event| event.subject.iter_mut().chain(&mut event.before));
        look_up(
            cluster,
            sides.filter(|judged| filter.allows_lease(judged)),
            HolderLookup::All,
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

//! The live table's state, and its loop of watching, drawing and reading keys.

use std::time::Duration;

use tokio::time::MissedTickBehavior;

use crate::cluster::client::Cluster;
use crate::cluster::observer::{Observer, ViewHealth};
use crate::error::{Exit, Result};
use crate::facts::watched::Watched;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::time::{Seconds, age};
use crate::model::tracker::events::{EventDetail, WatchEvent, WatchEventKind};
use crate::model::verdict::State;
use crate::output::column::{Column, TableLayout};
use crate::output::listing::{ListOptions, ListShape};
use crate::ui::Ui;
use crate::ui::live::chart;
use crate::ui::live::draw::TableFrame;
use crate::ui::live::holders::HolderCache;
use crate::ui::live::keys::{Controls, KeyAction, RowCommand};
use crate::ui::live::rows::{self, Folded};
use crate::ui::live::screen::{Screen, next_key};

/// How many renewals of each Lease the chart can need.
pub const HISTORY: usize = chart::WIDEST + 1;
const REDRAW: Duration = Duration::from_millis(500);
const WARNING_SHOWN_FOR: Seconds = 15.0;

pub struct LiveTable<'a> {
    ui: &'a Ui,
    cluster: &'a Cluster,
    watched: Watched,
    observer: Observer<'a>,
    options: &'a ListOptions,
    layout: TableLayout,
    folds_heartbeats: bool,
    holders: HolderCache<'a>,
    controls: Controls,
    /// The rows of the last frame. A key acts on what the user saw, even if the table has changed since.
    shown: Vec<Key>,
    /// `None` until the user moves, so that the top row, which is the worst, is selected.
    selected: Option<Key>,
    first_row: usize,
    rows_in_a_page: usize,
    /// Why the connection was last lost.
    failure: String,
    /// The last warning, and when it came.
    warning: Option<(String, Seconds)>,
}

/// Why the table has given the screen back.
pub enum Choice {
    Leave(Exit),
    Run(RowCommand, Key),
}

impl<'a> LiveTable<'a> {
    pub fn new(
        ui: &'a Ui,
        cluster: &'a Cluster,
        watched: Watched,
        observer: Observer<'a>,
        options: &'a ListOptions,
        columns: &'static [Column],
    ) -> Self {
        let shape = ListShape {
            columns,
            contexts: false,
            namespaces: watched.spans_namespaces,
            single: false,
            may_fold: watched.query.is_overview(watched.namespace.as_deref()),
        };
        let wants_all_holders = options.needs_holders() || watched.filter().needs_holders();
        Self {
            ui,
            cluster,
            watched,
            observer,
            options,
            layout: options.layout(&shape, ui.style()),
            folds_heartbeats: shape.may_fold,
            holders: HolderCache::new(cluster, wants_all_holders),
            controls: Controls::default(),
            shown: Vec::new(),
            selected: None,
            first_row: 0,
            rows_in_a_page: 1,
            failure: String::new(),
            warning: None,
        }
    }

    /// Takes the screen until the user leaves or chooses a command.
    pub async fn show(&mut self) -> Result<Choice> {
        let mut screen = Screen::open(self.ui)?;
        let mut ticks = tokio::time::interval(REDRAW);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let key = tokio::select! {
                events = self.observer.next() => {
                    // A credential plugin may have written to the terminal while the connection was made again.
                    if events.iter().any(|event| event.kind == WatchEventKind::Reconnected) {
                        screen.repaint()?;
                    }
                    self.take(events);
                    continue;
                }
                key = next_key() => key?,
                () = self.holders.answered() => None,
                _ = ticks.tick() => None,
            };
            let action = key.map(|key| self.controls.press(key, self.rows_in_a_page as isize));
            match action.unwrap_or(KeyAction::Redraw) {
                KeyAction::Redraw => {}
                KeyAction::Repaint => screen.repaint()?,
                KeyAction::Move(rows) => self.move_selection(rows),
                KeyAction::Leave(exit) => return Ok(Choice::Leave(exit)),
                KeyAction::Run(command) => {
                    self.move_selection(0);
                    if let Some(key) = &self.selected {
                        return Ok(Choice::Run(command, key.clone()));
                    }
                }
            }
            self.draw(&mut screen)?;
        }
    }

    /// Goes on watching while `work` has the screen, so that the chart has no hole afterwards.
    pub async fn watch_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return done,
                events = self.observer.next() => self.take(events),
                () = self.holders.answered() => {}
            }
        }
    }

    fn take(&mut self, events: Vec<WatchEvent>) {
        for event in events {
            if let (WatchEventKind::Deleted, Some(judged)) = (event.kind, &event.subject) {
                self.holders.forget(&judged.lease.key);
            }
            if let EventDetail::Failure(cause) = event.detail {
                self.failure = cause;
            }
        }
    }

    fn selected_index(&self) -> usize {
        self.shown
            .iter()
            .position(|key| Some(key) == self.selected.as_ref())
            .unwrap_or(0)
    }

    fn move_selection(&mut self, rows: isize) {
        let last = self.shown.len().saturating_sub(1);
        let index = self.selected_index().saturating_add_signed(rows).min(last);
        self.selected = self.shown.get(index).cloned();
    }

    fn draw(&mut self, screen: &mut Screen) -> Result<()> {
        let now = self.observer.now();
        let alarm = self.alarm(now);
        let mut leases = self.leases(now);
        self.holders.attach(&mut leases, now, alarm.is_none());
        leases.retain(|judged| self.watched.filter().allows_holder(judged));
        let mut rows: Vec<&Judged> = leases.iter().collect();
        rows.sort_by_key(|judged| judged.verdict.state);
        self.options.sort(&mut rows)?;
        let query = &self.watched.query;
        let folds_leftovers = query.names.is_empty() && query.filter.older_than.is_none();
        let folded = rows::narrow(
            &mut rows,
            &self.controls,
            self.folds_heartbeats,
            folds_leftovers,
        );
        self.shown = rows.iter().map(|judged| judged.lease.key.clone()).collect();
        self.update_warning(now);

        let view = TableFrame {
            title: self.title(&leases, alarm.is_some()),
            alarm,
            warning: self.warning.as_ref().map(|(text, _)| text.as_str()),
            rows: &rows,
            folded: folded_line(&folded),
            selected: self.selected_index(),
            controls: &self.controls,
            layout: &self.layout,
            tracker: &self.observer.tracker,
            now,
        };
        screen.draw(|frame| self.rows_in_a_page = view.draw(frame, &mut self.first_row))
    }

    /// These have the states that were last known, so that no row moves or vanishes in an outage.
    fn leases(&self, now: Seconds) -> Vec<Judged> {
        let mut leases = Vec::new();
        for tracked in self.observer.tracker.leases() {
            if self.watched.is_named(tracked.last_seen()) {
                let judged = tracked.at(now);
                let filter = self.watched.filter();
                let was_selected = judged.verdict.state == State::Unknown
                    && filter.allows_lease(tracked.last_seen());
                if was_selected || filter.allows_lease(&judged) {
                    leases.push(judged);
                }
            }
        }
        leases
    }

    fn alarm(&self, now: Seconds) -> Option<String> {
        let silence = |since: Seconds| age((now - since) as i64);
        match self.observer.health() {
            ViewHealth::Current => None,
            ViewHealth::NotAnswering { since } => Some(format!(
                "No renewal has arrived for {}, and the API server is not answering.",
                silence(since)
            )),
            ViewHealth::Disconnected { since } => Some(format!(
                "DISCONNECTED for {}: {}",
                silence(since),
                self.failure
            )),
        }
    }

    fn update_warning(&mut self, now: Seconds) {
        if self.holders.is_failing() {
            self.warning = Some((
                "warning: some holders could not be looked up; trying again".to_owned(),
                now,
            ));
        }
        if let Some(text) = self.ui.take_captured() {
            self.warning = Some((text, now));
        }
        self.warning
            .take_if(|(_, since)| now - *since > WARNING_SHOWN_FOR);
    }

    fn title(&self, leases: &[Judged], is_in_doubt: bool) -> String {
        let time = self.cluster.clock.now().time_of_day();
        let connection = &self.cluster.connection;
        let place = connection.context().unwrap_or(&connection.server);
        let count = |state| {
            leases
                .iter()
                .filter(|judged| judged.verdict.state == state)
                .count()
        };
        let counts = match count(State::Unknown) {
            _ if is_in_doubt => format!("{} Unknown", leases.len()),
            0 => format!("{} Stale of {}", count(State::Stale), leases.len()),
            unknown => format!(
                "{} Stale and {unknown} Unknown of {}",
                count(State::Stale),
                leases.len()
            ),
        };
        format!("{time}  {place}  {counts}")
    }
}

fn folded_line(folded: &Folded) -> Option<String> {
    let mut parts = Vec::new();
    if folded.leftovers > 0 {
        parts.push(format!("{} Stale for over a day", folded.leftovers));
    }
    if folded.heartbeats > 0 {
        parts.push(format!("{} heartbeats", folded.heartbeats));
    }
    (!parts.is_empty()).then(|| format!("... and {}; press a to show them", parts.join(" and ")))
}

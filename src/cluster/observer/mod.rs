//! Keeps a [`Tracker`] current, for every live view: list, watch, and start again when any request fails.

mod side_reads;

use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use http::StatusCode;
use tokio::time::{Instant, sleep_until};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, LeaseList, Scope};
use crate::cluster::observer::side_reads::{PROMPT_ANSWER, SideAnswer, SideReads};
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::watch::{Watch, WatchChange};
use crate::model::judged::Judged;
use crate::model::record::Lease;
use crate::model::time::Seconds;
use crate::model::tracker::Tracker;
use crate::model::tracker::events::WatchEvent;
use crate::model::verdict::Moment;

/// A dead connection looks like a quiet one. So the server is asked to end each watch after this long,
/// and a watch that neither ends nor delivers is dead.
const SHORT_WATCH: Duration = Duration::from_secs(8);
/// Where changes never stop coming, their absence shows a dead connection just as soon.
const LONG_WATCH: Duration = Duration::from_secs(280);
const TICK: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// Missing ten ticks in a row means that this process was stopped, or was blocked on its output.
const PAUSE: Seconds = 1.0;
/// The server is asked for a sign of life after this long with no change. Most electors renew sooner.
const QUIET: Seconds = 2.5;

type Pending<'a, T> = LocalBoxFuture<'a, Result<T, Failure>>;

pub struct Observer<'a> {
    pub tracker: Tracker,
    cluster: &'a Cluster,
    scope: Scope,
    checks_server: bool,
    allows_long_watches: bool,
    link: Link<'a>,
    /// The last resourceVersion seen.
    resource_version: String,
    /// When a change or a consistent read last showed that the view is current.
    current_at: Seconds,
    /// When this process last looked at the watch.
    awake_at: Seconds,
    side_reads: SideReads<'a>,
    next_tick: Instant,
    backoff: Duration,
}

/// Whether the tracker can be believed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ViewHealth {
    Current,
    /// Nothing has arrived since then, and a read is overdue.
    NotAnswering {
        since: Seconds,
    },
    /// A request has failed, and no list has been completed since.
    Disconnected {
        since: Seconds,
    },
}

enum Link<'a> {
    /// Waiting out the backoff, then listing.
    Listing(Pending<'a, LeaseList>),
    Opening(Pending<'a, Watch>),
    Watching(Box<Watch>),
}

/// What the observer reacts to.
enum Input {
    Listed(LeaseList),
    Opened(Box<Watch>),
    Delivered,
    WatchEnded,
    Answered(SideAnswer),
    Tick,
}

impl<'a> Observer<'a> {
    /// Fails if the first list does. The events are its `Listed` ones.
    pub async fn start(
        cluster: &'a Cluster,
        scope: Scope,
        history: usize,
    ) -> Result<(Self, Vec<WatchEvent>), Failure> {
        let policy = TimeoutPolicy::Retry;
        let list = cluster.list(&scope, Detail::Record, policy).await?;
        let watch = Watch::open(
            cluster,
            &scope.collection(),
            scope.list_params(),
            &list.resource_version,
            SHORT_WATCH,
            policy,
        )
        .await?;
        let mut observer = Self::new(cluster, scope, history, Link::Watching(watch.into()));
        observer.resource_version = list.resource_version;
        let events = observer
            .tracker
            .list(list.leases, list.began, observer.now());
        Ok((observer, events))
    }

    /// For a run that must outlast a server that is down at its start. It begins disconnected, after `failure`.
    pub fn start_after(
        cluster: &'a Cluster,
        scope: Scope,
        history: usize,
        failure: &Failure,
    ) -> (Self, Vec<WatchEvent>) {
        let mut observer = Self::new(
            cluster,
            scope,
            history,
            Link::Opening(std::future::pending().boxed_local()),
        );
        let event = observer.lose(failure);
        (observer, Vec::from_iter(event))
    }

    fn new(cluster: &'a Cluster, scope: Scope, history: usize, link: Link<'a>) -> Self {
        let now = cluster.clock.elapsed().as_secs_f64();
        Self {
            tracker: Tracker::new(history),
            cluster,
            side_reads: SideReads::new(cluster, scope.clone()),
            scope,
            checks_server: false,
            allows_long_watches: false,
            link,
            resource_version: String::new(),
            current_at: now,
            awake_at: now,
            next_tick: Instant::now(),
            backoff: Duration::ZERO,
        }
    }

    /// Makes a small consistent read whenever the watch is quiet. A watch stays open and silent while
    /// etcd is stalled, so without this a stall shows only when a Lease is due.
    pub fn check_server_when_quiet(&mut self) {
        self.checks_server = true;
    }

    /// Keeps a watch open for minutes while it delivers steadily.
    pub fn allow_long_watches(&mut self) {
        self.allows_long_watches = true;
    }

    pub fn now(&self) -> Seconds {
        self.cluster.clock.elapsed().as_secs_f64()
    }

    pub fn health(&self) -> ViewHealth {
        let since = self.current_at;
        if !self.tracker.is_connected() {
            return ViewHealth::Disconnected { since };
        }
        let now = self.now();
        if now - since > QUIET && self.side_reads.is_overdue(now) {
            return ViewHealth::NotAnswering { since };
        }
        ViewHealth::Current
    }

    /// Waits for the next events. Nothing is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Vec<WatchEvent> {
        loop {
            self.notice_pause();
            let input = self.wait().await;
            self.notice_pause();
            let mut events = Vec::new();
            if let Err(failure) = input.and_then(|input| self.react(input, &mut events)) {
                events.extend(self.lose(&failure));
            }
            if !events.is_empty() {
                return events;
            }
        }
    }

    fn notice_pause(&mut self) {
        let now = self.now();
        if now - self.awake_at > PAUSE {
            self.tracker.pause(self.awake_at..now);
            // The pause is not the server's fault, so it counts against neither the read nor the watch.
            self.side_reads.cancel();
            if let Link::Watching(watch) = &mut self.link {
                watch.heard = Instant::now();
            }
        }
        self.awake_at = now;
    }

    async fn wait(&mut self) -> Result<Input, Failure> {
        let link = async {
            match &mut self.link {
                Link::Listing(pending) => pending.await.map(Input::Listed),
                Link::Opening(pending) => Ok(Input::Opened(pending.await?.into())),
                Link::Watching(watch) => {
                    let is_open = watch.receive().await?;
                    Ok(if is_open {
                        Input::Delivered
                    } else {
                        Input::WatchEnded
                    })
                }
            }
        };
        tokio::select! {
            input = link => input,
            answer = self.side_reads.answer() => answer.map(Input::Answered),
            () = sleep_until(self.next_tick) => Ok(Input::Tick),
        }
    }

    fn react(&mut self, input: Input, events: &mut Vec<WatchEvent>) -> Result<(), Failure> {
        let now = self.now();
        match input {
            Input::Listed(list) => {
                events.extend(self.tracker.list(list.leases, list.began, now));
                self.resource_version = list.resource_version;
                self.current_at = now;
                self.open_watch(SHORT_WATCH);
            }
            Input::Opened(watch) => self.link = Link::Watching(watch),
            Input::Delivered => self.take_changes(now, events)?,
            Input::WatchEnded => self.watch_again()?,
            Input::Answered(answer) => {
                self.current_at = now;
                if let SideAnswer::DueLeases(list) = answer {
                    self.side_reads
                        .confirm(&mut self.tracker, &list, now, events)?;
                }
            }
            Input::Tick => {
                self.next_tick = Instant::now() + TICK;
                self.check_silence(now)?;
                if self.tracker.is_connected() {
                    let wants_sign_of_life = self.checks_server && now - self.current_at > QUIET;
                    self.side_reads
                        .start(&self.tracker, wants_sign_of_life, now);
                }
            }
        }
        Ok(())
    }

    fn take_changes(&mut self, now: Seconds, events: &mut Vec<WatchEvent>) -> Result<(), Failure> {
        let Link::Watching(watch) = &mut self.link else {
            return Ok(());
        };
        while let Some(change) = watch.next_change(Lease::from_json)? {
            match change {
                // The server's cache sends bookmarks even while etcd is stalled.
                WatchChange::Bookmark(resource_version) => self.resource_version = resource_version,
                WatchChange::Deleted(lease) => {
                    self.current_at = now;
                    events.extend(self.tracker.delete(&lease.key, now));
                    self.resource_version = lease.resource_version;
                }
                WatchChange::Written(lease) => {
                    self.current_at = now;
                    self.resource_version.clone_from(&lease.resource_version);
                    let judged = Judged::new(
                        lease,
                        Moment::at(self.cluster.clock.now()),
                        self.cluster.systems,
                    );
                    events.extend(self.tracker.change(judged, now));
                }
            }
        }
        Ok(())
    }

    fn watch_again(&mut self) -> Result<(), Failure> {
        let Link::Watching(watch) = &self.link else {
            return Ok(());
        };
        if watch.opened.elapsed() < Duration::from_secs(1) {
            return Err(Failure::Broken(
                "the server ended the watch at once".to_owned(),
            ));
        }
        let was_busy = watch.longest_silence < SHORT_WATCH / 2;
        self.backoff = Duration::ZERO;
        self.open_watch(if self.allows_long_watches && was_busy {
            LONG_WATCH
        } else {
            SHORT_WATCH
        });
        Ok(())
    }

    fn check_silence(&mut self, now: Seconds) -> Result<(), Failure> {
        let Link::Watching(watch) = &self.link else {
            return Ok(());
        };
        let silence = watch.heard.elapsed();
        if watch.length == LONG_WATCH && silence > SHORT_WATCH {
            // The Leases have gone quiet or the connection is dead. A short watch tells which.
            self.tracker.pause(now - silence.as_secs_f64()..now);
            self.open_watch(SHORT_WATCH);
        } else if silence > SHORT_WATCH + PROMPT_ANSWER {
            return Err(Failure::Broken(format!(
                "the watch has been silent for {}s",
                silence.as_secs()
            )));
        }
        Ok(())
    }

    fn open_watch(&mut self, length: Duration) {
        let cluster = self.cluster;
        let scope = self.scope.clone();
        let resource_version = self.resource_version.clone();
        let policy = TimeoutPolicy::OneTryFor(PROMPT_ANSWER);
        let open = async move {
            Watch::open(
                cluster,
                &scope.collection(),
                scope.list_params(),
                &resource_version,
                length,
                policy,
            )
            .await
        };
        self.link = Link::Opening(open.boxed_local());
    }

    /// Drops the watch, and lists again after a pause.
    fn lose(&mut self, failure: &Failure) -> Option<WatchEvent> {
        // A server that needs longer for a list gets it, but a swallowed request is not waited on for long.
        let limit = match failure {
            Failure::TimedOut(limit) if matches!(self.link, Link::Listing(_)) => self
                .cluster
                .timeout
                .unwrap_or(Duration::MAX)
                .min(*limit * 2),
            _ => 2 * PROMPT_ANSWER,
        };
        self.backoff = (self.backoff * 2).clamp(Duration::from_millis(250), LONGEST_BACKOFF);
        let mut pause = self.backoff.mul_f64(0.75 + fastrand::f64() / 4.0);
        if let Failure::Status {
            retry_after: Some(asked),
            ..
        } = failure
        {
            pause = pause.max(*asked);
        }
        let cluster = self.cluster;
        let scope = self.scope.clone();
        let credentials_were_refused = failure.is(StatusCode::UNAUTHORIZED);
        let list = async move {
            tokio::time::sleep(pause).await;
            cluster.connection.start_afresh(credentials_were_refused);
            cluster
                .list(&scope, Detail::Record, TimeoutPolicy::OneTryFor(limit))
                .await
        };
        self.link = Link::Listing(list.boxed_local());
        self.side_reads.cancel();
        if !self.checks_server && self.tracker.is_connected() {
            // Without checks, a quiet watch was believed until now.
            self.current_at = self
                .current_at
                .max(self.now() - PROMPT_ANSWER.as_secs_f64());
        }
        let cause = format!("{}: {failure}", cluster.connection.server);
        self.tracker.disconnect(cause, self.current_at)
    }
}

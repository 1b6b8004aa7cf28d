//! The consistent reads beside a watch. They confirm that a silent Lease is Stale, and that the server still answers.

use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::de::IgnoredAny;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::leases::{Detail, LeaseList, Scope};
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::model::record::Key;
use crate::model::time::Seconds;
use crate::model::tracker::Tracker;
use crate::model::tracker::events::WatchEvent;

/// A healthy server answers a small request well within this time.
pub const PROMPT_ANSWER: Duration = Duration::from_secs(5);
const POLICY: TimeoutPolicy = TimeoutPolicy::OneTryFor(PROMPT_ANSWER);
/// How long a Lease may stay due while reads show it changed, before the watch is taken to be behind.
const LONGEST_LAG: Seconds = 3.0;
const SLOW_READ: Seconds = 1.0;
/// How long holders get to renew after a slow read.
const SECOND_CHANCE: Seconds = 3.0;
const SHORTEST_REST: Seconds = 0.3;

/// Makes one read at a time.
pub struct SideReads<'a> {
    cluster: &'a Cluster,
    scope: Scope,
    reading: Option<Reading<'a>>,
    /// No Lease is confirmed as Stale before this time.
    next_confirmation: Seconds,
    lagging_since: Option<Seconds>,
    /// The last confirming read was slow, and was not believed.
    excused: bool,
}

struct Reading<'a> {
    began: Seconds,
    pending: LocalBoxFuture<'a, Result<SideAnswer, Failure>>,
}

pub enum SideAnswer {
    /// The Leases that were due.
    DueLeases(LeaseList),
    SignOfLife,
}

impl<'a> SideReads<'a> {
    pub fn new(cluster: &'a Cluster, scope: Scope) -> Self {
        Self {
            cluster,
            scope,
            reading: None,
            next_confirmation: Seconds::NEG_INFINITY,
            lagging_since: None,
            excused: false,
        }
    }

    pub fn is_overdue(&self, now: Seconds) -> bool {
        let reading = self.reading.as_ref();
        reading.is_some_and(|reading| now - reading.began > SLOW_READ)
    }

    /// Drops the read, and forgets that the watch was lagging.
    pub fn cancel(&mut self) {
        self.reading = None;
        self.lagging_since = None;
    }

    /// Waits for ever if there is no read. Nothing is lost if the wait is cancelled.
    pub async fn answer(&mut self) -> Result<SideAnswer, Failure> {
        let Some(reading) = &mut self.reading else {
            return std::future::pending().await;
        };
        let answer = (&mut reading.pending).await;
        self.reading = None;
        answer
    }

    /// Starts a read if none is under way, and either a Lease is due or a sign of life is wanted.
    pub fn start(&mut self, tracker: &Tracker, wants_sign_of_life: bool, now: Seconds) {
        if self.reading.is_some() {
            return;
        }
        let due = self.narrowest_scope(&tracker.due(now));
        if due.is_none() {
            self.lagging_since = None;
            self.excused = false;
        }
        let pending = match due {
            Some(scope) if now >= self.next_confirmation => {
                read_due(self.cluster, scope).boxed_local()
            }
            _ if wants_sign_of_life => read_one(self.cluster, self.scope.clone()).boxed_local(),
            _ => return,
        };
        self.reading = Some(Reading {
            began: now,
            pending,
        });
    }

    /// Calls Stale those that `list` shows unchanged. It fails if the watch keeps missing what the reads show.
    pub fn confirm(
        &mut self,
        tracker: &mut Tracker,
        list: &LeaseList,
        now: Seconds,
        events: &mut Vec<WatchEvent>,
    ) -> Result<(), Failure> {
        let took = now - list.began;
        // A slow read may have waited through a stall, in which nobody could renew. Holders get one more chance.
        if took > SLOW_READ && !self.excused {
            self.excused = true;
            self.next_confirmation = now + SECOND_CHANCE;
            return Ok(());
        }
        self.excused = false;
        events.extend(tracker.confirm(&list.leases, list.began, now));
        // The server gets a rest as long as the read took.
        self.next_confirmation = now + took.max(SHORTEST_REST);
        if tracker.due(list.began).is_empty() {
            self.lagging_since = None;
        } else if now - *self.lagging_since.get_or_insert(now) > LONGEST_LAG {
            return Err(Failure::Broken(
                "the watch has fallen behind the server".to_owned(),
            ));
        }
        Ok(())
    }

    /// One read covers all the Leases that are due, which come sorted.
    fn narrowest_scope(&self, due: &[&Key]) -> Option<Scope> {
        match due {
            [] => None,
            [only] => Some(
                Scope::default()
                    .in_namespace(Some(&only.namespace))
                    .named(&only.name),
            ),
            [first, .., last] if first.namespace == last.namespace => {
                Some(self.scope.in_namespace(Some(&first.namespace)))
            }
            _ => Some(self.scope.clone()),
        }
    }
}

async fn read_due(cluster: &Cluster, scope: Scope) -> Result<SideAnswer, Failure> {
    let list = cluster.list(&scope, Detail::Record, POLICY).await?;
    Ok(SideAnswer::DueLeases(list))
}

async fn read_one(cluster: &Cluster, scope: Scope) -> Result<SideAnswer, Failure> {
    let call = Call::new(scope.collection().list(&scope.list_params().limit(1)))?;
    cluster
        .exchange(&call, POLICY, Reply::json::<IgnoredAny>)
        .await?;
    Ok(SideAnswer::SignOfLife)
}

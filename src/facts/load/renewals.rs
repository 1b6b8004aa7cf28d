//! Waits for one more write to each Lease whose diagnosis depends on it.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use crate::cluster::failure::Failure;
use crate::cluster::leases::Scope;
use crate::cluster::observer::Observer;
use crate::facts::case::{Case, early_takeover, follows_release};
use crate::facts::load::{Loader, Place};
use crate::facts::store::{NextWrite, Observed};
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::need::Need;
use crate::model::tracker::events::WatchEventKind;
use crate::model::verdict::State;

/// Covers a kubelet, which renews every 10 s.
const LONG_WAIT: Duration = Duration::from_secs(11);
/// Covers most controllers, and keeps a user who asked about one Lease waiting less.
const SHORT_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// Its holder has no Pod or Node here. Only one that runs elsewhere renews again.
    StillRenews,
    /// It has changed hands more often than it can have expired.
    TakenEarly,
}

pub fn doubt(case: &Case) -> Option<Doubt> {
    if case.observed.is_context
        || case.observed.asked.next_write.is_some()
        || case.judged.is_suspect()
    {
        return None;
    }
    let is_doubtful_kubelet = case.is_kubelet_without_node() && !case.has_outlived_its_node();
    if is_doubtful_kubelet || case.waiting_for_outsider() > 0 {
        return Some(Doubt::StillRenews);
    }
    let lease = &case.judged.lease;
    let duration = case.judged.verdict.duration?;
    let possible_expiries = case.now().seconds_since(lease.created?) / duration;
    let is_restless = i64::from(lease.spec.lease_transitions?) > possible_expiries + 1
        && case.now().seconds_since(case.acquired()?) < duration;
    let is_explained = follows_release(lease) || case.observed.watched.early_takeover.is_some();
    (case.is_election() && case.state() == State::Held && is_restless && !is_explained)
        .then_some(Doubt::TakenEarly)
}

impl Loader<'_> {
    /// Gives the position of each Lease that was waited for, with what was seen.
    pub(super) async fn wait_for_writes(&self, leases: &[Observed]) -> Vec<(usize, NextWrite)> {
        if !self.needs(Need::Renewals) {
            return Vec::new();
        }
        let doubts: Vec<Option<Doubt>> =
            self.with_cases(leases, |cases| cases.iter().map(doubt).collect());
        let doubts = doubts
            .into_iter()
            .enumerate()
            .filter_map(|(position, doubt)| Some((position, doubt?)));
        join_all(doubts.map(async |(position, doubt)| {
            (position, self.wait(&leases[position].judged, doubt).await)
        }))
        .await
    }

    async fn wait(&self, judged: &Judged, doubt: Doubt) -> NextWrite {
        let is_brief = doubt == Doubt::StillRenews && self.request.place == Place::AroundLeases;
        let limit = if is_brief { SHORT_WAIT } else { LONG_WAIT };
        match timeout(limit, self.next_write(judged, doubt)).await {
            Ok(Ok(write)) => return write,
            Ok(Err(failure)) => self.note_missing(Need::Renewals, Gap::from(&failure)),
            Err(_) if doubt == Doubt::TakenEarly => {}
            Err(_) => {
                let sentence = format!(
                    "the holder of {} has no Pod or Node here, and was not seen to renew within {}s",
                    judged.lease.key,
                    limit.as_secs()
                );
                self.note_missing(Need::Renewals, Gap::Partial(sentence));
            }
        }
        NextWrite::NotSeen
    }

    /// The watch begins after the look-up, so any change that it shows is later than that too.
    async fn next_write(&self, judged: &Judged, doubt: Doubt) -> Result<NextWrite, Failure> {
        let key = &judged.lease.key;
        let scope = Scope::default()
            .in_namespace(Some(&key.namespace))
            .named(&key.name);
        let (mut observer, listed) = Observer::start(self.cluster, scope, 0).await?;
        let holder = listed
            .first()
            .and_then(|event| event.subject.as_ref()?.lease.holder());
        if doubt == Doubt::StillRenews && holder != judged.lease.holder() {
            return Ok(NextWrite::Replaced);
        }
        loop {
            for event in observer.next().await {
                match event.kind {
                    WatchEventKind::Renewed | WatchEventKind::Delayed
                        if doubt == Doubt::StillRenews =>
                    {
                        return Ok(NextWrite::Renewed);
                    }
                    WatchEventKind::Acquired => {
                        return Ok(early_takeover(&event)
                            .map_or(NextWrite::Replaced, NextWrite::TakenEarly));
                    }
                    WatchEventKind::Released | WatchEventKind::Fenced | WatchEventKind::Deleted => {
                        return Ok(NextWrite::Replaced);
                    }
                    _ => {}
                }
            }
        }
    }
}

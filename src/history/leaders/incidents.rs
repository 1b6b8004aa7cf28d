//! The leaders of several Leases that were lost together, whatever input shows it.

use std::collections::BTreeSet;

use crate::history::cause::kind::Cause;
use crate::history::cause::symptoms::LONGEST_RETRY;
use crate::history::leaders::ending::{Ended, LeadershipEnd};
use crate::history::leaders::report::LeaseHistory;
use crate::history::leaders::sighting::{HistoryKey, Period};
use crate::history::timeline::incidents::{TOGETHER, common_cause};
use crate::model::time::Time;

#[derive(Debug)]
pub struct Incident {
    /// From the first loss to the last.
    pub losses: Period,
    pub length: Length,
    pub leases: Vec<HistoryKey>,
    /// The Leases whose leader led throughout.
    pub survivors: Vec<HistoryKey>,
    /// The loss that best shows the cause. `None` if the losses have no cause in common.
    pub shown_by: Option<LeadershipEnd>,
}

/// How long the trouble lasted, in seconds.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// Requests failed for at least this long.
    Failures(i64),
    /// No log shows failures, and the first new leader began after this long.
    Gap(i64),
    Unknown,
}

struct Loss<'a> {
    key: &'a HistoryKey,
    ending: &'a LeadershipEnd,
    /// When the next leader began, if nothing was missed in between.
    next: Option<Time>,
    outage: Option<Period>,
}

pub fn find(leases: &[LeaseHistory], period: Period) -> Vec<Incident> {
    let mut losses = Vec::new();
    for lease in leases {
        for (index, leader) in lease.leaders.iter().enumerate() {
            let is_loss = |it: &&LeadershipEnd| it.how == Ended::Lost && it.at >= period.from;
            losses.extend(leader.ending.iter().filter(is_loss).map(|ending| Loss {
                key: &lease.key,
                ending,
                next: lease.gap_after(index).map(|gap| ending.at.plus(gap)),
                outage: outage_at(&lease.outages, ending.at),
            }));
        }
    }
    losses.sort_by_key(|loss| (&loss.key.context, loss.ending.at));
    let groups = losses.chunk_by(|earlier, later| {
        earlier.key.context == later.key.context
            && later.ending.at.seconds_since(earlier.ending.at) <= TOGETHER.as_secs()
    });
    groups
        .filter_map(|losses| incident(losses, leases, period))
        .collect()
}

fn incident(losses: &[Loss], all: &[LeaseHistory], period: Period) -> Option<Incident> {
    let leases: BTreeSet<&HistoryKey> = losses.iter().map(|loss| loss.key).collect();
    if leases.len() < 2 {
        return None;
    }
    let (from, to) = (losses.first()?.ending.at, losses.last()?.ending.at);
    let outages: Vec<Period> = losses.iter().filter_map(|loss| loss.outage).collect();
    let outage = Period::around(&outages);
    let length = match (outage, losses.iter().filter_map(|loss| loss.next).min()) {
        (Some(outage), _) => {
            Length::Failures(outage.to.max(to).seconds_since(outage.from.min(from)))
        }
        (None, Some(next)) => Length::Gap(next.seconds_since(from)),
        (None, None) => Length::Unknown,
    };
    let rode_it_out = |lease: &&LeaseHistory| {
        let begun = lease.leaders.partition_point(|leader| leader.from < from);
        let until = lease.leaders[..begun]
            .last()
            .map(|leader| match &leader.ending {
                Some(ending) if ending.was_earlier => leader.last_seen,
                Some(ending) => ending.at,
                None => leader.renewed.unwrap_or(lease.present_until),
            });
        lease.key.context == losses[0].key.context
            && !leases.contains(&lease.key)
            // A Node's clock may put a loss that has just happened after the end of the period.
            && until >= Some(to.min(period.to))
            && !lease.has_unseen(from, to)
    };
    let causes: Vec<&Cause> = losses
        .iter()
        .map(|loss| loss.ending.reason.cause().unwrap_or(&Cause::Unexplained))
        .collect();
    Some(Incident {
        losses: Period { from, to },
        length,
        leases: leases.iter().copied().cloned().collect(),
        survivors: all
            .iter()
            .filter(rode_it_out)
            .map(|lease| lease.key.clone())
            .collect(),
        shown_by: common_cause(&causes).map(|index| losses[index].ending.clone()),
    })
}

/// The run of failures that led up to a loss.
fn outage_at(outages: &[Period], loss: Time) -> Option<Period> {
    let begun = outages.partition_point(|outage| outage.from <= loss);
    let last = outages[..begun].last()?;
    (loss.seconds_since(last.to) <= LONGEST_RETRY.as_secs()).then_some(*last)
}

impl Length {
    pub fn seconds(self) -> Option<i64> {
        match self {
            Self::Failures(seconds) | Self::Gap(seconds) => Some(seconds),
            Self::Unknown => None,
        }
    }
}

//! The live table's holders. Each is looked up once, beside the table, so that no frame waits.

use std::collections::HashMap;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::cluster::client::Cluster;
use crate::facts::lookup::look_up;
use crate::facts::query::HolderLookup;
use crate::model::holder::{Holder, HolderStatus};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::time::Seconds;

const SHORTEST_PAUSE: Seconds = 3.0;
const LONGEST_PAUSE: Seconds = 120.0;

/// What an answer is about. It is asked for again when the Lease changes hands, stops or resumes.
#[derive(PartialEq, Eq)]
struct Holding {
    identity: String,
    is_suspect: bool,
}

struct LookedUp {
    holding: Holding,
    holder: Option<Box<Holder>>,
    /// The look-up failed, so it is worth making again.
    failed: bool,
}

pub struct HolderCache<'a> {
    cluster: &'a Cluster,
    /// Otherwise only the suspects are looked up.
    wants_all: bool,
    answers: HashMap<Key, LookedUp>,
    pending: Option<LocalBoxFuture<'a, Vec<(Key, LookedUp)>>>,
    pause: Seconds,
    next_lookup: Seconds,
}

impl<'a> HolderCache<'a> {
    pub fn new(cluster: &'a Cluster, wants_all: bool) -> Self {
        Self {
            cluster,
            wants_all,
            answers: HashMap::new(),
            pending: None,
            pause: SHORTEST_PAUSE,
            next_lookup: 0.0,
        }
    }

    /// Completes when a look-up does. Nothing is lost if the wait is cancelled.
    pub async fn answered(&mut self) {
        let Some(pending) = &mut self.pending else {
            return std::future::pending().await;
        };
        let answers = pending.await;
        self.pending = None;
        let failed = answers.iter().any(|(_, answer)| answer.failed);
        self.pause = if failed {
            (2.0 * self.pause).min(LONGEST_PAUSE)
        } else {
            SHORTEST_PAUSE
        };
        self.next_lookup = self.cluster.clock.elapsed().as_secs_f64() + self.pause;
        self.answers.extend(answers);
    }

    /// Gives `leases` the holders that are known. If `may_ask`, starts a look-up of the others when one is due.
    pub fn attach(&mut self, leases: &mut [Judged], now: Seconds, may_ask: bool) {
        let is_due = may_ask && self.pending.is_none() && now >= self.next_lookup;
        let mut unknown = Vec::new();
        for judged in leases {
            if judged.lease.real_holder().is_none() || !(self.wants_all || judged.is_suspect()) {
                continue;
            }
            let answer = self
                .answers
                .get(&judged.lease.key)
                .filter(|answer| answer.holding == holding(judged));
            if is_due && answer.is_none_or(|answer| answer.failed) {
                unknown.push(judged.clone());
            }
            judged.holder = answer.and_then(|answer| answer.holder.clone());
        }
        if !unknown.is_empty() {
            self.pending = Some(ask(self.cluster, unknown).boxed_local());
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.answers.remove(key);
    }

    /// Whether the last look-up failed.
    pub fn is_failing(&self) -> bool {
        self.pause > SHORTEST_PAUSE
    }
}

fn holding(judged: &Judged) -> Holding {
    Holding {
        identity: judged.lease.holder().unwrap_or_default().to_owned(),
        is_suspect: judged.is_suspect(),
    }
}

async fn ask(cluster: &Cluster, mut leases: Vec<Judged>) -> Vec<(Key, LookedUp)> {
    let inventory = look_up(cluster, &mut leases, HolderLookup::All).await;
    let answer = |judged: Judged| {
        let failed =
            inventory.gap.is_some() && judged.holder_status() == Some(HolderStatus::Unknown);
        let answer = LookedUp {
            holding: holding(&judged),
            holder: judged.holder,
            failed,
        };
        (judged.lease.key.clone(), answer)
    };
    leases.into_iter().map(answer).collect()
}

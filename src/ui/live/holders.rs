//! The live table's holders, looked up beside it so that no frame waits for them.

use std::collections::HashMap;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::cluster::client::Cluster;
use crate::lease::holder::Holder;
use crate::lease::judged::Judged;
use crate::lease::record::Key;
use crate::lease::tracker::Seconds;
use crate::source::holders::Search;

/// How long an answer is kept, and how soon a new holder is asked about.
const KEPT_FOR: Seconds = 30.0;
const LOOKUPS_APART: Seconds = 3.0;

/// By the Lease and the identity that held it.
type Known = HashMap<(Key, String), Option<Box<Holder>>>;

pub struct Holders<'a> {
    cluster: &'a Cluster,
    /// Otherwise only the suspects.
    all: bool,
    known: Known,
    asked: Seconds,
    pending: Option<LocalBoxFuture<'a, Known>>,
}

impl<'a> Holders<'a> {
    pub fn new(cluster: &'a Cluster, all: bool) -> Self {
        Self {
            cluster,
            all,
            known: Known::new(),
            asked: Seconds::NEG_INFINITY,
            pending: None,
        }
    }

    /// Completes when a look-up does. Nothing is lost if the wait is cancelled.
    pub async fn answered(&mut self) {
        let Some(pending) = &mut self.pending else {
            return std::future::pending().await;
        };
        (self.known, self.pending) = (pending.await, None);
    }

    /// Gives `leases` the holders that are known, and starts a look-up if one is due and `connected`.
    pub fn attach(&mut self, leases: &mut [Judged], now: Seconds, connected: bool) {
        let wanted = |judged: &&mut Judged| {
            judged.lease.holder().is_some() && (self.all || judged.is_suspect())
        };
        let mut leases: Vec<&mut Judged> = leases.iter_mut().filter(wanted).collect();
        let mut pause = KEPT_FOR;
        for judged in &mut leases {
            match self.known.get(&holding(judged)) {
                Some(holder) => judged.holder.clone_from(holder),
                None => pause = LOOKUPS_APART,
            }
        }
        if connected && self.pending.is_none() && now - self.asked > pause {
            let subjects = leases.into_iter().map(|judged| judged.clone()).collect();
            (self.pending, self.asked) = (Some(look_up(self.cluster, subjects).boxed_local()), now);
        }
    }
}

fn holding(judged: &Judged) -> (Key, String) {
    (
        judged.lease.key.clone(),
        judged.lease.holder().unwrap_or_default().to_owned(),
    )
}

async fn look_up(cluster: &Cluster, mut leases: Vec<Judged>) -> Known {
    crate::source::holders::look_up(cluster, &mut leases, Search::Holders).await;
    leases
        .into_iter()
        .map(|judged| (holding(&judged), judged.holder))
        .collect()
}

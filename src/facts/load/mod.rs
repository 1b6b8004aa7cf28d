//! The one way to facts: load these needs, by this deadline.
//!
//! Each thing is read once, and independent things at the same time. No read fails the load: what could not be
//! read is noted in [`Facts::missing`]. Nothing here changes the cluster.

mod locks;
mod logs;
pub mod others;
mod renewals;
mod rights;
mod saved;
mod surroundings;
pub mod timings;
mod webhooks;
mod workloads;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::facts::case::Case;
use crate::facts::lookup::{Reader, look_up_with, resolve};
use crate::facts::query::HolderLookup;
use crate::facts::store::{Facts, Observed};
use crate::facts::{Source, Store, save};
use crate::model::gap::Gap;
use crate::model::need::{Missing, Need};
use crate::model::record::{Key, NODE_LEASE_NAMESPACE};

/// No one part of the facts may take longer, so that it holds up no other.
pub const TIME_LIMIT: Duration = Duration::from_secs(8);

/// Holders, workloads and candidates are always loaded, and need not be named.
pub struct Request<'a> {
    pub needs: &'a [Need],
    pub place: Place,
    /// For all of it. With none, each part has its own limit.
    pub deadline: Option<Duration>,
}

/// Where to look for what surrounds the Leases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Cluster,
    Namespace(String),
    /// The namespaces of the Leases in question, and of their workloads.
    AroundLeases,
}

impl Place {
    /// `None` is the whole cluster.
    pub fn of(namespace: Option<&str>) -> Self {
        namespace.map_or(Self::Cluster, |name| Self::Namespace(name.to_owned()))
    }
}

/// Adds to `facts`, which has the Leases in question and whatever is known of them already.
pub async fn load(source: &Source, mut facts: Facts, request: &Request<'_>) -> Facts {
    let cluster = match &source.store {
        Store::Cluster(cluster) => cluster,
        Store::Dump(dump) => match &dump.saved_facts {
            Some(saved) => return save::restore(dump, saved, facts, request),
            None => return saved::load(dump, facts, request),
        },
    };
    let loader = Loader::new(source, cluster, &mut facts, request);
    let deadline = async {
        tokio::time::sleep(request.deadline.unwrap_or(Duration::MAX)).await;
        loader.give_up();
        std::future::pending().await
    };
    tokio::select! {
        () = loader.load(&mut facts).boxed_local() => {}
        () = deadline => {}
    }
    loader.finish(facts)
}

pub struct Loader<'a> {
    source: &'a Source,
    cluster: &'a Cluster,
    request: &'a Request<'a>,
    reader: Reader<'a>,
    /// `None` is the whole cluster.
    namespaces: Option<BTreeSet<String>>,
    /// The Pods whose logs were asked for.
    asked_pods: RefCell<HashSet<Key>>,
    /// The Leases that were asked for by name.
    asked_leases: RefCell<HashSet<Key>>,
    missing: RefCell<Vec<Missing>>,
    began: Instant,
    out_of_time: CancellationToken,
}

impl<'a> Loader<'a> {
    pub fn new(
        source: &'a Source,
        cluster: &'a Cluster,
        facts: &mut Facts,
        request: &'a Request,
    ) -> Self {
        let inventory = Rc::unwrap_or_clone(std::mem::take(&mut facts.inventory));
        Self {
            source,
            cluster,
            request,
            reader: Reader::resume(cluster, inventory),
            namespaces: namespaces(facts, &request.place),
            asked_pods: RefCell::default(),
            asked_leases: RefCell::default(),
            missing: RefCell::default(),
            began: Instant::now(),
            out_of_time: CancellationToken::new(),
        }
    }

    pub async fn load(&self, facts: &mut Facts) {
        let leases = facts.leases.clone();
        let nodes = std::mem::take(&mut facts.nodes_without_lease);
        let elections = async {
            self.look_up(facts).boxed_local().await;
            self.ask(facts).boxed_local().await;
        };
        let (surroundings, ()) =
            tokio::join!(self.surroundings(&leases, nodes).boxed_local(), elections);
        surroundings.add_to(facts);
        self.follow_up(facts).boxed_local().await;
        self.timings(facts).boxed_local().await;
    }

    /// For Leases that have changed since the load. `changed` are their keys.
    pub async fn load_again(&self, facts: &mut Facts, changed: &HashSet<Key>) {
        self.reader.forget_absent_pods();
        self.with_cases(&facts.leases, |cases| {
            let changed = cases.iter().filter(|case| changed.contains(case.key));
            for candidate in changed.flat_map(|case| &case.election.candidates) {
                self.asked_pods.borrow_mut().remove(&candidate.pod.key);
            }
        });
        let leases = facts
            .leases
            .iter_mut()
            .filter(|it| changed.contains(it.key()));
        self.look_up_elections(leases).await;
        self.ask(facts).boxed_local().await;
    }

    /// Every read that is under way or still to come is noted as timed out.
    pub fn give_up(&self) {
        self.out_of_time.cancel();
    }

    pub fn finish(self, mut facts: Facts) -> Facts {
        let inventory = self.reader.into_inventory();
        let missing = inventory
            .missing()
            .into_iter()
            .chain(self.missing.into_inner());
        for Missing { need, gap } in missing.chain(facts.logs.missing()) {
            facts.note_missing(need, gap);
        }
        facts.missing.sort_by_key(|missing| missing.need);
        facts.inventory = Rc::new(inventory);
        facts.now = self.cluster.clock.now();
        facts
    }

    async fn look_up(&self, facts: &mut Facts) {
        let elections = self.look_up_elections(facts.leases.iter_mut());
        tokio::join!(elections, self.list_neighbours());
        self.find_workloads_without_lease(facts).await;
    }

    /// A look-up takes several requests in a row, each within `--request-timeout`.
    async fn look_up_elections(&self, leases: impl Iterator<Item = &mut Observed>) {
        let leases = leases.map(|observed| &mut observed.judged);
        let lookup = look_up_with(&self.reader, leases, HolderLookup::Elections);
        if self.out_of_time.run_until_cancelled(lookup).await.is_none() {
            self.reader.inventory_mut().gap = Some(self.given_up());
        }
    }

    /// Asks the candidates and the server about the elections that raise a question. None is asked twice.
    async fn ask(&self, facts: &mut Facts) {
        let (logs, rights, writes, others, ()) = tokio::join!(
            self.read_logs(facts),
            self.review_rights(facts),
            self.wait_for_writes(&facts.leases),
            self.other_leases(&facts.leases),
            self.why_no_pods(facts),
        );
        facts.logs.extend(logs);
        rights.add_to(facts);
        for (position, write) in writes {
            facts.leases[position].asked.next_write = Some(write);
        }
        facts.leases.extend(others);
    }

    /// The logs and the surroundings may tie a Lease to a workload, or name one that was not listed.
    async fn follow_up(&self, facts: &mut Facts) {
        let mut newly_tied = self.leases_named_in_logs(facts).await;
        for observed in facts.leases.iter_mut().filter(|it| !it.is_context) {
            let before = observed.judged.workload.take().map(|it| it.id);
            resolve(&mut observed.judged, &self.reader.inventory());
            if observed.judged.workload.as_ref().map(|it| &it.id) != before.as_ref() {
                newly_tied.insert(observed.key().clone());
            }
        }
        self.look_up_elections(
            facts
                .leases
                .iter_mut()
                .filter(|it| newly_tied.contains(it.key())),
        )
        .await;
        self.find_workloads_without_lease(facts).await;
        workloads::settle(facts, &self.reader.inventory());
        self.ask(facts).boxed_local().await;
    }

    fn needs(&self, need: Need) -> bool {
        self.request.needs.contains(&need)
    }

    fn given_up(&self) -> Gap {
        Gap::TimedOut(Duration::from_secs(
            self.began.elapsed().as_secs_f64().round() as u64,
        ))
    }

    /// The result must own its data, because the inventory goes on growing.
    fn with_cases<T>(&self, leases: &[Observed], choose: impl FnOnce(&[Case]) -> T) -> T {
        choose(&Case::all(leases, &self.reader.inventory()))
    }

    /// Gives one part of the facts if it is needed, and otherwise notes why it could not be read.
    async fn part<T>(
        &self,
        need: Need,
        read: impl Future<Output = Result<T, Failure>>,
    ) -> Option<T> {
        if !self.needs(need) {
            return None;
        }
        let in_time = tokio::time::timeout(TIME_LIMIT, read);
        let gap = match self.out_of_time.run_until_cancelled(in_time).await {
            Some(Ok(Ok(part))) => return Some(part),
            Some(Ok(Err(failure))) => Gap::from(&failure),
            Some(Err(_)) => Gap::TimedOut(TIME_LIMIT),
            None => self.given_up(),
        };
        self.note_missing(need, gap);
        None
    }

    /// The same for a read into the inventory, which notes its own failures.
    async fn look(&self, need: Need, read: impl Future<Output = ()>) {
        self.part(need, read.map(Ok)).await;
    }

    fn note_missing(&self, need: Need, gap: Gap) {
        self.missing.borrow_mut().push(Missing { need, gap });
    }
}

fn namespaces(facts: &Facts, place: &Place) -> Option<BTreeSet<String>> {
    match place {
        Place::Cluster => None,
        Place::Namespace(name) => Some([name.clone()].into()),
        Place::AroundLeases => {
            let mut namespaces = BTreeSet::new();
            for observed in facts.in_question() {
                namespaces.insert(observed.key().namespace.clone());
                namespaces.extend(
                    observed
                        .judged
                        .workload
                        .iter()
                        .map(|it| it.id.namespace.clone()),
                );
            }
            let workloads = facts.workloads_without_lease.iter();
            namespaces.extend(workloads.map(|it| it.workload.namespace.clone()));
            if !facts.nodes_without_lease.is_empty() {
                namespaces.insert(NODE_LEASE_NAMESPACE.to_owned());
            }
            Some(namespaces)
        }
    }
}

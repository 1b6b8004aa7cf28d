//! One Lease with its election, and what the two show together. The loader and the checks both go by this.

use crate::facts::store::{Observed, Takeover};
use crate::model::clue::Clue;
use crate::model::election::candidates::Election;
use crate::model::election::inventory::Inventory;
use crate::model::holder::{HolderStatus, Reason};
use crate::model::identity::{self, Form};
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::model::release_record::ReleaseRecord;
use crate::model::systems::system::Type;
use crate::model::time::{DAY, HOUR, MINUTE, Time};
use crate::model::tracker::events::{EventDetail, WatchEvent};
use crate::model::verdict::{GRACE, SKEW_TOLERANCE, State};
use crate::model::workload::WorkloadId;

/// How long before a handover the Pods of the rollout that caused it may have started.
const ROLLOUT_LEAD: i64 = 5 * MINUTE;
/// A Lease with one of these words in its name is taken for one job, and then given back.
const START_UP_WORDS: [&str; 8] = [
    "upgrade",
    "migrate",
    "migration",
    "migrations",
    "init",
    "startup",
    "bootstrap",
    "install",
];

pub struct Case<'a> {
    pub observed: &'a Observed,
    pub judged: &'a Judged,
    pub key: &'a Key,
    pub election: Election<'a>,
}

impl<'a> Case<'a> {
    pub fn all(leases: &'a [Observed], inventory: &'a Inventory) -> Vec<Self> {
        let case = |observed: &'a Observed| Self {
            observed,
            judged: &observed.judged,
            key: observed.key(),
            election: Election::of(&observed.judged, inventory),
        };
        leases.iter().map(case).collect()
    }

    pub fn state(&self) -> State {
        self.judged.verdict.state
    }

    pub fn now(&self) -> Time {
        self.judged.verdict.observed
    }

    pub fn workload(&self) -> Option<&WorkloadId> {
        Some(&self.election.workload.as_ref()?.id)
    }

    pub fn is_election(&self) -> bool {
        self.judged.verdict.kind == Type::Election
    }

    pub fn is_stale(&self) -> bool {
        self.state() == State::Stale
    }

    pub fn is_long_dead(&self) -> bool {
        self.is_stale() && self.judged.verdict.age() > Some(DAY)
    }

    /// Whether its holder has stopped renewing it, as far as is known.
    pub fn is_silent(&self) -> bool {
        self.judged.is_suspect() && self.state() != State::Unknown
    }

    /// Whether it is an election that should have a leader, and has none that renews.
    pub fn lacks_leader(&self) -> bool {
        let is_vacant = self.state() == State::Free && !self.is_start_up_lock();
        self.is_election() && (is_vacant || self.is_silent())
    }

    /// A word that the workload's own name has too, as `system-upgrade-controller` does, says nothing of the Lease.
    pub fn is_start_up_lock(&self) -> bool {
        let workload = self.workload().map_or("", |id| &id.name);
        let mut words = self.key.name.split(['-', '.']);
        words.any(|word| START_UP_WORDS.contains(&word) && !workload.contains(word))
    }

    /// The last write that worked: a renewal, or the one that freed it.
    pub fn last_write(&self) -> Option<Time> {
        let lease = &self.judged.lease;
        match self.judged.verdict.renewal {
            Some(renewal) => Some(renewal.time),
            None => lease
                .trusted_write_time()
                .or(lease.spec.renew_time)
                .or(lease.created),
        }
    }

    /// When the present holder took the Lease, by the server's clock.
    pub fn acquired(&self) -> Option<Time> {
        let skew = self.judged.verdict.skew.unwrap_or(0);
        Some(self.judged.lease.spec.acquire_time?.plus(-skew))
    }

    /// Equal for Leases that one process holds, which therefore fail together for no wider reason.
    pub fn process(&self) -> (Option<&'a str>, &'a str) {
        let judged = self.judged;
        match Clue::of(judged).filter(Clue::must_be_pod) {
            Some(clue) => (None, clue.name),
            None => (
                judged.verdict.system_name(),
                judged.lease.holder().unwrap_or_default(),
            ),
        }
    }

    /// How many Pods a rollout started that can account for the handovers between two times.
    /// None does if a candidate has restarted.
    pub fn new_pods(&self, from: Time, to: Time) -> usize {
        let pods = || self.election.candidates.iter().map(|it| it.pod);
        if pods().any(|pod| pod.restarts > 0) {
            return 0;
        }
        let period = from.plus(-ROLLOUT_LEAD)..=to.plus(SKEW_TOLERANCE);
        let is_new =
            |started: &Time| Some(*started) > self.judged.lease.created && period.contains(started);
        pods().filter_map(|pod| pod.started).filter(is_new).count()
    }

    /// The last renewal of a Lease that went Stale lately, and not because its own Pod is gone or down.
    pub fn stopped(&self) -> Option<Time> {
        use HolderStatus::{NotFound, NotReady, Terminating};
        let judged = self.judged;
        let pod_is_down = matches!(
            judged.holder_status(),
            Some(NotFound | NotReady | Terminating)
        );
        let is_recent = self.is_stale() && judged.verdict.age()? < HOUR;
        if !is_recent || pod_is_down || judged.lease.is_fence() {
            return None;
        }
        self.last_write()
    }

    /// When the Lease lately got a new leader, unless its creation, a release or a rollout explains that.
    pub fn changed_leader(&self) -> Option<Time> {
        let lease = &self.judged.lease;
        let mut acquired = self.acquired()?;
        let mut transitions = i64::from(lease.spec.lease_transitions?);
        // A release explains its own handover, and must not hide the one before it.
        if follows_release(lease) {
            let previous = ReleaseRecord::of(lease)?.previous;
            acquired = previous["acquireTime"].as_str()?.parse().ok()?;
            transitions = previous["leaseTransitions"].as_i64()?;
        }
        let is_recent =
            self.state() == State::Held && self.now().seconds_since(acquired) < 10 * MINUTE;
        let is_first = transitions == 0 || acquired.seconds_since(lease.created?) <= SKEW_TOLERANCE;
        (is_recent && !is_first && self.new_pods(acquired, acquired) == 0).then_some(acquired)
    }

    /// Just after a stall, some of its Leases have a new leader and others are still waiting for one.
    pub fn lost_leader(&self) -> Option<Time> {
        let duration = self.judged.verdict.duration?;
        let expired = self
            .stopped()
            .map(|last_renewal| last_renewal.plus(duration));
        expired.or_else(|| self.changed_leader())
    }

    /// Whether the identity is a host name, and everywhere was searched for that host in vain.
    pub fn is_held_from_outside(&self) -> bool {
        let judged = self.judged;
        let (Some(holder), Some(identity)) = (&judged.holder, judged.lease.real_holder()) else {
            return false;
        };
        // Any other identity may be one that a Pod here made up.
        let has_client_go_form = identity::short(identity) != identity
            && Clue::of(judged).is_some_and(|clue| clue.form == Form::Host);
        // A Pod in another namespace is not taken for the holder by a name such as `db-0`, but it may well be.
        let mut candidates = self.election.candidates.iter();
        let has_namesake =
            candidates.any(|it| it.pod.host_name() == Some(identity::host(identity)));
        holder.is_certainly_gone()
            || (has_client_go_form && holder.reason == Some(Reason::NoSuchName) && !has_namesake)
    }

    /// How many Pods here wait for a holder that is no Pod here.
    pub fn waiting_for_outsider(&self) -> usize {
        if self.is_election() && self.state() == State::Held && self.is_held_from_outside() {
            self.election.live().len()
        } else {
            0
        }
    }

    pub fn is_kubelet_without_node(&self) -> bool {
        self.judged.is_kubelet()
            && self.state() == State::Held
            && self.judged.holder_status() == Some(HolderStatus::NotFound)
    }

    /// A Lease is deleted with its Node, and a kubelet that still runs makes a new one with no owner.
    pub fn has_outlived_its_node(&self) -> bool {
        let lease = &self.judged.lease;
        let times = self.last_write().zip(lease.created);
        lease.owners.is_empty()
            && times.is_some_and(|(renewed, created)| renewed.seconds_since(created) > MINUTE)
    }
}

/// Whether the present holder is the first since a release, which therefore caused this handover.
pub fn follows_release(lease: &Lease) -> bool {
    let Some(record) = ReleaseRecord::of(lease) else {
        return false;
    };
    let before = record.previous["leaseTransitions"].as_i64().unwrap_or(0);
    let transitions = i64::from(lease.spec.lease_transitions.unwrap_or(0));
    if transitions != before {
        return transitions == before + 1;
    }
    // Some electors do not count transitions, so only the time can tell.
    let released: Option<Time> = record.time.parse().ok();
    let times = lease.spec.acquire_time.zip(released);
    times.is_some_and(|(acquired, released)| {
        (-SKEW_TOLERANCE..MINUTE).contains(&acquired.seconds_since(released))
    })
}

/// `event` is a change of holder that a watch saw.
pub fn early_takeover(event: &WatchEvent) -> Option<Takeover> {
    let (before, after) = (event.before.as_ref()?, event.subject.as_ref()?);
    let EventDetail::Vacancy(silent) = event.detail else {
        return None;
    };
    let silent = silent.ceil() as i64;
    let from = before.lease.real_holder()?;
    let by = after.lease.real_holder()?;
    // In a coordinated election, the API server moves the Lease whenever it prefers another candidate.
    let is_contest = after.verdict.kind == Type::Election && after.lease.spec.strategy.is_none();
    // A client that goes by its own duration may take it a little sooner than the Lease says.
    let is_early = silent + GRACE < before.verdict.duration? * 3 / 4;
    (is_contest && is_early && from != by && !follows_release(&after.lease)).then(|| Takeover {
        from: from.to_owned(),
        by: by.to_owned(),
        after: silent,
    })
}

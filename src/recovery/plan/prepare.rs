//! Completes the plans of a run. It only reads, and tries writes in dry runs.

use std::collections::HashMap;

use futures::future::join_all;
use serde::Deserialize;

use crate::cluster::failure::Failure;
use crate::error::Result;
use crate::facts::Source;
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind, may_have_legacy_locks};
use crate::model::record::{Lease, Spec};
use crate::model::release_record::ReleaseRecord;
use crate::model::time::{Time, seconds};
use crate::model::verdict::State;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::exit_watch::exit_on_record;
use crate::recovery::exit::{may_have_namesake, without_guess};
use crate::recovery::lengths::{SHORTEST_WATCH, renewal_watch};
use crate::recovery::objections::{self, lookups};
use crate::recovery::options::{Command, Options};
use crate::recovery::outcome::{Ending, FailedStep};
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::plan::{Plan, Plans, Stop, Unchecked, can_see_exit, stop};
use crate::recovery::successor::survey::plan_moves;

/// For more Leases than this in one namespace, a list of its legacy locks is cheaper than a read for each.
const MOST_SINGLE_READS: usize = 12;

type LegacyLockLists = HashMap<(String, LegacyLockKind), HashMap<String, LegacyLock>>;

struct Preparer<'a, A> {
    api: &'a A,
    options: &'a Options,
    is_time_checked: bool,
    lists: LegacyLockLists,
}

/// For a failover, `inventory` must have the candidates.
pub async fn prepare(
    source: &Source,
    plans: &mut Plans,
    inventory: &Inventory,
    options: &Options,
) -> Result<()> {
    let cluster = source.require_cluster()?;
    choose_stops(cluster, plans, options).await;
    let around = lookups::look_around(source, cluster, &plans.active, options).await;
    let mut moves = vec![Ok(()); around.len()];
    if options.is_failover() {
        moves = plan_moves(cluster, &mut plans.active, &around, inventory, options).await;
    }
    // An objection is given before the lack of a standby, because no flag or standby gets past it.
    let objections = objections::raise(&mut plans.active, &around, options);
    let both = objections.into_iter().zip(moves);
    plans.settle(both.map(|(first, second)| first.and(second)).collect());
    Ok(())
}

/// Looks for objections again, since the user may have taken any time to answer.
pub async fn check_again(source: &Source, plans: &mut Plans, options: &Options) -> Result<()> {
    let cluster = source.require_cluster()?;
    let around = lookups::look_around(source, cluster, &plans.active, options).await;
    let objections = objections::raise(&mut plans.active, &around, options);
    plans.settle(objections);
    Ok(())
}

/// Chooses how each holder is stopped, from the server's clock, legacy locks, and exits that are on record.
pub async fn choose_stops(api: &impl Api, plans: &mut Plans, options: &Options) {
    let first = join_all(plans.active.iter_mut().map(|it| begin(api, it, options))).await;
    plans.settle(first);
    let preparer = Preparer {
        api,
        options,
        is_time_checked: !plans.active.is_empty() && api.check_time().await,
        lists: list_legacy_locks(api, &plans.active, options).await,
    };
    let rest = join_all(plans.active.iter_mut().map(|it| preparer.complete(it))).await;
    plans.settle(rest);
}

async fn begin(api: &impl Api, plan: &mut Plan, options: &Options) -> Result<(), Ending> {
    if plan.object.is_null() {
        let failure = Failure::garbled("the Lease was not read whole");
        return Err(Ending::Failed(FailedStep::Read, failure));
    }
    let mut chosen = stop::choose(&plan.judged, plan.is_exact, options);
    let is_behind_fence = plan.judged.lease.is_fence()
        && matches!(chosen, Err(Refusal::Fenced) | Ok(Stop::SafetyWait(_)));
    if is_behind_fence
        && options.command == Command::Release
        && let Some((stop, finished)) = after_abandoned_fence(api, &plan.judged).await
    {
        plan.exit_on_record = Some(finished);
        chosen = Ok(stop);
    }
    plan.stop = chosen.map_err(Ending::Refused)?;
    if is_already_free(plan, options) && !needs_legacy_locks(plan, options) {
        return Err(Ending::AlreadyFree);
    }
    Ok(())
}

/// A fence is of no more use once the holder that it displaced has exited. The wait shows that no run renews it.
async fn after_abandoned_fence(api: &impl Api, fence: &Judged) -> Option<(Stop, Time)> {
    let record = ReleaseRecord::of(&fence.lease)?;
    let mut displaced = fence.with_lease(Lease {
        spec: Spec::deserialize(&record.previous).ok()?,
        write_time: record.time.parse().ok(),
        ..Lease::clone(&fence.lease)
    });
    api.look_up(&mut displaced).await;
    let displaced = without_guess(displaced);
    if !can_see_exit(&displaced) {
        return None;
    }
    let finished = exit_on_record(api, &displaced).await?;
    let mut length = SHORTEST_WATCH;
    if may_have_namesake(&displaced) {
        let duration = displaced.lease.spec.lease_duration_seconds?;
        length = renewal_watch(seconds(duration.into()));
    }
    Some((Stop::ShortWait(length), finished))
}

fn is_already_free(plan: &Plan, options: &Options) -> bool {
    plan.judged.verdict.state == State::Free && !options.delete
}

fn needs_legacy_locks(plan: &Plan, options: &Options) -> bool {
    options.command != Command::Prune && may_have_legacy_locks(&plan.judged)
}

/// A list that fails is left out, and its locks are read one by one.
async fn list_legacy_locks(api: &impl Api, plans: &[Plan], options: &Options) -> LegacyLockLists {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for plan in plans.iter().filter(|it| needs_legacy_locks(it, options)) {
        *counts.entry(&plan.key().namespace).or_default() += 1;
    }
    counts.retain(|_, count| *count > MOST_SINGLE_READS);
    let list = async |namespace: &str, kind| {
        let locks = api.list_legacy_locks(namespace, kind).await.ok()?;
        Some(((namespace.to_owned(), kind), locks))
    };
    let lists = counts
        .into_keys()
        .flat_map(|namespace| LegacyLockKind::ALL.map(|kind| list(namespace, kind)));
    join_all(lists).await.into_iter().flatten().collect()
}

impl<A: Api> Preparer<'_, A> {
    async fn complete(&self, plan: &mut Plan) -> Result<(), Ending> {
        // The first choice may have gone by a clock that had not been checked.
        let is_silent = plan.stop == Stop::AtOnce || plan.stop.wait().is_some();
        if is_silent && plan.exit_on_record.is_none() {
            let checked = stop::for_silent(&plan.judged, self.time_of(&plan.judged));
            plan.stop = plan.stop.max(checked);
        }
        if needs_legacy_locks(plan, self.options) {
            self.add_legacy_locks(plan).await?;
        }
        // Candidates stay blocked while a legacy lock is held, even if the Lease is free.
        if is_already_free(plan, self.options) && plan.legacy_locks.is_empty() {
            return Err(Ending::AlreadyFree);
        }
        self.read_whole_pod(plan).await;
        self.shorten_wait_after_exit(plan).await;
        // Another run's fence is never fenced.
        plan.fences_if_renewed = plan.stop.wait().is_some()
            && self.options.fences_if_renewed
            && !plan.judged.lease.is_fence()
            && stop::for_live(plan.duration, self.options).is_ok();
        Ok(())
    }

    /// When the Lease was read, by a clock that has been checked.
    fn time_of(&self, judged: &Judged) -> Option<Time> {
        self.is_time_checked
            .then(|| judged.verdict.observed.min(self.api.now()))
    }

    async fn add_legacy_locks(&self, plan: &mut Plan) -> Result<(), Ending> {
        let key = plan.key();
        let read = async |kind| match self.lists.get(&(key.namespace.clone(), kind)) {
            Some(list) => Ok(list.get(&key.name).cloned()),
            None => self.api.read_legacy_lock(key, kind).await,
        };
        let reads = join_all(LegacyLockKind::ALL.map(read)).await;
        let mut forbidden = Vec::new();
        for (kind, read) in LegacyLockKind::ALL.into_iter().zip(reads) {
            match read {
                Ok(Some(lock)) if lock.mirrors(&plan.judged.lease) => plan.legacy_locks.push(lock),
                Ok(_) => {}
                Err(failure) if failure.is_forbidden() => forbidden.push(kind.to_string()),
                Err(failure) => return Err(Ending::Failed(FailedStep::LegacyLockLookup, failure)),
            }
        }
        if !forbidden.is_empty() {
            let kinds = forbidden.join(" or ");
            let what =
                format!("look for a legacy {kinds} lock, which would keep candidates waiting");
            plan.unchecked.push(Unchecked::new(what, Gap::Forbidden));
        }
        let now = self.time_of(&plan.judged);
        let holder = plan.judged.lease.holder();
        for lock in &plan.legacy_locks {
            let (stop, duration) = stop::for_legacy_lock(&plan.judged, lock, self.options, now);
            // A fence covers both locks, whatever the state of the second.
            let will_be_fenced = plan.stop == Stop::Fence && holder.is_some();
            let has_same_fence = plan.exit_on_record.is_some() && holder == Some(lock.holder());
            if !will_be_fenced && !has_same_fence {
                plan.stop = plan.stop.max(stop.map_err(Ending::Refused)?);
            }
            if lock.has_times() {
                plan.duration = plan.duration.max(duration);
            }
        }
        Ok(())
    }

    /// A Pod that was found in a table has no containers, and no grace period.
    async fn read_whole_pod(&self, plan: &mut Plan) {
        if plan.stops_process()
            && let Some(holder) = &mut plan.judged.holder
            && let Some(pod) = holder.pod.as_deref_mut().filter(|pod| pod.is_brief)
            && let Ok(Some(whole)) = self.api.read_pod(&pod.key).await
        {
            *pod = whole;
        }
    }

    async fn shorten_wait_after_exit(&self, plan: &mut Plan) {
        let Some(length) = plan.stop.wait() else {
            return;
        };
        let may_have_exited = plan.judged.pod().is_some_and(|pod| pod.last_exit.is_some());
        if !may_have_exited || !plan.watches_exit() || !plan.legacy_locks.is_empty() {
            return;
        }
        plan.exit_on_record = exit_on_record(self.api, &plan.judged).await;
        if plan.exit_on_record.is_none() {
            return;
        }
        if !may_have_namesake(&plan.judged) {
            plan.stop = Stop::AtOnce;
        } else if length > plan.duration {
            // A namesake in another cluster would renew within one interval, which is at most one duration.
            plan.stop = Stop::SafetyWait(plan.duration);
        }
    }
}

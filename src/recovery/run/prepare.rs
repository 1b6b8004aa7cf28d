//! Turns jobs into tasks. It only reads: the server's clock, legacy locks, and exits that are on record.

use std::collections::HashMap;

use futures::future::join_all;

use crate::cluster::failure::Failure;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::legacy_lock::{LegacyLock, LegacyLockKind, may_have_legacy_locks};
use crate::model::time::Time;
use crate::recovery::rules::exit::{holder_pod, may_have_namesake};
use crate::recovery::rules::lengths::duration_of;
use crate::recovery::rules::plan::{Method, Plan, method_for_silent, plan_for_legacy_lock};
use crate::recovery::run::api::Api;
use crate::recovery::run::exit_watch::exit_on_record;
use crate::recovery::run::outcome::{Ending, FailedStep};
use crate::recovery::run::task::{EngineOptions, Job, Task};

/// For more Leases than this in one namespace, a list of its legacy locks is cheaper than a read for each.
const MOST_SINGLE_READS: usize = 12;

#[derive(Default)]
pub struct Prepared {
    pub tasks: Vec<Task>,
    /// The jobs that end here.
    pub settled: Vec<(Job, Ending)>,
}

type LegacyLockLists = HashMap<(String, LegacyLockKind), HashMap<String, LegacyLock>>;

struct Preparer<'a, A> {
    api: &'a A,
    options: &'a EngineOptions,
    is_time_checked: bool,
    lists: LegacyLockLists,
}

pub async fn prepare(api: &impl Api, jobs: Vec<Job>, options: &EngineOptions) -> Prepared {
    let may_act = jobs.iter().any(|job| match job.plan {
        Plan::Act(_) => true,
        Plan::AlreadyFree => needs_legacy_locks(job, options),
        Plan::Refuse(_) => false,
    });
    let preparer = Preparer {
        api,
        options,
        is_time_checked: may_act && api.check_time().await,
        lists: list_legacy_locks(api, &jobs, options).await,
    };
    let results = join_all(jobs.iter().map(|job| preparer.task(job))).await;
    let mut prepared = Prepared::default();
    for (job, result) in jobs.into_iter().zip(results) {
        match result {
            Ok(task) => prepared.tasks.push(task),
            Err(ending) => prepared.settled.push((job, ending)),
        }
    }
    prepared
}

fn needs_legacy_locks(job: &Job, options: &EngineOptions) -> bool {
    options.follow_up.is_some()
        && !matches!(job.plan, Plan::Refuse(_))
        && may_have_legacy_locks(&job.judged)
}

/// A list that fails is left out, and its locks are read one by one.
async fn list_legacy_locks(
    api: &impl Api,
    jobs: &[Job],
    options: &EngineOptions,
) -> LegacyLockLists {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for job in jobs.iter().filter(|job| needs_legacy_locks(job, options)) {
        *counts.entry(&job.judged.lease.key.namespace).or_default() += 1;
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
    async fn task(&self, job: &Job) -> Result<Task, Ending> {
        let judged = &job.judged;
        let method = match &job.plan {
            Plan::Refuse(refusal) => return Err(Ending::Refused(refusal.clone())),
            Plan::AlreadyFree => Method::AtOnce,
            // The plan may have gone by a clock that had not been checked.
            Plan::Act(method @ (Method::AtOnce | Method::SafetyWait(_))) => {
                method_for_silent(judged, self.time_of(judged)).max(*method)
            }
            Plan::Act(method) => *method,
        };
        let Some(object) = judged.value() else {
            let failure = Failure::garbled("the Lease was not read whole");
            return Err(Ending::Failed(FailedStep::Read, failure));
        };
        let mut task = Task {
            judged: judged.clone(),
            object,
            method,
            goal: job.goal.clone(),
            exact: job.exact,
            duration: duration_of(&judged.verdict),
            legacy_locks: Vec::new(),
            unseen: Vec::new(),
            watches_exit: holder_pod(judged).is_some()
                && judged.holder_status() != Some(HolderStatus::NodeNotReady),
            exit_on_record: None,
        };
        if needs_legacy_locks(job, self.options) {
            self.add_legacy_locks(&mut task).await?;
        }
        // Candidates stay blocked while a legacy lock is held, even if the Lease is free.
        if job.plan == Plan::AlreadyFree && task.legacy_locks.is_empty() {
            return Err(Ending::AlreadyFree);
        }
        self.shorten_wait_after_exit(&mut task).await;
        Ok(task)
    }

    /// When the Lease was read, by a clock that has been checked.
    fn time_of(&self, judged: &Judged) -> Option<Time> {
        self.is_time_checked
            .then(|| judged.verdict.observed.min(self.api.now()))
    }

    async fn add_legacy_locks(&self, task: &mut Task) -> Result<(), Ending> {
        let key = &task.judged.lease.key;
        let read = async |kind| match self.lists.get(&(key.namespace.clone(), kind)) {
            Some(list) => Ok(list.get(&key.name).cloned()),
            None => self.api.read_legacy_lock(key, kind).await,
        };
        let reads = join_all(LegacyLockKind::ALL.map(read)).await;
        for (kind, read) in LegacyLockKind::ALL.into_iter().zip(reads) {
            match read {
                Ok(Some(lock)) if lock.mirrors(&task.judged.lease) => task.legacy_locks.push(lock),
                Ok(_) => {}
                Err(failure) if failure.is_forbidden() => task.unseen.push(kind),
                Err(failure) => return Err(Ending::Failed(FailedStep::LegacyLockLookup, failure)),
            }
        }
        let now = self.time_of(&task.judged);
        for lock in &task.legacy_locks {
            let (plan, duration) =
                plan_for_legacy_lock(&task.judged, lock, &self.options.release, now);
            match plan {
                // A fence covers both locks, whatever the state of the second.
                _ if task.method == Method::Fence && task.judged.lease.holder().is_some() => {}
                Plan::Refuse(refusal) => return Err(Ending::Refused(refusal)),
                Plan::Act(method) => task.method = task.method.max(method),
                Plan::AlreadyFree => {}
            }
            if lock.has_times() {
                task.duration = task.duration.max(duration);
            }
        }
        Ok(())
    }

    async fn shorten_wait_after_exit(&self, task: &mut Task) {
        let Method::SafetyWait(length) = task.method else {
            return;
        };
        let may_have_exited = task.judged.pod().is_some_and(|pod| pod.last_exit.is_some());
        if !may_have_exited || !task.watches_exit || !task.legacy_locks.is_empty() {
            return;
        }
        task.exit_on_record = exit_on_record(self.api, &task.judged).await;
        if task.exit_on_record.is_none() {
            return;
        }
        // A namesake in another cluster would renew within one interval, which is at most one duration.
        task.method = if may_have_namesake(&task.judged) {
            Method::SafetyWait(length.min(task.duration))
        } else {
            Method::AtOnce
        };
    }
}

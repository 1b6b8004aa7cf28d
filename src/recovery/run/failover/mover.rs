//! Carries out confirmed failovers side by side: displace the leader, await the next, and tidy up.

use std::collections::BTreeMap;

use futures::future::{join, join_all};

use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::time::Time;
use crate::recovery::rules::update::new_record;
use crate::recovery::run::failover::api::FailoverApi;
use crate::recovery::run::failover::outcome::{
    FailoverEnding, FailoverOutcome, FailoverStage, Vacated,
};
use crate::recovery::run::failover::task::{FailoverTask, Mover};
use crate::recovery::run::outcome::{Ending, Outcome};
use crate::recovery::run::task::DryRun;

/// Gives each outcome to `on_outcome` as soon as it is known.
pub async fn move_all<A: FailoverApi>(
    mover: &Mover<'_, A>,
    failovers: &[FailoverTask],
    on_outcome: impl AsyncFn(&FailoverTask, FailoverOutcome),
) {
    let mut by_pod: BTreeMap<&Key, (&Pod, Vec<&FailoverTask>)> = BTreeMap::new();
    let mut for_engine = Vec::new();
    for failover in failovers {
        match failover.task.judged.pod() {
            Some(pod) if failover.planned.evicts() && mover.options.dry_run == DryRun::None => {
                let (_, leases) = by_pod.entry(&pod.key).or_insert((pod, Vec::new()));
                leases.push(failover);
            }
            _ => for_engine.push(failover),
        }
    }
    let began = mover.api.now();
    let conclude = async |failover, vacated| {
        on_outcome(failover, mover.conclude(failover, vacated, began).await).await;
    };
    let fence = async |failover| conclude(failover, mover.fence(failover).await).await;
    let follow_eviction = async |(failover, evicted)| match evicted {
        Ok(evicted) => conclude(failover, mover.vacate(failover, evicted).await).await,
        Err(ending) => conclude(failover, Err(ending)).await,
    };
    let evictions = by_pod.into_values().map(async |(pod, leases)| {
        let evicted = mover.evict(pod, &leases).await;
        join_all(leases.into_iter().zip(evicted).map(&follow_eviction)).await;
    });
    join(
        join_all(for_engine.into_iter().map(fence)),
        join_all(evictions),
    )
    .await;
}

impl<A: FailoverApi> Mover<'_, A> {
    /// A dry run of either method also comes here, and the engine only rehearses it.
    async fn fence(&self, failover: &FailoverTask) -> Result<Vacated, FailoverEnding> {
        if self.options.dry_run == DryRun::None {
            self.make_ready(failover).await?;
        }
        Vacated::by(self.engine.execute(&failover.task).await)
    }

    /// `began` is the server's time when the run began.
    async fn conclude(
        &self,
        failover: &FailoverTask,
        vacated: Result<Vacated, FailoverEnding>,
        began: Time,
    ) -> FailoverOutcome {
        let task = &failover.task;
        let mut release = None;
        let mut record = None;
        let ending = match vacated {
            Err(ending) => ending,
            Ok(vacated) => {
                if vacated.release.is_none() {
                    let reason = self.options.reason.as_deref();
                    let user = self.engine.user();
                    record = Some(new_record(&task.judged, &task.object, user, reason, began));
                }
                let release = release.insert(vacated.release.clone().unwrap_or_else(|| Outcome {
                    displaced: task.judged.lease.holder().map(str::to_owned),
                    ..Outcome::new(Ending::Done)
                }));
                let leader = self
                    .cancel
                    .run_until_cancelled(self.await_leader(failover, &vacated));
                let (ending, ()) = join(leader, self.engine.follow_up(task, release)).await;
                ending.unwrap_or(FailoverEnding::Interrupted(FailoverStage::Freed))
            }
        };
        let mut closing_failure = None;
        if self.options.dry_run == DryRun::None {
            closing_failure = self.close(failover, record.as_ref()).await.err();
        }
        FailoverOutcome {
            ending,
            release,
            closing_failure,
        }
    }
}

//! Evicts a leader's Pod, and frees each of its Leases once it has stopped.
//!
//! The kubelet's report of an exit is the quick way to know that. Without one, the Lease is treated like any
//! other: it is freed after the safety wait, and a holder that goes on renewing is fenced.

use std::time::Duration;

use futures::future::{join_all, pending};
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::eviction::denial_of;
use crate::model::pod::{Pod, Trouble};
use crate::model::record::Lease;
use crate::model::time::Time;
use crate::recovery::engine::Engine;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::attempt::{Attempt, Footprint, last_renewal};
use crate::recovery::engine::change::Change;
use crate::recovery::engine::exit_watch::ExitWatch;
use crate::recovery::engine::progress::ProgressEvent;
use crate::recovery::engine::waiting::POLL_INTERVAL;
use crate::recovery::exit::was_renewed_after;
use crate::recovery::lengths::{exit_limit, successor_timeout, wait_for_silent};
use crate::recovery::objections::Objection;
use crate::recovery::outcome::{Doubt, Effect, Ending, FailedStep};
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::successor::Move;
use crate::recovery::successor::standby::NoStandby;
use crate::recovery::successor::steering::Steering;

/// How often a label or an annotation may get in before the last write.
const MOST_EDITS: usize = 10;
const POD_LIST_INTERVAL: Duration = Duration::from_secs(2);

/// Makes each failover ready and, if all are and their plan says so, evicts their Pod.
pub async fn start<A: Api>(
    engine: &Engine<'_, A>,
    attempts: &mut [Attempt<'_, '_, A>],
) -> Vec<Result<(), Ending>> {
    let readiness = join_all(attempts.iter_mut().map(Attempt::make_ready)).await;
    let Some(pod) = attempts.first().and_then(|it| it.plan.evicted_pod()) else {
        return readiness;
    };
    if let Some(index) = readiness.iter().position(Result::is_err) {
        let held_up = Err(Ending::HeldUpBy(attempts[index].plan.key().clone()));
        let end = |ready: Result<(), _>| ready.and(held_up.clone());
        return readiness.into_iter().map(end).collect();
    }
    let began = Instant::now();
    let result = engine.unless_interrupted(evict(engine.api, pod)).await;
    for attempt in attempts.iter_mut() {
        match &result {
            Ok(Ok(())) => attempt.note_eviction(began),
            Ok(Err(_)) => {}
            Err(_) => attempt.footprint = Footprint::InFlight(Effect::Evicted),
        }
    }
    vec![result.flatten(); attempts.len()]
}

/// An eviction names the Pod's uid, so it can be sent again if its reply is lost.
async fn evict(api: &impl Api, pod: &Pod) -> Result<(), Ending> {
    let mut is_repeat = false;
    loop {
        let failure = match api.evict_pod(pod).await {
            Err(failure) if !failure.is_not_found() => failure,
            _ => return Ok(()),
        };
        if is_repeat {
            return Err(Ending::Unknown(Effect::Evicted, Doubt::Unanswered(failure)));
        }
        if let Some(message) = denial_of(&failure) {
            let objection = Objection::EvictionDenied(message.to_owned());
            return Err(Ending::Refused(Refusal::Objection(objection)));
        }
        if failure.changed_nothing() {
            return Err(Ending::Failed(FailedStep::Eviction, failure));
        }
        is_repeat = true;
    }
}

impl<A: Api> Attempt<'_, '_, A> {
    fn note_eviction(&mut self, at: Instant) {
        self.outcome.was_evicted = true;
        if self.plan.is_renewed() {
            self.stopped_at = at;
        }
    }

    pub async fn free_after_eviction(&mut self) -> Ending {
        let limit = exit_limit(self.plan, self.engine.options);
        self.report(ProgressEvent::Evicted { limit });
        self.lock.expects_renewals = true;
        let deadline = Instant::now() + limit;
        for _ in 0..MOST_EDITS {
            let mut watch = self.exit_watch.take();
            let stopped = tokio::select! {
                biased;
                finished = exit(&mut watch) => Ok(finished),
                silent = self.outlast(deadline) => Err(silent),
            };
            self.exit_watch = watch;
            let ending = match stopped {
                Ok(finished) => self.finish_after_exit(finished).await,
                Err(Ok(silent)) => self.finish(&silent).await,
                Err(Err(ending)) => ending,
            };
            match ending {
                Ending::Changed(Change::Renewed(_)) => {
                    self.exit_watch = None;
                    if let Err(ending) = self.await_replacement().await {
                        return ending;
                    }
                    return self.fence_renewing_holder().await;
                }
                Ending::Changed(Change::Edited) | Ending::LegacyLockChanged => {
                    sleep(POLL_INTERVAL).await;
                }
                ending => return ending,
            }
        }
        Ending::Changed(Change::Edited)
    }

    /// A leader on a lost Node is left to lead until another Pod can follow it.
    async fn await_replacement(&mut self) -> Result<(), Ending> {
        let (api, plan) = (self.engine.api, self.plan);
        let is_awaited = plan.hand_over().is_some_and(Move::awaits_replacement);
        let Some(old) = plan.judged.pod().filter(|_| is_awaited) else {
            return Ok(());
        };
        let limit = successor_timeout(plan, self.engine.options);
        self.report(ProgressEvent::AwaitingReplacement { limit });
        let planned_at = plan.judged.verdict.observed.whole_seconds();
        let can_follow = |pod: &Pod| {
            // A new Pod may be Ready only once it leads. An older one that is not may be on another lost Node.
            let is_waiting =
                pod.trouble == Some(Trouble::NotReady) && pod.created >= Some(planned_at);
            let is_elsewhere = pod.workload == old.workload && pod.node != old.node;
            is_elsewhere && !pod.terminating && (pod.trouble.is_none() || is_waiting)
        };
        let search = async {
            loop {
                let pods = api.running_pods(&old.key.namespace).await;
                if let Some(pod) = pods.into_iter().flatten().find(can_follow) {
                    return pod;
                }
                sleep(POD_LIST_INTERVAL).await;
            }
        };
        let Ok(new) = timeout(limit, search).await else {
            return Err(Ending::Refused(Refusal::NoStandby(NoStandby::NotReplaced)));
        };
        if let Steering::ToReplacement { form, is_bare_name } = self.steering
            && let Some(name) = form.of(&new).map(str::to_owned)
        {
            self.steering = if is_bare_name {
                Steering::Name {
                    holder: name,
                    reserves: false,
                }
            } else {
                Steering::Reserve(name)
            };
        }
        Ok(())
    }

    /// Gives the Lease once it has been silent for the safety wait. Its holder may renew it until `deadline`.
    async fn outlast(&mut self, deadline: Instant) -> Result<Lease, Ending> {
        let api = self.engine.api;
        let is_time_checked = api.check_time().await;
        let mut lease = self.original().clone();
        loop {
            let current = self.plan.judged.with_lease(lease.clone());
            let stop = wait_for_silent(&current, is_time_checked.then(|| api.now()));
            let length = stop.wait().unwrap_or_default();
            let change = match self.wait_for_silence(&lease, length).await {
                Ok(()) => return Ok(lease),
                Err(Ending::Changed(change)) => change,
                Err(ending) => return Err(ending),
            };
            if !matches!(change, Change::Renewed(_) | Change::Edited) {
                self.note_last_sight();
                return Err(Ending::Changed(change));
            }
            let current = self.read_same_holder().await?;
            // A stalled server shows a renewal late, so it counts from when it was made.
            let renewed_at = last_renewal(&current, Instant::now());
            // A holder whose times are wrong gets one more duration, and no longer.
            let is_late = renewed_at >= deadline || deadline.elapsed() > self.plan.duration;
            if matches!(change, Change::Renewed(_)) && is_late {
                return Err(Ending::Changed(change));
            }
            self.stopped_at = self.stopped_at.max(renewed_at);
            lease = current.into_lease();
        }
    }

    /// A Lease that changes hands before it has expired was given up, so its holder led until then.
    fn note_last_sight(&mut self) {
        if let Some(look) = self.last_look.as_ref().filter(|look| look.lease.is_ok())
            && look.ended - self.stopped_at < self.plan.duration
        {
            self.stopped_at = self.stopped_at.max(look.ended);
        }
    }

    /// The holder may have renewed until its container ended at `finished`. A later renewal is another process's.
    async fn finish_after_exit(&mut self, finished: Time) -> Ending {
        self.note_exit(finished);
        match self.read_same_holder().await {
            Ok(current) if was_renewed_after(&current.lease, finished) => {
                Ending::Changed(Change::Renewed(current.into_lease().into()))
            }
            Ok(current) => self.finish(&current.lease).await,
            Err(ending) => ending,
        }
    }
}

/// Never returns if no exit can be seen.
async fn exit<A: Api>(watch: &mut Option<ExitWatch<'_, A>>) -> Time {
    if let Some(watch) = watch
        && let Some(finished) = watch.exited().await
    {
        return finished;
    }
    pending().await
}

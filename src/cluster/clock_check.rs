//! Checks the `Date` header, which a gateway may replace with its own time, against the API server's clock.
//!
//! Any user may create a SelfSubjectAccessReview. Nothing is stored, and the reply has the server's time.

use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::api::PostParams;
use serde_json::json;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::notice::Notice;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::model::judged::Judged;
use crate::model::time::Time;
use crate::model::verdict::{Moment, SKEW_TOLERANCE, State, Verdict};

/// A list is not held up for long by its check.
const BRIEFLY: TimeoutPolicy = TimeoutPolicy::OneTryFor(Duration::from_secs(5));

impl Cluster {
    /// Whether the clock has been checked. Only a caller that retries repeats a check that has just failed.
    pub async fn check_clock(&self, policy: TimeoutPolicy) -> bool {
        let _checking = self.clock.checking.lock().await;
        match self.clock.recent_check() {
            Some(false) if matches!(policy, TimeoutPolicy::Retry) => {}
            Some(worked) => return worked,
            None => {}
        }
        let measured = self.date_error(policy).await;
        let has_changed = self.clock.note_check(measured.as_ref().ok().copied());
        match &measured {
            Ok(seconds) if has_changed && *seconds != 0 => {
                (self.notify)(Notice::DateIsWrong { seconds: *seconds });
            }
            Ok(_) => {}
            Err(failure) => (self.notify)(Notice::DateUnchecked {
                cause: failure.briefly(),
            }),
        }
        measured.is_ok()
    }

    /// Checks the clock beside a read that is likely to find a Stale Lease, and so spares it a round trip.
    pub async fn expecting_stale<T>(&self, is_expected: bool, read: impl Future<Output = T>) -> T {
        let check = async {
            let _checking = self.clock.checking.lock().await;
            // A check that fails is left to the read, which repeats it and warns only if it needs one.
            if is_expected
                && self.clock.recent_check().is_none()
                && matches!(self.date_error(BRIEFLY).await, Ok(0))
            {
                self.clock.note_check(Some(0));
            }
        };
        tokio::select! {
            read = read => read,
            never = check.then(|()| std::future::pending()) => never,
        }
    }

    /// Checks the clock if a wrong one could explain any of these verdicts, and judges again if it was wrong.
    pub(super) async fn check_verdicts(
        &self,
        leases: &mut [Judged],
        dated: Moment,
        judged_at: Moment,
    ) {
        let is_doubtful = |judged: &Judged| {
            let written = judged.lease.write_time;
            let is_from_future =
                written.is_some_and(|time| time.seconds_since(judged_at.replied) > SKEW_TOLERANCE);
            // A Lease with no duration is called Locked, and not Stale, when its renewals look old.
            let looks_stopped = judged.verdict.state == State::Locked && judged.lease.was_renewed();
            judged.verdict.state == State::Stale || looks_stopped || is_from_future
        };
        if leases.iter().any(is_doubtful) {
            self.check_clock(BRIEFLY).await;
        }
        let moment = self.clock.corrected(dated);
        if moment != judged_at {
            for judged in leases {
                judged.verdict = Verdict::of(&judged.lease, moment, self.systems);
            }
        }
    }

    /// Seconds by which `Date` is ahead of the server's clock. It is zero if they agree.
    async fn date_error(&self, policy: TimeoutPolicy) -> Result<i64, Failure> {
        let asked = json!({"verb": "get", "group": "coordination.k8s.io", "resource": "leases"});
        let review = json!({"spec": {"resourceAttributes": asked}}).to_string();
        let reviews = collection::<SelfSubjectAccessReview>(None);
        let call = Call::new(reviews.create(&PostParams::default(), review.into_bytes()))?;
        let decode = async |reply: Reply| {
            let dated = reply.dated;
            let review: SelfSubjectAccessReview = reply.json().await?;
            let writes = review.metadata.managed_fields.into_iter().flatten();
            let written = writes
                .filter_map(|entry| Some(Time::from(entry.time?.0)))
                .max();
            let written =
                written.ok_or_else(|| Failure::Broken("its reply has no write time".to_owned()))?;
            // The server wrote its time while the request was under way.
            let is_fast = dated.now.seconds_since(written) > SKEW_TOLERANCE;
            let is_slow = written.seconds_since(dated.replied) > SKEW_TOLERANCE;
            Ok(if is_fast || is_slow {
                dated.replied.seconds_since(written)
            } else {
                0
            })
        };
        self.exchange(&call.retrying_when_busy(), policy, decode)
            .await
    }
}

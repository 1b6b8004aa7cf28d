//! What all the Leases of one run share.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::model::record::Key;
use crate::recovery::rules::observation::{Observation, Timing};
use crate::recovery::run::api::Api;
use crate::recovery::run::lookout::{Look, Lookout};
use crate::recovery::run::outcome::ProgressEvent;
use crate::recovery::run::pod_feed::PodFeeds;
use crate::recovery::run::task::EngineOptions;

pub struct Shared<'a, A> {
    pub api: &'a A,
    pub options: &'a EngineOptions,
    pub on_progress: &'a dyn Fn(&Key, ProgressEvent),
    /// Who the server takes the user for.
    pub user: String,
    pub start: Instant,
    pub lookout: Lookout,
    pub pod_feeds: PodFeeds<'a>,
}

impl<A: Api> Shared<'_, A> {
    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Looks at a Lease through the run's watch or, if there is none, by a read after `pause`.
    pub async fn look(&self, key: &Key, pause: Duration) -> Look {
        if let Some(look) = self.lookout.next(key).await {
            return look;
        }
        tokio::time::sleep(pause).await;
        Look::at(self.api, key, TimeoutPolicy::OneTry).await
    }

    /// Gives a look in the form that the rules take, with its failure if it failed.
    pub fn observe(&self, look: Look) -> (Observation, Timing, Option<Failure>) {
        let timing = Timing {
            began: look.began - self.start,
            ended: look.ended - self.start,
            time: self.api.now(),
        };
        match look.lease {
            Ok(Some(lease)) => (Observation::Read(lease), timing, None),
            Ok(None) => (Observation::Gone, timing, None),
            Err(failure) => (Observation::Failed, timing, Some(failure)),
        }
    }
}

/// Runs `background` for as long as `work` takes.
pub async fn alongside<T>(
    work: impl Future<Output = T>,
    background: impl Future<Output = ()>,
) -> T {
    tokio::pin!(work);
    tokio::select! {
        biased;
        () = background => work.await,
        done = &mut work => done,
    }
}

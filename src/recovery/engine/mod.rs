//! Carries out confirmed plans side by side: stop the holder, make the last write, and see who follows.
//!
//! It prints nothing. Once it is interrupted, each step stops at once and says what it leaves behind.

pub mod api;
mod attempt;
pub mod change;
mod eviction;
pub mod exit_watch;
mod fence;
mod fencing;
mod follow_up;
mod lock_client;
mod lookout;
mod metadata;
mod observation;
mod pod_feed;
pub mod progress;
mod safety_wait;
mod takeover;
pub mod update;
mod waiting;

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::failure::Failure;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::attempt::Attempt;
use crate::recovery::engine::lookout::Lookout;
use crate::recovery::engine::pod_feed::PodFeeds;
use crate::recovery::engine::progress::ProgressEvent;
use crate::recovery::options::{Command, DryRun, Options};
use crate::recovery::outcome::{Ending, Outcome};
use crate::recovery::plan::Plan;

/// More waiting Leases than this share one watch.
const MOST_POLLED: usize = 4;
const AFTER_INTERRUPT: Duration = Duration::from_secs(2);
/// The time limit of a request that a run can do without.
const BRIEFLY: Duration = Duration::from_secs(5);

pub struct Engine<'a, A> {
    api: &'a A,
    options: &'a Options,
    cancel: CancellationToken,
    on_progress: &'a dyn Fn(&Plan, ProgressEvent),
    /// Who the server takes the user for.
    user: String,
    start: Instant,
    lookout: Lookout,
    pod_feeds: PodFeeds<'a>,
}

impl<'a, A: Api> Engine<'a, A> {
    pub async fn new(
        api: &'a A,
        options: &'a Options,
        cancel: CancellationToken,
        on_progress: &'a dyn Fn(&Plan, ProgressEvent),
    ) -> Self {
        let mut user = None;
        if options.dry_run != DryRun::Client {
            user = cancel.run_until_cancelled(api.user()).await;
        }
        Self {
            api,
            options,
            cancel,
            on_progress,
            user: user.unwrap_or_default(),
            start: Instant::now(),
            lookout: Lookout::default(),
            pod_feeds: PodFeeds::default(),
        }
    }

    /// Gives each outcome to `on_outcome` as soon as it is known.
    pub async fn run(&self, plans: &[Plan], on_outcome: &dyn Fn(&Plan, Outcome)) {
        let waiting = plans.iter().filter(|plan| self.will_wait(plan));
        let mut keys: Vec<Key> = waiting.map(|plan| plan.key().clone()).collect();
        if keys.len() <= MOST_POLLED {
            keys.clear();
        }
        let watching = self.lookout.keep(self.api, keys);
        let mut groups = Vec::new();
        let mut by_pod: BTreeMap<&Key, Vec<&Plan>> = BTreeMap::new();
        for plan in plans {
            match plan.evicted_pod() {
                Some(pod) => by_pod.entry(&pod.key).or_default().push(plan),
                None => groups.push(vec![plan]),
            }
        }
        groups.extend(by_pod.into_values());
        let work = groups.iter().map(|it| self.run_together(it, on_outcome));
        alongside(join_all(work), watching).await;
    }

    /// The Leases of a Pod that is evicted start together, so that it is evicted once.
    async fn run_together(&self, plans: &[&Plan], on_outcome: &dyn Fn(&Plan, Outcome)) {
        let mut attempts: Vec<_> = plans.iter().map(|it| Attempt::new(self, it)).collect();
        let mut starts = vec![Ok(()); plans.len()];
        if self.options.is_failover() && !self.options.is_dry_run() {
            starts = Box::pin(eviction::start(self, &mut attempts)).await;
        }
        let pairs = attempts.into_iter().zip(starts);
        join_all(pairs.map(async |(attempt, start)| {
            let plan = attempt.plan;
            on_outcome(plan, attempt.complete(start).await);
        }))
        .await;
    }

    fn will_wait(&self, plan: &Plan) -> bool {
        !self.options.is_dry_run() && (self.awaits_successor(plan) || plan.stop.wait().is_some())
    }

    fn awaits_successor(&self, plan: &Plan) -> bool {
        plan.judged.verdict.kind == Type::Election
            && self.options.command != Command::Prune
            && self.options.timeout != Some(Duration::ZERO)
    }

    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Tidying up goes on after Ctrl-C, but must not keep the user waiting.
    async fn briefly_if_interrupted<T>(
        &self,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let out_of_time = async {
            self.cancel.cancelled().await;
            tokio::time::sleep(AFTER_INTERRUPT).await;
        };
        tokio::select! {
            result = request => result,
            () = out_of_time => Err(Failure::TimedOut(AFTER_INTERRUPT)),
        }
    }

    async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Ending> {
        let done = self.cancel.run_until_cancelled(work).await;
        done.ok_or(Ending::Interrupted)
    }
}

/// Runs `background` for as long as `work` takes.
async fn alongside<T>(work: impl Future<Output = T>, background: impl Future<Output = ()>) -> T {
    tokio::pin!(work);
    tokio::select! {
        biased;
        () = background => work.await,
        done = &mut work => done,
    }
}

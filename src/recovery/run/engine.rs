//! Carries out confirmed tasks, whole or a step at a time.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::client::Cluster;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::recovery::rules::change::Change;
use crate::recovery::rules::plan::Method;
use crate::recovery::run::api::Api;
use crate::recovery::run::attempt::Attempt;
use crate::recovery::run::exit_watch::{ExitWatch, NoExit};
use crate::recovery::run::lookout::Lookout;
use crate::recovery::run::outcome::{Ending, Outcome, ProgressEvent};
use crate::recovery::run::pod_feed::PodFeeds;
use crate::recovery::run::shared::{Shared, alongside};
use crate::recovery::run::stopped::Stopped;
use crate::recovery::run::successor;
use crate::recovery::run::task::{DryRun, EngineOptions, Task};

/// More waiting Leases than this share one watch.
const MOST_POLLED: usize = 4;

pub struct Engine<'a, A = Cluster> {
    shared: Shared<'a, A>,
    cancel: CancellationToken,
}

impl<'a, A: Api> Engine<'a, A> {
    /// Once `cancel` fires, each step stops at once and says what it leaves behind.
    pub async fn new(
        api: &'a A,
        options: &'a EngineOptions,
        cancel: CancellationToken,
        on_progress: &'a dyn Fn(&Key, ProgressEvent),
    ) -> Self {
        let mut user = String::new();
        if options.dry_run != DryRun::Client {
            user = cancel
                .run_until_cancelled(api.user())
                .await
                .unwrap_or_default();
        }
        let shared = Shared {
            api,
            options,
            on_progress,
            user,
            start: Instant::now(),
            lookout: Lookout::default(),
            pod_feeds: PodFeeds::default(),
        };
        Self { shared, cancel }
    }

    /// Who the server takes the user for.
    pub fn user(&self) -> &str {
        &self.shared.user
    }

    /// Carries out all of `tasks` side by side, each with its follow-up.
    pub async fn execute_all(&self, tasks: &[Task], mut on_outcome: impl FnMut(&Task, Outcome)) {
        let waiting = tasks.iter().filter(|task| self.will_wait(task));
        let mut keys: Vec<Key> = waiting.map(|task| task.judged.lease.key.clone()).collect();
        if keys.len() <= MOST_POLLED {
            keys.clear();
        }
        let watching = self.shared.lookout.keep(self.shared.api, keys);
        let carry_out = async |task| {
            let mut outcome = self.execute(task).await;
            self.follow_up(task, &mut outcome).await;
            (task, outcome)
        };
        let mut running: FuturesUnordered<_> = tasks.iter().map(carry_out).collect();
        let work = async {
            while let Some((task, outcome)) = running.next().await {
                on_outcome(task, outcome);
            }
        };
        alongside(work, watching).await;
    }

    /// Follows the task's method, and then makes its goal's write. A dry run only rehearses.
    pub async fn execute(&self, task: &Task) -> Outcome {
        let mut attempt = Attempt::new(&self.shared, task);
        let ending = self.cancel.run_until_cancelled(free(&mut attempt)).await;
        attempt.conclude(ending).await
    }

    /// For a Lease that was freed: records an Event, and waits for a successor.
    pub async fn follow_up(&self, task: &Task, outcome: &mut Outcome) {
        let Some(limit) = self.shared.options.follow_up else {
            return;
        };
        if outcome.ending.is_freed() {
            let work = successor::follow_up(&self.shared, &task.judged, outcome, limit);
            outcome.was_interrupted = self.cancel.run_until_cancelled(work).await.is_none();
            (self.shared.on_progress)(&task.judged.lease.key, ProgressEvent::Ended);
        }
    }

    /// Starts to watch the holder's Pod. Call it before doing what stops the holder.
    pub async fn watch_exit(&self, task: &Task) -> Result<ExitWatch<'a, A>, NoExit> {
        ExitWatch::open(self.shared.api, &self.shared.pod_feeds, task).await
    }

    /// Makes the goal's write, if the holder that has exited still has the Lease.
    pub async fn finish(&self, task: &Task, stopped: Stopped) -> Outcome {
        let mut attempt = Attempt::new(&self.shared, task);
        attempt.stopped_at = Some(stopped.reported);
        let work = async {
            if self.shared.options.dry_run != DryRun::None {
                return attempt.rehearse().await;
            }
            attempt.finish_after_exit(stopped.finished).await
        };
        let ending = self.cancel.run_until_cancelled(work).await;
        attempt.conclude(ending).await
    }

    fn will_wait(&self, task: &Task) -> bool {
        let options = self.shared.options;
        let awaits_successor = task.judged.verdict.kind == Type::Election
            && options.follow_up.is_some_and(|limit| !limit.is_zero());
        options.dry_run == DryRun::None
            && (awaits_successor || matches!(task.method, Method::SafetyWait(_)))
    }
}

async fn free<A: Api>(attempt: &mut Attempt<'_, '_, A>) -> Ending {
    let task = attempt.task;
    let options = attempt.shared.options;
    let original = &task.judged.lease;
    if options.dry_run != DryRun::None {
        return attempt.rehearse().await;
    }
    match task.method {
        Method::AtOnce => attempt.finish(original).await,
        Method::Unfenced => attempt.finish_unfenced().await,
        Method::Fence => attempt.fence().await,
        Method::SafetyWait(length) => match attempt.wait_for_silence(original, length).await {
            Ok(()) => attempt.finish(original).await,
            Err(Ending::Changed(Change::Renewed(_)))
                if task.fences_if_renewed(&options.release) =>
            {
                attempt.report(ProgressEvent::HolderWoke);
                attempt.fence().await
            }
            Err(ending) => ending,
        },
    }
}

//! Waits for the kubelet to report that the run which held a Lease has exited.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::failure::Failure;
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::model::time::Time;
use crate::recovery::rules::exit::{
    ExitEvidence, PodRuns, exit_evidence, holder_pod, may_have_namesake, shows_loss,
};
use crate::recovery::run::api::Api;
use crate::recovery::run::pod_feed::{PodFeed, PodFeeds};
use crate::recovery::run::stopped::Stopped;
use crate::recovery::run::task::Task;

/// Why no exit can be seen. The rules for silence apply instead.
#[derive(Clone, Debug)]
pub enum NoExit {
    /// The identity names no single Pod.
    NoPod,
    Unreadable,
    /// The Pod is gone with no report of its end, as after a force-delete.
    Vanished,
    NodeNotReady,
}

pub struct ExitWatch<'a, A> {
    api: &'a A,
    feed: Rc<PodFeed<'a>>,
    pod: Key,
    /// The holder's last known write.
    lease: Lease,
    /// The Pod as it was when the watch opened, or when the fence went up.
    marked: PodRuns,
    marked_index: usize,
    next_index: usize,
    /// How long a namesake in another cluster is given to show itself.
    namesake_wait: Duration,
}

impl<'a, A: Api> ExitWatch<'a, A> {
    pub(super) async fn open(
        api: &'a A,
        feeds: &PodFeeds<'a>,
        task: &Task,
    ) -> Result<Self, NoExit> {
        let known = holder_pod(&task.judged).ok_or(NoExit::NoPod)?;
        if !task.watches_exit {
            return Err(NoExit::NodeNotReady);
        }
        let feed = feeds.of(api, &known.key);
        let index = feed.latest();
        let report = feed.report(index).await.map_err(|_| NoExit::Unreadable)?;
        let marked = report.ok_or(NoExit::Vanished)?;
        // A Pod that was found in a table has no uid.
        if !known.uid.is_empty() && known.uid != marked.uid {
            return Err(NoExit::Vanished);
        }
        let has_namesake = may_have_namesake(&task.judged);
        Ok(Self {
            api,
            feed,
            pod: known.key.clone(),
            lease: Lease::clone(&task.judged.lease),
            marked,
            marked_index: index,
            next_index: index,
            namesake_wait: if has_namesake {
                task.duration
            } else {
                Duration::ZERO
            },
        })
    }

    /// Waits with no time limit, and does not obey the engine's token.
    pub async fn exited(&mut self) -> Result<Stopped, NoExit> {
        let finished = self.reported().await?;
        let reported = Instant::now();
        tokio::time::sleep(self.namesake_wait).await;
        Ok(Stopped { finished, reported })
    }

    /// Keeps the mark on the Pod's latest report. It returns only when no exit can follow.
    pub(super) async fn move_mark(&mut self) {
        while let Ok(pod) = self.next_report().await {
            self.marked = pod;
            self.marked_index = self.next_index;
            self.next_index += 1;
        }
    }

    /// Starts from the mark. `lease` is the holder's last write before the fence.
    pub(super) async fn reported_under_fence(&mut self, lease: Lease) -> Result<Time, NoExit> {
        self.lease = lease;
        self.next_index = self.marked_index;
        self.reported().await
    }

    async fn reported(&mut self) -> Result<Time, NoExit> {
        loop {
            let pod = self.next_report().await?;
            let marked = Some(&self.marked);
            if let Some(finished) =
                holder_exit(self.api, &self.pod, &pod, marked, &self.lease).await
            {
                return match node_is_ready(self.api, &pod).await {
                    Ok(true) => Ok(finished),
                    Ok(false) => Err(NoExit::NodeNotReady),
                    // Only a kubelet that is working can have sent a report just now.
                    Err(failure)
                        if failure.is_forbidden() && self.next_index > self.marked_index =>
                    {
                        Ok(finished)
                    }
                    Err(_) => Err(NoExit::Unreadable),
                };
            }
            self.next_index += 1;
        }
    }

    async fn next_report(&mut self) -> Result<PodRuns, NoExit> {
        loop {
            match self.feed.report(self.next_index).await {
                Ok(Some(pod)) if pod.uid == self.marked.uid => return Ok(pod),
                Ok(_) => return Err(NoExit::Vanished),
                Err(failure) if failure.is_forbidden() => return Err(NoExit::Unreadable),
                Err(_) => self.next_index += 1,
            }
        }
    }
}

/// When the holder exited, if a consistent read of its Pod shows that it did so after its last renewal.
pub(super) async fn exit_on_record(api: &impl Api, judged: &Judged) -> Option<Time> {
    let key = &holder_pod(judged)?.key;
    let pod = api.read_pod(key).await.ok()??;
    let finished = holder_exit(api, key, &pod, None, &judged.lease).await?;
    node_is_ready(api, &pod).await.ok()?.then_some(finished)
}

async fn holder_exit(
    api: &impl Api,
    key: &Key,
    pod: &PodRuns,
    marked: Option<&PodRuns>,
    lease: &Lease,
) -> Option<Time> {
    let exited = match exit_evidence(pod, marked, lease) {
        ExitEvidence::None => return None,
        ExitEvidence::Exited(finished) => return Some(finished),
        ExitEvidence::Partial(exited) => exited,
    };
    for (container, finished) in exited {
        let log = api
            .log_end(key, &container.name, container.is_running)
            .await;
        if log.is_ok_and(|log| shows_loss(&log, &lease.key)) {
            return Some(finished);
        }
    }
    None
}

async fn node_is_ready(api: &impl Api, pod: &PodRuns) -> Result<bool, Failure> {
    match &pod.node {
        Some(node) => api.node_is_ready(node).await,
        None => Ok(false),
    }
}

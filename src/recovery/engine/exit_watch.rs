//! Waits for the kubelet to report that the run which held a Lease has exited.
//!
//! `None` means that no exit can be seen: the Pod cannot be read, its Node is not Ready, or it is gone with no
//! report of its end, as after a force-delete. The rules for silence apply instead.

use std::rc::Rc;
use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Lease;
use crate::model::time::Time;
use crate::recovery::engine::Engine;
use crate::recovery::engine::api::Api;
use crate::recovery::engine::pod_feed::PodFeed;
use crate::recovery::exit::{ExitEvidence, exit_evidence, shows_loss};
use crate::recovery::lengths::namesake_wait;
use crate::recovery::plan::Plan;

pub struct ExitWatch<'a, A> {
    api: &'a A,
    feed: Rc<PodFeed<'a>>,
    /// With the holder's last known write.
    judged: Judged,
    /// The Pod as it was when the watch opened, or when the fence went up.
    marked: Pod,
    marked_index: usize,
    next_index: usize,
    namesake_wait: Duration,
}

impl<'a, A: Api> ExitWatch<'a, A> {
    /// Call it before doing what stops the holder.
    pub(super) async fn open(engine: &Engine<'a, A>, plan: &Plan) -> Option<Self> {
        let known = plan.judged.pod().filter(|_| plan.watches_exit())?;
        let feed = engine.pod_feeds.of(engine.api, &known.key);
        let index = feed.latest();
        let marked = feed.report(index).await.ok()??;
        // A Pod that was found in a table has no uid.
        if !known.uid.is_empty() && known.uid != marked.uid {
            return None;
        }
        Some(Self {
            api: engine.api,
            feed,
            judged: plan.judged.clone(),
            marked,
            marked_index: index,
            next_index: index,
            namesake_wait: namesake_wait(plan),
        })
    }

    /// Gives the time when the container ended, by its Node's clock, once no namesake can be the holder.
    pub(super) async fn exited(&mut self) -> Option<Time> {
        let finished = self.reported().await?;
        tokio::time::sleep(self.namesake_wait).await;
        Some(finished)
    }

    /// Keeps the mark on the Pod's latest report. It returns only when no exit can follow.
    pub(super) async fn move_mark(&mut self) {
        while let Some(pod) = self.next_report().await {
            self.marked = pod;
            self.marked_index = self.next_index;
            self.next_index += 1;
        }
    }

    /// Starts from the mark. `lease` is the holder's last write before the fence.
    pub(super) async fn reported_under_fence(&mut self, lease: Lease) -> Option<Time> {
        self.judged = self.judged.with_lease(lease);
        self.next_index = self.marked_index;
        self.reported().await
    }

    pub(super) async fn reported(&mut self) -> Option<Time> {
        loop {
            let pod = self.next_report().await?;
            let exit = holder_exit(self.api, &pod, Some(&self.marked), &self.judged).await;
            if let Some(finished) = exit {
                let is_trusted = match node_is_ready(self.api, &pod).await {
                    Ok(is_ready) => is_ready,
                    // Only a kubelet that is working can have sent a report just now.
                    Err(failure) => failure.is_forbidden() && self.next_index > self.marked_index,
                };
                return is_trusted.then_some(finished);
            }
            self.next_index += 1;
        }
    }

    async fn next_report(&mut self) -> Option<Pod> {
        loop {
            match self.feed.report(self.next_index).await {
                Ok(pod) => return pod.filter(|pod| pod.uid == self.marked.uid),
                Err(failure) if failure.is_forbidden() => return None,
                Err(_) => self.next_index += 1,
            }
        }
    }
}

/// When the holder exited, if a consistent read of its Pod shows that it did so after its last renewal.
pub async fn exit_on_record(api: &impl Api, judged: &Judged) -> Option<Time> {
    let pod = api.read_pod(&judged.pod()?.key).await.ok()??;
    let finished = holder_exit(api, &pod, None, judged).await?;
    node_is_ready(api, &pod).await.ok()?.then_some(finished)
}

async fn holder_exit(
    api: &impl Api,
    pod: &Pod,
    marked: Option<&Pod>,
    judged: &Judged,
) -> Option<Time> {
    let exited = match exit_evidence(pod, marked, judged) {
        ExitEvidence::None => return None,
        ExitEvidence::Exited(finished) => return Some(finished),
        ExitEvidence::IfLogged(exited) => exited,
    };
    for (container, finished) in exited {
        let log = api.log_end(&pod.key, &container.name, container.is_running());
        if log
            .await
            .is_ok_and(|log| shows_loss(&log, &judged.lease.key))
        {
            return Some(finished);
        }
    }
    None
}

async fn node_is_ready(api: &impl Api, pod: &Pod) -> Result<bool, Failure> {
    match &pod.node {
        Some(node) => api.node_is_ready(node).await,
        None => Ok(false),
    }
}

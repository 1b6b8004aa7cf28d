//! One watch of a Pod, shared by all the Leases that it holds.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures::stream::{self, LocalBoxStream};
use futures::{StreamExt, future};
use tokio::sync::Mutex;

use crate::cluster::failure::Failure;
use crate::cluster::follow::Followed;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::recovery::engine::api::Api;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// `None` is a Pod that does not exist.
pub type PodReport = Result<Option<Pod>, Failure>;

pub struct PodFeed<'a> {
    /// Whoever waits for a report that has not come yet reads it from here, for all.
    source: Mutex<LocalBoxStream<'a, PodReport>>,
    reports: RefCell<Vec<PodReport>>,
}

#[derive(Default)]
pub struct PodFeeds<'a>(RefCell<HashMap<Key, Weak<PodFeed<'a>>>>);

impl<'a> PodFeeds<'a> {
    pub fn of(&self, api: &'a impl Api, pod: &Key) -> Rc<PodFeed<'a>> {
        let mut feeds = self.0.borrow_mut();
        if let Some(feed) = feeds.get(pod).and_then(Weak::upgrade) {
            return feed;
        }
        let feed = Rc::new(PodFeed {
            source: Mutex::new(reports(api, pod.clone())),
            reports: RefCell::default(),
        });
        feeds.insert(pod.clone(), Rc::downgrade(&feed));
        feed
    }
}

impl PodFeed<'_> {
    /// The index of the latest report, or of the first if none has come.
    pub fn latest(&self) -> usize {
        self.reports.borrow().len().saturating_sub(1)
    }

    /// Waits for the report with this index. It is safe to cancel.
    pub async fn report(&self, index: usize) -> PodReport {
        loop {
            if let Some(report) = self.reports.borrow().get(index) {
                return report.clone();
            }
            // The lock is fair, so all who waited see a new report before anyone waits for the next.
            let mut source = self.source.lock().await;
            if self.reports.borrow().len() <= index {
                let report = source.next().await.unwrap_or(Ok(None));
                self.reports.borrow_mut().push(report);
            }
        }
    }
}

/// Polling can miss the last report of a Pod that is being deleted, so it only takes over when the watch fails.
fn reports<'a>(api: &'a impl Api, pod: Key) -> LocalBoxStream<'a, PodReport> {
    let watched = api.watch_pod(&pod).flat_map(|change| {
        stream::iter(match change {
            Ok(Followed::Listed(pods)) => vec![Ok(pods.into_iter().next())],
            Ok(Followed::Written(pod)) => vec![Ok(Some(pod))],
            Ok(Followed::Deleted(pod)) => vec![Ok(Some(pod)), Ok(None)],
            Err(_) => Vec::new(),
        })
    });
    let polled = stream::unfold(Duration::ZERO, move |pause| {
        let pod = pod.clone();
        async move {
            tokio::time::sleep(pause).await;
            Some((api.read_pod(&pod).await, POLL_INTERVAL))
        }
    });
    let mut last = None;
    let is_news = move |report: &PodReport| {
        let Ok(pod) = report else {
            return future::ready(true);
        };
        future::ready(last.replace(pod.clone()).as_ref() != Some(pod))
    };
    watched.chain(polled).filter(is_news).boxed_local()
}

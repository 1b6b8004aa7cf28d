//! Opens connections before they are needed.
//!
//! Each request that is under way needs a connection of its own, and opening one takes two round trips.

use std::future::pending;

use futures::future::join_all;

use crate::cluster::client::Cluster;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};

/// With the first connection, these are enough for the widest step of a hint's look-up.
const SPARES: usize = 5;

impl Cluster {
    /// For `work` that starts with one request and goes on to several at once. It is never held up by the spares.
    pub async fn with_spare_connections<T>(&self, work: impl Future<Output = T>) -> T {
        let open = async {
            if let Ok(version) = Call::path("/version") {
                let ask = |_| self.exchange(&version, TimeoutPolicy::OneTry, Reply::text);
                join_all((0..SPARES).map(ask)).await;
            }
            pending().await
        };
        tokio::select! {
            biased;
            done = work => done,
            never = open => never,
        }
    }
}

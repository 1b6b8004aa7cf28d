//! A process that stands for a Lease under coordinated leader election.

use serde::Deserialize;

use crate::model::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseCandidate {
    /// It is also the process's identity.
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub created: Option<Time>,
    /// The version of `coordination.k8s.io` that serves it.
    #[serde(skip)]
    pub api_version: &'static str,
    pub lease_name: String,
    pub binary_version: Option<String>,
    pub emulation_version: Option<String>,
    pub ping_time: Option<Time>,
    pub renew_time: Option<Time>,
}

/// The emulation version and the binary version, each as its numbers.
type Versions = [Vec<u64>; 2];

impl LeaseCandidate {
    /// The server pings every candidate before an election, and passes over those that do not answer.
    pub fn missed_its_ping(&self) -> bool {
        self.ping_time > self.renew_time
    }

    pub fn versions(&self) -> Versions {
        [&self.emulation_version, &self.binary_version].map(|version| {
            let parts = version
                .as_deref()
                .unwrap_or_default()
                .split(['.', '-', '+']);
            parts.map_while(|part| part.parse().ok()).collect()
        })
    }

    /// The server's built-in strategy elects the candidate with the lowest.
    pub fn rank(&self) -> (Versions, Option<Time>) {
        (self.versions(), self.created)
    }
}

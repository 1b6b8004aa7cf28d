//! What a release leaves on the Lease: who released it, when, and from whom.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::record::{Labels, Lease};

pub const RECORD_ANNOTATION: &str = "kubectl-lease/released";

/// What a release leaves in [`RECORD_ANNOTATION`]. Later versions must read it: fields may only be added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseRecord {
    pub time: String,
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The spec before the release.
    pub previous: Value,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub dropped_annotations: Labels,
    /// Whether a fence displaced the holder. Version 0.1.0 did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fenced: Option<bool>,
    /// Whether an entry in `managedFields` shows, for as long as it lasts, that nobody has taken the Lock.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub guarded: bool,
}

impl ReleaseRecord {
    pub fn of(lease: &Lease) -> Option<Self> {
        serde_json::from_str(lease.annotations.get(RECORD_ANNOTATION)?).ok()
    }

    pub fn previous_holder(&self) -> Option<&str> {
        self.previous["holderIdentity"]
            .as_str()
            .filter(|holder| !holder.is_empty())
    }

    /// A live holder renews while the user reads the plan. Without this, it would seem to have stopped back then.
    pub fn note_renewal(&mut self, latest: &Lease) {
        if let Some(renewed) = latest.spec.renew_time
            && latest.holder().is_some()
            && latest.holder() == self.previous_holder()
        {
            self.previous["renewTime"] = renewed.with_micros().into();
        }
    }

    /// Whether `lease` shows that the write which carried this record was applied.
    pub fn is_on(&self, lease: &Lease) -> bool {
        Self::of(lease).is_some_and(|found| (&found.time, &found.user) == (&self.time, &self.user))
    }
}

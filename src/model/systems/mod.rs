//! The known systems: how the Leases of each are recognised, and what differs about them.

pub mod file;
mod known;
pub mod system;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod user_tests;

use serde::Deserialize;

use crate::model::record::Lease;
pub use crate::model::systems::known::{Purpose, Systems, Traits};
use crate::model::time::Time;

pub const TERRAFORM_LOCK_INFO: &str = "app.terraform.io/lock-info";

/// Who took a Terraform lock, for what, and when.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TerraformLock {
    pub operation: String,
    pub who: String,
    pub created: Option<Time>,
}

impl TerraformLock {
    pub fn of(lease: &Lease) -> Option<Self> {
        let mut lock: Self =
            serde_json::from_str(lease.annotations.get(TERRAFORM_LOCK_INFO)?).ok()?;
        lock.operation = lock
            .operation
            .trim_start_matches("OperationType")
            .to_lowercase();
        Some(lock)
    }
}

/// When a Lock was taken, if it says. Its creation is no answer: Locks are reused.
pub fn locked_since(lease: &Lease) -> Option<Time> {
    TerraformLock::of(lease)
        .and_then(|lock| lock.created)
        .or(lease.spec.acquire_time)
        .or(lease.spec.renew_time)
}

//! Known writers of Leases: how each is recognised, and what differs about it.

mod rows;
pub mod system;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use serde::Deserialize;

use crate::lease::record::Lease;
use crate::lease::systems::system::{System, TERRAFORM_LOCK_INFO};
use crate::lease::time::Time;

static SYSTEMS: LazyLock<Vec<System>> = LazyLock::new(rows::all);

/// The first row that fits.
pub fn recognise(lease: &Lease) -> Option<&'static System> {
    SYSTEMS.iter().find(|system| {
        system
            .signs
            .iter()
            .any(|group| group.iter().all(|sign| sign.fits(lease)))
    })
}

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

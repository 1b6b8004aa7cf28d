//! Findings from facts, for `doctor`, `describe`, `metrics` and hints.
//!
//! A check is one file, with its needs, its rule, its words and its row of the manual. To add one, write the
//! file and name it below. The runner does the skipping, ignoring and merging.

pub mod api_slow;
pub mod candidate_failing;
pub mod candidate_forbidden;
pub mod clock_skew;
pub mod dead_holder;
pub mod flapping;
pub mod foreign_holder;
pub mod heartbeat;
pub mod legacy_lock;
pub mod mass_stall;
pub mod missing_lease;
pub mod no_leader;
pub mod node_lost;
pub mod not_campaigning;
pub mod rollout_blocked;
pub mod second_leader;
pub mod shared_identity;
pub mod shared_lease;
pub mod stuck_lock;
pub mod webhook;
pub mod zombie_holder;

pub mod describe;
pub mod examine;
pub mod finding;
pub mod ignore;
mod leftover;
pub mod monitor;
pub mod pods;
pub mod report;
pub mod risks;
mod routine;
pub mod runner;
pub mod scene;
mod steps;
#[cfg(test)]
mod tests;

use crate::checks::finding::Finding;
use crate::checks::scene::Scene;
use crate::model::need::Need;

/// The order is the policy. Causes come before their effects, so that a check can stand in for later ones.
/// Findings that are equally severe are shown in this order too.
pub static CHECKS: &[&Check] = &[
    &api_slow::CHECK,
    &webhook::CHECK,
    &node_lost::CHECK,
    &candidate_forbidden::CHECK,
    &candidate_failing::CHECK,
    &missing_lease::CHECK,
    &mass_stall::CHECK,
    &no_leader::CHECK,
    &shared_identity::CHECK,
    &shared_lease::CHECK,
    &second_leader::CHECK,
    &rollout_blocked::CHECK,
    &zombie_holder::CHECK,
    &foreign_holder::CHECK,
    &flapping::CHECK,
    &not_campaigning::CHECK,
    &dead_holder::CHECK,
    &stuck_lock::CHECK,
    &heartbeat::CHECK,
    &clock_skew::CHECK,
    &legacy_lock::CHECK,
];

pub struct Check {
    /// Scripts depend on it.
    pub name: &'static str,
    /// It is reported as skipped when one of these is missing, and still runs on what there is.
    pub needs: &'static [Need],
    /// These checks pass over the Leases that a finding of this one explains.
    pub stands_in_for: &'static [&'static Check],
    pub run: fn(&Scene) -> Vec<Finding>,
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "a test writes the manual from it")
    )]
    pub manual: Manual,
}

/// A check's row in `docs/doctor.md`.
#[cfg_attr(
    not(test),
    expect(dead_code, reason = "a test writes the manual from it")
)]
pub struct Manual {
    pub finds: &'static str,
    pub first_step: &'static str,
}

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    CHECKS.iter().map(|check| check.name)
}

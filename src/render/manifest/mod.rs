//! The files that `manifest` prints. They are built in, because a krew user has no checkout.

pub mod rbac;

pub const FAILOVER_POLICY: &str = include_str!("failover-policy.yaml");

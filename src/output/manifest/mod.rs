//! The files that `manifest` prints. They are built in, because a krew user has no checkout.

pub mod alerts;
pub mod exporter;
pub mod flow_schema;
pub mod k9s;
pub mod rbac;

pub const FAILOVER_POLICY: &str = include_str!("failover-policy.yaml");

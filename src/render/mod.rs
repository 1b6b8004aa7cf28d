//! Every sentence, table and JSON shape. It writes to what it is given, and never to a stream of its own.

pub mod description;
pub mod findings;
pub mod fleet_findings;
pub mod metrics;
pub mod pod_logs;
pub mod problem;
pub mod remedy;

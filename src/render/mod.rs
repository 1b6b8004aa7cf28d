//! Every sentence, table and JSON shape. It writes to what it is given, and never to a stream of its own.

pub mod advice;
pub mod column;
pub mod description;
pub mod election;
pub mod event;
pub mod findings;
pub mod fleet_findings;
pub mod listing;
pub mod metrics;
pub mod pod_logs;
pub mod problem;
pub mod remedy;

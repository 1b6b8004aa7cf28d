//! A cluster's Leases and findings as `metrics` reports them: once, or kept current from one watch.

pub mod running;
mod snapshot;

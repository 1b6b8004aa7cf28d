//! Gathers what shows who led when, from a cluster or from files.

pub mod files;
pub mod from_cluster;
pub mod from_files;
pub mod records;

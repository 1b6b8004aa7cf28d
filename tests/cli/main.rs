//! The commands, run as a user runs them, against the lab.

#[path = "../lab/mod.rs"]
mod lab;

mod harness;
mod krew;
mod timeline;

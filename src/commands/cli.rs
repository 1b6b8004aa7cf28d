//! The subcommands, and the help that lists them.

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::connection::ConnectionFlags;
use crate::commands::systems::SystemsFlag;
use crate::commands::{
    completion, contexts, describe, doctor, failover, help, history, holder, list, manifest,
    metrics, options, prune, release, risks, stale, timeline, undo, version, wait, watch,
};
use crate::output::command_line::PLUGIN;

/// Inspect and recover Kubernetes Leases: who holds a lock, whether it is alive, and how to free it safely
#[derive(Parser)]
#[command(version, max_term_width = help::WIDTH, args_override_self = true)]
#[command(after_help = "Examples:
  kubectl lease list -A
  kubectl lease describe deploy/my-operator -n operators
  kubectl lease failover deploy/my-operator -n operators
  kubectl lease release my-operator-lock -n operators
  kubectl lease doctor

Exit codes: 0 done, 1 failed, 2 usage, 3 refused or changed meanwhile, 4 a check failed,
130 interrupted")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: ConnectionFlags,
    #[command(flatten)]
    pub systems: SystemsFlag,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(aliases = ["ls", "get"])]
    List(list::Args),
    Describe(describe::Args),
    Stale(stale::Args),
    Watch(watch::Args),
    Wait(wait::Args),
    Release(release::Args),
    Holder(holder::Args),
    Failover(failover::Args),
    Undo(undo::Args),
    Prune(prune::Args),
    Doctor(doctor::Args),
    History(history::Args),
    Timeline(timeline::Args),
    Risks(risks::Args),
    Metrics(metrics::Args),
    Manifest(manifest::Args),
    Completion(completion::Args),
    Options(options::Args),
    Version(version::Args),
}

/// The whole command line, under the name that the user types.
pub fn definition() -> clap::Command {
    contexts::add_flags(Cli::command().bin_name(PLUGIN.as_str()))
}

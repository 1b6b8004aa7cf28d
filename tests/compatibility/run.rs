//! `cargo run --example compatibility`: the plugin against real electors, as docs/compatibility.md describes.

mod clients;
mod failovers;
mod install;
mod margin;
mod outages;
mod releases;
mod report;
mod terraform;
mod trials;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use crate::report::Report;
use crate::trials::Settings;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// Dead-holder and forced releases, on each elector
    Releases,
    /// Releases of an OpenTofu state lock
    Terraform,
    /// Failovers that name no successor
    Failovers,
    /// Failovers with --to, by each way of steering
    Targets,
    /// A failover against `kubectl delete pod`
    Speed,
    /// The predictions of `risks`, in real outages
    Outages,
}

/// Runs the plugin against real electors, prints the results as tables, and fails if one is wrong.
#[derive(Parser)]
struct Arguments {
    /// What to run [default: all]
    sections: Vec<Section>,

    /// Only the rows whose name contains this
    #[arg(long, default_value = "", hide_default_value = true)]
    only: String,

    /// How many times each election changes its leader
    #[arg(long, default_value_t = 10)]
    rounds: usize,

    /// The binary to test [default: build this checkout]
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,

    /// Save the electors' logs in this folder
    #[arg(long, value_name = "FOLDER")]
    logs: Option<PathBuf>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let plugin = match arguments.plugin {
        Some(path) => path.canonicalize().expect("cannot find --plugin"),
        None => lab::plugin::build(),
    };
    let settings = Settings {
        plugin,
        only: arguments.only,
        rounds: arguments.rounds,
        logs: arguments.logs,
    };
    let mut sections = arguments.sections;
    if sections.is_empty() {
        sections = Section::value_variants().to_vec();
    }
    let mut report = Report::default();
    for section in sections {
        match section {
            Section::Releases => releases::run(&settings, &mut report),
            Section::Terraform => terraform::run(&settings, &mut report),
            Section::Failovers => failovers::without_target(&settings, &mut report),
            Section::Targets => failovers::with_target(&settings, &mut report),
            Section::Speed => failovers::speed(&settings, &mut report),
            Section::Outages => outages::run(&settings, &mut report),
        }
    }
    report.finish()
}

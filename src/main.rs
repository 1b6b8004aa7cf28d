//! `kubectl lease`: arguments in, exit code out.

mod cluster;
mod commands;
mod diagnosis;
mod error;
mod input;
mod lease;
mod live;
mod logs;
mod output;
mod release;
mod saved;
mod selection;
mod terminal;

use std::process::ExitCode;

use error::{Context, Exit, Result};

fn main() -> ExitCode {
    run().unwrap_or_else(|error| error.report()).into()
}

fn run() -> Result<Exit> {
    terminal::interrupt::listen().context("cannot start")?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start")?;
    let result = runtime.block_on(commands::run());
    // A name look-up or a prompt may still be blocking a thread; neither is worth waiting for.
    runtime.shutdown_background();
    result
}

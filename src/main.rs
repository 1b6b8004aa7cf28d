//! `kubectl lease`: arguments in, exit code out.

mod checks;
mod cluster;
mod commands;
mod dump;
mod error;
mod facts;
mod history;
mod input;
mod model;
mod output;
mod recovery;
mod ui;

use std::process::ExitCode;

use crate::error::Exit;
use crate::ui::Ui;
use crate::ui::interrupt::Interrupts;

/// musl's allocator is slow, and the one that Zig links in its place needs two thirds more memory.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run() {
        Ok(exit) => exit.into(),
        Err(cause) => {
            Ui::new(Interrupts::default()).error(&format!("cannot start: {cause}"));
            Exit::Failed.into()
        }
    }
}

fn run() -> std::io::Result<Exit> {
    let ui = Ui::new(Interrupts::listen()?);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let exit = runtime.block_on(commands::run(&ui));
    // A name look-up or a prompt may still be blocking a thread; neither is worth waiting for.
    runtime.shutdown_background();
    Ok(exit)
}

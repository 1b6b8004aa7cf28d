//! Asks the user to confirm.

use std::io::{self, IsTerminal};

use crate::error::{Context, Error, Exit, Result};
use crate::output::escape::escape;
use crate::ui::Ui;

/// dialoguer looks only at stderr, and would take an answer from a pipe.
pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads a whole line. dialoguer's `Confirm` would act on a stray `y`, and leaves the cursor hidden on Ctrl-C.
pub async fn ask(ui: &Ui, question: &str) -> Result<String> {
    let _open = ui.interrupts.open_prompt();
    let input = escape(question).into_owned();
    let read = move || {
        dialoguer::Input::<String>::new()
            .with_prompt(input)
            .allow_empty(true)
            .report(false)
            .interact()
    };
    let answer = match tokio::task::spawn_blocking(read)
        .await
        .context("cannot ask")?
        .map_err(io::Error::from)
    {
        Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {
            return Err(Error::silent(Exit::Interrupted));
        }
        answer => answer.context("cannot read the answer")?,
    };
    ui.say(&format!("{question}: {answer}"));
    Ok(answer.trim().to_owned())
}

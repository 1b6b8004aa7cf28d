//! The user's terminal. Data goes to stdout through [`print`]; all else goes to stderr, escaped.

mod escape;
pub mod interrupt;
pub mod progress;
pub mod prompt;
pub mod suggest;

use std::io::{self, BufWriter, IsTerminal, Write};

use console::{Style, Term};

pub use self::escape::{escape, is_unsafe};
use crate::error::{Error, Exit, Result};
use crate::lease::hint::Hint;

/// Writes to stdout and flushes. A closed pipe ends the run silently.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    progress::hidden(|| {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        write(&mut out).and_then(|()| out.flush())
    })
    .map_err(|cause| match cause.kind() {
        io::ErrorKind::BrokenPipe => Error::silent(Exit::Done),
        _ => Error::failed(format!("cannot write to standard output: {cause}")),
    })
}

pub fn stdout_is_terminal() -> bool {
    io::stdout().is_terminal()
}

pub fn stdout_has_colour() -> bool {
    has_colour(&Term::stdout())
}

fn has_colour(term: &Term) -> bool {
    term.is_term() && term.features().colors_supported()
}

/// One line on stderr.
pub fn say(text: &str) {
    to_stderr(&escape(text));
}

pub fn warn(text: &str) {
    labelled("warning", Style::new().yellow(), text);
}

pub fn error(text: &str) {
    labelled("error", Style::new().red(), text);
}

pub fn hint(hint: &Hint) {
    match &hint.command {
        None => labelled("hint", Style::new().cyan(), &hint.text),
        Some(command) => {
            labelled("hint", Style::new().cyan(), &format!("{}:", hint.text));
            to_stderr(&format!("  {}", suggest::command_line(command)));
        }
    }
}

fn labelled(label: &str, style: Style, text: &str) {
    let label = style
        .bold()
        .force_styling(has_colour(&Term::stderr()))
        .apply_to(format!("{label}:"));
    to_stderr(&format!("{label} {}", escape(text)));
}

fn to_stderr(line: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = progress::hidden(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
}

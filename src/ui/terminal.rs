//! The value that every command prints through. Data goes to stdout; all else goes to stderr, escaped.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, OnceLock};

use console::Term;
use indicatif::{MultiProgress, ProgressDrawTarget};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Exit, Hint, Origin, Result};
use crate::output::command_line::command_line;
use crate::output::escape::escape;
use crate::output::style::{Colour, OutputStyle};
use crate::recovery::plan::words::LABEL_WIDTH;
use crate::ui::background::Background;
use crate::ui::interrupt::Interrupts;
use crate::ui::progress::Progress;

/// A clone prints to the same terminal.
#[derive(Clone)]
pub struct Ui {
    stdout_style: OutputStyle,
    stderr_style: OutputStyle,
    progress_lines: MultiProgress,
    background: Arc<Background>,
    pub(super) interrupts: Interrupts,
    /// While the live table has the screen, this holds the last message in place of stderr.
    captured: Arc<Mutex<Option<String>>>,
    /// The first failure to write to stdout.
    stdout_failure: Arc<OnceLock<io::Error>>,
    /// The context that messages are about, if the command runs over many.
    context: Option<Arc<str>>,
}

impl Ui {
    pub fn new(interrupts: Interrupts) -> Self {
        Self {
            stdout_style: style_of(&Term::stdout()),
            stderr_style: style_of(&Term::stderr()),
            progress_lines: MultiProgress::new(),
            background: Arc::default(),
            interrupts,
            captured: Arc::default(),
            stdout_failure: Arc::default(),
            context: None,
        }
    }

    /// The same terminal. If `origin` is one of many contexts, each message starts with its name.
    pub fn about(&self, origin: &Origin) -> Self {
        Self {
            context: origin.context.clone(),
            ..self.clone()
        }
    }

    /// What stdout can show.
    pub fn style(&self) -> OutputStyle {
        self.stdout_style
    }

    /// Writes to stdout and flushes. A closed pipe is no error, so that the command keeps its exit code.
    pub fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.background.is_running() {
            let mut bytes = Vec::new();
            let rendered = write(&mut bytes);
            let ui = self.clone();
            self.background.run(move || {
                ui.write_stdout(|out| rendered.and_then(|()| out.write_all(&bytes)));
            });
        } else {
            self.write_stdout(write);
        }
        self.stdout_result()
    }

    /// Whether something that was printed did not arrive, as when the reader of a pipe has ended.
    pub fn stdout_has_failed(&self) -> bool {
        self.stdout_failure.get().is_some()
    }

    /// Runs `work` while another thread does the printing, so that a terminal stopped with Ctrl-S
    /// cannot hold `work` up. The result says whether stdout could be written.
    pub async fn without_blocking<T>(&self, work: impl Future<Output = T>) -> (T, Result<()>) {
        self.background.start();
        let done = work.await;
        self.background.finish();
        (done, self.stdout_result())
    }

    /// Prose on stderr.
    pub fn say(&self, text: &str) {
        self.write_stderr(self.stderr_style.wrap("", "", &self.message(text)));
    }

    /// One line on stderr that is never wrapped, such as a command.
    pub fn say_unwrapped(&self, text: &str) {
        self.write_stderr(self.message(text));
    }

    /// The lines of a plan on stderr, which `render/` has escaped and laid out already.
    pub fn show(&self, lines: &[String]) {
        if !lines.is_empty() {
            let indent = " ".repeat(LABEL_WIDTH);
            let wrap = |line: &String| self.stderr_style.wrap("", &indent, line);
            self.write_stderr(Vec::from_iter(lines.iter().map(wrap)).join("\n"));
        }
    }

    pub fn warn(&self, text: &str) {
        self.labelled("warning:", Colour::Yellow, text);
    }

    pub fn error(&self, text: &str) {
        self.labelled("error:", Colour::Red, text);
    }

    /// A hint with no command.
    pub fn tip(&self, text: &str) {
        self.labelled("hint:", Colour::Cyan, text);
    }

    /// `origin` is the cluster or the files that the hint is about.
    pub fn hint(&self, hint: &Hint, origin: &Origin) {
        match &hint.command {
            None => self.tip(&hint.text),
            Some(command) => {
                self.tip(&format!("{}:", hint.text));
                self.write_stderr(format!("  {}", command_line(command, origin)));
            }
        }
    }

    /// Prints an error with its hints, and gives its exit code.
    pub fn report(&self, error: &Error, origin: &Origin) -> Exit {
        for earlier in &error.earlier {
            self.report(earlier, origin);
        }
        if !error.message.is_empty() {
            self.error(&error.message);
        }
        for hint in &error.hints {
            self.hint(hint, origin);
        }
        error.exit
    }

    pub fn progress(&self) -> Progress {
        Progress::new(self.progress_lines.clone(), self.background.clone())
    }

    /// From now on the first Ctrl-C or SIGTERM cancels this token, and does not end the process.
    pub fn defer_interrupt(&self) -> CancellationToken {
        self.interrupts.defer()
    }

    /// Starts or stops keeping messages and progress off the screen.
    pub(super) fn capture_stderr(&self, captures: bool) {
        let target = if captures {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        self.progress_lines.set_draw_target(target);
        if let Ok(mut captured) = self.captured.lock() {
            *captured = captures.then(String::new);
        }
    }

    /// The last message that was kept off the screen, as one plain line.
    pub(super) fn take_captured(&self) -> Option<String> {
        let text = std::mem::take(self.captured.lock().ok()?.as_mut()?);
        let words: Vec<&str> = text.split_whitespace().collect();
        (!words.is_empty()).then(|| console::strip_ansi_codes(&words.join(" ")).into_owned())
    }

    fn labelled(&self, label: &str, colour: Colour, text: &str) {
        let style = self.stderr_style;
        let label = format!("{} ", style.emphasise(label, colour));
        self.write_stderr(style.wrap(&label, "  ", &self.message(text)));
    }

    fn message(&self, text: &str) -> String {
        match &self.context {
            Some(context) => format!("[{}] {}", escape(context), escape(text)),
            None => escape(text).into_owned(),
        }
    }

    fn write_stdout(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let written = self.progress_lines.suspend(|| {
            let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
            write(&mut out).and_then(|()| out.flush())
        });
        if let Err(cause) = written {
            self.stdout_failure.get_or_init(|| cause);
        }
    }

    fn stdout_result(&self) -> Result<()> {
        match self.stdout_failure.get() {
            Some(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::failed(
                format!("cannot write to standard output: {cause}"),
            )),
            _ => Ok(()),
        }
    }

    fn write_stderr(&self, mut text: String) {
        // Stderr that goes to a file does the screen no harm.
        if self.stderr_style.is_terminal
            && let Ok(mut captured) = self.captured.lock()
            && let Some(last) = captured.as_mut()
        {
            *last = text;
            return;
        }
        text.push('\n');
        let progress_lines = self.progress_lines.clone();
        self.background.run(move || {
            // If stderr is gone, there is nobody left to tell.
            let _ = progress_lines.suspend(|| io::stderr().write_all(text.as_bytes()));
        });
    }
}

fn style_of(stream: &Term) -> OutputStyle {
    let is_terminal = stream.is_term();
    OutputStyle {
        is_terminal,
        has_colour: is_terminal && stream.features().colors_supported(),
        width: stream
            .size_checked()
            .filter(|_| is_terminal)
            .map(|(_, columns)| columns.into()),
    }
}

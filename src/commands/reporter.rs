//! Prints the progress and the results of a command that writes, and works out its exit code.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use crate::commands::safeguards::Safeguards;
use crate::error::{Error, Exit, Origin};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::output::escape::escape;
use crate::output::json;
use crate::recovery::engine::progress::{ProgressEvent, ProgressText, progress_text};
use crate::recovery::options::DryRun;
use crate::recovery::outcome::report::{OutcomeKind, Report, Successor};
use crate::recovery::plan::Plan;
use crate::ui::Ui;
use crate::ui::progress::Progress;

/// More lines than this would not fit on a small terminal.
const MOST_PROGRESS_LINES: usize = 10;

pub struct Reporter<'a> {
    ui: &'a Ui,
    origin: &'a Origin,
    safeguards: &'a Safeguards,
    requires_successor: bool,
    counts: HashMap<OutcomeKind, usize>,
    /// How many writes may or may not have been applied.
    pub in_doubt: usize,
    exit: Exit,
    /// Forty Leases with one cause need its remedy once.
    said: HashSet<String>,
    /// It is kept for the end, because a full disk must not stop fences half way.
    output_error: Option<Error>,
}

pub struct ProgressLines<'a> {
    ui: &'a Ui,
    lines: RefCell<HashMap<Key, Progress>>,
}

impl<'a> Reporter<'a> {
    pub fn new(ui: &'a Ui, origin: &'a Origin, safeguards: &'a Safeguards) -> Self {
        Self {
            ui,
            origin,
            safeguards,
            requires_successor: false,
            counts: HashMap::new(),
            in_doubt: 0,
            exit: Exit::Done,
            said: HashSet::new(),
            output_error: None,
        }
    }

    /// From now on, a Lease that gets no new leader fails the run.
    pub fn require_successor(&mut self) {
        self.requires_successor = self.safeguards.dry_run() == DryRun::None;
    }

    pub fn report(&mut self, mut report: Report) {
        self.record(&report);
        let message = &report.message;
        let stdout_is_taken =
            self.safeguards.output.is_some() || self.safeguards.backs_up_to_stdout();
        match report.outcome {
            OutcomeKind::NotFound if report.exit == Exit::Done => {}
            OutcomeKind::NotFound
            | OutcomeKind::NotMoved
            | OutcomeKind::Refused
            | OutcomeKind::Failed => self.ui.error(message),
            OutcomeKind::Skipped => self.ui.say(&format!("skipped: {message}")),
            _ if stdout_is_taken => self.ui.say(message),
            _ => {
                let text = self.ui.style().wrap("", "  ", &escape(message));
                self.print(|out| writeln!(out, "{text}"));
            }
        }
        for warning in &report.warnings {
            if self.said.insert(warning.clone()) {
                self.ui.warn(warning);
            }
        }
        for hint in &mut report.hints {
            self.safeguards.keep_dry_run(hint);
            if self.said.insert(format!("{hint:?}")) {
                self.ui.hint(hint, self.origin);
            }
        }
    }

    /// Reports one error that stopped all of these before anything was written.
    pub fn report_all<'j>(&mut self, leases: impl Iterator<Item = &'j Judged>, error: &Error) {
        let kind = if error.exit == Exit::Failed {
            OutcomeKind::Failed
        } else {
            OutcomeKind::Refused
        };
        for judged in leases {
            self.record(&Report {
                message: error.message.clone(),
                ..Report::new(judged, kind, "")
            });
        }
        self.exit = self.exit.max(self.ui.report(error, self.origin));
    }

    /// How many Leases have had this outcome.
    pub fn count(&self, outcome: OutcomeKind) -> usize {
        self.counts.get(&outcome).copied().unwrap_or(0)
    }

    /// Takes the result of printing that was done on another thread.
    pub fn note_output(&mut self, printed: Result<(), Error>) {
        self.output_error = self.output_error.take().or(printed.err());
    }

    pub fn finish(mut self) -> Exit {
        if self.requires_successor && (self.counts.is_empty() || self.exit == Exit::CheckFailed) {
            self.ui
                .error("--require-successor: no new leader took over");
            self.exit = self.exit.max(Exit::CheckFailed);
        }
        match &self.output_error {
            Some(error) => self.exit.max(self.ui.report(error, self.origin)),
            None => self.exit,
        }
    }

    fn record(&mut self, report: &Report) {
        *self.counts.entry(report.outcome).or_default() += 1;
        self.in_doubt += usize::from(report.is_in_doubt);
        self.exit = self.exit.max(report.exit);
        if self.requires_successor && report.successor != Some(Successor::New) {
            self.exit = self.exit.max(Exit::CheckFailed);
        }
        if self.safeguards.output.is_some() {
            self.print(|out| json::write_line(out, report));
        }
    }

    fn print(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.note_output(self.ui.print(write));
    }
}

impl<'a> ProgressLines<'a> {
    pub fn new(ui: &'a Ui) -> Self {
        Self {
            ui,
            lines: RefCell::default(),
        }
    }

    pub fn show(&self, plan: &Plan, event: ProgressEvent) {
        let key = plan.key();
        let mut lines = self.lines.borrow_mut();
        match progress_text(plan, event) {
            ProgressText::Lasting(text) => self.ui.say(&text),
            ProgressText::Passing(text) => {
                if lines.len() < MOST_PROGRESS_LINES || lines.contains_key(key) {
                    let line = lines.entry(key.clone());
                    line.or_insert_with(|| self.ui.progress()).set(&text);
                }
            }
            ProgressText::Cleared => drop(lines.remove(key)),
        }
    }
}

//! What became of each Lease, and how that is reported.

use std::collections::HashSet;

use serde::Serialize;

use crate::commands::safeguards::DryRun;
use crate::error::{Error, Exit, Hint};
use crate::input::is_dash;
use crate::lease::judged::Judged;
use crate::lease::record::Key;
use crate::recovery::rules::plan::Refusal;
use crate::recovery::run::Options;
use crate::render::escape::escape;
use crate::render::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Kind {
    Released,
    Deleted,
    AlreadyFree,
    NotFound,
    DryRun,
    Skipped,
    Refused,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Successor {
    New,
    /// That Pod or host again.
    Same,
    None,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub namespace: String,
    pub name: String,
    pub outcome: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_holder_identity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder_identity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<Successor>,
    pub message: String,
    #[serde(skip)]
    pub exit: Exit,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub hints: Vec<Hint>,
}

impl Outcome {
    /// `what` follows the Lease's name. The holder is taken to be unchanged, unless the Lease was freed.
    pub fn new(judged: &Judged, kind: Kind, what: impl AsRef<str>) -> Self {
        let (key, holder) = (&judged.lease.key, judged.lease.holder().map(str::to_owned));
        Self {
            holder_identity: holder
                .clone()
                .filter(|_| matches!(kind, Kind::DryRun | Kind::Skipped | Kind::Refused)),
            previous_holder_identity: holder,
            ..Self::about(key, kind, format!("{key} {}", what.as_ref()))
        }
    }

    pub fn refusal(judged: &Judged, refusal: Refusal, exact: bool) -> Self {
        match exact {
            true => Self {
                hints: refusal.hints,
                ..Self::new(judged, Kind::Refused, refusal.reason)
            },
            false => Self::new(judged, Kind::Skipped, refusal.reason),
        }
    }

    pub fn not_found(key: &Key, error: Error, ignored: bool) -> Self {
        let outcome = Self::about(key, Kind::NotFound, error.message);
        if ignored {
            Self {
                exit: Exit::Done,
                ..outcome
            }
        } else {
            Self {
                hints: error.hints,
                ..outcome
            }
        }
    }

    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hints.push(hint.into());
        self
    }

    fn about(key: &Key, kind: Kind, message: String) -> Self {
        Self {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            outcome: kind,
            previous_holder_identity: None,
            holder_identity: None,
            successor: None,
            message,
            exit: match kind {
                Kind::Released
                | Kind::Deleted
                | Kind::AlreadyFree
                | Kind::DryRun
                | Kind::Skipped => Exit::Done,
                Kind::Refused => Exit::Refused,
                Kind::NotFound | Kind::Failed => Exit::Failed,
            },
            warnings: Vec::new(),
            hints: Vec::new(),
        }
    }
}

pub struct Reporter {
    ui: crate::ui::Ui,
    origin: crate::error::Origin,
    json: bool,
    /// The backup has it.
    stdout_is_taken: bool,
    dry_run: bool,
    require_successor: bool,
    reported: usize,
    exit: Exit,
    /// Forty Leases with one cause need its remedy once.
    said: HashSet<String>,
    /// Kept for the end: a closed pipe must not stop fences half way.
    output_error: Option<Error>,
}

impl Reporter {
    pub fn new(options: &Options) -> Self {
        let safeguards = &options.safeguards;
        Self {
            ui: options.ui.clone(),
            origin: options.origin.clone(),
            json: safeguards.output.is_some(),
            stdout_is_taken: safeguards.backup.as_deref().is_some_and(is_dash),
            require_successor: options.require_successor && safeguards.dry_run == DryRun::None,
            dry_run: safeguards.dry_run != DryRun::None,
            reported: 0,
            exit: Exit::Done,
            said: HashSet::new(),
            output_error: None,
        }
    }

    pub fn report(&mut self, mut outcome: Outcome) {
        // Whoever asked for a dry run must not be handed a command that is none.
        let commands = outcome
            .hints
            .iter_mut()
            .filter_map(|hint| hint.command.as_mut());
        commands
            .filter(|command| self.dry_run && command.runs(crate::error::Subcommand::Release))
            .for_each(|command| command.words.push("--dry-run".to_owned()));
        self.record(&outcome);
        match outcome.outcome {
            Kind::Released | Kind::Deleted | Kind::AlreadyFree | Kind::DryRun
                if !self.json && !self.stdout_is_taken =>
            {
                self.print(|out| writeln!(out, "{}", escape(&outcome.message)));
            }
            Kind::Released | Kind::Deleted | Kind::AlreadyFree | Kind::DryRun => {
                self.ui.say(&outcome.message)
            }
            Kind::Skipped => self.ui.say(&format!("skipped: {}", outcome.message)),
            Kind::NotFound if outcome.exit == Exit::Done => {}
            Kind::NotFound | Kind::Refused | Kind::Failed => self.ui.error(&outcome.message),
        }
        for warning in outcome
            .warnings
            .iter()
            .filter(|warning| self.said.insert((*warning).clone()))
        {
            self.ui.warn(warning);
        }
        outcome
            .hints
            .iter()
            .filter(|hint| self.said.insert(format!("{hint:?}")))
            .for_each(|hint| self.ui.hint(hint, &self.origin));
    }

    /// One error that stopped all of these before anything was written.
    pub fn report_all<'a>(&mut self, leases: impl Iterator<Item = &'a Judged>, error: &Error) {
        let kind = if error.exit == Exit::Failed {
            Kind::Failed
        } else {
            Kind::Refused
        };
        leases.for_each(|judged| {
            self.record(&Outcome {
                message: error.message.clone(),
                ..Outcome::new(judged, kind, "")
            })
        });
        self.exit = self.exit.max(self.ui.report(error, &self.origin));
    }

    pub fn finish(self) -> Exit {
        let unmet =
            self.require_successor && (self.reported == 0 || self.exit == Exit::CheckFailed);
        if unmet {
            self.ui
                .error("--require-successor: no new leader took over");
        }
        let output = self
            .output_error
            .map_or(Exit::Done, |error| self.ui.report(&error, &self.origin));
        self.exit
            .max(output)
            .max(if unmet { Exit::CheckFailed } else { Exit::Done })
    }

    fn record(&mut self, outcome: &Outcome) {
        let unmet = self.require_successor && outcome.successor != Some(Successor::New);
        self.exit =
            self.exit
                .max(outcome.exit)
                .max(if unmet { Exit::CheckFailed } else { Exit::Done });
        self.reported += 1;
        if self.json {
            self.print(|out| json::write_line(out, outcome));
        }
    }

    fn print(&mut self, write: impl FnOnce(&mut dyn std::io::Write) -> std::io::Result<()>) {
        self.output_error = self.output_error.take().or(self.ui.print(write).err());
    }
}

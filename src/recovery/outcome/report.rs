//! What became of one Lease, as it is printed. Scripts read its JSON, so fields may only be added.

use serde::Serialize;

use crate::error::{Error, Exit, Hint};
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::recovery::options::Method;
use crate::recovery::outcome::PreviousLeader;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum OutcomeKind {
    Released,
    Deleted,
    Moved,
    NotMoved,
    Restored,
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
pub struct Report {
    pub namespace: String,
    pub name: String,
    pub outcome: OutcomeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_holder_identity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder_identity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<Successor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_without_leader: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_leader: Option<PreviousLeader>,
    pub message: String,
    /// Its write may have been applied, or may yet be.
    #[serde(skip)]
    pub is_in_doubt: bool,
    #[serde(skip)]
    pub exit: Exit,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub hints: Vec<Hint>,
}

impl Report {
    /// `what` follows the Lease's name.
    pub fn new(judged: &Judged, kind: OutcomeKind, what: impl AsRef<str>) -> Self {
        let key = &judged.lease.key;
        let holder = judged.lease.holder().map(str::to_owned);
        let is_unchanged = matches!(
            kind,
            OutcomeKind::DryRun | OutcomeKind::Skipped | OutcomeKind::Refused
        );
        Self {
            holder_identity: holder.clone().filter(|_| is_unchanged),
            previous_holder_identity: holder,
            ..Self::about(key, kind, format!("{key} {}", what.as_ref()))
        }
    }

    /// A Lease that is only skipped is no error, and needs no hint.
    pub fn refusal(
        judged: &Judged,
        only_skips: bool,
        what: impl AsRef<str>,
        hints: Vec<Hint>,
    ) -> Self {
        if only_skips {
            return Self::new(judged, OutcomeKind::Skipped, what);
        }
        Self {
            hints,
            ..Self::new(judged, OutcomeKind::Refused, what)
        }
    }

    pub fn not_found(key: &Key, error: Error, ignored: bool) -> Self {
        let mut report = Self::about(key, OutcomeKind::NotFound, error.message);
        if ignored {
            report.exit = Exit::Done;
        } else {
            report.hints = error.hints;
        }
        report
    }

    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn warning(mut self, text: impl Into<String>) -> Self {
        self.warnings.push(text.into());
        self
    }

    fn about(key: &Key, kind: OutcomeKind, message: String) -> Self {
        let exit = match kind {
            OutcomeKind::Released
            | OutcomeKind::Deleted
            | OutcomeKind::Moved
            | OutcomeKind::Restored
            | OutcomeKind::AlreadyFree
            | OutcomeKind::DryRun
            | OutcomeKind::Skipped => Exit::Done,
            OutcomeKind::NotMoved => Exit::CheckFailed,
            OutcomeKind::Refused => Exit::Refused,
            OutcomeKind::NotFound | OutcomeKind::Failed => Exit::Failed,
        };
        Self {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            outcome: kind,
            previous_holder_identity: None,
            holder_identity: None,
            successor: None,
            method: None,
            seconds_without_leader: None,
            previous_leader: None,
            message,
            is_in_doubt: false,
            exit,
            warnings: Vec::new(),
            hints: Vec::new(),
        }
    }
}

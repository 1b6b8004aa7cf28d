//! A finding: what is wrong, with which Leases, how badly, and what to do.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::checks::Check;
use crate::error::Hint;
use crate::facts::campaign::LoggedCause;
use crate::facts::case::Case;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;
use crate::output::phrases::some_of;

/// The worst comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr, Serialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// The runner sets it.
    pub check: &'static str,
    pub severity: Severity,
    pub leases: Vec<Key>,
    /// For a finding that is about a workload, and not about a Lease that exists.
    pub workload: Option<WorkloadId>,
    text: String,
    /// Whether the names of the Leases follow the text. They are added last, since some may be ignored.
    lists_leases: bool,
    /// A shorter message, for a page that shows the Lease's verdict too.
    pub beside_verdict: Option<String>,
    /// The best comes first.
    pub steps: Vec<Step>,
    pub cause: Option<LoggedCause>,
    /// The Leases for which it stands in for later checks.
    pub explains: Vec<Key>,
    pub group: Option<Group>,
}

/// Findings of one check and severity whose groups have the same name are shown as one.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: String,
    /// Speaks for all of them, before their names. With none, the first one's message does.
    pub text: Option<String>,
    /// In place of the first one's steps.
    pub steps: Option<Vec<Step>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub hint: Hint,
    pub kind: StepKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// It says why there is nothing to do.
    Nothing,
    /// It looks at something, or repairs something other than the holder.
    Advice,
    /// The step before it does nothing without it.
    SecondHalf,
    /// It frees the Lease of a holder that has stopped.
    Release,
    /// It stops the holder, or takes the Lease from it.
    Displace,
}

impl Finding {
    pub fn new(severity: Severity, text: impl Into<String>) -> Self {
        Self {
            check: "",
            severity,
            leases: Vec::new(),
            workload: None,
            text: text.into(),
            lists_leases: false,
            beside_verdict: None,
            steps: Vec::new(),
            cause: None,
            explains: Vec::new(),
            group: None,
        }
    }

    pub fn about(case: &Case, severity: Severity, text: impl Into<String>) -> Self {
        Self::new(severity, text).with_leases(vec![case.key.clone()])
    }

    /// The message is `text`, and then the names of the Leases.
    pub fn listing(leases: Vec<Key>, severity: Severity, text: impl Into<String>) -> Self {
        Self {
            lists_leases: true,
            ..Self::new(severity, text).with_leases(leases)
        }
    }

    pub fn with_leases(mut self, leases: Vec<Key>) -> Self {
        self.explains.clone_from(&leases);
        self.leases = leases;
        self
    }

    pub fn of_workload(mut self, workload: &WorkloadId) -> Self {
        self.workload = Some(workload.clone());
        self
    }

    pub fn explaining(mut self, leases: Vec<Key>) -> Self {
        self.explains = leases;
        self
    }

    pub fn step(self, step: impl Into<Step>) -> Self {
        self.steps([step.into()])
    }

    pub fn steps(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    pub fn because(mut self, cause: Option<LoggedCause>) -> Self {
        self.cause = cause;
        self
    }

    pub fn in_group(mut self, group: impl Into<Group>) -> Self {
        self.group = Some(group.into());
        self
    }

    pub fn is(&self, check: &Check) -> bool {
        self.check == check.name
    }

    pub fn message(&self) -> String {
        if self.lists_leases {
            format!("{}: {}", self.text, some_of(&self.leases))
        } else {
            self.text.clone()
        }
    }

    /// Makes this finding speak for others of its group, which are about these Leases.
    pub fn absorb(&mut self, leases: Vec<Key>) {
        let group = self.group.take().unwrap_or_default();
        if let Some(text) = group.text {
            self.text = text;
            self.lists_leases = true;
        } else if !self.lists_leases {
            self.text += &format!(". The same goes for {}", some_of(&leases));
        }
        if let Some(steps) = group.steps {
            self.steps = steps;
        }
        self.leases.extend(leases);
    }
}

impl Group {
    /// The Leases that one process holds in one namespace.
    pub fn of_holder(case: &Case) -> Self {
        format!("{} {:?}", case.key.namespace, case.process()).into()
    }
}

impl<T: Into<String>> From<T> for Group {
    fn from(name: T) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }
}

impl StepKind {
    pub fn step(self, hint: impl Into<Hint>) -> Step {
        Step {
            hint: hint.into(),
            kind: self,
        }
    }
}

impl<T: Into<Hint>> From<T> for Step {
    fn from(hint: T) -> Self {
        StepKind::Advice.step(hint)
    }
}

/// Replaces the steps that a protected Lease rules out with what its owner says to do.
pub fn allowed_for(judged: &Judged, mut steps: Vec<Step>) -> Vec<Step> {
    let is_ruled_out = |step: &Step| matches!(step.kind, StepKind::Release | StepKind::Displace);
    if let (Some(instead), Some(first)) = (judged.protection(), steps.iter().position(is_ruled_out))
    {
        steps.retain(|step| !is_ruled_out(step));
        steps.insert(first, format!("do not release it: {instead}").into());
    }
    steps
}

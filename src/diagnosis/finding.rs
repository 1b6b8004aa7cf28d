//! A finding: what is wrong, with which Leases, how badly, and what to do.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::diagnosis::problem::Problem;
use crate::diagnosis::remedy::Remedy;
use crate::history::cause::explanation::{Explanation, TroubleOutcome};
use crate::history::cause::kind::CauseKind;
use crate::model::record::Key;

/// Causes come before their effects, which is the order of findings that are equally severe.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    IntoStaticStr,
    Serialize,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    ApiSlow,
    Webhook,
    MissingLease,
    MassStall,
    CandidateForbidden,
    NoLeader,
    SharedIdentity,
    ZombieHolder,
    NotCampaigning,
    DeadHolder,
    ForeignHolder,
    Flapping,
    StuckLock,
    Heartbeat,
    ClockSkew,
    LegacyLock,
}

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
    pub severity: Severity,
    pub leases: Vec<Key>,
    pub problem: Problem,
    /// The best comes first.
    pub remedies: Vec<Remedy>,
    /// What a candidate's log says of it, if logs were read.
    pub cause: Option<Explanation>,
}

impl Finding {
    /// The cause in the logs, if a candidate is still running into it and it will not pass by itself.
    pub fn lasting_cause(&self) -> Option<&Explanation> {
        use CauseKind::*;
        self.cause.as_ref().filter(|explanation| {
            explanation.outcome == TroubleOutcome::Open
                && matches!(
                    explanation.cause.kind(),
                    Webhook | Policy | Forbidden | Credentials | Namespace
                )
        })
    }

    pub fn check(&self) -> Check {
        match self.problem {
            Problem::ApiSlow(_) => Check::ApiSlow,
            Problem::Webhook { .. } => Check::Webhook,
            Problem::NodesWithoutLease { .. }
            | Problem::TerminatingNamespace { .. }
            | Problem::NoLease { .. } => Check::MissingLease,
            Problem::MassStall { .. } => Check::MassStall,
            Problem::CandidateForbidden { .. } => Check::CandidateForbidden,
            Problem::NoLeader { .. } => Check::NoLeader,
            Problem::SharedIdentity { .. } => Check::SharedIdentity,
            Problem::ZombieHolder { .. } => Check::ZombieHolder,
            Problem::NotRenewing { .. } | Problem::LeftOverOnNode => Check::NotCampaigning,
            Problem::DeadHolder { .. } | Problem::LeftOver | Problem::ScaledToZero { .. } => {
                Check::DeadHolder
            }
            Problem::ForeignHolder { .. } => Check::ForeignHolder,
            Problem::Flapping(_) => Check::Flapping,
            Problem::StuckLock { .. } => Check::StuckLock,
            Problem::SilentHeartbeat { .. } | Problem::OrphanedHeartbeat { .. } => Check::Heartbeat,
            Problem::HolderClocks(_) | Problem::LocalClock { .. } => Check::ClockSkew,
            Problem::LegacyLock { .. } => Check::LegacyLock,
        }
    }
}

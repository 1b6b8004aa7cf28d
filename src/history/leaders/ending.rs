//! How a leadership ended, and how two accounts of one ending combine.

use serde::Serialize;

use crate::history::cause::explanation::Explanation;
use crate::history::cause::kind::{Cause, CauseKind};
use crate::model::pod::ContainerExit;
use crate::model::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
pub enum Ended {
    Released,
    Lost,
    Fenced,
    Deleted,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct LeadershipEnd {
    pub how: Ended,
    pub at: Time,
    /// It ended at some time before `at`, which is only when that showed.
    pub was_earlier: bool,
    pub reason: EndReason,
}

#[derive(Clone, Debug)]
pub enum EndReason {
    /// Someone released or fenced it.
    Release {
        user: String,
        reason: Option<String>,
        /// The holder had already stopped renewing.
        was_silent: bool,
    },
    /// Someone moved it, or tried to, with this plugin's `failover`.
    Failover {
        user: String,
        /// The sentence after the user's name, with the new leader, the method and the gap.
        details: String,
        reason: Option<String>,
    },
    DeletedBy(String),
    Logged(Box<Explanation>),
    /// An audit log has a request of the leader's that failed with this message.
    Refused(Cause, String),
    Exited(ContainerExit),
    /// It exited with code 0, as OpenShift's operators do when they lose.
    ExitedOnLoss,
    /// It stopped renewing, and this Node of its Pod is not Ready.
    NodeLost(String),
    /// The next leader took the Lease before it expired.
    TakenEarly,
    /// The holder cleared the Lease itself.
    GaveUp,
    /// It stopped renewing.
    Silent,
    /// Its writes stop in an audit log that does not record what they said.
    WritesStopped,
    NotRecorded,
}

impl EndReason {
    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Logged(explanation) => Some(&explanation.cause),
            Self::Refused(cause, _) => Some(cause),
            _ => None,
        }
    }

    /// Whether someone other than a candidate changed the Lease.
    fn is_outside_write(&self) -> bool {
        matches!(
            self,
            Self::Release { .. } | Self::Failover { .. } | Self::DeletedBy(_)
        )
    }

    /// Higher for an account that says more.
    fn worth(&self) -> u8 {
        match self {
            Self::NotRecorded => 0,
            Self::Silent | Self::WritesStopped | Self::ExitedOnLoss => 1,
            // A program may exit cleanly after a loss, so its log says more.
            Self::Exited(exit) if is_clean(exit) => 1,
            _ if self
                .cause()
                .is_some_and(|cause| cause.kind() == CauseKind::Unknown) =>
            {
                2
            }
            Self::GaveUp | Self::TakenEarly | Self::Exited(_) | Self::NodeLost(_) => 3,
            Self::Refused(..) => 4,
            Self::Logged(_) => 5,
            Self::Release { .. } | Self::DeletedBy(_) => 6,
            Self::Failover { .. } => 7,
        }
    }
}

impl LeadershipEnd {
    pub fn new(how: Ended, at: Time, reason: EndReason) -> Self {
        Self {
            how,
            at,
            was_earlier: false,
            reason,
        }
    }

    pub fn before(how: Ended, at: Time) -> Self {
        Self {
            was_earlier: true,
            ..Self::new(how, at, EndReason::NotRecorded)
        }
    }

    pub fn cause_kind(&self) -> CauseKind {
        if let Some(cause) = self.reason.cause() {
            return cause.kind();
        }
        match (&self.reason, self.how) {
            (
                EndReason::Release {
                    was_silent: true, ..
                },
                _,
            ) => CauseKind::Unknown,
            (EndReason::Release { .. } | EndReason::Failover { .. } | EndReason::TakenEarly, _)
            | (_, Ended::Fenced | Ended::Deleted) => CauseKind::Displaced,
            (EndReason::GaveUp, _) => CauseKind::Shutdown,
            (EndReason::Exited(exit), _) if is_clean(exit) => CauseKind::Shutdown,
            _ => CauseKind::Unknown,
        }
    }

    /// Adds a later account of the same ending.
    pub fn add(&mut self, later: Self) {
        // A leader goes on leading after its last renewal, until it logs the loss.
        let is_announced = matches!(
            (&self.reason, &later.reason),
            (EndReason::Silent, EndReason::Logged(_))
        );
        if is_announced || (self.was_earlier && !later.was_earlier) {
            (self.at, self.was_earlier) = (later.at, false);
        }
        let is_outside_write = later.reason.is_outside_write() || later.how == Ended::Fenced;
        let was_displaced = self.cause_kind() == CauseKind::Displaced;
        let is_failover = matches!(later.reason, EndReason::Failover { .. });
        let is_unexplained = self.cause_kind() == CauseKind::Unknown;
        match (self.how, later.how) {
            (Ended::Unknown, how) => self.how = how,
            // An evicted leader may log its shutdown as a loss.
            (Ended::Lost, how) if is_failover && self.cause_kind() == CauseKind::Shutdown => {
                self.how = how
            }
            // The leader's log calls it a loss, whoever took the Lease. A release is recorded after its fence.
            (Ended::Lost, Ended::Released) if is_outside_write && was_displaced => {
                self.how = Ended::Fenced
            }
            (Ended::Lost, how) if is_outside_write && (was_displaced || is_unexplained) => {
                self.how = how
            }
            // A release after a loss with a cause of its own did not end the leadership.
            (Ended::Lost, Ended::Released | Ended::Fenced | Ended::Deleted) => return,
            // What a leader logs after it was fenced or deleted is only the effect.
            (Ended::Fenced | Ended::Deleted, Ended::Lost | Ended::Unknown) => return,
            _ => {}
        }
        let was_silent = matches!(
            self.reason,
            EndReason::Silent
                | EndReason::Release {
                    was_silent: true,
                    ..
                }
        );
        let adds_detail = matches!(
            &later.reason,
            EndReason::Release {
                reason: Some(_),
                ..
            }
        );
        let (worth, known_worth) = (later.reason.worth(), self.reason.worth());
        if worth > known_worth || (worth == known_worth && adds_detail) {
            self.reason = later.reason;
            if let EndReason::Release {
                was_silent: known, ..
            } = &mut self.reason
            {
                *known |= was_silent;
            }
        }
    }
}

/// A program that ends on SIGTERM without handling it exits with 143.
pub fn is_clean(exit: &ContainerExit) -> bool {
    matches!(exit.exit_code, 0 | 143)
}

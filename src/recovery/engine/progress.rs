//! What the engine is doing, in words.

use std::time::Duration;

use crate::model::time::wait;
use crate::recovery::plan::Plan;
use crate::recovery::plan::words::leader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgressEvent {
    WaitBegan {
        length: Duration,
    },
    Waiting {
        left: Duration,
    },
    /// The holder renewed when it should have stopped, and will be fenced.
    HolderWoke,
    /// The holder's renewals are being timed.
    Measuring,
    FenceRaised {
        length: Duration,
    },
    Fencing {
        left: Duration,
    },
    /// The holder wrote over the fence, which is put up again.
    FenceOverwritten,
    HolderExited,
    /// The Pod has this long to exit, before a renewal gets it fenced.
    Evicted {
        limit: Duration,
    },
    AwaitingReplacement {
        limit: Duration,
    },
    AwaitingSuccessor {
        limit: Duration,
    },
    Ended,
}

pub enum ProgressText {
    /// A line that stays.
    Lasting(String),
    /// A line that the Lease's next one replaces.
    Passing(String),
    Cleared,
}

pub fn progress_text(plan: &Plan, event: ProgressEvent) -> ProgressText {
    let key = plan.key();
    let lasting = |text: &str| ProgressText::Lasting(format!("{key}: {text}"));
    let passing = |text: &str| ProgressText::Passing(format!("{key}: {text}"));
    match event {
        ProgressEvent::WaitBegan { length } => lasting(&format!(
            "watching for {}, to be sure that its holder has stopped",
            wait(length)
        )),
        ProgressEvent::Waiting { left } => {
            passing(&format!("no renewal so far, {} to go", wait(left)))
        }
        ProgressEvent::HolderWoke => lasting("its holder renewed it, so it is alive"),
        ProgressEvent::Measuring => passing("timing its holder's renewals"),
        ProgressEvent::FenceRaised { length } => lasting(&format!(
            "fenced for {}, while its holder stops",
            wait(length)
        )),
        ProgressEvent::Fencing { left } => passing(&format!("fenced, {} to go", wait(left))),
        ProgressEvent::FenceOverwritten => {
            lasting("its holder wrote over the fence; fencing again")
        }
        ProgressEvent::HolderExited => {
            lasting("its holder's container has exited, so the fence ends early")
        }
        ProgressEvent::Evicted { limit } if limit.is_zero() => lasting(&format!(
            "evicted {}; its exit cannot be seen, so the safety wait follows",
            leader(&plan.judged)
        )),
        ProgressEvent::Evicted { limit } => lasting(&format!(
            "evicted {}; waiting up to {} for it to exit",
            leader(&plan.judged),
            wait(limit)
        )),
        ProgressEvent::AwaitingReplacement { limit } => lasting(&format!(
            "it still leads; waiting up to {} for its replacement to start",
            wait(limit)
        )),
        ProgressEvent::AwaitingSuccessor { limit } if plan.hand_over().is_some() => {
            lasting(&format!("waiting up to {} for a new leader", wait(limit)))
        }
        ProgressEvent::AwaitingSuccessor { limit } => passing(&format!(
            "freed; waiting up to {} for a new holder",
            wait(limit)
        )),
        ProgressEvent::Ended => ProgressText::Cleared,
    }
}

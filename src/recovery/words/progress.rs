//! What the engine is doing, in words.

use crate::model::record::Key;
use crate::model::time::wait;
use crate::recovery::run::outcome::ProgressEvent;

pub enum ProgressText {
    /// A line that stays.
    Lasting(String),
    /// A line that the Lease's next one replaces.
    Passing(String),
    Cleared,
}

pub fn progress_text(key: &Key, event: ProgressEvent) -> ProgressText {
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
        ProgressEvent::AwaitingSuccessor { limit } => passing(&format!(
            "freed; waiting up to {} for a new holder",
            wait(limit)
        )),
        ProgressEvent::Ended => ProgressText::Cleared,
    }
}

//! What the fence tells its driver to do next, and how it ends.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    /// Put the fence in the holder's place.
    Raise,
    Renew,
    /// Make the last write.
    Finish,
    /// Put the old holder back.
    Restore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceStep {
    Do { action: Action, after: Duration },
    Stop(FenceEnd),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceEnd {
    Finished,
    /// The fence was emptied or taken before its time, as when the old holder shuts down.
    Yielded,
    /// A candidate took the Lease after the fence had gone unrenewed for a whole duration.
    Expired,
    /// It had another holder or duration, or was gone, before the fence was written.
    Changed,
    /// The default length would be over the limit. Nothing was written.
    TooLong,
    NotWritten,
    /// The first write got no answer and has not been seen, but could yet be applied.
    InDoubt,
    /// Requests failed for too long. The fence is, or may be, still in place.
    Abandoned,
    Deleted,
    HolderKeepsReturning,
    HolderIgnoresFence {
        restored: bool,
    },
}

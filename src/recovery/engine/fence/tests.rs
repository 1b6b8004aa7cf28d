use super::*;
use crate::model::examples::{NOW, lease};
use crate::model::time::seconds;
use crate::recovery::engine::fence::step::Action::*;
use crate::recovery::engine::observation::Observation::{Failed, Gone, Rejected};

const FENCE: &str = "kubectl-lease-fence_1";

/// Feeds a fence one observation at a time, each at a given second.
struct FenceDriver(Fence);

impl FenceDriver {
    fn new(duration: i64, length: Option<i64>) -> Self {
        Self(Fence::new(
            FENCE.into(),
            lease("old", duration as i32, 0),
            seconds(duration),
            length.map(seconds),
            seconds(0),
        ))
    }

    /// With a duration of 10 s, fenced at 0 for 12 s.
    fn fenced() -> Self {
        let mut run = Self::new(10, Some(12));
        assert_eq!(run.read(0, "old", 0), Ok(Raise));
        assert_eq!(run.wrote(0), Ok(Renew));
        run
    }

    fn see(&mut self, at: i64, observation: Observation) -> Result<Action, FenceEnd> {
        match self.0.next(
            observation,
            Timing {
                began: seconds(at),
                ended: seconds(at),
                time: NOW.plus(at),
            },
        ) {
            FenceStep::Do { action, .. } => Ok(action),
            FenceStep::Stop(end) => Err(end),
        }
    }

    fn read(&mut self, at: i64, holder: &str, renewed_at: i64) -> Result<Action, FenceEnd> {
        self.see(
            at,
            Observation::Read(lease(holder, self.0.duration.as_secs() as i32, -renewed_at)),
        )
    }

    fn wrote(&mut self, at: i64) -> Result<Action, FenceEnd> {
        self.see(at, Observation::Written(lease(FENCE, 10, -at)))
    }

    /// A write at `at` conflicts, and a read shows why.
    fn overtaken(&mut self, at: i64, holder: &str, renewed_at: i64) -> Result<Action, FenceEnd> {
        assert_eq!(self.see(at, Rejected), Ok(Read));
        self.read(at, holder, renewed_at)
    }
}

#[test]
fn it_lasts_two_durations_plus_the_renewal_interval_or_three() {
    for (duration, second_read, renewed_at, expected) in [
        (15, 2, 2, Ok(32)),
        (15, 4, 0, Ok(45)),
        (15, 2, -99, Ok(45)),
        (400, 2, 2, Ok(802)),
        (400, 30, 0, Err(FenceEnd::TooLong)),
    ] {
        let mut run = FenceDriver::new(duration, None);
        assert_eq!(run.read(0, "old", 0), Ok(Read));
        assert_eq!(
            run.read(second_read, "old", renewed_at)
                .map(|_| run.0.length().as_secs()),
            expected
        );
    }
}

#[test]
fn it_is_renewed_to_its_end_and_then_cleared() {
    let mut run = FenceDriver::fenced();
    assert_eq!(
        [6, 11, 12].map(|at| run.wrote(at)),
        [Ok(Renew), Ok(Renew), Ok(Finish)]
    );
    assert_eq!(run.wrote(12), Err(FenceEnd::Finished));
}

#[test]
fn a_gap_longer_than_the_duration_starts_the_countdown_again() {
    let mut run = FenceDriver::fenced();
    assert_eq!(
        [13, 20, 24, 25].map(|at| run.wrote(at)),
        [Ok(Renew), Ok(Renew), Ok(Renew), Ok(Finish)]
    );
}

#[test]
fn a_returning_holder_is_fenced_again_three_times() {
    let mut run = FenceDriver::fenced();
    for at in [5, 10, 15] {
        assert_eq!(run.overtaken(at, "old", at), Ok(Raise));
        assert_eq!(run.wrote(at + 1), Ok(Renew));
        assert_eq!(run.0.left(seconds(at + 1)), Some(seconds(12)));
    }
    assert_eq!(
        run.overtaken(20, "old", 20),
        Err(FenceEnd::HolderKeepsReturning)
    );
}

#[test]
fn it_ends_when_it_is_emptied_taken_or_deleted() {
    assert_eq!(
        FenceDriver::fenced().overtaken(2, "", 2),
        Err(FenceEnd::Yielded)
    );
    assert_eq!(
        FenceDriver::fenced().overtaken(2, "new", 2),
        Err(FenceEnd::Yielded)
    );
    assert_eq!(FenceDriver::fenced().see(2, Gone), Err(FenceEnd::Deleted));
    assert_eq!(
        FenceDriver::fenced().see(
            2,
            Observation::Read(Lease {
                uid: "other".into(),
                ..lease("old", 10, 0)
            })
        ),
        Err(FenceEnd::Deleted)
    );
}

#[test]
fn one_renewal_through_the_fence_starts_it_again_and_a_second_puts_the_holder_back() {
    let mut run = FenceDriver::fenced();
    assert_eq!(run.overtaken(3, FENCE, 2), Ok(Raise));
    assert_eq!(run.overtaken(3, FENCE, 2), Ok(Raise));
    assert_eq!(run.wrote(4), Ok(Renew));
    assert_eq!(run.0.left(seconds(4)), Some(seconds(12)));
    assert_eq!(run.overtaken(6, FENCE, 5), Ok(Restore));
    let restored = FenceEnd::HolderIgnoresFence { restored: true };
    assert_eq!(run.wrote(7), Err(restored));
}

#[test]
fn a_read_tells_what_became_of_the_first_write() {
    for (reply, holder, expected) in [
        (Failed, FENCE, Ok(Renew)),
        (Failed, "old", Ok(Read)),
        (Failed, "new", Err(FenceEnd::Changed)),
        (Rejected, "old", Err(FenceEnd::NotWritten)),
        (Rejected, "new", Err(FenceEnd::Changed)),
    ] {
        let mut run = FenceDriver::new(10, Some(12));
        assert_eq!(run.read(0, "old", 0), Ok(Raise));
        assert_eq!(run.see(1, reply), Ok(Read));
        assert_eq!(run.read(2, holder, 1), expected);
    }
    assert_eq!(
        FenceDriver::new(10, None).read(0, "new", 0),
        Err(FenceEnd::Changed)
    );
}

#[test]
fn a_lost_server_or_a_standing_denial_leaves_the_fence() {
    let mut run = FenceDriver::fenced();
    assert_eq!(
        [1, 10, 23].map(|at| run.see(at, Failed)),
        [Ok(Read), Ok(Read), Err(FenceEnd::Abandoned)]
    );
    let mut run = FenceDriver::fenced();
    assert_eq!(
        [1, 13, 23].map(|at| run.overtaken(at, FENCE, 0)),
        [Ok(Renew), Ok(Renew), Err(FenceEnd::Abandoned)]
    );
}

#[test]
fn an_unanswered_first_write_is_waited_for_and_then_left_in_doubt() {
    for (holder, expected) in [(FENCE, Ok(Renew)), ("old", Err(FenceEnd::InDoubt))] {
        let mut run = FenceDriver::new(10, Some(12));
        assert_eq!(
            [
                run.read(0, "old", 0),
                run.see(1, Failed),
                run.read(2, "old", 0)
            ],
            [Ok(Raise), Ok(Read), Ok(Read)]
        );
        assert_eq!(run.read(6, holder, 1), expected);
    }
}

#[test]
fn a_duration_that_the_user_has_not_seen_is_a_change() {
    assert_eq!(
        FenceDriver::new(10, None).see(0, Observation::Read(lease("old", 137, 0))),
        Err(FenceEnd::Changed)
    );
}

#[test]
fn a_last_write_that_was_rejected_did_not_finish_it() {
    let mut run = FenceDriver::fenced();
    assert_eq!([6, 12].map(|at| run.wrote(at)), [Ok(Renew), Ok(Finish)]);
    assert_eq!(run.overtaken(12, "new", 12), Err(FenceEnd::Yielded));
}

#[test]
fn a_lost_reply_to_the_last_write_does_not_fence_a_new_leader_with_the_same_identity() {
    let finishing = || {
        let mut run = FenceDriver::fenced();
        assert_eq!([6, 12].map(|at| run.wrote(at)), [Ok(Renew), Ok(Finish)]);
        assert_eq!(run.see(13, Failed), Ok(Read));
        run
    };
    assert_eq!(finishing().read(13, "old", 13), Err(FenceEnd::Finished));
    let mut late = finishing();
    assert_eq!(late.read(13, FENCE, 12), Ok(Renew));
    assert_eq!(late.overtaken(14, "old", 14), Err(FenceEnd::Finished));
}

#[test]
fn a_fence_that_is_taken_after_its_renewals_stopped_has_expired() {
    assert_eq!(
        FenceDriver::fenced().overtaken(11, "new", 11),
        Err(FenceEnd::Expired)
    );
}

#[test]
fn each_renewal_writes_the_time_that_is_left_but_never_less_than_one_duration() {
    let mut run = FenceDriver::new(10, Some(30));
    assert_eq!(run.read(0, "old", 0), Ok(Raise));
    assert_eq!(run.0.written_seconds(seconds(0)), 30);
    assert_eq!(run.wrote(0), Ok(Renew));
    let written = [5, 20, 29].map(|at| run.0.written_seconds(seconds(at)));
    assert_eq!(written, [25, 10, 10]);
}

#[test]
fn an_exit_ends_it_early_unless_the_holder_has_written_since() {
    let mut run = FenceDriver::fenced();
    run.0.end_early(seconds(2));
    assert_eq!([1, 2].map(|at| run.wrote(at)), [Ok(Renew), Ok(Finish)]);
    for holder in ["old", FENCE] {
        let mut run = FenceDriver::fenced();
        run.0.end_early(seconds(2));
        assert_eq!(run.overtaken(2, holder, 1), Ok(Raise));
        run.0.end_early(seconds(2));
        assert_eq!([3, 4].map(|at| run.wrote(at)), [Ok(Renew), Ok(Renew)]);
    }
}

#[test]
fn its_times_are_as_far_ahead_as_the_holders() {
    for (ahead, lead) in [(-60, 0), (1, 0), (60, 60), (1_000_000, 0)] {
        let mut run = FenceDriver::new(10, Some(12));
        assert_eq!(run.read(0, "old", ahead), Ok(Raise));
        assert_eq!(run.0.clock_lead(), seconds(lead));
    }
}

#[test]
fn a_fixed_identity_that_keeps_overtaking_the_first_write_is_fenced_with_no_early_end() {
    let mut run = FenceDriver::new(10, Some(12));
    assert_eq!(run.read(0, "old", 0), Ok(Raise));
    for at in 1..=3 {
        assert!(run.0.pins_version());
        assert_eq!(run.see(at, Rejected), Ok(Read));
        let renewed = Lease {
            resource_version: format!("renewed at {at}"),
            ..lease("old", 10, -at)
        };
        assert_eq!(run.see(at, Observation::Read(renewed)), Ok(Raise));
    }
    assert!(!run.0.pins_version());
    assert_eq!(run.wrote(4), Ok(Renew));
    assert!(!run.0.end_early(seconds(4)));
}

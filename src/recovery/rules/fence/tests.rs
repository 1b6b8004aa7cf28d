use super::*;
use crate::lease::examples::{NOW, lease};
use crate::lease::time::seconds;
use crate::recovery::rules::fence::Action::*;
use crate::recovery::rules::fence::Observation::{Failed, Gone, Rejected};

const FENCE: &str = "kubectl-lease-fence_1";

/// Feeds a fence one observation at a time, each at a given second.
struct Run(Fence);

impl Run {
    fn new(duration: i64, length: Option<i64>) -> Self {
        Self(Fence::new(
            FENCE.into(),
            lease("old", duration as i32, 0),
            seconds(duration),
            length.map(seconds),
            seconds(0),
        ))
    }

    /// With a term of 10 s, fenced at 0 for 12 s.
    fn fenced() -> Self {
        let mut run = Self::new(10, Some(12));
        assert_eq!(run.read(0, "old", 0), Ok(Seize));
        assert_eq!(run.wrote(0), Ok(Renew));
        run
    }

    fn see(&mut self, at: i64, observation: Observation) -> Result<Action, End> {
        match self.0.next(
            observation,
            Timing {
                began: seconds(at),
                ended: seconds(at),
                server_time: NOW.plus(at),
            },
        ) {
            Step::Do { action, .. } => Ok(action),
            Step::Stop(end) => Err(end),
        }
    }

    fn read(&mut self, at: i64, holder: &str, renewed_at: i64) -> Result<Action, End> {
        self.see(
            at,
            Observation::Read(lease(holder, self.0.duration.as_secs() as i32, -renewed_at)),
        )
    }

    fn wrote(&mut self, at: i64) -> Result<Action, End> {
        self.see(at, Observation::Written(lease(FENCE, 10, -at)))
    }

    /// A write at `at` conflicts, and a read shows why.
    fn overtaken(&mut self, at: i64, holder: &str, renewed_at: i64) -> Result<Action, End> {
        assert_eq!(self.see(at, Rejected("conflict".into())), Ok(Read));
        self.read(at, holder, renewed_at)
    }
}

#[test]
fn it_lasts_the_term_plus_the_renewal_interval_or_two_terms() {
    for (duration, second_read, renewed_at, expected) in [
        (15, 2, 2, Ok(17)),
        (15, 4, 0, Ok(30)),
        (15, 2, -99, Ok(30)),
        (400, 2, 2, Ok(402)),
        (400, 30, 0, Err(End::TooLong)),
    ] {
        let mut run = Run::new(duration, None);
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
    let mut run = Run::fenced();
    assert_eq!(
        [6, 11, 12].map(|at| run.wrote(at)),
        [Ok(Renew), Ok(Renew), Ok(Finish)]
    );
    assert_eq!(run.wrote(12), Err(End::Finished));
}

#[test]
fn a_gap_longer_than_the_term_starts_the_countdown_again() {
    let mut run = Run::fenced();
    assert_eq!(
        [13, 20, 24, 25].map(|at| run.wrote(at)),
        [Ok(Renew), Ok(Renew), Ok(Renew), Ok(Finish)]
    );
}

#[test]
fn a_returning_holder_is_fenced_again_three_times() {
    let mut run = Run::fenced();
    for at in [5, 10, 15] {
        assert_eq!(run.overtaken(at, "old", at), Ok(Seize));
        assert_eq!(run.wrote(at + 1), Ok(Renew));
        assert_eq!(run.0.left(seconds(at + 1)), Some(seconds(12)));
    }
    assert_eq!(run.overtaken(20, "old", 20), Err(End::HolderKeepsReturning));
}

#[test]
fn it_ends_when_it_is_emptied_taken_or_deleted() {
    assert_eq!(Run::fenced().overtaken(2, "", 2), Err(End::Yielded));
    assert_eq!(Run::fenced().overtaken(2, "new", 2), Err(End::Yielded));
    assert_eq!(Run::fenced().see(2, Gone), Err(End::Deleted));
    assert_eq!(
        Run::fenced().see(
            2,
            Observation::Read(Lease {
                uid: "other".into(),
                ..lease("old", 10, 0)
            })
        ),
        Err(End::Deleted)
    );
}

#[test]
fn a_writer_that_ignores_holders_gets_its_holder_back() {
    let mut run = Run::fenced();
    assert_eq!(run.overtaken(3, FENCE, 2), Ok(Restore));
    assert_eq!(run.wrote(4), Err(End::HolderIgnored { restored: true }));
}

#[test]
fn a_read_tells_what_became_of_the_first_write() {
    for (reply, holder, expected) in [
        (Failed("lost".into()), FENCE, Ok(Renew)),
        (Failed("lost".into()), "old", Ok(Read)),
        (Failed("lost".into()), "new", Err(End::Changed)),
        (
            Rejected("denied".into()),
            "old",
            Err(End::NotWritten("denied".into())),
        ),
        (Rejected("test failed".into()), "new", Err(End::Changed)),
    ] {
        let mut run = Run::new(10, Some(12));
        assert_eq!(run.read(0, "old", 0), Ok(Seize));
        assert_eq!(run.see(1, reply), Ok(Read));
        assert_eq!(run.read(2, holder, 1), expected);
    }
    assert_eq!(Run::new(10, None).read(0, "new", 0), Err(End::Changed));
}

#[test]
fn a_lost_server_or_a_standing_denial_leaves_the_fence() {
    let mut run = Run::fenced();
    assert_eq!(
        [1, 10, 23].map(|at| run.see(at, Failed("down".into()))),
        [Ok(Read), Ok(Read), Err(End::Abandoned("down".into()))]
    );
    let mut run = Run::fenced();
    assert_eq!(
        [1, 13, 23].map(|at| run.overtaken(at, FENCE, 0)),
        [Ok(Renew), Ok(Renew), Err(End::Abandoned("conflict".into()))]
    );
}

#[test]
fn an_unanswered_first_write_is_waited_for_and_then_left_in_doubt() {
    for (holder, expected) in [(FENCE, Ok(Renew)), ("old", Err(End::InDoubt("504".into())))] {
        let mut run = Run::new(10, Some(12));
        assert_eq!(
            [
                run.read(0, "old", 0),
                run.see(1, Failed("504".into())),
                run.read(2, "old", 0)
            ],
            [Ok(Seize), Ok(Read), Ok(Read)]
        );
        assert_eq!(run.read(6, holder, 1), expected);
    }
}

#[test]
fn a_term_that_the_user_has_not_seen_is_a_change() {
    assert_eq!(
        Run::new(10, None).see(0, Observation::Read(lease("old", 137, 0))),
        Err(End::Changed)
    );
}

#[test]
fn a_last_write_that_was_rejected_did_not_finish_it() {
    let mut run = Run::fenced();
    assert_eq!([6, 12].map(|at| run.wrote(at)), [Ok(Renew), Ok(Finish)]);
    assert_eq!(run.overtaken(12, "new", 12), Err(End::Yielded));
}

//! The strip chart: a cell a second, each as high as the gap between renewals that it lies in.

use crate::model::tracker::{Seconds, Tracked, Tracker};
use crate::model::verdict::State;

pub const WIDEST: usize = 240;
pub const LEGEND: &str = "▁ on time  ▃▅▇ late  █ expired  ? not seen";

/// Every row ends at the same whole second, so that a stall is a stripe down all of them.
pub fn strip(tracker: &Tracker, tracked: &Tracked, now: Seconds, width: usize) -> String {
    let verdict = &tracked.last_seen().verdict;
    if verdict.renewal.is_none() {
        return String::new();
    }
    let duration = verdict.duration.unwrap_or_default() as Seconds;
    let usual = tracked.usual_gap().unwrap_or(duration / 3.0);
    let cell = |seconds_ago: usize| {
        let instant = now.floor() - seconds_ago as Seconds;
        match tracked.gap_around(instant, now) {
            _ if tracker.was_blind(instant) => '?',
            // The holder may have renewed while nothing could be seen.
            Some(_)
                if !tracker.is_connected()
                    && instant >= tracked.renewed()
                    && verdict.state != State::Stale =>
            {
                '?'
            }
            Some(gap) => bar(gap, usual, duration),
            None => ' ',
        }
    };
    (0..width).rev().map(cell).collect()
}

fn bar(gap: Seconds, usual: Seconds, duration: Seconds) -> char {
    match gap / duration {
        1.0.. => '█',
        _ if !Tracked::is_delay(gap, usual) => '▁',
        0.75.. => '▇',
        0.5.. => '▅',
        _ => '▃',
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{judged, lease};

    #[test]
    fn a_late_renewal_stands_out_and_an_outage_is_not_drawn_as_a_gap() {
        let mut tracker = Tracker::new(WIDEST);
        tracker.list(vec![judged(lease("a", 10, 0))], 0.0, 0.0);
        for at in [1, 2, 3, 9, 10, 11] {
            tracker.change(judged(lease("a", 10, -at)), at as f64);
        }
        let drawn =
            |tracker: &Tracker, now| strip(tracker, tracker.leases().next().unwrap(), now, 14);
        assert_eq!(drawn(&tracker, 11.5), "  ▁▁▁▅▅▅▅▅▅▁▁▁");
        tracker.disconnect("lost".into(), 20.0);
        assert_eq!(drawn(&tracker, 22.0), "▁▁????????????");
    }
}

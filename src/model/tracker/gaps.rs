//! The times between one Lease's renewals.

use std::collections::VecDeque;

use crate::model::time::Seconds;

/// The usual gap is the median of this many, so that a few slow renewals do not move it.
const GAPS_IN_USUAL: usize = 9;

#[derive(Default)]
pub struct Gaps {
    /// When each gap ended, and its length.
    recent: VecDeque<(Seconds, Seconds)>,
    /// The lengths of the last gaps that lay between two renewals by one holder.
    intervals: VecDeque<Seconds>,
}

impl Gaps {
    /// Keeps the last `history` gaps.
    pub fn add(&mut self, end: Seconds, length: Seconds, history: usize) {
        if self.recent.len() >= history.max(GAPS_IN_USUAL) {
            self.recent.pop_front();
        }
        self.recent.push_back((end, length));
    }

    /// Counts a gap towards the usual one.
    pub fn add_interval(&mut self, length: Seconds) {
        if self.intervals.len() == GAPS_IN_USUAL {
            self.intervals.pop_front();
        }
        self.intervals.push_back(length);
    }

    pub fn recent(&self) -> impl Iterator<Item = (Seconds, Seconds)> {
        self.recent.iter().copied()
    }

    pub fn usual(&self) -> Option<Seconds> {
        if self.intervals.len() < 2 {
            return None;
        }
        let mut sorted = Vec::from(self.intervals.clone());
        sorted.sort_by(Seconds::total_cmp);
        Some(sorted[sorted.len() / 2])
    }

    /// The length of the finished gap in which `instant` lies.
    pub fn around(&self, instant: Seconds) -> Option<Seconds> {
        let first_later = self.recent.partition_point(|(end, _)| *end <= instant);
        let (end, length) = self.recent.get(first_later)?;
        (instant >= end - length).then_some(*length)
    }
}

//! One Lease's writes, kept as runs of writes alike, and what those show of its leaders.

use crate::history::audit::request::{AuditRequest, Effect, Requester, Tool};
use crate::history::cause::errors::cause_of;
use crate::history::cause::kind::Cause;
use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{EndReason, Ended, LeadershipEnd};
use crate::history::leaders::sighting::{LeaseSightings, Period, Seen, uncovered};
use crate::model::record::FENCE_PREFIX;
use crate::model::time::Time;

/// A pause of over this many seconds and three renewal intervals ends a run. Another server's log may show a
/// different holder during it.
const SHORTEST_PAUSE: i64 = 5;
/// A leader's failed requests within this many seconds of its last renewal explain its loss.
const LONGEST_DEADLINE: i64 = 120;
/// A last leader that wrote nothing in the log's last so many seconds, and two durations, had stopped.
const SHORTEST_SILENCE: i64 = 60;
/// A holder takes its `acquireTime` at most this many seconds before the server receives its write.
const SLOWEST_ACQUISITION: i64 = 15;

#[derive(Clone, Debug)]
struct WriteRun {
    requester: Requester,
    effect: Effect,
    first: Time,
    last: Time,
    writes: u64,
    /// Seconds between its writes.
    interval: i64,
    creates: bool,
}

/// A client's failed requests with one cause.
#[derive(Debug)]
struct FailureRun {
    requester: Requester,
    /// The holder that they would have written.
    holder: Option<String>,
    cause: Cause,
    message: String,
    first: Time,
    last: Time,
}

#[derive(Debug, Default)]
pub struct LeaseWrites {
    runs: Vec<WriteRun>,
    failures: Vec<FailureRun>,
    /// Goes up whenever the last run gets another requester or effect.
    pub generation: usize,
}

impl LeaseWrites {
    pub fn add(&mut self, request: AuditRequest) {
        let AuditRequest {
            requester,
            effect,
            time,
            creates,
            ..
        } = request;
        match (&effect, self.runs.last_mut()) {
            (Effect::None, _) => {}
            (Effect::Failed { message, holder }, _) => {
                self.add_failure(requester, holder, message, time)
            }
            (_, Some(last)) if last.requester == requester && last.effect == effect => {
                last.creates |= creates;
                self.repeat(time)
            }
            _ => {
                self.generation += 1;
                self.runs.push(WriteRun {
                    requester,
                    effect,
                    first: time,
                    last: time,
                    writes: 1,
                    interval: 2,
                    creates,
                });
            }
        }
    }

    /// Adds a write like the last one. An export may go backwards in time.
    pub fn repeat(&mut self, time: Time) {
        let Some(run) = self.runs.last_mut() else {
            return;
        };
        let pause = time
            .seconds_since(run.last)
            .max(run.first.seconds_since(time));
        let longest = (3 * run.interval).max(SHORTEST_PAUSE);
        if pause > longest {
            let next = WriteRun {
                first: time,
                last: time,
                writes: 1,
                interval: longest,
                ..run.clone()
            };
            return self.runs.push(next);
        }
        (run.first, run.last) = (run.first.min(time), run.last.max(time));
        // The estimate falls slowly, or a requester whose pauses vary would start many runs.
        run.interval = pause.max(run.interval - i64::from(run.writes % 16 == 0));
        run.writes += 1;
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.runs.len() + self.failures.len()
    }

    fn add_failure(
        &mut self,
        requester: Requester,
        holder: &Option<String>,
        message: &str,
        time: Time,
    ) {
        const OPEN_FAILURES: usize = 16;
        let cause = cause_of(message);
        let mut recent = self.failures.iter_mut().rev().take(OPEN_FAILURES);
        let alike = recent.find(|run| {
            let pause = time
                .seconds_since(run.last)
                .max(run.first.seconds_since(time));
            (&run.requester, &run.holder, &run.cause) == (&requester, holder, &cause)
                && pause <= LONGEST_DEADLINE
        });
        match alike {
            Some(run) => (run.first, run.last) = (run.first.min(time), run.last.max(time)),
            None => self.failures.push(FailureRun {
                requester,
                holder: holder.clone(),
                cause,
                message: message.to_owned(),
                first: time,
                last: time,
            }),
        }
    }

    pub fn has_writes(&self) -> bool {
        !self.runs.is_empty()
    }

    /// `files` are the times that the logs cover.
    pub fn add_to(mut self, seen: &mut LeaseSightings, files: &[Period]) {
        let Some(whole) = Period::around(files) else {
            return;
        };
        let runs = tidied(std::mem::take(&mut self.runs));
        let mut missing = uncovered(whole, files.to_vec(), SHORTEST_SILENCE);
        missing.extend(
            runs.windows(2)
                .filter_map(|pair| pair[1].missed_since(&pair[0])),
        );
        seen.watched.extend(uncovered(whole, missing.clone(), 0));
        let is_missed = |from, to| missing.iter().any(|gap| gap.from < to && gap.to > from);
        for (index, run) in runs.iter().enumerate() {
            let Some(who) = run.leader() else {
                continue;
            };
            let previous = index.checked_sub(1).map(|previous| runs[previous].last);
            // The holder's own clock is used only for what the logs do not show.
            match (run.acquired(), previous) {
                (_, Some(previous)) if !is_missed(previous, run.first) => {
                    seen.add(run.first, &who, Seen::Acquired)
                }
                (Some(acquired), _) if previous < Some(acquired) => {
                    seen.add(acquired.min(run.first), &who, Seen::Acquired)
                }
                _ => seen.add(run.first, &who, Seen::Holding),
            }
            seen.add(run.last, &who, Seen::Holding);
            let next = runs.get(index + 1);
            let expiry = run.last.plus(run.duration().unwrap_or(SHORTEST_SILENCE));
            let until = next.map_or(whole.to, |next| next.first);
            if is_missed(run.last, until.min(expiry)) {
                continue;
            }
            if let Some(ending) = self.ending(run, next, whole.to) {
                // It is put at the last renewal, so that it comes before whatever the next run shows.
                seen.add(run.last, &who, Seen::Ended(ending));
            }
        }
        seen.interruptions.extend(missing);
    }

    fn ending(&self, run: &WriteRun, next: Option<&WriteRun>, end: Time) -> Option<LeadershipEnd> {
        let until = next.map_or(end, |next| next.first);
        let silence = until.seconds_since(run.last);
        let duration = run.duration();
        let has_expired = duration.is_some_and(|duration| silence >= duration);
        let is_hidden = matches!(run.effect, Effect::Hidden { .. });
        let failure = self.failure(run, until);
        let stopped = || match &failure {
            Some(reason) => LeadershipEnd::new(Ended::Lost, run.last, reason.clone()),
            None if is_hidden => {
                LeadershipEnd::new(Ended::Unknown, run.last, EndReason::WritesStopped)
            }
            None if has_expired => LeadershipEnd::new(Ended::Lost, run.last, EndReason::Silent),
            None if duration.is_none() => {
                LeadershipEnd::new(Ended::Unknown, until, EndReason::NotRecorded)
            }
            None => LeadershipEnd::new(Ended::Lost, until, EndReason::TakenEarly),
        };
        let Some(next) = next else {
            let longest = duration.map_or(3 * run.interval, |duration| 2 * duration);
            let is_renewed = duration.is_some() || (is_hidden && run.writes > 2);
            return (is_renewed && silence > longest.max(SHORTEST_SILENCE)).then(stopped);
        };
        let was_silent =
            has_expired || (is_hidden && silence > (3 * run.interval).max(SHORTEST_SILENCE));
        if next.leader().is_some() || (was_silent && failure.is_some()) {
            return Some(stopped());
        }
        let user = next.requester.client.user.clone();
        let release = EndReason::Release {
            user: user.clone(),
            reason: None,
            was_silent,
        };
        let (how, reason) = match &next.effect {
            Effect::Deleted => (Ended::Deleted, EndReason::DeletedBy(user)),
            Effect::Cleared if next.requester == run.requester && failure.is_some() => {
                return Some(stopped());
            }
            Effect::Cleared if next.requester == run.requester => {
                (Ended::Released, EndReason::GaveUp)
            }
            Effect::Held { .. } => (Ended::Fenced, release),
            // A fence is written again and again, and a plain release once.
            Effect::Hidden { .. } if next.writes > 1 => (Ended::Fenced, release),
            _ => (Ended::Released, release),
        };
        Some(LeadershipEnd::new(
            how,
            if was_silent { run.last } else { until },
            reason,
        ))
    }

    /// The leader's most telling failure between its last renewal and `until`.
    fn failure(&self, run: &WriteRun, until: Time) -> Option<EndReason> {
        let until = until.min(run.last.plus(LONGEST_DEADLINE));
        // Replicas may share an account and an address, so a write that names another holder is a standby's.
        let is_own = |failure: &FailureRun| match (&failure.holder, &run.effect) {
            (Some(holder), Effect::Held { identity, .. }) => holder == identity,
            _ => failure.requester == run.requester,
        };
        let own = self
            .failures
            .iter()
            .filter(|failure| is_own(failure) && failure.last > run.last && failure.first < until);
        let worst = own.min_by_key(|failure| &failure.cause)?;
        Some(EndReason::Refused(
            worst.cause.clone(),
            worst.message.clone(),
        ))
    }
}

impl WriteRun {
    /// `None` for a run that makes nobody the leader.
    fn leader(&self) -> Option<Actor> {
        let is_elector = self.requester.tool == Tool::Other;
        let identity = match &self.effect {
            Effect::Held { identity, .. } if !identity.starts_with(FENCE_PREFIX) => {
                Some(identity.clone())
            }
            Effect::Hidden { .. } if is_elector => None,
            _ => return None,
        };
        Some(Actor {
            identity,
            pod: self.requester.pod.clone().filter(|_| is_elector),
            client: Some(self.requester.client.clone()).filter(|_| is_elector),
            ..Actor::default()
        })
    }

    fn acquired(&self) -> Option<Time> {
        match self.effect {
            Effect::Held { acquired, .. } => acquired,
            _ => None,
        }
    }

    /// The time since `previous`, if the logs lack the write with which this holder acquired the Lease.
    fn missed_since(&self, previous: &Self) -> Option<Period> {
        let acquired = self.acquired()?;
        let is_missed =
            acquired > previous.last && self.first.seconds_since(acquired) > SLOWEST_ACQUISITION;
        is_missed.then_some(Period {
            from: previous.last,
            to: self.first,
        })
    }

    fn duration(&self) -> Option<i64> {
        match self.effect {
            Effect::Held { duration, .. } => duration,
            _ => None,
        }
    }

    /// Whether `next` goes on with the same leadership, or the same fence.
    fn is_continued_by(&self, next: &Self) -> bool {
        match (&self.effect, &next.effect) {
            (Effect::Held { identity, .. }, Effect::Held { identity: same, .. }) => {
                identity == same
            }
            (Effect::Held { .. } | Effect::Hidden { .. }, Effect::Hidden { .. })
            | (Effect::Hidden { .. }, Effect::Held { .. }) => self.requester == next.requester,
            _ => false,
        }
    }

    /// At Metadata level, a delete shows that it was a dry run only by a Lease that is still there.
    fn was_dry_run_before(&self, next: &Self) -> bool {
        self.effect == Effect::Deleted
            && matches!(next.effect, Effect::Hidden { .. })
            && !next.creates
    }

    /// A label or an annotation looks like any other write at Metadata level.
    fn may_be_an_edit(&self) -> bool {
        match self.effect {
            Effect::Hidden { is_patch } => {
                self.requester.tool == Tool::Kubectl || (is_patch && self.writes == 1)
            }
            _ => false,
        }
    }
}

/// In the order of time, with each leadership as one run, and without the edits of others during it.
fn tidied(mut runs: Vec<WriteRun>) -> Vec<WriteRun> {
    runs.sort_by_key(|run| run.first);
    let mut tidy: Vec<WriteRun> = Vec::new();
    for run in runs {
        if let [.., before, edit] = &tidy[..]
            && (edit.may_be_an_edit() || edit.was_dry_run_before(&run))
            && before.is_continued_by(&run)
        {
            tidy.pop();
        }
        match tidy.last_mut() {
            Some(last) if last.is_continued_by(&run) => {
                last.last = last.last.max(run.last);
                last.writes += run.writes;
                // A failover writes its target's name, and the target then renews it.
                last.requester = run.requester;
                if matches!(last.effect, Effect::Hidden { .. }) {
                    last.effect = run.effect;
                }
            }
            _ => tidy.push(run),
        }
    }
    // The plugin's single write, where no renewal follows it, is a release.
    tidy.retain(|run| !run.may_be_an_edit() || run.requester.tool == Tool::ThisPlugin);
    tidy
}

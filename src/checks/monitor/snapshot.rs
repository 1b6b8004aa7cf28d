//! What is known of one cluster at one moment.

use std::collections::BTreeSet;

use crate::checks::risks::assessment::{Assessment, Forecast};
use crate::checks::runner::Diagnosis;
use crate::cluster::observer::Observer;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::systems::system::Type;
use crate::model::verdict::State;
use crate::output::metrics::{ElectionSample, Findings, LeaseSample, Snapshot};

impl Snapshot {
    /// While the view is not current, every Lease is Unknown and has no age.
    pub fn of(
        observer: &Observer,
        is_current: bool,
        holder_changes: impl Fn(&Judged) -> u64,
    ) -> Self {
        let mut snapshot = Self {
            is_current,
            ..Self::default()
        };
        let now = observer.now();
        for tracked in observer.tracker.leases() {
            let judged = observer.tracker.view(tracked, now);
            let state = if is_current {
                judged.verdict.state
            } else {
                State::Unknown
            };
            let is_heartbeat = judged.verdict.kind == Type::Heartbeat;
            if is_heartbeat {
                *snapshot.heartbeats.entry(state).or_default() += 1;
                // An outage makes them all Unknown, and must not add a series for each Node.
                if matches!(state, State::Held | State::Unknown) {
                    continue;
                }
            }
            snapshot.leases.push(LeaseSample {
                kind: judged.verdict.kind,
                state,
                renewal_age: judged.verdict.age().filter(|_| is_current),
                holder_changes: (!is_heartbeat).then(|| holder_changes(&judged)),
                key: judged.lease.key.clone(),
            });
        }
        snapshot
    }
}

impl Findings {
    pub fn of(diagnosis: &Diagnosis, forecast: &Forecast) -> Self {
        let mut found = BTreeSet::new();
        for finding in &diagnosis.findings {
            if finding.leases.is_empty() {
                found.insert((finding.check, finding.severity.into(), None));
            }
            for key in &finding.leases {
                found.insert((finding.check, finding.severity.into(), Some(key.clone())));
            }
        }
        let sample = |election: &Assessment| {
            let source = election.reading.certainty().into();
            let timings = election.reading.predictable();
            ElectionSample {
                key: election.key.clone(),
                survives: timings.map(|it| (it.survives().as_secs(), source)),
                standbys: election.standbys,
            }
        };
        Self {
            found,
            elections: forecast.elections.iter().map(sample).collect(),
            skipped: diagnosis.skipped.iter().map(|it| it.check).collect(),
        }
    }

    pub fn forget(&mut self, lease: &Key) {
        self.found.retain(|(_, _, key)| key.as_ref() != Some(lease));
        self.elections.retain(|election| election.key != *lease);
    }
}

//! Works out an election's timings, and keeps for each how it is known.

use std::time::Duration;

use crate::model::judged::Judged;
use crate::model::time::seconds;
use crate::model::timings::settings::{Setting, Settings};
use crate::model::timings::system::SystemTimings;
use crate::model::timings::{LONGEST, Timing, Timings, container, library};

/// client-go's and controller-runtime's defaults.
const USUAL: Timings = usual(15, 10, 2);
/// Programs copy these from Kubernetes, Flux and OpenShift, so the duration is a hint of the other two.
const COMMON: [Timings; 4] = [
    USUAL,
    usual(35, 30, 5),
    usual(137, 107, 26),
    usual(270, 240, 60),
];

const fn usual(duration: u64, deadline: u64, retry: u64) -> Timings {
    Timings {
        duration: Duration::from_secs(duration),
        deadline: Duration::from_secs(deadline),
        retry: Duration::from_secs(retry),
    }
}

/// The least certain comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Certainty {
    Read,
    Observed,
    Assumed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// The flag, variable or key of this name.
    Setting(String),
    /// The known system's default, which nothing overrides.
    Default,
    /// The known system keeps it in proportion to its one setting.
    Proportion,
    Lease,
    Renewals,
    /// It is assumed, because the setting of this name has no value that could be read.
    Unreadable(String),
    Assumed,
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub timings: Timings,
    bases: [Basis; 3],
    /// The library that it elects with, if client-go's rules do not apply.
    pub library: Option<&'static str>,
    /// Its settings were left aside, because the Lease's duration is not what they would give.
    pub settings_disagree: bool,
}

impl Basis {
    pub fn certainty(&self) -> Certainty {
        match self {
            Self::Setting(_) | Self::Default | Self::Proportion => Certainty::Read,
            Self::Lease | Self::Renewals => Certainty::Observed,
            Self::Unreadable(_) | Self::Assumed => Certainty::Assumed,
        }
    }
}

impl Reading {
    /// `settings` are those of the container that elects, or of the system's ConfigMap.
    /// `interval` is the time between two renewals, if that was seen.
    pub fn of(judged: &Judged, settings: Option<&Settings>, interval: Option<Duration>) -> Self {
        let system = system_timings(judged);
        let written = written_duration(judged);
        let found = settings.map_or([None; 3], |it| it.of_election(system, written));
        let agreeing = settings.filter(|_| container::agree(found, written));
        let setting = |timing: Timing| agreeing.and(found[timing as usize]);
        let defaults = system.and_then(|it| defaults(it, written, &setting));
        let defaults_hold = system.is_some_and(|it| it.is_all_in(agreeing));
        let scaled_by = system
            .and_then(SystemTimings::only_setting)
            .and_then(setting);

        let read = |timing| {
            if let Some(setting) = setting(timing) {
                return Some((setting.value()?, Basis::Setting(setting.name.clone())));
            }
            let basis = match scaled_by {
                Some(setting) => setting.value().map(|_| Basis::Proportion)?,
                None if defaults_hold => Basis::Default,
                None => return None,
            };
            Some((defaults?.get(timing), basis))
        };
        let guess = defaults.unwrap_or_else(|| guess(written));
        let known = Timing::ALL.map(|timing| {
            let observed = match timing {
                Timing::LeaseDuration => written.map(|it| (it, Basis::Lease)),
                Timing::RenewDeadline => None,
                Timing::RetryPeriod => interval.map(|it| (retry_period(it), Basis::Renewals)),
            };
            let unreadable = setting(timing).map(|it| Basis::Unreadable(it.name.clone()));
            let assumed = (guess.get(timing), unreadable.unwrap_or(Basis::Assumed));
            read(timing).or(observed).unwrap_or(assumed)
        });
        let [duration, deadline, retry] = known.each_ref().map(|(value, _)| *value);
        let library = match system {
            Some(system) if system.library.is_some() => system.library.as_deref(),
            Some(system) if system.set_in.is_none() => None,
            _ => library::other_than_client_go(&judged.lease),
        };
        Self {
            timings: Timings {
                duration,
                deadline,
                retry,
            },
            bases: known.map(|(_, basis)| basis),
            library,
            settings_disagree: settings.is_some() && agreeing.is_none(),
        }
    }

    pub fn basis(&self, timing: Timing) -> &Basis {
        &self.bases[timing as usize]
    }

    /// The certainty of a number that follows from these timings.
    pub fn certainty_of(&self, timings: &[Timing]) -> Certainty {
        let each = timings.iter().map(|it| self.basis(*it).certainty());
        each.max().unwrap_or(Certainty::Read)
    }

    /// The certainty of which outages the leader survives.
    pub fn certainty(&self) -> Certainty {
        self.certainty_of(&[Timing::RenewDeadline, Timing::RetryPeriod])
    }

    /// The timings, if client-go's rules apply to them.
    pub fn predictable(&self) -> Option<Timings> {
        self.library.is_none().then_some(self.timings)
    }
}

pub fn system_timings(judged: &Judged) -> Option<&'static SystemTimings> {
    judged.verdict.system?.timings.as_ref()
}

/// A release and a fence write durations of their own, so only a real holder's counts.
pub fn written_duration(judged: &Judged) -> Option<Duration> {
    judged.lease.real_holder()?;
    let written = judged.lease.spec.lease_duration_seconds.map(i64::from);
    let duration = written.filter(|it| *it > 0).or(judged.verdict.duration)?;
    Some(seconds(duration).min(LONGEST))
}

/// The system's defaults, unless the Lease's duration shows that it runs with others.
fn defaults<'a>(
    system: &SystemTimings,
    written: Option<Duration>,
    setting: &impl Fn(Timing) -> Option<&'a Setting>,
) -> Option<Timings> {
    let mut versions = system.defaults.clone();
    if let Some(timing) = system.only_setting()
        && let Some(value) = setting(timing).and_then(Setting::value)
    {
        versions = versions
            .iter()
            .map(|it| it.scaled_to(timing, value))
            .collect();
    } else if setting(Timing::LeaseDuration).is_some() {
        // With its duration set, the Lease no longer says which version runs.
        return versions.pop().filter(|_| versions.is_empty());
    }
    let fits = |it: &Timings| match written {
        Some(written) => it.duration.as_secs() == written.as_secs(),
        None => system.defaults.len() == 1,
    };
    versions.into_iter().find(fits)
}

fn guess(written: Option<Duration>) -> Timings {
    let duration = written.unwrap_or(USUAL.duration);
    if let Some(common) = COMMON.into_iter().find(|it| it.duration == duration) {
        return common;
    }
    let whole_or_short = |span: Duration| match span.as_secs() {
        0 => span,
        whole => Duration::from_secs(whole),
    };
    let scaled = USUAL.scaled_to(Timing::LeaseDuration, duration);
    Timings {
        duration,
        deadline: whole_or_short(scaled.deadline),
        retry: whole_or_short(scaled.retry).min(USUAL.retry),
    }
}

/// The time between two renewals is the retry period and one request, so it is rounded down.
fn retry_period(interval: Duration) -> Duration {
    let millis = interval.min(LONGEST).as_millis() as u64 + 50;
    let step = if millis < 1000 { 100 } else { 500 };
    Duration::from_millis((millis / step).max(1) * step)
}

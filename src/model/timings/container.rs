//! Finds the container that elects. A sidecar's flags are for a Lease of its own.

use std::time::Duration;

use crate::model::election::holder::only;
use crate::model::record::Lease;
use crate::model::timings::settings::{Setting, Settings};

/// `written` is the duration that the holder wrote. The ways are tried in the order of how far each can be trusted.
pub fn electing<'a>(
    lease: &Lease,
    written: Option<Duration>,
    containers: &[&'a Settings],
) -> Option<&'a Settings> {
    if let [single] = containers {
        return Some(single);
    }
    let the_one = |fits: &dyn Fn(&Settings) -> bool| {
        let may_elect = |it: &Settings| it.lease.as_ref().is_none_or(|it| *it == lease.key.name);
        only(
            containers
                .iter()
                .copied()
                .filter(|it| may_elect(it) && fits(it)),
        )
    };
    let agrees = |it: &Settings| agree(it.of_election(None, written), written);
    // The container `csi-attacher` has the Lease `external-attacher-leader-x`.
    let shares_a_word = |it: &Settings| {
        let last_word = it.container.rsplit('-').next();
        let mut words = lease.key.name.split(['-', '.']);
        words.any(|word| Some(word) == last_word) && agrees(it)
    };
    let has_its_duration = |it: &Settings| {
        let [duration, ..] = it.of_election(None, written);
        duration.and_then(Setting::value).is_some() && written.is_some() && agrees(it)
    };
    let is_the_only_elector = |it: &Settings| {
        let is_quiet = |other: &&Settings| !other.elects && other.timings.is_empty();
        let mut others = containers.iter().copied().filter(|other| *other != it);
        it.elects && it.timings.is_empty() && others.all(|other| is_quiet(&other))
    };
    the_one(&|it| it.lease.is_some())
        .or_else(|| the_one(&|it| lease.manager.as_deref() == Some(&it.container)))
        .or_else(|| the_one(&shares_a_word))
        .or_else(|| the_one(&|_| true))
        .or_else(|| the_one(&has_its_duration))
        .or_else(|| the_one(&is_the_only_elector))
}

/// Whether a process with these settings could have written this duration.
pub fn agree(settings: [Option<&Setting>; 3], written: Option<Duration>) -> bool {
    let Some(written) = written else {
        return true;
    };
    let [duration, deadline, retry] = settings.map(|it| it.and_then(Setting::value));
    // A longer one would keep client-go from starting, so it is in another unit or for something else.
    let is_shorter = |value: Option<Duration>| value.is_none_or(|it| it < written);
    duration.is_none_or(|it| it.as_secs() == written.as_secs())
        && is_shorter(deadline)
        && is_shorter(retry)
}

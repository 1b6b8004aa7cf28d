//! What is said about a dump itself: its time, and what it leaves in doubt.

use crate::dump::time::{COLLECTION_SLACK, TimeBasis};
use crate::error::Error;
use crate::model::judged::Judged;
use crate::model::time::age;

/// More files than this are counted, not named.
const NAMED_FILES: usize = 3;
const NAMED_LEASES: usize = 20;

pub fn time_basis(basis: &TimeBasis) -> String {
    match basis {
        TimeBasis::Given(time) => format!("judged at {time}, from --at"),
        TimeBasis::SavedStatus(time) => format!("judged at {time}, from the saved status"),
        TimeBasis::LocalClock(time) => {
            format!("judged at {time}, as the input has no renewal; --at sets another time")
        }
        TimeBasis::NewestRenewal {
            time,
            lease,
            has_slack,
            stands_alone,
            has_write_times,
        } => {
            let mut text = format!("judged at {time}, the newest renewal in the input ({lease})");
            if *has_slack {
                text += &format!(", with {} of slack across files", age(COLLECTION_SLACK));
            }
            if *stands_alone {
                text +=
                    ". No other is near it, so that Lease may itself be dead, or its clock fast";
            }
            text += "; --at sets another time";
            if !has_write_times {
                text += ". The input has no write times, so its verdicts go by the holders' clocks";
            }
            text
        }
    }
}

/// A warning for each of the first few files that were left out, and one for the rest.
pub fn left_out(errors: &[Error]) -> Vec<String> {
    let mut warnings: Vec<String> = errors
        .iter()
        .take(NAMED_FILES)
        .map(Error::to_string)
        .collect();
    if errors.len() > NAMED_FILES {
        let count = errors.len() - NAMED_FILES;
        warnings.push(format!(
            "{count} more of the files that show no sign of Leases could not be read"
        ));
    }
    warnings
}

pub fn held_by_slack(leases: &[&Judged]) -> String {
    let name = |judged: &&Judged| {
        let renewed = age(judged.verdict.age().unwrap_or_default());
        format!("{} (renewed {renewed} before)", judged.lease.key)
    };
    let mut names: Vec<String> = leases.iter().take(NAMED_LEASES).map(name).collect();
    if leases.len() > NAMED_LEASES {
        names.push(format!("and {} more", leases.len() - NAMED_LEASES));
    }
    format!(
        "expired at the dump's time, and Held only by the {} allowed for collecting it: {}",
        age(COLLECTION_SLACK),
        names.join(", ")
    )
}

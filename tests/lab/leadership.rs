//! When each process believed that it led, by its own log and not by the Lease.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::kubelet::container::{Line, Run};

/// client-go's words, and the ones that any other elector in the lab must print.
const STARTS: [&str; 2] = ["uccessfully acquired lease", "started leading"];
const ENDS: [&str; 3] = [
    "eaderelection lost",
    "Requested to terminate",
    "stopped leading",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Leadership {
    pub pod: String,
    pub from: Timestamp,
    /// When it said that it had stopped, or else exited. `None` while it leads.
    pub to: Option<Timestamp>,
}

pub fn in_run(pod: &str, run: &Run) -> Vec<Leadership> {
    let mut leaderships = Vec::new();
    let mut since = None;
    let mut add = |from, to| {
        leaderships.push(Leadership {
            pod: pod.to_owned(),
            from,
            to,
        })
    };
    for line in &run.lines {
        let says = |signs: &[&str]| signs.iter().any(|sign| line.text.contains(sign));
        match since {
            None if says(&STARTS) => since = Some(written(line)),
            Some(from) if says(&ENDS) => {
                add(from, Some(written(line)));
                since = None;
            }
            _ => {}
        }
    }
    if let Some(from) = since {
        add(from, run.exit.map(|exit| exit.time));
    }
    leaderships
}

/// The longest time for which two of `leaderships` held at once.
pub fn longest_overlap(leaderships: &[Leadership]) -> SignedDuration {
    let now = Timestamp::now();
    let mut longest = SignedDuration::ZERO;
    for (index, one) in leaderships.iter().enumerate() {
        for other in &leaderships[index + 1..] {
            let end = one.to.unwrap_or(now).min(other.to.unwrap_or(now));
            longest = longest.max(end.duration_since(one.from.max(other.from)));
        }
    }
    longest
}

/// The time at the start of the line, in klog's form or RFC 3339. A busy lab reads lines late.
fn written(line: &Line) -> Timestamp {
    let klog = || {
        let year = line.time.to_zoned(TimeZone::UTC).year();
        let text = format!("{year}{}", line.text.get(1..21)?);
        let time = DateTime::strptime("%Y%m%d %H:%M:%S%.f", text).ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    };
    let rfc_3339 = || line.text.split(' ').next()?.parse().ok();
    klog().or_else(rfc_3339).unwrap_or(line.time)
}

//! An election's three timings, and what they mean for an outage of the API server.
//!
//! The rules are client-go's. A leader waits one retry period after each renewal. It then tries once in each retry
//! period, and gives up at the renew deadline. A standby looks every 1 to 2.2 retry periods, and takes a Lease that it
//! has seen unchanged for the lease duration.

pub mod container;
pub mod library;
pub mod reading;
pub mod settings;
pub mod system;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

const SECOND: Duration = Duration::from_secs(1);
/// No real timing is longer, and the arithmetic here cannot overflow below it.
pub const LONGEST: Duration = Duration::from_secs(7 * 24 * 3600);
const SHORTEST: Duration = Duration::from_millis(1);
/// A standby's longest wait between two looks, in retry periods.
const SLOWEST_LOOK: f64 = 2.2;
/// The least time that new timings leave between a leader giving up and its Lease expiring.
const CLOCK_MARGIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Timing {
    #[strum(to_string = "lease duration")]
    LeaseDuration,
    #[strum(to_string = "renew deadline")]
    RenewDeadline,
    #[strum(to_string = "retry period")]
    RetryPeriod,
}

impl Timing {
    pub const ALL: [Self; 3] = [Self::LeaseDuration, Self::RenewDeadline, Self::RetryPeriod];
}

/// None of them is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Timings {
    pub duration: Duration,
    pub deadline: Duration,
    pub retry: Duration,
}

impl Timings {
    pub fn get(self, timing: Timing) -> Duration {
        match timing {
            Timing::LeaseDuration => self.duration,
            Timing::RenewDeadline => self.deadline,
            Timing::RetryPeriod => self.retry,
        }
    }

    /// The longest outage that the leader is sure to survive. The worst one begins just before a renewal.
    pub fn survives(self) -> Duration {
        self.retry * self.retries_in(self.deadline).saturating_sub(1)
    }

    /// The shortest outage that is sure to end the leader. The mildest one begins just after a renewal.
    pub fn ends(self) -> Duration {
        self.retry + self.deadline
    }

    /// The longest time with no leader after a crash, in whole seconds. A standby can be one look late in
    /// seeing the last renewal, and one more in seeing that it has expired.
    pub fn failover(self) -> Duration {
        round_up(self.duration + self.retry.mul_f64(2.0 * SLOWEST_LOOK))
    }

    /// For how long a leader that cannot renew may still act after its Lease has expired.
    pub fn overlap(self) -> Duration {
        self.ends().saturating_sub(self.duration)
    }

    pub fn writes_per_second(self) -> f64 {
        1.0 / self.retry.as_secs_f64()
    }

    /// How long client-go waits for one request.
    pub fn request_timeout(self) -> Duration {
        (self.deadline / 2).max(SECOND)
    }

    /// Safe timings that survive `outage` with time to spare. None is shorter than it is now.
    pub fn lengthened_for(self, outage: Duration) -> Self {
        let needed = self.retry * (self.retries_in(outage + SECOND - SHORTEST) + 2);
        let deadline = self.deadline.max(round_up(needed));
        let duration = round_up(deadline + self.retry.max(CLOCK_MARGIN));
        Self {
            duration: self.duration.max(duration),
            deadline,
            retry: self.retry,
        }
    }

    /// The same, for a system that has one setting, `timing`, and keeps the other two in proportion to it.
    pub fn scaled_for(self, outage: Duration, timing: Timing) -> Self {
        let factor = (outage + SECOND).div_duration_f64(self.survives().max(self.retry));
        self.scaled_to(timing, round_up(self.get(timing).mul_f64(factor.max(1.0))))
    }

    /// The timings that have these proportions, and in which `timing` is `value`.
    pub fn scaled_to(self, timing: Timing, value: Duration) -> Self {
        let scale = |own: Duration| {
            let millis = own.as_millis() * value.as_millis() / self.get(timing).as_millis();
            Duration::from_millis(millis as u64).clamp(SHORTEST, LONGEST)
        };
        Self {
            duration: scale(self.duration),
            deadline: scale(self.deadline),
            retry: scale(self.retry),
        }
    }

    fn retries_in(self, span: Duration) -> u32 {
        (span.as_millis() / self.retry.as_millis()) as u32
    }
}

impl TryFrom<String> for Timings {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<Option<Duration>> = text.split('/').map(|it| parse(it.trim())).collect();
        let [Some(duration), Some(deadline), Some(retry)] = parts[..] else {
            return Err("timings are DURATION/DEADLINE/RETRY in seconds, as in 15/10/2".to_owned());
        };
        if duration <= deadline || deadline <= retry {
            return Err(format!(
                "each timing in {text} must be longer than the next"
            ));
        }
        Ok(Self {
            duration,
            deadline,
            retry,
        })
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [duration, deadline, retry] = Timing::ALL.map(|it| self.get(it).as_secs_f64());
        write!(f, "{duration}/{deadline}/{retry}")
    }
}

/// Reads a duration as Go writes it, or a bare number of seconds.
pub fn parse(text: &str) -> Option<Duration> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => humantime::parse_duration(text).ok()?,
    };
    let in_range = (SHORTEST..=LONGEST).contains(&duration);
    in_range.then(|| Duration::from_millis(duration.as_millis() as u64))
}

/// Always in seconds, as in `7.5s` or `137s`, so that timings are easy to compare and Go can read them.
pub fn in_seconds(duration: Duration) -> String {
    format!("{}s", duration.as_millis() as f64 / 1000.0)
}

fn round_up(duration: Duration) -> Duration {
    Duration::from_secs(duration.as_millis().div_ceil(1000) as u64)
}

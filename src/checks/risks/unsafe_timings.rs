use crate::checks::risks::{Risk, Subject, Warning, change};
use crate::model::need::Need;
use crate::model::timings::in_seconds;
use crate::model::timings::reading::Certainty;

pub static RISK: Risk = Risk {
    name: "unsafe-timings",
    when: "The retry period plus the renew deadline is over the lease duration, so two leaders can act at once",
    change: "A longer lease duration",
    needs: &[
        Need::Pods,
        Need::Workloads,
        Need::Settings,
        Need::ConfigMaps,
    ],
    has_common_steps: false,
    rule,
};

fn rule(subject: &Subject) -> Option<Warning> {
    let timings = subject.reading.predictable()?;
    if timings.overlap().is_zero() || subject.reading.certainty() == Certainty::Assumed {
        return None;
    }
    let [ends, duration, overlap] =
        [timings.ends(), timings.duration, timings.overlap()].map(in_seconds);
    Some(Warning {
        message: format!(
            "A leader that cannot renew acts for {ends}, but a standby may take over after {duration}. \
             Two leaders can act at once for {overlap}."
        ),
        steps: change::steps(subject),
    })
}

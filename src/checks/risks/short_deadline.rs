use crate::checks::risks::assessment::Fate;
use crate::checks::risks::{Risk, Subject, Warning, change};
use crate::model::need::Need;
use crate::model::timings::in_seconds;
use crate::model::timings::reading::Certainty;

pub static RISK: Risk = Risk {
    name: "short-deadline",
    when: "The outage can end the leader",
    change: "Timings that survive it, in the system's own settings",
    needs: &[
        Need::Pods,
        Need::Workloads,
        Need::Settings,
        Need::ConfigMaps,
        Need::RetryPeriods,
    ],
    has_common_steps: false,
    rule,
};

fn rule(subject: &Subject) -> Option<Warning> {
    let is_assumed = subject.reading.certainty() == Certainty::Assumed;
    let verb = match Fate::of(subject.reading, subject.outage) {
        Fate::Ends if is_assumed => "will probably end",
        Fate::Ends => "will end",
        Fate::MayEnd => "may end",
        Fate::NoLeader | Fate::Unknown | Fate::Survives => return None,
    };
    let outage = in_seconds(subject.outage);
    let survives = in_seconds(subject.reading.timings.survives());
    let limit = if is_assumed {
        format!("With the assumed timings it survives only {survives}")
    } else {
        format!("It is sure to survive only {survives}")
    };
    Some(Warning {
        message: format!("An outage of {outage} {verb} its leader. {limit}."),
        steps: change::steps(subject),
    })
}

use crate::checks::risks::{Risk, Subject, Warning};
use crate::error::Hint;
use crate::model::need::Need;
use crate::model::time::seconds;
use crate::model::timings::reading::Certainty;
use crate::model::timings::{Timing, in_seconds};

pub static RISK: Risk = Risk {
    name: "webhook",
    when: "A webhook sees its renewals, and fails closed or may take longer than a request is given",
    change: "Take Leases out of the webhook's rules",
    needs: &[Need::Webhooks],
    has_common_steps: true,
    rule,
};

fn rule(subject: &Subject) -> Option<Warning> {
    let patience = subject.reading.predictable().map(|it| it.request_timeout());
    let is_assumed = subject.reading.certainty_of(&[Timing::RenewDeadline]) == Certainty::Assumed;
    let probably = if is_assumed { "probably " } else { "" };
    let mut sentences = Vec::new();
    let mut steps = Vec::new();
    for webhook in subject
        .facts
        .webhooks
        .iter()
        .filter(|it| !it.spared.contains(subject.case.key))
    {
        let (name, timeout) = (&webhook.name, seconds(webhook.timeout_seconds.into()));
        let unless = if webhook.has_conditions {
            ", unless its matchConditions leave the renewals out"
        } else {
            ""
        };
        if webhook.fails_closed {
            sentences.push(format!(
                "Its renewals fail whenever the webhook {name} is down{unless}."
            ));
        } else if let Some(patience) = patience.filter(|patience| timeout >= *patience) {
            sentences.push(format!(
                "The webhook {name} may hold a renewal for {}, and the leader {probably}waits only {}{unless}.",
                in_seconds(timeout),
                in_seconds(patience)
            ));
        } else {
            continue;
        }
        let text = format!("take Leases out of the rules of {name}");
        steps.push(Hint::kubectl(text, ["edit", &webhook.configuration]));
    }
    let message = sentences.join(" ");
    (!steps.is_empty()).then_some(Warning { message, steps })
}

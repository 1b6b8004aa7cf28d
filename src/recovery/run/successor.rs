//! After a release: the Event, and who took over.

use std::time::Duration;

use crate::cluster::request::TimeoutPolicy;
use crate::error::Hint;
use crate::lease::clue::Clue;
use crate::lease::identity;
use crate::lease::judged::Judged;
use crate::lease::systems::system::Type;
use crate::lease::time::wait;
use crate::recovery::run::lock::LockClient;
use crate::recovery::run::outcome::{Outcome, Successor};
use crate::render::advice;

const POLL: Duration = Duration::from_millis(250);

pub async fn follow_up(
    ui: &crate::ui::Ui,
    lock: &LockClient<'_>,
    outcome: &mut Outcome,
    limit: Duration,
) {
    let LockClient {
        cluster,
        original,
        record,
        ..
    } = lock;
    let from = record
        .previous_holder()
        .map(|holder| format!(" from {}", identity::abridged(holder)))
        .unwrap_or_default();
    let reason = record
        .reason
        .as_ref()
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default();
    if let Err(failure) = cluster
        .record_event(
            &original.lease,
            &format!("{} released this Lease{from}{reason}", record.user),
        )
        .await
    {
        let cause = if failure.is_forbidden() {
            "you may not create Events".to_owned()
        } else {
            failure.to_string()
        };
        outcome
            .warnings
            .push(format!("no Event was recorded: {cause}"));
    }
    if original.verdict.kind != Type::Election || limit.is_zero() {
        return;
    }
    let (progress, mut blind) = (
        ui.progress(),
        Some("no read was answered in time".to_owned()),
    );
    progress.set(&format!(
        "{}; waiting up to {} for a new holder",
        outcome.message,
        wait(limit)
    ));
    let watch = async {
        loop {
            match cluster
                .lease(&original.lease.key, TimeoutPolicy::OneTry)
                .await
            {
                Ok(current) => match current
                    .as_ref()
                    .and_then(|judged| judged.lease.real_holder())
                {
                    Some(holder) => return holder.to_owned(),
                    None => blind = None,
                },
                Err(failure) => blind = Some(failure.to_string()),
            }
            tokio::time::sleep(POLL).await;
        }
    };
    match (tokio::time::timeout(limit, watch).await, blind) {
        (Ok(holder), _) => {
            let same = record
                .previous_holder()
                .is_some_and(|previous| is_same_place(original, previous, &holder));
            let (successor, remark) = if same {
                (Successor::Same, "the same Pod or host as before")
            } else {
                (Successor::New, "a new holder")
            };
            outcome.message += &format!("; {} took it ({remark})", identity::abridged(&holder));
            (outcome.successor, outcome.holder_identity) = (Some(successor), Some(holder));
        }
        (Err(_), Some(cause)) => outcome.warnings.push(format!(
            "cannot tell who took {}: {cause}",
            original.lease.key
        )),
        (Err(_), None) => {
            outcome.message += &format!("; nobody took it within {}", wait(limit));
            outcome.successor = Some(Successor::None);
            outcome.hints.push(what_to_restart(original));
        }
    }
}

fn is_same_place(judged: &Judged, previous: &str, present: &str) -> bool {
    let place = |identity| {
        Clue::in_identity(judged, identity).map_or(identity::short(identity), |clue| clue.name)
    };
    place(previous) == place(present)
}

fn what_to_restart(judged: &Judged) -> Hint {
    let text = "no candidate seems to be running";
    let pod = judged.pod();
    match (
        pod.and_then(|pod| Some((pod, pod.workload.as_ref()?.argument()?))),
        Clue::of(judged).and_then(|clue| identity::stem(clue.name)),
    ) {
        (Some((pod, workload)), _) => Hint::kubectl(
            format!("{text}; restart its workload"),
            ["rollout", "restart", &workload, "-n", &pod.key.namespace],
        ),
        (None, Some(stem)) if pod.is_none() => Hint::kubectl(
            format!("{text}; if {stem} should be, restart it. To find its Pods"),
            ["get", "pods", "-n", &judged.lease.key.namespace],
        ),
        _ => advice::restart(
            judged,
            &format!(
                "{text}; restart {}",
                judged.verdict.system_name().unwrap_or("the controller")
            ),
        ),
    }
}

//! After a release: the Event, and who took over.

use std::time::Duration;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::model::clue::Clue;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::model::systems::system::Type;
use crate::recovery::run::api::Api;
use crate::recovery::run::lookout::Look;
use crate::recovery::run::outcome::{Outcome, ProgressEvent, Succession};
use crate::recovery::run::shared::Shared;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub async fn follow_up<A: Api>(
    shared: &Shared<'_, A>,
    judged: &Judged,
    outcome: &mut Outcome,
    limit: Duration,
) {
    let mut message = format!("{} released this Lease", shared.user);
    if let Some(holder) = &outcome.displaced {
        message += &format!(" from {}", identity::abridged(holder));
    }
    if let Some(reason) = &shared.options.reason {
        message += &format!(": {reason}");
    }
    outcome.event_failure = shared.api.record_event(&judged.lease, &message).await.err();
    if judged.verdict.kind != Type::Election || limit.is_zero() {
        return;
    }
    let key = &judged.lease.key;
    (shared.on_progress)(key, ProgressEvent::AwaitingSuccessor { limit });
    let mut last_look = None;
    let taken = tokio::time::timeout(limit, next_holder(shared, key, &mut last_look)).await;
    let displaced = outcome.displaced.as_deref();
    outcome.successor = Some(match (taken, last_look) {
        (Ok(holder), _) if displaced.is_some_and(|old| is_same_place(judged, old, &holder)) => {
            Succession::Same(holder)
        }
        (Ok(holder), _) => Succession::New(holder),
        (Err(_), Some(Ok(()))) => Succession::Nobody { within: limit },
        (Err(_), Some(Err(failure))) => Succession::Unseen(Some(failure)),
        (Err(_), None) => Succession::Unseen(None),
    });
}

/// `last_look` is left with whether the Lease could be seen.
async fn next_holder<A: Api>(
    shared: &Shared<'_, A>,
    key: &Key,
    last_look: &mut Option<Result<(), Failure>>,
) -> String {
    let mut pause = Duration::ZERO;
    loop {
        let Look { lease, .. } = match shared.lookout.next(key).await {
            // A watch that lags still shows the old holder or the fence, so only a read can name a successor.
            Some(look) if !matches!(&look.lease, Ok(Some(lease)) if lease.holder().is_some()) => {
                look
            }
            _ => {
                tokio::time::sleep(pause).await;
                Look::at(shared.api, key, TimeoutPolicy::OneTry).await
            }
        };
        if let Ok(lease) = &lease
            && let Some(holder) = lease.as_ref().and_then(Lease::real_holder)
        {
            return holder.to_owned();
        }
        *last_look = Some(lease.map(drop));
        pause = POLL_INTERVAL;
    }
}

fn is_same_place(judged: &Judged, previous: &str, present: &str) -> bool {
    let place = |identity| {
        Clue::in_identity(judged, identity).map_or(identity::short(identity), |clue| clue.name)
    };
    place(previous) == place(present)
}

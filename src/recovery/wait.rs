//! What `wait` says of a Lease that has met its condition, or has not.

use crate::model::condition::Condition;
use crate::model::filter::is_held_by;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::verdict::State;
use crate::output::advice;

/// `latest` is the version that met the condition.
pub fn met(condition: Condition, key: &Key, latest: Option<&Judged>) -> String {
    match latest {
        Some(judged) if condition != Condition::Delete => {
            format!("{key} {}", advice::sentence(judged))
        }
        Some(_) => format!("{key} was deleted, and created again"),
        None => format!("{key} does not exist"),
    }
}

/// Completes "timed out waiting for NAME".
pub fn goal(condition: Condition, holder: Option<&str>) -> String {
    match (condition, holder) {
        (Condition::Held, None) => "to be renewed or taken".to_owned(),
        (Condition::Held, Some(holder)) => format!("to be renewed or taken by {holder}"),
        (Condition::NewHolder, None) => "to get a new holder".to_owned(),
        (Condition::NewHolder, Some(holder)) => format!("to pass to {holder}"),
        (Condition::Stale, None) => "to go stale".to_owned(),
        (Condition::Stale, Some(holder)) => format!("to go stale under {holder}"),
        (Condition::Free, _) => "to be free".to_owned(),
        (Condition::Delete, _) => "to be deleted".to_owned(),
    }
}

/// Why the condition is not met. `now` is `None` for a Lease that does not exist.
pub fn obstacle(condition: Condition, holder: Option<&str>, now: Option<&Judged>) -> String {
    let Some(judged) = now else {
        return "it does not exist".to_owned();
    };
    let sentence = advice::sentence(judged);
    let looks_held = matches!(judged.verdict.state, State::Held | State::Locked)
        && holder.is_none_or(|text| is_held_by(judged, text));
    if condition == Condition::Held && looks_held {
        format!("it {sentence}, but no renewal was seen during the wait")
    } else {
        format!("it {sentence}")
    }
}

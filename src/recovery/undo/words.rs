//! The plan, the refusals and the results of `undo`.

use crate::error::Exit;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::release_record::ReleaseRecord;
use crate::output::advice;
use crate::recovery::options::failover_hint;
use crate::recovery::outcome::report::{OutcomeKind, Report};
use crate::recovery::plan::words::field;
use crate::recovery::undo::{UndoEnding, UndoRefusal};

pub fn plan(judged: &Judged, record: &ReleaseRecord) -> Vec<String> {
    let reason = record
        .reason
        .as_ref()
        .map(|it| format!(": {it}"))
        .unwrap_or_default();
    let mut change = format!("holderIdentity: {}", holder(record));
    for name in record.dropped_annotations.keys() {
        change += &format!(", and put back the annotation {name}");
    }
    vec![
        field("Lease", &judged.lease.key.to_string()),
        field(
            "Released",
            &format!("at {} by {}{reason}", record.time, record.user),
        ),
        field("Change", &change),
        field(
            "Caution",
            "if that holder has ended, nothing will free the Lock again",
        ),
    ]
}

pub fn report(judged: &Judged, record: &ReleaseRecord, ending: &UndoEnding) -> Report {
    let holder = holder(record);
    let new = |kind, text: String| Report::new(judged, kind, text);
    let look = advice::describe("to see it as it is now", &judged.lease.key);
    match ending {
        UndoEnding::Restored => Report {
            holder_identity: record.previous_holder().map(str::to_owned),
            ..new(
                OutcomeKind::Restored,
                format!("is locked by {holder} again"),
            )
        },
        UndoEnding::DryRun => new(
            OutcomeKind::DryRun,
            format!("would be locked by {holder} again (dry run)"),
        ),
        UndoEnding::Changed => new(
            OutcomeKind::Refused,
            "was changed meanwhile; this run changed nothing".to_owned(),
        )
        .hint(look),
        UndoEnding::Failed(failure) => {
            new(OutcomeKind::Failed, format!("was not restored: {failure}"))
        }
        UndoEnding::Interrupted => {
            let text = "may or may not have been restored; the outcome is unknown: interrupted while the write was on its way";
            Report {
                exit: Exit::Interrupted,
                ..new(OutcomeKind::Failed, text.to_owned()).hint(look)
            }
        }
        UndoEnding::Unknown(failure) => {
            let text =
                format!("may or may not have been restored: the write got no answer ({failure})");
            new(OutcomeKind::Failed, text).hint(look)
        }
    }
}

pub fn event(user: &str, record: &ReleaseRecord) -> String {
    format!(
        "{user} restored this Lease to {}, undoing the release by {}",
        holder(record),
        record.user
    )
}

pub fn refused(judged: &Judged, refusal: &UndoRefusal) -> Report {
    let key = &judged.lease.key;
    let refuse = |text: &str| Report::new(judged, OutcomeKind::Refused, text);
    let look = advice::describe("to see what is known of it", key);
    match refusal {
        UndoRefusal::Election => {
            let text = "to choose which candidate leads, add --to POD to";
            let failover = failover_hint(text, key);
            refuse(
                "is an election, which needs no undo: its candidates take it again by themselves",
            )
            .hint(failover)
        }
        UndoRefusal::Heartbeat => refuse("is a heartbeat, which is never released"),
        UndoRefusal::Protected => {
            refuse("is protected").hint(judged.protection().unwrap_or_default())
        }
        UndoRefusal::NoRecord => refuse("has no record of a release to undo").hint(look),
        UndoRefusal::Taken(holder) => {
            let holder = identity::abridged(holder);
            refuse(&format!(
                "has changed since its release: it is locked by {holder}"
            ))
            .hint(look)
        }
        UndoRefusal::Edited => {
            refuse("has changed since its release, and may have been taken and given back")
                .hint(look)
        }
    }
}

fn holder(record: &ReleaseRecord) -> String {
    identity::abridged(record.previous_holder().unwrap_or_default()).into_owned()
}

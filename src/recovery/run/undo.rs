//! Puts a released Lock back.

use http::StatusCode;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::cluster::writes::WriteOptions;
use crate::model::judged::Judged;
use crate::model::release_record::ReleaseRecord;
use crate::recovery::rules::undo::undo_write;
use crate::recovery::run::task::DryRun;

pub enum UndoEnding {
    Restored,
    DryRun,
    /// Someone else wrote first.
    Changed,
    Failed(Failure),
    /// The write got no answer, and no read shows that it was applied.
    Unknown(Failure),
}

pub async fn undo(
    cluster: &Cluster,
    judged: &Judged,
    record: &ReleaseRecord,
    dry_run: DryRun,
) -> UndoEnding {
    if dry_run == DryRun::Client {
        return UndoEnding::DryRun;
    }
    let key = &judged.lease.key;
    let options = WriteOptions {
        timeout_policy: TimeoutPolicy::OneTry,
        dry_run: dry_run == DryRun::Server,
    };
    match cluster
        .write_lease(key, undo_write(judged, record), options)
        .await
    {
        Ok(_) if options.dry_run => UndoEnding::DryRun,
        Ok(_) => UndoEnding::Restored,
        Err(failure) if failure.is(StatusCode::CONFLICT) || failure.is_not_found() => {
            UndoEnding::Changed
        }
        Err(failure) if failure.changed_nothing() || options.dry_run => UndoEnding::Failed(failure),
        Err(failure) => match cluster.lease(key, TimeoutPolicy::Retry).await {
            Ok(Some(now))
                if now.lease.holder() == record.previous_holder() && !record.is_on(&now.lease) =>
            {
                UndoEnding::Restored
            }
            _ => UndoEnding::Unknown(failure),
        },
    }
}

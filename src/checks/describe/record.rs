//! The parts of `describe` that come from the Lease itself.

use std::io;

use crate::checks::describe::page::Page;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::legacy_lock::LegacyLock;
use crate::model::release_record::ReleaseRecord;
use crate::model::reservation::Reservation;
use crate::model::systems::TerraformLock;
use crate::model::time::{Time, age};
use crate::model::verdict::RenewalSource;
use crate::output::advice;

pub fn evidence(page: &mut Page, judged: &Judged, legacy_locks: &[LegacyLock]) -> io::Result<()> {
    let Judged { lease, verdict, .. } = judged;
    let now = verdict.observed;
    page.heading("Evidence")?;
    page.field("  Observed", &now.to_string())?;
    page.optional("  Last renewal", last_renewal(judged))?;
    page.field("  Duration", &duration(judged))?;
    page.optional("  Overdue", verdict.overdue().map(age))?;
    page.optional("  Clock", advice::clock_note(judged))?;
    page.optional("  renewTime", lease.spec.renew_time.map(Time::with_micros))?;
    page.optional(
        "  acquireTime",
        lease.spec.acquire_time.map(Time::with_micros),
    )?;
    page.optional(
        "  Transitions",
        lease.spec.lease_transitions.map(|count| count.to_string()),
    )?;
    page.optional("  Created", lease.created.map(|time| when(time, now)))?;
    for owner in &lease.owners {
        page.field("  Owner", &format!("{} {}", owner.kind, owner.name))?;
    }
    for legacy_lock in legacy_locks {
        let text = format!(
            "{} {} is the other half of this lock",
            legacy_lock.kind, lease.key.name
        );
        page.field("  Legacy lock", &text)?;
    }
    if let Some(lock) = TerraformLock::of(lease).filter(|_| lease.holder().is_some()) {
        page.field("  Operation", &lock.operation)?;
        page.field("  Locked by", &lock.who)?;
        page.optional("  Locked since", lock.created.map(|time| when(time, now)))?;
    }
    Ok(())
}

pub fn last_release(page: &mut Page, judged: &Judged) -> io::Result<()> {
    let Some(record) = ReleaseRecord::of(&judged.lease) else {
        return Ok(());
    };
    page.heading("Last release")?;
    page.optional(
        "  Time",
        record
            .time
            .parse()
            .ok()
            .map(|time| when(time, judged.verdict.observed)),
    )?;
    page.field("  By", &record.user)?;
    page.optional("  From", record.previous_holder().map(identity::abridged))?;
    page.optional("  Reason", record.reason.as_ref())
}

pub fn reservation(judged: &Judged) -> Option<String> {
    let now = judged.verdict.observed;
    let reservation =
        Reservation::of(&judged.lease).filter(|reservation| reservation.is_in_force(now))?;
    Some(format!(
        "for {}, by a failover; other candidates may take it after {} (in {})",
        reservation.target,
        reservation.until,
        age(reservation.until.seconds_since(now))
    ))
}

fn last_renewal(judged: &Judged) -> Option<String> {
    let renewal = judged.verdict.renewal?;
    let source = match renewal.source {
        RenewalSource::RenewTime => "renewTime",
        RenewalSource::AcquireTime => "acquireTime",
        RenewalSource::Creation => "its creation",
        RenewalSource::WriteTime => "the API server's write time",
        RenewalSource::Future => {
            return Some(
                "unknown: its time is in the future, and the API server recorded no write time"
                    .to_owned(),
            );
        }
    };
    Some(format!(
        "{}, from {source}",
        when(renewal.time, judged.verdict.observed)
    ))
}

fn duration(judged: &Judged) -> String {
    let used = judged.verdict.duration;
    let text = used.map_or("none".to_owned(), age);
    match judged.lease.spec.lease_duration_seconds.map(i64::from) {
        Some(written) if Some(written) != used => format!("{text} (it writes {written}s)"),
        _ => text,
    }
}

fn when(time: Time, now: Time) -> String {
    format!("{time} ({} ago)", age(now.seconds_since(time)))
}

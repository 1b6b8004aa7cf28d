//! One Lease in full, as `describe` prints it.

use std::io::{self, Write};

use crate::error::{Hint, Origin};
use crate::lease::holder::Holder;
use crate::lease::identity;
use crate::lease::judged::Judged;
use crate::lease::legacy_lock::LegacyLock;
use crate::lease::pod::Pod;
use crate::lease::release_record::ReleaseRecord;
use crate::lease::systems::TerraformLock;
use crate::lease::time::{Time, age};
use crate::lease::verdict::RenewalSource;
use crate::render::column::{WIDEST_CELL, labels};
use crate::render::escape::escape;
use crate::render::table::Table;
use crate::render::{advice, command_line};
use crate::source::related::{LeaseCandidate, LeaseEvent};

const LABEL_WIDTH: usize = 20;
const MOST_ROWS: usize = 20;

/// What surrounds a Lease, as far as it could be read.
#[derive(Default)]
pub struct Surroundings<'a> {
    pub siblings: Vec<&'a Pod>,
    /// `None` if they were not read.
    pub events: Option<Vec<LeaseEvent>>,
    pub legacy_locks: Vec<LegacyLock>,
    pub candidates: Vec<LeaseCandidate>,
    pub not_looked_at: Vec<String>,
}

struct Page<'a> {
    out: &'a mut dyn Write,
    now: Time,
}

pub fn write(
    out: &mut dyn Write,
    judged: &Judged,
    around: &Surroundings,
    origin: &Origin,
) -> io::Result<()> {
    let Judged { lease, verdict, .. } = judged;
    let mut page = Page {
        out,
        now: verdict.observed,
    };
    page.field("Name", Some(&lease.key.name))?;
    page.field("Namespace", Some(&lease.key.namespace))?;
    page.field("Labels", Some(labels(judged)))?;
    page.field("State", Some(verdict.state.to_string()))?;
    page.field("Type", Some(verdict.kind.to_string()))?;
    page.field("System", verdict.system_name())?;
    page.field(
        "Verdict",
        Some(format!("This Lease {}.", advice::sentence(judged))),
    )?;
    page.field("Caution", verdict.system.and_then(|system| system.caution))?;
    page.evidence(judged, &around.legacy_locks)?;
    if let Some(identity) = lease.holder() {
        page.heading("Holder")?;
        page.field(
            "  Identity",
            Some(if identity.len() > WIDEST_CELL {
                identity::abridged(identity)
            } else {
                identity.into()
            }),
        )?;
        page.holder(judged.holder.as_deref())?;
    }
    page.election(judged, around)?;
    if let Some(record) = ReleaseRecord::of(lease) {
        page.heading("Last release")?;
        page.field(
            "  Time",
            record.time.parse().ok().map(|time| page.when(time)),
        )?;
        page.field("  By", Some(&record.user))?;
        page.field("  From", record.previous_holder().map(identity::abridged))?;
        page.field("  Reason", record.reason.as_ref())?;
    }
    page.events(around.events.as_deref())?;
    page.field(
        "Not looked at",
        Some(around.not_looked_at.join("; ")).filter(|text| !text.is_empty()),
    )?;
    page.heading("Next")?;
    advice::next_steps(judged)
        .iter()
        .try_for_each(|hint| write_step(page.out, hint, origin))
}

pub fn write_step(out: &mut dyn Write, hint: &Hint, origin: &Origin) -> io::Result<()> {
    match &hint.command {
        Some(command) => {
            writeln!(
                out,
                "  - {}:\n      {}",
                escape(&hint.text),
                command_line::command_line(command, origin)
            )
        }
        None => writeln!(out, "  - {}", escape(&hint.text)),
    }
}

/// A holder's status with its reason.
pub fn holder_status(holder: &Holder) -> String {
    holder.reason.as_ref().map_or_else(
        || holder.status.to_string(),
        |reason| {
            format!(
                "{} ({})",
                holder.status,
                crate::render::election::reason(reason)
            )
        },
    )
}

impl Page<'_> {
    fn evidence(&mut self, judged: &Judged, legacy_locks: &[LegacyLock]) -> io::Result<()> {
        let Judged { lease, verdict, .. } = judged;
        self.heading("Evidence")?;
        self.field("  Observed", Some(verdict.observed.to_string()))?;
        let renewal = verdict.renewal.map(|renewal| match renewal.source {
            RenewalSource::RenewTime => format!("{}, from renewTime", self.when(renewal.time)),
            RenewalSource::AcquireTime => format!("{}, from acquireTime", self.when(renewal.time)),
            RenewalSource::Creation => format!("{}, from its creation", self.when(renewal.time)),
            RenewalSource::WriteTime => format!(
                "{}, from the API server's own stamp",
                self.when(renewal.time)
            ),
            RenewalSource::Future => {
                "unknown: its time is in the future, and it has no stamp to correct that".to_owned()
            }
        });
        self.field("  Last renewal", renewal)?;
        let written = lease.spec.lease_duration_seconds.map(i64::from);
        let differs = written
            .filter(|_| written != verdict.duration)
            .map(|seconds| format!(" (it writes {seconds}s)"));
        self.field(
            "  Term",
            Some(verdict.duration.map_or("none".to_owned(), age) + &differs.unwrap_or_default()),
        )?;
        self.field("  Overdue", verdict.overdue().map(age))?;
        self.field("  Clock", advice::clock_note(judged))?;
        self.field("  renewTime", lease.spec.renew_time.map(Time::with_micros))?;
        self.field(
            "  acquireTime",
            lease.spec.acquire_time.map(Time::with_micros),
        )?;
        self.field(
            "  Transitions",
            lease.spec.lease_transitions.map(|count| count.to_string()),
        )?;
        self.field("  Created", lease.created.map(|time| self.when(time)))?;
        lease.owners.iter().try_for_each(|owner| {
            self.field("  Owner", Some(format!("{} {}", owner.kind, owner.name)))
        })?;
        legacy_locks.iter().try_for_each(|legacy_lock| {
            self.field(
                "  Twin",
                Some(format!(
                    "{} {} is the other half of this lock",
                    legacy_lock.kind, lease.key.name
                )),
            )
        })?;
        if let Some(lock) = TerraformLock::of(lease).filter(|_| lease.holder().is_some()) {
            self.field("  Operation", Some(&lock.operation))?;
            self.field("  Locked by", Some(&lock.who))?;
            self.field("  Locked since", lock.created.map(|time| self.when(time)))?;
        }
        Ok(())
    }

    fn holder(&mut self, holder: Option<&Holder>) -> io::Result<()> {
        let Some(holder) = holder else { return Ok(()) };
        self.field("  Status", Some(holder_status(holder)))?;
        if let Some(pod) = &holder.pod {
            self.field("  Pod", Some(pod.key.to_string()))?;
            let workload = pod.workload.as_ref().map(|id| {
                if pod.is_static() {
                    "static Pod".to_owned()
                } else {
                    format!("{} {}", id.kind, id.name)
                }
            });
            self.field("  Workload", workload)?;
            // A Pod known only from a saved status has no history.
            self.field(
                "  Restarts",
                pod.started.map(|time| {
                    format!("{} in {}", pod.restarts, age(self.now.seconds_since(time)))
                }),
            )?;
            self.field(
                "  Last exit",
                pod.last_exit.as_ref().map(|exit| exit.describe(self.now)),
            )?;
        }
        self.field("  Node", holder.node.as_ref())
    }

    fn election(&mut self, judged: &Judged, around: &Surroundings) -> io::Result<()> {
        let spec = &judged.lease.spec;
        if spec.strategy.is_some()
            || spec.preferred_holder.is_some()
            || !around.candidates.is_empty()
        {
            self.heading("Coordinated election")?;
            self.field("  Strategy", spec.strategy.as_ref())?;
            self.field(
                "  Preferred holder",
                Some(spec.preferred_holder.as_deref().unwrap_or("<none>")),
            )?;
            let rows = around.candidates.iter().map(|candidate| {
                let renewed = candidate
                    .renew_time
                    .map(|time| age(self.now.seconds_since(time)));
                [
                    Some(candidate.name.clone()),
                    candidate.binary_version.clone(),
                    renewed,
                ]
                .map(|cell| cell.unwrap_or("-".to_owned()))
            });
            self.rows(["LEASECANDIDATE", "VERSION", "RENEWED"], rows.collect())?;
        }
        if !around.siblings.is_empty() {
            self.heading("Likely candidates")?;
            let rows = around.siblings.iter().map(|pod| {
                let status = if pod.terminating {
                    "Terminating"
                } else {
                    pod.trouble.as_ref().map_or("Running", |it| it.as_str())
                };
                [
                    pod.key.name.clone(),
                    status.to_owned(),
                    pod.restarts.to_string(),
                    pod.node.clone().unwrap_or("-".to_owned()),
                ]
            });
            self.rows(["POD", "STATUS", "RESTARTS", "NODE"], rows.collect())?;
        }
        Ok(())
    }

    fn events(&mut self, events: Option<&[LeaseEvent]>) -> io::Result<()> {
        let Some(events) = events else { return Ok(()) };
        if events.is_empty() {
            return self.field("Events", Some("<none>"));
        }
        self.heading("Events")?;
        let row = |event: &LeaseEvent| {
            [
                age(self.now.seconds_since(event.time)),
                event.reason.clone(),
                event.message.clone(),
            ]
        };
        self.rows(
            ["AGE", "REASON", "MESSAGE"],
            events.iter().rev().map(row).collect(),
        )
    }

    fn rows<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: Vec<[String; N]>,
    ) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut table = Table::default();
        table.row(header);
        rows.iter().take(MOST_ROWS).for_each(|row| table.row(row));
        table
            .lines()
            .iter()
            .try_for_each(|line| writeln!(self.out, "  {line}"))?;
        match rows.len().saturating_sub(MOST_ROWS) {
            0 => Ok(()),
            more => writeln!(self.out, "  ... and {more} more"),
        }
    }

    fn heading(&mut self, title: &str) -> io::Result<()> {
        writeln!(self.out, "{title}:")
    }

    fn field(&mut self, label: &str, value: Option<impl AsRef<str>>) -> io::Result<()> {
        value.map_or(Ok(()), |value| {
            writeln!(
                self.out,
                "{:LABEL_WIDTH$}{}",
                format!("{label}:"),
                escape(value.as_ref())
            )
        })
    }

    fn when(&self, time: Time) -> String {
        format!("{time} ({} ago)", age(self.now.seconds_since(time)))
    }
}

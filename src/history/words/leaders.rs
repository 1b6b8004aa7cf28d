//! `history`'s report.

use std::io::{self, Write};

use serde::Serialize;

use crate::error::Origin;
use crate::history::cause::kind::CauseKind;
use crate::history::leaders::actor::Actor;
use crate::history::leaders::ending::{EndReason, Ended, LeadershipEnd};
use crate::history::leaders::report::{History, LeaseHistory};
use crate::history::leaders::sighting::{HistoryKey, Period};
use crate::history::leaders::succession::Leader;
use crate::history::words::bars;
use crate::history::words::cause;
use crate::history::words::incidents::{IncidentJson, write_summary};
use crate::history::words::timeline::lease_name;
use crate::model::time::{self, Time};
use crate::output::escape::escape;
use crate::output::json;
use crate::output::style::{Colour, OutputStyle};
use crate::output::table::Table;

const ENDED_COLUMN: usize = 5;

pub fn write_text(
    out: &mut dyn Write,
    history: &History,
    style: OutputStyle,
    origin: &Origin,
) -> io::Result<()> {
    let Period { from, to } = history.period;
    writeln!(out, "Leaders from {from} to {to}")?;
    for lease in &history.leases {
        writeln!(out, "\n{}", escape(&title(&lease.key)))?;
        if lease.leaders.is_empty() {
            writeln!(out, "No leader is known in this period.")?;
        } else {
            leaders_table(lease, style).write(out)?;
        }
        if let Some(created) = lease.created {
            writeln!(out, "The Lease was created at {created}.")?;
        }
        for Period { from, to } in &lease.unseen {
            writeln!(
                out,
                "Not seen: {from} to {to} ({})",
                time::age(to.seconds_since(*from))
            )?;
        }
    }
    if history.leases.len() > 1 {
        let names: Vec<String> = history
            .leases
            .iter()
            .map(|lease| title(&lease.key))
            .collect();
        bars::write(out, history, &names, style)?;
    }
    for incident in &history.incidents {
        write_summary(out, incident, style, origin)?;
    }
    Ok(())
}

pub fn write_json(out: &mut dyn Write, history: Option<&History>) -> io::Result<()> {
    let leases = history.iter().flat_map(|history| &history.leases);
    let incidents = history.iter().flat_map(|history| &history.incidents);
    let report = HistoryJson {
        period: history.map(|history| history.period.into()),
        leases: leases.map(LeaseHistoryJson::of).collect(),
        incidents: incidents.map(IncidentJson::of).collect(),
    };
    json::write_pretty(out, &report)
}

pub(super) fn title(key: &HistoryKey) -> String {
    match &key.context {
        Some(context) => format!("{} (context {context})", lease_name(&key.lease)),
        None => lease_name(&key.lease),
    }
}

fn leaders_table(lease: &LeaseHistory, style: OutputStyle) -> Table {
    let mut table = Table::default();
    table.row(["LEADER", "FROM", "TO", "LED", "GAP", "ENDED", "CAUSE"]);
    let bound = |time: Time, is_earlier| {
        if is_earlier {
            format!("before {time}")
        } else {
            time.to_string()
        }
    };
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
    for (index, leader) in lease.leaders.iter().enumerate() {
        let ending = leader.ending.as_ref();
        table.row([
            name(&leader.who),
            bound(leader.from, leader.began_earlier),
            or_dash(ending.map(|ending| bound(ending.at, ending.was_earlier))),
            or_dash(length(leader, lease.present_until)),
            or_dash(lease.gap_after(index).map(time::age)),
            or_dash(ending.map(|ending| <&str>::from(ending.how).to_owned())),
            ending.map_or_else(|| "present leader".to_owned(), reason),
        ]);
        if let Some(ending) = ending.filter(|_| style.has_colour) {
            table.paint(ENDED_COLUMN, colour(ending.how));
        }
    }
    table
}

/// How long it led, if both ends are known.
fn length(leader: &Leader, end: Time) -> Option<String> {
    let ending = leader.ending.as_ref();
    let is_known = !leader.began_earlier && ending.is_none_or(|ending| !ending.was_earlier);
    let to = ending.map_or(end, |ending| ending.at);
    is_known.then(|| time::age(to.seconds_since(leader.from)))
}

fn colour(how: Ended) -> Colour {
    match how {
        Ended::Lost => Colour::Red,
        Ended::Fenced | Ended::Deleted => Colour::Yellow,
        Ended::Released => Colour::Green,
        Ended::Unknown => Colour::Dim,
    }
}

fn name(who: &Actor) -> String {
    let holder = who.identity.as_deref().map(cause::holder_name);
    let known = who
        .pod
        .clone()
        .or(holder)
        .or_else(|| client(who))
        .or_else(|| who.host.clone());
    known.unwrap_or_else(|| {
        format!(
            "the program that wrote {}",
            who.log.as_deref().unwrap_or("a log")
        )
    })
}

fn client(who: &Actor) -> Option<String> {
    let client = who.client.as_ref()?;
    Some(match &client.address {
        Some(address) => format!("{} at {address}", client.user),
        None => client.user.clone(),
    })
}

pub(super) fn reason(ending: &LeadershipEnd) -> String {
    let text = match (&ending.reason, ending.how) {
        (
            EndReason::Release {
                user,
                reason,
                was_silent,
            },
            how,
        ) => {
            let text = match (was_silent, how) {
                (true, _) => format!("it stopped renewing, and {user} later released the Lease"),
                (false, Ended::Fenced) => format!("{user} took the Lease from it with a fence"),
                (false, _) => format!("{user} released the Lease"),
            };
            return match reason {
                Some(reason) => format!("{text}: {reason}"),
                None => text,
            };
        }
        (
            EndReason::Failover {
                user,
                details,
                reason,
            },
            _,
        ) => {
            let details = details.split(' ').map(cause::holder_name);
            let text = format!("{user} {}", details.collect::<Vec<_>>().join(" "));
            return match reason {
                Some(reason) => format!("{text}: {reason}"),
                None => text,
            };
        }
        (EndReason::DeletedBy(user), _) => return format!("{user} deleted the Lease"),
        (EndReason::Logged(explanation), _) => return cause::in_full(explanation),
        (EndReason::Refused(cause, _), _) => return cause::sentence(cause),
        (EndReason::Exited(exit), _) => {
            let reason = exit.reason.as_ref().map(|reason| format!(" ({reason})"));
            return format!(
                "its container exited with code {}{}",
                exit.exit_code,
                reason.unwrap_or_default()
            );
        }
        (EndReason::NodeLost(node), _) => {
            return format!("it stopped renewing, and its Node {node} is not Ready");
        }
        (EndReason::ExitedOnLoss, _) => {
            "its container exited with code 0, as OpenShift's operators do when they lose"
        }
        (EndReason::TakenEarly, _) => "the next leader took the Lease before it expired",
        (EndReason::GaveUp, _) => "it gave the Lease up",
        (EndReason::Silent, _) => "it stopped renewing",
        (EndReason::WritesStopped, _) => {
            "its writes stopped; at Metadata level, an audit log does not show whether the last was a release"
        }
        (EndReason::NotRecorded, Ended::Fenced) => "a forced release or a failover took the Lease",
        (EndReason::NotRecorded, Ended::Deleted) => "the Lease was deleted",
        (EndReason::NotRecorded, Ended::Released) => "the Lease was cleared",
        (EndReason::NotRecorded, Ended::Lost | Ended::Unknown) => "nothing that was read says why",
    };
    text.to_owned()
}

#[derive(Serialize)]
struct HistoryJson<'a> {
    #[serde(flatten)]
    period: Option<PeriodJson>,
    leases: Vec<LeaseHistoryJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    incidents: Vec<IncidentJson>,
}

#[derive(Serialize)]
struct PeriodJson {
    from: Time,
    to: Time,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LeaseHistoryJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    leaders: Vec<LeaderJson<'a>>,
    not_seen: Vec<PeriodJson>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LeaderJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_identity: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<String>,
    from: Time,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    began_earlier: bool,
    #[serde(flatten)]
    ending: Option<EndingJson>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EndingJson {
    to: Time,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ended_earlier: bool,
    ended: Ended,
    cause_kind: CauseKind,
    cause: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<String>,
}

impl From<Period> for PeriodJson {
    fn from(Period { from, to }: Period) -> Self {
        Self { from, to }
    }
}

impl<'a> LeaseHistoryJson<'a> {
    fn of(lease: &'a LeaseHistory) -> Self {
        let leader = |leader: &'a Leader| LeaderJson {
            holder_identity: leader.who.identity.as_deref(),
            pod: leader.who.pod.as_deref(),
            client: client(&leader.who),
            from: leader.from,
            began_earlier: leader.began_earlier,
            ending: leader.ending.as_ref().map(EndingJson::of),
        };
        Self {
            context: lease.key.context.as_deref(),
            namespace: lease.key.lease.namespace.as_deref(),
            name: lease.key.lease.name.as_deref(),
            leaders: lease.leaders.iter().map(leader).collect(),
            not_seen: lease.unseen.iter().copied().map(PeriodJson::from).collect(),
        }
    }
}

impl EndingJson {
    fn of(ending: &LeadershipEnd) -> Self {
        Self {
            to: ending.at,
            ended_earlier: ending.was_earlier,
            ended: ending.how,
            cause_kind: ending.cause_kind(),
            cause: reason(ending),
            evidence: match &ending.reason {
                EndReason::Logged(explanation) => Some(cause::quotation(&explanation.evidence)),
                EndReason::Refused(_, message) => Some(message.clone()),
                _ => None,
            },
        }
    }
}

//! The summary of each incident, with which `history` ends.

use std::io::{self, Write};

use serde::Serialize;

use crate::error::{Origin, Program, Subcommand, Suggestion};
use crate::history::cause::kind::CauseKind;
use crate::history::leaders::incidents::{Incident, Length};
use crate::history::leaders::sighting::HistoryKey;
use crate::history::words::leaders::{reason, title};
use crate::model::time::{Time, age};
use crate::output::command_line::command_line;
use crate::output::escape::escape;
use crate::output::style::OutputStyle;

const NAMED_LEASES: usize = 8;

pub fn write_summary(
    out: &mut dyn Write,
    incident: &Incident,
    style: OutputStyle,
    origin: &Origin,
) -> io::Result<()> {
    let length = match incident.length {
        Length::Failures(seconds) => format!("requests failed for at least {}", age(seconds)),
        Length::Gap(seconds) => format!("{} until the first new leader", age(seconds)),
        Length::Unknown => "nothing that was read shows its length".to_owned(),
    };
    let cause = incident
        .shown_by
        .as_ref()
        .map_or_else(|| "each loss has its own".to_owned(), reason);
    writeln!(out, "\nIncident at {}: {length}", incident.losses.from)?;
    for line in [
        format!("Cause: {cause}"),
        format!("Lost: {}", names(&incident.leases)),
        format!("Kept their leader: {}", names(&incident.survivors)),
    ] {
        writeln!(out, "{}", style.wrap("  ", "    ", &escape(&line)))?;
    }
    let Some(seconds) = incident.length.seconds() else {
        return Ok(());
    };
    let mut words = vec!["-A".to_owned(), format!("--outage={}s", seconds.max(1))];
    words.extend(
        incident.leases[0]
            .context
            .iter()
            .map(|context| format!("--context={context}")),
    );
    let risks = Suggestion {
        program: Program::Plugin(Subcommand::Risks),
        words,
    };
    writeln!(
        out,
        "  To see which leaders an outage of that length would end:"
    )?;
    writeln!(out, "    {}", command_line(&risks, origin))
}

fn names(leases: &[HistoryKey]) -> String {
    let named: Vec<String> = leases.iter().take(NAMED_LEASES).map(title).collect();
    match leases.len() - named.len() {
        _ if named.is_empty() => "none of those shown".to_owned(),
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IncidentJson {
    start: Time,
    end: Time,
    leases: Vec<String>,
    survivors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause_kind: Option<CauseKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

impl IncidentJson {
    pub fn of(incident: &Incident) -> Self {
        Self {
            start: incident.losses.from,
            end: incident.losses.to,
            leases: incident.leases.iter().map(title).collect(),
            survivors: incident.survivors.iter().map(title).collect(),
            seconds: incident.length.seconds(),
            cause_kind: incident.shown_by.as_ref().map(|ending| ending.cause_kind()),
            cause: incident.shown_by.as_ref().map(reason),
        }
    }
}

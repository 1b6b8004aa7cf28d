//! One election: its numbers, where they come from, and each risk with its exact change.

use std::io::{self, Write};

use crate::checks::report::write_step;
use crate::checks::risks::assessment::{Assessment, Fate, Forecast};
use crate::checks::risks::overview::left_out;
use crate::error::Origin;
use crate::model::timings::reading::{Basis, Certainty};
use crate::model::timings::{Timing, in_seconds};
use crate::output::escape::escape;
use crate::output::phrases::count;
use crate::output::style::{Colour, OutputStyle};

const LABELS: [&str; 3] = ["Lease duration", "Renew deadline", "Retry period"];
const LABEL_WIDTH: usize = 17;

pub fn write(
    out: &mut dyn Write,
    forecast: &Forecast,
    election: &Assessment,
    origin: &Origin,
    style: OutputStyle,
) -> io::Result<()> {
    for (label, text) in fields(election) {
        let label = format!("{:LABEL_WIDTH$}", format!("{label}:"));
        writeln!(
            out,
            "{}",
            style.wrap(&label, &" ".repeat(LABEL_WIDTH), &escape(&text))
        )?;
    }
    writeln!(out)?;
    let mut shown = Vec::new();
    for (risk, warning) in &election.warnings {
        let label = format!("{}: ", style.emphasise(risk.name, Colour::Yellow));
        writeln!(
            out,
            "{}",
            style.wrap(&label, "  ", &escape(&warning.message))
        )?;
        if shown.contains(&&warning.steps) {
            writeln!(out, "  the change above cures this too")?;
        } else {
            for step in &warning.steps {
                write_step(out, step, origin, style)?;
            }
        }
        shown.push(&warning.steps);
        writeln!(out)?;
    }
    for line in left_out(forecast)
        .into_iter()
        .chain([summary(forecast, election)])
    {
        writeln!(out, "{}", style.wrap("", "  ", &escape(&line)))?;
    }
    Ok(())
}

fn fields(election: &Assessment) -> Vec<(&'static str, String)> {
    use Timing::{LeaseDuration, RenewDeadline, RetryPeriod};
    let reading = &election.reading;
    let mut fields = vec![("Election", election.key.to_string())];
    fields.extend(election.system.map(|it| ("System", it.name.to_owned())));
    fields.extend(
        election
            .workload
            .as_ref()
            .map(|it| ("Workload", it.to_string())),
    );
    fields.extend(election.container.clone().map(|it| ("Container", it)));
    for timing in Timing::ALL {
        if timing != RenewDeadline || reading.library.is_none() {
            let value = in_seconds(reading.timings.get(timing));
            fields.push((
                LABELS[timing as usize],
                format!("{value}, {}", basis(election, timing)),
            ));
        }
    }
    if reading.settings_disagree {
        let text =
            "its settings do not give the duration that is in the Lease, so they were not used";
        fields.push(("Note", text.to_owned()));
    }
    let hedge = |from: &[Timing]| match reading.certainty_of(from) {
        Certainty::Assumed => "probably ",
        Certainty::Read | Certainty::Observed => "",
    };
    match reading.library {
        Some(library) => {
            fields.push((
                "Survives",
                format!(
                    "unknown. It elects with {library}, which does not follow client-go's rules"
                ),
            ));
        }
        None => {
            let timings = reading.timings;
            let [survives, ends, failover] =
                [timings.survives(), timings.ends(), timings.failover()].map(in_seconds);
            let probably = hedge(&[RenewDeadline, RetryPeriod]);
            fields.extend([
                ("Survives", format!("{probably}any outage of up to {survives}, which leaves it one more try before its deadline")),
                ("Ends", format!("{probably}in any outage of {ends} or more: one retry period, and then the deadline")),
                ("Failover", format!("{}up to {failover} with no leader after a crash: the duration, and a standby's slowest looks", hedge(&[LeaseDuration, RetryPeriod]))),
            ]);
        }
    }
    fields.push((
        "Standbys",
        election
            .standbys
            .map_or("unknown".to_owned(), |it| it.to_string()),
    ));
    let writes = if election.fate != Fate::NoLeader {
        format!(
            "{}{:.2} a second",
            hedge(&[RetryPeriod]),
            election.writes_per_second()
        )
    } else {
        "none, as it has no leader".to_owned()
    };
    fields.push(("Writes", writes));
    fields
}

fn basis(election: &Assessment, timing: Timing) -> String {
    let system = election.system.map_or("the system", |it| it.name);
    match election.reading.basis(timing) {
        Basis::Setting(name) => format!("read from {name}"),
        Basis::Default => format!("the default of {system}"),
        Basis::Proportion => format!("which {system} keeps in proportion to its one setting"),
        Basis::Lease => "observed in the Lease".to_owned(),
        Basis::Renewals => "observed between two renewals".to_owned(),
        Basis::Unreadable(name) => {
            format!("assumed, as {name} is set from a variable, or is no duration")
        }
        Basis::Assumed => "assumed, as no setting that was read gives it".to_owned(),
    }
}

fn summary(forecast: &Forecast, election: &Assessment) -> String {
    let outage = in_seconds(forecast.outage);
    let is_assumed = election.reading.certainty() == Certainty::Assumed;
    let probably = if is_assumed { "probably " } else { "" };
    let fate = match election.fate {
        Fate::Ends => format!("An outage of {outage} {probably}ends its leader."),
        Fate::MayEnd => format!("An outage of {outage} may end its leader."),
        Fate::NoLeader => "It has no leader now; describe says why.".to_owned(),
        Fate::Unknown => format!("Whether it survives an outage of {outage} is not known."),
        Fate::Survives => format!("It {probably}survives an outage of {outage}."),
    };
    let risks = match election.warnings.len() {
        _ if election.is_managed => {
            "It is managed: it runs outside the cluster, so only whoever runs the control plane can change it.".to_owned()
        }
        0 if election.ignored > 0 => "No other risk found.".to_owned(),
        0 => "No risk found.".to_owned(),
        found => format!("{} found.", count(found, "risk")),
    };
    format!("{fate} {risks}")
}

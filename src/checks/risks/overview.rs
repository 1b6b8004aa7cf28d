//! Many elections: a table, each risk once below it, and a last line that sums them up.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use crate::checks::report::write_step;
use crate::checks::risks::assessment::{Assessment, Fate, Forecast};
use crate::checks::risks::{ALL, Risk, short_deadline};
use crate::error::{Hint, Origin, Subcommand};
use crate::model::timings::reading::Certainty;
use crate::model::timings::{Timing, Timings, in_seconds};
use crate::output::escape::escape;
use crate::output::phrases::{count, some_of};
use crate::output::style::{Colour, OutputStyle};
use crate::output::table::Table;

const MOST_STEPS: usize = 3;
const SHORTEST_NAME: usize = 20;
/// A narrow terminal loses these, in this order. The risks are named below the table too.
const EXPENDABLE: [Column; 5] = [
    Column::Timings,
    Column::Risks,
    Column::Standbys,
    Column::Writes,
    Column::Failover,
];

pub struct Overview<'a> {
    pub forecasts: Vec<(&'a Origin, &'a Forecast)>,
    pub outage: Duration,
    pub shows_namespace: bool,
    /// No column is left out to fit the terminal.
    pub is_wide: bool,
    pub style: OutputStyle,
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Context,
    Namespace,
    Name,
    Fate,
    Survives,
    Failover,
    Standbys,
    Writes,
    Timings,
    Risks,
}

type Row<'a> = (&'a Origin, &'a Assessment);

impl<'a> Overview<'a> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rows: Vec<Row> = Vec::new();
        for (origin, forecast) in &self.forecasts {
            rows.extend(
                forecast
                    .elections
                    .iter()
                    .map(|election| (*origin, election)),
            );
        }
        rows.sort_by(|(_, a), (_, b)| a.rank().cmp(&b.rank()));
        let notes = self.write_table(out, &rows)?;
        for note in notes {
            self.say(out, &note)?;
        }
        writeln!(out)?;
        for risk in ALL {
            self.write_risk(out, risk, &rows)?;
        }
        let needs_a_look =
            |(_, it): &&Row| it.warnings.iter().any(|(risk, _)| !risk.has_common_steps);
        if let Some((origin, worst)) = rows.iter().find(needs_a_look) {
            let outage = format!("--outage={}", in_seconds(self.outage));
            let words = [&worst.key.name, "-n", &worst.key.namespace, &outage];
            let step = Hint::plugin(
                "name one election to get its exact change",
                Subcommand::Risks,
                words,
            );
            write_step(out, &step, origin, self.style)?;
            writeln!(out)?;
        }
        for (origin, forecast) in &self.forecasts {
            let context = origin
                .context
                .as_ref()
                .map_or(String::new(), |it| format!("{it}: "));
            for line in left_out(forecast) {
                self.say(out, &format!("{context}{line}"))?;
            }
        }
        self.say(out, &self.summary(&rows))
    }

    fn say(&self, out: &mut dyn Write, text: &str) -> io::Result<()> {
        writeln!(out, "{}", self.style.wrap("", "  ", &escape(text)))
    }

    /// Gives the notes that the table needs.
    fn write_table(&self, out: &mut dyn Write, rows: &[Row]) -> io::Result<Vec<String>> {
        use Column::*;
        let mut in_column = ALL.to_vec();
        in_column.retain(|risk| {
            **risk != short_deadline::RISK && !risk.has_common_steps && !is_shared(risk, rows)
        });
        let mut columns = vec![
            Context, Namespace, Name, Fate, Survives, Failover, Standbys, Writes, Timings, Risks,
        ];
        let has_risks = |row: &Row| !self.cell(Risks, *row, &in_column).is_empty();
        columns.retain(|column| match column {
            Context => rows.iter().any(|(origin, _)| origin.context.is_some()),
            Namespace => self.shows_namespace,
            Risks => rows.iter().any(has_risks),
            _ => true,
        });
        let table = |columns: &[Column], longest_name: usize| {
            let mut table = Table::default();
            table.row(columns.iter().map(|column| self.header(*column)));
            for row in rows {
                table.row(columns.iter().map(|column| match column {
                    Context | Namespace | Name => {
                        shortened(self.cell(*column, *row, &[]), longest_name)
                    }
                    _ => self.cell(*column, *row, &in_column),
                }));
                if let Some(position) = columns.iter().position(|it| *it == Fate)
                    && self.style.has_colour
                {
                    table.paint(position, colour(row.1));
                }
            }
            table
        };
        let width = self
            .style
            .width
            .filter(|_| !self.is_wide)
            .unwrap_or(usize::MAX);
        let fits = |table: Table| {
            table
                .lines()
                .iter()
                .all(|line| console::strip_ansi_codes(line).width() <= width)
        };
        let all = columns.len();
        let mut longest_name = usize::MAX;
        for expendable in EXPENDABLE {
            if !fits(table(&columns, longest_name)) {
                columns.retain(|column| *column != expendable);
            }
        }
        while longest_name > SHORTEST_NAME && !fits(table(&columns, longest_name)) {
            longest_name = longest_name.min(width / 2 + 4) - 4;
        }
        table(&columns, longest_name).write(out)?;

        let mut notes = Vec::new();
        let any = |is_so: fn(&Assessment) -> bool| rows.iter().any(|(_, it)| is_so(it));
        if any(|it| it.reading.certainty_of(&Timing::ALL) == Certainty::Assumed) {
            notes.push("~ marks what follows from an assumed timing.".to_owned());
        }
        if any(|it| it.reading.library.is_some()) {
            notes.push(
                "unknown: it does not elect with client-go, so no rule says what it survives."
                    .to_owned(),
            );
        }
        if any(|it| it.is_managed) {
            notes.push(
                "managed: it belongs to a control plane that runs outside the cluster.".to_owned(),
            );
        }
        if columns.len() < all || longest_name < usize::MAX {
            notes.push("-o wide shows what does not fit.".to_owned());
        }
        Ok(notes)
    }

    fn header(&self, column: Column) -> String {
        match column {
            Column::Context => "CONTEXT".into(),
            Column::Namespace => "NAMESPACE".into(),
            Column::Name => "NAME".into(),
            Column::Fate => format!("OUTAGE-{}", in_seconds(self.outage)),
            Column::Survives => "SURVIVES".into(),
            Column::Failover => "FAILOVER".into(),
            Column::Standbys => "STANDBYS".into(),
            Column::Writes => "WRITES/S".into(),
            Column::Timings => "TIMINGS".into(),
            Column::Risks => "RISKS".into(),
        }
    }

    fn cell(&self, column: Column, (origin, election): Row, risks: &[&Risk]) -> String {
        use Timing::{LeaseDuration, RenewDeadline, RetryPeriod};
        let reading = &election.reading;
        let marked = |from: &[Timing], text: String| match reading.certainty_of(from) {
            Certainty::Assumed => format!("~{text}"),
            Certainty::Read | Certainty::Observed => text,
        };
        let predicted = |from: &[Timing], rule: fn(Timings) -> Duration| match reading.predictable()
        {
            Some(timings) => marked(from, in_seconds(rule(timings))),
            None => "-".to_owned(),
        };
        match column {
            Column::Context => origin.context.as_deref().unwrap_or_default().to_owned(),
            Column::Namespace => election.key.namespace.clone(),
            Column::Name => election.key.name.clone(),
            Column::Fate => {
                let fate = match election.fate {
                    Fate::NoLeader => "no leader".to_owned(),
                    Fate::Unknown => "unknown".to_owned(),
                    Fate::Ends => marked(&[RenewDeadline, RetryPeriod], "ends".into()),
                    Fate::MayEnd => marked(&[RenewDeadline, RetryPeriod], "may end".into()),
                    Fate::Survives => marked(&[RenewDeadline, RetryPeriod], "survives".into()),
                };
                if election.is_managed {
                    format!("{fate} (managed)")
                } else {
                    fate
                }
            }
            Column::Survives => predicted(&[RenewDeadline, RetryPeriod], Timings::survives),
            Column::Failover => predicted(&[LeaseDuration, RetryPeriod], Timings::failover),
            Column::Standbys => election
                .standbys
                .map_or("-".to_owned(), |it| it.to_string()),
            Column::Writes if election.fate == Fate::NoLeader => "0".to_owned(),
            Column::Writes => marked(
                &[RetryPeriod],
                format!("{:.2}", election.writes_per_second()),
            ),
            Column::Timings if reading.library.is_some() => "-".to_owned(),
            Column::Timings => {
                let one =
                    |it: Timing| marked(&[it], reading.timings.get(it).as_secs_f64().to_string());
                Timing::ALL.map(one).join("/")
            }
            Column::Risks => {
                let own = risks.iter().filter(|risk| election.has(risk));
                own.map(|risk| risk.name).collect::<Vec<_>>().join(",")
            }
        }
    }

    fn write_risk(&self, out: &mut dyn Write, risk: &Risk, rows: &[Row]) -> io::Result<()> {
        let having: Vec<&Row> = rows.iter().filter(|(_, it)| it.has(risk)).collect();
        let name = |(origin, election): &&Row| match &origin.context {
            Some(context) => format!("{} in {context}", election.key),
            None => election.key.to_string(),
        };
        let who = match having.len() {
            0 => return Ok(()),
            _ if is_shared(risk, rows) => format!("all {} elections", having.len()),
            // The table's first rows are these.
            many if *risk == short_deadline::RISK => count(many, "election"),
            _ => some_of(having.iter().map(name)),
        };
        let label = format!("{}: ", self.style.emphasise(risk.name, Colour::Yellow));
        writeln!(
            out,
            "{}",
            self.style
                .wrap(&label, "  ", &escape(&format!("{} ({who}).", risk.when)))
        )?;

        let mut steps: Vec<(&Origin, &Hint)> = Vec::new();
        for (origin, election) in having.into_iter().filter(|_| risk.has_common_steps) {
            let warnings = election.warnings.iter().filter(|(own, _)| *own == risk);
            for step in warnings.flat_map(|(_, warning)| &warning.steps) {
                if !steps.contains(&(origin, step)) {
                    steps.push((origin, step));
                }
            }
        }
        for (origin, step) in steps.iter().take(MOST_STEPS) {
            write_step(out, step, origin, self.style)?;
        }
        if steps.len() > MOST_STEPS {
            writeln!(
                out,
                "  and {} more like these; -o json has them all",
                steps.len() - MOST_STEPS
            )?;
        }
        writeln!(out)
    }

    fn summary(&self, rows: &[Row]) -> String {
        let elections = || rows.iter().map(|(_, it)| *it);
        let outcomes = [
            (Fate::Ends, "will end"),
            (Fate::MayEnd, "may end"),
            (Fate::Survives, "will survive"),
            (Fate::NoLeader, "with no leader now"),
            (Fate::Unknown, "unknown"),
        ];
        let mut parts = Vec::new();
        for (fate, words) in outcomes {
            let having = || elections().filter(|it| it.fate == fate);
            let assumed = having().filter(|it| it.reading.certainty() == Certainty::Assumed);
            match (having().count(), assumed.count()) {
                (0, _) => {}
                (all, assumed)
                    if assumed == 0 || matches!(fate, Fate::NoLeader | Fate::Unknown) =>
                {
                    parts.push(format!("{all} {words}"))
                }
                (all, assumed) => parts.push(format!("{all} {words} ({assumed} assumed)")),
            }
        }
        let writes: f64 = elections().map(Assessment::writes_per_second).sum();
        let is_guessed =
            |it: &Assessment| it.reading.certainty_of(&[Timing::RetryPeriod]) == Certainty::Assumed;
        let about = if elections().any(is_guessed) {
            "about "
        } else {
            ""
        };
        format!(
            "{} in an outage of {}: {}. Together they write {about}{writes:.1} times a second.",
            count(rows.len(), "election"),
            in_seconds(self.outage),
            parts.join(", ")
        )
    }
}

/// What a forecast does not cover, a line for each reason.
pub fn left_out(forecast: &Forecast) -> Vec<String> {
    let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (risk, missing) in &forecast.skipped {
        by_reason
            .entry(missing.sentence())
            .or_default()
            .push(risk.name);
    }
    let skipped = by_reason
        .iter()
        .map(|(reason, names)| format!("Not fully checked: {}: {reason}.", names.join(", ")));
    let mut lines: Vec<String> = skipped.collect();
    if forecast.idle > 0 {
        lines.push(format!(
            "Left out: {} with no leader and no candidate.",
            count(forecast.idle, "election")
        ));
    }
    if forecast.ignored > 0 {
        lines.push(format!("Ignored: {}.", count(forecast.ignored, "election")));
    }
    let ignored_risks: usize = forecast.elections.iter().map(|it| it.ignored).sum();
    if ignored_risks > 0 {
        lines.push(format!("Ignored: {}.", count(ignored_risks, "risk")));
    }
    lines
}

fn is_shared(risk: &Risk, rows: &[Row]) -> bool {
    let mut own = rows.iter().filter(|(_, it)| !it.is_managed);
    own.clone().count() > 1 && own.all(|(_, it)| it.has(risk))
}

fn colour(election: &Assessment) -> Colour {
    match election.fate {
        _ if election.is_managed => Colour::Dim,
        Fate::Ends => Colour::Red,
        Fate::MayEnd | Fate::NoLeader | Fate::Unknown => Colour::Yellow,
        Fate::Survives => Colour::Green,
    }
}

/// Long names differ at their ends as often as at their starts, so the middle goes.
fn shortened(name: String, longest: usize) -> String {
    let letters: Vec<char> = name.chars().collect();
    let longest = longest.max(SHORTEST_NAME);
    if letters.len() <= longest {
        return name;
    }
    let (start, end) = (
        &letters[..longest / 2],
        &letters[letters.len() + 1 - longest.div_ceil(2)..],
    );
    start.iter().chain(['…'].iter()).chain(end).collect()
}

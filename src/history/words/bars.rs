//! Each Lease's leaders as a bar, on a time axis that all of them share.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::history::leaders::ending::Ended;
use crate::history::leaders::report::{History, LeaseHistory};
use crate::history::leaders::sighting::Period;
use crate::model::time::Time;
use crate::output::escape::escape;
use crate::output::style::{Colour, OutputStyle};

/// Room for the axis' two times.
const NARROWEST: usize = 42;
const WIDEST: usize = 100;
const WIDTH_OFF_A_TERMINAL: usize = 60;
const KEY: &str = "= led   | handover   x lost   . no leader   ? not seen";

/// What one column shows. Of several things in its time, the last here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    NotCreated,
    NoLeader,
    NotSeen,
    Led,
    Handover,
    Lost,
}

pub fn write(
    out: &mut dyn Write,
    history: &History,
    names: &[String],
    style: OutputStyle,
) -> io::Result<()> {
    let names: Vec<_> = names.iter().map(|name| escape(name)).collect();
    let indent = names.iter().map(|name| name.width()).max().unwrap_or(0) + 3;
    let columns = style.width.map_or(WIDTH_OFF_A_TERMINAL, |width| {
        width.saturating_sub(indent).clamp(NARROWEST, WIDEST)
    });
    let axis = Axis {
        period: known_period(history),
        columns,
    };
    if axis.period.to.seconds_since(axis.period.from) < 1 {
        return Ok(());
    }
    writeln!(out)?;
    let (from, to) = (axis.period.from.to_string(), axis.period.to.to_string());
    writeln!(
        out,
        "{:indent$}{from}{to:>rest$}",
        "",
        rest = columns.saturating_sub(from.len())
    )?;
    for (name, lease) in names.iter().zip(&history.leases) {
        write!(
            out,
            "{name}{:padding$}",
            "",
            padding = indent - name.width()
        )?;
        let mut bar = String::new();
        for alike in axis.marks(lease).chunk_by(PartialEq::eq) {
            let (symbol, colour) = look(alike[0]);
            bar += &style.paint(&symbol.repeat(alike.len()), colour);
        }
        writeln!(out, "{bar}")?;
    }
    writeln!(out, "{:indent$}{KEY}", "")
}

/// The axis starts where something is first known, so that an hour of Events is not squeezed by a blank day.
fn known_period(history: &History) -> Period {
    let leaders = history
        .leases
        .iter()
        .filter_map(|lease| lease.leaders.first());
    let first = leaders.map(|leader| leader.from).min();
    Period {
        from: first.map_or(history.period.from, |first| first.max(history.period.from)),
        to: history.period.to,
    }
}

fn look(mark: Mark) -> (&'static str, Colour) {
    match mark {
        Mark::NotCreated => (" ", Colour::Dim),
        Mark::NoLeader => (".", Colour::Red),
        Mark::NotSeen => ("?", Colour::Dim),
        Mark::Led => ("=", Colour::Green),
        Mark::Handover => ("|", Colour::Yellow),
        Mark::Lost => ("x", Colour::Red),
    }
}

struct Axis {
    period: Period,
    columns: usize,
}

impl Axis {
    fn column(&self, time: Time) -> usize {
        let seconds = |time: Time| {
            time.duration_since(self.period.from)
                .unwrap_or_default()
                .as_secs_f64()
        };
        let share = seconds(time) / seconds(self.period.to).max(1.0);
        ((share * self.columns as f64) as usize).min(self.columns - 1)
    }

    fn marks(&self, lease: &LeaseHistory) -> Vec<Mark> {
        let mut marks = vec![Mark::NoLeader; self.columns];
        if let Some(created) = lease.created {
            marks[..self.column(created)].fill(Mark::NotCreated);
        }
        let mut draw = |from: Time, to: Time, mark: Mark| {
            for cell in &mut marks[self.column(from.min(to))..=self.column(to)] {
                *cell = mark.max(*cell);
            }
        };
        for unseen in lease
            .unseen
            .iter()
            .filter(|unseen| unseen.to > self.period.from)
        {
            draw(unseen.from, unseen.to, Mark::NotSeen);
        }
        // Someone may well have led before the first leader that is known, so no gap is claimed there.
        if let Some(first) = lease
            .leaders
            .first()
            .filter(|first| lease.created.is_none() && first.from > self.period.from)
        {
            draw(self.period.from, first.from, Mark::NotSeen);
        }
        for leader in &lease.leaders {
            let Some(ending) = &leader.ending else {
                draw(leader.from, lease.present_until, Mark::Led);
                continue;
            };
            if ending.at < self.period.from {
                continue;
            }
            let is_doubtful = ending.was_earlier && lease.has_unseen(leader.last_seen, ending.at);
            draw(
                leader.from,
                if is_doubtful {
                    leader.last_seen
                } else {
                    ending.at
                },
                Mark::Led,
            );
            let mark = if ending.how == Ended::Lost {
                Mark::Lost
            } else {
                Mark::Handover
            };
            draw(ending.at, ending.at, mark);
        }
        // A leader that is seen before and after a gap need not have led throughout.
        for unseen in &lease.unseen {
            let inside = self.column(unseen.from) + 1..self.column(unseen.to);
            let cells = marks.get_mut(inside).into_iter().flatten();
            cells
                .filter(|cell| **cell == Mark::Led)
                .for_each(|cell| *cell = Mark::NotSeen);
        }
        marks
    }
}

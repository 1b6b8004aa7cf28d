//! Lays out one screenful of the live table.

use std::ops::Range;

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};

use crate::cluster::client::Cluster;
use crate::lease::judged::Judged;
use crate::lease::tracker::{Seconds, Tracker};
use crate::lease::verdict::State;
use crate::render::advice;
use crate::render::column::{Column, Layout};
use crate::render::escape::escape;
use crate::ui::live::chart;

const NARROWEST_CHART: usize = 12;
const ROOM_FOR_NOTES: usize = 42;
const GAP: &str = "   ";
const SHORTEST_NOTE: usize = 12;
/// Cells are cut to each width in turn, until that much room is left beside the table. Then columns go.
const FITS: [(usize, usize); 3] = [
    (100, 30 + ROOM_FOR_NOTES),
    (30, NARROWEST_CHART),
    (24, NARROWEST_CHART),
];
const KEPT_LONGEST: [Column; 3] = [Column::Name, Column::State, Column::Renewed];

pub struct Frame<'a> {
    pub cluster: &'a Cluster,
    pub tracker: &'a Tracker,
    pub watched: Range<Seconds>,
    pub rows: Vec<&'a Judged>,
    pub folded: Option<String>,
    /// Why the connection is lost.
    pub trouble: Option<&'a str>,
    pub layout: Layout,
}

impl Frame<'_> {
    /// At most `height` lines of at most `width` cells. `scrolled` is kept within the rows.
    pub fn lines(mut self, (width, height): (usize, usize), scrolled: &mut usize) -> Vec<String> {
        let headers = usize::from(self.layout.headers);
        let room = height
            .saturating_sub(2 + headers + usize::from(self.folded.is_some()))
            .max(1);
        *scrolled = (*scrolled).min(self.rows.len().saturating_sub(room));
        let visible = *scrolled..self.rows.len().min(*scrolled + room);
        let table = self.fitted_table(&visible, width);
        let table_width = widest(&table);
        let notes: Vec<String> = self.rows[visible.clone()]
            .iter()
            .map(|judged| advice::note(judged).unwrap_or_default())
            .collect();
        let left = width.saturating_sub(table_width + GAP.len());
        // The chart keeps its width as notes come and go.
        let for_notes = Some(left.saturating_sub(2 * NARROWEST_CHART).min(ROOM_FOR_NOTES))
            .filter(|room| *room >= SHORTEST_NOTE + GAP.len());
        let chart_width = (left - for_notes.unwrap_or(0)).min(chart::WIDEST);
        let line = |cells: &str, chart: &str, note: &str| {
            let (cells, chart) = (
                pad_str(cells, table_width, Alignment::Left, None),
                pad_str(chart, chart_width, Alignment::Left, Some("")),
            );
            format!("{cells}{GAP}{chart}{GAP}{}", escape(note))
        };
        let mut lines = vec![self.title()];
        lines.extend(
            table[..headers]
                .iter()
                .map(|header| line(header, &format!("LAST {chart_width}s"), "NOTE")),
        );
        for ((cells, judged), note) in table[headers..]
            .iter()
            .zip(&self.rows[visible.clone()])
            .zip(&notes)
        {
            let strip = self
                .tracker
                .get(&judged.lease.key)
                .map(|tracked| chart::strip(self.tracker, tracked, &self.watched, chart_width));
            lines.push(line(cells, &strip.unwrap_or_default(), note));
        }
        lines.extend(self.folded.take().or_else(|| {
            self.rows
                .is_empty()
                .then(|| "No Lease matches yet.".to_owned())
        }));
        let position = match visible.len() < self.rows.len() {
            true => format!(
                "rows {}-{} of {}, arrows scroll{GAP}",
                visible.start + 1,
                visible.end,
                self.rows.len()
            ),
            false => String::new(),
        };
        lines.push(self.styled(
            Style::new().dim(),
            &format!("{position}q quits{GAP}{}", chart::LEGEND),
        ));
        lines
            .iter()
            .take(height)
            .map(|line| truncate_str(line.trim_end(), width, "").into_owned())
            .collect()
    }

    fn fitted_table(&mut self, visible: &Range<usize>, width: usize) -> Vec<String> {
        self.layout.columns.retain(|column| *column != Column::Note);
        let (mut fits, mut room) = (FITS.into_iter().skip(1), FITS[0].1);
        self.layout.widest = FITS[0].0;
        loop {
            let table = self
                .layout
                .table(self.rows[visible.clone()].iter().copied())
                .lines();
            let spare = self
                .layout
                .columns
                .iter()
                .rposition(|column| !KEPT_LONGEST.contains(column));
            let excess = (widest(&table) + GAP.len() + room).saturating_sub(width);
            match (excess, fits.next(), spare) {
                (0, ..) => return table,
                (_, Some(fit), _) => (self.layout.widest, room) = fit,
                (_, None, Some(column)) => _ = self.layout.columns.remove(column),
                (_, None, None) if self.layout.widest > 12 => {
                    self.layout.widest = self.layout.widest.saturating_sub(excess).max(12)
                }
                (_, None, None) => return table,
            }
        }
    }

    fn title(&self) -> String {
        let time = self.cluster.clock.now().time_of_day();
        if let Some(trouble) = self.trouble {
            return self.styled(
                Style::new().red().bold(),
                &format!("{time}  DISCONNECTED  {trouble}"),
            );
        }
        let stale = self
            .rows
            .iter()
            .filter(|judged| judged.verdict.state == State::Stale)
            .count();
        let place = self
            .cluster
            .connection
            .context()
            .unwrap_or(&self.cluster.connection.server);
        self.styled(
            Style::new().bold(),
            &format!("{time}  {place}  {stale} Stale of {}", self.rows.len()),
        )
    }

    fn styled(&self, style: Style, text: &str) -> String {
        style
            .force_styling(self.layout.coloured)
            .apply_to(escape(text))
            .to_string()
    }
}

fn widest(lines: &[String]) -> usize {
    lines
        .iter()
        .map(|line| measure_text_width(line))
        .max()
        .unwrap_or(0)
}

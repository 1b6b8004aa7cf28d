//! Draws one frame of the live table.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Cell, Paragraph, Row, Table, Wrap};
use unicode_width::UnicodeWidthStr;

use crate::model::judged::Judged;
use crate::model::time::Seconds;
use crate::model::tracker::Tracker;
use crate::model::verdict::State;
use crate::output::advice;
use crate::output::column::TableLayout;
use crate::output::column::{self, Column};
use crate::output::escape::escape;
use crate::output::style::Colour;
use crate::ui::live::chart;
use crate::ui::live::keys::{Controls, FILTER_HELP, KEY_HELP};
use crate::ui::live::widths::{self, ColumnWidths, SPACING};

/// All that one frame shows. Its texts may be foreign, and are escaped here.
pub struct TableFrame<'a> {
    pub title: String,
    /// Why the rows cannot be believed. Every state is then shown as Unknown.
    pub alarm: Option<String>,
    pub warning: Option<&'a str>,
    pub rows: &'a [&'a Judged],
    pub folded: Option<String>,
    pub selected: usize,
    pub controls: &'a Controls,
    pub layout: &'a TableLayout,
    pub tracker: &'a Tracker,
    /// The time of the chart's right edge.
    pub now: Seconds,
}

impl TableFrame<'_> {
    /// `first_row` is scrolled as little as keeps the selected row in sight. The result is how many rows fit.
    pub fn draw(&self, frame: &mut Frame, first_row: &mut usize) -> usize {
        let width = usize::from(frame.area().width).max(1);
        let message = self.alarm.as_deref().or(self.warning).map(escape);
        let message_height = message
            .as_ref()
            .map_or(0, |text| text.width().div_ceil(width).min(2));
        let [title, message_area, table, selected, keys] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(message_height as u16),
            Constraint::Fill(1),
            Constraint::Length(1),
            Constraint::Length(1),
        ])
        .areas(frame.area());

        let other_lines = usize::from(self.layout.headers) + usize::from(self.folded.is_some());
        let room = usize::from(table.height).saturating_sub(other_lines).max(1);
        *first_row = (*first_row).min(self.rows.len().saturating_sub(room));
        *first_row = (*first_row).clamp((self.selected + 1).saturating_sub(room), self.selected);
        let visible = *first_row..self.rows.len().min(*first_row + room);

        frame.render_widget(self.title_line(&visible), title);
        if let Some(message) = message {
            let colour = if self.alarm.is_some() {
                Colour::Red
            } else {
                Colour::Yellow
            };
            let paragraph = Paragraph::new(message)
                .style(self.style(colour).bold())
                .wrap(Wrap { trim: true });
            frame.render_widget(paragraph, message_area);
        }
        self.draw_table(frame, table, visible);
        frame.render_widget(Line::from(self.selected_line()), selected);
        frame.render_widget(self.keys_line(width), keys);
        room
    }

    fn title_line(&self, visible: &Range<usize>) -> Line<'_> {
        let mut title = self.title.clone();
        if visible.len() < self.rows.len() {
            title += &format!(
                "  rows {}-{} of {}",
                visible.start + 1,
                visible.end,
                self.rows.len()
            );
        }
        if !self.controls.filter.is_empty() {
            title += &format!("  filter: {}", self.controls.filter);
        }
        Line::styled(escape(&title).into_owned(), Style::new().bold())
    }

    fn draw_table(&self, frame: &mut Frame, area: Rect, visible: Range<usize>) {
        let widths = widths::fit(self.wanted_widths(&visible), area.width.into());
        let mut constraints: Vec<usize> = widths.columns.iter().map(|(_, width)| *width).collect();
        constraints.extend(
            [widths.chart, widths.note]
                .into_iter()
                .filter(|width| *width > 0),
        );
        let mut rows = Vec::new();
        if self.layout.headers {
            let mut headers: Vec<String> = widths
                .columns
                .iter()
                .map(|(column, _)| column.header())
                .collect();
            headers.extend([format!("LAST {}s", widths.chart), "NOTE".to_owned()]);
            headers.truncate(constraints.len());
            rows.push(Row::new(headers));
        }
        for index in visible {
            let mut cells = self.cells(self.rows[index], &widths, index == self.selected);
            cells.truncate(constraints.len());
            rows.push(Row::new(cells));
        }
        let [table, below] =
            Layout::vertical([Constraint::Length(rows.len() as u16), Constraint::Fill(1)])
                .areas(area);
        let constraints = constraints
            .into_iter()
            .map(|width| Constraint::Length(width as u16));
        frame.render_widget(
            Table::new(rows, constraints).column_spacing(SPACING as u16),
            table,
        );
        match &self.folded {
            Some(folded) => {
                frame.render_widget(Line::styled(folded, self.style(Colour::Dim)), below)
            }
            None if self.rows.is_empty() => {
                frame.render_widget(Line::raw("No Lease matches yet."), below)
            }
            None => {}
        }
    }

    fn wanted_widths(&self, visible: &Range<usize>) -> Vec<(Column, usize)> {
        let width = |column: &Column| {
            let cells = self.rows[visible.clone()]
                .iter()
                .map(|judged| self.text(column, judged).width());
            // The table must not shift when a state changes.
            let least = if *column == Column::State {
                State::Unknown.to_string()
            } else {
                column.header()
            };
            cells.fold(least.len(), usize::max)
        };
        let columns = self
            .layout
            .columns
            .iter()
            .filter(|column| **column != Column::Note);
        columns
            .map(|column| (column.clone(), width(column)))
            .collect()
    }

    fn cells(
        &self,
        judged: &Judged,
        widths: &ColumnWidths,
        is_selected: bool,
    ) -> Vec<Cell<'static>> {
        let mut cells = Vec::new();
        for (column, width) in &widths.columns {
            let mut style = Style::new();
            if *column == Column::State {
                style = self.style(column::colour(self.state(judged)));
            } else if is_selected {
                style = style.reversed();
            }
            cells.push(Cell::new(shorten(self.text(column, judged), *width)).style(style));
        }
        let tracked = self.tracker.get(&judged.lease.key);
        let strip =
            tracked.map(|tracked| chart::strip(self.tracker, tracked, self.now, widths.chart));
        cells.push(Cell::new(strip.unwrap_or_default()));
        cells.push(Cell::new(
            escape(&self.note(judged).unwrap_or_default()).into_owned(),
        ));
        cells
    }

    fn text(&self, column: &Column, judged: &Judged) -> String {
        if *column == Column::State {
            return self.state(judged).to_string();
        }
        escape(&column.cell(judged, self.layout.wide).shown()).into_owned()
    }

    fn state(&self, judged: &Judged) -> State {
        if self.alarm.is_some() {
            State::Unknown
        } else {
            judged.verdict.state
        }
    }

    fn note(&self, judged: &Judged) -> Option<String> {
        if self.alarm.is_some() {
            return None;
        }
        if judged.verdict.state == State::Unknown {
            return Some("not renewed since the outage".to_owned());
        }
        advice::note(judged)
    }

    /// The selected row without its cuts.
    fn selected_line(&self) -> String {
        let Some(judged) = self.rows.get(self.selected) else {
            return String::new();
        };
        let holder = judged
            .lease
            .holder()
            .map(|_| format!("held by {}", self.text(&Column::Holder, judged)));
        let parts: Vec<String> = self.note(judged).into_iter().chain(holder).collect();
        escape(&format!("> {}  {}", judged.lease.key, parts.join("; "))).into_owned()
    }

    fn keys_line(&self, width: usize) -> Line<'_> {
        let dim = self.style(Colour::Dim);
        if self.controls.is_typing_filter {
            let typed = format!("/{}_  ", escape(&self.controls.filter));
            return Line::from(vec![Span::raw(typed), Span::styled(FILTER_HELP, dim)]);
        }
        let with_legend = format!("{KEY_HELP}    {}", chart::LEGEND);
        Line::styled(
            if with_legend.width() <= width {
                with_legend
            } else {
                KEY_HELP.to_owned()
            },
            dim,
        )
    }

    fn style(&self, colour: Colour) -> Style {
        let style = Style::new();
        match colour {
            _ if !self.layout.style.has_colour => style,
            Colour::Red => style.fg(Color::Red),
            Colour::Green => style.fg(Color::Green),
            Colour::Yellow => style.fg(Color::Yellow),
            Colour::Cyan => style.fg(Color::Cyan),
            Colour::Dim => style.dim(),
        }
    }
}

/// Cuts out the middle, because the Pods of one workload differ only at the end of their names.
fn shorten(text: String, width: usize) -> String {
    let characters: Vec<char> = text.chars().collect();
    if characters.len() <= width {
        return text;
    }
    let tail = (width / 3).min(6);
    let head = width.saturating_sub(tail + 1);
    characters[..head]
        .iter()
        .chain(&['…'])
        .chain(&characters[characters.len() - tail..])
        .collect()
}

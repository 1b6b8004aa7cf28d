//! Tables in kubectl's style: no borders, three spaces between columns, nothing after the last cell.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};

use tabled::grid::CompactGrid;
use tabled::grid::ansi::ANSIBuf;
use tabled::grid::config::{Borders, CompactConfig, Indent, Position, Sides};
use tabled::grid::dimension::{CompactGridDimension, Estimate};
use tabled::grid::records::IterRecords;

use crate::output::escape::escape;
use crate::output::style::Colour;

const GAP: usize = 3;
/// kubectl makes no column narrower than this, without its gap.
const NARROWEST_COLUMN: usize = 3;

/// Cells are escaped as they are added, and tabled measures and lays them out. They are kept end to end
/// in one string and not in tabled's `Builder`, which needs two allocations for each of 350,000 cells.
#[derive(Default)]
pub struct Table {
    text: String,
    cell_ends: Vec<usize>,
    rows: usize,
    colours: HashMap<Position, ANSIBuf>,
}

impl Table {
    /// Every row, the header too, has the same number of cells.
    pub fn row<C: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = C>) {
        for cell in cells {
            let cell = escape(cell.as_ref());
            self.text.push_str(&cell);
            self.text.extend(std::iter::repeat_n(
                ' ',
                NARROWEST_COLUMN.saturating_sub(cell.len()),
            ));
            self.cell_ends.push(self.text.len());
        }
        self.rows += 1;
    }

    /// Colours one cell of the row that was added last.
    pub fn paint(&mut self, column: usize, colour: Colour) {
        let (start, end) = colour.escape_codes();
        self.colours.insert(
            Position::new(self.rows - 1, column),
            ANSIBuf::new(start, end),
        );
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut result = Ok(());
        self.render(|line| {
            if result.is_ok() {
                result = writeln!(out, "{line}");
            }
        });
        result
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.render(|line| lines.push(line.to_owned()));
        lines
    }

    fn cell(&self, index: usize) -> &str {
        let start = if index == 0 {
            0
        } else {
            self.cell_ends[index - 1]
        };
        &self.text[start..self.cell_ends[index]]
    }

    fn render(&self, take_line: impl FnMut(&str)) {
        let Some(columns) = self.cell_ends.len().checked_div(self.rows) else {
            return;
        };
        let records = || {
            let row =
                move |row: usize| (0..columns).map(move |column| self.cell(row * columns + column));
            IterRecords::new((0..self.rows).map(row), columns, Some(self.rows))
        };
        let padding = Sides {
            right: Indent::spaced(GAP),
            ..Sides::filled(Indent::zero())
        };
        let config = CompactConfig::new()
            .set_borders(Borders::empty())
            .set_padding(padding);
        let mut widths = CompactGridDimension::default();
        widths.estimate(records(), &config);
        let mut lines = LineByLine {
            line: String::new(),
            take_line,
        };
        let grid = CompactGrid::new(records(), config, widths, &self.colours);
        grid.build(&mut lines).expect("LineByLine cannot fail");
        lines.end_line();
    }
}

/// Passes each line on as tabled ends it, without its padding, so that a large table is never held twice.
struct LineByLine<F> {
    line: String,
    take_line: F,
}

impl<F: FnMut(&str)> LineByLine<F> {
    fn end_line(&mut self) {
        (self.take_line)(self.line.trim_end_matches(' '));
        self.line.clear();
    }
}

impl<F: FnMut(&str)> fmt::Write for LineByLine<F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // Cells are escaped, so a line break is always tabled's own, which it writes by itself.
        if text == "\n" {
            self.end_line();
        } else {
            self.line.push_str(text);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(table: &Table) -> String {
        let mut out = Vec::new();
        table.write(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn columns_line_up_by_display_width() {
        let mut table = Table::default();
        table.row(["A", "HOLDER", "NOTE"]);
        table.row(["b", "日本語語", ""]);
        table.row(["c", "x\ny", "last"]);
        table.paint(0, Colour::Red);
        assert_eq!(
            shown(&table),
            "A     HOLDER     NOTE\nb     日本語語\n\x1b[31mc  \x1b[0m   x\\ny       last\n"
        );
    }

    #[test]
    fn a_wide_cell_far_down_is_not_cut() {
        let mut table = Table::default();
        (0..2000).for_each(|_| table.row(["a", "b"]));
        table.row(["a-much-longer-name", "b"]);
        assert!(shown(&table).ends_with("a                    b\na-much-longer-name   b\n"));
    }
}

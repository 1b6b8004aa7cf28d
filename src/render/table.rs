//! Tables in kubectl's style: no borders, three spaces between columns, nothing after the last cell.

use std::collections::HashMap;
use std::io::{self, Write};

use tabled::grid::CompactGrid;
use tabled::grid::ansi::ANSIStr;
use tabled::grid::config::{Borders, CompactConfig, Indent, Position, Sides};
use tabled::grid::dimension::Dimension;
use tabled::grid::records::IterRecords;
use unicode_width::UnicodeWidthStr;

use crate::render::escape::escape;
use crate::render::style::Colour;

const GAP: usize = 3;
const NARROWEST_COLUMN: usize = 6;

impl Colour {
    fn ansi(self) -> ANSIStr<'static> {
        let start = match self {
            Self::Red => "\x1b[31m",
            Self::Green => "\x1b[32m",
            Self::Yellow => "\x1b[33m",
            Self::Cyan => "\x1b[36m",
            Self::Dim => "\x1b[2m",
        };
        ANSIStr::new(start, "\x1b[0m")
    }
}

/// Cells are escaped as they are added, and kept end to end in one string: a table may have 50,000 rows.
#[derive(Default)]
pub struct Table {
    text: String,
    cell_ends: Vec<usize>,
    widths: Vec<usize>,
    rows: usize,
    colours: HashMap<Position, ANSIStr<'static>>,
}

impl Table {
    /// Every row, the header too, has the same number of cells.
    pub fn row<C: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = C>) {
        for (column, cell) in cells.into_iter().enumerate() {
            let cell = escape(cell.as_ref());
            if column == self.widths.len() {
                self.widths.push(NARROWEST_COLUMN);
            }
            let width = if cell.is_ascii() {
                cell.len()
            } else {
                cell.width()
            };
            self.widths[column] = self.widths[column].max(width + GAP);
            self.text.push_str(&cell);
            self.cell_ends.push(self.text.len());
        }
        self.rows += 1;
    }

    /// Colours one cell of the row that was added last.
    pub fn paint(&mut self, column: usize, colour: Colour) {
        self.colours
            .insert(Position::new(self.rows - 1, column), colour.ansi());
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.render()
            .split('\n')
            .take(self.rows)
            .try_for_each(|line| {
                out.write_all(line.trim_end_matches(' ').as_bytes())?;
                out.write_all(b"\n")
            })
    }

    pub fn lines(&self) -> Vec<String> {
        self.render()
            .split('\n')
            .take(self.rows)
            .map(|line| line.trim_end_matches(' ').to_owned())
            .collect()
    }

    fn render(&self) -> String {
        let columns = self.widths.len();
        let cell = |index: usize| {
            let start = index
                .checked_sub(1)
                .map_or(0, |previous| self.cell_ends[previous]);
            &self.text[start..self.cell_ends[index]]
        };
        let rows = (0..self.rows).map(|row| (row * columns..(row + 1) * columns).map(cell));
        let config = CompactConfig::new()
            .set_borders(Borders::empty())
            .set_padding(Sides::filled(Indent::zero()));
        CompactGrid::new(
            IterRecords::new(rows, columns, Some(self.rows)),
            config,
            self,
            &self.colours,
        )
        .to_string()
    }
}

impl Dimension for Table {
    fn get_width(&self, column: usize) -> usize {
        if column + 1 == self.widths.len() {
            0
        } else {
            self.widths[column]
        }
    }

    fn get_height(&self, _row: usize) -> usize {
        1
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
            "A     HOLDER     NOTE\nb     日本語語\n\x1b[31mc\x1b[0m     x\\ny       last\n"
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

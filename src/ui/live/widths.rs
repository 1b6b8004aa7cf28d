//! Shares the terminal's width between the live table's columns, its chart and its notes.

use crate::output::column::Column;
use crate::ui::live::chart;

/// The spaces between two columns.
pub const SPACING: usize = 2;
const NARROWEST_CHART: usize = 10;
/// A chart gets this much before notes get any.
const USEFUL_CHART: usize = 30;
const WIDEST_NOTE: usize = 42;
const NARROWEST_NOTE: usize = 20;
/// Longer names are cut even on a wide terminal, since the selected row is shown whole below the table.
const WIDEST_TEXT: usize = 60;
const COMFORTABLE_TEXT: usize = 30;
const NARROWEST_TEXT: usize = 11;
/// The columns that stay when the others have gone, in the order in which they go too.
const ESSENTIAL: [Column; 5] = [
    Column::Namespace,
    Column::Holder,
    Column::Renewed,
    Column::State,
    Column::Name,
];

#[derive(Debug, PartialEq, Eq)]
pub struct ColumnWidths {
    pub columns: Vec<(Column, usize)>,
    pub chart: usize,
    pub note: usize,
}

/// `columns` has the width that each column would like.
pub fn fit(mut columns: Vec<(Column, usize)>, width: usize) -> ColumnWidths {
    let used = |columns: &[(Column, usize)]| {
        columns
            .iter()
            .map(|(_, width)| width + SPACING)
            .sum::<usize>()
    };
    for (_, wanted) in &mut columns {
        *wanted = WIDEST_TEXT.min(*wanted);
    }
    while used(&columns) + 2 * USEFUL_CHART + WIDEST_NOTE > width {
        let too_long = columns
            .iter_mut()
            .filter(|(_, wanted)| *wanted > COMFORTABLE_TEXT);
        let Some((_, longest)) = too_long.max_by_key(|(_, wanted)| *wanted) else {
            break;
        };
        *longest -= 1;
    }
    // Each pass gives up the least useful thing that is left.
    while used(&columns) + NARROWEST_CHART > width && columns.len() > 1 {
        let widest = (0..columns.len())
            .max_by_key(|index| columns[*index].1)
            .unwrap_or(0);
        let optional = columns
            .iter()
            .rposition(|(column, _)| !ESSENTIAL.contains(column));
        if let Some(index) = optional {
            columns.remove(index);
        } else if columns[widest].1 > NARROWEST_TEXT {
            columns[widest].1 -= 1;
        } else {
            let first_to_go = ESSENTIAL
                .into_iter()
                .find(|essential| columns.iter().any(|(column, _)| column == essential));
            columns.retain(|(column, _)| Some(column) != first_to_go.as_ref());
        }
    }
    let left = width.saturating_sub(used(&columns));
    let mut note = left.saturating_sub(USEFUL_CHART + SPACING).min(WIDEST_NOTE);
    if note < NARROWEST_NOTE {
        note = 0;
    }
    let chart = if note == 0 {
        left
    } else {
        left - note - SPACING
    };
    ColumnWidths {
        columns,
        chart: chart.min(chart::WIDEST),
        note,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::column::Column::*;

    fn usual() -> Vec<(Column, usize)> {
        vec![
            (Namespace, 22),
            (Name, 48),
            (State, 7),
            (Holder, 45),
            (Renewed, 7),
            (Duration, 8),
        ]
    }

    #[test]
    fn the_holder_stays_at_80_columns_and_a_wide_terminal_gets_more_history() {
        let narrow = fit(usual(), 80);
        assert!(
            narrow
                .columns
                .iter()
                .any(|(column, width)| *column == Holder && *width >= 15),
            "{narrow:?}"
        );
        assert!(narrow.chart >= NARROWEST_CHART);
        assert!(fit(usual(), 320).chart > 120);
    }

    #[test]
    fn the_table_is_never_wider_than_the_terminal() {
        for width in NARROWEST_TEXT + SPACING..400 {
            let ColumnWidths {
                columns,
                chart,
                note,
            } = fit(usual(), width);
            let cells: usize = columns.iter().map(|(_, width)| width + SPACING).sum();
            assert!(cells + chart + note <= width, "{width}");
            assert!(columns.iter().any(|(column, _)| *column == Name));
        }
    }
}

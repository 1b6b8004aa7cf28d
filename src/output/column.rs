//! The columns of a table of Leases.

use std::borrow::Cow;

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::time::{Time, age};
use crate::model::verdict::State;
use crate::output::advice;
use crate::output::style::{Colour, OutputStyle};
use crate::output::table::Table;

/// Longer than any real identity; one huge cell would widen every row.
pub const WIDEST_CELL: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, EnumString, IntoStaticStr, EnumIter)]
#[strum(serialize_all = "SCREAMING-KEBAB-CASE", ascii_case_insensitive)]
pub enum Column {
    Context,
    Namespace,
    Name,
    State,
    Holder,
    Renewed,
    Duration,
    Overdue,
    Type,
    System,
    HolderStatus,
    Pod,
    Node,
    Held,
    Transitions,
    Age,
    Note,
    Labels,
    /// The value of the label with this key.
    #[strum(disabled)]
    Label(String),
}

/// What a cell sorts by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell<'a> {
    Nothing,
    Count(i64),
    Seconds(i64),
    Text(Cow<'a, str>),
}

impl Column {
    /// The names that `--sort-by` takes.
    pub fn names() -> Vec<String> {
        Self::iter()
            .map(|column| column.header().to_lowercase())
            .collect()
    }

    pub fn header(&self) -> String {
        match self {
            // kubectl leaves out a label's prefix.
            Self::Label(key) => key.rsplit('/').next().unwrap_or(key).to_uppercase(),
            _ => <&str>::from(self).to_owned(),
        }
    }

    pub fn needs_holder(&self) -> bool {
        matches!(self, Self::HolderStatus | Self::Pod | Self::Node)
    }

    /// `wide` keeps the identity whole.
    pub fn cell<'a>(&self, judged: &'a Judged, wide: bool) -> Cell<'a> {
        let Judged { lease, verdict, .. } = judged;
        let since = |time: Option<Time>| {
            time.map(|time| Cell::Seconds(verdict.observed.seconds_since(time)))
        };
        let cell = match self {
            Self::Context => text(judged.context.as_deref()),
            Self::Namespace => text(Some(&lease.key.namespace)),
            Self::Name => text(Some(&lease.key.name)),
            Self::State => text(Some(verdict.state.into())),
            Self::Holder if wide => text(lease.holder()),
            Self::Holder => lease
                .holder()
                .map(|holder| Cell::Text(identity::abridged(identity::short(holder)))),
            Self::Renewed => verdict.age().map(Cell::Seconds),
            Self::Duration => lease.holder().and(verdict.duration).map(Cell::Seconds),
            Self::Overdue => verdict.overdue().map(Cell::Seconds),
            Self::Type => text(Some(verdict.kind.into())),
            Self::System => text(verdict.system_name()),
            Self::HolderStatus => text(judged.holder_status().map(Into::into)),
            Self::Pod => judged.pod().map(|pod| {
                let near = pod.key.namespace == lease.key.namespace;
                Cell::Text(if near {
                    pod.key.name.as_str().into()
                } else {
                    pod.key.to_string().into()
                })
            }),
            Self::Node => text(judged.node()),
            // It is on the holder's clock.
            Self::Held => since(
                lease
                    .holder()
                    .and(lease.spec.acquire_time)
                    .map(|time| time.plus(-verdict.skew.unwrap_or(0))),
            ),
            Self::Transitions => lease
                .spec
                .lease_transitions
                .map(|count| Cell::Count(count.into())),
            Self::Age => since(lease.created),
            Self::Note => advice::note(judged).map(|note| Cell::Text(note.into())),
            Self::Label(key) => text(Some(lease.labels.get(key).map_or("", String::as_str))),
            Self::Labels => Some(Cell::Text(labels(judged).into())),
        };
        cell.unwrap_or(Cell::Nothing)
    }
}

fn text(text: Option<&str>) -> Option<Cell<'_>> {
    text.map(|text| Cell::Text(text.into()))
}

pub fn labels(judged: &Judged) -> String {
    let pairs: Vec<String> = judged
        .lease
        .labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    if pairs.is_empty() {
        "<none>".to_owned()
    } else {
        pairs.join(",")
    }
}

impl<'a> Cell<'a> {
    pub fn shown(self) -> Cow<'a, str> {
        match self {
            Self::Nothing => "-".into(),
            Self::Count(count) => count.to_string().into(),
            Self::Seconds(seconds) => age(seconds).into(),
            Self::Text(text) => text,
        }
    }
}

pub fn colour(state: State) -> Colour {
    match state {
        State::Stale => Colour::Red,
        State::Held => Colour::Green,
        State::Locked | State::Unknown => Colour::Yellow,
        State::Fenced => Colour::Cyan,
        State::Free => Colour::Dim,
    }
}

pub struct TableLayout {
    pub columns: Vec<Column>,
    /// Identities are shown whole.
    pub wide: bool,
    pub headers: bool,
    pub style: OutputStyle,
}

impl TableLayout {
    pub fn table<'a>(&self, leases: impl IntoIterator<Item = &'a Judged>) -> Table {
        let mut table = Table::default();
        if self.headers {
            table.row(self.columns.iter().map(Column::header));
        }
        let state_column = self
            .columns
            .iter()
            .position(|column| *column == Column::State);
        for judged in leases {
            table.row(self.columns.iter().map(|column| self.text(column, judged)));
            if let Some(column) = state_column
                && self.style.has_colour
            {
                table.paint(column, colour(judged.verdict.state));
            }
        }
        table
    }

    fn text<'a>(&self, column: &Column, judged: &'a Judged) -> Cow<'a, str> {
        match column.cell(judged, self.wide) {
            Cell::Nothing if *column == Column::Note && self.columns.last() == Some(column) => {
                "".into()
            }
            Cell::Text(text) if text.len() > WIDEST_CELL && *column != Column::Labels => {
                format!("{}...", &text[..text.floor_char_boundary(WIDEST_CELL - 3)]).into()
            }
            cell => cell.shown(),
        }
    }
}

//! A set of Leases in the format that `-o` and its companion flags ask for.

use std::borrow::Cow;
use std::io::{self, Write};
use std::str::FromStr;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::model::judged::Judged;
use crate::model::status::Status;
use crate::model::systems::system::Type;
use crate::model::verdict::State;
use crate::output::column::{Cell, Column, TableLayout};
use crate::output::custom_columns::Columns;
use crate::output::escape::escape;
use crate::output::json;
use crate::output::jsonpath::{FieldPath, Template};
use crate::output::style::OutputStyle;
use crate::output::yaml;
use crate::output::{advice, election};

const MOST_HEARTBEATS_SHOWN: usize = 50;

#[derive(Clone, Default)]
pub struct ListOptions {
    /// `None` is the plain table.
    pub format: Option<Format>,
    pub no_headers: bool,
    pub show_labels: bool,
    /// The labels that each get a column.
    pub label_columns: Vec<String>,
    pub show_managed_fields: bool,
    pub sort_by: Option<SortKey>,
}

#[derive(Clone, Debug)]
pub enum Format {
    Wide,
    Name,
    Json,
    Yaml,
    JsonPath(Template),
    CustomColumns(Columns),
}

#[derive(Clone, Debug)]
pub enum SortKey {
    Column(Column),
    Field(FieldPath),
}

/// What the command, not the user's flags, decides about a listing.
pub struct ListShape {
    /// Those between the name and the note, without `-o wide`.
    pub columns: &'static [Column],
    pub contexts: bool,
    pub namespaces: bool,
    /// One exact name was asked for, so its object stands alone and not in a List.
    pub single: bool,
    pub may_fold: bool,
}

impl ListOptions {
    pub fn is_table(&self) -> bool {
        matches!(self.format, None | Some(Format::Wide))
    }

    /// Whether some Leases can be printed before the others are known.
    pub fn prints_row_by_row(&self) -> bool {
        let is_one_document = matches!(
            self.format,
            Some(Format::Json | Format::Yaml | Format::JsonPath(_))
        );
        !is_one_document && self.sort_by.is_none()
    }

    pub fn needs_objects(&self) -> bool {
        !(self.is_table() || matches!(self.format, Some(Format::Name)))
            || matches!(self.sort_by, Some(SortKey::Field(_)))
    }

    pub fn needs_holders(&self) -> bool {
        let by_holder =
            matches!(self.sort_by, Some(SortKey::Column(ref column)) if column.needs_holder());
        by_holder || self.needs_objects() || matches!(self.format, Some(Format::Wide))
    }

    pub fn layout(&self, shape: &ListShape, style: OutputStyle) -> TableLayout {
        use Column::*;
        let wide = matches!(self.format, Some(Format::Wide));
        let mut columns = Vec::new();
        columns.extend(shape.contexts.then_some(Context));
        columns.extend(shape.namespaces.then_some(Namespace));
        columns.push(Name);
        columns.extend_from_slice(shape.columns);
        if wide {
            let extra = [
                Type,
                System,
                HolderStatus,
                Pod,
                Node,
                Held,
                Transitions,
                Age,
            ];
            columns.extend(
                extra
                    .into_iter()
                    .filter(|column| !shape.columns.contains(column)),
            );
        }
        columns.push(Note);
        columns.extend(self.label_columns.iter().cloned().map(Label));
        columns.extend(self.show_labels.then_some(Labels));
        TableLayout {
            columns,
            wide,
            headers: !self.no_headers,
            style,
        }
    }

    /// The outer error is about the Leases or the template, and the inner one about `out`.
    pub fn write(
        &self,
        out: &mut dyn Write,
        mut leases: Vec<&Judged>,
        shape: &ListShape,
        style: OutputStyle,
    ) -> Result<io::Result<()>> {
        self.sort(&mut leases)?;
        let document = |managed_fields: bool| match leases[..] {
            [only] if shape.single => Document::One(object(only, managed_fields)),
            _ => Document::List {
                api_version: "v1",
                items: Items {
                    leases: &leases,
                    managed_fields,
                },
                kind: "List",
                metadata: json!({"resourceVersion": ""}),
            },
        };
        Ok(match &self.format {
            Some(Format::Json) => json::write_pretty(out, &document(self.show_managed_fields)),
            Some(Format::Yaml) => yaml::write(out, &json!(document(self.show_managed_fields))),
            Some(Format::JsonPath(template)) => {
                // A script gets the exact bytes, as from kubectl.
                let foreign: fn(&str) -> Cow<'_, str> = if style.is_terminal {
                    escape
                } else {
                    |text| text.into()
                };
                let text = template
                    .render(&json!(document(true)), foreign)
                    .map_err(Error::failed)?;
                out.write_all(text.as_bytes())
            }
            Some(Format::CustomColumns(columns)) => {
                let table = columns.table(
                    leases.iter().map(|judged| object(judged, true)),
                    !self.no_headers,
                );
                table.write(out)
            }
            Some(Format::Name) => leases.iter().try_for_each(|it| {
                writeln!(
                    out,
                    "lease.coordination.k8s.io/{}",
                    escape(&it.lease.key.name)
                )
            }),
            None | Some(Format::Wide) if leases.is_empty() => Ok(()),
            None | Some(Format::Wide) => self.write_table(out, leases, shape, style),
        })
    }

    fn write_table(
        &self,
        out: &mut dyn Write,
        mut leases: Vec<&Judged>,
        shape: &ListShape,
        style: OutputStyle,
    ) -> io::Result<()> {
        let mut folded = 0;
        if shape.may_fold && style.is_terminal {
            folded = fold_heartbeats(&mut leases);
        }
        self.layout(shape, style).table(leases).write(out)?;
        if folded > 0 {
            writeln!(
                out,
                "... and {folded} Held heartbeats; --type=Heartbeat shows them"
            )?;
        }
        Ok(())
    }

    /// The sort is stable, so Leases that tie stay in the order given.
    pub fn sort(&self, leases: &mut [&Judged]) -> Result<()> {
        match &self.sort_by {
            None => {}
            Some(SortKey::Column(column)) => {
                leases.sort_by_cached_key(|judged| column.cell(judged, true))
            }
            Some(SortKey::Field(path)) => {
                let key = |judged: &&Judged| match path.find(&object(judged, true)).first() {
                    None | Some(Value::Null) => Cell::Nothing,
                    Some(Value::String(text)) => Cell::Text(text.clone().into()),
                    Some(other) => other
                        .as_i64()
                        .map_or_else(|| Cell::Text(other.to_string().into()), Cell::Count),
                };
                leases.sort_by_cached_key(key);
                if leases.last().is_some_and(|last| key(last) == Cell::Nothing) {
                    return Err(Error::failed("no Lease has the field that --sort-by names")
                        .hint("-o json shows the fields"));
                }
            }
        }
        Ok(())
    }
}

/// Takes out healthy heartbeats if there are too many to see past, and returns how many it took.
pub fn fold_heartbeats(leases: &mut Vec<&Judged>) -> usize {
    let is_routine = |judged: &Judged| {
        judged.verdict.kind == Type::Heartbeat && judged.verdict.state == State::Held
    };
    let count = leases.iter().filter(|judged| is_routine(judged)).count();
    if count <= MOST_HEARTBEATS_SHOWN {
        return 0;
    }
    leases.retain(|judged| !is_routine(judged));
    count
}

/// The Lease as kubectl prints it, with our `status`.
pub fn object(judged: &Judged, managed_fields: bool) -> Value {
    let key = &judged.lease.key;
    let named = || json!({"metadata": {"namespace": key.namespace, "name": key.name}});
    let mut object = judged.value().unwrap_or_else(named);
    if let Some(Value::Object(metadata)) = object.get_mut("metadata").filter(|_| !managed_fields) {
        metadata.remove("managedFields");
    }

    object["status"] = json!(Status::of(judged, advice::note(judged), election::reason));
    object
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Document<'a> {
    One(Value),
    List {
        api_version: &'a str,
        items: Items<'a>,
        kind: &'a str,
        metadata: Value,
    },
}

/// Builds each object only as it is written.
struct Items<'a> {
    leases: &'a [&'a Judged],
    managed_fields: bool,
}

impl Serialize for Items<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.leases
                .iter()
                .map(|judged| object(judged, self.managed_fields)),
        )
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .split_once('=')
            .map_or((text, None), |(name, rest)| (name, Some(rest)))
        {
            ("wide", None) => Ok(Self::Wide),
            ("name", None) => Ok(Self::Name),
            ("json", None) => Ok(Self::Json),
            ("yaml", None) => Ok(Self::Yaml),
            ("jsonpath", Some(template)) => Template::parse(template).map(Self::JsonPath),
            ("custom-columns", Some(spec)) => Columns::parse(spec).map(Self::CustomColumns),
            _ => Err(
                "expected wide, name, json, yaml, jsonpath=TEMPLATE or custom-columns=SPEC"
                    .to_owned(),
            ),
        }
    }
}

impl FromStr for SortKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('.') {
            return FieldPath::parse(text).map(Self::Field);
        }
        let columns = || Column::names().join(", ");
        text.parse()
            .map(Self::Column)
            .map_err(|_| format!("expected a field path, or one of {}", columns()))
    }
}

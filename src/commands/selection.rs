//! The flags that choose Leases, the same on every command.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::cluster::leases::Detail;
use crate::commands::connection::duration;
use crate::error::{Error, Result};
use crate::facts::query::{HolderLookup, Query};
use crate::model::filter::Filter;
use crate::model::holder::HolderStatus;
use crate::model::name::Name;
use crate::model::systems::system::Type;
use crate::model::time::Time;
use crate::model::verdict::State;

#[derive(clap::Args, Clone, Default)]
pub struct Names {
    /// A Lease: its name, NAMESPACE/NAME, or a glob with * and ?. Or the Leases of deploy/NAME, sts/NAME, ds/NAME or pod/NAME
    #[arg(value_name = "NAME")]
    pub names: Vec<Name>,
    /// Do not fail if NAME does not exist
    #[arg(long, help_heading = "Selection")]
    pub ignore_not_found: bool,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Look in all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Select by label, as in kubectl
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    /// Select by metadata.name or metadata.namespace, as in kubectl
    #[arg(long, value_name = "SELECTOR")]
    pub field_selector: Option<String>,
    /// Only these states
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, value_parser = one_of::<State>())]
    pub state: Vec<State>,
    /// Only these types
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, value_parser = one_of::<Type>())]
    pub r#type: Vec<Type>,
    /// Only holders with these statuses
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, value_parser = one_of::<HolderStatus>())]
    pub holder_status: Vec<HolderStatus>,
    /// Only those last renewed at least this long ago
    #[arg(long, value_name = "DURATION", value_parser = age)]
    pub older_than: Option<Duration>,
    /// Only this holder: its whole identity, or the Pod or host name in it
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub holder: Option<String>,
    /// Only those whose holder runs on this Node
    #[arg(long, value_name = "NODE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub node: Option<String>,
}

impl Selection {
    pub fn query(&self, names: &Names, detail: Detail, holders: HolderLookup) -> Query {
        let selector =
            |flag: &Option<String>| flag.as_deref().unwrap_or_default().trim().to_owned();
        Query {
            names: names.names.clone(),
            ignore_not_found: names.ignore_not_found,
            all_namespaces: self.all_namespaces,
            label_selector: selector(&self.selector),
            field_selector: selector(&self.field_selector),
            filter: self.filter(),
            detail,
            holders,
            is_for_writing: false,
        }
    }

    pub fn filter(&self) -> Filter {
        Filter {
            states: self.state.clone(),
            types: self.r#type.clone(),
            holder_statuses: self.holder_status.clone(),
            older_than: self.older_than.map(|duration| duration.as_secs() as i64),
            holder: self.holder.clone(),
            // `kubectl get node -o name` prints `node/NAME`.
            node: self
                .node
                .as_ref()
                .map(|it| it.trim_start_matches("node/").to_owned()),
        }
    }

    /// For a command that is about one state only.
    pub fn filter_within(&self, state: State) -> Result<Filter> {
        if !self.state.is_empty() && !self.state.contains(&state) {
            return Err(Error::usage(format!(
                "this command selects only {state} Leases, so --state must include {state}"
            )));
        }
        Ok(Filter {
            states: vec![state],
            ..self.filter()
        })
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Saved files")]
pub struct Saved {
    /// Read saved JSON or YAML in place of a cluster: a file, a folder, an archive, or - for standard input
    #[arg(short, long, value_name = "PATH")]
    pub filename: Vec<PathBuf>,
    /// The time to judge saved Leases at, such as 2026-01-31T12:00:00Z, or now
    #[arg(long, value_name = "TIME", requires = "filename", value_parser = time)]
    pub at: Option<Time>,
}

/// Takes `-f` only to say why it cannot be used.
#[derive(clap::Args, Clone, Default)]
pub struct NoSaved {
    #[arg(short, long, hide = true, num_args = 0..=1, default_missing_value = "")]
    filename: Option<String>,
}

impl NoSaved {
    pub fn check(&self, command: &str) -> Result<()> {
        match self.filename {
            None => Ok(()),
            Some(_) => Err(Error::usage(format!(
                "{command} needs a live cluster, so it does not take -f (--filename)"
            ))
            .hint("list, describe, stale, holder and doctor read saved files")),
        }
    }
}

pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|text| text.parse::<T>())
}

/// A bare `30` would be seconds, and whoever prunes by it meant days.
fn age(text: &str) -> Result<Duration, String> {
    if text.parse::<u64>().is_ok_and(|count| count > 0) {
        Err("it needs a unit, as in 90s, 12h or 30d".to_owned())
    } else {
        duration(text)
    }
}

fn time(text: &str) -> Result<Time, String> {
    if text == "now" {
        Ok(jiff::Timestamp::now().into())
    } else {
        text.parse()
    }
}

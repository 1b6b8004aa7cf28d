//! Answers kubectl's request for what can follow the words typed so far.

use std::ffi::OsString;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::FromArgMatches;
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate, complete};

use crate::checks;
use crate::cluster::client::Cluster;
use crate::cluster::connection::kubeconfig;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::request::TimeoutPolicy;
use crate::commands::connection::ConnectionFlags;
use crate::error::{Exit, Result};
use crate::facts::{object_names, related};
use crate::model::name::Name;
use crate::output::column::Column;
use crate::output::escape::escape;
use crate::ui::Ui;

/// A user who pressed Tab does not wait for a slow cluster.
const TIME_LIMIT: Duration = Duration::from_millis(1800);
/// kubectl's directives: offer no file names, and also add no space.
const NO_FILES: &str = ":4";
const NO_FILES_OR_SPACE: &str = ":6";
const TARGET_PREFIXES: [&str; 4] = ["deploy/", "sts/", "ds/", "pod/"];
const FORMATS: [&str; 6] = [
    "wide",
    "name",
    "json",
    "yaml",
    "jsonpath=",
    "custom-columns=",
];

/// A kind of value that clap cannot list by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueKind {
    Lease,
    Namespace,
    Node,
    Context,
    Cluster,
    User,
    Check,
    Column,
    Format,
}

impl ValueKind {
    fn of(argument: &clap::Arg) -> Option<Self> {
        match argument.get_id().as_str() {
            "names" => Some(Self::Lease),
            "namespace" => Some(Self::Namespace),
            "node" | "to" => Some(Self::Node),
            "ignore" => Some(Self::Check),
            "context" | "contexts" => Some(Self::Context),
            "cluster" => Some(Self::Cluster),
            "user" => Some(Self::User),
            "sort_by" => Some(Self::Column),
            "output" if argument.get_possible_values().is_empty() => Some(Self::Format),
            _ => None,
        }
    }
}

/// What has been typed.
struct Typed<'a> {
    definition: &'a clap::Command,
    /// The finished words, after an empty one that stands for the program's name.
    before: Vec<OsString>,
    current: String,
}

/// Prints a candidate a line for the last of `words`, as kubectl expects.
pub async fn answer(ui: &Ui, definition: &clap::Command, words: &[OsString]) -> Result<Exit> {
    let mut before = words.to_vec();
    let current = before.pop().unwrap_or_default().display().to_string();
    before.insert(0, OsString::new());
    let typed = Typed {
        definition,
        before,
        current,
    };

    // The first pass finds out which kind of value is wanted, so that only that list is fetched.
    let (mut candidates, wanted) = typed.candidates(&[]);
    if let Some(kind) = wanted
        && let Ok(Some(values)) = tokio::time::timeout(TIME_LIMIT, typed.values(kind)).await
    {
        candidates = typed.candidates(&values).0;
    }
    let directive = match &candidates[..] {
        [only] if only.ends_with(['/', '=']) => NO_FILES_OR_SPACE,
        _ => NO_FILES,
    };
    ui.print(|out| {
        for candidate in &candidates {
            writeln!(out, "{}", escape(candidate))?;
        }
        writeln!(out, "{directive}")
    })?;
    Ok(Exit::Done)
}

impl Typed<'_> {
    /// The current word up to and including `separator`, or nothing if it has none.
    fn prefix_through(&self, separator: char) -> &str {
        self.current
            .find(separator)
            .map_or("", |end| &self.current[..=end])
    }

    /// Offers `values` for any argument that has a [`ValueKind`], and also returns the kind that clap asked for.
    fn candidates(&self, values: &[String]) -> (Vec<String>, Option<ValueKind>) {
        let is_flag = self.current.starts_with('-');
        let wanted = Arc::new(OnceLock::new());
        let offer = |argument: clap::Arg| match ValueKind::of(&argument) {
            None => argument,
            Some(ValueKind::Lease) if is_flag => argument,
            Some(kind) => {
                let wanted = wanted.clone();
                let values = values.to_vec();
                argument.add(ArgValueCandidates::new(move || {
                    wanted.get_or_init(|| kind);
                    values.iter().map(CompletionCandidate::new).collect()
                }))
            }
        };
        let command = self.definition.clone().mut_args(offer);
        let mut command = command.mut_subcommands(|subcommand| subcommand.mut_args(offer));
        let mut words = self.before.clone();
        words.push(self.current.clone().into());
        let folder = std::env::current_dir().ok();
        let found = complete(&mut command, words, self.before.len(), folder.as_deref());

        // The shell completes only what follows `--flag=`.
        let flag = if is_flag {
            self.prefix_through('=')
        } else {
            ""
        };
        let mut candidates = Vec::new();
        for candidate in found.unwrap_or_default() {
            let word = candidate.get_value().to_string_lossy();
            if is_flag || !word.starts_with('-') {
                candidates.push(word.trim_start_matches(flag).to_owned());
            }
        }
        (candidates, wanted.get().copied())
    }

    /// `None` if they cannot be had. A message would garble the user's command line.
    async fn values(&self, kind: ValueKind) -> Option<Vec<String>> {
        let lenient = self.definition.clone().ignore_errors(true);
        let matches = lenient.try_get_matches_from(&self.before).ok()?;
        let options = ConnectionFlags::from_arg_matches(&matches).ok()?.options();
        let config = || kubeconfig::load(options.kubeconfig.as_deref()).ok();
        let cluster = || Cluster::new(&options, Rc::new(drop)).ok();
        Some(match kind {
            ValueKind::Format => FORMATS.map(str::to_owned).into(),
            ValueKind::Check => checks::names().map(str::to_owned).collect(),
            ValueKind::Column => Column::names(),
            ValueKind::Context => Vec::from_iter(config()?.contexts.into_iter().map(|it| it.name)),
            ValueKind::Cluster => Vec::from_iter(config()?.clusters.into_iter().map(|it| it.name)),
            ValueKind::User => Vec::from_iter(config()?.auth_infos.into_iter().map(|it| it.name)),
            ValueKind::Namespace => {
                Vec::from_iter(related::namespaces(&cluster()?).await.ok()?.into_keys())
            }
            ValueKind::Node => object_names::nodes(&cluster()?).await.ok()?,
            ValueKind::Lease => self.lease_names(&cluster()?).await?,
        })
    }

    async fn lease_names(&self, cluster: &Cluster) -> Option<Vec<String>> {
        let prefix = self.prefix_through('/');
        let typed = format!("{prefix}*").parse::<Name>().ok()?;
        let is_everywhere = self
            .before
            .iter()
            .any(|word| word == "-A" || word == "--all-namespaces");
        let default = (!is_everywhere).then(|| cluster.connection.namespace());
        if let Some(kind) = typed.target {
            let names = object_names::targets(cluster, kind, default).await.ok()?;
            return Some(names.iter().map(|name| format!("{prefix}{name}")).collect());
        }
        let scope = Scope::default().in_namespace(typed.namespace_or(default));
        let listed = cluster
            .list(&scope, Detail::Record, TimeoutPolicy::OneTry)
            .await
            .ok()?;
        let names = listed
            .leases
            .iter()
            .map(|judged| format!("{prefix}{}", judged.lease.key.name));
        // The kinds would crowd the list of Leases, so they are offered once a letter has been typed.
        let kinds = TARGET_PREFIXES.iter().filter(|_| !self.current.is_empty());
        Some(names.chain(kinds.map(ToString::to_string)).collect())
    }
}

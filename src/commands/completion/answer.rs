//! Answers kubectl's request for what can follow the words typed so far.

use std::ffi::OsString;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::FromArgMatches;
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate, complete};

use crate::cluster::client::Cluster;
use crate::cluster::connection::kubeconfig;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::request::TimeoutPolicy;
use crate::commands::connection::ConnectionFlags;
use crate::error::{Exit, Result};
use crate::lease::name::Name;
use crate::render::column::Column;
use crate::render::escape::escape;
use crate::source::related;
use crate::ui::Ui;

/// A Tab key cannot wait for a sick cluster.
const TIME_LIMIT: Duration = Duration::from_millis(1800);
/// kubectl's directives: offer no file names, and also add no space.
const NO_FILES: &str = ":4";
const NO_FILES_OR_SPACE: &str = ":6";

/// Prints a candidate a line for the last of `words`, as kubectl expects.
pub async fn answer(ui: &Ui, definition: &clap::Command, words: &[OsString]) -> Result<Exit> {
    let mut words: Vec<OsString> = [OsString::new()].iter().chain(words).cloned().collect();
    if words.len() == 1 {
        words.push(OsString::new());
    }
    // The first pass finds out which argument is being completed; only then is its list fetched.
    let (mut found, wanted) = candidates(definition, &words, &[]);
    if let Some(argument) = wanted {
        let values = tokio::time::timeout(TIME_LIMIT, values(definition, argument, &words)).await;
        found = candidates(
            definition,
            &words,
            &values.ok().flatten().unwrap_or_default(),
        )
        .0;
    }
    // The shell completes only what follows `--flag=`.
    let current = words[words.len() - 1].to_string_lossy();
    let flag = current
        .find('=')
        .filter(|_| current.starts_with('-'))
        .map_or("", |end| &current[..=end]);
    let found: Vec<&str> = found
        .iter()
        .filter(|it| current.starts_with('-') || !it.starts_with('-'))
        .map(|it| it.trim_start_matches(flag))
        .collect();
    let goes_on = matches!(found[..], [only] if only.ends_with(['/', '=']));
    ui.print(|out| {
        found
            .iter()
            .try_for_each(|candidate| writeln!(out, "{}", escape(candidate)))?;
        writeln!(
            out,
            "{}",
            if goes_on { NO_FILES_OR_SPACE } else { NO_FILES }
        )
    })?;
    Ok(Exit::Done)
}

/// Also the argument whose `values` were asked for, if one was.
fn candidates(
    definition: &clap::Command,
    words: &[OsString],
    values: &[String],
) -> (Vec<String>, Option<&'static str>) {
    let wanted = Arc::new(OnceLock::new());
    let is_flag = words
        .last()
        .is_some_and(|word| word.to_string_lossy().starts_with('-'));
    let offer = |argument: clap::Arg| {
        let known = [
            "names",
            "namespace",
            "context",
            "contexts",
            "cluster",
            "user",
            "sort_by",
        ]
        .into_iter()
        .find(|id| argument.get_id() == id);
        let known = known.or((argument.get_id() == "output"
            && argument.get_possible_values().is_empty())
        .then_some("output"));
        let Some(id) = known.filter(|id| *id != "names" || !is_flag) else {
            return argument;
        };
        let (wanted, values) = (wanted.clone(), values.to_vec());
        argument.add(ArgValueCandidates::new(move || {
            wanted.get_or_init(|| id);
            values.iter().map(CompletionCandidate::new).collect()
        }))
    };
    let mut command = definition
        .clone()
        .mut_args(offer)
        .mut_subcommands(|subcommand| subcommand.mut_args(offer));
    let found = complete(
        &mut command,
        words.to_vec(),
        words.len() - 1,
        std::env::current_dir().ok().as_deref(),
    );
    let found = found
        .unwrap_or_default()
        .iter()
        .map(|candidate| candidate.get_value().to_string_lossy().into_owned())
        .collect();
    (found, wanted.get().copied())
}

async fn values(
    definition: &clap::Command,
    argument: &str,
    words: &[OsString],
) -> Option<Vec<String>> {
    let (current, before) = words.split_last()?;
    let matches = definition
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(before)
        .ok()?;
    let flags = ConnectionFlags::from_arg_matches(&matches).ok()?.options();
    let config = || kubeconfig::load(flags.kubeconfig.as_deref()).ok();
    let current = current.to_string_lossy();
    Some(match argument {
        "output" => [
            "wide",
            "name",
            "json",
            "yaml",
            "jsonpath=",
            "custom-columns=",
        ]
        .map(str::to_owned)
        .into(),
        "sort_by" => Column::names(),
        "context" | "contexts" => config()?
            .contexts
            .into_iter()
            .map(|named| named.name)
            .collect(),
        "cluster" => config()?
            .clusters
            .into_iter()
            .map(|named| named.name)
            .collect(),
        "user" => config()?
            .auth_infos
            .into_iter()
            .map(|named| named.name)
            .collect(),
        "namespace" => related::namespaces(&Cluster::new(&flags, Rc::new(drop)).ok()?)
            .await
            .ok()?
            .into_keys()
            .collect(),

        _ => {
            let cluster = Cluster::new(&flags, Rc::new(drop)).ok()?;
            let everywhere = before
                .iter()
                .any(|word| word == "-A" || word == "--all-namespaces");
            let prefix = current.find('/').map_or("", |end| &current[..=end]);
            let typed = format!("{prefix}*").parse::<Name>().ok()?.namespace;
            let namespace = typed
                .as_deref()
                .or((!everywhere).then(|| cluster.connection.namespace()));
            let listing = cluster
                .list(
                    &Scope::default().in_namespace(namespace),
                    Detail::Record,
                    TimeoutPolicy::OneTry,
                )
                .await
                .ok()?;
            listing
                .leases
                .iter()
                .map(|judged| format!("{prefix}{}", judged.lease.key.name))
                .collect()
        }
    })
}

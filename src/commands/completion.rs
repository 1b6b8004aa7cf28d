use std::ffi::OsString;
use std::path::{Path, PathBuf};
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
use crate::error::{Context, Error, Exit, Result};
use crate::lease::name::Name;
use crate::render::column::Column;
use crate::render::command_line::PLUGIN;
use crate::render::escape::escape;
use crate::source::related;
use crate::ui::Ui;

/// The first word of the call that the helper script makes.
pub const REQUEST: &str = "__complete";
/// A Tab key cannot wait for a sick cluster.
const TIME_LIMIT: Duration = Duration::from_millis(1800);
/// kubectl's directives: offer no file names, and also add no space.
const NO_FILES: &str = ":4";
const NO_FILES_OR_SPACE: &str = ":6";

/// Set up Tab completion, or print the helper that kubectl needs for it
///
/// kubectl completes a plugin through a helper on PATH, in every shell for which its own completion is set up.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease completion --install
  kubectl lease completion --install ~/bin")]
pub struct Args {
    /// Print this shell's script for the binary when it is run directly, not through kubectl
    #[arg(conflicts_with = "install")]
    shell: Option<clap_complete::Shell>,
    /// Write the helper into this folder [default: the plugin's own]
    #[arg(long, value_name = "FOLDER")]
    install: Option<Option<PathBuf>>,
}

pub fn run(ui: &Ui, definition: &clap::Command, args: &Args) -> Result<Exit> {
    let name = PLUGIN
        .trim_start_matches("kubectl ")
        .replace('-', "_")
        .replace(' ', "-");
    if let Some(shell) = args.shell {
        let mut script = Vec::new();
        clap_complete::generate(
            shell,
            &mut definition.clone(),
            format!("kubectl-{name}"),
            &mut script,
        );
        return ui.print(|out| out.write_all(&script)).map(|()| Exit::Done);
    }
    let (file, script) = match cfg!(windows) {
        true => (
            format!("kubectl_complete-{name}.cmd"),
            format!("@kubectl-{name} {REQUEST} %*\r\n"),
        ),
        false => (
            format!("kubectl_complete-{name}"),
            format!("#!/bin/sh\nkubectl-{name} {REQUEST} \"$@\"\n"),
        ),
    };
    let Some(folder) = &args.install else {
        return ui
            .print(|out| out.write_all(script.as_bytes()))
            .map(|()| Exit::Done);
    };
    let folder = folder.clone().or_else(own_folder).ok_or_else(|| {
        Error::failed("cannot tell where the plugin is")
            .hint("name a folder on PATH after --install")
    })?;
    let path = folder.join(file);
    write_executable(&path, &script)
        .context(format_args!("cannot write {}", path.display()))
        .map_err(|error| error.hint("name another folder on PATH after --install"))?;
    ui.say(&format!("Wrote {}.", path.display()));
    if !folders_on_path().any(|known| known.canonicalize().ok() == folder.canonicalize().ok()) {
        ui.warn("that folder is not on PATH, so kubectl will not find it");
    }
    Ok(Exit::Done)
}

fn folders_on_path() -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .collect::<Vec<_>>()
        .into_iter()
}

/// Where the plugin was found, not where a link to it leads: only krew's `bin` is on PATH.
fn own_folder() -> Option<PathBuf> {
    let program = PathBuf::from(std::env::args_os().next()?);
    let given = program
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(Path::to_owned);
    given.or_else(|| {
        folders_on_path().find(|folder| {
            folder
                .join(&program)
                .with_extension(std::env::consts::EXE_EXTENSION)
                .is_file()
        })
    })
}

fn write_executable(path: &Path, script: &str) -> std::io::Result<()> {
    std::fs::write(path, script)?;
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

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
        "context" => config()?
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

//! `list -w` on a terminal: the live table, and the commands that its keys run.

use clap::FromArgMatches;
use crossterm::event::{KeyCode, KeyModifiers};

use crate::commands::sources::Sources;
use crate::commands::{describe, failover, history, release, watch};
use crate::error::{Error, Exit, Program, Result, Suggestion};
use crate::facts::Source;
use crate::facts::query::Query;
use crate::model::record::Key;
use crate::output::column::Column;
use crate::output::command_line::command_line;
use crate::output::listing::ListOptions;
use crate::ui::Ui;
use crate::ui::live::keys::RowCommand;
use crate::ui::live::screen::pause_for_key;
use crate::ui::live::table::{Choice, HISTORY, LiveTable};

pub async fn run(
    ui: &Ui,
    sources: &Sources,
    source: &Source,
    query: &Query,
    options: &ListOptions,
    columns: &'static [Column],
) -> Result<Exit> {
    let cluster = source.require_cluster()?;
    let (watched, observer, _) = watch::start(ui, cluster, query, HISTORY).await?;
    let mut table = LiveTable::new(ui, cluster, watched, observer, options, columns);
    loop {
        let Some(choice) = ui.defer_interrupt().run_until_cancelled(table.show()).await else {
            return Ok(Exit::Interrupted);
        };
        let (command, key) = match choice? {
            Choice::Leave(exit) => return Ok(exit),
            Choice::Run(command, key) => (command, key),
        };
        if let Some(exit) = table
            .watch_during(visit(ui, sources, source, command, &key))
            .await?
        {
            return Ok(exit);
        }
    }
}

/// Runs a command on the ordinary screen. The result is an exit code if the user does not want the table back.
async fn visit(
    ui: &Ui,
    sources: &Sources,
    source: &Source,
    command: RowCommand,
    key: &Key,
) -> Result<Option<Exit>> {
    let typed = Suggestion {
        program: Program::Plugin(command.into()),
        words: vec![key.name.clone(), "-n".to_owned(), key.namespace.clone()],
    };
    ui.say("");
    ui.say_unwrapped(&format!("$ {}", command_line(&typed, &source.origin)));

    let sources = sources.in_namespace(&key.namespace);
    // A command that writes takes the interrupt over before its first write, so it is never dropped half way.
    let ran = ui
        .defer_interrupt()
        .run_until_cancelled_owned(dispatch(ui, &sources, command, &key.name))
        .await;
    let exit = match ran {
        Some(Ok(exit)) => exit,
        Some(Err(error)) => ui.report(&error, &source.origin),
        None => Exit::Interrupted,
    };
    if exit == Exit::Interrupted {
        return Ok(Some(exit));
    }
    ui.say("Press q to quit, or any other key to go back to the table.");
    let Some(pressed) = ui
        .defer_interrupt()
        .run_until_cancelled(pause_for_key())
        .await
    else {
        return Ok(Some(Exit::Interrupted));
    };
    let pressed = pressed?;
    Ok(match pressed.code {
        KeyCode::Char('c') if pressed.modifiers.contains(KeyModifiers::CONTROL) => {
            Some(Exit::Interrupted)
        }
        KeyCode::Char('q') => Some(Exit::Done),
        _ => None,
    })
}

async fn dispatch(ui: &Ui, sources: &Sources, command: RowCommand, name: &str) -> Result<Exit> {
    match command {
        RowCommand::Release => release::run(ui, sources, &arguments(name)?).await,
        RowCommand::Failover => failover::run(ui, sources, &arguments(name)?).await,
        RowCommand::History => history::run(ui, sources, &arguments(name)?).await,
        RowCommand::Describe => describe::run(ui, sources, &arguments(name)?).await,
    }
}

/// A command's arguments, as if the user had typed only the Lease's name.
fn arguments<A: clap::Args + FromArgMatches>(name: &str) -> Result<A> {
    let command = A::augment_args(clap::Command::new("lease").no_binary_name(true));
    let parsed = command
        .try_get_matches_from(["--", name])
        .and_then(|matches| A::from_arg_matches(&matches));
    parsed.map_err(|error| Error::usage(error.to_string()))
}

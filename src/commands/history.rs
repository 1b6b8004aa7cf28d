use std::time::Duration;

use crate::cluster::leases::Detail;
use crate::commands::connection::duration;
use crate::commands::output::JsonOnly;
use crate::commands::report;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Result};
use crate::facts::history::files::Note;
use crate::facts::history::from_files::FileOptions;
use crate::facts::history::records::Doubts;
use crate::facts::history::{from_cluster, from_files};
use crate::facts::query::{HolderLookup, Query};
use crate::history::leaders::report::History;
use crate::history::words;
use crate::model::need::{Missing, Need};
use crate::output::command_line::PLUGIN;
use crate::ui::Ui;
use crate::{dump, input, output};

pub const CLUSTER_PERIOD: Duration = Duration::from_secs(24 * 3600);

/// Show who led when, how each leader ended, and why
///
/// From a cluster it reads Events, the release record, and the candidates' current and previous logs.
/// With -f it reads audit logs, logs, dumps and saved `watch -o json`.
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  kubectl lease history deploy/my-operator -n operators
  kubectl lease history -n kube-system --since 3h
  kubectl lease history kube-scheduler -f audit.log.gz
  kubectl lease history -f support-bundle.tar.gz -o json")]
#[command(mut_arg("filename", |flag| flag.help(
    "Read an audit log, a log, a dump or a saved watch, a folder or archive of them, or - for standard input"
)))]
pub struct Args {
    /// How far back to look [default: 24h; with -f, all of the files]
    #[arg(long, value_name = "DURATION", value_parser = period)]
    since: Option<Duration>,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<JsonOnly>,
    #[command(flatten)]
    pub names: Names,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    saved: Saved,
}

pub fn period(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        period if period.as_secs() == 0 => Err("it must be at least 1s".to_owned()),
        period => Ok(period),
    }
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let query = args
        .selection
        .query(&args.names, Detail::Record, HolderLookup::Elections);
    if args.saved.filename.is_empty() {
        in_cluster(ui, sources, args, &query).await
    } else {
        in_files(ui, sources, args, &query).await
    }
}

async fn in_cluster(ui: &Ui, sources: &Sources, args: &Args, query: &Query) -> Result<Exit> {
    let source = sources.cluster()?;
    let progress = ui.progress();
    progress.set("Finding the Leases and their candidates");
    let mut found = source.find(query).await?;
    progress.set("Reading Events and logs");
    let reading = |done, all| progress.set(&format!("Reading logs: {done} of {all} Pods"));
    let since = args.since.unwrap_or(CLUSTER_PERIOD);
    let gathered = from_cluster::gather(&source, query, &found, since, &reading).await?;
    drop(progress);
    found
        .misses
        .retain(|(key, _)| !gathered.deleted.contains(key));

    let history = gathered.history.as_ref();
    if history.is_some() || found.misses.is_empty() {
        print(ui, sources, args, history)?;
    }
    if history.is_none() && found.leases.is_empty() {
        report::if_empty(ui, query, &found, "Leases");
    } else if history.is_none() {
        ui.say(
            "Only heartbeats were found, and they have no leaders. Name one to see its history.",
        );
    }
    let mut warnings = output::election::not_looked_at(&found.inventory);
    if !warnings.is_empty() {
        warnings = vec![format!(
            "some candidates' logs may be missing. Not looked at: {}",
            warnings.join(", ")
        )];
    }
    if let Some(gap) = gathered.event_gap {
        let need = Need::Events;
        let sentence = Missing { need, gap }.sentence();
        warnings.push(format!("{sentence}; earlier leaders may be missing"));
    }
    let log_gaps = gathered.log_gaps.iter().map(Missing::sentence);
    warnings.extend(log_gaps.map(|gap| format!("{gap}; leaders and causes may be missing")));
    warnings.iter().for_each(|warning| ui.warn(warning));
    Ok(report::gaps(ui, &source, query, &found))
}

async fn in_files(ui: &Ui, sources: &Sources, args: &Args, query: &Query) -> Result<Exit> {
    let options = FileOptions {
        paths: &args.saved.filename,
        query,
        namespace: sources.options.namespace.as_deref(),
        since: args.since,
        at: args.saved.at,
        local_now: jiff::Timestamp::now(),
        systems: sources.systems,
    };
    let progress = ui.progress();
    let reading =
        |name: &str, bytes: u64| progress.set(&format!("Reading {name}: {} MiB", bytes >> 20));
    let mut gathered = from_files::gather(&options, &reading).await?;
    drop(progress);

    let files: Vec<String> = options.paths.iter().map(|path| input::name(path)).collect();
    let files = files.join(", ");
    if !query.ignore_not_found {
        let unknown = gathered.unknown_names.iter();
        let errors = unknown
            .map(|name| Error::failed(format!("no leader of {name} is recorded in {files}")));
        gathered.problems.extend(errors.collect::<Vec<_>>());
    }
    if gathered.history.is_none() && gathered.doubts.undated > 0 {
        let error = Error::failed(format!("no line of {files} that shows a leader has a date"));
        gathered.problems.push(error);
    }
    if gathered.history.is_some() || gathered.problems.is_empty() {
        print(ui, sources, args, gathered.history.as_ref())?;
    }
    if gathered.history.is_none() && gathered.problems.is_empty() && !query.ignore_not_found {
        ui.say(&format!("No leaders found in {files}."));
        ui.tip(&format!("{} timeline shows all that a log says of Leases. An audit policy must record writes to leases", *PLUGIN));
    }
    for warning in dump::words::left_out(&gathered.left_out) {
        ui.warn(&warning);
    }
    warn_of_files(ui, &gathered.notes);
    warn_of_doubts(ui, &gathered.doubts);
    let exits = gathered
        .problems
        .iter()
        .map(|error| ui.report(error, &sources.origin()));
    Ok(exits.max().unwrap_or(Exit::Done))
}

pub fn warn_of_files(ui: &Ui, notes: &[(String, Note)]) {
    let mut not_text = Vec::new();
    for (file, note) in notes {
        match note {
            Note::Empty => ui.warn(&format!("{file} is empty")),
            Note::NotText => not_text.push(file),
            Note::Read(account) => {
                if let Some(example) = &account.example {
                    let count = account.unread;
                    ui.warn(&format!(
                        "entries of {file} that could not be read: {count}. For example, {example}"
                    ));
                }
            }
        }
    }
    if !not_text.is_empty() {
        ui.warn(&format!(
            "left out, as they are not text: {}",
            output::phrases::some_of(not_text)
        ));
    }
}

fn warn_of_doubts(ui: &Ui, doubts: &Doubts) {
    for source in &doubts.unnamed {
        ui.warn(&format!(
            "lines of {source} were left out, because they name no Lease"
        ));
    }
    if !doubts.unnamed.is_empty() {
        ui.tip("if all the logs are about one Lease, give it as NAMESPACE/NAME");
    }
    if doubts.undated > 0 {
        ui.warn(&format!(
            "acquisitions and losses with no date were left out: {}",
            doubts.undated
        ));
        ui.tip("save logs with kubectl logs --timestamps");
    }
    if doubts.assumes_year {
        ui.warn("some lines give no year and no time zone; the latest possible year and UTC are assumed");
    } else if doubts.assumes_zone {
        ui.warn("some lines give no time zone; UTC is assumed");
    }
    if let Some(time) = doubts.ages_from {
        ui.warn(&format!("the table gives ages, which are counted back from {time}; --at sets when it was printed"));
    }
}

fn print(ui: &Ui, sources: &Sources, args: &Args, history: Option<&History>) -> Result<()> {
    ui.print(|out| match (args.output, history) {
        (Some(JsonOnly::Json), _) => words::leaders::write_json(out, history),
        (None, Some(history)) => {
            words::leaders::write_text(out, history, ui.style(), &sources.origin())
        }
        (None, None) => Ok(()),
    })
}

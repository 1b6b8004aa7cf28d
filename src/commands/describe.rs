use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

use crate::checks::describe::Description;
use crate::checks::examine;
use crate::checks::ignore::Ignore;
use crate::cluster::leases::Detail;
use crate::commands::report;
use crate::commands::save::SaveFlag;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Hint, Origin, Result, Subcommand};
use crate::facts::Source;
use crate::facts::query::{Found, HolderLookup, Query};
use crate::facts::store::Facts;
use crate::model::record::Key;
use crate::output::{json, yaml};
use crate::ui::Ui;

/// Show an election in full, with what is wrong and what to do
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease describe kube-scheduler -n kube-system
  kubectl lease describe deploy/cart-operator -n shop
  kubectl lease describe kube-system/cilium-operator-resource-lock -o yaml
  kubectl lease describe kube-scheduler -f must-gather/")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// Print the Lease as list does, with its candidates and findings
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<ObjectFormat>,
    #[command(flatten)]
    save: SaveFlag,

    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    saved: Saved,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ObjectFormat {
    Json,
    Yaml,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    args.save.check(sources)?;
    let detail = if args.output.is_some() {
        Detail::Whole
    } else {
        Detail::Record
    };
    let query = args
        .selection
        .query(&args.names, detail, HolderLookup::Elections);
    let source = sources.open(&args.saved)?;
    let progress = ui.progress();
    progress.set("looking for causes");
    let (found, facts) = gather(&source, &query, None).await?;
    let facts = args.save.complete(&source, facts).await;
    drop(progress);

    let description = Description::of(&facts, &Ignore::default(), &source.origin, source.context());
    report::ignored_annotations(ui, &found);
    report::remind_of_cluster(ui, &source);
    match args.output {
        Some(format) => print_objects(ui, &source.origin, found.is_single, &description, format)?,
        None => {
            ui.print(|out| description.write(out, ui.style()))?;
            report::if_empty(ui, &query, &found, "Leases");
        }
    }
    args.save.write(ui, &facts)?;
    Ok(report_gaps(ui, &source, &query, &found, &facts))
}

/// Finds the Leases, and loads the facts about them. With `observe`, they are watched for that long.
pub async fn gather(
    source: &Source,
    query: &Query,
    observe: Option<Duration>,
) -> Result<(Found, Facts)> {
    let mut found = source.find(query).await?;
    let mut facts = examine::chosen(source, &found, observe).await?;
    // A workload's log may have named a Lease that it never won, or could never create.
    for without in &found.without_lease {
        let id = &without.workload;
        let is_its_miss = |key: &Key| key.namespace == id.namespace && key.name == id.name;
        let mut loaded = facts.workloads_without_lease.iter();
        match loaded.find(|it| it.is_named && it.workload == *id) {
            None => {
                found.misses.retain(|(key, _)| !is_its_miss(key));
                found.is_single = false;
            }
            Some(loaded) if loaded.expected.is_some() => {
                let own = found.misses.iter_mut().filter(|(key, _)| is_its_miss(key));
                own.for_each(|(_, error)| error.hints.clear());
            }
            Some(_) => {}
        }
    }
    found.leases = facts.in_question().map(|it| it.judged.clone()).collect();
    if query.ignore_not_found {
        facts.workloads_without_lease.retain(|it| !it.is_named);
        facts.nodes_without_lease.clear();
    }
    // The error for a workload with no Lease suggests this very command.
    let suggests_describe = |hint: &Hint| {
        hint.command
            .as_ref()
            .is_some_and(|it| it.runs(Subcommand::Describe))
    };
    for (_, error) in &mut found.misses {
        error.hints.retain(|hint| !suggests_describe(hint));
    }
    Ok((found, facts))
}

pub fn report_gaps(ui: &Ui, source: &Source, query: &Query, found: &Found, facts: &Facts) -> Exit {
    match report::gaps(ui, source, query, found) {
        Exit::Done => report::failure(ui, facts.failure()),
        exit => exit,
    }
}

fn print_objects(
    ui: &Ui,
    origin: &Origin,
    is_single: bool,
    description: &Description,
    format: ObjectFormat,
) -> Result<()> {
    if let Some(unseen) = description.not_looked_at() {
        ui.warn(&format!("not looked at: {unseen}"));
    }
    for finding in &description.without_lease {
        ui.warn(&finding.message());
        for step in &finding.steps {
            ui.hint(&step.hint, origin);
        }
    }
    let objects = description.objects();
    let write = |out: &mut dyn Write, document: &Value| -> io::Result<()> {
        match format {
            ObjectFormat::Json => json::write_pretty(out, document),
            ObjectFormat::Yaml => yaml::write(out, document),
        }
    };
    ui.print(|out| match &objects[..] {
        [] if is_single => Ok(()),
        [only] if is_single => write(out, only),
        _ => write(out, &json!({"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {"resourceVersion": ""}})),
    })
}

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::cluster::leases::Detail;
use crate::commands::report;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Exit, Hint, Result, Subcommand};
use crate::facts::Source;
use crate::facts::describe::{Description, describe};
use crate::facts::query::{Found, HolderLookup};
use crate::output::json;
use crate::output::yaml;
use crate::render::{description, problem, remedy};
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
    let detail = if args.output.is_some() {
        Detail::Whole
    } else {
        Detail::Record
    };
    let query = args
        .selection
        .query(&args.names, detail, HolderLookup::Elections);
    let source = sources.open(&args.saved)?;
    let mut found = source.find(&query).await?;
    drop_advice_to_describe(&mut found);
    let progress = ui.progress();
    progress.set("looking for causes");
    let mut description = describe(&source, &found).await;
    drop(progress);
    if query.ignore_not_found {
        description.missing.clear();
    }

    report::ignored_annotations(ui, &found);
    report::remind_of_cluster(ui, &source);
    match args.output {
        Some(format) => print_objects(ui, &source, found.is_single, &description, format)?,
        None => {
            ui.print(|out| description::write(out, &description, &source.origin, ui.style()))?;
            report::if_empty(ui, &query, &found, "Leases");
        }
    }
    Ok(report::gaps(ui, &source, &query, &found))
}

/// The error for a workload with no Lease suggests this very command.
fn drop_advice_to_describe(found: &mut Found) {
    let suggests_describe = |hint: &Hint| {
        hint.command
            .as_ref()
            .is_some_and(|command| command.runs(Subcommand::Describe))
    };
    for (_, error) in &mut found.misses {
        error.hints.retain(|hint| !suggests_describe(hint));
    }
}

fn print_objects(
    ui: &Ui,
    source: &Source,
    is_single: bool,
    description: &Description,
    format: ObjectFormat,
) -> Result<()> {
    let origin = &source.origin;
    let unseen = description::not_looked_at(description, &[]);
    if !unseen.is_empty() {
        ui.warn(&format!("not looked at: {}", unseen.join("; ")));
    }
    for missing in &description.missing {
        ui.warn(&problem::message(&missing.finding));
        for remedy in &missing.finding.remedies {
            ui.hint(&remedy::hint(remedy), origin);
        }
    }
    let objects: Vec<Value> = description
        .leases
        .iter()
        .map(|lease| description::object(lease, description, origin))
        .collect();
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

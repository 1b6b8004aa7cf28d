use std::time::Duration;

use crate::checks::risks::assessment::Forecast;
use crate::checks::risks::json::ForecastJson;
use crate::checks::risks::overview::{Overview, left_out};
use crate::checks::risks::{self, explanation};
use crate::cluster::leases::Detail;
use crate::commands::connection::duration;
use crate::commands::ignore::IgnoreFlags;
use crate::commands::report;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Origin, Result};
use crate::facts::Source;
use crate::facts::fleet::Answer;
use crate::facts::load::{Place, Request, load};
use crate::facts::query::{Found, HolderLookup, Query};
use crate::facts::store::Facts;
use crate::model::systems::system::Type;
use crate::output::json;
use crate::ui::Ui;

const LONGEST_OUTAGE: Duration = Duration::from_secs(24 * 3600);

/// Say which leaders an outage of the API server will end, and what to change
///
/// With one election, it explains the numbers and prints the exact change. It changes nothing itself.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease risks -A
  kubectl lease risks -A --outage 60s --exit-code --ignore low-priority
  kubectl lease risks deploy/cert-manager -n cert-manager
  kubectl lease risks -A --all-contexts -o json")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// For how long the API server or etcd is away
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = outage)]
    outage: Duration,
    /// Exit with 4 if a risk is found
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    ignore: IgnoreFlags,
    /// wide keeps the columns that do not fit the terminal
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    saved: Saved,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Wide,
    Json,
}

/// What one context or dump gave.
struct Outcome<'a> {
    origin: &'a Origin,
    forecast: Forecast,
    error: Option<Error>,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let query = query(args)?;
    let fleet = sources.fleet(&args.saved)?;
    let progress = ui.progress();
    progress.set("reading the elections' timings");
    let question = async |source: &Source| look(source, &query).await;
    let answers = fleet.ask(question).all().await;
    drop(progress);

    let mut exit = Exit::Done;
    let mut outcomes = Vec::new();
    for Answer { origin, result } in answers {
        let ui = ui.about(origin);
        let mut outcome = Outcome {
            origin,
            forecast: Forecast::default(),
            error: None,
        };
        match result {
            Ok((source, (found, facts))) => {
                outcome.forecast = Forecast::of(&facts, args.outage, &args.ignore.ignore());
                exit = exit.max(report::gaps(&ui, source, &query, &found));
                exit = exit.max(report_forecast(&ui, source, &outcome.forecast, args));
                report::ignored_annotations(&ui, &found);
                report::if_empty(&ui, &query, &found, "elections");
            }
            Err(error) => {
                exit = exit.max(ui.report(&error, origin));
                outcome.error = Some(error);
            }
        }
        outcomes.push(outcome);
    }
    if fleet.names_contexts() || outcomes.iter().all(|it| it.error.is_none()) {
        print(ui, &outcomes, args)?;
    }
    Ok(exit)
}

fn query(args: &Args) -> Result<Query> {
    let mut query = args
        .selection
        .query(&args.names, Detail::Record, HolderLookup::None);
    if !query.filter.types.is_empty() && !query.filter.types.contains(&Type::Election) {
        return Err(Error::usage(
            "risks looks only at elections, so --type must include Election",
        ));
    }
    query.filter.types = vec![Type::Election];
    Ok(query)
}

async fn look(source: &Source, query: &Query) -> Result<(Found, Facts)> {
    let found = source.find(query).await?;
    let needs = risks::needs();
    let request = Request {
        needs: if found.leases.is_empty() { &[] } else { &needs },
        place: Place::AroundLeases,
        deadline: None,
    };
    let facts = load(source, Facts::found(&found), &request).await;
    Ok((found, facts))
}

/// Says what the output will not, and gives the exit code that follows.
fn report_forecast(ui: &Ui, source: &Source, forecast: &Forecast, args: &Args) -> Exit {
    if forecast.elections.is_empty() {
        left_out(forecast).iter().for_each(|line| ui.say(line));
    }
    if forecast.has_risks() {
        report::remind_of_cluster(ui, source);
    }
    if let Some((_, missing)) = forecast.skipped.iter().find(|(_, it)| it.gap.is_failure()) {
        ui.error(&format!(
            "the answer is not complete: {}",
            missing.sentence()
        ));
        Exit::Failed
    } else if args.exit_code && forecast.has_risks() {
        Exit::CheckFailed
    } else {
        Exit::Done
    }
}

fn print(ui: &Ui, outcomes: &[Outcome], args: &Args) -> Result<()> {
    if args.output == Some(Format::Json) {
        let mut all = ForecastJson::default();
        for outcome in outcomes {
            let error = outcome.error.as_ref().map(|it| it.message.as_str());
            all.add(outcome.origin, &outcome.forecast, error);
        }
        return ui.print(|out| json::write_pretty(out, &all));
    }
    if let [
        Outcome {
            origin, forecast, ..
        },
    ] = outcomes
        && let [election] = &forecast.elections[..]
        && args.output.is_none()
        && origin.context.is_none()
    {
        return ui.print(|out| explanation::write(out, forecast, election, origin, ui.style()));
    }
    let elections = || outcomes.iter().flat_map(|it| &it.forecast.elections);
    let Some(first) = elections().next() else {
        return Ok(());
    };
    let has_many_namespaces = elections().any(|it| it.key.namespace != first.key.namespace);
    let overview = Overview {
        forecasts: outcomes
            .iter()
            .map(|it| (it.origin, &it.forecast))
            .collect(),
        outage: args.outage,
        shows_namespace: args.selection.all_namespaces || has_many_namespaces,
        is_wide: args.output == Some(Format::Wide),
        style: ui.style(),
    };
    ui.print(|out| overview.write(out))
}

fn outage(text: &str) -> Result<Duration, String> {
    let outage = duration(text)?;
    if outage.is_zero() || outage > LONGEST_OUTAGE {
        return Err("it must be over 0 and at most 24h".to_owned());
    }
    Ok(outage)
}

use crate::cluster::leases::Detail;
use crate::commands::confirm::{Question, confirm};
use crate::commands::reporter::Reporter;
use crate::commands::safeguards::Safeguards;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Result};
use crate::facts::Source;
use crate::facts::query::HolderLookup;
use crate::model::judged::Judged;
use crate::model::name::Name;
use crate::recovery::options::DryRun;
use crate::recovery::outcome::report::Report;
use crate::recovery::plan::words as plan;
use crate::recovery::undo::{UndoEnding, plan_undo, undo, words as sentences};
use crate::ui::Ui;

/// Put back a Lock that release cleared, after confirmation
///
/// It restores the holder and the annotations from the record that the release left, unless the Lock has
/// changed since. An election needs no undo.
#[derive(clap::Args)]
#[command(mut_arg("backup", |flag| flag.hide(true)))]
#[command(after_help = "Examples:
  kubectl lease undo lock-tfstate-default-prod -n infra
  kubectl lease undo infra/lock-tfstate-default-prod --dry-run")]
pub struct Args {
    /// A name, NAMESPACE/NAME or lease/NAME
    #[arg(id = "names", value_name = "NAME")]
    name: Name,
    #[command(flatten)]
    safeguards: Safeguards,
    #[command(flatten)]
    saved: NoSaved,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    args.saved.check("undo")?;
    if args.safeguards.backup.is_some() {
        return Err(
            Error::usage("undo reads the record on the Lease, and takes no --backup")
                .hint("a Lease that was deleted is restored with kubectl create -f FILE"),
        );
    }
    if args.name.is_glob() {
        return Err(Error::usage("undo takes the exact name of one Lock"));
    }
    let names = Names {
        names: vec![args.name.clone()],
        ignore_not_found: false,
    };
    let query = Selection::default()
        .query(&names, Detail::Whole, HolderLookup::None)
        .for_writing();
    let source = sources.cluster()?;
    let found = source.find(&query).await?;
    if let Some(problem) = found.problems.into_iter().next() {
        return Err(problem);
    }
    let mut reporter = Reporter::new(ui, &source.origin, &args.safeguards);
    for (key, error) in found.misses {
        let error = error
            .hint("a Lease that was deleted is restored from its backup, with kubectl create -f");
        reporter.report(Report::not_found(&key, error, false));
    }
    for judged in &found.leases {
        restore(ui, &source, judged, &args.safeguards, &mut reporter).await?;
    }
    Ok(reporter.finish())
}

async fn restore(
    ui: &Ui,
    source: &Source,
    judged: &Judged,
    safeguards: &Safeguards,
    reporter: &mut Reporter<'_>,
) -> Result<()> {
    let cluster = source.require_cluster()?;
    let record = match plan_undo(judged) {
        Ok(record) => record,
        Err(refusal) => {
            reporter.report(sentences::refused(judged, &refusal));
            return Ok(());
        }
    };
    ui.show(&plan::target(
        cluster.connection.context(),
        &cluster.connection.server,
    ));
    ui.show(&sentences::plan(judged, &record));
    let dry_run = safeguards.dry_run();
    if dry_run == DryRun::None
        && let Err(error) = confirm(
            ui,
            safeguards,
            "restore",
            Question::YesNo(&judged.lease.key),
        )
        .await
    {
        reporter.report_all([judged].into_iter(), &error);
        return Ok(());
    }
    let write = undo(cluster, judged, &record, dry_run);
    let ending = ui.defer_interrupt().run_until_cancelled_owned(write).await;
    let ending = ending.unwrap_or(UndoEnding::Interrupted);
    let mut report = sentences::report(judged, &record, &ending);
    if matches!(ending, UndoEnding::Restored) {
        let message = sentences::event(&cluster.user().await, &record);
        if let Err(failure) = cluster
            .record_event(&judged.lease, "Restored", &message)
            .await
        {
            report = report.warning(format!("no Event was recorded: {}", failure.briefly()));
        }
    }
    reporter.report(report);
    Ok(())
}

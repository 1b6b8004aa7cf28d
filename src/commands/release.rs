use std::time::Duration;

use crate::cluster::leases::Detail;
use crate::commands::chosen;
use crate::commands::connection::duration;
use crate::commands::freeing::Run;
use crate::commands::reporter::Reporter;
use crate::commands::safeguards::Safeguards;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Hint, Result, Subcommand};
use crate::facts::query::HolderLookup;
use crate::model::filter::Filter;
use crate::model::verdict::State;
use crate::recovery::options::Options;
use crate::ui::Ui;

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Free a stuck lock, after confirmation
///
/// A Stale Lease is cleared once its holder is known to have stopped. One that is still renewed needs
/// --force. That first writes a fence, a holder that is no candidate, and keeps it until the old holder
/// has stopped. To move leadership to a standby, use failover.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease release my-operator-lock -n operators
  kubectl lease release kube-system/kube-scheduler --force --reason 'hung after upgrade'
  kubectl lease release --stale --holder-status=NotFound -n knative --yes
  kubectl lease release 'cilium-l2announce-*' -n kube-system --holder worker-2 --force
  kubectl lease release lock-tfstate-default-prod -n infra --dry-run")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// The same as --state=Stale
    #[arg(long)]
    stale: bool,
    /// Stop a holder that is still renewing, with a fence
    #[arg(long)]
    force: bool,
    /// The fence's length [default: two lease durations plus the holder's renewal interval]
    #[arg(long, value_name = "DURATION", requires = "force", value_parser = fence_length)]
    fence_for: Option<Duration>,
    /// Skip the fence and the safety wait. A live holder then makes two leaders
    #[arg(long, requires = "force", conflicts_with = "fence_for")]
    no_fence: bool,
    /// Delete the Lease in place of clearing it, after saving a backup
    #[arg(long)]
    delete: bool,
    /// Why, for the record on the Lease and its Event
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long to wait for a new holder afterwards [default: 10s; with --require-successor, a standby's slowest retry]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Exit with 4 unless another Pod or host takes over
    #[arg(long)]
    require_successor: bool,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    grace_period: Option<String>,
    #[command(flatten)]
    safeguards: Safeguards,
    #[command(flatten)]
    saved: NoSaved,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    check(args)?;
    let filter = if args.stale {
        args.selection.filter_within(State::Stale)?
    } else {
        args.selection.filter()
    };
    let options = options(args, &filter);
    let source = sources.cluster_for_releasing()?;
    let mut query = args
        .selection
        .query(&args.names, Detail::Whole, HolderLookup::All);
    query.filter = filter;
    let mut reporter = Reporter::new(ui, &source.origin, &args.safeguards);
    if args.require_successor {
        reporter.require_successor();
    }
    let (plans, inventory) = chosen::find(ui, &source, query, &options, &mut reporter).await?;
    let run = Run {
        ui,
        source: &source,
        options: &options,
        safeguards: &args.safeguards,
    };
    run.carry_out(plans, &inventory, &mut reporter).await?;
    Ok(reporter.finish())
}

fn options(args: &Args, filter: &Filter) -> Options {
    let usual_timeout = (!args.require_successor).then_some(USUAL_TIMEOUT);
    Options {
        force: args.force,
        no_fence: args.no_fence,
        fence_for: args.fence_for,
        delete: args.delete,
        unattended: args.safeguards.yes,
        holder: args.selection.holder.clone(),
        fences_if_renewed: filter.allows_renewed(),
        timeout: args.timeout.or(usual_timeout),
        dry_run: args.safeguards.dry_run(),
        reason: args.reason.clone(),
        ..Options::default()
    }
}

fn check(args: &Args) -> Result<()> {
    args.saved.check("release")?;
    args.safeguards.check()?;
    if args.grace_period.is_some() {
        let hint = "--force fences a live holder out, and --fence-for sets for how long; --no-fence skips that, at the risk of two leaders";
        return Err(Error::usage("--grace-period is for Pods; a Lease has none").hint(hint));
    }
    if args.safeguards.backup.is_some() && !args.delete {
        return Err(Error::usage("--backup saves what --delete deletes")
            .hint("add --delete; a clear keeps the old spec in an annotation"));
    }
    if args.require_successor && args.timeout == Some(Duration::ZERO) {
        return Err(Error::usage(
            "--require-successor needs a --timeout above 0 to wait for one",
        ));
    }
    if args.names.names.is_empty()
        && !args.stale
        && !args
            .selection
            .query(&args.names, Detail::Record, HolderLookup::None)
            .narrows()
    {
        let error = Error::usage(
            "say which Leases to release: a NAME, or a selection such as --stale, --holder or -l",
        );
        return Err(error.hint(Hint::plugin(
            "to see the Stale ones",
            Subcommand::Stale,
            ["-A"],
        )));
    }
    Ok(())
}

fn fence_length(text: &str) -> Result<Duration, String> {
    let length = duration(text)?;
    if length.as_secs() == 0 {
        return Err("it must be at least 1s; --no-fence skips the fence".to_owned());
    }
    Ok(length)
}

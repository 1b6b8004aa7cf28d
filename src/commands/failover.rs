use std::time::Duration;

use crate::cluster::leases::Detail;
use crate::commands::chosen;
use crate::commands::connection::duration;
use crate::commands::freeing::Run;
use crate::commands::reporter::Reporter;
use crate::commands::safeguards::Safeguards;
use crate::commands::selection::{Names, NoSaved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Hint, Result};
use crate::facts::Source;
use crate::facts::lookup;
use crate::facts::query::HolderLookup;
use crate::model::identity::is_host_name;
use crate::recovery::options::{Command, Method, Options};
use crate::ui::Ui;

/// Move leadership to another Pod, after confirmation
///
/// A Deployment's leader is evicted, and its Lease is cleared as soon as it has exited. Any other leader
/// is stopped with a fence, a holder that is no candidate. It needs a Ready standby or
/// --allow-no-standby, and succeeds once the new leader has renewed the Lease.
#[derive(clap::Args)]
#[command(mut_arg("backup", |flag| flag.hide(true)))]
#[command(after_help = "Examples:
  kubectl lease failover deploy/cart-operator -n shop
  kubectl lease failover kube-system/kube-controller-manager --to cp-3
  kubectl lease failover -A --node worker-2 --allow-no-standby")]
pub struct Args {
    #[command(flatten)]
    names: Names,
    /// The Pod or Node that must lead next
    #[arg(long, value_name = "POD|NODE", value_parser = target_name)]
    to: Option<String>,
    /// How to stop the leader
    #[arg(long, default_value = "auto", ignore_case = true)]
    method: MethodFlag,
    /// With no Ready standby, evict the leader and free the Lease for its replacement
    #[arg(long)]
    allow_no_standby: bool,
    /// Why, for the record on the Lease and its Event
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long to wait for an evicted Pod to exit, and then for a new leader [default: 30s; longer for a slow standby or a new Pod]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    safeguards: Safeguards,
    #[command(flatten)]
    saved: NoSaved,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodFlag {
    Auto,
    Evict,
    Fence,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let query = args
        .selection
        .query(&args.names, Detail::Whole, HolderLookup::Elections);
    check(args, query.names.is_empty() && !query.narrows())?;
    let source = sources.cluster_for_releasing()?;
    let options = options(args);
    let mut reporter = Reporter::new(ui, &source.origin, &args.safeguards);
    let (plans, inventory) = chosen::find(ui, &source, query, &options, &mut reporter).await?;
    if let Some(node) = &options.node {
        warn_unless_cordoned(ui, &source, node).await?;
    }
    let run = Run {
        ui,
        source: &source,
        options: &options,
        safeguards: &args.safeguards,
    };
    run.carry_out(plans, &inventory, &mut reporter).await?;
    Ok(reporter.finish())
}

async fn warn_unless_cordoned(ui: &Ui, source: &Source, node: &str) -> Result<()> {
    // Each plan says so if the Nodes cannot be read.
    let found = lookup::node(source.require_cluster()?, node).await;
    if found.is_some_and(|it| it.is_ready && !it.is_cordoned) {
        ui.warn(&format!(
            "Node {node} is not cordoned, so new Pods may start there and lead again"
        ));
        let hint = Hint::kubectl("to cordon it", ["cordon", node]);
        ui.hint(&hint, &source.origin);
    }
    Ok(())
}

fn options(args: &Args) -> Options {
    Options {
        command: Command::Failover,
        force: true,
        fences_if_renewed: true,
        holder: args.selection.holder.clone(),
        to: args.to.clone(),
        node: args.selection.node.clone(),
        method: match args.method {
            MethodFlag::Auto => None,
            MethodFlag::Evict => Some(Method::Evict),
            MethodFlag::Fence => Some(Method::Fence),
        },
        allow_no_standby: args.allow_no_standby,
        timeout: args.timeout,
        dry_run: args.safeguards.dry_run(),
        reason: args.reason.clone(),
        ..Options::default()
    }
}

fn check(args: &Args, selects_everything: bool) -> Result<()> {
    args.saved.check("failover")?;
    if args.safeguards.backup.is_some() {
        return Err(Error::usage(
            "failover deletes no Lease, so it takes no --backup",
        ));
    }
    if selects_everything {
        return Err(Error::usage(
            "say which leaders to move: a NAME, deploy/NAME, or a selection such as --node or -l",
        ));
    }
    if args.timeout == Some(Duration::ZERO) {
        return Err(Error::usage(
            "failover waits for the new leader, so it needs a --timeout above 0",
        ));
    }
    if args.to.is_some() && args.to == args.selection.node {
        return Err(Error::usage("--to and --node name the same Node")
            .hint("--node is where leadership leaves, and --to is where it goes"));
    }
    Ok(())
}

/// Takes `pod/NAME` and `node/NAME` too, as `kubectl get -o name` prints them.
fn target_name(text: &str) -> Result<String, String> {
    let prefixes = ["pod/", "pods/", "po/", "node/", "nodes/", "no/"];
    let name = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
    let name = name.unwrap_or(text);
    if !is_host_name(name) {
        return Err("expected the name of a Pod or a Node".to_owned());
    }
    Ok(name.to_owned())
}

use crate::cluster::leases::Detail;
use crate::commands::report;
use crate::commands::selection::{Names, Saved, Selection};
use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Hint, Result};
use crate::facts::query::HolderLookup;
use crate::model::identity::is_host_name;
use crate::model::judged::Judged;
use crate::model::name::Name;
use crate::model::verdict::State;
use crate::output::advice;
use crate::output::election::holder_status;
use crate::ui::Ui;

/// Print the holder's Pod as arguments for kubectl
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl logs $(kubectl lease holder kube-system/kube-scheduler)
  kubectl describe $(kubectl lease holder deploy/my-operator -n operators)")]
pub struct Args {
    /// One Lease: its name, NAMESPACE/NAME or a glob. Or deploy/NAME, sts/NAME, ds/NAME or pod/NAME
    #[arg(id = "names", value_name = "NAME")]
    name: Name,
    /// Look in all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    let names = Names {
        names: vec![args.name.clone()],
        ignore_not_found: false,
    };
    let selection = Selection {
        all_namespaces: args.all_namespaces,
        ..Selection::default()
    };
    let query = selection.query(&names, Detail::Record, HolderLookup::All);
    let source = sources.open(&args.saved)?;
    let found = source.find(&query).await?;
    report::unseen_holders(ui, &source, &found);
    let exit = report::gaps(ui, &source, &query, &found);
    let judged = match &found.leases[..] {
        [only] => only,
        [] if exit != Exit::Done => return Ok(exit),
        [] => return Err(Error::failed(format!("no Lease matches {}", args.name))),
        // A workload may hold many Leases, all of them in one Pod.
        [first, rest @ ..]
            if !found.targets.is_empty() && rest.iter().all(|it| is_same_pod(it, first)) =>
        {
            first
        }
        several @ [first, ..] => {
            let error = Error::failed(format!("{} Leases match {}", several.len(), args.name));
            return Err(error.hint(format!("name one of them, such as {}", first.lease.key)));
        }
    };
    // The shell splits this unquoted, and a saved file can hold any name.
    let pod = judged.pod();
    let pod = pod.filter(|pod| is_host_name(&pod.key.namespace) && is_host_name(&pod.key.name));
    let Some(pod) = pod else {
        return Ok(ui.report(&no_pod(judged), &source.origin));
    };
    if judged.verdict.state == State::Stale {
        ui.warn(&format!(
            "{} {}",
            judged.lease.key,
            advice::sentence(judged)
        ));
    }
    ui.print(|out| {
        writeln!(
            out,
            "--namespace={} pod/{}",
            pod.key.namespace, pod.key.name
        )
    })?;
    Ok(exit)
}

fn is_same_pod(one: &Judged, other: &Judged) -> bool {
    one.pod()
        .zip(other.pod())
        .is_some_and(|(one, other)| one.key == other.key)
}

fn no_pod(judged: &Judged) -> Error {
    let (key, holder) = (&judged.lease.key, judged.holder.as_deref());
    let known = holder
        .map(|holder| format!("; no Pod is known for it: {}", holder_status(holder)))
        .unwrap_or_default();
    let error = Error::failed(format!("{key} {}{known}", advice::sentence(judged)));
    error.hint(match judged.node() {
        Some(node) => Hint::kubectl(
            format!("it is on Node {node}. To see what runs there"),
            [
                "get",
                "pods",
                "-A",
                &format!("--field-selector=spec.nodeName={node}"),
            ],
        ),
        None => advice::describe("to see all that is known", key),
    })
}

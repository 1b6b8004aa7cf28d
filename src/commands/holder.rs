use crate::cluster::connection::flags::Flags;
use crate::cluster::leases::Detail;
use crate::error::{Error, Exit, Result};
use crate::lease::advice;
use crate::lease::hint::Hint;
use crate::lease::identity::is_host_name;
use crate::lease::name::Name;
use crate::lease::verdict::{Judged, State};
use crate::output::description::holder_status;
use crate::selection::flags::{Names, Saved, Selection};
use crate::selection::{Holders, Request};
use crate::terminal;

/// Print the holder's Pod as arguments for kubectl
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl logs $(kubectl lease holder kube-system/kube-scheduler)
  kubectl describe $(kubectl lease holder my-operator-lock -n operators)")]
pub struct Args {
    /// A name, NAMESPACE/NAME, lease/NAME, or a glob that matches one Lease
    #[arg(id = "names", value_name = "NAME")]
    name: Name,
    /// Look in all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    saved: Saved,
}

pub async fn run(args: &Args, flags: &Flags) -> Result<Exit> {
    let names = Names {
        names: vec![args.name.clone()],
        ignore_not_found: false,
    };
    let selection = Selection {
        all_namespaces: args.all_namespaces,
        ..Selection::default()
    };
    let request = Request::new(&names, &selection, Detail::Record, Holders::All);
    let (found, _) = request.find(flags, &args.saved).await?;
    let exit = request.report_gaps(&found);
    let judged = match &found.leases[..] {
        [only] => only,
        [] if exit != Exit::Done => return Ok(exit),
        [] => return Err(Error::failed(format!("no Lease matches {}", args.name))),
        several @ [first, ..] => {
            let error = Error::failed(format!("{} Leases match {}", several.len(), args.name));
            return Err(error.hint(format!("name one of them, such as {}", first.lease.key)));
        }
    };
    // The shell splits this unquoted, and a saved file can hold any name.
    let pod = judged.pod();
    let pod = pod
        .filter(|pod| is_host_name(&pod.key.namespace) && is_host_name(&pod.key.name))
        .ok_or_else(|| no_pod(judged))?;
    if judged.verdict.state == State::Stale {
        terminal::warn(&format!(
            "{} {}",
            judged.lease.key,
            advice::sentence(judged)
        ));
    }
    terminal::print(|out| {
        writeln!(
            out,
            "--namespace={} pod/{}",
            pod.key.namespace, pod.key.name
        )
    })?;
    Ok(exit)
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

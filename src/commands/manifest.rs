use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Result};
use crate::render::manifest::{FAILOVER_POLICY, rbac};
use crate::ui::Ui;

/// Print a file to apply or save: rights, the failover policy, the exporter, alerts, k9s keys
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease manifest reader | kubectl apply -f -
  kubectl lease manifest operator -n operators | kubectl apply -f -")]
pub struct Args {
    /// Which file to print
    #[arg(value_name = "FILE")]
    manifest: Manifest,
    /// With reader or operator: a ClusterRole, even if -n is given
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// With operator: also allow changing ConfigMaps and Endpoints, to free legacy locks
    #[arg(long)]
    legacy_locks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Manifest {
    /// The rights to inspect and explain: a ClusterRole, or with -n a Role
    Reader,
    /// The reader's rights, and those to release, fail over, undo and prune
    Operator,
    /// The admission policy that lets failover choose the next leader
    FailoverPolicy,
}

pub fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    if args.legacy_locks && args.manifest != Manifest::Operator {
        return Err(Error::usage("--legacy-locks is only for manifest operator"));
    }
    let namespace = sources.options.namespace.as_deref();
    let role_namespace = namespace.filter(|_| !args.all_namespaces);
    let text = match args.manifest {
        Manifest::Reader => {
            let rules = [rbac::DIAGNOSING, rbac::INSPECTING];
            rbac::role_to_grant("kubectl-lease-reader", role_namespace, &rules)
        }
        Manifest::Operator => {
            let mut rules = vec![rbac::DIAGNOSING, rbac::INSPECTING, rbac::RECOVERING];
            if args.legacy_locks {
                rules.push(rbac::RECOVERING_LEGACY_LOCKS);
            }
            rbac::role_to_grant("kubectl-lease-operator", role_namespace, &rules)
        }
        Manifest::FailoverPolicy => FAILOVER_POLICY.to_owned(),
    };
    ui.print(|out| out.write_all(text.as_bytes()))?;
    Ok(Exit::Done)
}

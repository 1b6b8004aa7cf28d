use crate::commands::sources::Sources;
use crate::error::{Error, Exit, Result};
use crate::output::manifest::{FAILOVER_POLICY, alerts, exporter, flow_schema, k9s, rbac};
use crate::ui::Ui;

/// Print a file to apply or save: rights, policies, the exporter, alerts, k9s keys
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease manifest reader | kubectl apply -f -
  kubectl lease manifest operator -n operators | kubectl apply -f -
  kubectl lease manifest exporter --image \"$IMAGE\" | kubectl apply -f -
  kubectl lease manifest alerts > lease-rules.yaml
  kubectl lease manifest k9s > ~/.config/k9s/plugins/lease.yaml")]
pub struct Args {
    /// Which file to print
    #[arg(value_name = "KIND")]
    manifest: Manifest,
    /// With reader or operator: a ClusterRole, even if -n is given
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// With operator: also allow changing ConfigMaps and Endpoints, to free legacy locks
    #[arg(long)]
    legacy_locks: bool,
    /// With exporter: the container image to run
    #[arg(long, value_parser = image)]
    image: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Manifest {
    /// The rights to inspect and explain: a ClusterRole, or with -n a Role
    Reader,
    /// The reader's rights, and those to release, fail over, undo and prune
    Operator,
    /// The admission policy that lets failover choose the next leader
    FailoverPolicy,
    /// A FlowSchema that gives priority to the renewals of the ServiceAccounts in -n
    FlowSchema,
    /// A Deployment that serves metrics, with its rights; -n says where it runs
    Exporter,
    /// Prometheus rules for those metrics
    Alerts,
    /// Keys for describe, history, release and failover in k9s
    K9s,
}

pub fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    if args.legacy_locks && args.manifest != Manifest::Operator {
        return Err(Error::usage("--legacy-locks is only for manifest operator"));
    }
    if args.image.is_some() && args.manifest != Manifest::Exporter {
        return Err(Error::usage("--image is only for manifest exporter"));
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
        Manifest::FlowSchema => {
            let missing = "manifest flow-schema needs -n, for the namespace of the Pods that elect";
            flow_schema::for_namespace(role_namespace.ok_or_else(|| Error::usage(missing))?)
        }
        Manifest::Exporter => {
            let image = args.image.as_deref().ok_or_else(|| {
                Error::usage("manifest exporter needs --image")
                    .hint("use the image of a release, or build one from the project's Dockerfile")
            })?;
            exporter::objects(image, namespace)
        }
        Manifest::Alerts => alerts::rules(),
        Manifest::K9s => k9s::plugins(),
    };
    ui.print(|out| out.write_all(text.as_bytes()))?;
    Ok(Exit::Done)
}

fn image(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./:@+[]".contains(c);
    if text.is_empty() || !text.chars().all(is_allowed) {
        return Err("expected an image, such as REGISTRY/kubectl-lease:TAG".to_owned());
    }
    Ok(text.to_owned())
}

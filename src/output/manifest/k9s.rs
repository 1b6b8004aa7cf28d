//! Keys for k9s that run the plugin on the selected Lease, workload or Pod.

use crate::output::command_line::PLUGIN;

struct Shortcut {
    subcommand: &'static str,
    shortcut: &'static str,
    /// k9s hides such a key when it runs with `--readonly`.
    writes: bool,
}

/// k9s itself uses Shift-R and Shift-F in the Pod view.
const KEYS: [Shortcut; 4] = [
    Shortcut {
        subcommand: "describe",
        shortcut: "Shift-D",
        writes: false,
    },
    Shortcut {
        subcommand: "history",
        shortcut: "Shift-H",
        writes: false,
    },
    Shortcut {
        subcommand: "release",
        shortcut: "Shift-E",
        writes: true,
    },
    Shortcut {
        subcommand: "failover",
        shortcut: "Shift-V",
        writes: true,
    },
];

/// Names are arguments of the script and never part of it, so the shell does not interpret them.
/// `KUBECONFIG` is a variable and not a flag, because it may list several files.
pub fn plugins() -> String {
    let mut yaml =
        "# Save this in the plugins folder of k9s, such as ~/.config/k9s/plugins/lease.yaml.\n\
                    # release and failover show their plan and ask before they change anything.\n\
                    plugins:\n"
            .to_owned();
    let plugin = PLUGIN.replace(' ', ", ");
    for Shortcut {
        subcommand,
        shortcut,
        writes,
    } in KEYS
    {
        yaml += &format!(
            r#"  lease-{subcommand}:
    shortCut: {shortcut}
    description: Lease {subcommand}
    scopes: [leases, deployments, statefulsets, daemonsets, pods]
    dangerous: {writes}
    background: false
    command: sh
    args: [-c, 'env "$@"; printf "\nPress Enter to return to k9s. "; read -r _', sh,
      KUBECONFIG=$KUBECONFIG, {plugin}, {subcommand}, $RESOURCE_NAME/$NAME,
      --namespace=$NAMESPACE, --context=$CONTEXT]
"#
        );
    }
    yaml
}

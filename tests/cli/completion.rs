//! Tab completion, through kubectl.

use std::fs;

use crate::lab::plugin;
use crate::prelude::*;

#[test]
fn one_command_sets_it_up_and_kubectl_then_completes_everything() {
    let ns = Namespace::fresh();
    ns.create(lease("alpha", "a", 15, 0));
    ns.create(lease("beta", "a", 15, 0));
    let bin = ns.lab.workspace.path("bin");
    fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(plugin::binary(), bin.join("kubectl-lease")).unwrap();
    let kubectl = |line: &str| {
        let mut command = ns.lab.kubectl_command(line);
        ns.lab
            .workspace
            .spawn(command.env("PATH", format!("{}:/usr/bin:/bin", bin.display())))
            .finish()
            .exits(0)
    };
    kubectl("lease completion --install")
        .says("kubectl_complete-lease")
        .lacks("not on PATH");
    let name = &ns.name;
    for (words, expected) in [
        ("rel".into(), "release".into()),
        ("l".into(), "list".into()),
        ("list -o w".into(), "wide".into()),
        (format!("describe -n {name} lease/b"), "lease/beta".into()),
        ("release --fence".into(), "--fence-for".into()),
        ("list --state St".into(), "Stale".into()),
        ("list --context ''".into(), "lab".into()),
        ("list -n kube-pu".into(), "kube-public".into()),
        ("list --namespace=kube-pu".into(), "kube-public".into()),
        (format!("describe -n {name} ''"), "alpha beta".into()),
        (format!("-n {name} release alpha b"), "beta".into()),
        (format!("holder {name}/a"), format!("{name}/alpha")),
        ("describe --context nowhere ''".into(), String::new()),
    ] as [(String, String); 13]
    {
        assert_eq!(
            kubectl(&format!("__complete lease {words}"))
                .rows()
                .join(" "),
            format!("{expected} :4").trim(),
            "{words}"
        );
    }
}

#[test]
fn the_plugin_calls_itself_by_the_name_that_it_was_installed_under() {
    let workspace = &Lab::shared().workspace;
    let renamed = workspace.folder.join("kubectl-lease_doctor");
    std::os::unix::fs::symlink(plugin::binary(), &renamed).unwrap();
    let run = |line| {
        workspace
            .spawn(&mut workspace.command(&renamed, line))
            .finish()
    };
    run("--help").prints("Usage: kubectl lease-doctor");
    run("release").says("kubectl lease-doctor stale -A");
    run("completion").prints("kubectl-lease_doctor __complete");
    run("completion bash").exits(0).prints("--fence-for");
}

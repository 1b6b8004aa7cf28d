//! Tab completion, through kubectl.

use std::fs;

use crate::prelude::*;
use lab::plugin;
use lab::processes::Workspace;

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

#[test]
fn the_helper_stays_out_of_krews_folder() {
    let workspace = Workspace::new();
    let (home, krew) = (&workspace.folder, workspace.folder.join(".krew"));
    for folder in ["bin", "receipts", "store"] {
        fs::create_dir_all(krew.join(folder)).unwrap();
    }
    let program = krew.join("bin/kubectl-lease");
    std::os::unix::fs::symlink(plugin::binary(), &program).unwrap();
    let run = |line: &str, other_folder: &str| {
        let path = format!("{}/bin:{}/{other_folder}", krew.display(), home.display());
        let mut command = workspace.command(&program, line);
        workspace.spawn(command.env("PATH", path)).finish().exits(0)
    };
    run("completion --install .krew/bin", "bin").says("krew will not run");
    fs::remove_file(krew.join("bin/kubectl_complete-lease")).unwrap();
    run("completion --install", "bin").lacks("not on PATH");
    assert!(home.join("bin/kubectl_complete-lease").is_file());
    run("completion --install", "other")
        .says(".local/bin/kubectl_complete-lease")
        .says("not on PATH");
    assert_eq!(fs::read_dir(krew.join("bin")).unwrap().count(), 1);
}

//! Every released command, alias and flag is still accepted.

use lab::plugin;
use lab::processes::Workspace;

const CONNECTION: &[&str] = &[
    "-n a",
    "--namespace a",
    "--context a",
    "--request-timeout 5s",
    "--request-timeout 0",
    "--cluster a",
    "--user a",
    "-s https://cluster.invalid",
    "--server https://cluster.invalid",
    "--token a",
    "--as a --as-group b --as-group c --as-uid d",
    "--certificate-authority a",
    "--client-certificate a --client-key b",
    "--insecure-skip-tls-verify",
    "--insecure-skip-tls-verify=false",
    "--tls-server-name a",
    "--disable-compression",
    "--disable-compression=false",
    "-v",
    "-v=6",
    "--v=6",
];
const SELECTION: &[&str] = &[
    "a b/c lease/d 'e*' --ignore-not-found",
    "-A",
    "--all-namespaces",
    "-l a=b",
    "--selector a=b",
    "--field-selector metadata.name=a",
    "--state Stale,Fenced,Locked,Unknown,Held,Free",
    "--type Election,Heartbeat,Lock",
    "--holder-status Running,NotReady,Terminating,NodeReady,NodeNotReady,NotFound,Unknown,Forbidden",
    "--older-than 30d",
    "--holder a",
];
const LIST_OUTPUT: &[&str] = &[
    "-o wide",
    "-o name",
    "-o json --show-managed-fields",
    "--output yaml",
    "-o jsonpath={.items[*].metadata.name}",
    "-o custom-columns=NAME:.metadata.name",
    "--no-headers",
    "--show-labels",
    "--sort-by name",
    "--sort-by .spec.renewTime",
];
const FILES: &[&str] = &[
    "-f a --at now",
    "--filename a -f b --at 2026-01-31T12:00:00Z",
];
const WRITES: &[&str] = &[
    "-y",
    "--yes",
    "--dry-run",
    "--dry-run=none",
    "--dry-run=client",
    "--dry-run=server",
];
const JSON: &[&str] = &["-o json", "--output json"];

/// The kubeconfig does not exist, so a line that is accepted fails with 1 and reaches no server.
fn assert_accepted(command: &str, groups: &[&[&str]]) {
    let workspace = Workspace::new();
    for flags in groups.concat() {
        let line = format!("{command} {flags} --kubeconfig missing");
        let output = workspace.command(plugin::binary(), &line).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(0 | 1)),
            "{line}\n{stderr}"
        );
    }
}

#[test]
fn the_commands_that_read_accept_their_released_flags() {
    let watch = &["-w", "--watch"];
    assert_accepted("list", &[CONNECTION, SELECTION, LIST_OUTPUT, FILES, watch]);
    assert_accepted("ls", &[&["-A"]]);
    assert_accepted("get", &[&["-A"]]);
    assert_accepted("stale", &[SELECTION, LIST_OUTPUT, FILES, &["--exit-code"]]);
    assert_accepted("describe lock", &[FILES]);
    assert_accepted("describe", &[SELECTION]);
    assert_accepted("holder lock", &[FILES, &["-A", "--all-namespaces"]]);
    assert_accepted("watch", &[SELECTION, JSON, &["--renewals"]]);
    let doctor = &["--observe 1m", "-A", "--all-namespaces", "-n a"];
    assert_accepted("doctor", &[FILES, JSON, doctor]);
    assert_accepted("timeline", &[JSON, &["a b", "-"]]);
}

#[test]
fn the_commands_that_write_accept_their_released_flags() {
    let release = &[
        "--force",
        "--force --fence-for 30s",
        "--force --no-fence",
        "--delete",
        "--delete --backup a",
        "--delete --backup -",
        "--reason a",
        "--timeout 0",
        "--timeout 1m",
        "--require-successor",
    ];
    assert_accepted("release lock", &[CONNECTION, WRITES, JSON, release]);
    assert_accepted("release --stale", &[SELECTION]);
    assert_accepted("prune", &[SELECTION, WRITES, JSON, &["--backup a"]]);
}

#[test]
fn the_other_commands_accept_their_released_flags() {
    let shells = &["", "bash", "elvish", "fish", "powershell", "zsh"];
    assert_accepted("completion", &[shells, &["--install ."]]);
    let workspace = Workspace::new();
    for line in ["version", "-V", "--version", "help", "help list", "-h"] {
        workspace.run(line, "").exits(0);
    }
}

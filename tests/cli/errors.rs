//! Each common failure gives one clear error, a hint and the right exit code.

use std::fs::File;
use std::process::Stdio;

use crate::prelude::*;
use lab::free_port;

#[track_caller]
fn one_error(output: Output, code: i32, cause: &str) {
    let output = output
        .exits(code)
        .says(cause)
        .says("hint: ")
        .lacks("panicked")
        .lacks("Status {");
    assert_eq!(
        (output.stderr.matches("error: ").count(), &*output.stdout),
        (1, ""),
        "{output}"
    );
}

#[test]
fn every_command_names_the_cause_when_it_cannot_reach_the_leases() {
    let lab = Lab::shared();
    let closed = format!("--server=https://127.0.0.1:{}", free_port());
    let nowhere = lab.proxy(|_| Fault::Reply(404, &[], "<html>no such page</html>"));
    for command in [
        "list",
        "stale",
        "describe a",
        "holder a",
        "watch",
        "release a --yes",
        "prune --yes",
        "doctor",
    ] {
        one_error(
            lab.workspace.run(command, ""),
            1,
            "no cluster is configured",
        );
        one_error(
            lab.run(&format!("{command} {closed}")),
            1,
            "Connection refused",
        );
        one_error(
            lab.run(&format!("{command} --token=wrong-secret"))
                .lacks("wrong-secret"),
            1,
            "401 Unauthorized",
        );
        one_error(
            lab.run(&format!("{command} --as=nobody")),
            1,
            "is forbidden",
        );
        one_error(
            lab.run(&format!("{command} {}", nowhere.flag))
                .lacks("<html>"),
            1,
            "404 Not Found",
        );
        one_error(
            lab.run(&format!("{command} --context=typo")),
            1,
            "no context named \"typo\"",
        );
    }
    one_error(lab.run("list -l 'a b'"), 1, "unable to parse requirement");
}

#[test]
fn wrong_usage_exits_2_before_any_connection() {
    let workspace = &Lab::shared().workspace;
    for (line, cause) in [
        ("list --nonsense", "unexpected argument"),
        ("list --state=dead", "possible values: Stale"),
        ("list -o xml", "expected wide"),
        ("list --older-than soon", "expected a duration"),
        ("prune --older-than 30", "needs a unit"),
        ("list --sort-by height", "expected a field path"),
        ("list a/b/c", "expected NAME"),
        ("list -n ../secrets", "a namespace has only"),
        ("list --at now", "--filename"),
        ("list -w -o yaml", "with -w"),
        ("release", "say which Leases"),
        ("release -A --yes", "say which Leases"),
        ("release -l '' --yes", "say which Leases"),
        ("release --holder '' --yes", "a value is required"),
        ("release a --grace-period=0", "--fence-for"),
        ("release a --no-fence", "--force"),
        ("release a --force --fence-for=0", "at least 1s"),
        ("release a --delete --backup - -o json", "standard output"),
        ("release -f dump.json", "needs a live cluster"),
        ("watch -f dump.json", "needs a live cluster"),
        ("list '--\x1b[2J'", "unexpected argument"),
    ] {
        workspace.run(line, "").exits(2).says(cause).lacks("\x1b");
    }
}

#[test]
fn a_closed_pipe_is_silent_and_a_full_disk_is_an_error() {
    let ns = Namespace::fresh();
    ns.create(abandoned_lease("lock"));
    let run = |line: &str, stdout: Stdio| {
        let mut command = ns.lab.plugin_command(&format!("-n {} {line}", ns.name));
        let output = ns
            .lab
            .workspace
            .adopt(command.stdout(stdout).stderr(Stdio::piped()))
            .wait_with_output()
            .unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    for line in ["list", "list -o json", "describe lock", "watch", "--help"] {
        assert_eq!(
            run(
                line,
                std::io::pipe().map(|(_, writer)| writer).unwrap().into()
            ),
            (Some(0), String::new()),
            "{line}"
        );
        let (code, said) = run(line, File::create("/dev/full").unwrap().into());
        assert!(
            code == Some(1) && said.contains("cannot write to standard output"),
            "{line}: {said}"
        );
    }
}

#[test]
fn a_broken_file_of_systems_stops_only_the_commands_that_need_it() {
    let workspace = lab::processes::Workspace::new();
    let folder = workspace.folder.join(".config/kubectl-lease");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("systems.yaml"), "systems: [").unwrap();
    for line in ["version", "options", "completion", "list --help"] {
        workspace.run(line, "").exits(0).lacks("error");
    }
    workspace.run("list", "").exits(1).says("systems.yaml");
}

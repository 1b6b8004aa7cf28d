//! `--save`. Every incident that `both_find` checks is also read back from its saved facts.

use std::io::Read;

use crate::doctor::the_finding;
use crate::prelude::*;
use lab::workload::options::Program;

pub fn unpacked(path: &std::path::Path) -> String {
    let mut bytes = Vec::new();
    let mut gzip = flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap());
    gzip.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn the_file_has_the_evidence_and_no_secret() {
    let ns = Namespace::fresh();
    let script = r#"echo "connecting with password $TOKEN-in-log"
        echo "attempting to acquire leader lease $POD_NAMESPACE/cart..."
        while sleep 1; do echo "error retrieving resource lock $POD_NAMESPACE/cart: Unauthorized"; done"#;
    let annotated =
        json!({"metadata": {"annotations": {"example.com/key": "s3cret-in-annotation"}}});
    let container = json!({
        "name": "main", "image": "example", "command": ["sh", "-c", script], "args": ["--password=s3cret-in-argument"],
        "env": [{"name": "TOKEN", "value": "s3cret"}],
    });
    let options = ns
        .workload("cart")
        .replicas(1)
        .program(Program::Idle)
        .ready_after("Unauthorized");
    let cart = options
        .template(
            annotated
                .clone()
                .with(json!({"spec": {"containers": [container]}})),
        )
        .start(&ns.nodes(1));
    assert!(cart.logs().contains("s3cret-in-log"), "{}", cart.logs());
    let pod = &cart.pods()[0].name;
    ns.create_aged(lease("cart", &identity(pod), 15, 600).with(annotated));
    ns.create(
        object("v1", "ConfigMap", "settings").with(json!({"data": {"key": "s3cret-in-data"}})),
    );

    for command in [
        "doctor --ignore=api-slow --observe=0",
        "describe deploy/cart",
    ] {
        let path = ns.lab.workspace.path("facts.tar.gz");
        let file = path.display();
        let save = format!("{command} --save={file}");
        ns.run(&save).says("1 workload").says("no Secrets");
        let text = unpacked(&path);
        assert!(
            text.contains("Unauthorized") && !text.contains("s3cret"),
            "{text}"
        );

        let offline = |line: &str| ns.lab.workspace.run(&format!("{line} -f {file}"), "");
        offline("doctor")
            .exits(4)
            .prints("error candidate-failing")
            .prints("Unauthorized");
        offline("describe deploy/cart")
            .exits(0)
            .prints("error candidate-failing");
        offline("list -o wide").exits(0).prints("Stale").prints(pod);
        offline("stale")
            .exits(0)
            .says("rejected the client's credentials");
        offline("history").exits(0).prints(pod);
        offline("timeline")
            .exits(0)
            .prints("rejected the client's credentials");

        ns.run(&save)
            .exits(1)
            .says("cannot save")
            .says("exists")
            .lacks("candidate-failing");
        assert_eq!(unpacked(&path), text);
    }
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_run() {
    let ns = Namespace::fresh();
    ns.run("doctor --observe=1h --save=/no/such/folder/facts.tar.gz")
        .exits(1)
        .says("cannot save");
    ns.run("doctor --observe=1h --save=facts.json")
        .exits(2)
        .says(".tar.gz");
    ns.run("doctor --all-contexts --save=facts.tar.gz")
        .exits(2)
        .says("one cluster");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let manifest =
        json!({"apiVersion": "kubectl-lease/v1", "kind": "KubectlLeaseFacts", "format": 2});
    let output = Lab::shared()
        .workspace
        .run("doctor -f -", manifest.to_string());
    output.exits(1).says("format 2").says("newer version");
}

#[test]
fn a_file_of_the_first_format_still_opens() {
    let file = lab::plugin::repository().join("tests/fixtures/format-3/facts.tar.gz");
    let workspace = lab::processes::Workspace::new();
    let output = workspace.run(&format!("doctor -o json -f {}", file.display()), "");
    let finding = the_finding(
        output,
        "candidate-failing",
        "has no leader",
        "token or certificate",
    );
    assert_eq!(finding["cause"]["causeKind"], "Credentials");
}

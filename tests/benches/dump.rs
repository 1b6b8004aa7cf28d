//! `stale -f` on what the manual's dump command saves from a cluster with 10,000 Pods.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value, json};

use crate::measure::compare;
use lab::Lab;
use lab::objects::*;

const PODS: usize = 10_000;
const LEASES: usize = 1_000;

pub fn run() {
    let lab = &Lab::start();
    let folder = &lab.workspace.folder;
    write_json(&folder.join("dump.json"));
    write_yaml(&folder.join("dump.yaml"));
    let mut packed = GzEncoder::new(
        File::create(folder.join("dump.json.gz")).unwrap(),
        Default::default(),
    );
    io::copy(
        &mut File::open(folder.join("dump.json")).unwrap(),
        &mut packed,
    )
    .unwrap();
    packed.finish().unwrap();
    let megabytes = |name: &str| folder.join(name).metadata().unwrap().len() / 1_000_000;
    println!(
        "\na dump of {PODS} Pods and {LEASES} Leases: {} MB of JSON, {} MB of YAML, 3 runs",
        megabytes("dump.json"),
        megabytes("dump.yaml")
    );
    let lines = [
        "kubectl-lease stale -f dump.json",
        "kubectl-lease stale -f dump.json.gz",
        "kubectl-lease stale -f dump.yaml",
    ];
    compare(lab, lines, 3);

    println!(
        "one namespace of Deployments, each with a Pod and a Lease whose holder is gone, 3 runs"
    );
    for count in [PODS / 4, PODS] {
        write_workloads(&folder.join(format!("{count}-workloads.json")), count);
        compare(
            lab,
            [&format!("kubectl-lease list -f {count}-workloads.json")],
            3,
        );
    }
}

fn write_workloads(path: &Path, count: usize) {
    let election = |number: usize| {
        let name = format!("app{number}");
        [
            object("apps/v1", "Deployment", &name)
                .with(json!({"spec": {"selector": {}, "template": {}}})),
            pod(&format!("{name}-7d9f8b6c5d-bbbbb"), "worker-1"),
            lease(&name, &identity(&format!("{name}-7d9f8b6c5d-x2x9z")), 15, 0),
        ]
    };
    let in_namespace = |object: Value| object.with(json!({"metadata": {"namespace": "apps"}}));
    let items: Vec<Value> = (0..count).flat_map(election).map(in_namespace).collect();
    std::fs::write(
        path,
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
    )
    .unwrap();
}

fn objects() -> impl Iterator<Item = Value> {
    let name = |number: usize| format!("app{number}-7d9f8b6c5d-x2x9z");
    let leases =
        (0..LEASES).map(move |number| lease(&format!("lock-{number}"), &name(number), 15, 0));
    let setting = |number| format!("SERVICE_SETTING_NUMBER_{number}");
    let variables: Vec<Value> = (0..54)
        .map(|number| json!({"name": setting(number), "value": UUID}))
        .collect();
    let owned: Map<String, Value> = (0..54)
        .map(|number| {
            (
                format!(r#"k:{{"name":"{}"}}"#, setting(number)),
                json!({".": {}, "f:name": {}, "f:value": {}}),
            )
        })
        .collect();
    let bulk = json!({
        "metadata": {"managedFields": [{"fieldsV1": {"f:spec": {"f:containers": {r#"k:{"name":"main"}"#: {"f:env": owned}}}}}]},
        "spec": {"containers": [{"name": "main", "image": "example", "env": variables}]},
    });
    let pods = (0..PODS).map(move |number| pod(&name(number), "worker-1").with(bulk.clone()));
    leases
        .chain(pods)
        .map(|object| object.with(json!({"metadata": {"namespace": "apps"}})))
}

/// Indented as kubectl does it, since most of such a file is spaces.
fn write_json(path: &Path) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    write!(file, "{{\n    \"apiVersion\": \"v1\",\n    \"items\": [").unwrap();
    for (index, object) in objects().enumerate() {
        let mut text = serde_json::Serializer::with_formatter(
            Vec::new(),
            PrettyFormatter::with_indent(b"    "),
        );
        object.serialize(&mut text).unwrap();
        let text = format!("\n{}", String::from_utf8(text.into_inner()).unwrap());
        let comma = if index == 0 { "" } else { "," };
        write!(file, "{comma}{}", text.replace('\n', "\n        ")).unwrap();
    }
    writeln!(file, "\n    ],\n    \"kind\": \"List\"\n}}").unwrap();
}

fn write_yaml(path: &Path) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    writeln!(file, "apiVersion: v1\nitems:").unwrap();
    for object in objects() {
        write!(file, "{}", serde_saphyr::to_string(&[object]).unwrap()).unwrap();
    }
    writeln!(file, "kind: List").unwrap();
}

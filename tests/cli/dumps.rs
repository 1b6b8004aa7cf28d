//! `-f`: saved files and collectors' folders, with no cluster.

use std::fs;

use crate::prelude::*;
use lab::plugin;
use lab::processes::Workspace;

pub const NOON: &str = "2026-03-04T12:00:00.000000Z";

pub fn saved(namespace: &str, name: &str, holder: &str, renewed: &str) -> Value {
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed});
    bare_lease(name, spec).with(json!({"metadata": {"namespace": namespace}}))
}

pub fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

pub fn folder(workspace: &Workspace, files: &[(&str, String)]) -> String {
    let root = workspace.path("dump");
    for (path, content) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), content).unwrap();
    }
    root.display().to_string()
}

fn example() -> String {
    fs::read_to_string(plugin::repository().join("docs/example.yaml")).unwrap()
}

#[test]
fn the_example_needs_no_cluster() {
    let workspace = Workspace::new();
    let output = workspace
        .run("list -f -", example())
        .exits(0)
        .says("judged at 2026-03-04T10:00:00Z, the newest renewal");
    let expected = "\
NAMESPACE         NAME                        STATE    HOLDER                    RENEWED   DURATION   NOTE
infra             lock-tfstate-default-prod   Locked   4f1c9e02                  -         -          terraform apply by ci@runner-7, 26h ago
kube-node-lease   worker-2                    Held     worker-2                  6s        40s
kube-system       kube-scheduler              Held     cp-1                      0s        15s
shop              orders-leader               Stale    orders-7d9f8b6c5d-x2x9z   42m       60s        holder Pod was evicted
";
    assert_eq!(output.stdout, expected);
    let run = |line: &str| workspace.run(&format!("{line} -f -"), example());
    run("holder orders-leader")
        .exits(0)
        .prints("--namespace=shop pod/orders-7d9f8b6c5d-x2x9z");
    run("describe kube-scheduler")
        .exits(0)
        .prints("Unknown (it is not in the saved files)");
    run("describe kube-schedular")
        .exits(1)
        .says("did you mean kube-system/kube-scheduler");
    run("stale --exit-code -n infra").exits(0);
    run("stale --at now")
        .says("from --at")
        .prints("kube-scheduler");
    run("stale --exit-code --at 2026-03-04T09:18:30Z").exits(0);
    run("doctor")
        .exits(4)
        .prints("dead-holder: shop/orders-leader")
        .prints("stuck-lock")
        .prints("skipped api-slow");
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let workspace = Workspace::new();
    let items = [
        saved("a", "live", "x", NOON),
        saved("b", "dead", "y", "2026-03-04T11:00:00.000000Z"),
    ];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let untyped = items
        .clone()
        .map(|item| item.with(json!({"apiVersion": null, "kind": null})));
    let (pretty, documents) = (
        format!("{list:#}"),
        format!(
            "---\n{}---\n# next\n{}---\n",
            yaml(&items[0]),
            yaml(&items[1])
        ),
    );
    let utf16 = [0xfeff]
        .into_iter()
        .chain(pretty.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [Vec<u8>; 11] = [
        format!("\u{feff}{pretty}").into(),
        pretty.replace('\n', "\r\n").into(),
        utf16,
        format!("{}\n{}", items[0], items[1]).into(),
        json!(untyped).to_string().into(),
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "LeaseList", "items": untyped})
            .to_string()
            .into(),
        format!("\u{feff}# saved\n{}", yaml(&list))
            .replace('\n', "\r\n")
            .into(),
        documents.clone().into(),
        documents.replace('"', "").into(),
        documents.replace(".000000Z", "Z").into(),
        documents
            .replace("T12:00:00.000000Z", "T14:00:00.0+02:00")
            .into(),
    ];
    for variant in variants {
        let rows = workspace
            .run("list --no-headers -f -", &variant)
            .exits(0)
            .rows();
        assert_eq!(
            rows,
            ["a live Held x 0s 15s", "b dead Stale y 60m 15s"],
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn every_collectors_layout_is_read() {
    let workspace = Workspace::new();
    let (live, earlier) = (
        saved("a", "live", "web-0", NOON),
        saved("b", "early", "y", "2026-03-04T11:59:00.000000Z"),
    );
    let typed = |kind: &str, version: &str, items: Value| {
        json!({"apiVersion": version, "kind": kind, "items": items}).to_string()
    };
    let leases = |items: Value| typed("LeaseList", "coordination.k8s.io/v1", items);
    let web = pod("web-0", "n").with(json!({"metadata": {"namespace": "a"}}));
    let other_group =
        saved("a", "foreign", "z", NOON).with(json!({"apiVersion": "example.com/v1"}));
    let layouts = [
        vec![
            ("cluster-resources/leases/a.json", leases(json!([live]))),
            ("cluster-resources/leases/b.json", leases(json!([earlier]))),
            ("cluster-resources/leases/default.json", leases(Value::Null)),
            ("cluster-resources/leases-errors.json", "null".into()),
            (
                "cluster-resources/custom-resources/leases.example.com/a.json",
                json!([other_group]).to_string(),
            ),
            (
                "cluster-resources/pods/a.json",
                typed(
                    "PodList",
                    "v1",
                    json!([web.clone().with(json!({"kind": null, "apiVersion": null}))]),
                ),
            ),
            ("cluster-resources/broken.json", "{ Pod".into()),
            ("version.yaml", "7".into()),
            ("notes.txt", "Lease".into()),
        ],
        vec![
            (
                "namespaces/a/coordination.k8s.io/leases/live.yaml",
                yaml(&live),
            ),
            (
                "namespaces/b/coordination.k8s.io/leases/early.yaml",
                yaml(&earlier),
            ),
            ("namespaces/a/pods/web-0/web-0.yaml", yaml(&web)),
        ],
        vec![
            (
                "resources/leases.coordination.k8s.io/namespaces/a/live.json",
                live.to_string(),
            ),
            (
                "resources/leases.coordination.k8s.io/v1-preferredversion/namespaces/a/live.json",
                live.to_string(),
            ),
            (
                "resources/leases.coordination.k8s.io/namespaces/b/early.json",
                earlier.to_string(),
            ),
            ("resources/pods/namespaces/a/web-0.json", web.to_string()),
        ],
    ];
    for files in layouts {
        let output = workspace.run(
            &format!(
                "list -o custom-columns=N:.metadata.name,S:.status.state,H:.status.holder.status -f {}",
                folder(&workspace, &files)
            ),
            "",
        );
        assert_eq!(
            output.exits(0).says("5m of slack").rows(),
            ["N S H", "live Held Running", "early Held Unknown"],
            "{}",
            files[0].0
        );
    }
    let kit = yaml(
        &json!({"apiVersion": "v1", "kind": "List", "items": [saved("a", "free", "null", NOON)]}),
    );
    let kit = folder(
        &workspace,
        &[("yamls/namespaced/a/coordination.k8s.io/v1/leases.yaml", kit)],
    );
    workspace
        .run(&format!("list -f {kit}"), "")
        .exits(0)
        .prints("Free");
}

#[test]
fn an_unreadable_lease_is_reported_and_hides_no_other() {
    let workspace = Workspace::new();
    let mixed = json!({"kind": "List", "items": [saved("a", "bad-time", "x", "noon"), saved("a", "beside", "x", NOON)]});
    let files = [
        ("leases/cut.json", "{\"items\": [".into()),
        ("leases/mixed.json", mixed.to_string()),
        ("leases/empty.json", String::new()),
        (
            "leases/several.yaml",
            format!(
                "a: [\n---\n{}",
                yaml(&saved("a", "after-broken", "x", NOON))
            ),
        ),
        ("leases/good.yaml", yaml(&saved("a", "good", "x", NOON))),
    ];
    let output = workspace
        .run(&format!("list -f {}", folder(&workspace, &files)), "")
        .exits(1);
    output
        .prints("good")
        .prints("after-broken")
        .says("empty.json: it is empty")
        .prints("beside")
        .says("cut.json: it is not valid JSON")
        .says("the Lease bad-time is not valid: \"noon\"");
}

#[test]
fn one_time_in_the_far_future_does_not_age_the_rest() {
    let items = json!([
        saved("a", "live", "x", NOON),
        saved("a", "odd", "x", "9999-12-31T23:59:59.000000Z")
    ]);
    Workspace::new()
        .run("list -f -", items.to_string())
        .exits(0)
        .lacks("Stale")
        .prints("in the future");
}

#[test]
fn a_fast_clock_in_a_fresh_dump_does_not_age_the_rest() {
    let items = json!([
        saved("a", "live", "x", &ago(0)),
        saved("a", "fast", "x", &ago(-600))
    ]);
    Workspace::new()
        .run("stale --exit-code -f -", items.to_string())
        .exits(0)
        .says("(a/live). No other is near it");
}

#[test]
fn what_only_the_slack_keeps_held_is_marked_and_hints_keep_to_the_dump() {
    let workspace = Workspace::new();
    let files = [
        ("a.json", saved("a", "live", "x", NOON)),
        (
            "b.json",
            saved("b", "doubtful", "x", "2026-03-04T11:56:00Z"),
        ),
    ];
    let dump = folder(
        &workspace,
        &files.map(|(name, lease)| (name, lease.to_string())),
    );
    workspace
        .run(&format!("list doubtful -f {dump}"), "")
        .exits(0)
        .prints("Held")
        .prints("too recently to be called Stale");
    workspace
        .run(&format!("holder live -f {dump}"), "")
        .exits(1)
        .says(&format!("describe live -n a --filename={dump}"));
}

#[test]
fn what_is_no_dump_is_refused_with_the_reason() {
    let workspace = Workspace::new();
    let huge = workspace.path("huge.json");
    fs::File::create(&huge).unwrap().set_len(257 << 20).unwrap();
    workspace
        .run(&format!("list -f {}", huge.display()), "")
        .exits(1)
        .says("over the limit of 128 MiB");
    workspace
        .run("list -f missing.json", "")
        .exits(1)
        .says("cannot read missing.json");
    let aliases = (1..12)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect::<String>();
    for (input, reason) in [
        (
            "NAME   HOLDER   AGE\nlock   a        3d\n".into(),
            "it is a table",
        ),
        (String::new(), "holds no Lease"),
        (pod("a", "n").to_string(), "holds no Lease"),
        ("a: [".into(), "not valid YAML"),
        (
            saved("a", "b", "x", NOON)
                .with(json!({"kind": "lease"}))
                .to_string(),
            "the kind \"lease\"",
        ),
        ("a: 1\na: 2".into(), "duplicate"),
        (
            format!(
                "{{\"kind\":\"Lease\",\"spec\":{}{}}}",
                "[".repeat(50_000),
                "]".repeat(50_000)
            ),
            "nests deeper",
        ),
        (
            format!("a: {}{}", "[".repeat(70), "]".repeat(70)),
            "nests deeper",
        ),
        (format!("a0: &a0 x\n{aliases}"), "aliases"),
    ] {
        workspace
            .run("list -f -", input)
            .exits(1)
            .says(reason)
            .lacks("Policy");
    }
    workspace
        .run("list -f -", b"\x1f\x8b\x08")
        .exits(1)
        .says("cannot read standard input");
    workspace
        .run("list -f -", r#"{"kind":"List","items":[]}"#)
        .exits(0)
        .says("No Leases found");
}

#[test]
fn saved_output_reads_back_the_same_and_selectors_agree_with_the_server() {
    let ns = Namespace::fresh();
    let labelled =
        |lease: Value, labels: Value| lease.with(json!({"metadata": {"labels": labels}}));
    ns.create(pod("web-0", "n"));
    ns.create(labelled(
        abandoned_lease("dead"),
        json!({"app": "a", "example.com/tier": "1"}),
    ));
    ns.create(labelled(
        lease("slow", "web-0", 600, 0),
        json!({"app": "b"}),
    ));
    ns.create(lease("fast", "web-0", 600, 0));
    ns.create(lease("future", "null", 600, -DAY));
    ns.create(terraform_lock("lock-tfstate-a", "id", HOUR));
    ns.wait_past_write_time("fast", 1);
    ns.patch_spec("slow", json!({"renewTime": ago(3 * HOUR)}));
    ns.patch_spec("fast", json!({"renewTime": ago(-3 * HOUR)}));
    let workspace = &ns.lab.workspace;
    for format in ["json", "yaml"] {
        let saved = ns.run(&format!("list -o {format}")).exits(0).stdout;
        assert_eq!(
            workspace
                .run(&format!("list -f - -o {format}"), &saved)
                .exits(0)
                .says("from the saved status")
                .stdout,
            saved
        );
    }
    let dump = ns
        .lab
        .kubectl(&format!("get lease -n {} -o yaml", ns.name))
        .stdout;
    let labels = [
        "app=a",
        "app==b",
        "app!=a",
        "app",
        "!app",
        "app in (a, b)",
        "app notin (a),!tfstate",
        " example.com/tier = 1 , app",
    ];
    let fields = [
        "metadata.name=dead",
        "metadata.name!=dead,metadata.namespace!=x",
    ];
    for flag in labels
        .map(|it| format!("-l '{it}'"))
        .into_iter()
        .chain(fields.map(|it| format!("--field-selector '{it}'")))
    {
        let line = format!("list -o name {flag}");
        assert_eq!(
            workspace
                .run(&format!("{line} -f -"), &dump)
                .exits(0)
                .stdout,
            ns.run(&line).exits(0).stdout,
            "{flag}"
        );
    }
    workspace
        .run("list -f - -l 'a b'", &dump)
        .exits(2)
        .says("label selector");
    workspace
        .run("list -f - --field-selector spec.holderIdentity=a", &dump)
        .exits(2)
        .says("metadata.name");
}

#[test]
fn output_saved_by_the_first_release_still_reads_back() {
    let saved =
        fs::read_to_string(plugin::repository().join("tests/fixtures/saved-0.1.0.json")).unwrap();
    let output = Workspace::new().run("list -o json -f -", &saved).exits(0);
    let without_notes = |mut list: Value| {
        list["items"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|item| item["status"]["note"] = Value::Null);
        list
    };
    assert_eq!(
        without_notes(output.json()),
        without_notes(serde_json::from_str(&saved).unwrap())
    );
}

#[test]
fn a_dump_is_read_through_warnings_colours_and_an_indent() {
    let lease = saved("a", "cart", "cart-0", NOON);
    let indented = |text: &str| {
        text.lines()
            .map(|line| format!("    {line}\n"))
            .collect::<String>()
    };
    for text in [format!("{lease:#}"), yaml(&lease)] {
        for paste in [
            format!("Warning: v1 Endpoints is deprecated in v1.33+; use: EndpointSlice\n{text}"),
            format!("Warning: a: b\n{text}{}", "\n".repeat(1 << 20)),
            text.replace("cart-0", "\x1b[32mcart-0\x1b[0m"),
            format!(
                "It is stuck, see:\n\n{}\nAny idea?",
                indented(&format!("$ kubectl get lease\n{text}"))
            ),
        ] {
            Workspace::new()
                .run("list -f -", &paste)
                .exits(0)
                .prints("cart-0");
        }
    }
    let workspace = Workspace::new();
    let dump = folder(&workspace, &[("leases.jsonl", format!("{lease}\n"))]);
    workspace
        .run(&format!("list -f {dump}"), "")
        .exits(0)
        .prints("cart-0");
}

#[test]
fn strings_that_kubectl_does_not_quote_stay_strings() {
    let lab = Lab::shared();
    let odd =
        json!({"hash": "8317e907", "1e999": "-2E308", "hex": "0xfffffffffffffffff", "word": "oN"});
    let json = lease("8317e907", "1e999", 15, 0)
        .with(json!({"metadata": {"namespace": "a", "labels": {"a": "b"}, "annotations": odd}}))
        .to_string();
    let file = lab.workspace.file("unquoted.json", &json);
    let yaml = lab.kubectl(&format!("label --local -f {file} a=b --overwrite -o yaml"));
    let yaml = yaml.exits(0).prints("hash: 8317e907").stdout;
    let read = |dump: String| lab.workspace.run("list -f - -o json", dump).exits(0).json();
    assert_eq!(read(yaml), read(json));
}

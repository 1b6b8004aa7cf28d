//! `-f` with files as people have them: archives, pastes, long lists, and parts that cannot be read.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;

use crate::dumps::{NOON, folder, saved, yaml};
use crate::prelude::*;
use lab::processes::Workspace;

fn live() -> Value {
    saved("shop", "live", "web-0", NOON)
}

fn list(kind: &str, items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "items": Vec::from_iter(items)})
}

fn web_pod(name: &str) -> Value {
    pod(name, "n").with(json!({"metadata": {"namespace": "shop"}}))
}

/// Each Lease's name and its holder's status.
const HOLDERS: &str =
    "list --no-headers -o custom-columns=N:.metadata.name,H:.status.holder.status";

#[test]
fn an_archive_or_a_linked_folder_reads_the_same_as_the_folder() {
    let workspace = Workspace::new();
    let files = [
        ("leases/shop.json", live().to_string()),
        ("pods/shop.yaml", yaml(&web_pod("web-0"))),
    ];
    let unpacked = folder(&workspace, &files);
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    tar.append_dir_all("bundle", &unpacked).unwrap();
    let tar = tar.into_inner().unwrap().finish().unwrap();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, content) in &files {
        zip.start_file(*path, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    let zip = zip.finish().unwrap().into_inner();
    let linking = workspace.path("linking");
    fs::create_dir(&linking).unwrap();
    std::os::unix::fs::symlink(&unpacked, linking.join("bundle")).unwrap();
    for (path, input) in [
        (workspace.file("bundle.tar.gz", &tar), &[][..]),
        (workspace.file("bundle.zip", &zip), &[]),
        (linking.display().to_string(), &[]),
        ("-".to_owned(), &tar),
        ("-".to_owned(), &zip),
    ] {
        let output = workspace
            .run(&format!("{HOLDERS} -f {path}"), input)
            .exits(0)
            .lacks("warning");
        assert_eq!(output.rows(), ["live Running"], "{path}");
    }
}

#[test]
fn a_file_that_may_have_held_leases_fails_the_run_when_it_cannot_be_read() {
    let workspace = Workspace::new();
    let pods = list("List", [web_pod("a"), web_pod("b")]).to_string();
    let cut_yaml = yaml(&list("List", [live()])).replace("kind: List\n", "");
    let denied = json!({"vault": "leases is forbidden", "infra": "leases is forbidden"});
    for (name, content, cause) in [
        ("dump.json", "", "dump.json: it is empty"),
        (
            "dump.json",
            "Error from server (Forbidden): no\n",
            "dump.json: it holds no Lease",
        ),
        ("dump.json.xz", "BZh", "compressed with bzip2"),
        (
            "all.json",
            &pods[..pods.len() - 40],
            "all.json: it is not valid JSON",
        ),
        ("all.yaml", &cut_yaml, "all.yaml: its list has no kind"),
        (
            "all.yaml",
            "kind: Lease\nspec: [",
            "all.yaml: it is not valid YAML",
        ),
        (
            "cluster-resources/leases-errors.json",
            &denied.to_string(),
            "could not list the Leases in infra, vault: leases is forbidden",
        ),
        (
            "cluster-resources/leases-errors.json",
            r#"["timeout"]"#,
            "could not list the Leases: timeout",
        ),
    ] {
        let dump = folder(
            &workspace,
            &[
                ("good.json", live().to_string()),
                (name, content.to_owned()),
            ],
        );
        workspace
            .run(&format!("stale -f {dump}"), "")
            .exits(1)
            .says(cause)
            .says("in the part that could be read");
    }
}

#[test]
fn any_other_file_that_cannot_be_read_is_a_warning() {
    let workspace = Workspace::new();
    let bad_pod = web_pod("a").with(json!({"spec": {"hostNetwork": "***HIDDEN***"}}));
    for (name, content, cause) in [
        (
            "pods/shop.json",
            r#"{"kind": "PodList", "items": [{}, "#,
            "shop.json: it is not valid JSON",
        ),
        (
            "pods/shop.json",
            &bad_pod.to_string(),
            "the kind Pod is not valid",
        ),
        (
            "pods-errors.json",
            r#"{"shop": "forbidden"}"#,
            "could not list the Pods in shop",
        ),
        ("leases.txt", "NAME   HOLDER   AGE\n", "it is a table"),
    ] {
        let dump = folder(
            &workspace,
            &[
                ("good.json", live().to_string()),
                (name, content.to_owned()),
            ],
        );
        workspace
            .run(&format!("stale -f {dump}"), "")
            .exits(0)
            .says("warning: ")
            .says(cause);
    }
}

#[test]
fn an_empty_list_of_something_else_does_not_say_that_there_are_no_leases() {
    let workspace = Workspace::new();
    let dump = folder(
        &workspace,
        &[("secrets.json", list("List", []).to_string())],
    );
    workspace
        .run(&format!("stale -f {dump}"), "")
        .exits(1)
        .says("holds no Lease");
}

#[test]
fn stale_and_doctor_name_the_leases_that_only_the_slack_keeps_held() {
    let workspace = Workspace::new();
    let doubtful = saved("infra", "doubtful", "x", "2026-03-04T11:56:00Z");
    let dump = folder(
        &workspace,
        &[
            ("a.json", live().to_string()),
            ("b.json", doubtful.to_string()),
        ],
    );
    let run = |line: &str| workspace.run(&format!("{line} -f {dump}"), "");
    for command in ["stale --exit-code", "doctor"] {
        run(command)
            .says("Held only by the 5m")
            .says("infra/doubtful (renewed 4m before)");
    }
    run("stale -n shop").exits(0).lacks("doubtful");
    run("stale --exit-code --at 2026-03-04T12:00:00Z")
        .exits(4)
        .lacks("Held only");
}

#[test]
fn a_paste_reads_the_same_as_the_file() {
    let workspace = Workspace::new();
    let (lease, pod) = (yaml(&live()), format!("{:#}\n", web_pod("web-0")));
    for paste in [
        format!(
            "[ops@host ~]# kubectl get lease live -o yaml\n{lease}[ops@host ~]# k get po web-0 -ojson\n{pod}[ops@host ~]# "
        ),
        format!(
            "It's stuck: see below.\n\n```yaml\n$ kubectl get lease -o yaml\n{lease}```\nAnd its Pod:\n```\n{pod}```\n"
        ),
    ] {
        for paste in [paste.replace('\n', "\r\n"), paste] {
            let output = workspace.run(&format!("{HOLDERS} -f -"), &paste).exits(0);
            assert_eq!(output.rows(), ["live Running"], "{paste}");
        }
    }
}

#[test]
fn kubectl_describe_is_named_with_the_command_that_saves_yaml() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 15, 0));
    let described = ns
        .lab
        .kubectl(&format!("describe lease -n {}", ns.name))
        .exits(0)
        .stdout;
    for input in [format!("$ kubectl describe lease\n{described}"), described] {
        let output = ns.lab.workspace.run("list -f -", input).exits(1);
        output
            .says("the output of kubectl describe")
            .says("kubectl get lease -A -o yaml");
    }
}

#[test]
fn what_cluster_info_dump_prints_gives_its_pods() {
    let pods = list("PodList", [web_pod("web-0").with(json!({"kind": null}))]);
    let marker = "logs for container main of pod shop/web-0 ====";
    let printed = format!(
        "{{\n    \"kind\": \"NodeList\",\n    \"items\": []\n}}\n==== START {marker}\n{{ no JSON==== END {marker}\n{pods:#}\n"
    );
    let workspace = Workspace::new();
    let line = format!(
        "{HOLDERS} -f - -f {}",
        workspace.file("lease.json", live().to_string())
    );
    assert_eq!(
        workspace.run(&line, printed).exits(0).rows(),
        ["live Running"]
    );
}

#[test]
fn a_list_too_long_to_parse_at_once_loses_no_item() {
    let workspace = Workspace::new();
    // The text is kept in a block, where its lines look like items.
    let padding = json!({"metadata": {"annotations": {"note": "- a line\n".repeat(3000)}}});
    let names = || (0..80).map(|number| format!("lock-{number:02}"));
    let leases = || names().map(|name| saved("shop", &name, "web-0", NOON).with(padding.clone()));
    let untyped = |object: Value| object.with(json!({"apiVersion": null, "kind": null}));
    let mixed = list("List", leases().chain([web_pod("web-0")]));
    let typed = list("LeaseList", leases().map(untyped))
        .with(json!({"apiVersion": "coordination.k8s.io/v1"}));
    let pods = list("PodList", [untyped(web_pod("web-0"))]);
    let expected: Vec<String> = names().map(|name| format!("{name} Running")).collect();
    for text in [
        yaml(&mixed),
        format!("{}---\n{}", yaml(&typed), yaml(&pods)).replace('\n', "\r\n"),
        format!("{mixed:#}"),
        format!("{typed}{pods}"),
    ] {
        assert!(text.len() > 2 << 20);
        assert_eq!(
            workspace
                .run(&format!("{HOLDERS} -f -"), text)
                .exits(0)
                .rows(),
            expected
        );
    }
}

#[test]
fn saved_output_of_many_contexts_keeps_each_contexts_lease() {
    let in_context = |context: &str| {
        let status =
            json!({"context": context, "state": "Held", "type": "Election", "observedAt": NOON});
        live().with(json!({"status": status}))
    };
    let saved = list("List", [in_context("east"), in_context("west")]).to_string();
    let line = "list --no-headers -o custom-columns=C:.status.context,N:.metadata.name -f -";
    assert_eq!(
        Workspace::new().run(line, saved).exits(0).rows(),
        ["east live", "west live"]
    );
}

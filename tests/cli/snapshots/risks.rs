use crate::prelude::*;
use crate::risks::operator;
use crate::snapshots::transcript::Transcript;
use lab::processes::Workspace;

fn dump() -> String {
    let args = |line: &str| json!([{"args": line.split(' ').collect::<Vec<_>>()}]);
    let hasty = args("--lease-duration=20s --renew-deadline=18s --retry-period=6s");
    let mut python = operator("mailer", ("mailer", 17), json!([{}]), &["w-1", "w-2"]);
    python[3]["metadata"]["managedFields"] = json!([{"manager": "OpenAPI-Generator", "time": ago(0), "fieldsV1": {"f:spec": {"f:renewTime": {}}}}]);
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]});
    let webhook = json!({
        "name": "policy.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": {},
        "rules": [rule], "failurePolicy": "Ignore", "timeoutSeconds": 5,
    });
    let webhooks = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "policy",
    );
    let any = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]});
    let accounts = json!({"kind": "Group", "group": {"name": "system:serviceaccounts"}});
    let schema = object(
        "flowcontrol.apiserver.k8s.io/v1",
        "FlowSchema",
        "service-accounts",
    )
    .with(json!({"spec": {
        "priorityLevelConfiguration": {"name": "workload-low"},
        "rules": [{"subjects": [accounts], "resourceRules": [any]}],
    }}));
    let mut vacant = operator("ledger", ("ledger", 137), json!([{}]), &["w-1", "w-2"]);
    vacant[3] = lease("ledger", &identity("ledger-7d9f8b6c5d-x2x9b"), 137, HOUR);
    let namespaces = [
        (
            "certs",
            operator(
                "certs",
                ("cert-manager-controller", 60),
                args("--v=2"),
                &["w-1"],
            ),
        ),
        (
            "shop",
            operator(
                "cart",
                ("80807133.example.com", 15),
                args("--leader-elect"),
                &["w-1", "w-1"],
            ),
        ),
        (
            "shop",
            operator("stock", ("stock", 20), hasty, &["w-1", "w-2"]),
        ),
        (
            "infra",
            operator(
                "crossplane",
                ("crossplane-leader-election-core", 60),
                args("start"),
                &["w-1", "w-2"],
            ),
        ),
        (
            "infra",
            operator(
                "kyverno",
                ("kyverno", 12),
                args("--v=2"),
                &["w-1", "w-2", "w-3"],
            ),
        ),
        ("mail", python),
        ("shop", vacant),
        (
            "mail",
            vec![
                abandoned_lease("old"),
                terraform_lock("lock-tfstate-a", UUID, DAY),
            ],
        ),
        (
            "kube-system",
            vec![
                lease("kube-scheduler", &identity("ip-10-0-1-7"), 15, 0),
                pod("coredns", "w-1"),
            ],
        ),
        (
            "",
            vec![node("w-1", true), node("w-2", true), node("w-3", true)],
        ),
        (
            "",
            vec![webhooks.with(json!({"webhooks": [webhook]})), schema],
        ),
    ];
    let mut items = Vec::new();
    for (namespace, objects) in namespaces {
        items.extend(
            objects
                .into_iter()
                .map(|it| it.with(json!({"metadata": {"namespace": namespace}}))),
        );
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

#[test]
fn risks() {
    let dump = dump();
    let mut transcript = Transcript::new().filter(r"judged at .*\n", "");
    for line in [
        "-A",
        "-A --outage 5s --exit-code --ignore 'shop/*,low-priority,webhook,no-standby'",
        "deploy/certs -n certs",
        "deploy/cart -n shop",
        "deploy/stock -n shop",
        "kyverno -n infra --ignore low-priority,webhook",
        "mailer -n mail --ignore low-priority",
        "kube-scheduler -n kube-system",
        "old -n mail",
        "deploy/certs -n certs -o json",
        "--type=Lock",
        "--outage=0",
    ] {
        transcript = transcript.run_with_input(&format!("risks {line} -f -"), &dump);
    }
    transcript.check("risks");
}

#[test]
fn a_users_file_gives_a_systems_timings_and_settings() {
    let workspace = Workspace::new();
    let systems = "systems:
  - name: Cart
    match: [{name: 80807133.example.com}]
    timings: {defaults: [15/12/3], leaseDuration: LEASE_TTL, renewDeadline: RENEW_TIMEOUT, bareSeconds: true}";
    let line = format!(
        "risks deploy/cart -n shop -f - --systems {}",
        workspace.file("systems.yaml", systems)
    );
    workspace
        .run(&line, dump())
        .exits(0)
        .prints("12s, the default of Cart")
        .prints("kubectl set env deployment/cart -n shop -c main LEASE_TTL=41 RENEW_TIMEOUT=36");
}

#[test]
fn no_command_sets_what_is_foreign_rejected_or_of_an_uncertain_unit() {
    let workspace = Workspace::new();
    for (variables, has_command) in [
        ("LEASE_DURATION=15 RENEW_DEADLINE=10", true),
        ("LEASE_DURATION_MS=15000 RENEW_DEADLINE_MS=10000", false),
        (
            "LEADER_LEASE_DURATION=15000 LEADER_RENEW_DEADLINE=10000",
            false,
        ),
        ("LEADER_LEASE_DURATION=20s LEADER_RENEW_DEADLINE=10s", false),
        (
            "LEADER_LEASE_DURATION=15s LEADER_RENEW_DEADLINE=$(D)",
            false,
        ),
        ("VAULT_LEASE_DURATION=15s VAULT_RENEW_DEADLINE=10s", false),
    ] {
        let pairs = variables.split(' ').filter_map(|it| it.split_once('='));
        let env: Vec<Value> = pairs
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
        let items = operator("cart", ("cart", 15), json!([{"env": env}]), &["a", "b"]);
        let dump = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let output = workspace
            .run("risks cart -f -", dump.to_string())
            .exits(0)
            .prints("short-deadline");
        assert_eq!(output.stdout.contains("set env"), has_command, "{output}");
    }
}

#[test]
fn a_single_replica_with_no_leader_is_not_its_own_standby() {
    let mut items = operator("ledger", ("ledger", 15), json!([{}]), &["a"]);
    items[2] = lease("ledger", &identity("ledger-5c7b9d8f6b-t6v2w"), 15, HOUR);
    items.push(lease("renewed", "vm-7", 15, 0));
    let in_shop = |it: Value| it.with(json!({"metadata": {"namespace": "shop"}}));
    let items: Vec<Value> = items.into_iter().map(in_shop).collect();
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": items});
    Workspace::new()
        .run("risks ledger -n shop -f -", dump.to_string())
        .prints("no leader now")
        .prints("no-standby")
        .prints("Standbys:        0");
}

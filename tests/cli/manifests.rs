//! Each manifest is applied to the lab, and each command runs with no rights but those that it grants.

use crate::contexts::SECOND_LAB;
use crate::prelude::*;
use lab::exporter::Exporter;
use lab::processes::Workspace;
use lab::workload::options::Program;

const IMAGE: &str = "registry.example/kubectl-lease:v1";

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Namespace,
    Cluster,
}

#[track_caller]
fn apply(lab: &Lab, yaml: &str) -> Output {
    let file = lab.workspace.file("manifest.yaml", yaml);
    lab.kubectl(&format!("apply --server-side -f {file}"))
        .exits(0)
}

fn wait_for_rights(ns: &Namespace, user: &str) {
    let question = format!("auth can-i watch leases -n {} --as {user}", ns.name);
    wait_for("RBAC", || {
        (ns.lab.kubectl(&question).code == Some(0)).then_some(())
    });
}

/// Applies a role and binds it with the command in its own comment. Returns the flag that acts as `user`.
pub fn grant(ns: &Namespace, reach: Reach, role: &str, user: &str) -> String {
    let flag = if reach == Reach::Cluster { "-A" } else { "" };
    let yaml = ns.run(&format!("manifest {role} {flag}")).exits(0).stdout;
    apply(ns.lab, &yaml);
    let bind = yaml
        .lines()
        .find_map(|line| line.strip_prefix("#   kubectl "))
        .unwrap();
    let bind = bind.replace("--group=GROUP", &format!("--user={user}"));
    // Tests share the cluster, so each needs a binding of its own.
    let bind = bind.replacen("binding ", &format!("binding {}-", ns.name), 1);
    ns.lab.kubectl(&bind).exits(0);
    wait_for_rights(ns, user);
    format!("--as={user}")
}

/// A user of one namespace, who may have one of the roles.
struct User<'a> {
    ns: &'a Namespace<'a>,
    reach: Reach,
    flag: String,
}

impl<'a> User<'a> {
    fn new(ns: &'a Namespace, reach: Reach, role: &str) -> Self {
        let flag = grant(ns, reach, role, &format!("{}-user", ns.name));
        Self { ns, reach, flag }
    }

    /// Fails if a request is forbidden, unless it is outside what a Role can grant.
    #[track_caller]
    fn run(&self, line: &str) -> Output {
        let output = self.ns.run(&format!("{line} {} -v", self.flag));
        let own = format!("/namespaces/{}/", self.ns.name);
        let mut forbidden = output
            .stderr
            .lines()
            .filter(|line| line.contains(" 403 Forbidden in "))
            // Everybody may ask who they are, but a server before 1.28 has no such resource and denies it.
            .filter(|line| !line.contains("/selfsubjectreviews "));
        let missing = forbidden.find(|line| self.reach == Reach::Cluster || line.contains(&own));
        assert_eq!(missing, None, "{line}\n{output}");
        output
    }
}

fn reader_can_inspect_and_explain_but_not_write(reach: Reach) {
    let ns = Namespace::fresh();
    let nodes = ns.nodes(1);
    let web = ns.workload("web").timings([30, 20, 1]).start(&nodes);
    let leader = web.leader().name;
    let _idle = ns
        .workload("idle")
        .replicas(1)
        .program(Program::Idle)
        .start(&nodes);
    let workload =
        json!({"metadata": {"annotations": {"kubectl-lease/workload": "deployment/idle"}}});
    ns.create_aged(abandoned_lease("idle").with(workload));
    ns.create_aged(abandoned_lease("left-over"));
    ns.create_aged(lease("dead", "elsewhere", 15, 120));
    ns.create(lease("free", "", 15, 0));

    let reader = User::new(&ns, reach, "reader");
    for (line, code) in [
        ("list -o wide", 0),
        ("list -o json", 0),
        ("stale --exit-code", 4),
        ("describe", 0),
        ("describe deploy/web", 0),
        ("holder web", 0),
        ("watch --timeout 1s", 0),
        ("wait web --for=held", 0),
        ("history", 0),
        ("doctor --observe 2s", 4),
        ("metrics", 0),
    ] {
        reader.run(line).exits(code);
    }
    reader.run("describe web").prints(&leader);
    ns.run(&format!("release left-over --yes {}", reader.flag))
        .exits(1);
    assert!(ns.holder("left-over").starts_with("webhook-"));
}

#[test]
fn the_readers_cluster_role_is_enough_to_inspect_and_explain() {
    reader_can_inspect_and_explain_but_not_write(Reach::Cluster);
}

#[test]
fn the_readers_role_is_enough_in_its_namespace() {
    reader_can_inspect_and_explain_but_not_write(Reach::Namespace);
}

fn operator_can_recover(reach: Reach) {
    let ns = Namespace::fresh();
    let web = ns.workload("web").start(&ns.nodes(2));
    let old = web.leader();
    for name in ["cleared", "deleted", "left-over"] {
        ns.create_aged(abandoned_lease(name));
    }
    ns.create(bare_lease("mutex", json!({"holderIdentity": "script"})));

    let operator = User::new(&ns, reach, "operator");
    operator.run("release cleared --yes --timeout 0").exits(0);
    assert_eq!(ns.holder("cleared"), "");
    operator
        .run("release deleted --delete --yes --timeout 0")
        .exits(0);
    assert_eq!(ns.find_lease("deleted"), None);
    operator
        .run("release mutex --force --yes --timeout 0")
        .exits(0);
    operator.run("undo mutex --yes").exits(0);
    assert_eq!(ns.holder("mutex"), "script");
    let moved = operator.run("failover deploy/web --method=evict --yes --timeout 60s -o json");
    assert_eq!(moved.exits(0).json()["outcome"], "Moved");
    web.leader_other_than(&old);
    operator
        .run("release web --force --yes --timeout 0")
        .exits(0);
    web.assert_no_overlap();
    // Only with rights in every namespace can prune be sure that nothing uses a Lease.
    operator.run("prune left-over --older-than 1d --yes");
    assert_eq!(
        ns.find_lease("left-over").is_none(),
        reach == Reach::Cluster
    );
}

#[test]
fn the_operators_cluster_role_is_enough_to_recover() {
    operator_can_recover(Reach::Cluster);
}

#[test]
fn the_operators_role_is_enough_in_its_namespace() {
    operator_can_recover(Reach::Namespace);
}

#[test]
fn config_maps_can_be_changed_only_with_legacy_locks() {
    let cases = [("operator", false), ("operator --legacy-locks", true)];
    lab::side_by_side(cases, |(role, may_patch)| {
        let ns = Namespace::fresh();
        let operator = User::new(&ns, Reach::Namespace, role);
        // The ConfigMap has no old write time, so release watches it for two of these short durations.
        let dead = ns.create_aged(lease("lock", &identity("web-7d9f8b6c5d-x2x9z"), 2, DAY));
        let mut record = dead["spec"].clone();
        for time in ["acquireTime", "renewTime"] {
            record[time] = format!("{}Z", &record[time].as_str().unwrap()[..19]).into();
        }
        let annotations = json!({"control-plane.alpha.kubernetes.io/leader": record.to_string()});
        ns.create(
            object("v1", "ConfigMap", "lock")
                .with(json!({"metadata": {"annotations": annotations}})),
        );
        let released = ns.run(&format!("release lock --yes --timeout 0 {}", operator.flag));
        assert_eq!(released.code == Some(0), may_patch, "{released}");
    });
}

#[test]
fn the_exporter_is_admitted_as_restricted_and_has_the_rights_for_every_check() {
    let lab = &*SECOND_LAB;
    let yaml = lab
        .run(&format!("manifest exporter --image {IMAGE}"))
        .exits(0)
        .stdout;
    apply(lab, &yaml);
    let own = lab.namespace("kubectl-lease");
    let deployment = lab
        .api()
        .get("/apis/apps/v1/namespaces/kubectl-lease/deployments/kubectl-lease-exporter");
    let pod_spec = &deployment["spec"]["template"]["spec"];
    // The namespace enforces the restricted Pod Security Standard.
    let exporter_pod = object("v1", "Pod", "exporter").with(json!({"spec": pod_spec}));
    lab.api().create_without_status(&own.name, &exporter_pod);
    // OpenShift refuses a Pod that chooses its own user or group.
    for field in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert!(!pod_spec.to_string().contains(field), "{field}");
    }
    let container = &pod_spec["containers"][0];
    assert_eq!(container["image"], IMAGE);

    let ns = lab.namespace("exported");
    ns.create_aged(lease("dead", &identity("web-7d9f8b6c5d-x2x9z"), 15, 120));
    ns.create(pod("web-7d9f8b6c5d-bbbbb", "worker"));
    let account = pod_spec["serviceAccountName"].as_str().unwrap();
    wait_for_rights(
        &ns,
        &format!("system:serviceaccount:kubectl-lease:{account}"),
    );
    let token = lab
        .kubectl(&format!("create token {account} -n kubectl-lease"))
        .exits(0)
        .stdout;
    let kubeconfig = lab.kubeconfig_for(lab.cluster(), json!({"token": token.trim()}));
    let arguments: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
    let line = arguments.join(" ").replace("=:9090", "=127.0.0.1:0");
    let exporter = Exporter::start(lab.spawn(&format!("{line} --kubeconfig {kubeconfig} -v")));
    let page = exporter.wait_for("kubectl_lease_up 1");
    assert!(
        page.contains(r#"namespace="exported",lease="dead"} 1"#),
        "{page}"
    );
    assert!(!page.contains("kubectl_lease_check_skipped{"), "{page}");
    for probe in ["readinessProbe", "livenessProbe"] {
        let path = container[probe]["httpGet"]["path"].as_str().unwrap();
        assert!(exporter.get(path).starts_with("HTTP/1.1 200"));
    }
    exporter.process.signal(Signal::SIGTERM);
    exporter.process.finish().exits(0).lacks("403 Forbidden");
    for (right, code) in [
        ("get pods --subresource=log", 0),
        ("list roles", 0),
        ("list rolebindings", 0),
        ("patch leases", 1),
        ("get configmaps", 1),
        ("get secrets", 1),
    ] {
        lab.kubectl(&format!("auth can-i {right} --kubeconfig {kubeconfig}"))
            .exits(code);
    }
}

#[test]
fn a_namespace_that_looks_like_a_number_stays_a_name() {
    let ns = SECOND_LAB.namespace("007");
    for manifest in ["reader", "operator", &format!("exporter --image {IMAGE}")] {
        let yaml = ns
            .run(&format!("manifest {manifest}"))
            .exits(0)
            .lacks("kind: Namespace")
            .stdout;
        let file = ns.lab.workspace.file("manifest.yaml", yaml);
        ns.lab
            .kubectl(&format!("apply --dry-run=server -o json -f {file}"))
            .exits(0)
            .prints(r#""namespace": "007""#);
    }
}

#[test]
fn a_manifest_needs_no_cluster_and_refuses_flags_of_another() {
    let workspace = Workspace::new();
    workspace
        .run("manifest reader", "")
        .exits(0)
        .prints("kind: ClusterRole\n");
    for (line, error) in [
        ("exporter", "needs --image"),
        ("exporter --image 'a\nb: c'", "expected an image"),
        ("reader --image a", "only for manifest exporter"),
        ("reader --legacy-locks", "only for manifest operator"),
        ("raeder", "reader"),
    ] {
        workspace
            .run(&format!("manifest {line}"), "")
            .exits(2)
            .says(error);
    }
}

#[test]
fn the_alerts_use_only_metrics_and_checks_that_exist() {
    let ns = Namespace::fresh();
    let rules: Value = serde_saphyr::from_str(&ns.run("manifest alerts").exits(0).stdout).unwrap();
    let page = ns.run("metrics").exits(0).stdout;
    let metric = regex::Regex::new(r"kubectl_lease_\w+").unwrap();
    let checks = regex::Regex::new(r#"check=~?"([^"]*)""#).unwrap();
    let rules = rules["groups"][0]["rules"].as_array().unwrap();
    assert!(rules.len() > 3);
    let mut ignore_each = "metrics".to_owned();
    for expression in rules.iter().map(|rule| rule["expr"].as_str().unwrap()) {
        for name in metric.find_iter(expression).map(|name| name.as_str()) {
            assert!(page.contains(&format!("# TYPE {name} ")), "{name}");
        }
        for found in checks.captures_iter(expression) {
            ignore_each += &format!(" --ignore {}", found[1].replace('|', " --ignore "));
        }
    }
    // --ignore refuses a check that does not exist.
    ns.run(&ignore_each).exits(0);
}

#[test]
fn each_k9s_key_runs_its_command_on_the_selected_object() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let file: Value = serde_saphyr::from_str(&ns.run("manifest k9s").exits(0).stdout).unwrap();
    for (key, writes, shows) in [
        ("describe", false, "Stale"),
        ("history", false, "Leaders from"),
        ("release", true, "--yes"),
        ("failover", true, "standby"),
    ] {
        let plugin = &file["plugins"][format!("lease-{key}")];
        assert_eq!(plugin["dangerous"], writes);
        let mut command = ns.lab.command(plugin["command"].as_str().unwrap(), "");
        for argument in plugin["args"].as_array().unwrap() {
            let argument = argument
                .as_str()
                .unwrap()
                .replace("$KUBECONFIG", &format!("/missing:{}", ns.lab.kubeconfig))
                .replace("$RESOURCE_NAME", "leases")
                .replace("$NAMESPACE", &ns.name)
                .replace("$NAME", "lock")
                .replace("$CONTEXT", "lab");
            command.arg(argument);
        }
        let output = ns
            .lab
            .workspace
            .spawn_with_input(command.env_remove("KUBECONFIG"), b"\n")
            .finish();
        assert!(output.to_string().contains(shows), "{key}: {output}");
        output.exits(0).prints("Press Enter");
    }
    assert!(ns.holder("lock").starts_with("webhook-"));
}

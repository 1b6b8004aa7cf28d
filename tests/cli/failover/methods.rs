//! Evicting and fencing, with no admission policy.

use crate::failover::{NEVER_EXPIRES, is_eviction, moved};
use crate::prelude::*;
use lab::programs::OLDEST;
use lab::workload::options::{Kind, Program};

#[test]
fn a_deployments_leader_is_evicted_and_its_lease_cleared() {
    let ns = Namespace::fresh();
    let cart = ns
        .workload("cart")
        .timings(NEVER_EXPIRES)
        .start(&ns.nodes(2));
    ns.run("wait deploy/cart --for=held").exits(0);
    let (old, standby) = (cart.leader(), cart.standbys().remove(0));
    let old_identity = ns.holder("cart");
    for flag in ["--dry-run", "--dry-run=server"] {
        ns.run(&format!("failover deploy/cart {flag}"))
            .exits(0)
            .says(&format!("evict Pod {}/{}", ns.name, old.name))
            .says(&standby.name)
            .says("nobody will lead for about")
            .prints("dry run");
    }
    ns.run("failover cart").exits(3).says("--yes");
    assert!(old.is_leading() && cart.pods().contains(&old));

    let result = moved(&ns, "deploy/cart --reason 'kernel upgrade'");
    assert_eq!(result["method"], "evict");
    assert_eq!(result["successor"], "New");
    assert_eq!(result["previousHolderIdentity"], old_identity);
    assert_eq!(result["holderIdentity"], ns.holder("cart"));
    assert!(result["secondsWithoutLeader"].as_f64().unwrap() < 30.0);
    assert!(cart.leader() != old && !old.is_running());
    cart.assert_no_overlap();
    ns.run("describe cart").prints("kernel upgrade");
}

#[test]
fn a_leader_that_gives_its_lease_up_is_not_cleared_and_the_move_is_still_recorded() {
    let ns = Namespace::fresh();
    let options = ns
        .workload("cart")
        .releases_on_exit()
        .timings(NEVER_EXPIRES);
    let cart = options.start(&ns.nodes(2));
    let old = cart.leader();
    moved(&ns, "cart --reason drill");
    assert!(cart.leader() != old);
    cart.assert_no_overlap();
    let record = ns.lease("cart")["metadata"]["annotations"]["kubectl-lease/released"].to_string();
    assert!(
        record.contains("drill") && record.contains(&old.name),
        "{record}"
    );
}

#[test]
fn a_node_is_emptied_of_leaders_and_a_pod_with_two_leases_is_evicted_once() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").timings(NEVER_EXPIRES).replicas(1);
    let cart = options
        .sidecar(Program::ControllerManager)
        .start(&ns.nodes(2));
    let old = cart.leader();
    wait_for("the sidecar to lead", || {
        ns.holder("cart-sidecar")
            .starts_with(&old.name)
            .then_some(())
    });
    cart.scale(2);
    cart.wait_until_ready(2);
    ns.run("failover cart --dry-run")
        .exits(0)
        .says("also holds")
        .says("cart-sidecar");
    let drain = format!("failover -A --node {}", old.node);
    ns.run(&format!("{drain} --dry-run"))
        .exits(0)
        .says(&format!("kubectl cordon {}", old.node))
        .lacks("heartbeat");

    cart.node_of(&old).cordon();
    let proxy = ns.lab.proxy(|_| Fault::None);
    let output = ns.run(&format!("{drain} --yes -o json {}", proxy.flag));
    let results = output.exits(0).lacks("cordon").json_lines();
    assert_eq!(results.len(), 2);
    assert!(results.iter().all(|result| result["outcome"] == "Moved"));
    assert_eq!(proxy.count(is_eviction), 1);
    assert_ne!(cart.leader().node, old.node);
    cart.assert_no_overlap();
    ns.run(&format!("{drain} --yes"))
        .exits(0)
        .says("No matching");
}

#[test]
fn a_sidecar_that_lingers_delays_nothing_beyond_the_leases_expiry() {
    let ns = Namespace::fresh();
    let stubborn = Program::script("trap '' TERM; while sleep 1; do :; done");
    let slow_end = json!({"spec": {"terminationGracePeriodSeconds": 600}});
    let options = ns.workload("cart").sidecar(stubborn).template(slow_end);
    let cart = options.start(&ns.nodes(2));
    let old = cart.leader();
    assert_eq!(moved(&ns, "cart")["method"], "evict");
    assert!(cart.leader() != old && old.object().is_some());
    cart.assert_no_overlap();
}

#[test]
fn a_user_who_may_not_evict_gets_a_fence() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").timings([60, 6, 1]).restart_delay(20.0);
    let cart = options.start(&ns.nodes(2));
    let old = cart.leader();
    let user = ns.user_with(
        "operator",
        json!([
            {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "list", "watch", "patch"]},
            {"apiGroups": ["", "apps"], "resources": ["pods", "deployments"], "verbs": ["get", "list", "watch"]},
        ]),
    );
    ns.run(&format!("failover cart --method=evict --yes {user}"))
        .exits(3)
        .says("no permission to evict")
        .says("--method=fence");
    ns.run(&format!("failover cart --dry-run {user}"))
        .exits(0)
        .says("no permission to evict")
        .says("will probably restart");
    assert!(old.is_leading());
}

#[test]
fn the_leader_on_a_lost_node_is_fenced() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").timings([5, 4, 1]).restart_delay(600.0);
    let cart = options.start(&ns.nodes(2));
    let old = cart.leader();
    cart.node_of(&old).lose();
    assert_eq!(moved(&ns, "cart")["method"], "fence");
    assert!(cart.leader() != old);
    cart.assert_no_overlap();
}

#[test]
fn a_legacy_configmap_lock_is_cleared_with_the_lease() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").version(OLDEST).timings(NEVER_EXPIRES);
    let cart = options
        .flags(&["--leader-elect-resource-lock=configmapsleases"])
        .replicas(1)
        .start(&ns.nodes(2));
    // Two that start together can each create one of the two locks, and then neither can lead.
    let old = cart.leader();
    cart.scale(2);
    cart.wait_until_ready(2);
    ns.run("failover cart --yes").exits(0).says("ConfigMap");
    assert!(cart.leader() != old);
    cart.assert_no_overlap();
}

#[test]
fn on_kubernetes_1_25_it_evicts_and_cannot_reserve() {
    let lab = Lab::start_with(OLDEST, &[]);
    let ns = lab.namespace("shop");
    let nodes = ns.nodes(2);
    let cart = ns
        .workload("cart")
        .version(OLDEST)
        .timings(NEVER_EXPIRES)
        .start(&nodes);
    let (old, standby) = (cart.leader(), cart.standbys().remove(0));
    ns.run(&format!("failover cart --to {} --yes", standby.name))
        .exits(3)
        .says("1.30")
        .says("manifest failover-policy | kubectl apply -f -");
    ns.run("failover cart --method=fence --dry-run")
        .exits(0)
        .says("may win again");
    assert!(old.is_leading() && cart.pods().contains(&old));
    moved(&ns, "cart");
    assert!(cart.leader() != old);
    cart.assert_no_overlap();

    let manager = ns.workload("manager").kind(Kind::Static).version(OLDEST);
    let manager = manager.restart_delay(600.0).start(&nodes);
    let old = manager.leader();
    assert_eq!(moved(&ns, "manager")["method"], "fence");
    assert!(manager.leader() != old);
    manager.assert_no_overlap();
}

#[test]
fn the_record_has_the_renewals_that_came_during_the_prompt() {
    let ns = Namespace::fresh();
    let options = ns.workload("cart").timings(NEVER_EXPIRES);
    let _cart = options.start(&ns.nodes(2));
    ns.run("wait deploy/cart --for=held").exits(0);
    let line = format!("failover deploy/cart -n {}", ns.name);
    let mut terminal = Terminal::run(&ns.lab.plugin_command(&line), 40, 200);
    terminal.expect("Type the");
    let renewed = |spec: &Value| spec["renewTime"].as_str().unwrap().to_owned();
    let at_prompt = renewed(&ns.lease("cart")["spec"]);
    wait_for("a renewal", || {
        (renewed(&ns.lease("cart")["spec"]) > at_prompt).then_some(())
    });
    terminal.press("cart\r");
    terminal.exits(0);
    let annotations = &ns.lease("cart")["metadata"]["annotations"];
    let record = annotations["kubectl-lease/released"].as_str().unwrap();
    let record: Value = serde_json::from_str(record).unwrap();
    assert!(renewed(&record["previous"]) > at_prompt, "{record}");
    ns.run("history deploy/cart")
        .exits(0)
        .prints("failed over to")
        .prints("by eviction, with")
        .lacks("stopped renewing");
}

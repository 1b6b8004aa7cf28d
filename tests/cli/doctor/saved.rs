//! `doctor` and `describe` on a dump that holds more than Leases.

use crate::doctor::the_finding;
use crate::prelude::*;

#[test]
fn a_dumps_events_show_flapping_and_a_dump_without_them_says_so() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "a", 600, 0));
    let about = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "name": "lock", "namespace": ns.name});
    let event = json!({"involvedObject": about, "reason": "LeaderElection", "message": "a became leader", "count": 9});
    ns.create(object("v1", "Event", "elected").with(event));
    let save = |kinds: &str| {
        let saved = ns
            .lab
            .kubectl(&format!("get {kinds} -n {} -o json", ns.name))
            .exits(0);
        ns.lab.workspace.file("dump.json", saved.stdout)
    };
    let with_events = save("leases,events");
    the_finding(
        ns.run(&format!("doctor -o json -f {with_events}")),
        "flapping",
        "9 new leaders in the last hour",
        "history lock",
    );
    ns.run(&format!("describe lock -f {with_events}"))
        .prints("warning flapping")
        .prints("a became leader");
    ns.run(&format!("doctor -f {}", save("leases")))
        .exits(0)
        .prints("skipped flapping: the saved files have no Events");
}

#[test]
fn a_bundles_log_gives_the_cause_and_its_remedy() {
    let ns = Namespace::fresh();
    ns.create(pod("cart-0", "n"));
    ns.create(lease("lock", &identity("cart-0"), 15, 600));
    let saved = |kind: &str| {
        ns.lab
            .kubectl(&format!("get {kind} -n {} -o json", ns.name))
            .exits(0)
            .stdout
    };
    let log = format!(
        "{} I0304 10:00:00.000000 1 leaderelection.go:257] attempting to acquire leader lease {}/lock...\n\
         {} E0304 10:00:02.000000 1 leaderelection.go:436] error retrieving resource lock {1}/lock: Unauthorized\n",
        ago(4),
        ns.name,
        ago(2)
    );
    let path = ns.lab.workspace.path("bundle.tar.gz");
    let gzip =
        flate2::write::GzEncoder::new(std::fs::File::create(&path).unwrap(), Default::default());
    let mut bundle = tar::Builder::new(gzip);
    for (name, text) in [
        (format!("leases/{}.json", ns.name), saved("leases")),
        (format!("pods/{}.json", ns.name), saved("pods")),
        (format!("pods/logs/{}/cart-0/main.log", ns.name), log),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        bundle
            .append_data(
                &mut header,
                format!("bundle/cluster-resources/{name}"),
                text.as_bytes(),
            )
            .unwrap();
    }
    bundle.into_inner().unwrap().finish().unwrap();
    for command in ["doctor", "describe lock"] {
        ns.run(&format!("{command} -f {} --at now", path.display()))
            .prints("error candidate-failing")
            .prints("rejected the client's credentials")
            .prints("/lock: Unauthorized")
            .lacks("delete pod");
    }
}

//! `cargo run --example alerts`: fires each rule in a real Prometheus, from real trouble and a real exporter.

use std::path::PathBuf;

use serde_json::{Value, json};

use lab::api::Api;
use lab::exporter::Exporter;
use lab::objects::*;
use lab::processes::{Process, Signal, poll};
use lab::renewer::Habit;
use lab::workload::options::Program;
use lab::{Lab, free_port, plugin};

/// A shell would run part of this name, if a rule did not quote it.
const CONTEXT: &str = "ana's $(cluster)";
const LISTEN: &str = "metrics -A --interval 2s --listen";

fn main() {
    plugin::build();
    let lab = Lab::start();
    let rules = lab.run("manifest alerts").exits(0).stdout;
    check_timers(&lab, &rules);

    let nodes = lab.namespace("apps").nodes(2);
    let apps = lab.namespace("apps");
    let frozen = apps.workload("frozen").replicas(1).start(&nodes);
    frozen.leader().signal(Signal::SIGSTOP);
    apps.create_aged(lease("crashing", "", 15, 20 * 60));
    let _crashing = apps
        .workload("crashing")
        .program(Program::Crashing)
        .create(&nodes);
    let of_displaced =
        json!({"metadata": {"annotations": {"kubectl-lease/workload": "deployment/displaced"}}});
    let _laptop =
        apps.create_live(lease("displaced", &identity("laptop"), 15, 0).with(of_displaced));
    let _displaced = apps.workload("displaced").replicas(1).start(&nodes);
    let _restarting = lab.namespace("gloo").restart_loop(&nodes[0].name);
    apps.create(terraform_lock("lock-tfstate-default-prod", UUID, 26 * HOUR));

    let rolling = apps.workload("rolling").replicas(1);
    let _rolling = rolling
        .ready_after("uccessfully acquired lease")
        .start(&nodes);
    let rollout = json!({"spec": {"progressDeadlineSeconds": 5, "template": {"metadata": {"labels": {"version": "2"}}}}});
    let path = "/apis/apps/v1/namespaces/apps/deployments/rolling";
    lab.api().call("PATCH", path, &rollout).unwrap();
    let _sharing = ["one", "other"].map(|name| {
        let options = apps.workload(name).replicas(1);
        options.lease("shared").start(&nodes)
    });
    let lost = [lab.node("lost")];
    let stranded = apps.workload("stranded").replicas(1).start(&lost);
    let leader = stranded.leader();
    leader.signal(Signal::SIGSTOP);
    lost[0].lose();

    let quiet = lab.namespace("quiet");
    quiet.create_aged(abandoned_lease("long-gone"));
    quiet.create_aged(lease(
        "uninstalled",
        &identity("old-7d9f8b6c5d-x2x9z"),
        15,
        120,
    ));
    quiet.create(lease("slow-clock", "a", 60, 0));
    let behind = Habit {
        clock_behind: HOUR,
        ..Habit::STEADY
    };
    let _slow_clock = quiet.keep_renewing("slow-clock", behind);

    let address = format!("127.0.0.1:{}", free_port());
    let exporter = Exporter::start(lab.spawn(&format!("{LISTEN} {address}")));
    let mut prometheus = Prometheus::start(&lab, &rules, &address);
    prometheus.expect("LeaseHolderDead", "describe apps/frozen");
    prometheus.expect("LeaseNoLeader", "describe apps/crashing");
    prometheus.expect("LeaseWrongLeader", "describe apps/displaced");
    prometheus.expect("LeaseWrongLeader", "describe apps/shared");
    prometheus.expect("LeaseHolderDead", "describe apps/stranded");
    prometheus.expect("LeaseRolloutBlocked", "describe apps/rolling");
    prometheus.expect("LeaseFlapping", "history gloo/gloo-fed");
    prometheus.expect("LeaseLockStuck", "doctor -n apps");
    for leftover in ["long-gone", "uninstalled"] {
        let info = format!(r#"severity="info",namespace="quiet",lease="{leftover}""#);
        exporter.wait_until("a leftover", |page| page.contains(&info));
    }
    let first_alerts = prometheus.alerts();

    let guarded = lab.namespace("guarded");
    let _guarded = ["a", "b", "c"].map(|name| {
        guarded.controller(
            name,
            pod(&format!("{name}-7d9f8b6c5d-x2x9z"), &nodes[0].name),
            10,
        )
    });
    lab.unreachable_webhook(json!({"matchLabels": {"kubernetes.io/metadata.name": "guarded"}}));
    prometheus.expect("LeaseRenewalsBlocked", "doctor");

    lab.stall_etcd();
    prometheus.expect("LeaseAPIUnavailable", "doctor");
    lab.resume_etcd();

    drop(exporter);
    prometheus.expect("LeaseMetricsAbsent", "");

    let leases_only = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "list", "watch"]}]);
    let user = apps.user_with("leases-only", leases_only);
    let _exporter = Exporter::start(apps.spawn(&format!("metrics --listen {address} {user}")));
    prometheus.expect("LeaseChecksSkipped", "");

    for alert in first_alerts {
        assert_ne!(alert["labels"]["namespace"], "quiet", "{alert:#}");
    }
    for name in rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "))
    {
        assert!(prometheus.fired.contains(&name), "{name} was not fired");
    }
}

fn installed(program: &str) -> PathBuf {
    which::which(program)
        .unwrap_or_else(|_| panic!("put {program} on PATH: Debian's package is prometheus"))
}

/// The rules as they are printed, with their real delays, in promtool's simulated time.
fn check_timers(lab: &Lab, rules: &str) {
    std::fs::write(lab.workspace.folder.join("rules.yaml"), rules).unwrap();
    let tests = lab
        .workspace
        .file("timers.yaml", include_str!("../fixtures/alert-timers.yaml"));
    let mut promtool = lab.command(installed("promtool"), &format!("test rules {tests}"));
    lab.workspace.spawn(&mut promtool).finish().exits(0);
    println!("A diagnosis that changes its name keeps its timer.");
}

struct Prometheus {
    api: Api,
    fired: Vec<&'static str>,
    _process: Process,
}

impl Prometheus {
    /// Every delay in `rules` is cut to 5 s.
    fn start(lab: &Lab, rules: &str, exporter: &str) -> Self {
        let delay = regex::Regex::new(r"for: \d+m").unwrap();
        let rules = delay
            .replace_all(rules, "for: 5s")
            .replace(">= 120", ">= 5")
            .replace("[2m]", "[5s]");
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [lab.workspace.file("rules.yaml", rules)],
            "scrape_configs": [{
                "job_name": "lease", "honor_labels": true,
                "static_configs": [{"targets": [exporter], "labels": {"context": CONTEXT}}],
            }],
        });
        let address = format!("127.0.0.1:{}", free_port());
        let config = lab.workspace.file("prometheus.yaml", config.to_string());
        // Debian's build would keep its data in /var/lib, from one run to the next.
        let flags = format!(
            "--config.file={config} --web.listen-address={address} --storage.tsdb.path=data"
        );
        let process = lab
            .workspace
            .spawn(&mut lab.command(installed("prometheus"), &flags));
        process.expect("Server is ready");
        let server = json!({"server": format!("http://{address}")});
        Self {
            api: Api::new(&lab.kubeconfig_for(server, json!({}))),
            fired: Vec::new(),
            _process: process,
        }
    }

    fn alerts(&self) -> Vec<Value> {
        serde_json::from_value(self.api.get("/api/v1/alerts")["data"]["alerts"].take()).unwrap()
    }

    /// Waits for `name` to fire with a description that a shell reads as `command`, if that is not empty.
    fn expect(&mut self, name: &'static str, command: &str) {
        let context = format!("--context={CONTEXT}");
        let mut words = vec!["kubectl", "lease"];
        words.extend(command.split(' '));
        words.push(&context);
        let is_wanted = |alert: &Value| {
            let description = alert["annotations"]["description"].as_str().unwrap();
            let has_command =
                command.is_empty() || shlex::split(description).is_some_and(|it| it == words);
            alert["labels"]["alertname"] == name && alert["state"] == "firing" && has_command
        };
        let alert = poll(|| self.alerts().into_iter().find(is_wanted));
        let alert =
            alert.unwrap_or_else(|| panic!("{name} did not fire: {:#}", json!(self.alerts())));
        println!("{name}: {}", alert["annotations"]);
        self.fired.push(name);
    }
}

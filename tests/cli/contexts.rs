//! Commands over many contexts, on two real control planes.

use std::net::TcpListener;
use std::sync::LazyLock;

use crate::prelude::*;
use lab::ADMIN_TOKEN;

/// A second control plane, for tests that break nothing in it.
pub static SECOND_LAB: LazyLock<Lab> = LazyLock::new(Lab::start);

/// The contexts `east` and `west` are real clusters. `hung` never answers, and the login of `locked` fails.
pub struct Clusters {
    pub east: Namespace<'static>,
    pub west: Namespace<'static>,
    kubeconfig: Value,
    _never_answers: TcpListener,
}

impl Clusters {
    pub fn new() -> Self {
        let east = Namespace::fresh();
        let west = SECOND_LAB.namespace(&east.name);
        let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
        let hung = json!({"server": format!("http://{}", never_answers.local_addr().unwrap())});
        let mut clusters = Self {
            east,
            west,
            kubeconfig: json!({"current-context": "east", "clusters": [], "users": [], "contexts": []}),
            _never_answers: never_answers,
        };
        let admin = json!({"token": ADMIN_TOKEN});
        clusters.add("west", SECOND_LAB.cluster(), admin.clone());
        clusters.add("east", Lab::shared().cluster(), admin.clone());
        clusters.add("hung", hung, admin);
        clusters.add_login("locked", "exit 1");
        clusters
    }

    fn add(&mut self, name: &str, cluster: Value, user: Value) {
        let context = json!({"cluster": name, "user": name, "namespace": self.east.name});
        for (kind, entry) in [("cluster", cluster), ("user", user), ("context", context)] {
            let entries = self.kubeconfig[format!("{kind}s")].as_array_mut().unwrap();
            entries.push(json!({"name": name, kind: entry}));
        }
    }

    /// Adds a context for the western cluster whose credential plugin runs `script`.
    fn add_login(&mut self, name: &str, script: &str) {
        let path = SECOND_LAB.workspace.file("login", script);
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable",
            "command": "sh", "args": [path],
        });
        self.add(name, SECOND_LAB.cluster(), json!({"exec": exec}));
    }

    fn command(&self, line: &str) -> std::process::Command {
        let kubeconfig = SECOND_LAB
            .workspace
            .file("kubeconfig", self.kubeconfig.to_string());
        let mut command = SECOND_LAB.plugin_command(line);
        command.env("KUBECONFIG", kubeconfig);
        command
    }

    pub fn spawn(&self, line: &str) -> Process {
        SECOND_LAB.workspace.spawn(&mut self.command(line))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.spawn(line).finish()
    }

    /// Both clusters have a Lease named `lock`. Only the western one is Stale.
    fn with_locks() -> Self {
        let clusters = Self::new();
        clusters.east.create(lease("lock", "east-1", HOUR, 0));
        clusters.west.create_aged(abandoned_lease("lock"));
        clusters
    }
}

fn first_words(output: &Output, count: usize) -> Vec<String> {
    let words = |row: &String| row.split(' ').take(count).collect::<Vec<_>>().join(" ");
    output.rows().iter().map(words).collect()
}

#[test]
fn list_shows_each_context_in_one_table() {
    let clusters = Clusters::with_locks();
    let namespace = &clusters.east.name;
    let output = clusters.run("list --contexts west,ea*").exits(0);
    assert_eq!(
        first_words(&output, 4),
        [
            "CONTEXT NAMESPACE NAME STATE".to_owned(),
            format!("east {namespace} lock Held"),
            format!("west {namespace} lock Stale"),
        ]
    );
    let sorted = clusters.run("--contexts=??st list --sort-by=duration --no-headers");
    assert_eq!(first_words(&sorted.exits(0), 1), ["west", "east"]);
    clusters.run("list").exits(0).lacks("CONTEXT");
}

#[test]
fn json_is_one_list_whose_statuses_name_their_contexts() {
    let clusters = Clusters::with_locks();
    let list = clusters
        .run("list lock --contexts ??st -o json")
        .exits(0)
        .json();
    assert_eq!(list["items"][0]["status"]["context"], "east");
    assert_eq!(list["items"][1]["status"]["context"], "west");
    assert_eq!(list["items"][1]["status"]["state"], "Stale");
    let one = clusters
        .run("list lock --contexts west -o json")
        .exits(0)
        .json();
    assert_eq!(one["kind"], "List");
}

#[test]
fn a_cluster_that_fails_is_named_and_makes_the_exit_code_1() {
    let clusters = Clusters::with_locks();
    let output = clusters
        .run("list --all-contexts --request-timeout 5s -o json")
        .exits(1)
        .says("error: [hung] cannot list Leases")
        .says("kubectl lease doctor --context=hung")
        .says("error: [locked] the credential plugin sh failed");
    assert_eq!(output.json()["items"].as_array().unwrap().len(), 2);
    clusters
        .run("stale --contexts west,locked --exit-code")
        .exits(1)
        .prints("Stale");
}

#[test]
fn a_cluster_that_never_answers_holds_up_no_other() {
    let clusters = Clusters::with_locks();
    let list = clusters.spawn("list --contexts ??st,hung --request-timeout 10m");
    list.expect("east-1");
    list.expect("webhook-");
    list.expect("warning: [hung] ");
    assert!(list.exit_status().is_none());
}

#[test]
fn a_late_cluster_continues_the_table() {
    let mut clusters = Clusters::with_locks();
    let go = SECOND_LAB.workspace.path("go");
    let script = format!(
        "until [ -e {} ]; do sleep 0.1; done; echo '{}'",
        go.display(),
        credential()
    );
    clusters.add_login("a-late-one", &script);
    let list = clusters.spawn("list --contexts east,a-late-one");
    list.expect("east-1");
    std::fs::write(go, "").unwrap();
    let output = list.finish().exits(0);
    assert_eq!(first_words(&output, 1), ["CONTEXT", "east", "a-late-one"]);
}

fn credential() -> Value {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": ADMIN_TOKEN}})
}

#[test]
fn a_login_that_hangs_is_given_up_when_nobody_is_at_the_terminal() {
    let mut clusters = Clusters::with_locks();
    clusters.add_login("stuck", "exec sleep 600");
    clusters
        .run("list --contexts east,stuck --request-timeout 5s -o json")
        .exits(1)
        .prints("east-1")
        .says("error: [stuck] the login did not finish within 5s");
}

#[test]
fn interactive_logins_run_one_at_a_time() {
    let mut clusters = Clusters::with_locks();
    let busy = SECOND_LAB.workspace.path("busy");
    let script = format!(
        "mkdir {0} || exit 1; sleep 0.5; rmdir {0}; echo '{1}'",
        busy.display(),
        credential()
    );
    for name in ["login-1", "login-2", "login-3"] {
        clusters.add_login(name, &script);
    }
    let mut terminal = Terminal::run(&clusters.command("list --contexts login-*"), 40, 160);
    terminal.expect("login-3");
    terminal.exits(0);
}

#[test]
fn a_suggested_command_reaches_the_context_that_it_is_about() {
    let clusters = Clusters::with_locks();
    let output = clusters.run("stale --contexts ??st --exit-code").exits(4);
    assert_eq!(first_words(&output, 1), ["CONTEXT", "west"]);
    let mut lines = output.stderr.lines();
    let suggested = lines
        .find_map(|line| line.strip_prefix("  kubectl lease "))
        .unwrap();
    assert!(suggested.ends_with(" --context=west"), "{output}");
    clusters
        .run("stale lokc --contexts west")
        .exits(1)
        .says("error: [west] Lease \"lokc\" not found");
}

#[test]
fn nothing_found_does_not_speak_for_a_cluster_that_failed() {
    let clusters = Clusters::new();
    let namespace = &clusters.east.name;
    clusters
        .run("stale --contexts ??st")
        .exits(0)
        .says(&format!(
            "No Stale Leases found in namespace {namespace} of these contexts."
        ));
    clusters
        .run("stale --contexts east,locked")
        .exits(1)
        .says("of the contexts that answered.");
    clusters
        .run("stale --contexts locked")
        .exits(1)
        .lacks("No Stale");
}

#[test]
fn commands_that_write_take_one_context() {
    let clusters = Clusters::with_locks();
    for line in [
        "release lock --yes --all-contexts",
        "--contexts west release lock --yes",
        "prune --yes --contexts west",
    ] {
        clusters.run(line).exits(2).says("takes one context");
    }
    assert!(clusters.west.holder("lock").starts_with("webhook-"));
}

#[test]
fn flags_that_choose_another_source_are_refused() {
    let clusters = Clusters::new();
    for flags in [
        "--contexts east",
        "--context east",
        "--cluster east",
        "--server https://127.0.0.1:1",
        "-f saved.json",
    ] {
        clusters
            .run(&format!("list --all-contexts {flags}"))
            .exits(2)
            .says("cannot be used with");
    }
    clusters.run("list --contexts=").exits(2);
    clusters
        .run("list --contexts east,wset")
        .exits(1)
        .says("no context that matches \"wset\"");
    let nowhere = SECOND_LAB.workspace.run("list --all-contexts", "");
    nowhere.exits(1).says("no kubeconfig with a context");
}

#[test]
fn a_broken_context_does_not_stop_the_others_and_its_name_stays_text() {
    let mut clusters = Clusters::with_locks();
    let broken = json!({"name": "e\x1b[2J $(x)", "context": {"cluster": "gone"}});
    clusters.kubeconfig["contexts"]
        .as_array_mut()
        .unwrap()
        .push(broken);
    clusters
        .run("list --contexts e*")
        .exits(1)
        .prints("east-1")
        .says("no cluster named \"gone\"")
        .says(r"$'--context=e\x1b[2J $(x)'")
        .lacks("\x1b");
}

#[test]
fn watch_follows_each_cluster_and_names_it_in_every_event() {
    let clusters = Clusters::with_locks();
    let watch = clusters.spawn("watch --all-contexts -o json --request-timeout 10m");
    watch.expect("east-1");
    watch.expect("webhook-");
    watch.expect("error: [locked] ");
    let takeover = json!({"holderIdentity": "west-2", "renewTime": ago(0)});
    clusters.west.patch_spec("lock", takeover);
    watch.expect("west-2");
    watch.signal(Signal::SIGINT);
    let events = watch.finish().exits(130).json_lines();
    let acquired = events.iter().find(|event| event["event"] == "Acquired");
    assert_eq!(acquired.unwrap()["context"], "west");
    assert!(events.iter().all(|event| event["context"].is_string()));
}

#[test]
fn watch_ends_with_1_if_a_cluster_could_not_be_watched() {
    let clusters = Clusters::with_locks();
    clusters
        .run("watch --contexts east,hung --timeout 1s")
        .exits(1)
        .prints("  east  Listed ")
        .says("error: [hung] the cluster did not answer before --timeout");
    clusters.run("watch --contexts locked").exits(1);
}

#[test]
fn doctor_starts_with_one_line_for_each_cluster() {
    let clusters = Clusters::new();
    clusters.east.create(lease("lock", "east-1", HOUR, 0));
    let dead = lease("lock", "west-1", 15, 120);
    clusters.west.create_aged(dead);
    let doctor = format!("doctor -n {} --observe 0s", clusters.west.name);
    let output = clusters
        .run(&format!("{doctor} --all-contexts --request-timeout 5s"))
        .exits(1)
        .says("error: [hung] ")
        .says("error: [locked] ")
        .prints(" --context=west\n");
    assert_eq!(
        first_words(&output, 1)[..4],
        ["east", "hung", "locked", "west"]
    );
    assert!(output.rows()[2].starts_with("locked Not checked: the credential plugin"));

    let report = clusters
        .run(&format!("{doctor} --contexts ??st -o json"))
        .exits(4)
        .json();
    let checked = json!([{"context": "east", "leases": 1}, {"context": "west", "leases": 1}]);
    assert_eq!(report["clusters"], checked);
    let mut findings = report["findings"].as_array().unwrap().iter();
    let dead = findings
        .find(|finding| finding["check"] == "dead-holder")
        .unwrap();
    assert_eq!(dead["context"], "west");
    assert!(
        dead["remedy"]
            .as_str()
            .unwrap()
            .ends_with(" --context=west")
    );
}

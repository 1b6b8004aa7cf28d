//! Credential plugins that hang, fail, or are not allowed to run.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::prelude::*;
use lab::ADMIN_TOKEN;

/// A plugin that answers with `status` once, and then runs `later`. Returns its path, and the flag that uses it.
fn plugin(lab: &Lab, status: Value, later: &str) -> (String, String) {
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let script = format!(
        "#!/bin/sh\nif [ -e \"$0.ran\" ]; then {later}; fi\n: >\"$0.ran\"\necho '{credential}'\n"
    );
    let path = lab.workspace.file("login", script);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    let user =
        json!({"exec": {"apiVersion": version, "interactiveMode": "Never", "command": path}});
    (
        path,
        format!("--kubeconfig={}", lab.kubeconfig_for(lab.cluster(), user)),
    )
}

const HANG: &str = "exec sleep 600";

#[test]
fn a_plugin_that_hangs_or_fails_does_not_stop_a_fence_whose_token_still_works() {
    lab::side_by_side([HANG, "exit 1"], |later| {
        let ns = Namespace::fresh();
        let _live = ns.create_live(lease("lock", "somebody", 6, 0));
        let status = json!({"token": ADMIN_TOKEN, "expirationTimestamp": ago(0)});
        let (_, flag) = plugin(ns.lab, status, later);
        let _release = ns.spawn(&format!(
            "release lock --force --yes --fence-for=120s {flag}"
        ));
        ns.wait_for_fence("lock");
        for _ in 0..2 {
            let renewed = || ns.lease("lock")["spec"]["renewTime"].take();
            let before = renewed();
            wait_for("the fence's renewal", || {
                (renewed() != before).then_some(())
            });
        }
    });
}

#[test]
fn a_watch_says_that_it_is_blind_when_its_token_is_refused_and_the_plugin_hangs() {
    let ns = Namespace::fresh();
    ns.create(lease("lock", "somebody", HOUR, 0));
    ns.create(object("v1", "ServiceAccount", "watcher"));
    ns.create(
        object("rbac.authorization.k8s.io/v1", "RoleBinding", "watcher").with(json!({
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "watcher"}],
        })),
    );
    let account = format!("/api/v1/namespaces/{}/serviceaccounts/watcher", ns.name);
    let issued = ns
        .lab
        .api()
        .call("POST", &format!("{account}/token"), &json!({"spec": {}}));
    let token = issued.unwrap()["status"]["token"].take();
    let list = format!("list --token={}", token.as_str().unwrap());
    wait_for("RBAC", || (ns.run(&list).code == Some(0)).then_some(()));

    let (_, flag) = plugin(ns.lab, json!({"token": token}), HANG);
    let watch = ns.spawn(&format!("watch {flag}"));
    watch.expect("Listed");
    ns.lab.api().delete(&account);
    watch.expect("Disconnected");
    watch.expect("the credential plugin");
}

#[test]
fn a_plugin_that_returns_no_credential_is_an_error() {
    let lab = Lab::shared();
    let (_, flag) = plugin(lab, json!({"token": ""}), ":");
    lab.run(&format!("list {flag}"))
        .exits(1)
        .says("returned no token and no certificate");
}

/// The lab's kubectl is older than this policy.
#[test]
fn kuberc_decides_which_plugins_run() {
    let ns = Namespace::fresh();
    let workspace = &ns.lab.workspace;
    let (program, flag) = plugin(ns.lab, json!({"token": ADMIN_TOKEN}), ":");
    let kuberc = |policy: Value| {
        let head = json!({"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"});
        workspace.file("kuberc", head.with(policy).to_string())
    };
    let allowing = |command: &str| {
        kuberc(
            json!({"credentialPluginPolicy": "Allowlist", "credentialPluginAllowlist": [{"command": command}]}),
        )
    };
    let home = workspace.path("home");
    fs::create_dir_all(home.join(".kube")).unwrap();
    fs::copy(
        kuberc(json!({"credentialPluginPolicy": "DenyAll"})),
        home.join(".kube/kuberc"),
    )
    .unwrap();
    let list = |variable: &str, flags: &str| {
        let mut command = ns
            .lab
            .plugin_command(&format!("list -n {} {flags}", ns.name));
        workspace
            .spawn(command.env("HOME", &home).env("KUBERC", variable))
            .finish()
    };

    list("", &flag).exits(1).says("DenyAll");
    list(&allowing("aws"), &flag)
        .exits(1)
        .says("credentialPluginAllowlist");
    list("missing", &flag).exits(1).says("policy in missing");
    assert!(!fs::exists(format!("{program}.ran")).unwrap());
    list("", "").exits(0);
    list("off", &flag).exits(0);
    list(&allowing(&program), &flag).exits(0);
    list(
        &allowing("aws"),
        &format!("{flag} --kuberc={}", allowing(&program)),
    )
    .exits(0);
}

//! The plugin connects wherever kubectl does: each case runs through both, and must come out the same.

mod http2;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;

use crate::prelude::*;
use lab::certificates::ServerIdentity;
use lab::proxy::PATH_PREFIX;
use lab::{ADMIN_TOKEN, free_port, kubeconfig};

const SECRET: &str = "do-not-print-me";

/// An HTTP proxy that tunnels to the lab, whatever it is asked for, and counts the tunnels.
fn tunnel(lab: &Lab) -> (String, Arc<AtomicUsize>) {
    let (listener, port, count) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        lab.port,
        Arc::new(AtomicUsize::new(0)),
    );
    let (url, counted) = (
        format!("http://{}", listener.local_addr().unwrap()),
        count.clone(),
    );
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            counted.fetch_add(1, Ordering::SeqCst);
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), server.try_clone().unwrap()),
                (server, client),
            ] {
                std::thread::spawn(move || {
                    (
                        std::io::copy(&mut from, &mut to),
                        to.shutdown(std::net::Shutdown::Write),
                    )
                });
            }
        }
    });
    (url, count)
}

/// A credential plugin that says on stderr that it ran, and prints the `status` in the file that it is given.
pub fn exec_user(lab: &Lab, status_file: &str) -> Value {
    let script = "#!/bin/sh\necho \"logging in $WHO\" >&2\n\
        printf '{\"apiVersion\":\"client.authentication.k8s.io/v1\",\"kind\":\"ExecCredential\",\"status\":%s}' \"$(cat \"$1\")\"\n";
    let path = lab.workspace.file("login", script);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
        "command": format!("./{}", base_name(&path)), "args": [status_file], "env": [{"name": "WHO", "value": "ana"}],
    }})
}

fn redirect_to_prefix(seen: &Seen) -> Fault {
    if seen.path.starts_with(PATH_PREFIX) {
        return Fault::None;
    }
    let location: &str = format!("{PATH_PREFIX}{}", seen.path).leak();
    Fault::Reply(307, vec![("location", location)].leak(), "")
}

fn base_name(path: &str) -> &str {
    Path::new(path).file_name().unwrap().to_str().unwrap()
}

#[test]
fn every_kind_of_configuration_comes_out_as_with_kubectl() {
    let ns = Namespace::fresh();
    let (lab, workspace) = (ns.lab, &ns.lab.workspace);
    ns.create(lease("lock", "", 15, 0));
    let reader = ns.user_with(
        "reader",
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["list"]}]),
    );
    let token = || json!({"token": ADMIN_TOKEN});
    let whole = |cluster: Value, user: Value| {
        let mut config = kubeconfig(lab.cluster().with(cluster), user);
        config["contexts"][0]["context"]["namespace"] = json!(ns.name);
        config
    };
    let save = |config: Value| workspace.file("kubeconfig", config.to_string());
    let with_user = |user: Value| save(whole(json!({}), user));
    let with_cluster = |cluster: Value| save(whole(cluster, token()));
    let (good, bad_token) = (with_user(token()), with_user(json!({"token": SECRET})));
    let as_yaml = serde_saphyr::to_string(&whole(json!({}), token())).unwrap();
    let base64 = |bytes: &[u8]| base64::engine::general_purpose::STANDARD.encode(bytes);
    let ca = lab.server_certificate().display().to_string();
    let (ec, rsa) = (
        rcgen::KeyPair::generate().unwrap().serialize_pem(),
        fs::read_to_string(workspace.folder.join("apiserver.key")).unwrap(),
    );
    let certified = |key: &str, version| {
        with_user(
            json!({"client-certificate-data": base64(lab.authority.issue(key, version).as_bytes()), "client-key-data": base64(key.as_bytes())}),
        )
    };
    let (certificate, key) = (
        workspace.file("client.crt", lab.authority.issue(&ec, 3)),
        workspace.file("client.key", &ec),
    );
    let exec = |status: Value| {
        with_user(exec_user(
            lab,
            &workspace.file("status", status.to_string()),
        ))
    };
    let (plain, (proxy_url, tunnels)) = (lab.proxy(|_| Fault::None), tunnel(lab));
    let redirecting = lab.proxy(redirect_to_prefix);
    let identities = [
        &rcgen::PKCS_ECDSA_P521_SHA512,
        &rcgen::PKCS_ECDSA_P521_SHA256,
    ]
    .map(ServerIdentity::p521);
    let [by_go, by_openssl] = identities
        .each_ref()
        .map(|identity| lab.proxy_as(identity, |_| Fault::None));
    let other_authority = workspace.file("other.crt", &identities[1].authority);
    let p521 = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512)
        .unwrap()
        .serialize_pem();
    // Go proxies this address, and without a proxy it is this machine.
    let not_loopback = with_cluster(
        json!({"server": format!("https://0.0.0.0:{}", lab.port), "tls-server-name": "127.0.0.1"}),
    );
    let namespace = format!("-n {}", ns.name);
    let direct = format!("{namespace} --server {}", lab.url());
    let mut two_contexts = whole(json!({}), token()).with(json!({"current-context": "other"}));
    two_contexts["contexts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "other", "context": {"namespace": "only"}}));
    let two_contexts = save(two_contexts);
    let (https_proxy, in_pod) = (
        format!("HTTPS_PROXY={proxy_url}"),
        "KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=1",
    );

    // What it is, KUBECONFIG, other variables, flags, and whether it works.
    #[rustfmt::skip]
    let cases: Vec<(&str, String, String, String, bool)> = [
        ("the context's namespace", &*good, "", "", true),
        ("a missing and an empty file", &format!("/no/such/file:{}::{good}", workspace.file("empty", "")), "", "", true),
        ("an empty current-context first", &format!("{}:{good}", save(json!({"current-context": ""}))), "", "", true),
        ("the first user wins", &format!("{good}:{bad_token}"), "", "", true),
        ("also when it is wrong", &format!("{bad_token}:{good}"), "", "", false),
        ("--kubeconfig wins", &bad_token, "", &format!("--kubeconfig {good}"), true),
        ("--kubeconfig is missing", &good, "", "--kubeconfig /no/such/file", false),
        ("empty flags", &good, "", "--kubeconfig= --context= --namespace= --token=", true),
        ("BOM and CRLF", &workspace.file("kubeconfig", format!("\u{feff}{}", as_yaml.replace('\n', "\r\n"))), "", "", true),
        ("broken YAML", &workspace.file("kubeconfig", format!("users:\n- user:\n    token: \"{SECRET}\n  x: [")), in_pod, "", false),
        ("a misplaced secret", &save(json!({"users": [{"name": "a", "user": SECRET}]})), in_pod, "", false),
        ("relative paths", &save(whole(json!({"certificate-authority": "apiserver.crt"}), json!({"client-certificate": base_name(&certificate), "client-key": base_name(&key)}))), "", "", true),
        ("empty strings", &save(whole(json!({"certificate-authority-data": "", "proxy-url": "", "tls-server-name": ""}), token().with(json!({"client-key": "", "as": "", "tokenFile": ""})))), "", "", true),
        ("embedded authority", &with_cluster(json!({"certificate-authority": null, "certificate-authority-data": base64(&fs::read(&ca).unwrap())})), "", "", true),
        ("a token file", &with_user(json!({"tokenFile": workspace.file("token", format!("{ADMIN_TOKEN}\n"))})), "", "", true),
        ("a token and a missing token file", &with_user(token().with(json!({"tokenFile": "/no/such/file"}))), "", "", true),
        ("an empty extension", &with_cluster(json!({"extensions": [{"name": "a", "extension": null}]})), "", "", true),
        ("no current context", &save(whole(json!({}), token()).with(json!({"current-context": null}))), in_pod, "--user nobody", false),
        ("a group with no user", &good, "", "--as-group system:masters", false),
        ("an EC certificate", &certified(&ec, 3), "", "", true),
        ("an RSA certificate", &certified(&rsa, 3), "", "", true),
        ("a P-521 certificate", &certified(&p521, 3), "", "", true),
        ("an X.509 v1 certificate", &certified(&rsa, 1), "", "", true),
        ("an exec token", &exec(token()), "", "", true),
        ("an exec certificate", &exec(json!({"clientCertificateData": lab.authority.issue(&ec, 3), "clientKeyData": ec})), "", "", true),
        ("an exec plugin that prints nonsense", &exec(json!(SECRET)), "", "", false),
        ("an exec plugin with no credential", &exec(json!({})), "", "", false),
        ("an exec certificate with no key", &exec(token().with(json!({"clientCertificateData": lab.authority.issue(&ec, 3)}))), "", "", false),
        ("flags that aliases pass", &good, "", &format!("--cache-dir {} --chunk-size=10 -R", workspace.path("cache").display()), true),
        ("a redirect on the same host", &with_cluster(json!({"server": redirecting.url})), "", "", true),
        ("extra fields with no user", &with_user(token().with(json!({"as-user-extra": {"scopes": ["a"]}}))), "", "", false),
        ("extra fields", &with_user(token().with(json!({"as-user-extra": {"example.com/scopes": ["a"]}}))), "", &reader, true),
        ("--token in place of exec", &exec(json!({"token": SECRET})), "", &format!("--token {ADMIN_TOKEN}"), true),
        ("--context", &two_contexts, "", "--context lab", true),
        ("--cluster and --user", &two_contexts, "", &format!("--cluster lab --user lab -n {}", ns.name), true),
        ("an unknown --user", &good, "", "--user nobody", false),
        ("an unknown --cluster", &good, "", "--cluster nowhere", false),
        ("only flags", "", "", &format!("{direct} --token {ADMIN_TOKEN} --certificate-authority {ca}"), true),
        ("only flags, insecure", "", "", &format!("{direct} --client-certificate {certificate} --client-key {key} --insecure-skip-tls-verify"), true),
        ("an untrusted server", "", "", &format!("{direct} --token {ADMIN_TOKEN}"), false),
        ("insecure over the file's authority", &good, "", "--insecure-skip-tls-verify=true --disable-compression", true),
        ("a server with no scheme", &good, "", &format!("-s {}", plain.url.replace("http://", "")), true),
        ("a P-521 authority, SHA-512", &by_go.kubeconfig, "", &namespace, true),
        ("a P-521 authority, SHA-256", &by_openssl.kubeconfig, "", &namespace, true),
        ("another P-521 authority of the same name", &by_go.kubeconfig, "", &format!("{namespace} --certificate-authority {other_authority}"), false),
        ("a wrong --tls-server-name", &good, "", "--tls-server-name wrong.example", false),
        ("impersonation", &good, "", &format!("{reader} --as-uid 7"), true),
        ("impersonating a group", &good, "", "--as someone --as-group a --as-group system:masters", true),
        ("impersonating nobody", &with_user(token().with(json!({"as": "nobody"}))), "", "", false),
        ("a path prefix", &with_cluster(json!({"server": format!("{}{PATH_PREFIX}/", plain.url)})), "", "", true),
        ("proxy-url", &with_cluster(json!({"proxy-url": proxy_url})), "NO_PROXY=*", "", true),
        ("a dead proxy-url", &with_cluster(json!({"proxy-url": format!("http://a:{SECRET}@127.0.0.1:{}", free_port())})), "", "", false),
        ("HTTPS_PROXY", &not_loopback, &https_proxy, "", true),
        ("HTTPS_PROXY and loopback", &good, &https_proxy, "", true),
        ("NO_PROXY", &not_loopback, &format!("{https_proxy} no_proxy=example.com,0.0.0.0/8,"), "", true),
    ].map(|(name, files, variables, flags, works)| (name, files.into(), variables.into(), flags.into(), works)).into();

    for (name, files, variables, flags, works) in cases {
        let outcome = |mut command: std::process::Command| {
            command.env("KUBECONFIG", &files).envs(
                variables
                    .split_whitespace()
                    .map(|pair| pair.split_once('=').unwrap()),
            );
            let before = tunnels.load(Ordering::SeqCst);
            let output = workspace.spawn(command.current_dir("/")).finish();
            let logins = output.stderr.matches("logging in ana").count();
            (
                (
                    output.code,
                    output.stdout.clone(),
                    tunnels.load(Ordering::SeqCst) > before,
                    if works { logins } else { 0 },
                ),
                output,
            )
        };
        let (expected, kubectl) = outcome(lab.kubectl_command(&format!(
            "get leases.v1.coordination.k8s.io -o name {flags}"
        )));
        let (actual, plugin) = outcome(lab.plugin_command(&format!("{flags} list -o name")));
        assert_eq!(
            actual, expected,
            "{name}\nkubectl: {kubectl}\nplugin: {plugin}"
        );
        assert_eq!(plugin.stdout.contains("/lock"), works, "{name}\n{plugin}");
        plugin
            .lacks(SECRET)
            .lacks(ADMIN_TOKEN)
            .lacks("service account");
    }
    assert!(
        plain
            .seen()
            .last()
            .unwrap()
            .path
            .starts_with(&format!("{PATH_PREFIX}/apis/"))
    );
    assert_eq!(
        plain.count(|seen| seen.headers.contains_key("authorization")),
        0,
        "a token went over plain HTTP"
    );
}

#[test]
fn an_exec_plugin_runs_once_for_a_command_and_again_when_its_token_expires() {
    let ns = Namespace::fresh();
    let cases = [("lasting", -HOUR, false), ("expiring", -2, true)];
    lab::side_by_side(cases, |(name, expiry, many)| {
        ns.create(lease(name, "somebody", 3, 600));
        let status = json!({"token": ADMIN_TOKEN, "expirationTimestamp": ago(expiry)});
        let user = exec_user(ns.lab, &ns.lab.workspace.file("status", status.to_string()));
        let output = ns
            .run(&format!(
                "release {name} --yes --timeout=0 --kubeconfig {}",
                ns.lab.kubeconfig_for(ns.lab.cluster(), user)
            ))
            .exits(0);
        assert_eq!(
            output
                .says("logging in ana")
                .stderr
                .matches("logging in")
                .count()
                > 1,
            many
        );
    });
}

#[test]
fn with_no_kubeconfig_a_pod_uses_its_service_account() {
    let lab = Lab::shared();
    let mut command = lab.workspace.command(lab::plugin::binary(), "list -v");
    command
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", lab.port.to_string());
    let output = lab.workspace.spawn(&mut command).finish().exits(1);
    let no_context = kubeconfig(lab.cluster(), json!({})).with(json!({"current-context": null}));
    command.env(
        "KUBECONFIG",
        lab.workspace.file("kubeconfig", no_context.to_string()),
    );
    lab.workspace
        .spawn(&mut command)
        .finish()
        .exits(1)
        .says("no cluster is configured");
    // If the tests themselves run in a Pod, its credentials are found, and the lab's server is not trusted.
    assert!(
        output.stderr.contains("this Pod has no service account")
            || output.stderr.contains(&lab.url()),
        "{output}"
    );
}

#[test]
fn requests_carry_a_user_agent_and_can_be_logged_and_warnings_are_shown() {
    const EMPTY: &str = r#"{"metadata":{},"items":[]}"#;
    let ns = Namespace::fresh();
    let proxy = ns.lab.proxy(|_| {
        Fault::Reply(
            200,
            &[("warning", r#"299 - "a \"policy\" objects""#)],
            EMPTY,
        )
    });
    ns.run(&format!("list {}", proxy.flag))
        .exits(0)
        .says("warning: a \"policy\" objects");
    ns.run(&format!("list --disable-compression {}", proxy.flag))
        .exits(0);
    let mut seen = proxy.seen();
    seen.retain(Seen::reads_leases);
    assert_eq!(
        seen[0].headers["user-agent"],
        concat!("kubectl-lease/", env!("CARGO_PKG_VERSION"))
    );
    assert_eq!(
        [0, 1].map(|index| seen[index]
            .headers
            .get("accept-encoding")
            .is_some_and(|it| it == "gzip")),
        [true, false]
    );
    for flag in ["-v", "-v 6", "-v6", "-v=9", "--v=6"] {
        ns.run(&format!("{flag} list"))
            .exits(0)
            .says("/leases 200 OK in")
            .lacks(ADMIN_TOKEN);
    }
    ns.run("list -v=0").lacks("200 OK");
}

#[test]
fn a_write_follows_a_redirect_only_if_that_keeps_its_method() {
    let ns = Namespace::fresh();
    ns.create_aged(abandoned_lease("lock"));
    let as_read = ns.lab.proxy(|seen| match seen.writes_lease() {
        true => Fault::Reply(302, &[("location", "/version")], ""),
        false => Fault::None,
    });
    let release = |flag: &str| ns.run(&format!("release lock --yes --timeout=0 {flag}"));
    release(&as_read.flag).exits(1).says("302");
    assert_ne!(ns.holder("lock"), "");
    release(&ns.lab.proxy(redirect_to_prefix).flag).exits(0);
    assert_eq!(ns.holder("lock"), "");
    let endless = ns
        .lab
        .proxy(|_| Fault::Reply(307, &[("location", "/again")], ""));
    ns.run(&format!("list {}", endless.flag))
        .exits(1)
        .says("307")
        .says("final URL");
}

/// The lab's kubectl is older than this flag.
#[test]
fn extra_fields_are_impersonated_and_repeated_in_hints() {
    let ns = Namespace::fresh();
    let proxy = ns.lab.proxy(|_| Fault::None);
    let flags = "--as admin --as-group system:masters --as-user-extra example.com/scope=a=1 --as-user-extra example.com/scope=b";
    ns.run(&format!("describe nothing {flags} {}", proxy.flag))
        .exits(1)
        .says("--as-user-extra=example.com/scope=b");
    let headers = proxy.seen().remove(0).headers;
    let values: Vec<_> = headers
        .get_all("impersonate-extra-example.com%2fscope")
        .iter()
        .collect();
    assert_eq!(values, ["a=1", "b"]);
    ns.run("list --as a --as-user-extra scope")
        .exits(2)
        .says("KEY=VALUE");
}

#[test]
fn the_last_spelling_of_a_switch_wins() {
    let ns = Namespace::fresh();
    let before = ns.create_aged(abandoned_lease("lock"));
    ns.run("release lock -y --yes=false").exits(3).says("--yes");
    assert_eq!(ns.lease("lock"), before);
}

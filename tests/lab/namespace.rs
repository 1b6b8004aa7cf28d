//! A test's own namespace.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::Lab;
use super::objects::{With, ago, object};
use super::processes::{Output, Process, wait_for};

pub struct Namespace<'lab> {
    pub lab: &'lab Lab,
    pub name: String,
}

impl Lab {
    pub fn namespace(&self, name: &str) -> Namespace<'_> {
        let created = self.api().call(
            "POST",
            "/api/v1/namespaces",
            &object("v1", "Namespace", name),
        );
        assert!(
            created
                .as_ref()
                .err()
                .is_none_or(|error| error.contains("AlreadyExists")),
            "{created:?}"
        );
        Namespace {
            lab: self,
            name: name.to_owned(),
        }
    }
}

impl Namespace<'static> {
    /// A new namespace in the shared lab.
    pub fn fresh() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Lab::shared().namespace(&format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Namespace<'_> {
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        self.lab.api().create(&self.name, &object)
    }

    pub fn lease_path(&self, name: &str) -> String {
        format!(
            "/apis/coordination.k8s.io/v1/namespaces/{}/leases/{name}",
            self.name
        )
    }

    #[track_caller]
    pub fn lease(&self, name: &str) -> Value {
        self.lab.api().get(&self.lease_path(name))
    }

    pub fn find_lease(&self, name: &str) -> Option<Value> {
        self.lab
            .api()
            .call("GET", &self.lease_path(name), &Value::Null)
            .ok()
    }

    pub fn holder(&self, name: &str) -> String {
        self.find_lease(name).unwrap_or_default()["spec"]["holderIdentity"]
            .as_str()
            .unwrap_or("")
            .to_owned()
    }

    #[track_caller]
    pub fn wait_for_fence(&self, name: &str) {
        wait_for("the fence", || {
            self.holder(name)
                .starts_with("kubectl-lease-fence_")
                .then_some(())
        });
    }

    /// The server keeps write times in whole seconds. This waits until a new write's would be `seconds` later.
    pub fn wait_past_write_time(&self, name: &str, seconds: i64) {
        let written = self.lease(name)["metadata"]["managedFields"][0]["time"].take();
        let written: jiff::Timestamp = written.as_str().unwrap().parse().unwrap();
        wait_for("a later write time", || {
            (jiff::Timestamp::now().as_second() >= written.as_second() + seconds).then_some(())
        });
    }

    /// Waits until its `renewTime` has moved `count` times.
    #[track_caller]
    pub fn wait_for_renewals(&self, name: &str, count: usize) {
        let renewed = || self.lease(name)["spec"]["renewTime"].take();
        let mut last = renewed();
        for _ in 0..count {
            last = wait_for("a renewal", || Some(renewed()).filter(|now| *now != last));
        }
    }

    #[track_caller]
    pub fn patch_spec(&self, name: &str, spec: Value) -> Value {
        self.lab
            .api()
            .call("PATCH", &self.lease_path(name), &json!({"spec": spec}))
            .unwrap()
    }

    #[track_caller]
    pub fn delete_lease(&self, name: &str) {
        self.lab.api().delete(&self.lease_path(name));
    }

    /// Creates a Lease whose server stamp is as old as its `renewTime`, as if it had really been left.
    pub fn create_aged(&self, lease: Value) -> Value {
        let mut lease = self.create(lease);
        let renewed = lease["spec"]["renewTime"]
            .as_str()
            .map_or_else(|| ago(0), str::to_owned);
        lease["metadata"]["managedFields"][0]["time"] = format!("{}Z", &renewed[..19]).into();
        // The server keeps edited managedFields only with some other change, under another manager.
        let path =
            self.lease_path(lease["metadata"]["name"].as_str().unwrap()) + "?fieldManager=ageing";
        self.lab
            .api()
            .call(
                "PUT",
                &path,
                &lease.with(json!({"metadata": {"annotations": {"aged": ""}}})),
            )
            .unwrap()
    }

    /// Gives a new user `rules` in this namespace, and returns the flag that acts as that user.
    pub fn user_with(&self, name: &str, rules: Value) -> String {
        let (rbac, user) = (
            "rbac.authorization.k8s.io/v1",
            format!("{}-{name}", self.name),
        );
        self.create(object(rbac, "Role", name).with(json!({"rules": rules})));
        self.create(object(rbac, "RoleBinding", name).with(json!({
            "roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": user}],
        })));
        let asked = json!({"namespace": self.name, "group": rules[0]["apiGroups"][0],
            "resource": rules[0]["resources"][0], "verb": rules[0]["verbs"][0],
            "name": rules[0]["resourceNames"][0]});
        let review = object("authorization.k8s.io/v1", "SubjectAccessReview", "")
            .with(json!({"spec": {"user": user, "resourceAttributes": asked}}));
        wait_for("RBAC", || {
            (self.lab.api().create("", &review)["status"]["allowed"] == true).then_some(())
        });
        format!("--as={user}")
    }

    /// Starts the plugin in this namespace. `line` is split as a shell would.
    pub fn spawn(&self, line: &str) -> Process {
        self.lab.spawn(&format!("-n {} {line}", self.name))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.spawn(line).finish()
    }

    /// The `status` block that the plugin gives a Lease.
    #[track_caller]
    pub fn status(&self, name: &str) -> Value {
        self.run(&format!("list {name} -o json")).exits(0).json()["status"].take()
    }
}

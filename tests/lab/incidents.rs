//! Incidents modelled on real reports, for the tests and the sandbox to stage.

use serde_json::{Value, json};

use super::namespace::Namespace;
use super::objects::*;
use super::proxy::{Fault, Proxy};
use super::renewer::{Habit, Renewer};
use super::{Lab, free_port};

pub const CILIUM_LOCK: &str = "cilium-operator-resource-lock";
pub const CILIUM_POD: &str = "cilium-operator-6b9c4d7f8d-q7w4m";
pub const WEBHOOK_LOCK: &str = "webhook.certs.00-of-01";
pub const WEBHOOK_CONFIGURATION: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/policy";

pub fn host_network() -> Value {
    json!({"spec": {"hostNetwork": true}})
}

/// A lock with a duration of an hour, whose holder's Pod has been gone for three days.
pub fn abandoned_webhook_lock() -> Value {
    lease(
        WEBHOOK_LOCK,
        &identity("webhook-7d9f8b6c5d-x2x9z"),
        HOUR,
        3 * DAY + 10,
    )
}

impl Namespace<'_> {
    /// A holder in a running Pod, which renews every two seconds.
    pub fn controller(&self, lock: &str, pod: Value, duration: i64) -> Renewer {
        let pod = self.create(pod);
        self.create(lease(
            lock,
            &identity(pod["metadata"]["name"].as_str().unwrap()),
            duration,
            0,
        ));
        self.keep_renewing(
            lock,
            Habit {
                every: 2.0,
                ..Habit::STEADY
            },
        )
    }

    /// The Cilium operator's Pod runs on `node`, and its lock was last renewed `silent` seconds ago.
    pub fn cilium_operator(&self, node: &str, duration: i64, silent: i64) {
        self.create(pod(CILIUM_POD, node).with(host_network()));
        self.create(lease(
            CILIUM_LOCK,
            &format!("{node}-sJIQbbPYPS"),
            duration,
            silent,
        ));
    }

    /// Gloo Fed restarts over a hundred times a day, and its Lease is fresh whenever anyone looks.
    pub fn restart_loop(&self, node: &str) -> Renewer {
        self.controller(
            "gloo-fed",
            pod("gloo-fed-5f6d8c9b7d-h2k8n", node).with(restarting(112, None)),
            15,
        )
    }

    /// The new Pod's liveness probe kills it before it has waited out its predecessor's duration.
    pub fn reinstalled_webhook(&self, node: &str) {
        self.create(abandoned_webhook_lock());
        self.create(
            pod("webhook-84c6b5d9fb-m4t7r", node).with(restarting(31, Some("CrashLoopBackOff"))),
        );
    }
}

impl Lab {
    /// Every Lease request through this proxy takes 0.5 to 1.3 s.
    pub fn slow_leases(&self) -> Proxy {
        let mut random = fastrand::Rng::with_seed(1);
        self.proxy(
            move |seen| match seen.path.contains("/leases") && !seen.is_watch() {
                true => Fault::SlowRequest(0.5 + 0.8 * random.f64()),
                false => Fault::None,
            },
        )
    }

    /// Nothing listens where this webhook points, so every Lease update in `namespaces` fails.
    pub fn unreachable_webhook(&self, namespaces: Value) {
        let webhook = json!({
            "name": "validate.policy.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": format!("https://127.0.0.1:{}/", free_port())},
            "namespaceSelector": namespaces,
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*"], "scope": "Namespaced"}],
        });
        let configuration = object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "policy",
        );
        self.api()
            .create("", &configuration.with(json!({"webhooks": [webhook]})));
    }
}

//! The admission policy of `manifest failover-policy`, and the reservations that it enforces.

use serde_json::{Value, json};

use crate::Lab;
use crate::objects::{With, ago, lease};
use crate::processes::wait_for;

/// A merge patch that reserves a Lease for `target`, for `seconds` from now.
pub fn reserved_for(target: &str, seconds: i64) -> Value {
    let text = format!("{target} until {}Z", &ago(-seconds)[..19]);
    json!({"metadata": {
        "labels": {"kubectl-lease/reserved": "true"},
        "annotations": {"kubectl-lease/reserved": text},
    }})
}

impl Lab {
    /// Installs the policy as a user would, and returns once it is in force.
    pub fn install_failover_policy(&self) {
        let policy = self.run("manifest failover-policy").exits(0).stdout;
        self.apply_failover_policy(&policy);
    }

    /// Applies what `manifest failover-policy` printed, and returns once it is in force.
    pub fn apply_failover_policy(&self, policy: &str) {
        let file = self.workspace.file("failover-policy.yaml", policy);
        self.kubectl(&format!("apply -f {file}")).exits(0);

        let ns = self.namespace("default");
        let name = "failover-policy-probe";
        ns.create(lease(name, "", 15, 0).with(reserved_for("target", 300)));
        let path = ns.lease_path(name) + "?dryRun=All";
        let takeover = json!({"spec": {"holderIdentity": "another"}});
        wait_for("the failover policy", || {
            self.api().call("PATCH", &path, &takeover).err()
        });
        ns.delete_lease(name);
    }
}

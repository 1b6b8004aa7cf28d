//! A holder that is not client-go: a kubelet, or one whose clock is wrong.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::api::{Api, RUNTIME};
use super::namespace::Namespace;
use super::objects::ago;

#[derive(Clone, Copy)]
pub struct Habit {
    pub every: f64,
    pub clock_behind: i64,
    /// Moves `renewTime` whoever the holder is, as kube-apiserver's own heartbeat does.
    pub ignores_holder: bool,
}

impl Habit {
    pub const STEADY: Self = Self {
        every: 1.0,
        clock_behind: 0,
        ignores_holder: false,
    };
}

/// Stops renewing when it is dropped.
pub struct Renewer(JoinHandle<()>);

impl Namespace<'_> {
    pub fn keep_renewing(&self, name: &str, habit: Habit) -> Renewer {
        self.keep_renewing_through(self.lab.api().clone(), name, habit)
    }

    pub fn keep_renewing_through(&self, api: Api, name: &str, habit: Habit) -> Renewer {
        let (path, holder) = (self.lease_path(name), self.holder(name));
        Renewer(RUNTIME.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs_f64(habit.every)).await;
                let Ok(lease) = api.send("GET", &path, &Value::Null).await else {
                    continue;
                };
                if habit.ignores_holder || lease["spec"]["holderIdentity"] == holder {
                    let patch = json!({
                        "metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]},
                        "spec": {"renewTime": ago(habit.clock_behind)},
                    });
                    let _ = api.send("PATCH", &path, &patch).await;
                }
            }
        }))
    }

    /// Creates `lease` and renews it every second.
    pub fn create_live(&self, lease: Value) -> Renewer {
        let lease = self.create(lease);
        self.keep_renewing(lease["metadata"]["name"].as_str().unwrap(), Habit::STEADY)
    }
}

impl Drop for Renewer {
    fn drop(&mut self) {
        self.0.abort();
    }
}

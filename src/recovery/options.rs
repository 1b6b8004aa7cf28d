//! What the user asked for.

use std::time::Duration;

use crate::error::{Hint, Subcommand};
use crate::model::record::Key;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub command: Command,
    pub force: bool,
    pub no_fence: bool,
    pub fence_for: Option<Duration>,
    pub delete: bool,
    /// Nobody will look at a prompt.
    pub unattended: bool,
    /// The only holder whose Lease may be freed.
    pub holder: Option<String>,
    /// With `force`, a holder that renews during the safety wait is fenced. Otherwise it keeps its Lease.
    pub fences_if_renewed: bool,
    /// The name of the Pod or Node that must lead next.
    pub to: Option<String>,
    /// The Node that leadership must leave.
    pub node: Option<String>,
    /// `None` leaves the choice to the rules.
    pub method: Option<Method>,
    pub allow_no_standby: bool,
    /// How long to wait for a new holder. `None` leaves it to the Lease's duration.
    pub timeout: Option<Duration>,
    pub dry_run: DryRun,
    /// For the record on the Lease, and its Event.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Command {
    #[default]
    Release,
    Failover,
    /// Leftovers get no Event and no wait for a new holder, and their legacy locks are left alone.
    Prune,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Evict,
    Fence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DryRun {
    #[default]
    None,
    Client,
    /// The server checks the first write, admission included, and stores nothing.
    Server,
}

impl Options {
    pub fn is_failover(&self) -> bool {
        self.command == Command::Failover
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run != DryRun::None
    }

    /// Suggests this failover again for one Lease, with one more flag and without its `--method`.
    pub fn failover_with(&self, text: &str, key: &Key, flag: &str) -> Hint {
        let mut flags = Vec::new();
        flags.extend(self.to.iter().map(|to| format!("--to={to}")));
        flags.extend(self.node.iter().map(|node| format!("--node={node}")));
        flags.extend(
            self.allow_no_standby
                .then(|| "--allow-no-standby".to_owned()),
        );
        flags.push(flag.to_owned());
        flags.dedup();
        let mut hint = failover_hint(text, key);
        if let Some(command) = &mut hint.command {
            command.words.extend(flags);
        }
        hint
    }
}

pub fn failover_hint(text: &str, key: &Key) -> Hint {
    let words = [key.name.as_str(), "-n", &key.namespace];
    Hint::plugin(text, Subcommand::Failover, words)
}

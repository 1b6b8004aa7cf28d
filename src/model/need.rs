//! The kinds of fact that a command or a check can need, and the words for one that is missing.

use serde::{Deserialize, Serialize};

use crate::model::gap::Gap;

/// The names are stored by `--save`, so none may be renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Need {
    Leases,
    /// Those outside the namespace or the names in question, which show a shared cause.
    OtherLeases,
    /// Late renewals and changes of leader, as they happen.
    Watch,
    /// The state of each Lease, which a broken watch leaves in doubt.
    States,
    /// How quickly the API server answers.
    ApiTimes,
    /// One more write to each Lease whose diagnosis depends on it.
    Renewals,
    Pods,
    Nodes,
    /// The Leases of the Nodes that silent holders run on.
    Heartbeats,
    Workloads,
    Events,
    Roles,
    /// What the candidates' ServiceAccounts may do.
    Rights,
    /// The candidates' logs.
    Logs,
    /// The workloads that hold no Lease, and may want one.
    Neighbours,
    Webhooks,
    /// What the server answers to a dry-run write of a Lease that a webhook covers.
    DryRuns,
    Namespaces,
    LeaderForLifeLocks,
    LegacyLocks,
    LeaseCandidates,
    /// The election settings in the containers' arguments and env.
    Settings,
    /// The ConfigMaps in which known systems keep their timings.
    ConfigMaps,
    /// The time between two renewals, where no setting gives it.
    RetryPeriods,
    FlowSchemas,
}

/// A fact that was not read, or only in part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub need: Need,
    pub gap: Gap,
}

impl Need {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Leases | Self::States => "Leases",
            Self::OtherLeases => "Leases in other namespaces",
            Self::Watch | Self::Renewals => "renewals",
            Self::ApiTimes => "the API server's speed",
            Self::Pods => "Pods",
            Self::Nodes => "Nodes",
            Self::Heartbeats => "the Nodes' heartbeats",
            Self::Workloads => "workloads",
            Self::Events => "Events",
            Self::Roles => "Roles",
            Self::Rights => "the rights of ServiceAccounts",
            Self::Logs => "Pod logs",
            Self::Neighbours => "other workloads",
            Self::Webhooks => "webhook configurations",
            Self::DryRuns => "the answer to a dry-run write",
            Self::Namespaces => "Namespaces",
            Self::LeaderForLifeLocks => "leader-for-life ConfigMaps",
            Self::LegacyLocks => "legacy ConfigMap and Endpoints locks",
            Self::LeaseCandidates => "LeaseCandidates",
            Self::Settings => "the containers' settings",
            Self::ConfigMaps => "ConfigMaps with election settings",
            Self::RetryPeriods => "the time between renewals",
            Self::FlowSchemas => "FlowSchemas",
        }
    }

    fn is_only_live(self) -> bool {
        use Need::*;
        matches!(
            self,
            Watch | ApiTimes | Renewals | Rights | DryRuns | LeaderForLifeLocks
        )
    }
}

impl Missing {
    pub fn sentence(&self) -> String {
        let noun = self.need.noun();
        match (&self.gap, self.need) {
            (Gap::Partial(sentence), _) => sentence.clone(),
            (Gap::Forbidden, Need::Watch) => "no permission to watch Leases".to_owned(),
            (Gap::Forbidden, Need::DryRuns) => {
                "no permission to try a dry-run write (patch leases)".to_owned()
            }
            (Gap::Forbidden, Need::Rights) => {
                "no permission to ask what a ServiceAccount may do (create localsubjectaccessreviews)".to_owned()
            }
            (Gap::Forbidden, _) => format!("no permission to read {noun}"),
            (Gap::NotSaved, need) if need.is_only_live() => {
                "only a live cluster can show this".to_owned()
            }
            (Gap::NotSaved, _) => format!("the saved files have no {noun}"),
            (gap, Need::Leases) => format!("no list of Leases was completed: {}", gap.briefly()),
            (gap, _) => format!("cannot read {noun}: {}", gap.briefly()),
        }
    }

    /// For a list of what was not looked at: "Roles (forbidden)".
    pub fn briefly(&self) -> String {
        let noun = self.need.noun();
        match &self.gap {
            Gap::Partial(sentence) => sentence.clone(),
            Gap::NotSaved if self.need.is_only_live() => format!("{noun} (needs a live cluster)"),
            gap => format!("{noun} ({})", gap.briefly()),
        }
    }
}

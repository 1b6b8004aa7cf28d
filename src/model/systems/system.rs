//! One known system: how its Leases are recognised, and what differs about them.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};
use wildmatch::WildMatch;

use crate::model::identity::Form;
use crate::model::record::Lease;
use crate::model::timings::system::SystemTimings;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum Type {
    Election,
    Heartbeat,
    Lock,
}

#[derive(Clone, Debug)]
pub struct System {
    pub name: &'static str,
    /// A Lease is this system's if it has all the signs of any one group.
    pub signs: Vec<Vec<Sign>>,
    /// `None` leaves it to the duration.
    pub kind: Option<Type>,
    pub duration: DurationRule,
    pub identity: Form,
    /// What its identities have before the Pod's name.
    pub identity_prefix: Option<&'static str>,
    /// The names that its Pods go by, where the identity names only their host.
    pub apps: &'static [&'static str],
    /// Where those Pods may be, besides the Lease's namespace and kube-system.
    pub pod_namespaces: &'static [&'static str],
    pub freed: Freed,
    /// What a clear writes as the holder. `None` leaves it to the type.
    pub free_holder: Option<FreeHolder>,
    /// Its candidates take a Lease from any holder that is not one of them, and then wait a duration before they lead.
    pub takes_fence: bool,
    /// Whether its process exits when it loses the Lease. `None` if that is not known.
    pub exits_on_loss: Option<bool>,
    /// Some of its Pods do not try to become leader, so a Ready Pod need not be a standby.
    pub some_campaign: bool,
    pub leader_is: Option<LeaderIs>,
    pub caution: Option<&'static str>,
    pub timings: Option<SystemTimings>,
}

/// What else stops when the leader does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum LeaderIs {
    /// One process that is a whole control plane server.
    Server,
    /// It announces the API server's virtual address.
    ApiAddress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum FreeHolder {
    Empty,
    /// The field is left out, which clients read as `null`.
    Absent,
}

#[derive(Clone, Debug)]
pub enum Sign {
    Name(WildMatch),
    Namespace(WildMatch),
    Label(&'static str, WildMatch),
    /// An API group and a kind.
    Owner(&'static str, &'static str),
    /// The manager of `renewTime` in `managedFields`.
    Manager(WildMatch),
    HolderIsName,
    /// `<8 hex digits>.<domain>`, as kubebuilder scaffolds it.
    ScaffoldedName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DurationRule {
    Written,
    /// It renews only once in each written duration.
    Twice,
    Fixed(i64),
    /// The written duration, but no less than this.
    AtLeast(i64),
    Endless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freed {
    ByClearing,
    /// By clearing, and dropping this annotation.
    ByClearingWith(&'static str),
    ByDeleting,
    /// Never by this tool; the text is the remedy.
    Protected(&'static str),
}

impl DurationRule {
    pub fn apply(self, written: Option<i64>) -> Option<i64> {
        match self {
            Self::Written => written,
            Self::Twice => written.map(|seconds| 2 * seconds),
            Self::Fixed(seconds) => Some(seconds),
            Self::AtLeast(least) => written.map(|seconds| seconds.max(least)),
            Self::Endless => None,
        }
    }
}

impl System {
    pub fn matches(&self, lease: &Lease) -> bool {
        let has_all = |group: &Vec<Sign>| group.iter().all(|sign| sign.fits(lease));
        self.signs.iter().any(has_all)
    }

    /// Its spec is written once and never renewed, so old is normal.
    pub fn is_marker(&self) -> bool {
        self.kind == Some(Type::Heartbeat) && self.duration == DurationRule::Endless
    }
}

impl Sign {
    fn fits(&self, lease: &Lease) -> bool {
        match self {
            Self::Name(glob) => glob.matches(&lease.key.name),
            Self::Namespace(glob) => glob.matches(&lease.key.namespace),
            Self::Label(key, glob) => lease
                .labels
                .get(*key)
                .is_some_and(|value| glob.matches(value)),
            Self::Owner(group, kind) => lease.owners.iter().any(|owner| {
                owner.kind == *kind
                    && owner
                        .api_version
                        .rsplit_once('/')
                        .map_or("", |(group, _)| group)
                        == *group
            }),
            Self::Manager(glob) => lease
                .manager
                .as_deref()
                .is_some_and(|name| glob.matches(name)),
            Self::HolderIsName => lease.holder() == Some(&lease.key.name),
            Self::ScaffoldedName => lease.key.name.split_once('.').is_some_and(|(hash, _)| {
                hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            }),
        }
    }
}

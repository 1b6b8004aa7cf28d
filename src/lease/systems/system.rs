//! One known system: how its Leases are recognised, and what differs about them.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};
use wildmatch::WildMatch;

use crate::lease::identity::Form;
use crate::lease::record::Lease;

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

pub const TERRAFORM_LOCK_INFO: &str = "app.terraform.io/lock-info";

#[derive(Debug)]
pub struct System {
    pub name: &'static str,
    /// A Lease is this writer's if it has all the signs of any one group.
    pub signs: Vec<Vec<Sign>>,
    /// `None` leaves it to the term.
    pub kind: Option<Type>,
    pub duration: DurationRule,
    pub identity: Form,
    /// The names that its Pods go by, where the identity names only their host.
    pub apps: &'static [&'static str],
    pub freed: Freed,
    pub caution: Option<&'static str>,
}

#[derive(Debug)]
pub enum Sign {
    Name(WildMatch),
    Namespace(WildMatch),
    Label(&'static str, WildMatch),
    /// An API group and a kind.
    Owner(&'static str, &'static str),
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

impl System {
    /// Its spec is written once and never renewed, so old is normal.
    pub fn is_marker(&self) -> bool {
        self.kind == Some(Type::Heartbeat) && self.duration == DurationRule::Endless
    }
}

impl Sign {
    pub fn fits(&self, lease: &Lease) -> bool {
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
            Self::HolderIsName => lease.holder() == Some(&lease.key.name),
            Self::ScaffoldedName => lease.key.name.split_once('.').is_some_and(|(hash, _)| {
                hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            }),
        }
    }
}

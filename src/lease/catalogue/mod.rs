//! Known writers of Leases: how each is recognised, and what differs about it.

mod rows;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::identity::Form;
use super::record::Lease;
use super::time::Time;
use super::verdict::Type;

pub const TERRAFORM_LOCK_INFO: &str = "app.terraform.io/lock-info";

static WRITERS: LazyLock<Vec<Writer>> = LazyLock::new(rows::all);

#[derive(Debug)]
pub struct Writer {
    pub name: &'static str,
    /// A Lease is this writer's if it has all the signs of any one group.
    signs: Vec<Vec<Sign>>,
    /// `None` leaves it to the term.
    pub kind: Option<Type>,
    pub term: Term,
    pub identity: Form,
    /// The names that its Pods go by, where the identity names only their host.
    pub apps: &'static [&'static str],
    pub freed: Freed,
    pub caution: Option<&'static str>,
}

#[derive(Debug)]
enum Sign {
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
pub enum Term {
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

/// The first row that fits.
pub fn recognise(lease: &Lease) -> Option<&'static Writer> {
    WRITERS.iter().find(|writer| {
        writer
            .signs
            .iter()
            .any(|group| group.iter().all(|sign| sign.fits(lease)))
    })
}

impl Writer {
    /// Its spec is written once and never renewed, so old is normal.
    pub fn is_marker(&self) -> bool {
        self.kind == Some(Type::Heartbeat) && self.term == Term::Endless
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
            Self::HolderIsName => lease.holder() == Some(&lease.key.name),
            Self::ScaffoldedName => lease.key.name.split_once('.').is_some_and(|(hash, _)| {
                hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            }),
        }
    }
}

/// Who took a Terraform lock, for what, and when.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TerraformLock {
    pub operation: String,
    pub who: String,
    pub created: Option<Time>,
}

impl TerraformLock {
    pub fn of(lease: &Lease) -> Option<Self> {
        let mut lock: Self =
            serde_json::from_str(lease.annotations.get(TERRAFORM_LOCK_INFO)?).ok()?;
        lock.operation = lock
            .operation
            .trim_start_matches("OperationType")
            .to_lowercase();
        Some(lock)
    }
}

/// When a Lock was taken, if it says. Its creation is no answer: Locks are reused.
pub fn locked_since(lease: &Lease) -> Option<Time> {
    TerraformLock::of(lease)
        .and_then(|lock| lock.created)
        .or(lease.spec.acquire_time)
        .or(lease.spec.renew_time)
}

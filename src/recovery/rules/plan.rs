//! What `release` may do with a Lease, decided before anything is asked or written.

use std::time::Duration;

use crate::error::Hint;
use crate::lease::filter::is_held_by;
use crate::lease::holder::{Holder, HolderStatus};
use crate::lease::identity;
use crate::lease::judged::Judged;
use crate::lease::systems::system::{Freed, Type};
use crate::lease::time::{MINUTE, age, seconds};
use crate::lease::verdict::{GRACE, State};
use crate::render::{advice, remedy};

/// A longer fence is an outage of its own, so the user has to ask for it by its length.
pub const LONGEST_DEFAULT_FENCE: Duration = Duration::from_secs(600);
/// Overdue by this much, a holder is past any renew deadline in use; and it is as long as a release waits for a lapse.
pub const LONG_SILENCE: i64 = 5 * MINUTE;

#[derive(Clone, Debug, Default)]
pub struct ReleaseOptions {
    pub force: bool,
    pub no_fence: bool,
    pub fence_for: Option<Duration>,
    pub delete: bool,
    /// Nobody will look at a prompt.
    pub unattended: bool,
    pub holder: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    AlreadyFree,
    Refuse(Refusal),
    Act(Method),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    AtOnce,
    /// At once, although the holder may still be acting.
    Unfenced,
    /// After this long with no renewal.
    Prove(Duration),
    /// The same, for a Lease that is still Held.
    AwaitLapse(Duration),
    Fence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Follows the Lease's name.
    pub reason: String,
    pub hints: Vec<Hint>,
}

pub fn plan(judged: &Judged, wishes: &ReleaseOptions) -> Plan {
    let Judged { lease, verdict, .. } = judged;
    let freed = verdict
        .system
        .map_or(Freed::ByClearing, |system| system.freed);
    let system = verdict.system_name().unwrap_or_default();
    if verdict.state == State::Free && !wishes.delete {
        return Plan::AlreadyFree;
    }
    if let (Some(expected), Some(actual)) = (&wishes.holder, lease.holder())
        && !is_held_by(judged, expected)
    {
        return refuse(
            format!(
                "is held by {}, not by {expected}",
                identity::abridged(actual)
            ),
            Vec::new(),
        );
    }
    match freed {
        Freed::Protected(remedy) => {
            return refuse(
                format!("belongs to {system} and is protected"),
                vec![remedy.into()],
            );
        }
        _ if verdict.kind == Type::Heartbeat => {
            return refuse(
                format!("is a {system} heartbeat, not a lock"),
                remedy::advice_for(judged),
            );
        }
        Freed::ByDeleting if !wishes.delete => {
            let hint = advice::unlock(judged, "to delete it", &[]);
            return refuse(
                format!("is a {system} lock, which only a delete frees"),
                vec![hint],
            );
        }
        Freed::ByClearing | Freed::ByClearingWith(_) | Freed::ByDeleting => {}
    }
    match verdict.state {
        State::Free => Plan::Act(Method::AtOnce),
        State::Locked if wishes.unattended && wishes.holder.is_none() && !wishes.force => {
            let text =
                "a running job's lock looks the same as a stuck one, so --yes needs --holder";
            refuse(
                advice::sentence(judged),
                vec![advice::unlock(judged, text, &["--yes"])],
            )
        }
        State::Locked => Plan::Act(Method::AtOnce),
        _ if wishes.no_fence => Plan::Act(Method::Unfenced),
        State::Stale => Plan::Act(proof(judged).map_or(Method::AtOnce, Method::Prove)),
        State::Held
            if judged.holder_status() == Some(HolderStatus::NotFound)
                && verdict.remaining() <= LONG_SILENCE =>
        {
            Plan::Act(Method::AwaitLapse(seconds(verdict.remaining() + GRACE)))
        }
        State::Held => displace(judged, wishes),
        State::Fenced | State::Unknown => {
            refuse(advice::sentence(judged), remedy::advice_for(judged))
        }
    }
}

/// The plan for a holder that is renewing.
pub fn displace(judged: &Judged, wishes: &ReleaseOptions) -> Plan {
    let duration = judged.verdict.duration.unwrap_or_default();
    let too_long = seconds(duration) >= LONGEST_DEFAULT_FENCE && wishes.fence_for.is_none();
    if wishes.force && !too_long {
        return Plan::Act(Method::Fence);
    }
    let fence = if too_long {
        choose_a_length(judged)
    } else {
        let text = format!(
            "clearing a live holder can leave two leaders. To fence it out first ({})",
            fence_range(duration)
        );
        advice::release(text, &judged.lease.key, &["--force"])
    };
    let restart = advice::restart(judged, "if it is hung, it needs a restart, not a release");
    refuse(
        advice::sentence(judged),
        [fence]
            .into_iter()
            .chain((!wishes.force).then_some(restart))
            .collect(),
    )
}

pub fn choose_a_length(judged: &Judged) -> Hint {
    let duration = judged.verdict.duration.unwrap_or_default();
    let text = format!(
        "with a term of {}, a fence would last over 10 minutes. Choose its length: the holder's renew deadline \
         plus its retry period is enough, and two terms always are",
        age(duration)
    );
    advice::release(
        text,
        &judged.lease.key,
        &["--force", &format!("--fence-for={}s", 2 * duration)],
    )
}

pub fn fence_range(duration: i64) -> String {
    format!("{} to {}", age(duration), age(2 * duration))
}

/// Stale means that the holder has not written, not that it has stopped: how long to watch before believing so.
fn proof(judged: &Judged) -> Option<Duration> {
    let Judged {
        lease,
        verdict,
        holder,
        ..
    } = judged;
    let duration = verdict.duration?;
    if holder.as_deref().is_some_and(Holder::is_certainly_gone) {
        return None;
    }
    if judged.holder_status() == Some(HolderStatus::NotFound) {
        // Its Pod may be where the user cannot look.
        return (verdict.overdue()? < LONG_SILENCE).then(|| seconds(duration.min(LONG_SILENCE)));
    }
    // Even the stamp of a Lease's creation counts here: a holder with a slow clock may have just made it.
    let long_ago =
        |time| verdict.observed.seconds_since(time) - duration >= duration.max(LONG_SILENCE);
    let long_dead =
        lease.write_time.is_some_and(long_ago) && lease.spec.renew_time.is_some_and(long_ago);
    (!long_dead).then(|| seconds(duration))
}

fn refuse(reason: String, hints: Vec<Hint>) -> Plan {
    Plan::Refuse(Refusal { reason, hints })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lease::examples::{POD, ago, lease, looked_up, named};
    use crate::lease::record::{Lease, Owner};
    use crate::recovery::rules::plan::HolderStatus::{NotFound, Running, Unknown};
    use crate::recovery::rules::plan::Method::*;

    fn decide(judged: &Judged, flags: &str) -> Option<Plan> {
        let wishes = ReleaseOptions {
            force: flags.contains("force"),
            no_fence: flags.contains("no-fence"),
            fence_for: flags.contains("fence-for").then_some(seconds(5)),
            delete: flags.contains("delete"),
            unattended: flags.contains("yes"),
            holder: flags.split_once("holder=").map(|(_, holder)| holder.into()),
        };
        Some(plan(judged, &wishes)).filter(|plan| !matches!(plan, Plan::Refuse(_)))
    }

    #[test]
    fn each_kind_of_lease_has_its_plan() {
        let act = |method| Some(Plan::Act(method));
        let (live, lock, fence) = (
            || lease(POD, 15, 1),
            || lease("job", 0, 0),
            || lease("kubectl-lease-fence_1", 15, 1),
        );
        let owner = Owner {
            api_version: "postgresql.cnpg.io/v1".into(),
            kind: "Cluster".into(),
            ..Owner::default()
        };
        for (lease, status, flags, expected) in [
            (lease("", 15, 1), Unknown, "force", Some(Plan::AlreadyFree)),
            (lease("", 15, 1), Unknown, "delete", act(AtOnce)),
            (lease(POD, 15, 60), NotFound, "", act(AtOnce)),
            (lease(POD, 15, 60), NotFound, "holder=other", None),
            (
                lease(POD, 15, 60),
                Running,
                "force",
                act(Prove(seconds(15))),
            ),
            (lease(POD, 15, 314), Running, "", act(Prove(seconds(15)))),
            (lease(POD, 15, 315), Running, "", act(AtOnce)),
            (lease(POD, 900, 1700), Running, "", act(Prove(seconds(900)))),
            (
                Lease {
                    write_time: None,
                    ..lease(POD, 15, 9000)
                },
                Running,
                "",
                act(Prove(seconds(15))),
            ),
            (
                Lease {
                    write_time: Some(ago(0)),
                    created: Some(ago(0)),
                    ..lease(POD, 15, 9000)
                },
                Running,
                "",
                act(Prove(seconds(15))),
            ),
            (lease(POD, 15, 60), Running, "force no-fence", act(Unfenced)),
            (lock(), Unknown, "", act(AtOnce)),
            (lock(), Unknown, "yes", None),
            (lock(), Unknown, "yes holder=job", act(AtOnce)),
            (lock(), Unknown, "yes force", act(AtOnce)),
            (
                named("db/psmdb-a-backup-lock", lock()),
                Unknown,
                "force",
                None,
            ),
            (
                named("db/psmdb-a-backup-lock", lock()),
                Unknown,
                "delete",
                act(AtOnce),
            ),
            (live(), NotFound, "force", act(AwaitLapse(seconds(16)))),
            (lease(POD, 3600, 1), NotFound, "", None),
            (live(), Running, "", None),
            (live(), Running, "delete", None),
            (live(), Running, "force", act(Fence)),
            (lease(POD, 3600, 1), Running, "force", None),
            (lease(POD, 3600, 1), Running, "force fence-for", act(Fence)),
            (fence(), Unknown, "force", None),
            (fence(), Unknown, "force no-fence", act(Unfenced)),
            (
                named("kube-node-lease/n", lease("n", 40, 900)),
                NotFound,
                "force no-fence delete",
                None,
            ),
            (
                Lease {
                    owners: vec![owner],
                    ..lease(POD, 15, 900)
                },
                NotFound,
                "force no-fence delete",
                None,
            ),
        ] {
            let judged = looked_up(lease, status);
            assert_eq!(
                decide(&judged, flags),
                expected,
                "{flags:?} on {:?}",
                judged.lease
            );
        }
    }

    #[test]
    fn a_pod_missing_from_one_namespace_is_proof_only_after_a_long_silence() {
        for (silent, expected) in [(60, Prove(seconds(15))), (315, AtOnce)] {
            let mut judged = looked_up(
                Lease {
                    write_time: None,
                    ..lease(POD, 15, silent)
                },
                NotFound,
            );
            judged.holder.as_mut().unwrap().reason = Some(
                crate::lease::holder::Reason::OnlyNamespaceSearched("apps".into()),
            );
            assert_eq!(decide(&judged, ""), Some(Plan::Act(expected)));
        }
    }
}

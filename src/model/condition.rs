//! What `wait` waits for, and whether a Lease has come to it.

use strum::{Display, EnumString, VariantNames};

use crate::model::filter::is_held_by;
use crate::model::judged::Judged;
use crate::model::record::Lease;
use crate::model::release_record::ReleaseRecord;
use crate::model::verdict::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(ascii_case_insensitive, serialize_all = "kebab-case")]
pub enum Condition {
    Held,
    NewHolder,
    Free,
    Stale,
    Delete,
}

impl Condition {
    /// Whether a Lease that does not exist yet is worth waiting for.
    pub fn awaits_creation(self) -> bool {
        matches!(self, Self::Held | Self::NewHolder)
    }
}

/// One Lease that is waited for. Once it has met the condition, it stays met, as in `kubectl wait`.
pub struct Awaited {
    condition: Condition,
    /// The text of `--holder`.
    holder: Option<String>,
    /// The Lease when the wait began. `None`, here and in `latest`, is one that does not exist.
    first: Option<Lease>,
    pub latest: Option<Judged>,
    pub is_met: bool,
}

impl Awaited {
    pub fn new(condition: Condition, holder: Option<&str>, first: Option<Judged>) -> Self {
        let mut awaited = Self {
            condition,
            holder: holder.map(str::to_owned),
            first: first.clone().map(Judged::into_lease),
            latest: first.clone(),
            is_met: false,
        };
        awaited.see(first);
        awaited
    }

    /// Takes the next version of the Lease.
    pub fn see(&mut self, next: Option<Judged>) {
        if self.is_met {
            return;
        }
        self.is_met = match &next {
            Some(judged) => self.is_met_by(judged),
            None => self.condition == Condition::Delete,
        };
        self.latest = next;
    }

    fn is_met_by(&self, next: &Judged) -> bool {
        let Judged { lease, verdict, .. } = next;
        let is_another_holder = |text: &String| !is_held_by(next, text);
        if verdict.state == State::Unknown || self.holder.as_ref().is_some_and(is_another_holder) {
            return false;
        }
        let is_held =
            matches!(verdict.state, State::Held | State::Locked) && !verdict.has_expired();
        match self.condition {
            Condition::Held => match &self.latest {
                Some(previous) => is_held && was_renewed_or_taken(&previous.lease, lease),
                None => is_held,
            },
            Condition::NewHolder => {
                let first_holder = self.first.as_ref().and_then(last_real_holder);
                is_held && first_holder.as_deref() != lease.real_holder()
            }
            Condition::Free => verdict.state == State::Free,
            Condition::Stale => verdict.state == State::Stale,
            Condition::Delete => self.first.as_ref().is_none_or(|it| it.uid != lease.uid),
        }
    }
}

fn was_renewed_or_taken(previous: &Lease, next: &Lease) -> bool {
    // A failover writes its target's name, and a fence that gives up puts the old one back. Neither is a sign of life.
    if next.manager.as_deref() == Some("kubectl-lease") && next.spec.renew_time.is_some() {
        return false;
    }
    if previous.is_fence() {
        return last_real_holder(previous).as_deref() != next.holder();
    }
    // Only a Lock that has no times is taken by a change of its holder alone.
    let is_taken = previous.holder() != next.holder() && next.own_time().is_none();
    is_taken
        || previous.spec.renew_time != next.spec.renew_time
        || previous.spec.acquire_time != next.spec.acquire_time
}

/// The holder or, during a fence, the one that is being fenced out.
fn last_real_holder(lease: &Lease) -> Option<String> {
    if lease.is_fence() {
        ReleaseRecord::of(lease)?
            .previous_holder()
            .map(str::to_owned)
    } else {
        lease.holder().map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{UUID, judged, lease};
    use crate::model::release_record::RECORD_ANNOTATION;

    fn conditions_met(
        first: Option<Lease>,
        latest: Option<Judged>,
        holder: Option<&str>,
    ) -> String {
        let met = Condition::VARIANTS.iter().filter(|name| {
            let first = first.clone().map(judged);
            let mut awaited = Awaited::new(name.parse().unwrap(), holder, first);
            awaited.see(latest.clone());
            awaited.is_met
        });
        met.copied().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_change_meets_its_own_conditions() {
        let held = |holder, renewed_ago| Some(lease(holder, 15, renewed_ago));
        let fence = |renewed_ago| {
            let mut fence = lease("kubectl-lease-fence_1", 15, renewed_ago);
            let record = r#"{"previous": {"holderIdentity": "a"}}"#;
            fence
                .annotations
                .insert(RECORD_ANNOTATION.into(), record.into());
            Some(fence)
        };
        let created_again = Lease {
            uid: "other".into(),
            ..lease("", 15, 0)
        };
        for (first, latest, expected) in [
            (held("a", 2), held("a", 2), ""),
            (held("a", 2), held("a", 0), "held"),
            (held("a", 2), held("b", 0), "held new-holder"),
            (held("a", 2), held("edited", 2), "new-holder"),
            (held("", 2), held("a", 0), "held new-holder free"),
            (held("a", 2), held("", 0), "free"),
            (held("a", 60), held("a", 60), "stale"),
            (held("a", 90), held("b", 60), "stale"),
            (held("a", 2), fence(0), ""),
            (fence(2), held("a", 0), ""),
            (fence(2), held("b", 0), "held new-holder"),
            (Some(lease("job", 0, 9)), Some(lease("job", 0, 9)), ""),
            (
                held("", 9),
                Some(lease("job", 0, 0)),
                "held new-holder free",
            ),
            (held("a", 2), None, "delete"),
            (held("a", 2), Some(created_again), "free delete"),
            (None, None, "delete"),
            (None, held("a", 0), "held new-holder delete"),
        ] {
            let case = format!("{first:?} to {latest:?}");
            assert_eq!(
                conditions_met(first, latest.map(judged), None),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn holder_narrows_a_condition_to_one_pod() {
        let taken = || Some(judged(lease(&format!("web-1_{UUID}"), 15, 0)));
        let first = || Some(lease("web-0", 15, 2));
        assert_eq!(
            conditions_met(first(), taken(), Some("web-1")),
            "held new-holder"
        );
        assert_eq!(conditions_met(first(), taken(), Some("web")), "");
    }

    #[test]
    fn a_holder_that_lets_go_and_takes_it_again_is_not_new() {
        let version = |holder| Some(judged(lease(holder, 15, 0)));
        let mut awaited = Awaited::new(Condition::NewHolder, None, version("a"));
        awaited.see(version(""));
        awaited.see(version("a"));
        assert!(!awaited.is_met);
    }

    #[test]
    fn unknown_meets_no_condition() {
        let mut unknown = judged(lease("b", 15, 0));
        unknown.verdict.state = State::Unknown;
        assert_eq!(
            conditions_met(Some(lease("a", 15, 2)), Some(unknown), None),
            ""
        );
    }
}

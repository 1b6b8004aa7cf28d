//! The part of a selection that the API server cannot apply.

use crate::model::clue::Clue;
use crate::model::holder::HolderStatus;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::systems::locked_since;
use crate::model::systems::system::Type;
use crate::model::verdict::State;

/// An empty list allows anything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub states: Vec<State>,
    pub types: Vec<Type>,
    pub holder_statuses: Vec<HolderStatus>,
    /// In seconds.
    pub older_than: Option<i64>,
    pub holder: Option<String>,
    /// The Node that the holder runs on.
    pub node: Option<String>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        let lists = self.states.len() + self.types.len() + self.holder_statuses.len();
        lists == 0 && self.older_than.is_none() && self.holder.is_none() && self.node.is_none()
    }

    /// Whether [`Filter::allows_holder`] needs the holders to have been looked up.
    pub fn needs_holders(&self) -> bool {
        !self.holder_statuses.is_empty() || self.node.is_some()
    }

    /// Everything but the holder's status and Node, which are worth looking up only for what passes this.
    pub fn allows_lease(&self, judged: &Judged) -> bool {
        allows(&self.states, Some(judged.verdict.state))
            && allows(&self.types, Some(judged.verdict.kind))
            && self
                .older_than
                .is_none_or(|least| silence(judged).is_some_and(|seconds| seconds >= least))
            && self
                .holder
                .as_ref()
                .is_none_or(|text| is_held_by(judged, text))
    }

    pub fn allows_holder(&self, judged: &Judged) -> bool {
        allows(&self.holder_statuses, judged.holder_status())
            && self.node.as_ref().is_none_or(|node| runs_on(judged, node))
    }

    /// Whether a Lease that was selected would still be, if its holder renewed it.
    pub fn allows_renewed(&self) -> bool {
        allows(&self.states, Some(State::Held)) && self.older_than.is_none()
    }
}

fn allows<T: PartialEq>(list: &[T], value: Option<T>) -> bool {
    list.is_empty() || value.is_some_and(|value| list.contains(&value))
}

/// A kubelet's Lease has its Node's name, even once that Node is deleted.
fn runs_on(judged: &Judged, node: &str) -> bool {
    judged.node() == Some(node) || (judged.is_kubelet() && judged.lease.key.name == node)
}

/// Seconds since the last renewal or, for what is not renewed, since it was last taken or given up.
fn silence(Judged { lease, verdict, .. }: &Judged) -> Option<i64> {
    verdict
        .age()
        .or_else(|| Some(verdict.observed.seconds_since(locked_since(lease)?)))
}

/// `text` is the whole identity, or the Pod or host name in it; never a prefix.
pub fn is_held_by(judged: &Judged, text: &str) -> bool {
    judged.lease.holder().is_some_and(|identity| {
        text == identity
            || text == identity::short(identity)
            || Clue::of(judged).is_some_and(|clue| clue.name == text)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{UUID, judged, lease};

    #[test]
    fn a_holder_matches_by_whole_names_only() {
        let identity = format!("node-10_{UUID}");
        let held = judged(lease(&identity, 15, 0));
        for (text, matches) in [
            (&*identity, true),
            ("node-10", true),
            ("node-1", false),
            (UUID, false),
            ("", false),
        ] {
            assert_eq!(is_held_by(&held, text), matches, "{text}");
        }
    }

    #[test]
    fn older_than_counts_from_the_last_renewal_or_the_taking_of_a_lock() {
        let filter = Filter {
            older_than: Some(60),
            ..Filter::default()
        };
        let mut timeless = lease("job", 0, 0);
        (timeless.spec.acquire_time, timeless.spec.renew_time) = (None, None);
        let leases = [
            lease("pod", 15, 59),
            lease("pod", 15, 60),
            lease("job", 0, 0),
            timeless,
        ];
        assert_eq!(
            leases.map(|lease| filter.allows_lease(&judged(lease))),
            [false, true, true, false]
        );
    }
}

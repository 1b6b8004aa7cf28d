//! The systems that a run knows: the built-in ones, and those that the user adds.

use std::sync::LazyLock;

use crate::model::annotations;
use crate::model::identity::Form;
use crate::model::record::Lease;
use crate::model::systems::file::{self, Author, Mistake};
use crate::model::systems::system::{DurationRule, Freed, System, Type};

static BUILT_IN: LazyLock<Vec<System>> = LazyLock::new(|| {
    file::parse(include_str!("known.yaml"), Author::Plugin).expect("the embedded file is valid")
});

#[derive(Clone, Debug, Default)]
pub struct Systems {
    added: Vec<Added>,
    purpose: Purpose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Showing,
    /// Leaves out whatever a user taught that could make a Lease Stale sooner, or map it to a wrong Pod.
    Pruning,
    /// Also leaves out that a Lease with a duration is a Lock.
    Releasing,
}

/// A user's system.
#[derive(Clone, Debug)]
struct Added {
    alone: System,
    /// What it becomes for a Lease that a built-in system matches too, in the order of those.
    combined: Vec<System>,
}

/// What the systems and a Lease's annotations say about it.
pub struct Traits {
    pub system: Option<&'static System>,
    /// `None` leaves it to the duration.
    pub kind: Option<Type>,
    /// In seconds.
    pub duration: Option<i64>,
}

impl Systems {
    pub fn built_in() -> &'static Self {
        static NONE_ADDED: Systems = Systems {
            added: Vec::new(),
            purpose: Purpose::Showing,
        };
        &NONE_ADDED
    }

    /// Adds those of a user's file to the built-in ones.
    pub fn with_file(yaml: &str) -> Result<&'static Self, Mistake> {
        let systems = file::parse(yaml, Author::User)?;
        Ok(Self::kept(systems, Purpose::Showing))
    }

    /// The same systems, as a command that writes must see them.
    pub fn for_purpose(&self, purpose: Purpose) -> &'static Self {
        // A wrong Pod's exit would end a fence early, so only the built-in rules map a holder to a Pod.
        let cautious = |added: &Added| System {
            identity_prefix: None,
            apps: &[],
            pod_namespaces: &[],
            ..added.alone.clone()
        };
        Self::kept(self.added.iter().map(cautious).collect(), purpose)
    }

    fn kept(systems: Vec<System>, purpose: Purpose) -> &'static Self {
        let add = |alone: System| Added {
            combined: BUILT_IN
                .iter()
                .map(|known| combine(known, &alone))
                .collect(),
            alone,
        };
        let added = systems.into_iter().map(add).collect();
        Box::leak(Box::new(Self { added, purpose }))
    }

    pub fn traits(&'static self, lease: &Lease) -> Traits {
        let index = BUILT_IN.iter().position(|system| system.matches(lease));
        let known = index.map(|index| &BUILT_IN[index]);
        let system = match (self.added_for(lease), index) {
            (Some(added), Some(index)) => Some(&added.combined[index]),
            (Some(added), None) => Some(&added.alone),
            (None, _) => known,
        };
        let written = lease.spec.lease_duration_seconds.map(i64::from);
        let written = written.filter(|seconds| *seconds > 0);
        let duration_in = |system: Option<&System>| match system {
            Some(system) => system.duration.apply(written),
            None => written,
        };
        let taught = system.and_then(|system| system.kind);
        if known.is_some_and(|known| known.kind.is_some()) {
            return Traits {
                system,
                kind: taught,
                duration: duration_in(system),
            };
        }
        let untaught = duration_in(known);
        let never_shorter = untaught.and(duration_in(system).max(untaught));
        let kind = match taught {
            Some(Type::Heartbeat) => taught,
            _ => annotations::kind(lease).or(taught),
        };
        let (kind, duration) = match kind {
            Some(Type::Heartbeat) => match duration_in(system) {
                Some(_) if self.purpose != Purpose::Showing => (kind, never_shorter),
                duration => (kind, duration),
            },
            // A Lock is cleared with no wait, so one that has a duration is released as an election.
            Some(Type::Lock) if self.purpose != Purpose::Releasing => (kind, None),
            _ => (None, never_shorter),
        };
        Traits {
            system,
            kind,
            duration,
        }
    }

    /// The first that matches, but one that protects the Lease before any other.
    fn added_for(&self, lease: &Lease) -> Option<&Added> {
        let matching = self.added.iter().filter(|added| added.alone.matches(lease));
        matching.min_by_key(|added| !matches!(added.alone.freed, Freed::Protected(_)))
    }
}

/// A user's system fills in only what the built-in one leaves at its default, or adds a protection.
fn combine(known: &System, added: &System) -> System {
    let freed = match (known.freed, added.freed) {
        (Freed::Protected(_), _) => known.freed,
        (Freed::ByClearing, _) | (_, Freed::Protected(_)) => added.freed,
        _ => known.freed,
    };
    let keeps_duration = known.kind.is_some() || known.duration != DurationRule::Written;
    let identity_of = if known.identity == Form::Host {
        added
    } else {
        known
    };
    System {
        name: added.name,
        signs: Vec::new(),
        kind: known.kind.or(added.kind),
        duration: if keeps_duration {
            known.duration
        } else {
            added.duration
        },
        identity: identity_of.identity,
        identity_prefix: known.identity_prefix.or(added.identity_prefix),
        apps: identity_of.apps,
        pod_namespaces: identity_of.pod_namespaces,
        freed,
        free_holder: known.free_holder.or(added.free_holder),
        takes_fence: known.takes_fence,
        exits_on_loss: known.exits_on_loss.or(added.exits_on_loss),
        some_campaign: known.some_campaign || added.some_campaign,
        leader_is: known.leader_is.or(added.leader_is),
        caution: known.caution.or(added.caution),
        // Timings decide no write, and the user knows their own build best.
        timings: added.timings.clone().or(known.timings.clone()),
    }
}

#[cfg(test)]
pub fn all_built_in() -> &'static [System] {
    &BUILT_IN
}

//! Events about Leases.

use k8s_openapi::api::core::v1::Event;

use crate::model::record::Key;
use crate::model::time::Time;

/// A Kubernetes Event about a Lease: the only history that it has.
#[derive(Clone, Debug)]
pub struct LeaseEvent {
    pub lease: Key,
    pub time: Time,
    /// When the first of `count` alike happened.
    pub first: Time,
    pub count: i64,
    pub reason: String,
    pub message: String,
    /// It records a release or a failover by this plugin.
    pub is_from_plugin: bool,
}

/// What the message of an Event about a Lease says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventMessage<'a> {
    BecameLeader(&'a str),
    StoppedLeading(&'a str),
    /// This plugin's `release`, or a fence that it left behind.
    Released {
        is_fence: bool,
        user: &'a str,
        holder: &'a str,
        reason: Option<&'a str>,
    },
    /// This plugin's `failover`.
    FailedOver {
        /// It says whether the move was seen to succeed.
        verb: &'static str,
        user: &'a str,
        holder: &'a str,
        /// The new leader, the method and the gap, as a part of a sentence.
        details: &'a str,
        reason: Option<&'a str>,
    },
}

impl<'a> EventMessage<'a> {
    pub fn parse(message: &'a str) -> Option<Self> {
        // The plugin's own messages come first, because they end with a reason that the user typed.
        if let Some((action, rest)) = message.split_once(" this Lease from ") {
            let verbs = ["released", "fenced", "failed over", "tried to fail over"];
            let verb = verbs.into_iter().find(|verb| action.ends_with(verb))?;
            let user = action.strip_suffix(verb)?.strip_suffix(' ')?;
            let (text, reason) = split_reason(rest);
            if matches!(verb, "released" | "fenced") {
                return Some(Self::Released {
                    is_fence: verb == "fenced",
                    user,
                    holder: text,
                    reason,
                });
            }
            let (holder, details) = text.split_once(' ').unwrap_or((text, ""));
            return Some(Self::FailedOver {
                verb,
                user,
                holder,
                details,
                reason,
            });
        }
        if let Some(holder) = message.strip_suffix(" stopped leading") {
            return Some(Self::StoppedLeading(holder));
        }
        let holder = message.strip_suffix(" became leader");
        holder
            .or_else(|| message.strip_suffix(" resumed leading"))
            .map(Self::BecameLeader)
    }
}

/// The identity that an Event's message says became leader.
pub fn leader_named(message: &str) -> Option<&str> {
    match EventMessage::parse(message)? {
        EventMessage::BecameLeader(identity) => Some(identity),
        _ => None,
    }
}

fn split_reason(text: &str) -> (&str, Option<&str>) {
    match text.split_once(": ") {
        Some((before, reason)) => (before, Some(reason)),
        None => (text, None),
    }
}

/// `None` for an Event about anything but a Lease.
pub fn lease_event(event: Event) -> Option<LeaseEvent> {
    let about = event.involved_object;
    // Other API groups have a kind named Lease too.
    let group = about.api_version.unwrap_or_default();
    if about.kind.as_deref() != Some("Lease")
        || !(group.is_empty() || group.starts_with("coordination.k8s.io"))
    {
        return None;
    }
    let times = [
        event.last_timestamp.map(|time| time.0),
        event.event_time.map(|time| time.0),
        event.metadata.creation_timestamp.map(|time| time.0),
    ];
    let time = Time::from(times.into_iter().flatten().next()?);
    Some(LeaseEvent {
        lease: Key {
            namespace: about.namespace.unwrap_or_default(),
            name: about.name.unwrap_or_default(),
        },
        time,
        first: event.first_timestamp.map_or(time, |first| first.0.into()),
        count: event.count.unwrap_or(1).into(),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
        is_from_plugin: event.source.and_then(|source| source.component).as_deref()
            == Some("kubectl-lease"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_electors_own_event_names_a_leader() {
        for (message, leader) in [
            ("cart-0_1 became leader", Some("cart-0_1")),
            ("cart-0_1 resumed leading", Some("cart-0_1")),
            ("cart-0_1 stopped leading", None),
            ("ana released this Lease from a: b became leader", None),
        ] {
            assert_eq!(leader_named(message), leader, "{message}");
        }
    }
}

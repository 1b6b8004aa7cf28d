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

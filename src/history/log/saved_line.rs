//! The form in which `--save` keeps a log: one JSON object for each line that said something of a Lease.

use serde_json::json;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::Log;
use crate::history::log::event::LogEvent;
use crate::history::log::record::LogRecord;
use crate::history::log::time::LogTime;

/// The line's fields are not kept, so each object has what was read from them.
pub fn lines(log: &Log) -> String {
    let time = |time: &Option<LogTime>| {
        time.as_ref()
            .map(|it| it.instant().map_or(it.shown.clone(), |at| at.with_micros()))
    };
    let mut text = String::new();
    for (lease, event) in &log.events {
        let line = json!({
            "time": time(&event.time),
            "leaseEvent": <&str>::from(event.kind),
            "leaseNamespace": lease.namespace,
            "leaseName": lease.name,
            "holder": event.holder,
            "eventText": event.message,
        });
        text += &format!("{line}\n");
    }
    for line in log.background.iter().filter(|it| it.lease.is_none()) {
        text += &format!(
            "{}\n",
            json!({"time": time(&line.time), "msg": line.message})
        );
    }
    text
}

pub fn read(record: &LogRecord) -> Option<(LeaseRef, LogEvent)> {
    let text = |key: &str| record.field(&[key]).map(str::to_owned);
    let event = LogEvent {
        kind: record.own_field("leaseEvent")?.parse().ok()?,
        time: record.time.clone(),
        message: text("eventText")?,
        holder: text("holder"),
        trace: None,
    };
    let lease = LeaseRef {
        namespace: text("leaseNamespace"),
        name: text("leaseName"),
    };
    Some((lease, event))
}

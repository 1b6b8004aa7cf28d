//! A watch's events, a line each.

use std::io::{self, Write};

use serde::Serialize;

use crate::lease::time::Time;
use crate::lease::tracker::events::{WatchEvent, WatchEventKind};
use crate::lease::verdict::State;
use crate::render::escape::escape;
use crate::render::json;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    time: Time,
    event: WatchEventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_identity: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_holder_identity: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds_since_renewal: Option<i64>,
    #[serde(skip_serializing_if = "str::is_empty")]
    message: &'a str,
}

pub fn write_json(out: &mut dyn Write, time: Time, event: &WatchEvent) -> io::Result<()> {
    let subject = event.subject.as_ref();
    let line = Line {
        time,
        event: event.kind,
        namespace: subject.map(|judged| judged.lease.key.namespace.as_str()),
        name: subject.map(|judged| judged.lease.key.name.as_str()),
        state: subject.map(|judged| judged.verdict.state),
        holder_identity: subject.and_then(|judged| judged.lease.holder()),
        previous_holder_identity: event.previous_holder.as_deref(),
        seconds_since_renewal: subject.and_then(|judged| judged.verdict.age()),
        message: &event.message,
    };
    json::write_line(out, &line)
}

/// `name_width` lines up the columns of events that are printed at different times.
pub fn write_text(
    out: &mut dyn Write,
    time: Time,
    event: &WatchEvent,
    name_width: usize,
) -> io::Result<()> {
    let about = event.subject.as_ref().map(|judged| {
        format!(
            "{:name_width$}  {:6}  ",
            judged.lease.key.to_string(),
            <&str>::from(judged.verdict.state)
        )
    });
    let line = format!(
        "{time}  {:12}  {}{}",
        <&str>::from(event.kind),
        about.unwrap_or_default(),
        event.message
    );
    writeln!(out, "{}", escape(line.trim_end()))
}

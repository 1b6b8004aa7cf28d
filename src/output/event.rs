//! A watch's events, a line each.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::clue::Clue;
use crate::model::identity;
use crate::model::judged::Judged;
use crate::model::time::{Time, age};
use crate::output::advice;

use crate::model::tracker::events::{EventDetail, WatchEvent, WatchEventKind};
use crate::model::verdict::State;
use crate::output::escape::escape;
use crate::output::json;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventJson<'a> {
    time: Time,
    event: WatchEventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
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

/// They line up the columns of events that are printed at different times.
#[derive(Clone, Copy)]
pub struct Widths {
    pub context: usize,
    pub name: usize,
}

pub fn write_json(
    out: &mut dyn Write,
    time: Time,
    context: Option<&str>,
    event: &WatchEvent,
) -> io::Result<()> {
    let subject = event.subject.as_ref();
    let line = EventJson {
        time,
        event: event.kind,
        context,
        namespace: subject.map(|judged| judged.lease.key.namespace.as_str()),
        name: subject.map(|judged| judged.lease.key.name.as_str()),
        state: subject.map(|judged| judged.verdict.state),
        holder_identity: subject.and_then(|judged| judged.lease.holder()),
        previous_holder_identity: event.previous_holder.as_deref(),
        seconds_since_renewal: subject.and_then(|judged| judged.verdict.age()),
        message: &message(event),
    };
    json::write_line(out, &line)
}

pub fn write_text(
    out: &mut dyn Write,
    time: Time,
    context: Option<&str>,
    event: &WatchEvent,
    widths: Widths,
) -> io::Result<()> {
    let Widths {
        context: context_width,
        name: name_width,
    } = widths;
    let context = context.map(|context| format!("{context:context_width$}  "));
    let about = event.subject.as_ref().map(|judged| {
        format!(
            "{:name_width$}  {:6}  ",
            judged.lease.key.to_string(),
            <&str>::from(judged.verdict.state)
        )
    });
    let line = format!(
        "{time}  {}{:12}  {}{}",
        context.unwrap_or_default(),
        <&str>::from(event.kind),
        about.unwrap_or_default(),
        message(event)
    );
    writeln!(out, "{}", escape(line.trim_end()))
}

/// What an event's kind and its Lease's name and state do not say.
pub fn message(event: &WatchEvent) -> String {
    let Some(judged) = &event.subject else {
        return match &event.detail {
            EventDetail::Failure(cause) => cause.clone(),
            EventDetail::Outage(length) => format!("after {}", age(*length as i64)),
            _ => String::new(),
        };
    };
    let holder = judged.lease.holder().map(shown);
    let previous = event.previous_holder.as_deref().map(shown);
    match (event.kind, &event.detail) {
        (WatchEventKind::Resumed, EventDetail::Renewal { gap, .. }) => {
            format!("renewed after {} of silence", age(*gap as i64))
        }
        (
            WatchEventKind::Delayed,
            EventDetail::Renewal {
                gap,
                usual: Some(usual),
            },
        ) => format!("renewed after {gap:.1}s; usually {usual:.1}s"),
        (_, EventDetail::Renewal { gap, .. }) => format!("after {gap:.1}s"),
        (WatchEventKind::Acquired, _) => acquired(event, judged),
        (WatchEventKind::Released, _) => previous
            .map(|previous| format!("was held by {previous}"))
            .unwrap_or_default(),
        (WatchEventKind::Fenced, _) => format!(
            "a forced release is displacing {}",
            previous.as_deref().unwrap_or("its holder")
        ),
        (WatchEventKind::Deleted, detail) => {
            holder
                .map(|holder| format!("while held by {holder}"))
                .unwrap_or_default()
                + label_caveat(detail)
        }
        (_, detail) => summary(judged) + label_caveat(detail),
    }
}

fn label_caveat(detail: &EventDetail) -> &'static str {
    if *detail == EventDetail::MayBeRelabelled {
        " (or only its labels changed)"
    } else {
        ""
    }
}

fn summary(judged: &Judged) -> String {
    let Some(holder) = judged.lease.holder() else {
        return String::new();
    };
    let mut parts = vec![format!("held by {}", shown(holder))];
    parts.extend(
        judged
            .verdict
            .age()
            .map(|seconds| format!("renewed {} ago", age(seconds))),
    );
    parts.extend(advice::note(judged));
    parts.join(", ")
}

fn acquired(event: &WatchEvent, judged: &Judged) -> String {
    let holder = judged.lease.holder().unwrap_or_default();
    let place = |identity| {
        Clue::in_identity(judged, identity).map_or(identity::short(identity), |clue| clue.name)
    };
    let from = match event.previous_holder.as_deref() {
        None => String::new(),
        Some(previous) if previous == holder => " again".to_owned(),
        // Each start of a process has its own identity, but keeps its Pod's or host's name.
        Some(previous) if place(previous) == place(holder) => {
            ", which restarted and won again".to_owned()
        }
        Some(previous) => format!(" from {}", shown(previous)),
    };
    let when = match event.detail {
        EventDetail::Vacancy(length) => {
            format!(", after {} with nobody renewing it", age(length as i64))
        }
        EventDetail::Unwatched => ", while the watch was disconnected or paused".to_owned(),
        _ => String::new(),
    };
    format!("by {}{from}{when}", shown(holder))
}

fn shown(identity: &str) -> String {
    identity::abridged(identity::short(identity)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{UUID, judged, lease};
    use crate::model::tracker::Tracker;

    #[test]
    fn a_handover_says_who_won_and_whether_that_is_a_restart() {
        let restarted = format!("web-0_{}", UUID.replace('0', "1"));
        let first = format!("web-0_{UUID}");
        for (holders, expected) in [
            (
                vec!["web-1"],
                "by web-1 from web-0, after 5s with nobody renewing it",
            ),
            (
                vec![&restarted],
                "by web-0, which restarted and won again, after 5s with nobody renewing it",
            ),
            (
                vec!["", &first],
                "by web-0 again, after 5s with nobody renewing it",
            ),
            (vec![""], "was held by web-0"),
            (
                vec!["kubectl-lease-fence_1"],
                "a forced release is displacing web-0",
            ),
            (vec![&first], "after 5.0s"),
        ] {
            let mut tracker = Tracker::new(0);
            tracker.list(vec![judged(lease(&first, 15, 0))], 0.0, 0.0);
            let events = holders
                .iter()
                .flat_map(|holder| tracker.change(judged(lease(holder, 15, -5)), 5.0));
            assert_eq!(message(&events.last().unwrap()), expected);
        }
    }
}

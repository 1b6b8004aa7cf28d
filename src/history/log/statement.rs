//! What one record of an elector's or a kubelet's log says, and how much of its Lease it names.

use std::sync::LazyLock;

use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::{LogEvent, LogEventKind};
use crate::history::log::record::LogRecord;
use crate::history::log::wording::{self, FoundPhrase, NAME, Naming};
use crate::history::regex;

/// With line breaks lost, the last message runs on into whatever followed it.
const LONGEST_MESSAGE: usize = 1000;

static FULL_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?-u) ^ :? \x20* ({NAME}) / ({NAME}) (?: $ | [\x00-\x7f--[/0-9A-Za-z_-]] )"
    ))
});
static BARE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^ :? \x20* ([0-9a-z][0-9a-z.-]*[0-9a-z]) (?: \x20* $ | \.\.\. | :\x20 | \x20as\x20 )")
});
static FABRIC8_LOCK: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?:Lease|ConfigMap)Lock: \x20 ({NAME}) \x20-\x20 ({NAME}) \x20 \( ([^)]*) \)"
    ))
});
static URL: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        "/namespaces/({NAME})/(?:leases|configmaps|endpoints)/({NAME})"
    ))
});
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r#"(?: leases\.coordination\.k8s\.io | configmaps | endpoints ) \x20 (?: \\*"({NAME})\\*" | ({NAME})\) | is\x20forbidden )
           (?: .* in \x20 the \x20 namespace \x20 \\*"({NAME})\\*" )?"#
    ))
});

/// How much a line says of which Lease it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Both parts, one of them or neither.
    Lease(LeaseRef),
    /// The line ends inside the name, so this is only the name's beginning.
    Cut { namespace: String, start: String },
    /// A kubelet's or an API server's own Lease, which the line does not name.
    Heartbeat,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub subject: Subject,
    /// `None` if the line only mentions the Lease.
    pub event: Option<LogEvent>,
}

pub fn read(record: &LogRecord) -> Option<Statement> {
    let detail = record.field(&["err", "error", "exception", "stack_trace"]);
    let text = match detail.and_then(|detail| detail.lines().next()) {
        Some(error) => format!("{}: {error}", record.message.trim_end()),
        None => record.message.clone(),
    };
    let found = wording::find_elector_phrase(&text)?;
    Some(Statement {
        subject: subject(record, &found),
        event: found.phrase.kind.map(|kind| event(record, &found, kind)),
    })
}

fn event(record: &LogRecord, found: &FoundPhrase, kind: LogEventKind) -> LogEvent {
    let mut message =
        found.message[..found.message.floor_char_boundary(LONGEST_MESSAGE)].to_owned();
    let kind = match kind {
        LogEventKind::RequestFailed if message.contains("is forbidden") => LogEventKind::Forbidden,
        // A program that logs its Events logs this one at a clean shutdown too.
        LogEventKind::Lost if is_event_echo(record) => LogEventKind::Stopped,
        other => other,
    };
    let holder = match kind {
        LogEventKind::Acquired => own_identity(found),
        LogEventKind::Waiting | LogEventKind::NewLeader => {
            let in_field = record.field(&["holder", "leader"]);
            if let Some(holder) = in_field {
                message = format!("{message}: {holder}");
            }
            in_field.or(found.holder.filter(|holder| *holder != "null"))
        }
        _ => None,
    };
    LogEvent {
        time: record.time.clone(),
        kind,
        holder: holder
            .filter(|holder| !holder.is_empty())
            .map(str::to_owned),
        message,
        trace: None,
    }
}

fn is_event_echo(record: &LogRecord) -> bool {
    record.field(&["reason"]) == Some("LeaderElection")
        || record.message.contains("reason: 'LeaderElection'")
}

/// fabric8 puts it after the lock's name, and Python just before the phrase.
fn own_identity<'a>(found: &FoundPhrase<'a>) -> Option<&'a str> {
    if let Some(lock) = FABRIC8_LOCK.captures(found.after) {
        return lock.get(3).map(|identity| identity.as_str());
    }
    if let Some((_, rest)) = found.message.split_once(" identity=") {
        return rest.split(' ').next();
    }
    let is_python = found.message == "successfully acquired lease";
    let last_word = found.before.trim_end().rsplit([' ', ':']).next();
    last_word.filter(|_| is_python)
}

fn subject(record: &LogRecord, found: &FoundPhrase) -> Subject {
    let naming = found.phrase.naming;
    if is_event_echo(record)
        && let Some(namespace) = record.field(&["object.namespace"])
        && let Some(name) = record.field(&["object.name"])
    {
        return Subject::Lease(LeaseRef::new(namespace, name));
    }
    let in_field = record.field(&["lock", "lease"]);
    if let Some(named) = in_field.and_then(|field| FULL_NAME.captures(field)) {
        return Subject::Lease(LeaseRef::new(&named[1], &named[2]));
    }
    if naming == Naming::InField {
        return Subject::Lease(LeaseRef::default());
    }
    let after = match naming {
        Naming::InPhrase => found.message,
        _ => found.after.trim_end(),
    };
    if let Some(lock) = FABRIC8_LOCK.captures(after) {
        return Subject::Lease(LeaseRef::new(&lock[1], &lock[2]));
    }
    let next = FULL_NAME.captures(after);
    let needs_ending =
        naming == Naming::NextWithColon || (next.is_none() && naming != Naming::InPhrase);
    if let Some(named) = next.or_else(|| URL.captures(after)) {
        // journalctl's pager ends a line that it has cut with `>`.
        let rest = named.get(2).map_or("", |name| &after[name.end()..]);
        if matches!(rest, ">" | ".>") || (needs_ending && matches!(rest, "" | ".")) {
            return Subject::Cut {
                namespace: named[1].to_owned(),
                start: named[2].to_owned(),
            };
        }
        return Subject::Lease(LeaseRef::new(&named[1], &named[2]));
    }
    if let Some(status) = STATUS.captures(after) {
        let part = |index| status.get(index).map(|part| part.as_str().to_owned());
        return Subject::Lease(LeaseRef {
            namespace: part(3),
            name: part(1).or(part(2)),
        });
    }
    match (naming, BARE_NAME.captures(after)) {
        (Naming::Heartbeat, _) => Subject::Heartbeat,
        // After a colon, only Istio's line has a name. The others have an error.
        (Naming::Next, Some(named))
            if !after.starts_with(':') || found.phrase.kind == Some(LogEventKind::Lost) =>
        {
            Subject::Lease(LeaseRef::named(&named[1]))
        }
        _ => Subject::Lease(LeaseRef::default()),
    }
}

//! What one record of an elector's or a kubelet's log says, and how much of its Lease it names.

use std::sync::LazyLock;

use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::{LogEvent, LogEventKind};
use crate::history::log::record::LogRecord;
use crate::history::log::time::LogTime;
use crate::history::log::wording::{self, FoundPhrase, NAME, Naming};
use crate::history::log::{general, logged_event, saved_line};
use crate::history::regex;

/// With line breaks lost, the last message runs on into whatever followed it.
const LONGEST_MESSAGE: usize = 2000;

static FULL_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?-u) ^ :? \x20* ({NAME}) / ({NAME}) (?: $ | [\x00-\x7f--[/0-9A-Za-z_-]] )"
    ))
});
static BARE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^ :? \x20* ((?:[0-9a-z][0-9a-z.-]*)?[0-9a-z]) (?: \x20* $ | \.\.\. | :\x20 | \x20as\x20 )",
    )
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
        r#"(?: [Ll]eases?\.coordination\.k8s\.io | configmaps | endpoints ) \x20 (?: \\*"([^"\\\x20]+)\\*" | ({NAME})\) | is\x20forbidden )
           (?: .* in \x20 the \x20 namespace \x20 \\*"({NAME})\\*" )?"#
    ))
});

/// client-go puts three dots after a name, which may itself end with one.
static NAME_BEFORE_DOTS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^ \x20* ([!-.0-~]+) / ([!-~]+) \.\.\. $"));
static NAME_IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r#"[Ll]ease :? \x20 (?: ["'`\[]? ({NAME}) / ({NAME}) (?: $ | [^/\w-] ) | ["'`\[] ({NAME}) ["'`\]] )"#
    ))
});
/// Go's last words, or a line's own level. PostgreSQL's `FATAL:` ends only a connection.
static FATAL: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^ (?: panic | fatal\x20error ) :\x20 | ^ (?: \[ [^\]]* \] | [^A-Za-z] )* FATAL? [\x20\t\[\]] | problem\x20running\x20manager",
    )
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
    /// It counts only in a log that has no known elector's lines.
    pub is_doubtful: bool,
    /// Neither its wording nor a name shows that it is about a Kubernetes Lease.
    pub is_vague: bool,
}

impl Statement {
    pub fn kind(&self) -> Option<LogEventKind> {
        self.event.as_ref().map(|event| event.kind)
    }
}

/// `described` is the object that the output of `kubectl describe` last named.
pub fn read(record: &LogRecord, described: &LeaseRef) -> Option<Statement> {
    if let Some((lease, event)) =
        saved_line::read(record).or_else(|| logged_event::read(record, described))
    {
        return Some(Statement {
            subject: Subject::Lease(lease),
            event: Some(event),
            is_doubtful: false,
            is_vague: false,
        });
    }
    let text = record.text();
    let statement = match wording::find_elector_phrase(&text) {
        Some(found) => Statement {
            subject: subject(record, &found),
            event: found
                .phrase
                .kind
                .map(|kind| known_event(record, &found, kind)),
            is_doubtful: false,
            is_vague: false,
        },
        None => in_any_wording(record, LogTime::strip_from(&text))?,
    };
    let is_named = matches!(&statement.subject, Subject::Lease(lease) if lease.is_complete());
    (is_named || !general::is_about_another_kind(record, &text)).then_some(statement)
}

fn in_any_wording(record: &LogRecord, text: &str) -> Option<Statement> {
    let Some(reading) = general::read(record, text) else {
        let level = record
            .field(&["klog", "level"])
            .unwrap_or_default()
            .to_lowercase();
        let is_fatal = matches!(level.as_str(), "f" | "fatal" | "panic") || FATAL.is_match(text);
        return is_fatal.then(|| Statement {
            subject: Subject::Lease(LeaseRef::default()),
            event: Some(event(record, LogEventKind::Exited, text, None)),
            is_doubtful: false,
            is_vague: false,
        });
    };
    let in_prose = || {
        let named = NAME_IN_PROSE.captures(text)?;
        Some(match named.get(3) {
            Some(name) => LeaseRef::named(name.as_str()),
            None => LeaseRef::new(&named[1], &named[2]),
        })
    };
    let in_url = || {
        URL.captures(text)
            .map(|named| LeaseRef::new(&named[1], &named[2]))
    };
    let lease = in_url()
        .or_else(|| in_fields(record))
        .or_else(|| in_status(text))
        .or_else(in_prose);
    let identity = record.field(&["identity", "holderIdentity"]);
    let identity = identity.filter(|_| reading.kind == LogEventKind::Acquired);
    Some(Statement {
        is_doubtful: reading.is_doubtful
            && (lease.is_none() || reading.kind == LogEventKind::Acquired),
        is_vague: lease.is_none(),
        subject: Subject::Lease(lease.unwrap_or_default()),
        event: Some(event(record, reading.kind, text, identity)),
    })
}

fn known_event(record: &LogRecord, found: &FoundPhrase, kind: LogEventKind) -> LogEvent {
    let mut message = found.message.to_owned();
    let holder = match kind {
        LogEventKind::Acquired => own_identity(found),
        LogEventKind::Waiting | LogEventKind::NewLeader => {
            let in_field = record.field(&["holder", "leader", "LockOwner"]);
            if let Some(holder) = in_field.filter(|holder| !message.contains(holder)) {
                message = format!("{message}: {holder}");
            }
            in_field.or(found.holder.filter(|holder| *holder != "null"))
        }
        _ => None,
    };
    event(record, kind, &message, holder)
}

fn event(record: &LogRecord, kind: LogEventKind, message: &str, holder: Option<&str>) -> LogEvent {
    let is_forbidden = kind == LogEventKind::RequestFailed && message.contains("is forbidden");
    LogEvent {
        time: record.time.clone(),
        kind: if is_forbidden {
            LogEventKind::Forbidden
        } else {
            kind
        },
        holder: holder
            .filter(|holder| !holder.is_empty())
            .map(str::to_owned),
        message: message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned(),
        trace: None,
    }
}

fn in_fields(record: &LogRecord) -> Option<LeaseRef> {
    let field = record.field(&general::LEASE_KEYS)?;
    if let Some(named) = FULL_NAME.captures(field) {
        return Some(LeaseRef::new(&named[1], &named[2]));
    }
    let namespace = record.field(&["lease_namespace", "leaseNamespace", "lease.namespace"]);
    Some(LeaseRef {
        namespace: namespace
            .or_else(|| record.own_field("namespace"))
            .map(str::to_owned),
        name: Some(BARE_NAME.captures(field)?[1].to_owned()),
    })
}

/// The Lease that an error of the API server names.
fn in_status(text: &str) -> Option<LeaseRef> {
    if let Some(lease) = wording::lease_in_path(text) {
        return Some(lease);
    }
    let status = STATUS.captures(text)?;
    let part = |index| status.get(index).map(|part| part.as_str().to_owned());
    Some(LeaseRef {
        namespace: part(3),
        name: part(1).or(part(2)),
    })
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
    let in_field = in_fields(record);
    if naming == Naming::InField || in_field.as_ref().is_some_and(LeaseRef::is_complete) {
        return Subject::Lease(in_field.unwrap_or_default());
    }
    let after = match naming {
        Naming::InPhrase => found.message,
        _ => found.after.trim_end(),
    };
    if let Some(lock) = FABRIC8_LOCK.captures(after) {
        return Subject::Lease(LeaseRef::new(&lock[1], &lock[2]));
    }
    let next = NAME_BEFORE_DOTS
        .captures(after)
        .or_else(|| FULL_NAME.captures(after));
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
    if let Some(lease) = in_status(after) {
        return Subject::Lease(lease);
    }
    match (naming, BARE_NAME.captures(after)) {
        (Naming::Heartbeat, _) => Subject::Heartbeat,
        // After a colon, only Istio's line has a name. The others have an error.
        (Naming::Next, Some(named))
            if !after.starts_with(':') || found.phrase.kind == Some(LogEventKind::Lost) =>
        {
            Subject::Lease(LeaseRef::named(&named[1]))
        }
        _ => Subject::Lease(in_field.unwrap_or_default()),
    }
}

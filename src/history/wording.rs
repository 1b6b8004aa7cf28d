//! What client-go, and the programs built on it, say about a Lease.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use crate::history::event::{Event, Kind};
use crate::history::record::Record;
use crate::history::{regex, trace};
use crate::lease::record::Key;

/// With line breaks lost, the last message runs on into whatever followed it.
const LONGEST_MESSAGE: usize = 1000;

/// The older wording, and the structured one of client-go 0.35. A row with no kind only names the Lease.
const PHRASES: [(&str, Option<Kind>); 9] = [
    (
        "[Aa]ttempting to acquire leader lease",
        Some(Kind::Campaigning),
    ),
    ("[Ss]uccessfully acquired lease", Some(Kind::Acquired)),
    (
        "[Ee]rror retrieving (?:resource|lease) lock",
        Some(Kind::RequestFailed),
    ),
    (
        "[Ee]rror initially creating (?:leader election record|lease lock)",
        Some(Kind::RequestFailed),
    ),
    (
        "[Ff]ailed to (?:update lock|update lease|update node lease|ensure lease exists)",
        Some(Kind::RequestFailed),
    ),
    ("[Ff]ailed to renew lease", Some(Kind::RenewFailed)),
    (
        "[Ff]ailed to release (?:lock|lease)",
        Some(Kind::ReleaseFailed),
    ),
    (
        "[Ll]eader ?[Ee]lection (?:lock )?lost|[Ll]ost leader(?:ship| election| lease)",
        Some(Kind::Lost),
    ),
    (
        "[Ss]uccessfully renewed lease|[Ff]ailed to acquire lease",
        None,
    ),
];

/// Not `[a-z.]+`: the older wording puts `...` straight after the name.
pub const NAME: &str = r"[0-9A-Za-z_-]+(?:\.[0-9A-Za-z_-]+)*";

static ANY_PHRASE: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let phrases: Vec<_> = PHRASES
        .iter()
        .map(|(phrase, _)| *phrase)
        .chain(trace::PHRASES)
        .collect();
    bytes::Regex::new(&format!("(?-u){}", phrases.join("|"))).expect("the phrases are constants")
});
static EACH_PHRASE: LazyLock<[(Regex, Option<Kind>); PHRASES.len()]> =
    LazyLock::new(|| PHRASES.map(|(phrase, kind)| (regex(&format!("(?-x){phrase}")), kind)));
static LOCK: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"^ \x20* ({NAME}) / ({NAME}) (?: $ | [^/0-9A-Za-z_-] )"
    ))
});
static URL: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        "/namespaces/({NAME})/(?:leases|configmaps|endpoints)/({NAME})"
    ))
});
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r#"leases\.coordination\.k8s\.io \x20 "?({NAME}) (?: .* in \x20 the \x20 namespace \x20 "({NAME})" )?"#
    ))
});

/// How much a line says of which Lease it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Lease(Key),
    Name(String),
    Unnamed,
}

/// Where the first words that may be about a Lease start.
pub fn find(text: &[u8]) -> Option<usize> {
    ANY_PHRASE.find(text).map(|phrase| phrase.start())
}

pub fn read(record: &Record) -> Option<(Subject, Option<Event>)> {
    let text = match record
        .field(&["err", "error"])
        .filter(|error| !error.is_empty())
    {
        Some(error) => format!("{}: {error}", record.message.trim_end()),
        None => record.message.clone(),
    };
    let found = EACH_PHRASE
        .iter()
        .filter_map(|(phrase, kind)| Some((phrase.find(&text)?, *kind)));
    let (phrase, kind) = found.min_by_key(|(phrase, _)| phrase.start())?;
    let message = text[phrase.start()..].trim_end();
    // What follows a program's own last words is free text, where `and/or` is no Lease.
    let after = if kind == Some(Kind::Lost) {
        ""
    } else {
        &text[phrase.end()..]
    };
    let event = kind.map(|kind| Event {
        time: record.time.clone(),
        kind: if kind == Kind::RequestFailed && is_forbidden(message) {
            Kind::Forbidden
        } else {
            kind
        },
        message: message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned(),
        trace: None,
    });
    Some((
        subject(record.field(&["lock", "lease"]).unwrap_or_default(), after),
        event,
    ))
}

fn is_forbidden(message: &str) -> bool {
    message.contains("is forbidden")
}

fn subject(field: &str, after_phrase: &str) -> Subject {
    let named = LOCK
        .captures(field)
        .or_else(|| LOCK.captures(after_phrase))
        .or_else(|| URL.captures(after_phrase));
    if let Some(found) = named {
        return Subject::Lease(Key::new(&found[1], &found[2]));
    }
    // The RBAC error for a create says `leases.coordination.k8s.io is forbidden`, with no name.
    match STATUS
        .captures(after_phrase)
        .filter(|found| &found[1] != "is")
    {
        Some(found) => match found.get(2) {
            Some(namespace) => Subject::Lease(Key::new(namespace.as_str(), &found[1])),
            None => Subject::Name(found[1].to_owned()),
        },
        None => Subject::Unnamed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::record;

    fn meaning(message: &str) -> String {
        let mut meaning = String::new();
        record::parse(
            &format!("I0301 10:00:00.000000 1 a.go:1] {message}"),
            &mut |record| {
                let (subject, event) = read(&record).unwrap();
                let subject = match subject {
                    Subject::Lease(lease) => lease.to_string(),
                    Subject::Name(name) => name,
                    Subject::Unnamed => "?".to_owned(),
                };
                meaning = format!(
                    "{} {subject}",
                    event.map_or("-", |event| <&str>::from(event.kind))
                );
            },
        );
        meaning
    }

    #[test]
    fn both_wordings_give_the_event_and_the_lease() {
        for (message, expected) in [
            (
                "attempting to acquire leader lease  ns/a.b.io...",
                "Campaigning ns/a.b.io",
            ),
            (
                r#""Attempting to acquire leader lease..." lock="ns/a""#,
                "Campaigning ns/a",
            ),
            ("successfully acquired lease ns/a", "Acquired ns/a"),
            (
                r#""Successfully acquired lease" logger="x" lock="ns/a""#,
                "Acquired ns/a",
            ),
            (
                "error retrieving resource lock ns/a: EOF",
                "RequestFailed ns/a",
            ),
            (
                r#""Error retrieving lease lock" err="EOF" lock="ns/a""#,
                "RequestFailed ns/a",
            ),
            (
                r#""Error initially creating lease lock" err="EOF" lock="ns/a""#,
                "RequestFailed ns/a",
            ),
            (
                r#"Failed to update lock optimitically: Put "https://h/namespaces/ns/leases/a?t=1""#,
                "RequestFailed ns/a",
            ),
            (
                r#""Failed to update lease" err="Put \"https://h/namespaces/ns/leases/a\": EOF""#,
                "RequestFailed ns/a",
            ),
            (
                r#"Failed to update lock: on leases.coordination.k8s.io "a": modified"#,
                "RequestFailed a",
            ),
            (
                "Failed to update lock: etcdserver: request timed out",
                "RequestFailed ?",
            ),
            (
                r#"Failed to update lock: leases.coordination.k8s.io "a" is forbidden: no in the namespace "ns""#,
                "Forbidden ns/a",
            ),
            (
                r#"error initially creating leader election record: leases.coordination.k8s.io is forbidden: no"#,
                "Forbidden ?",
            ),
            (
                "failed to renew lease ns/a: timed out waiting for the condition",
                "RenewFailed ns/a",
            ),
            (
                r#""Failed to renew lease" lock="ns/a" err="context deadline exceeded""#,
                "RenewFailed ns/a",
            ),
            (
                "failed to renew lease database/creds/reader",
                "RenewFailed ?",
            ),
            (
                "Failed to release lock: resource name may not be empty",
                "ReleaseFailed ?",
            ),
            (
                r#""Failed to release lease" err="EOF" lock="ns/a""#,
                "ReleaseFailed ns/a",
            ),
            (r#""Leaderelection lost""#, "Lost ?"),
            (r#""leaderelection lost/stopped""#, "Lost ?"),
            (
                r#""problem running manager" err="leader election lost""#,
                "Lost ?",
            ),
            ("successfully renewed lease ns/a", "- ns/a"),
            ("Starting apiserver lease garbage collector", ""),
        ] {
            assert_eq!(meaning(message), expected, "{message}");
        }
    }
}

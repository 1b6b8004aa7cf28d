//! What a line says in a wording that no phrase knows: its error is read, and not its elector.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::history::cause::errors::cause_of;
use crate::history::cause::kind::Cause;
use crate::history::log::event::LogEventKind;
use crate::history::log::record::LogRecord;
use crate::history::log::source::LogSource;
use crate::history::log::wording::{LEADER_WORD, LEASE_WORD, any_of};

pub const LEASE_KEYS: [&str; 7] = [
    "lock",
    "lease",
    "lease_name",
    "leaseName",
    "lease.name",
    "lock_name",
    "lockName",
];

static LEASE: LazyLock<Regex> = LazyLock::new(|| any_of([LEASE_WORD]));
static LEADER: LazyLock<Regex> = LazyLock::new(|| any_of([LEADER_WORD]));
static KUBERNETES: LazyLock<Regex> = LazyLock::new(|| {
    any_of([r"coordination\.k8s\.io|/namespaces/|cannot be fulfilled|is forbidden: "])
});
/// Other systems that use an elector's very phrases.
static OTHER_LEASE: LazyLock<Regex> = LazyLock::new(|| {
    any_of([
        r"(?i)dhcp|dhclient|dnsmasq|requested lease not found|lease.?id\b|lease [0-9a-f]{15,16}\b",
        r"(?i)\braft\b|paxos|quorum|at term \d|committing log|cluster leadership",
    ])
});
/// Other systems that have leases, locks or leaders.
static OTHER_SYSTEM: LazyLock<Regex> = LazyLock::new(|| {
    any_of([
        r"(?i)\b(?:vault|consul|redis|zookeeper|containerd|blob|partition|shard|mutex|table|file)\b",
        r"revok\w* (?:the )?lease|keep.?alive|lessor|etcdserver/",
    ])
});
/// Lines about Leases that no candidate wrote: a server's or a datastore's, and an informer's.
static NO_CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    any_of([
        r"Trace\[|took too long|hrottling|Slow SQL|unary invoker|failed to apply request|abort while handling",
        r"\*v1(?:beta1)?\.Lease|cannot (?:list|watch)",
    ])
});
/// These errors have the words, whatever the request was for.
static DATASTORE_ERROR: LazyLock<Regex> = LazyLock::new(|| any_of(["etcdserver: [a-z ]+"]));
static ELECTION_VERB: LazyLock<Regex> = LazyLock::new(|| {
    any_of([r"(?i)renew|acquir|\belect|campaign|becom|\breleas|updat|heartbeat|claim"])
});
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    any_of([
        r"(?i)fail|error|\berr\b|warn|exception|unable|could ?n.t|can.?not|denied|timed out|exceeded|refused|forbidden",
        "unauthorized|unavailable|reset by|EOF|x509|been modified|too many|no such host|not found|is invalid|lost",
    ])
});
/// Without an error, a failure to acquire is only a standby's wait.
static FAILED_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    any_of([
        r"(?i)(?:failed|unable|could not|cannot|error) (?:\w+ ){0,3}(?:renew|updat|creat|retriev|releas|claim)\w* (?:\w+ ){0,2}(?:lease|leader)",
        "(?:renewal|renew|update) failed",
    ])
});
static LOST: LazyLock<Regex> = LazyLock::new(|| {
    any_of([
        r"(?i)(?:lease|leadership|lock) (?:was |has been |is )?(?:lost|revoked)|\blost (?:\w+ )?(?:lease|leadership|leader lock)",
        r"stepp(?:ing|ed) down|abdicat|(?:no longer|stopped being) (?:the |a )?lead|demoted self",
    ])
});
static ACQUIRED: LazyLock<Regex> = LazyLock::new(|| {
    any_of([
        r"(?i)(?:elected(?: as)?|became|am now|is now|started being) (?:the |a )?leader\b|started leading",
        r"(?:acquired|gained) (?:the )?(?:leader )?(?:lease|leadership)|(?:lease|leadership) acquired",
    ])
});
static DENIAL: LazyLock<Regex> =
    LazyLock::new(|| any_of([r"(?i)\b(?:not|never|another|other|new|until|if)\b"]));
static RELEASE: LazyLock<Regex> =
    LazyLock::new(|| any_of([r"(?i)\breleas(?:e|ing) (?:\w+ ){0,2}(?:lease|lock|leadership)"]));

pub struct Reading {
    pub kind: LogEventKind,
    /// It counts only in a log that has no known elector's lines, which would have said the same.
    pub is_doubtful: bool,
}

pub fn tells_of_failure(text: &str) -> bool {
    FAILURE.is_match(text.as_bytes())
}

/// Whether the line is about a DHCP lease, an etcd lease or a Raft leader.
pub fn is_about_another_kind(record: &LogRecord, text: &str) -> bool {
    mentions(&OTHER_LEASE, record, text)
}

fn mentions(system: &Regex, record: &LogRecord, text: &str) -> bool {
    let unit = match &record.source {
        Some(LogSource::Unit { unit, .. }) => Some(unit.as_str()),
        _ => None,
    };
    let writers = [unit, record.field(&["logger"]), record.field(&["caller"])];
    let mut texts = writers.into_iter().flatten().chain([text]);
    !KUBERNETES.is_match(text.as_bytes()) && texts.any(|text| system.is_match(text.as_bytes()))
}

/// `text` is the record's message with its error.
pub fn read(record: &LogRecord, text: &str) -> Option<Reading> {
    let own_words = DATASTORE_ERROR.replace_all(text.as_bytes(), b"");
    let has = |words: &Regex| words.is_match(&own_words);
    let logger = record.field(&["logger", "caller", "category", "target"]);
    let is_about_lease = has(&LEASE)
        || record.field(&LEASE_KEYS[1..5]).is_some()
        || logger.is_some_and(|logger| LEASE.is_match(logger.as_bytes()));
    if !(is_about_lease || has(&LEADER))
        || has(&NO_CANDIDATE)
        || mentions(&OTHER_SYSTEM, record, text)
    {
        return None;
    }
    let is_on_topic = is_about_lease || has(&ELECTION_VERB) || has(&KUBERNETES);
    let has_error = has(&FAILURE) && cause_of(text) != Cause::OtherError;
    let (kind, is_doubtful) = if has(&LOST) {
        (LogEventKind::Lost, false)
    } else if (is_on_topic && has_error) || has(&FAILED_REQUEST) {
        let kind = if has(&RELEASE) {
            LogEventKind::ReleaseFailed
        } else {
            LogEventKind::RequestFailed
        };
        (kind, !(has_error && is_about_lease))
    } else if has(&ACQUIRED) && !has(&FAILURE) && !has(&DENIAL) {
        (LogEventKind::Acquired, true)
    } else {
        return None;
    };
    Some(Reading { kind, is_doubtful })
}

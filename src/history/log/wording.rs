//! The phrases that are looked for in a log, and the search for them.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use crate::history::lease_ref::LeaseRef;
use crate::history::log::event::LogEventKind::{
    self, Acquired, Campaigning, Lost, NewLeader, ReleaseFailed, Released, RenewFailed,
    RequestFailed, Stopped, Waiting,
};
use crate::history::regex;

/// Not `[a-z.]+`: client-go's older wording puts `...` straight after the name.
pub const NAME: &str = r"[0-9A-Za-z_-]+(?:\.[0-9A-Za-z_-]+)*";

/// Where a phrase's line names its Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// Straight after the phrase, perhaps with no namespace.
    Next,
    /// The same, and a colon always follows the name, so a name without one was cut.
    NextWithColon,
    /// In the error that follows, if anywhere.
    InError,
    /// In the phrase itself, which is a part of an error.
    InPhrase,
    /// In the error that follows, for a kubelet's or an API server's heartbeat.
    Heartbeat,
    /// Only in a field. What follows is free text, where `and/or` is no Lease.
    InField,
}

pub struct Phrase {
    /// A group named `holder` is the holder's identity.
    pattern: &'static str,
    /// `None` for a line that only shows which Lease the program is busy with.
    pub kind: Option<LogEventKind>,
    pub naming: Naming,
}

const fn event(pattern: &'static str, kind: LogEventKind, naming: Naming) -> Phrase {
    Phrase {
        pattern,
        kind: Some(kind),
        naming,
    }
}

const fn mention(pattern: &'static str) -> Phrase {
    Phrase {
        pattern,
        kind: None,
        naming: Naming::Next,
    }
}

/// The phrase that starts first in a line wins, and of those that start together, the first here.
#[rustfmt::skip]
const PHRASES: &[Phrase] = &[
    // The kubelet and the API server. The first row comes before client-go's, which begins alike.
    event("[Ff]ailed to update lease using latest lease", RequestFailed, Naming::Heartbeat),
    event("[Ff]ailed to (?:update node lease|ensure (?:node )?lease exists)", RequestFailed, Naming::Heartbeat),
    event("failed [0-9]+ attempts to update (?:node )?lease", RequestFailed, Naming::Heartbeat),
    // client-go, in its older wording and the structured one of 0.35. Other electors share much of it.
    event("[Aa]ttempting to acquire leader lease", Campaigning, Naming::Next),
    event("[Ss]uccessfully [Aa]cquired (?:leader )?lease", Acquired, Naming::Next),
    event("error retrieving resource lock", RequestFailed, Naming::NextWithColon),
    event("[Ee]rror retrieving (?:resource|lease) lock", RequestFailed, Naming::Next),
    event("[Ee]rror initially creating (?:leader election record|lease lock)", RequestFailed, Naming::InError),
    event("[Ff]ailed to (?:update lock|update lease|create lock)", RequestFailed, Naming::InError),
    event("[Ff]ailed to renew lease", RenewFailed, Naming::Next),
    event("[Ff]ailed to release (?:the )?(?:lock|lease)", ReleaseFailed, Naming::InError),
    event(r"(?:[Ll]ock|[Ll]ease) is held (?:by )?(?:(?<holder>[!-~]+) )?and has not yet expired", Waiting, Naming::Next),
    mention("[Ss]uccessfully renewed lease|[Ff]ailed to acquire lease|Attempting to renew leader lease"),
    // client-go's recovery without a restart.
    event("Attempting to recover leader lease", Campaigning, Naming::InField),
    event("Successfully recovered lease", Acquired, Naming::InField),
    event("(?:Giving up on recovering|Stopped attempting to recover) leader lease", Stopped, Naming::InField),
    event("Lease lock (?:changed holder|was deleted)", Waiting, Naming::InField),
    mention("Failed attempt to recover lease"),
    // Leader-for-life, whose lock is a ConfigMap that a Pod owns.
    event("Trying to become the leader", Campaigning, Naming::InField),
    event("Found existing lock with my name|Became the leader", Acquired, Naming::InField),
    event(r"Found existing lock|Not the leader\. Waiting", Waiting, Naming::InField),
    // Coordinated election.
    event("[Ll]ease lock not found", Waiting, Naming::InError),
    event("(?:lock|Lease) has expired", Waiting, Naming::Next),
    event("(?:lock|Lease) is marked as 'end of term'", Waiting, Naming::Next),
    // Programs built on client-go: Istio, the CSI sidecars, kube-scheduler and controller-runtime.
    event("leader election lock lost", Lost, Naming::Next),
    event("[Ll]eader ?[Ee]lection (?:lock )?lost|[Ll]ost leader(?:ship| election| lease)", Lost, Naming::InField),
    event("[Ss]topped leading", Lost, Naming::InField),
    event("[Nn]ew leader detected(?:, current leader: (?<holder>[!-~]+))?", NewLeader, Naming::InField),
    // fabric8.
    event("Exception occurred while (?:acquiring|renewing) lock", RequestFailed, Naming::InError),
    event("Exception occurred while releasing lock", ReleaseFailed, Naming::InError),
    event("Renew deadline reached after [0-9]+ seconds while renewing lock", RenewFailed, Naming::Next),
    event("Leader changed from [!-~]+ to (?<holder>[!-~]+)", NewLeader, Naming::InField),
    // The Java client.
    event("Start leader election with lock", Campaigning, Naming::Next),
    event("LeaderElection lock is currently held by (?<holder>[!-~]+)", NewLeader, Naming::InField),
    // Python. It says "has successfully acquired" at every renewal.
    mention("has successfully (?:acquired|updated) lease"),
    event("is a follower", Campaigning, Naming::InField),
    event("lease held by (?<holder>[!-~]+) and has not expired", Waiting, Naming::InField),
    event("Leader has switched to (?<holder>[!-~]+)", NewLeader, Naming::InField),
    event("(?:after connection broken by|Max retries exceeded with url:)[ -~]*/leases/", RequestFailed, Naming::InPhrase),
    // kube-leader-election, kube-lease-manager and kubert.
    event("successfully released lease", Released, Naming::Next),
    event("lease lock state has been changed[ -~]*is_leader=true", Acquired, Naming::InField),
    event("lease lock state has been changed[ -~]*is_leader=false", Lost, Naming::InField),
    event("lease is actually locked by other identity(?:[ -~]*holder=(?<holder>[!-~]+))?", Waiting, Naming::InField),
    mention("sync lease state [ -~]*lease="),
    // The API server's denial, whoever logs it.
    event(r#"leases\.coordination\.k8s\.io (?:[!-~]+ )?is forbidden: User [!-~]+ cannot (?:get|create|update|patch)"#, RequestFailed, Naming::InPhrase),
];

/// In the order of `BackgroundKind`.
pub const BACKGROUND_PHRASES: [&str; 5] = [
    "database space exceeded|etcdserver: no space|alarm:NOSPACE|database or disk is full",
    "slow fdatasync|wal: sync duration of|leader is overloaded likely from slow disk",
    "Slow SQL|database is locked",
    "took too long(?:[,\"]| \\(|$)|etcdserver: (?:request timed out|leader changed|no leader|too many requests)|retrying of unary invoker failed",
    "(?:client|server)-side throttling|Throttling request took",
];

/// What the API server says of a slow request, and the marks that `kubectl cluster-info dump` puts around a log.
const OTHER_PHRASES: [&str; 4] = [
    r"/leases/[^\r\n]*?total time: ",
    "[Pp]ost-timeout activity",
    "Txn call |Call (?:validating|mutating) webhook",
    "==== (?:START|END) logs for container",
];

/// A word for a Lease or for leadership, unless it is a part of a name or a path.
pub const LEASE_WORD: &str = concat!(
    r"(?:^|[^A-Za-z0-9/.-])(?:[Ll]eases?|[Ll]eadership|[Ll]eader[-_ ]?(?:[Ee]lect[a-z]*|lock))(?:$|[^a-z0-9/-])",
    "|[a-z.]Lease(?:$|[^a-z])|LeaderElect|/leases/",
);
/// These are also words of many other systems.
pub const LEADER_WORD: &str = r"(?:^|[^A-Za-z0-9/.-])(?:[Ll]eader|leading|lock)(?:$|[^a-z0-9/-])";
/// The line that a program stops with, an event of a saved watch, and a message that journald gives as bytes.
const OTHER_SIGNS: [&str; 3] = [
    "panic: |[Ff]atal|FATA|problem running manager",
    r#"event\\*"+: *\\*"+[A-Z]"#,
    r#""MESSAGE" ?: ?\["#,
];

/// Every phrase has one of these in it. They are searched for several times as fast as the phrases, as long as they
/// are few and their first four bytes are rare in logs, which is why some begin inside a word.
#[rustfmt::skip]
const KEYWORDS: [&str; 28] = [
    "ease", "eader", "eading", " lock", "ock has", "ock is", "follower", "ut activity", "Txn call", "g webhook",
    "fdatasync", "wal: sync", "w SQL", "k too long", "cdserver: ", "y invoker", "NOSPACE", "disk is", "base space", "hrottling",
    "==== ", "panic: ", "atal", "FATA", "g manager", "vent\"", r"vent\\", "SAGE\"",
];

static ANY_KEYWORD: LazyLock<bytes::Regex> = LazyLock::new(|| any_of(KEYWORDS));
static ANY_PHRASE: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let elector_phrases = PHRASES.iter().map(|phrase| phrase.pattern);
    any_of(
        elector_phrases
            .chain(BACKGROUND_PHRASES)
            .chain(OTHER_PHRASES),
    )
});
static ANY_TOPIC: LazyLock<bytes::Regex> = LazyLock::new(|| any_of([LEASE_WORD, LEADER_WORD]));
static ANY_SIGN: LazyLock<bytes::Regex> = LazyLock::new(|| any_of(OTHER_SIGNS));
static LEASE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"/registry/leases/({NAME})/({NAME}) | /namespaces/({NAME})/leases/({NAME})"
    ))
});
/// Each is compiled when a line first needs it.
static EACH_PHRASE: LazyLock<Vec<std::sync::OnceLock<Regex>>> =
    LazyLock::new(|| PHRASES.iter().map(|_| Default::default()).collect());
static WHICH_PHRASES: LazyLock<bytes::RegexSet> = LazyLock::new(|| {
    let patterns = PHRASES
        .iter()
        .map(|phrase| format!("(?-u){}", phrase.pattern));
    bytes::RegexSet::new(patterns).expect("the phrases are constants")
});

pub fn any_of(patterns: impl IntoIterator<Item = &'static str>) -> bytes::Regex {
    let patterns: Vec<&str> = patterns.into_iter().collect();
    let pattern = patterns.join("|").replace("?<holder>", "?:");
    bytes::Regex::new(&format!("(?-u){pattern}")).expect("the patterns are constants")
}

/// Where the first word is that a phrase may have.
pub fn find_keyword(text: &[u8]) -> Option<usize> {
    ANY_KEYWORD.find(text).map(|keyword| keyword.start())
}

/// Whether `line` starts as klog's fatal lines do, or as the names in the output of `kubectl describe`.
pub fn has_telling_start(line: &[u8]) -> bool {
    matches!(
        line.trim_ascii_start(),
        [b'F', b'0' | b'1', ..] | [b'N', b'a', b'm', b'e', b':' | b's', ..]
    )
}

/// Whether `text` is worth parsing.
pub fn may_matter(text: &[u8]) -> bool {
    let has_words = || {
        [&ANY_TOPIC, &ANY_PHRASE, &ANY_SIGN]
            .iter()
            .any(|words| words.is_match(text))
    };
    has_telling_start(text) || (ANY_KEYWORD.is_match(text) && has_words())
}

/// Where the first word for a lease, a lock or a leader starts.
pub fn find_topic(text: &str) -> Option<usize> {
    ANY_TOPIC.find(text.as_bytes()).map(|word| word.start())
}

/// Where the first phrase of any kind starts.
pub fn find(text: &[u8]) -> Option<usize> {
    ANY_PHRASE.find(text).map(|phrase| phrase.start())
}

/// The Lease that a URL or a key of etcd names.
pub fn lease_in_path(text: &str) -> Option<LeaseRef> {
    let found = LEASE_PATH.captures(text)?;
    let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
    Some(LeaseRef::new(parts.next()?, parts.next()?))
}

pub struct FoundPhrase<'a> {
    pub phrase: &'static Phrase,
    pub before: &'a str,
    /// The phrase and all that follows it.
    pub message: &'a str,
    pub after: &'a str,
    pub holder: Option<&'a str>,
}

/// The first of an elector's or a kubelet's phrases in `text`.
pub fn find_elector_phrase(text: &str) -> Option<FoundPhrase<'_>> {
    let matching = WHICH_PHRASES.matches(text.as_bytes());
    let found = matching.iter().filter_map(|index| {
        let phrase = &PHRASES[index];
        let pattern = EACH_PHRASE[index].get_or_init(|| regex(&format!("(?-x){}", phrase.pattern)));
        let groups = pattern.captures(text)?;
        let whole = groups.get(0)?;
        Some(FoundPhrase {
            phrase,
            before: &text[..whole.start()],
            message: text[whole.start()..].trim_end(),
            after: &text[whole.end()..],
            holder: groups.name("holder").map(|holder| holder.as_str()),
        })
    });
    found.min_by_key(|found| found.before.len())
}

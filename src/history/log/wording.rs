//! The phrases that are looked for in a log, and the search for them.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use crate::history::log::event::LogEventKind::{
    self, Acquired, Campaigning, Lost, NewLeader, ReleaseFailed, Released, RenewFailed,
    RequestFailed, Waiting,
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
    event("Unexpected error on acquiring or renewing the lease", RequestFailed, Naming::InError),
    event("LeaderElection lock is currently held by (?<holder>[!-~]+)", NewLeader, Naming::InField),
    // Python. It says "has successfully acquired" at every renewal.
    mention("has successfully (?:acquired|updated) lease"),
    event("is a follower", Campaigning, Naming::InField),
    event("lease held by (?<holder>[!-~]+) and has not expired", Waiting, Naming::InField),
    event("Leader has switched to (?<holder>[!-~]+)", NewLeader, Naming::InField),
    event("(?:after connection broken by|Max retries exceeded with url:)[ -~]*/leases/", RequestFailed, Naming::InPhrase),
    // kube-leader-election, kube-lease-manager and kubert.
    event("(?:could not (?:get|create)|failed to (?:acquire|renew)) the Lease (?:from|in) Kubernetes", RequestFailed, Naming::InError),
    event("successfully released lease", Released, Naming::Next),
    event("lease lock state has been changed[ -~]*is_leader=true", Acquired, Naming::InField),
    event("lease lock state has been changed[ -~]*is_leader=false", Lost, Naming::InField),
    event("lease is actually locked by other identity(?:[ -~]*holder=(?<holder>[!-~]+))?", Waiting, Naming::InField),
    event("LeaseManager watcher error|Error claiming lease", RequestFailed, Naming::InError),
    mention("sync lease state [ -~]*lease="),
    // Node's kubernetes-leader-election, in its own spelling.
    event("error trying to become leader|error while renweing lease|failed to create lease", RequestFailed, Naming::InError),
    // The API server's denial, whoever logs it.
    event(r#"leases\.coordination\.k8s\.io (?:[!-~]+ )?is forbidden: User [!-~]+ cannot (?:get|create|update|patch)"#, RequestFailed, Naming::InPhrase),
];

/// A slow disk, kine's database, etcd, and a throttled client, in the order of `BackgroundKind`.
pub const BACKGROUND_PHRASES: [&str; 4] = [
    "slow fdatasync|wal: sync duration of|leader is overloaded likely from slow disk|database space exceeded",
    "Slow SQL|database is locked",
    "took too long(?:[,\"]| \\(|$)|etcdserver: (?:request timed out|leader changed|no leader|too many requests)|retrying of unary invoker failed",
    "client-side throttling",
];

/// What the API server says of a slow request, and the marks that `kubectl cluster-info dump` puts around a log.
const OTHER_PHRASES: [&str; 4] = [
    r"/leases/[^\r\n]*?total time: ",
    "[Pp]ost-timeout activity",
    "Txn call |Call (?:validating|mutating) webhook",
    "==== (?:START|END) logs for container",
];

/// Every phrase has one of these in it. They are searched for several times as fast as the phrases, as long as they
/// are few and their first four bytes are rare in logs, which is why some begin inside a word.
const KEYWORDS: [&str; 19] = [
    "ease",
    "eader",
    "eading",
    " lock",
    "ock has",
    "ock is",
    "follower",
    "ut activity",
    "Txn call",
    "g webhook",
    "fdatasync",
    "wal: sync",
    "w SQL",
    "k too long",
    "cdserver: ",
    "y invoker",
    "base space",
    "hrottling",
    "==== ",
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
/// Each is compiled when a line first needs it.
static EACH_PHRASE: LazyLock<Vec<std::sync::OnceLock<Regex>>> =
    LazyLock::new(|| PHRASES.iter().map(|_| Default::default()).collect());
static WHICH_PHRASES: LazyLock<bytes::RegexSet> = LazyLock::new(|| {
    let patterns = PHRASES
        .iter()
        .map(|phrase| format!("(?-u){}", phrase.pattern));
    bytes::RegexSet::new(patterns).expect("the phrases are constants")
});

fn any_of(patterns: impl IntoIterator<Item = &'static str>) -> bytes::Regex {
    let patterns: Vec<&str> = patterns.into_iter().collect();
    let pattern = patterns.join("|").replace("?<holder>", "?:");
    bytes::Regex::new(&format!("(?-u){pattern}")).expect("the patterns are constants")
}

/// Where the first word is that a phrase may have.
pub fn find_keyword(text: &[u8]) -> Option<usize> {
    ANY_KEYWORD.find(text).map(|keyword| keyword.start())
}

/// Where the first phrase of any kind starts.
pub fn find(text: &[u8]) -> Option<usize> {
    ANY_PHRASE.find(text).map(|phrase| phrase.start())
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

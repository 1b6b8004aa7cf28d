//! Lines that are not about one Lease but can explain its trouble: a slow datastore, and a throttled client.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex::Regex;

use crate::history::lease_ref::LeaseRef;
use crate::history::log::record::LogRecord;
use crate::history::log::time::LogTime;
use crate::history::log::wording::{BACKGROUND_PHRASES, lease_in_path};
use crate::history::regex;

/// etcd warns from 100 ms on, and a healthy cluster does so all day. No elector gives up that soon.
const SHORTEST_DELAY: SignedDuration = SignedDuration::from_secs(1);
/// These lines may quote a whole SQL statement or request.
const LONGEST_QUOTE: usize = 200;

static EACH_PHRASE: LazyLock<[Regex; 5]> =
    LazyLock::new(|| BACKGROUND_PHRASES.map(|phrase| regex(&format!("(?-x){phrase}"))));
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?: too\x20long\x20\( | total\x20time:\x20 | duration\x20of\x20 | Waited\x20for\x20 | request\x20took\x20 ) ([0-9][0-9.a-zµ]*)",
    )
});
/// etcd's client logs every error, and most are routine, such as "required revision has been compacted".
static OUTAGE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"DeadlineExceeded | Unavailable | deadline\x20exceeded | timed\x20out | leader | too\x20many | connection",
    )
});

/// The datastore's kinds are ordered from cause to symptom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BackgroundKind {
    /// It is out of space, and refuses every write.
    Full,
    SlowDisk,
    /// kine's SQL database was slow or locked.
    SlowSql,
    /// etcd was slow or had no leader, by its own log or its client's.
    SlowEtcd,
    Throttling,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackgroundLine {
    pub time: Option<LogTime>,
    pub kind: BackgroundKind,
    pub message: String,
    pub took: Option<SignedDuration>,
    /// The Lease of the delayed request, if it was for one.
    pub lease: Option<LeaseRef>,
}

impl BackgroundLine {
    /// Lowest for the line that best shows the cause.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.kind, std::cmp::Reverse(self.took))
    }

    pub fn is_from_datastore(&self) -> bool {
        self.kind != BackgroundKind::Throttling
    }
}

pub fn read(record: &LogRecord) -> Option<BackgroundLine> {
    use BackgroundKind::{Full, SlowDisk, SlowEtcd, SlowSql, Throttling};

    let mut message = record.message.trim().to_owned();
    let detail = record.field(&["error", "err", "reason"]);
    if let Some(detail) = detail.filter(|detail| !message.contains(detail)) {
        message = format!("{message}: {detail}");
    }
    let position = EACH_PHRASE
        .iter()
        .position(|phrase| phrase.is_match(&message))?;
    let kind = [Full, SlowDisk, SlowSql, SlowEtcd, Throttling][position];
    if message.contains("unary invoker") && !OUTAGE.is_match(&message) && kind != Full {
        return None;
    }
    // A refusal takes no time.
    let field = record.field(&["took", "duration", "delay", "exceeded-duration"]);
    let field = field.filter(|_| kind != Full);
    let in_message = DURATION.captures(&message).map(|found| found[1].to_owned());
    let took = field
        .or(in_message.as_deref())
        .and_then(|text| text.parse::<SignedDuration>().ok());
    if took.is_some_and(|took| took < SHORTEST_DELAY) {
        return None;
    }
    let request = record.field(&["request", "URL"]).unwrap_or(&message);
    let lease = lease_in_path(request);
    // etcd's older logger puts the time and the level before a bar.
    if let Some((_, text)) = message.split_once(" | ") {
        message = text.to_owned();
    }
    message.truncate(message.floor_char_boundary(LONGEST_QUOTE));
    if let Some(took) = field {
        message = format!("{message} ({took})");
    }
    Some(BackgroundLine {
        time: record.time.clone(),
        kind,
        message,
        took,
        lease,
    })
}

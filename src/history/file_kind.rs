//! Tells the kinds of file that have a history apart.

use std::sync::LazyLock;

use regex::bytes::RegexSet;

/// Endings of files in a folder or an archive that are never logs.
const OTHER_ENDINGS: [&str; 12] = [
    ".yaml", ".yml", ".html", ".md", ".png", ".jpg", ".pdf", ".db", ".pprof", ".journal", ".sh",
    ".crt",
];

/// A field of an audit entry, a watch's event, and a watch's state.
static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new([
        r#"(?:auditID|requestURI|protoPayload)\\*" *:|(?:^|[",;\t])(?:RequestUri[",;\t\r\n]|protoPayload\.methodName)"#,
        r#""event" *: *"(?:Listed|Created|Deleted|Acquired|Released|Fenced|Stale|Resumed|Delayed|Renewed|Disconnected|Reconnected)""#,
        r#""state" *: *"(?:Held|Stale|Free|Fenced|Locked|Unknown)""#,
    ])
    .expect("the patterns are constants")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Audit,
    /// The output of `watch -o json` or `metrics --listen`.
    Watch,
    Log,
}

impl FileKind {
    /// From the file's first bytes.
    pub fn of(start: &[u8]) -> Self {
        let signs = SIGNS.matches(start);
        if signs.matched(0) {
            Self::Audit
        } else if signs.matched(1) && signs.matched(2) {
            Self::Watch
        } else {
            Self::Log
        }
    }
}

/// For a file that the user did not name, but that is in a folder or an archive.
pub fn may_be_log(path: &str) -> bool {
    !OTHER_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

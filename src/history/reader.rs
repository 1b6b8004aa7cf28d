//! The one reader of logs, audit logs and saved watches. It accounts for each entry that may be about a Lease.

use std::fmt;
use std::io::{self, Read};

use crate::history::audit::reader::AuditReader;
use crate::history::leaders::from_watch::WatchReader;
use crate::history::leaders::sighting::Sightings;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::record::{self, LogRecord, Record};
use crate::history::log::source::LogSource;
use crate::history::log::time::BadTime;
use crate::history::log::{Log, LogFile, continuation, wording};
use crate::history::split::{self, Entry, Sink};

/// Endings of files in a folder or an archive that are never logs.
const OTHER_ENDINGS: [&str; 12] = [
    ".yaml", ".yml", ".html", ".md", ".png", ".jpg", ".pdf", ".db", ".pprof", ".journal", ".sh",
    ".crt",
];
const LONGEST_EXAMPLE: usize = 100;

/// For a file that the user did not name, but that is in a folder or an archive.
pub fn may_be_log(path: &str) -> bool {
    !OTHER_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

pub struct Reader<'a> {
    logs: Vec<Log>,
    audit: AuditReader<'a>,
    watched: Sightings,
}

/// What became of one file's entries about Leases.
#[derive(Debug, Default)]
pub struct Account {
    pub log_entries: usize,
    /// Those of an audit log or a saved watch.
    pub other_entries: usize,
    pub unread: usize,
    /// The first time that could mean two things, or else the first entry that could not be read.
    pub example: Option<Unread>,
}

#[derive(Debug)]
pub enum Unread {
    Damaged(String),
    UnknownField(String),
    Time(BadTime),
}

impl<'a> Reader<'a> {
    /// An audit log has every Lease of its cluster, so only the `wanted` ones are kept of it.
    pub fn new(wanted: &'a dyn Fn(&LeaseRef) -> bool) -> Self {
        Self {
            logs: Vec::new(),
            audit: AuditReader::new(wanted),
            watched: Sightings::default(),
        }
    }

    /// `source` is for the lines that name none. After a failure, all that could be read is kept.
    pub fn read(
        &mut self,
        source: &LogSource,
        input: &mut dyn Read,
        progress: &mut dyn FnMut(u64),
    ) -> io::Result<Account> {
        let mut file = FileReader {
            log: LogFile::new(source),
            watch: WatchReader::new(&mut self.watched),
            audit: &mut self.audit,
            open: None,
            is_about_lease: false,
            account: Account::default(),
        };
        let result = split::read(input, progress, &mut file);
        file.close_record();
        file.audit.end_file();
        file.watch.finish();
        self.logs.extend(file.log.finish());
        result?;
        let account = file.account;
        match &account.example {
            Some(example) if example.is_ambiguous() || account.entries() == 0 => {
                Err(io::Error::other(example.to_string()))
            }
            _ => Ok(account),
        }
    }

    /// The logs, and what the audit logs and saved watches show.
    pub fn finish(mut self) -> (Vec<Log>, Sightings) {
        self.audit.finish(&mut self.watched);
        (self.logs, self.watched)
    }
}

impl Account {
    pub fn entries(&self) -> usize {
        self.log_entries + self.other_entries
    }

    fn add_unread(&mut self, unread: Unread) {
        self.unread += 1;
        let is_better = |known: &Unread| unread.is_ambiguous() && !known.is_ambiguous();
        if self.example.as_ref().is_none_or(is_better) {
            self.example = Some(unread);
        }
    }
}

impl Unread {
    fn is_ambiguous(&self) -> bool {
        matches!(self, Self::Time(BadTime::TwoDates(_) | BadTime::Zone(_)))
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADVICE: &str = "export the times as ISO 8601 in UTC, such as 2026-01-31T12:00:00Z";
        let (what, text, problem) = match self {
            Self::Damaged(text) => {
                let start = &text[..text.floor_char_boundary(LONGEST_EXAMPLE)];
                return write!(f, "an entry is damaged: {start}");
            }
            Self::UnknownField(text) => {
                let start = &text[..text.floor_char_boundary(LONGEST_EXAMPLE)];
                return write!(
                    f,
                    "an entry has several lines in fields that are not known, so export the lines as text: {start}"
                );
            }
            Self::Time(BadTime::TwoDates(text)) => {
                ("date", text, "may have its day or its month first")
            }
            Self::Time(BadTime::Zone(text)) => {
                ("time zone", text, "could mean several offsets from UTC")
            }
            Self::Time(BadTime::Unreadable(text)) => ("time", text, "has no known form"),
        };
        let text = &text[..text.floor_char_boundary(LONGEST_EXAMPLE)];
        write!(f, "the {what} in \"{text}\" {problem}; {ADVICE}")
    }
}

struct FileReader<'a, 'wanted> {
    log: LogFile,
    watch: WatchReader<'a>,
    audit: &'a mut AuditReader<'wanted>,
    /// A record of a failure whose error may continue on the next lines.
    open: Option<continuation::OpenRecord>,
    /// Whether the last entry may have been.
    is_about_lease: bool,
    account: Account,
}

impl Sink for FileReader<'_, '_> {
    fn wants_next(&self) -> bool {
        self.open.is_some()
    }

    fn takes_unparsed(&mut self, line: &[u8]) -> bool {
        let is_taken = self.audit.takes_unparsed(line);
        self.account.other_entries += usize::from(is_taken);
        is_taken
    }

    fn add(&mut self, entry: Entry) -> bool {
        self.is_about_lease = false;
        match entry {
            Entry::Object(object) => record::parse_entry(object, &mut |it| self.add_record(it)),
            Entry::Line { text, .. } if LogFile::is_heading(text) => {
                self.close_record();
                self.log.add_heading(text);
            }
            Entry::Line { text, previous } => record::parse(text, &mut |mut record| {
                if let Record::Log(record) = &mut record {
                    continuation::take_time(record, text, previous);
                }
                self.add_record(record);
            }),
        }
        self.is_about_lease
    }
}

impl FileReader<'_, '_> {
    fn add_record(&mut self, record: Record) {
        self.is_about_lease |= match &record {
            Record::Log(record) => wording::may_matter(record.message.as_bytes()),
            _ => true,
        };
        match record {
            Record::Log(record) => {
                if self.open.as_mut().is_some_and(|open| open.takes(&record)) {
                    return;
                }
                self.close_record();
                if continuation::may_continue(&record) {
                    self.open = Some(continuation::OpenRecord::new(record));
                } else {
                    self.add_log_record(record);
                }
            }
            Record::Audit(entry) => match self.audit.add(&entry) {
                Ok(()) => self.account.other_entries += 1,
                Err(time) => self.account.add_unread(Unread::Time(time)),
            },
            Record::Watch(line) => {
                self.account.other_entries += 1;
                self.watch.add(line);
            }
            Record::Damaged(text) => self.account.add_unread(Unread::Damaged(text)),
            Record::Unknown(text) => self.account.add_unread(Unread::UnknownField(text)),
        }
    }

    fn close_record(&mut self) {
        if let Some(open) = self.open.take() {
            self.add_log_record(open.record);
        }
    }

    fn add_log_record(&mut self, mut record: LogRecord) {
        let has_date = record.time.as_ref().is_some_and(|time| time.has_date());
        let bad_time = record.bad_time.take().filter(|_| !has_date);
        match (self.log.add(record), bad_time) {
            (true, Some(time)) => self.account.add_unread(Unread::Time(time)),
            (true, None) => self.account.log_entries += 1,
            (false, _) => {}
        }
    }
}

#[cfg(test)]
pub mod tests;

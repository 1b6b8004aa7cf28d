//! Reads the files that `history` and `timeline` are given, in one pass.

use std::io;
use std::path::PathBuf;

use crate::dump::reader::{DumpReader, is_dump, is_dump_path};
use crate::dump::sections::has_logs_inside;
use crate::error::{Error, Result};
use crate::history::leaders::sighting::Sightings;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::Log;
use crate::history::log::source::LogSource;
use crate::history::reader::{Account, Reader, may_be_log};
use crate::input::files::{Entry, read_files};

pub struct Files {
    pub logs: Vec<Log>,
    /// What audit logs and saved watches show.
    pub sightings: Sightings,
    pub problems: Vec<Error>,
    /// Each file of which there is more to say than its events.
    pub notes: Vec<(String, Note)>,
}

pub enum Note {
    /// The user named it. A failed `kubectl logs > FILE` leaves such a file.
    Empty,
    /// It is in a folder or an archive.
    NotText,
    Read(Account),
}

/// Saved objects go to `dump`, if there is one. Of an audit log, only the `wanted` Leases are kept.
///
/// `progress` is told a file's name, and how many of its bytes are read.
pub fn read(
    paths: &[PathBuf],
    wanted: &dyn Fn(&LeaseRef) -> bool,
    mut dump: Option<&mut DumpReader>,
    progress: &dyn Fn(&str, u64),
) -> Result<Files> {
    let mut reader = Reader::new(wanted);
    let mut notes = Vec::new();
    let has_dump = dump.is_some();
    let is_wanted = |path: &str| may_be_log(path) || (has_dump && is_dump_path(path));
    let problems = read_files(paths, &is_wanted, &mut |entry| {
        let name = entry.name;
        progress(name, 0);
        // A file that the user named is judged by its content alone.
        let is_no_log = entry.inner_path.is_some() && !may_be_log(name);
        let note = match dump.as_deref_mut() {
            _ if entry.is_named_and_empty() => Some(Note::Empty),
            Some(dump) if has_logs_inside(entry.start) || is_dump(&entry) || is_no_log => {
                return dump.add_with_logs(entry, &mut |log, text| {
                    reader.read(&log.into(), text, &mut drop).map(drop)
                });
            }
            None if entry.inner_path.is_some() && is_dump(&entry) => None,
            _ => read_log(&mut reader, entry, &mut |bytes| progress(name, bytes))?,
        };
        notes.extend(note.map(|note| (name.to_owned(), note)));
        Ok(())
    })?;
    let (logs, sightings) = reader.finish();
    Ok(Files {
        logs,
        sightings,
        problems,
        notes,
    })
}

fn read_log(
    reader: &mut Reader,
    entry: Entry,
    progress: &mut dyn FnMut(u64),
) -> io::Result<Option<Note>> {
    let starts_as_text = entry.starts_as_text();
    let account = reader.read(&LogSource::of_file(entry.name), entry.text, progress)?;
    // A log may begin with the rubbish that a crash leaves.
    if starts_as_text || account.entries() > 0 {
        let has_news = account.unread > 0 || account.other_entries > 0;
        Ok(has_news.then_some(Note::Read(account)))
    } else if entry.inner_path.is_some() {
        Ok(Some(Note::NotText))
    } else {
        Err(io::Error::other(
            "it is not text in UTF-8, or in UTF-16 with a byte-order mark",
        ))
    }
}

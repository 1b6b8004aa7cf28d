//! The one reader of what users name: files, standard input, folders and archives. Nothing is unpacked to disk.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use zip::ZipArchive;

use crate::error::{Error, Result};
use crate::input::gzip::Gzip;
use crate::input::limits::{Budget, Limits};
use crate::input::text::decoded;
use crate::input::{is_dash, name};

/// How much of a file is looked at to tell its format. A tar archive needs 262 bytes.
const START_BYTES: u64 = 4096;
const ARCHIVE_ENDINGS: [&str; 4] = [".tar", ".tar.gz", ".tgz", ".zip"];

/// The first bytes of formats that are not read, what each is, and the command that prints its text.
const OTHER_FORMATS: [(&[u8], &str, &str); 4] = [
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "zstd -dc"),
    (b"\xfd7zXZ\0", "compressed with xz", "xz -dc"),
    (b"BZh", "compressed with bzip2", "bzip2 -dc"),
    (b"LPKSHHRH", "a binary systemd journal", "journalctl --file"),
];

/// One file, decompressed, as UTF-8.
pub struct Entry<'a> {
    /// For messages: `standard input`, `dump.json` or `bundle.tar.gz/cluster-resources/nodes.json`.
    pub name: &'a str,
    /// Its path in a folder or an archive, with `/` and without `.gz`. `None` if the user named the file itself.
    pub inner_path: Option<&'a str>,
    /// The first 4 KiB of `text`.
    pub start: &'a [u8],
    pub text: &'a mut dyn Read,
}

impl Entry<'_> {
    /// Whether little of its start is control characters, or bytes that are not UTF-8.
    pub fn starts_as_text(&self) -> bool {
        let is_stray = |it: &char| {
            *it == char::REPLACEMENT_CHARACTER || (it.is_control() && !it.is_whitespace())
        };
        let strays = String::from_utf8_lossy(self.start)
            .chars()
            .filter(is_stray)
            .count();
        strays * 4 <= self.start.len()
    }

    /// A failed `kubectl logs > FILE` leaves such a file. In a bundle they are common, and mean nothing.
    pub fn is_named_and_empty(&self) -> bool {
        self.inner_path.is_none() && self.start.is_empty()
    }
}

/// Calls `visit` with each file in `paths`. Of those in a folder or an archive, `wanted` picks by the inner path.
///
/// A file that cannot be read, or that `visit` fails on, hides no other: the result has an error for each.
/// Passing a limit is the only failure of the whole.
pub fn read_files(
    paths: &[PathBuf],
    wanted: &dyn Fn(&str) -> bool,
    visit: &mut dyn FnMut(Entry) -> io::Result<()>,
) -> Result<Vec<Error>> {
    read_within(Limits::default(), paths, wanted, visit)
}

fn read_within(
    limits: Limits,
    paths: &[PathBuf],
    wanted: &dyn Fn(&str) -> bool,
    visit: &mut dyn FnMut(Entry) -> io::Result<()>,
) -> Result<Vec<Error>> {
    let budget = Budget::new(limits);
    let mut walk = Walk {
        wanted,
        visit,
        budget: &budget,
        problems: Vec::new(),
    };
    for path in paths {
        let place = Place {
            name: name(path),
            inner_path: None,
            depth: 0,
        };
        let result = if is_dash(path) {
            walk.stream(&place, &mut io::stdin().lock())
        } else if path.is_dir() {
            walk.folder(&place, path)
        } else {
            walk.file(&place, path)
        };
        if let Some(passed) = budget.passed() {
            return Err(unreadable(&place.name, passed)
                .hint("unpack it, and name only the part that you need"));
        }
        walk.note(&place, result);
    }
    Ok(walk.problems)
}

pub fn unreadable(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot read {name}: {cause}"))
}

#[derive(Clone)]
struct Place {
    name: String,
    inner_path: Option<String>,
    /// How many layers of compression and archives are around it.
    depth: usize,
}

impl Place {
    fn child(&self, relative: &str) -> Self {
        let relative = relative.replace('\\', "/");
        let relative = relative.trim_start_matches("./");
        let inner_path = match &self.inner_path {
            Some(parent) => format!("{parent}/{relative}"),
            None => relative.to_owned(),
        };
        Self {
            name: format!("{}/{relative}", self.name.trim_end_matches(['/', '\\'])),
            inner_path: Some(inner_path),
            depth: self.depth,
        }
    }

    fn plain_path(&self) -> Option<&str> {
        let path = self.inner_path.as_deref()?;
        Some(path.strip_suffix(".gz").unwrap_or(path))
    }
}

struct Walk<'a> {
    wanted: &'a dyn Fn(&str) -> bool,
    visit: &'a mut dyn FnMut(Entry) -> io::Result<()>,
    budget: &'a Budget,
    problems: Vec<Error>,
}

impl Walk<'_> {
    fn note(&mut self, place: &Place, result: io::Result<()>) {
        if let Err(cause) = result {
            self.problems.push(unreadable(&place.name, cause));
        }
    }

    fn wants(&self, place: &Place) -> bool {
        let name = place.name.to_ascii_lowercase();
        // macOS stores each file's attributes beside it, as `._NAME`.
        if name
            .rsplit('/')
            .next()
            .is_some_and(|file| file.starts_with("._"))
        {
            return false;
        }
        ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending))
            || place.plain_path().is_none_or(self.wanted)
    }

    fn folder(&mut self, place: &Place, root: &Path) -> io::Result<()> {
        let real_root = root.canonicalize()?;
        let child = |root: &Path, path: &Path| {
            let relative = path.strip_prefix(root).ok()?;
            Some(place.child(&relative.to_string_lossy()))
        };
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
            self.budget.count_entries(1)?;
            let entry = match entry {
                Ok(entry) => entry,
                // A link back to a folder that is being read hides nothing.
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(root);
                    let found = child(root, path).unwrap_or_else(|| place.clone());
                    if path.is_dir() || path.extension().is_none() || self.wants(&found) {
                        let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                        self.note(&found, Err(cause));
                    }
                    continue;
                }
            };
            let Some(found) = child(root, entry.path()) else {
                continue;
            };
            if !entry.file_type().is_file() || !self.wants(&found) {
                continue;
            }
            // troubleshoot.sh links each log into a second folder. It is read once, under its own name.
            if entry.path_is_symlink()
                && let Ok(target) = entry.path().canonicalize()
                && child(&real_root, &target).is_some_and(|target| self.wants(&target))
            {
                continue;
            }
            let result = self.file(&found, entry.path());
            self.note(&found, result);
        }
        Ok(())
    }

    fn file(&mut self, place: &Place, path: &Path) -> io::Result<()> {
        let mut file = File::open(path)?;
        let start = read_start(&mut file)?;
        // A pipe cannot be rewound, so a zip archive in one goes the way of any stream.
        if is_zip(&start) && file.rewind().is_ok() {
            return self.zip(place, BufReader::new(file));
        }
        self.stream(place, &mut start.chain(file))
    }

    fn stream(&mut self, place: &Place, bytes: &mut dyn Read) -> io::Result<()> {
        let start = read_start(bytes)?;
        let mut bytes = start.as_slice().chain(bytes);
        if start.starts_with(b"\x1f\x8b") {
            let inside = self.deeper(place)?;
            let mut expanded = self.budget.counted(Gzip::new(bytes));
            return self.stream(&inside, &mut expanded);
        }
        if is_zip(&start) {
            let archive = self.budget.hold_in_memory(bytes)?;
            return self.zip(place, Cursor::new(archive));
        }
        if start
            .get(257..)
            .is_some_and(|magic| magic.starts_with(b"ustar\0") || magic.starts_with(b"ustar  \0"))
        {
            return self.tar(place, &mut bytes);
        }
        if let Some((_, format, command)) = OTHER_FORMATS
            .iter()
            .find(|(magic, ..)| start.starts_with(magic))
        {
            return Err(io::Error::other(format!(
                "it is {format}; pipe its text in with `{command}`"
            )));
        }
        let mut text = decoded(bytes);
        let start = read_start(&mut text)?;
        (self.visit)(Entry {
            name: &place.name,
            inner_path: place.plain_path(),
            start: &start,
            text: &mut start.as_slice().chain(text),
        })
    }

    fn tar(&mut self, place: &Place, bytes: &mut dyn Read) -> io::Result<()> {
        let inside = self.deeper(place)?;
        let damaged =
            |cause| io::Error::other(format!("the archive is damaged or cut short: {cause}"));
        let mut archive = tar::Archive::new(bytes);
        for entry in archive.entries()? {
            let mut entry = entry.map_err(damaged)?;
            self.budget.count_entries(1)?;
            if place.depth > 0 {
                self.budget.expect_bytes(entry.size())?;
            }
            let found = inside.child(&String::from_utf8_lossy(&entry.path_bytes()));
            if !self.wants(&found) {
                continue;
            }
            let kind = entry.header().entry_type();
            if kind.is_file() {
                let result = self.stream(&found, &mut entry);
                self.note(&found, result);
            } else if let (true, Some(target)) = (kind.is_hard_link(), entry.link_name_bytes()) {
                // The text came earlier in the stream, under the other name.
                let target = String::from_utf8_lossy(&target);
                if !self.wants(&inside.child(&target)) {
                    let cause = format!(
                        "it is a hard link to {target}; unpack the archive, and name the folder"
                    );
                    self.note(&found, Err(io::Error::other(cause)));
                }
            }
        }
        // gzip's checksum comes after the archive's end.
        io::copy(archive.into_inner(), &mut io::sink()).map_err(damaged)?;
        Ok(())
    }

    fn zip(&mut self, place: &Place, bytes: impl Read + Seek) -> io::Result<()> {
        let inside = self.deeper(place)?;
        let mut archive = ZipArchive::new(bytes)?;
        self.budget.count_entries(archive.len() as u64)?;
        let declared = archive.decompressed_size().unwrap_or_default();
        self.budget
            .expect_bytes(declared.try_into().unwrap_or(u64::MAX))?;
        for index in 0..archive.len() {
            let listed = archive.by_index_data(index)?;
            let found = inside.child(&listed.name()?);
            if !listed.is_file() || !self.wants(&found) {
                continue;
            }
            let result = match archive.by_index(index) {
                Ok(entry) => self.stream(&found, &mut self.budget.counted(entry)),
                Err(cause) => Err(cause.into()),
            };
            self.note(&found, result);
        }
        Ok(())
    }

    fn deeper(&self, place: &Place) -> io::Result<Place> {
        let depth = place.depth + 1;
        self.budget.allow_depth(depth)?;
        Ok(Place {
            depth,
            ..place.clone()
        })
    }
}

fn read_start(bytes: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    bytes.take(START_BYTES).read_to_end(&mut start)?;
    Ok(start)
}

fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04")
}

#[cfg(test)]
mod tests;

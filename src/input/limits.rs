//! How much one run reads, so that a small archive cannot keep it busy for ever.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Read};

#[derive(Clone, Copy)]
pub struct Limits {
    /// What compressed input may expand to, in all.
    pub expanded_bytes: u64,
    /// Files and folders, in all.
    pub entries: u64,
    /// Layers of compression and archives. A `.tar.gz` has two.
    pub depth: usize,
    /// A zip archive has its index at its end, so one in a pipe or in another archive is held in memory.
    pub piped_zip_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            expanded_bytes: 8 << 30,
            entries: 500_000,
            depth: 6,
            piped_zip_bytes: 256 << 20,
        }
    }
}

/// The limit that the input went past.
#[derive(Clone, Copy, Debug)]
pub enum Passed {
    ExpandedBytes(u64),
    Entries(u64),
    Depth(usize),
    PipedZipBytes(u64),
}

impl fmt::Display for Passed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ExpandedBytes(limit) => {
                write!(f, "it expands past the limit of {} GiB", limit >> 30)
            }
            Self::Entries(limit) => write!(f, "it has more than the limit of {limit} files"),
            Self::Depth(limit) => write!(
                f,
                "it has more than the limit of {limit} layers of archives"
            ),
            Self::PipedZipBytes(limit) => write!(
                f,
                "a zip archive in a pipe or in another archive is over the limit of {} MiB",
                limit >> 20
            ),
        }
    }
}

/// What a run has used of its limits. Once one is passed, every later call fails too.
pub struct Budget {
    limits: Limits,
    expanded_bytes: Cell<u64>,
    entries: Cell<u64>,
    passed: Cell<Option<Passed>>,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            expanded_bytes: Cell::new(0),
            entries: Cell::new(0),
            passed: Cell::new(None),
        }
    }

    pub fn passed(&self) -> Option<Passed> {
        self.passed.get()
    }

    pub fn count_entries(&self, count: u64) -> io::Result<()> {
        self.entries.set(self.entries.get().saturating_add(count));
        let limit = self.limits.entries;
        self.check(self.entries.get() <= limit, Passed::Entries(limit))
    }

    /// Refuses a size that an archive declares, before any of it is expanded.
    pub fn expect_bytes(&self, count: u64) -> io::Result<()> {
        let total = self.expanded_bytes.get().saturating_add(count);
        let limit = self.limits.expanded_bytes;
        self.check(total <= limit, Passed::ExpandedBytes(limit))
    }

    pub fn allow_depth(&self, depth: usize) -> io::Result<()> {
        self.check(depth <= self.limits.depth, Passed::Depth(self.limits.depth))
    }

    pub fn hold_in_memory(&self, zip: impl Read) -> io::Result<Vec<u8>> {
        let limit = self.limits.piped_zip_bytes;
        let mut bytes = Vec::new();
        zip.take(limit + 1).read_to_end(&mut bytes)?;
        self.check(bytes.len() as u64 <= limit, Passed::PipedZipBytes(limit))?;
        Ok(bytes)
    }

    /// Counts what a decompressor gives, since an archive may declare less than it holds.
    pub fn counted<R: Read>(&self, expanded: R) -> Counted<'_, R> {
        Counted {
            expanded,
            budget: self,
        }
    }

    fn check(&self, is_within: bool, limit: Passed) -> io::Result<()> {
        if !is_within && self.passed().is_none() {
            self.passed.set(Some(limit));
        }
        match self.passed() {
            Some(passed) => Err(io::Error::other(passed.to_string())),
            None => Ok(()),
        }
    }
}

pub struct Counted<'a, R> {
    expanded: R,
    budget: &'a Budget,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.expanded.read(buffer)?;
        self.budget.expect_bytes(count as u64)?;
        let used = &self.budget.expanded_bytes;
        used.set(used.get() + count as u64);
        Ok(count)
    }
}

//! The part of a stream that is in memory: the entry that is being read, and a little on each side of it.

use std::io::{self, Read};

use memchr::{memchr2, memmem, memrchr2};

/// The limit for one line, row or entry of a JSON list.
pub const LARGEST_ENTRY: usize = 16 << 20;
pub const BLOCK: usize = 256 << 10;
/// What is kept of the text before the present entry.
const LOOK_BACK: usize = 512;
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

pub struct Window<'a> {
    input: &'a mut dyn Read,
    progress: &'a mut dyn FnMut(u64),
    bytes: Vec<u8>,
    /// Where the present entry starts, how far it has been read, and how much of `bytes` is in use.
    start: usize,
    cursor: usize,
    filled: usize,
    /// How much of the stream came before `bytes`.
    dropped: u64,
    /// How the stream ended. What came before a failure, as in a compressed file that is cut short, is still read.
    pub end: Option<io::Result<()>>,
}

impl<'a> Window<'a> {
    pub fn new(input: &'a mut dyn Read, progress: &'a mut dyn FnMut(u64)) -> Self {
        Self {
            input,
            progress,
            bytes: vec![0; BLOCK],
            start: 0,
            cursor: 0,
            filled: 0,
            dropped: 0,
            end: None,
        }
    }

    /// What is in memory and has not been read.
    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.cursor..self.filled]
    }

    /// The same, with at least `length` bytes unless the stream ends sooner.
    pub fn ahead(&mut self, length: usize) -> &[u8] {
        while self.rest().len() < length && self.read_more() {}
        self.rest()
    }

    /// The length of the next line, or `None` if that is over `limit`.
    pub fn line_length(&mut self, limit: usize) -> Option<usize> {
        let mut searched = 0;
        while searched <= limit {
            if let Some(length) = memchr2(b'\n', b'\r', &self.rest()[searched..]) {
                return Some(searched + length);
            }
            searched = self.rest().len();
            if !self.read_more() {
                return Some(self.rest().len());
            }
        }
        None
    }

    pub fn position(&self) -> u64 {
        self.dropped + self.cursor as u64
    }

    /// What has been read of the present entry.
    pub fn entry(&self) -> &[u8] {
        &self.bytes[self.start..self.cursor]
    }

    pub fn previous_line(&self) -> &[u8] {
        let before = self.bytes[self.start.saturating_sub(LOOK_BACK)..self.start].trim_ascii_end();
        &before[memrchr2(b'\n', b'\r', before).map_or(0, |line_break| line_break + 1)..]
    }

    /// Reads `length` more bytes, and starts the next entry there.
    pub fn advance(&mut self, length: usize) {
        self.cursor += length;
        self.start = self.cursor;
    }

    pub fn rewind(&mut self) {
        self.cursor = self.start;
    }

    /// `false` at the end of the stream.
    fn read_more(&mut self) -> bool {
        if self.end.is_none() && self.filled - self.start > LARGEST_ENTRY {
            (self.cursor, self.filled) = (self.start, self.start);
            self.end = Some(Err(io::Error::other(format!(
                "the line or entry at byte {} is over the limit of {} MiB",
                self.position(),
                LARGEST_ENTRY >> 20
            ))));
        }
        if self.end.is_some() {
            return false;
        }
        if self.filled == self.bytes.len() {
            self.make_room();
        }
        match self.input.read(&mut self.bytes[self.filled..]) {
            Ok(0) => self.end = Some(Ok(())),
            Ok(count) => self.add(count),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => self.end = Some(Err(cause)),
        }
        self.end.is_none()
    }

    fn make_room(&mut self) {
        let done = self.start.saturating_sub(LOOK_BACK);
        self.bytes.copy_within(done.., 0);
        self.start -= done;
        self.cursor -= done;
        self.filled -= done;
        self.dropped += done as u64;
        self.bytes.resize(self.filled + BLOCK, 0);
        (self.progress)(self.dropped);
    }

    /// Text copied from a web page has no-break spaces, which would hide a phrase from the search.
    fn add(&mut self, count: usize) {
        let from = self.filled.saturating_sub(1).max(self.cursor);
        self.filled += count;
        let new = &self.bytes[from..self.filled];
        let (mut plain, mut copied) = (Vec::new(), 0);
        for space in memmem::find_iter(new, NO_BREAK_SPACE) {
            plain.extend(&new[copied..space]);
            plain.push(b' ');
            copied = space + NO_BREAK_SPACE.len();
        }
        if copied > 0 {
            plain.extend(&new[copied..]);
            self.filled = from + plain.len();
            self.bytes[from..self.filled].copy_from_slice(&plain);
        }
    }

    /// Reads one byte, as serde_json does.
    pub fn next_byte(&mut self) -> Option<u8> {
        let byte = *self.ahead(2).first()?;
        self.cursor += 1;
        Some(byte)
    }
}

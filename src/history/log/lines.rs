//! Finds the few lines worth parsing in a stream of any size, a block at a time.

use std::borrow::Cow;
use std::io::{self, Read};

use memchr::{memchr2, memchr3, memmem, memrchr2};

use crate::history::blocks;
use crate::history::log::{record, wording, wrapping};

/// More than a container runtime writes as one line.
const LONGEST_RECORD: usize = 32 * 1024;

/// Calls `found` with each line that may be about a Lease, and `progress` with the bytes read so far.
pub fn scan(
    input: impl Read,
    progress: impl FnMut(u64),
    mut found: impl FnMut(&str),
) -> io::Result<()> {
    blocks::read(input, progress, whole_records, |block| {
        search(block, &mut found)
    })
}

/// The length of the part of an endless line that the next read cannot add to.
fn whole_records(block: &[u8]) -> usize {
    let tail = block.len() - LONGEST_RECORD;
    tail + record::last_start(&block[tail..]).unwrap_or(0)
}

fn search(block: &[u8], found: &mut impl FnMut(&str)) {
    let block = with_plain_spaces(block);
    let mut text = &block[..];
    while let Some(at) = wording::find_keyword(text) {
        let start = memrchr2(b'\n', b'\r', &text[..at]).map_or(0, |line_break| line_break + 1);
        text = &text[start..];
        let line = take_line(&mut text);
        let mut ahead = text;
        let following = std::iter::from_fn(|| (!ahead.is_empty()).then(|| take_line(&mut ahead)));
        let (line, pieces) = wrapping::rejoin(&line, following);
        for _ in 0..pieces {
            take_line(&mut text);
        }
        if wording::find(line.as_bytes()).is_some() {
            found(&line);
        }
    }
}

/// Takes the first line off `text`, with its line ending.
fn take_line<'a>(text: &mut &'a [u8]) -> Cow<'a, str> {
    let end = memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let (line, rest) = text.split_at(end);
    *text = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or(rest);
    match str::from_utf8(line) {
        Ok(clean) if memchr3(0x1b, 0, 0xef, line).is_none() => clean.into(),
        _ => without_strays(&String::from_utf8_lossy(line)).into(),
    }
}

/// Text copied from a web page has no-break spaces, which would hide a phrase from the search.
fn with_plain_spaces(block: &[u8]) -> Cow<'_, [u8]> {
    match memmem::find(block, "\u{a0}".as_bytes()) {
        Some(_) => String::from_utf8_lossy(block)
            .replace('\u{a0}', " ")
            .into_bytes()
            .into(),
        None => block.into(),
    }
}

/// Colours come from a terminal, and NULs from a file that was truncated while it was written.
fn without_strays(line: &str) -> String {
    console::strip_ansi_codes(line).replace(['\0', '\u{feff}', '\u{fffd}'], "")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::blocks::BLOCK;

    fn lines(input: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        scan(input, drop, |line| lines.push(line.to_owned())).unwrap();
        lines
    }

    #[test]
    fn only_lines_about_leases_are_kept_and_without_strays() {
        let input = b"ready\r\n\0\0\x1b[31mleader election lost\x1b[0m\xff\r\nreleased\rleaderelection lost";
        assert_eq!(
            lines(input),
            ["leader election lost", "leaderelection lost"]
        );
    }

    #[test]
    fn a_line_across_two_blocks_stays_whole() {
        let line = "E0301 10:00:00.000000 1 main.go:1] leader election lost";
        for before in (0..line.len()).step_by(7) {
            assert_eq!(
                lines(format!("{}\n{line}\n", "x".repeat(BLOCK - before)).as_bytes()),
                [line]
            );
        }
    }

    #[test]
    fn an_endless_line_is_cut_between_records() {
        let record = "E0301 10:00:00.000000 1 main.go:1] leader election lost ";
        let pieces = lines(record.repeat(10_000).as_bytes());
        assert!(
            pieces
                .iter()
                .all(|piece| piece.len() <= BLOCK && piece.len() % record.len() == 0)
        );
        assert_eq!(pieces.concat(), record.repeat(10_000));
    }
}

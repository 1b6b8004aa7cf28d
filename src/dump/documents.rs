//! Tells which format a saved file has, and hands it to that format's reader.

use std::io::{self, Read};

use crate::dump::list::{Sink, TABLE};
use crate::dump::objects::ReadProblem;
use crate::dump::{json, paste, yaml};

/// A file up to this size may have been pasted, and is searched for prompts and fences.
const LARGEST_PASTE: u64 = 1 << 20;
const COLOURS: &str = "it has a terminal's colour codes; save it again without colours";
const DESCRIPTION: &str = "it is the output of kubectl describe, which is for people to read";

/// Fails only if the text cannot be read. What is wrong with its content goes to `sink`.
pub fn read(text: &mut dyn Read, sink: &mut Sink) -> io::Result<()> {
    let mut start = Vec::new();
    text.take(LARGEST_PASTE).read_to_end(&mut start)?;
    if start.len() as u64 == LARGEST_PASTE {
        let (lines, rest) = paste::skip_notices(&start);
        let start = String::from_utf8_lossy(rest);
        if start.trim_start().starts_with('\x1b') || start.contains("\x1b[0m") {
            sink(Err(ReadProblem::with_leases(COLOURS)));
            return Ok(());
        }
        return read_format(&start, &mut rest.chain(text), lines + 1, sink);
    }
    let Ok(whole) = str::from_utf8(&start) else {
        let may_hide_leases = String::from_utf8_lossy(&start).contains("holderIdentity");
        sink(Err(ReadProblem {
            cause: "it is not UTF-8 text".to_owned(),
            may_hide_leases,
        }));
        return Ok(());
    };
    let whole = paste::plain(whole);
    for output in paste::outputs(&whole) {
        read_format(
            output.text,
            &mut output.text.as_bytes(),
            output.first_line,
            sink,
        )?;
    }
    Ok(())
}

/// `start` is the beginning of `text`, or all of it.
fn read_format(
    start: &str,
    text: &mut dyn Read,
    first_line: usize,
    sink: &mut Sink,
) -> io::Result<()> {
    let start = start.trim_start();
    if start.starts_with("NAME ") || start.starts_with("NAMESPACE ") {
        let may_hide_leases = start
            .lines()
            .next()
            .is_some_and(|header| header.contains("HOLDER"));
        sink(Err(ReadProblem {
            cause: TABLE.to_owned(),
            may_hide_leases,
        }));
    } else if start.starts_with("Name: ") && start.contains("\nLabels: ") {
        let may_hide_leases = start.contains("Holder Identity:");
        sink(Err(ReadProblem {
            cause: DESCRIPTION.to_owned(),
            may_hide_leases,
        }));
    } else if start.starts_with(['{', '[']) {
        let has_leases = start.contains("holderIdentity");
        // Blank lines stand in for what came before, so that an error has the line's number in the file.
        let mut text = io::repeat(b'\n').take(first_line as u64 - 1).chain(text);
        json::read(&mut text, &mut |found| {
            sink(found.map_err(|problem| ReadProblem {
                may_hide_leases: problem.may_hide_leases || has_leases,
                ..problem
            }))
        })?;
    } else {
        yaml::read(text, first_line, sink)?;
    }
    Ok(())
}

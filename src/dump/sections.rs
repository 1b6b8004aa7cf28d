//! Splits what `kubectl cluster-info dump` prints: lists of objects, with each container's log between two marker lines.

use std::io::{self, BufRead, BufReader, Read};

use memchr::memmem;

use crate::input::pod_log::PodLog;

const START: &str = "==== START logs for container ";
const END: &[u8] = b"==== END logs for container ";
/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 1 << 20;

type Visit<'a> = dyn FnMut(Option<&PodLog>, &mut dyn Read) -> io::Result<()> + 'a;

/// That command begins with its Nodes, and prints one field a line. In YAML a list's kind comes last,
/// but its items have no `apiVersion`, unlike those of `kubectl get`.
pub fn has_logs_inside(start: &[u8]) -> bool {
    let mut lines = start.split(|byte| *byte == b'\n').take(3);
    lines.any(|line| {
        matches!(
            line.trim_ascii(),
            br#""kind": "NodeList","# | b"- metadata:"
        )
    })
}

/// Calls `visit` with each log, and with the text between logs, which belongs to no Pod.
pub fn split(text: &mut dyn Read, visit: &mut Visit) -> io::Result<()> {
    let mut section = Section {
        text: BufReader::new(text),
        line: io::Cursor::default(),
        end: None,
    };
    let mut log = None;
    loop {
        visit(log.as_ref(), &mut section)?;
        io::copy(&mut section, &mut io::sink())?;
        log = match section.end.take() {
            Some(Boundary::StartOfLog(next)) => Some(next),
            Some(Boundary::EndOfLog) => None,
            Some(Boundary::EndOfFile) | None => return log.map_or(Ok(()), cut_short),
        };
    }
}

fn cut_short(log: PodLog) -> io::Result<()> {
    Err(io::Error::other(format!(
        "it is cut short, in the log of Pod {}/{}",
        log.namespace, log.pod
    )))
}

enum Boundary {
    StartOfLog(PodLog),
    EndOfLog,
    EndOfFile,
}

/// Reads up to the next marker.
struct Section<'a> {
    text: BufReader<&'a mut dyn Read>,
    line: io::Cursor<Vec<u8>>,
    end: Option<Boundary>,
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() && self.end.is_none() {
            let mut line = Vec::new();
            self.text
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)?;
            if line.is_empty() {
                self.end = Some(Boundary::EndOfFile);
            } else if let Some(log) = started_log(&line) {
                line.clear();
                self.end = Some(Boundary::StartOfLog(log));
            } else if let Some(marker) = memmem::find(&line, END) {
                // A log's last line may have no line break.
                line.truncate(marker);
                self.end = Some(Boundary::EndOfLog);
            }
            self.line = io::Cursor::new(line);
        }
        self.line.read(buffer)
    }
}

fn started_log(line: &[u8]) -> Option<PodLog> {
    let names = str::from_utf8(line.strip_prefix(START.as_bytes())?).ok()?;
    let (container, pod) = names
        .trim_end()
        .strip_suffix(" ====")?
        .split_once(" of pod ")?;
    let (namespace, pod) = pod.split_once('/')?;
    Some(PodLog {
        namespace: namespace.to_owned(),
        pod: pod.to_owned(),
        container: Some(container.to_owned()),
        is_previous: false,
    })
}

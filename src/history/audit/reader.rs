//! Reads audit logs of any size, in memory that grows only with the changes of holder.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};

use memchr::memmem::{self, Finder};
use memchr::{memchr2, memrchr2};

use crate::history::audit::glance::{Glance, SuccessfulWrite, glance};
use crate::history::audit::request::{self, Effect};
use crate::history::audit::runs::LeaseWrites;
use crate::history::blocks;
use crate::history::exports::{self, Object};
use crate::history::leaders::sighting::{Period, Sightings};
use crate::history::lease_ref::LeaseRef;
use crate::model::time::Time;

/// Every entry about a Lease has its API group, and few others do.
const API_GROUP: &str = "coordination.k8s.io";

pub struct AuditReader<'a> {
    wanted: &'a dyn Fn(&LeaseRef) -> bool,
    /// Each Lease's place in `writes`.
    places: BTreeMap<LeaseRef, usize>,
    pub(super) writes: Vec<LeaseWrites>,
    /// By the Lease's path.
    last_writes: HashMap<Vec<u8>, LastWrite>,
    /// The times of the file that is being read, and of those before it.
    period: Option<Period>,
    periods: Vec<Period>,
    damaged_lines: usize,
}

enum LastWrite {
    Unwanted,
    Kept {
        parts: [Vec<u8>; 4],
        place: usize,
        generation: usize,
    },
}

impl<'a> AuditReader<'a> {
    pub fn new(wanted: &'a dyn Fn(&LeaseRef) -> bool) -> Self {
        Self {
            wanted,
            places: BTreeMap::new(),
            writes: Vec::new(),
            last_writes: HashMap::new(),
            period: None,
            periods: Vec::new(),
            damaged_lines: 0,
        }
    }

    /// Reads one file. Gives the number of its lines about Leases that are not whole JSON.
    pub fn read(&mut self, input: impl Read, progress: impl FnMut(u64)) -> io::Result<usize> {
        let result = self.read_entries(input, progress);
        self.periods.extend(self.period.take());
        result.map(|()| std::mem::take(&mut self.damaged_lines))
    }

    pub fn finish(mut self, sightings: &mut Sightings) {
        let Some(end) = self.periods.iter().map(|period| period.to).max() else {
            return;
        };
        for period in &self.periods {
            sightings.note_recorded(period.from);
        }
        for (lease, place) in self.places {
            let writes = std::mem::take(&mut self.writes[place]);
            if writes.has_writes() {
                let seen = sightings.of(lease);
                seen.watched.extend(&self.periods);
                writes.add_to(seen, end);
            }
        }
    }

    fn read_entries(&mut self, input: impl Read, progress: impl FnMut(u64)) -> io::Result<()> {
        let group = Finder::new(API_GROUP);
        let is_about_leases = |row: &[u8]| group.find(row).is_some();
        let rest = exports::read(input, &is_about_leases, &mut |entry| {
            self.add_entry(&entry);
        })?;
        blocks::read(rest, progress, <[u8]>::len, |mut block| {
            while let Some(at) = group.find(block) {
                let start =
                    memrchr2(b'\n', b'\r', &block[..at]).map_or(0, |line_break| line_break + 1);
                let end =
                    memchr2(b'\n', b'\r', &block[at..]).map_or(block.len(), |length| at + length);
                self.add_line(&block[start..end]);
                block = &block[end..];
            }
        })
    }

    fn add_line(&mut self, line: &[u8]) {
        let write = match glance(line) {
            Glance::Nothing => return,
            Glance::Write(write) if self.repeats(&write) => return,
            Glance::Write(write) => Some(write),
            Glance::Unsure => None,
        };
        // An export to S3 puts a time before each entry.
        let json = &line[memmem::find(line, b"{\"").unwrap_or(0)..];
        let entries = serde_json::Deserializer::from_slice(json).into_iter::<Object>();
        let mut last_write = None;
        for entry in entries {
            match entry {
                Ok(entry) => last_write = self.add_entry(&entry),
                Err(_) => {
                    self.damaged_lines += usize::from(memmem::find(line, b"/leases/").is_some())
                }
            }
        }
        if let (Some(write), Some(mut last_write)) = (write, last_write) {
            if let LastWrite::Kept { parts, .. } = &mut last_write {
                *parts = write.parts.map(<[u8]>::to_vec);
            }
            self.last_writes.insert(write.resource.to_vec(), last_write);
        }
    }

    /// Counts the write, if it is like the one before it.
    fn repeats(&mut self, write: &SuccessfulWrite) -> bool {
        let (Some(last), Some(time)) = (self.last_writes.get(write.resource), write.time()) else {
            return false;
        };
        if let LastWrite::Kept {
            parts,
            place,
            generation,
        } = last
        {
            let writes = &mut self.writes[*place];
            if writes.generation != *generation || *parts != write.parts {
                return false;
            }
            writes.repeat(time);
        }
        self.note_time(time);
        true
    }

    /// Gives what to remember of the entry, if it is a write.
    fn add_entry(&mut self, entry: &Object) -> Option<LastWrite> {
        let request = request::find(entry)?;
        self.note_time(request.time);
        if !(self.wanted)(&request.lease) {
            return Some(LastWrite::Unwanted);
        }
        let place = *self.places.entry(request.lease).or_insert_with(|| {
            self.writes.push(LeaseWrites::default());
            self.writes.len() - 1
        });
        let is_write = !matches!(request.effect, Effect::None | Effect::Failed(_));
        self.writes[place].add(request.requester, request.effect, request.time);
        is_write.then(|| LastWrite::Kept {
            parts: Default::default(),
            place,
            generation: self.writes[place].generation,
        })
    }

    fn note_time(&mut self, time: Time) {
        let period = self.period.get_or_insert(Period {
            from: time,
            to: time,
        });
        (period.from, period.to) = (period.from.min(time), period.to.max(time));
    }
}

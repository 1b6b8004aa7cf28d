//! Reads audit logs of any size, in memory that grows only with the changes of holder.

use std::collections::{BTreeMap, HashMap};

use crate::history::audit::glance::{Glance, SuccessfulWrite, glance};
use crate::history::audit::request::{self, Effect};
use crate::history::audit::runs::LeaseWrites;
use crate::history::fields::Object;
use crate::history::leaders::sighting::{Period, Sightings};
use crate::history::lease_ref::LeaseRef;
use crate::history::log::time::BadTime;
use crate::model::time::Time;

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
    /// The path and the parts of the write that is being parsed.
    glanced: Option<(Vec<u8>, [Vec<u8>; 4])>,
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
            glanced: None,
        }
    }

    pub fn end_file(&mut self) {
        self.periods.extend(self.period.take());
    }

    pub fn finish(mut self, sightings: &mut Sightings) {
        for period in &self.periods {
            sightings.note_recorded(period.from);
        }
        for (lease, place) in self.places {
            let writes = std::mem::take(&mut self.writes[place]);
            if writes.has_writes() {
                writes.add_to(sightings.of(lease), &self.periods);
            }
        }
    }

    /// Whether `line` is an audit entry that changed no Lease, or a renewal like the one before.
    pub fn takes_unparsed(&mut self, line: &[u8]) -> bool {
        self.glanced = None;
        match glance(line) {
            Glance::Nothing => return true,
            Glance::Write(write) if self.repeats(&write) => return true,
            Glance::Write(write) => {
                self.glanced = Some((write.resource.to_vec(), write.parts.map(<[u8]>::to_vec)))
            }
            Glance::Unsure => {}
        }
        false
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
            // glibc's memcmp is very slow on the pointer of an empty Vec, where the processor has AVX-512.
            let is_same = |(known, new): (&Vec<u8>, &[u8])| {
                known.len() == new.len() && (new.is_empty() || known == new)
            };
            if writes.generation != *generation || !parts.iter().zip(write.parts).all(is_same) {
                return false;
            }
            writes.repeat(time);
        }
        self.note_time(time);
        true
    }

    pub fn add(&mut self, entry: &Object) -> Result<(), BadTime> {
        let glanced = self.glanced.take();
        let Some(request) = request::read(entry)? else {
            return Ok(());
        };
        self.note_time(request.time);
        if !(self.wanted)(&request.lease) {
            self.last_writes
                .extend(glanced.map(|(path, _)| (path, LastWrite::Unwanted)));
            return Ok(());
        }
        let place = *self.places.entry(request.lease.clone()).or_insert_with(|| {
            self.writes.push(LeaseWrites::default());
            self.writes.len() - 1
        });
        let is_write = !matches!(request.effect, Effect::None | Effect::Failed { .. });
        self.writes[place].add(request);
        if let Some((path, parts)) = glanced.filter(|_| is_write) {
            let generation = self.writes[place].generation;
            self.last_writes.insert(
                path,
                LastWrite::Kept {
                    parts,
                    place,
                    generation,
                },
            );
        }
        Ok(())
    }

    fn note_time(&mut self, time: Time) {
        let period = self.period.get_or_insert(Period {
            from: time,
            to: time,
        });
        (period.from, period.to) = (period.from.min(time), period.to.max(time));
    }
}

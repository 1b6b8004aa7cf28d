//! Leases, Pods and Nodes from saved files: `kubectl get` output, and the folders that collectors make.

mod documents;
mod objects;
pub mod selector;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use walkdir::WalkDir;

use crate::election::holder;
use crate::election::inventory::Inventory;
use crate::error::{Error, Result};
use crate::input::{self, LARGEST_FILE, read_text, too_large};
use crate::lease::judged::Judged;
use crate::lease::record::Key;
use crate::lease::time::{DAY, MINUTE, Time};
use crate::lease::verdict::{Moment, SKEW_TOLERANCE, State, trusted_write_time};
use crate::source::dump::objects::{Object, SavedLease};

/// A collector takes a while, so an early file's Leases look older than they were.
const COLLECTION_SLACK: i64 = 5 * MINUTE;

pub struct Dump {
    /// With their holders looked up.
    pub leases: Vec<Judged>,
    pub inventory: Rc<Inventory>,
    /// Which time the verdicts are for, and why.
    pub time_used: Option<String>,
    /// Files that should have held Leases and could not be read.
    pub unreadable: Vec<Error>,
}

#[derive(Default)]
struct Contents {
    /// With the number of the file that each came from.
    leases: BTreeMap<Key, (SavedLease, usize)>,
    inventory: Inventory,
    files: usize,
    /// Whether any file was a Lease or a list that could have held one.
    plausible: bool,
}

fn read_file(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    if file.metadata()?.len() > LARGEST_FILE {
        Err(too_large())
    } else {
        read_text(file)
    }
}

fn unreadable(name: impl std::fmt::Display, cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot read {name}: {cause}"))
}

impl Dump {
    /// `local_now` only tells an impossible time from a possible one.
    pub fn read(
        paths: &[PathBuf],
        at: Option<Time>,
        local_now: Time,
        reading: &dyn Fn(&Path),
    ) -> Result<Self> {
        let (mut contents, mut problems) = (Contents::default(), Vec::new());
        for path in paths {
            if path.is_dir() {
                problems.extend(contents.add_folder(path, reading));
                continue;
            }
            let text = if input::is_dash(path) {
                read_text(io::stdin().lock())
            } else {
                read_file(path)
            };
            let added = text
                .map_err(|cause| cause.to_string())
                .and_then(|text| contents.add(&text));
            problems.extend(
                added
                    .err()
                    .map(|cause| unreadable(input::name(path), cause)),
            );
        }
        if contents.leases.is_empty() && (!problems.is_empty() || !contents.plausible) {
            let mut last = problems.pop().unwrap_or_else(|| {
                Error::failed(
                    "the input holds no Lease of coordination.k8s.io as JSON or YAML; a table will not do",
                )
            });
            last.earlier = problems;
            let save = ["get", "lease", "-A", "-o", "json", "--show-managed-fields"];
            return Err(last.hint(crate::error::Hint::kubectl("to save Leases", save)));
        }
        Ok(contents.judge(at, local_now, problems))
    }
}

impl Contents {
    /// Keeps what it can of a file, and returns the first thing wrong with it.
    fn add(&mut self, text: &str) -> Result<(), String> {
        self.files += 1;
        documents::read(text, |object| match object {
            Object::Lease(saved) => {
                // Velero stores each Lease twice, and two dumps may overlap.
                let renewed = |saved: &SavedLease| saved.lease.spec.renew_time;
                if self
                    .leases
                    .get(&saved.lease.key)
                    .is_none_or(|(known, _)| renewed(known) < renewed(&saved))
                {
                    self.leases
                        .insert(saved.lease.key.clone(), (*saved, self.files));
                }
            }
            Object::Pod(pod) => self.inventory.add_pod(*pod),
            Object::Node(node) => self.inventory.add_node_object(&node),
            Object::EmptyList => self.plausible = true,
        })
    }

    fn add_folder(&mut self, folder: &Path, reading: &dyn Fn(&Path)) -> Vec<Error> {
        let mut problems = Vec::new();
        let mut entries: Vec<PathBuf> = Vec::new();
        for entry in WalkDir::new(folder) {
            match entry {
                Ok(entry) => entries.push(entry.path().to_owned()),
                Err(cause) => problems.push(unreadable(folder.display(), cause)),
            }
        }
        entries.sort();
        let is_data = |path: &&PathBuf| {
            path.extension().is_some_and(|it| {
                ["json", "yaml", "yml"]
                    .iter()
                    .any(|known| it.eq_ignore_ascii_case(known))
            })
        };
        for path in entries.iter().filter(is_data).filter(|path| path.is_file()) {
            reading(path);
            let parts = path.strip_prefix(folder).unwrap_or(path).iter();
            let mut about_leases = parts
                .map(|part| part.to_string_lossy().to_lowercase())
                .any(|part| part.starts_with("lease"));
            let added = read_file(path)
                .map_err(|cause| cause.to_string())
                .and_then(|text| {
                    about_leases |=
                        text.contains("holderIdentity") && text.contains("coordination.k8s.io");
                    let relevant = about_leases
                        || ["Lease", "holderIdentity", "Pod", "Node"]
                            .iter()
                            .any(|kind| text.contains(kind));
                    if about_leases && text.trim().is_empty() {
                        Err("it is empty".to_owned())
                    } else if relevant {
                        self.add(&text)
                    } else {
                        Ok(())
                    }
                });
            problems.extend(
                added
                    .err()
                    .filter(|_| about_leases)
                    .map(|cause| unreadable(path.display(), cause)),
            );
        }
        problems
    }

    fn judge(mut self, at: Option<Time>, local_now: Time, unreadable: Vec<Error>) -> Dump {
        self.inventory.gap = Some(crate::lease::holder::Gap::NotSaved);
        let files: BTreeSet<usize> = self.leases.values().map(|(_, file)| *file).collect();
        let times = self
            .leases
            .values()
            .filter_map(|(saved, _)| Some((last_write(saved)?, &saved.lease.key)));
        // A dump is from the past, so a later time is a holder's fast clock, unless all of them are.
        let newest = [MINUTE, DAY].into_iter().find_map(|ahead| {
            times
                .clone()
                .filter(|(time, _)| *time < local_now.plus(ahead))
                .max()
        });
        let is_alone = newest.is_some_and(|(newest, _)| {
            times
                .filter(|(time, _)| newest.seconds_since(*time).abs() < MINUTE)
                .count()
                == 1
        });
        let slack = if files.len() > 1 { COLLECTION_SLACK } else { 0 };
        let guess = Moment {
            slack,
            ..Moment::at(newest.map_or(local_now, |(time, _)| time).whole_seconds())
        };
        let saved_at = self
            .leases
            .values()
            .map(|(saved, _)| saved.status.as_ref().map(|status| status.observed_at));
        let time_used = match (at, saved_at.collect::<Option<BTreeSet<Time>>>(), newest) {
            _ if self.leases.is_empty() => None,
            (Some(at), ..) => Some(format!("judged at {at}, from --at")),
            (None, Some(times), _) => times
                .last()
                .map(|time| format!("judged at {time}, from the saved status")),
            (None, None, Some((time, key))) => {
                let slack = if slack > 0 {
                    ", with 5m of slack across files"
                } else {
                    ""
                };
                let doubt = if is_alone {
                    ". No other is near it, so that Lease may itself be dead, or its clock fast"
                } else {
                    ""
                };
                Some(format!(
                    "judged at {time}, the newest renewal in the input ({key}){slack}{doubt}; --at sets another time"
                ))
            }
            (None, None, None) => Some(format!(
                "judged at {local_now}, as the input has no renewal; --at sets another time"
            )),
        };
        let judge = |(
            SavedLease {
                lease,
                status,
                json,
            },
            _,
        ): (SavedLease, usize)| {
            let moment = match (at, &status) {
                (Some(at), _) => Moment::at(at.whole_seconds()),
                // What was saved as Held may have been so by a dump's slack.
                (None, Some(status)) if status.state != State::Stale => Moment {
                    slack: COLLECTION_SLACK,
                    ..Moment::at(status.observed_at)
                },
                (None, Some(status)) => Moment::at(status.observed_at),
                (None, None) => guess,
            };
            let mut judged = Judged {
                object: Some(json.into()),
                ..Judged::new(lease, moment, crate::lease::systems::Systems::built_in())
            };
            judged.holder = status
                .and_then(|status| status.holder())
                .or_else(|| holder::find(&judged, &self.inventory))
                .map(Box::new);
            judged
        };
        Dump {
            leases: self.leases.into_values().map(judge).collect(),
            inventory: Rc::new(self.inventory),
            time_used,
            unreadable,
        }
    }
}

/// By the server's clock where that is known, so that a holder's fast clock does not age the others.
fn last_write(saved: &SavedLease) -> Option<Time> {
    let own = saved.lease.spec.renew_time;
    match (own, trusted_write_time(&saved.lease)) {
        (Some(own), Some(write_time)) if own.seconds_since(write_time) > SKEW_TOLERANCE => {
            Some(write_time)
        }
        (own, write_time) => own.max(write_time),
    }
}

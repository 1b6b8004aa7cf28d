//! Gathers a dump from its files, and decides which failures may have hidden a Lease.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use crate::dump::archive::Manifest;
use crate::dump::logs::SavedLogs;
use crate::dump::objects::{ReadProblem, SavedLease, SavedObject};
use crate::dump::related::{RelatedKind, RelatedObjects};
use crate::dump::saved::Dump;
use crate::dump::time::TimeBasis;
use crate::dump::{documents, elections, sections};
use crate::error::{Error, Hint, Result};
use crate::input::files::{Entry, read_files, unreadable};
use crate::input::pod_log::PodLog;
use crate::input::read_text;
use crate::model::election::inventory::Inventory;
use crate::model::election::{holder, workload};
use crate::model::gap::Gap;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::status::Status;
use crate::model::systems::Systems;
use crate::model::time::Time;

/// A field that says what a Kubernetes object is, at the start of a line or of compact JSON.
static TYPE_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?m-u)^ *(- )?apiVersion: |^\s*"apiVersion": |\A\s*\[?\{("kind":"\w+",)?"apiVersion":"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// A line that starts as only a log's does: with a time, a prefix, or klog's header.
static LOG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m-u)^(\[pod/|[IWEF]\d{4} |\[?\d{4}[-/]\d\d[-/]\d\d|\w{3} +\d+ \d\d:|(level|time|ts)=|\{"(level|severity|ts|time|@?timestamp|log|msg)":)"#;
    Regex::new(pattern).expect("the pattern is a constant")
});
static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\A[\s{]*"?apiVersion"?: ?"?[\w.-]*config[\w.-]*/"#)
        .expect("the pattern is a constant")
});

#[derive(Default)]
pub struct DumpReader {
    /// By the context, which saved output of many contexts names, and the key. Each has the number of its file.
    leases: BTreeMap<(Option<String>, Key), (SavedLease, usize)>,
    inventory: Inventory,
    objects: RelatedObjects,
    manifests: Vec<Manifest>,
    files: usize,
    /// Whether a file showed that Leases were listed, and that there were none.
    has_empty_lease_list: bool,
    unreadable: Vec<Error>,
    left_out: Vec<Error>,
    logs: SavedLogs,
}

/// Reads what `-f` names, and fails if it says nothing about Leases. `reading` is told each file's name.
pub fn read(
    paths: &[PathBuf],
    at: Option<Time>,
    local_now: Time,
    systems: &'static Systems,
    reading: &dyn Fn(&str),
) -> Result<Dump> {
    let mut reader = DumpReader::default();
    let has_logs = Cell::new(false);
    let wanted = |path: &str| {
        has_logs.set(has_logs.get() || PodLog::at(path).is_some());
        is_dump_path(path)
    };
    let failures = read_files(paths, &wanted, &mut |entry| {
        reading(entry.name);
        reader.add(entry)
    })?;
    reader.unreadable.extend(failures);
    reader.logs.paths = paths.to_vec();
    reader.logs.exist |= has_logs.get();
    let lists_leases = reader.has_empty_lease_list && reader.unreadable.is_empty();
    if reader.leases.is_empty() && !lists_leases {
        return Err(reader.why_no_leases());
    }
    Ok(reader.finish(at, local_now, systems))
}

/// Whether a file in a folder or an archive is read as a part of a dump.
pub fn is_dump_path(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let mut endings = name.rsplit('.');
    let ending = match endings.next() {
        // These cannot be read, but are opened so that the user is told so.
        Some("zst" | "xz" | "bz2") => endings.next(),
        ending => ending,
    };
    match ending {
        Some("json" | "yaml" | "yml" | "tar") => true,
        Some("jsonl" | "ndjson") => names_leases(path),
        Some("txt" | "out") => names_leases(&name),
        _ => false,
    }
}

/// For a command that also reads logs: whether this file is only saved objects.
/// The output of `kubectl cluster-info dump` has logs too.
pub fn is_dump(entry: &Entry) -> bool {
    let has = |text: &str| memchr::memmem::find(entry.start, text.as_bytes()).is_some();
    let is_cluster_info =
        sections::has_logs_inside(entry.start) && !entry.name.ends_with("nodes.json");
    // A log may print its configuration, which has such a field too.
    let has_log = LOG_LINE.is_match(entry.start)
        || (entry.inner_path.is_none() && CONFIGURATION.is_match(entry.start));
    let has_lease = has("kind: Lease") || has(r#""kind": "Lease"#);
    if (has_log && !has_lease)
        || PodLog::at(entry.name).is_some()
        || has("audit.k8s.io/")
        || has("\ninsertId: ")
        || is_cluster_info
    {
        return false;
    }
    TYPE_FIELD.is_match(entry.start) || failed_resource(entry.name).is_some()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether a file's own name, or that of a folder above it, says that it should have Leases.
fn names_leases(path: &str) -> bool {
    let path = path.to_lowercase();
    file_name(&path).starts_with("dump") || path.split('/').any(|part| part.starts_with("lease"))
}

/// troubleshoot.sh writes what it could not list to `RESOURCE-errors.json`.
fn failed_resource(name: &str) -> Option<&'static str> {
    match file_name(name).strip_suffix("-errors.json")? {
        "leases" => Some("Leases"),
        "pods" => Some("Pods"),
        "nodes" => Some("Nodes"),
        "events" => Some("Events"),
        _ => None,
    }
}

impl DumpReader {
    /// Keeps what it can of a file. Fails only if its text cannot be read, or passes a limit.
    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        self.add_with_logs(entry, &mut |_, _| Ok(()))
    }

    /// The same, and gives `read_log` each log that the output of `kubectl cluster-info dump` has between its objects.
    pub fn add_with_logs(
        &mut self,
        entry: Entry,
        read_log: &mut dyn FnMut(&PodLog, &mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(resource) = failed_resource(entry.name) {
            return self.add_collector_errors(resource, entry);
        }
        self.files += 1;
        let should_have_leases = entry.inner_path.is_none_or(names_leases);
        let mut has_objects = false;
        let mut problems = Vec::new();
        let mut sink = |found: Result<SavedObject, ReadProblem>| match found {
            Ok(object) => {
                has_objects = true;
                self.add_object(object, should_have_leases);
            }
            Err(problem) => problems.push(problem),
        };
        let mut has_logs = false;
        let read = if sections::has_logs_inside(entry.start) {
            sections::split(entry.text, &mut |log, text| {
                has_logs |= log.is_some();
                match log {
                    Some(log) => read_log(log, text),
                    None => documents::read(text, &mut sink),
                }
            })
        } else {
            documents::read(entry.text, &mut sink)
        };
        self.logs.exist |= has_logs;
        read?;

        let is_empty = entry.start.trim_ascii().is_empty();
        if problems.is_empty() && !has_objects && (is_empty || should_have_leases) {
            let cause = if is_empty {
                "it is empty, so it holds no Lease"
            } else {
                "it holds no Lease, nor any other Kubernetes object"
            };
            problems.push(ReadProblem {
                cause: cause.to_owned(),
                may_hide_leases: false,
            });
        }
        // Collectors save a table or a description as text beside the objects themselves.
        let is_text = entry.inner_path.is_some_and(|path| path.ends_with(".txt"));
        let may_hide_leases =
            should_have_leases || problems.iter().any(|problem| problem.may_hide_leases);
        self.add_problems(
            entry.name,
            &problems,
            may_hide_leases && (has_objects || !is_text),
        );
        Ok(())
    }

    /// `local_now` only tells a possible time from an impossible one.
    pub fn finish(mut self, at: Option<Time>, local_now: Time, systems: &'static Systems) -> Dump {
        self.inventory.gap = Some(Gap::NotSaved);
        elections::add_to(&mut self.inventory, &self.objects);
        let (saved, files): (Vec<SavedLease>, BTreeSet<usize>) = self.leases.into_values().unzip();
        let time_basis = TimeBasis::choose(&saved, files.len(), at, local_now);
        let mut leases = Vec::new();
        for saved in saved {
            let moment = time_basis.moment_for(&saved);
            let mut judged = Judged {
                object: Some(saved.json.into()),
                ..Judged::new(saved.lease, moment, systems)
            };
            let status = saved.status.as_ref();
            // kubectl saves no write times by default, so the dump says that once, and not on each row.
            judged.verdict.lacks_write_time = false;
            judged.context = status
                .and_then(|status| status.context.as_deref())
                .map(Into::into);
            judged.workload = status
                .and_then(Status::workload)
                .or_else(|| workload::find(&judged, &self.inventory))
                .map(Box::new);
            let saved_holder = status.and_then(Status::holder);
            judged.holder = saved_holder
                .or_else(|| holder::find(&judged, &self.inventory))
                .map(Box::new);
            leases.push(judged);
        }
        let mut dump = Dump {
            saved_facts: None,
            time_basis: (!leases.is_empty()).then_some(time_basis),
            leases,
            inventory: Rc::new(self.inventory),
            objects: self.objects,
            unreadable: self.unreadable,
            left_out: self.left_out,
            logs: self.logs,
        };
        // The files of several runs are read as plain dumps, since no one run saw what they show together.
        if let Ok([manifest]) = <[Manifest; 1]>::try_from(self.manifests) {
            manifest.restore(&mut dump, at, systems);
        }
        dump
    }

    fn add_object(&mut self, object: SavedObject, should_have_leases: bool) {
        match object {
            SavedObject::Lease(saved) => {
                // Velero stores each Lease twice, and two dumps may overlap.
                let renewed = saved.lease.spec.renew_time;
                let context = saved
                    .status
                    .as_ref()
                    .and_then(|status| status.context.clone());
                let key = (context, saved.lease.key.clone());
                let known = self.leases.get(&key);
                if known.is_none_or(|(known, _)| known.lease.spec.renew_time < renewed) {
                    self.leases.insert(key, (*saved, self.files));
                }
            }
            SavedObject::Pod(pod) => self.inventory.add_pod(*pod),
            SavedObject::Node(node) => self.inventory.add_node_object(&node),
            SavedObject::Related { kind, key, json } => self.objects.add(kind, key, json),
            SavedObject::EmptyList(items) => match items.kind.as_deref() {
                None => self.has_empty_lease_list |= should_have_leases,
                Some(_) if items.is_lease() => self.has_empty_lease_list = true,
                Some(kind) => {
                    if let Some(kind) = RelatedKind::find(items.group(), kind) {
                        self.objects.add_kind(kind);
                    }
                }
            },
            SavedObject::Manifest(manifest) => self.manifests.push(*manifest),
            SavedObject::Other => {}
        }
    }

    fn add_problems(&mut self, name: &str, problems: &[ReadProblem], may_hide_leases: bool) {
        let about_leases = problems.iter().find(|problem| problem.may_hide_leases);
        let Some(first) = about_leases.or(problems.first()) else {
            return;
        };
        let error = match problems.len() - 1 {
            0 => unreadable(name, &first.cause),
            more => unreadable(name, format_args!("{} (and {more} more)", first.cause)),
        };
        self.add_error(error, may_hide_leases);
    }

    /// The file maps each namespace to its error, or is an array of errors.
    fn add_collector_errors(&mut self, resource: &str, entry: Entry) -> io::Result<()> {
        let text = read_text(entry.text)?;
        if text.trim().is_empty() {
            return Ok(());
        }
        let (place, first) = match serde_json::from_str(&text)? {
            Value::Object(errors) => {
                let namespaces: Vec<&str> = errors.keys().map(String::as_str).collect();
                (
                    format!(" in {}", namespaces.join(", ")),
                    errors.values().next().cloned(),
                )
            }
            Value::Array(errors) => (String::new(), errors.first().cloned()),
            _ => return Ok(()),
        };
        if let Some(first) = first {
            let cause = first
                .as_str()
                .map_or_else(|| first.to_string(), str::to_owned);
            let message = format!(
                "{} says that the collector could not list the {resource}{place}: {cause}",
                entry.name
            );
            self.add_error(Error::failed(message), resource == "Leases");
        }
        Ok(())
    }

    fn add_error(&mut self, error: Error, may_hide_leases: bool) {
        if may_hide_leases {
            self.unreadable.push(error);
        } else {
            self.left_out.push(error);
        }
    }

    fn why_no_leases(mut self) -> Error {
        let mut error = self.unreadable.pop().unwrap_or_else(|| {
            Error::failed("the input holds no Lease of coordination.k8s.io as JSON or YAML")
        });
        error.earlier = self.left_out;
        error.earlier.extend(self.unreadable);
        let save = ["get", "lease", "-A", "-o", "yaml", "--show-managed-fields"];
        error.hint(Hint::kubectl("to save Leases", save))
    }
}

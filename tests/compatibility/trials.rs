//! Runs many elections side by side, and measures each change of leader from the electors' own logs.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;

use crate::report::Report;
use lab::kubelet::pod::Pod;
use lab::leadership::{Leadership, longest_overlap};
use lab::namespace::Namespace;
use lab::processes::{Output, poll};
use lab::workload::Workload;
use lab::workload::options::WorkloadOptions;
use lab::{Lab, sleep};

/// A starting elector takes up to a second of a core, so elections start this far apart.
const STAGGER: Duration = Duration::from_secs(2);

pub struct Settings {
    pub plugin: PathBuf,
    pub only: String,
    pub rounds: usize,
    pub logs: Option<PathBuf>,
}

impl Settings {
    pub fn selects(&self, row: &str) -> bool {
        row.contains(&self.only)
    }

    pub fn plugin(&self, ns: &Namespace, line: &str) -> Output {
        let mut command = ns
            .lab
            .command(&self.plugin, &format!("-n {} {line}", ns.name));
        ns.lab.workspace.spawn(&mut command).finish()
    }

    pub fn save_logs(&self, row: &str, workload: &Workload) {
        let Some(folder) = &self.logs else {
            return;
        };
        let folder = folder
            .join(row.replace([' ', '/'], "-"))
            .join(&workload.namespace);
        fs::create_dir_all(&folder).unwrap();
        for pod in workload.all_pods() {
            fs::write(folder.join(format!("{}.log", pod.name)), pod.log()).unwrap();
        }
    }
}

/// Runs `job` for each of `jobs` at once, each in a namespace of its own, and keeps their order.
///
/// A job that gives up fails the run, and the others go on. What it had recorded is kept.
pub fn side_by_side<Job: Sync, Record: Send>(
    lab: &Lab,
    jobs: &[Job],
    report: &mut Report,
    job: impl Fn(&Job, &Namespace, &mut Vec<Record>) + Sync,
) -> Vec<Vec<Record>> {
    let report = Mutex::new(report);
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, one) in jobs.iter().enumerate() {
            let (job, report) = (&job, &report);
            threads.push(scope.spawn(move || {
                std::thread::sleep(STAGGER * index as u32);
                let ns = lab.namespace(&format!("trial-{index}"));
                let mut records = Vec::new();
                let ended = catch_unwind(AssertUnwindSafe(|| job(one, &ns, &mut records)));
                report
                    .lock()
                    .unwrap()
                    .require(ended.is_ok(), &format!("{} gave up", ns.name));
                records
            }));
        }
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// A running workload whose leader is to be changed again and again.
pub struct Election {
    pub workload: Workload,
    replicas: usize,
    retry_period: f64,
    /// For how many seconds a new leader is watched before the trial is judged.
    pub settling_time: f64,
}

/// One attempt to change the leader.
pub struct Trial {
    pub succeeded: bool,
    /// The longest time with two leaders, in seconds.
    pub overlap: f64,
    pub overlapped_old_leader: bool,
    /// The Pod that led next, and how many seconds after the command was started.
    pub successor: Option<(String, f64)>,
    /// The Pod that led at the end of the trial.
    pub final_leader: Option<String>,
    pub old_leader_stopped: Option<Timestamp>,
    pub old_pod_led_again: bool,
    /// What the command printed and who led when.
    pub evidence: String,
}

impl Election {
    /// Each replica gets a Node of its own.
    pub fn start(
        ns: &Namespace,
        options: WorkloadOptions,
        replicas: usize,
        retry_period: u32,
    ) -> Self {
        Self {
            workload: options.replicas(replicas).start(&ns.nodes(replicas)),
            replicas,
            retry_period: retry_period.into(),
            settling_time: retry_period.into(),
        }
    }

    /// Runs `command`, which is given the leader's Pod, at a random point between two renewals.
    pub fn trial(&self, command: impl FnOnce(&Pod) -> Output) -> Trial {
        self.workload.leader();
        self.workload.wait_until_ready(self.replicas);
        sleep(self.retry_period * fastrand::f64());
        let old = self.workload.leader();
        let started = Timestamp::now();
        let output = command(&old);

        let current = || -> Vec<Leadership> {
            let mut all = self.workload.leaderships();
            all.retain(|leadership| leadership.to.is_none_or(|to| to > started));
            all
        };
        let is_new = |leadership: &Leadership| leadership.from > started;
        let succeeded = output.code == Some(0);
        if succeeded {
            poll(|| {
                let mut leading = current();
                leading.retain(|leadership| leadership.to.is_none());
                (leading.len() == 1 && is_new(&leading[0])).then_some(())
            });
        }
        // The old leader's process is back, and has had the time to try again, before it is judged.
        self.workload.wait_until_ready(self.replicas);
        sleep(self.settling_time);

        let leaderships = current();
        let first = leaderships.iter().find(|leadership| is_new(leadership));
        let last = leaderships
            .last()
            .filter(|leadership| leadership.to.is_none());
        let old_leader_stopped = leaderships.first().and_then(|old| old.to);
        let overlaps_old =
            |next: &Leadership| old_leader_stopped.is_none_or(|stopped| next.from < stopped);
        Trial {
            overlapped_old_leader: leaderships.get(1).is_some_and(overlaps_old),
            final_leader: last.map(|last| last.pod.clone()),
            old_leader_stopped,
            succeeded,
            overlap: longest_overlap(&leaderships).as_secs_f64(),
            successor: first.map(|first| {
                (
                    first.pod.clone(),
                    first.from.duration_since(started).as_secs_f64(),
                )
            }),
            old_pod_led_again: old.leaderships().iter().any(is_new),
            evidence: format!(
                "{}, started at {started}: {output}{leaderships:#?}",
                self.workload.namespace
            ),
        }
    }
}

impl Trial {
    /// The command succeeded, a leader followed, and there were never two.
    pub fn is_clean(&self) -> bool {
        self.succeeded && self.successor.is_some() && self.overlap == 0.0
    }

    pub fn seconds_to_successor(&self) -> Option<f64> {
        self.successor.as_ref().map(|(_, seconds)| *seconds)
    }

    /// A line of progress, or the evidence if the trial went wrong.
    pub fn announce(&self, row: &str, is_right: bool) {
        match self.seconds_to_successor() {
            Some(seconds) if is_right => eprintln!("{row}: a new leader after {seconds:.1} s"),
            _ => eprintln!(
                "{row}: WRONG, overlap {:.1} s, in {}",
                self.overlap, self.evidence
            ),
        }
    }
}

/// How many of `trials` had two leaders, and for how long at most.
pub fn overlaps<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> String {
    let overlapping: Vec<&Trial> = trials
        .into_iter()
        .filter(|trial| trial.overlap > 0.0)
        .collect();
    let Some(longest) = overlapping
        .iter()
        .map(|trial| trial.overlap)
        .reduce(f64::max)
    else {
        return "0".to_owned();
    };
    let with_old_leader = overlapping.iter().any(|trial| trial.overlapped_old_leader);
    let who = if with_old_leader { "" } else { ", both new" };
    format!("{} (up to {longest:.1} s{who})", overlapping.len())
}

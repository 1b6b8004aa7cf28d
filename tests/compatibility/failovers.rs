//! `failover`: whether it is safe, whether it lands where it should, and how fast it is.

use crate::clients::{APP, CLIENT_GO, Client};
use crate::report::{Report, median, seconds};
use crate::trials::{Election, Settings, Trial, overlaps, side_by_side};
use lab::namespace::Namespace;
use lab::workload::options::{Kind, WorkloadOptions};
use lab::{Lab, objects, programs, sleep};

const BRISK: [u32; 3] = [8, 6, 1];
const REPLICAS: usize = 3;
const COORDINATED: &str = "--feature-gates=CoordinatedLeaderElection=true";

#[derive(Clone, Copy)]
struct Row {
    name: &'static str,
    elections: usize,
    client: Client,
    /// Kubernetes' own components take part in a coordinated election only for their usual Lease.
    coordinated: Option<&'static str>,
    /// Whether a failover with no `--to` keeps the old leader from winning again.
    is_steered: bool,
    shape: fn(WorkloadOptions) -> WorkloadOptions,
}

impl Row {
    const fn new(
        name: &'static str,
        elections: usize,
        shape: fn(WorkloadOptions) -> WorkloadOptions,
    ) -> Self {
        Self {
            name,
            elections,
            client: CLIENT_GO,
            coordinated: None,
            is_steered: true,
            shape,
        }
    }

    /// The two coordinated elections together make as many trials as three others.
    fn rounds(&self, settings: &Settings) -> usize {
        match self.coordinated {
            Some(_) => (settings.rounds * 3).div_ceil(2),
            None => settings.rounds,
        }
    }

    fn lease(&self) -> String {
        self.coordinated
            .map_or(APP.to_owned(), |lease| format!("kube-system/{lease}"))
    }

    fn start(&self, ns: &Namespace) -> Election {
        let Some(lease) = self.coordinated else {
            let options = (self.shape)(self.client.workload(ns, BRISK));
            return Election::start(ns, options, REPLICAS, BRISK[2]);
        };
        // The first election then waits for all the candidates. Otherwise its winner may be asked to step down at once.
        let kube_system = ns.lab.namespace("kube-system");
        kube_system.create(objects::lease(lease, "earlier", 30, 0));
        let options = kube_system.workload(lease);
        let options = (self.shape)(options.timings(BRISK).flags(&[COORDINATED]));
        let mut election = Election::start(ns, options, REPLICAS, BRISK[2]);
        // The API server reconsiders every few seconds, and may replace the leader that it chose first.
        election.settling_time = 10.0;
        sleep(2.0 * election.settling_time);
        election
    }
}

const WITHOUT_TARGET: [Row; 5] = [
    Row::new("Deployment that keeps its Lease on exit", 3, |options| {
        options
    }),
    Row::new("Deployment that releases on exit", 2, |options| {
        options.releases_on_exit()
    }),
    Row::new("Static Pods", 3, |options| options.kind(Kind::Static)),
    Row::new("StatefulSet", 1, |options| options.kind(Kind::StatefulSet)),
    Row {
        is_steered: false,
        ..Row::new("DaemonSet", 1, |options| options.kind(Kind::DaemonSet))
    },
];

const WITH_TARGET: [Row; 5] = [
    Row::new("Reservation after a fence (static Pods)", 3, |options| {
        options.kind(Kind::Static)
    }),
    Row::new(
        "Reservation during an eviction (Deployment)",
        3,
        |options| options,
    ),
    Row {
        client: Client::Python("kubernetes"),
        ..Row::new("Fixed identity (Python StatefulSet)", 3, |options| {
            options.kind(Kind::StatefulSet)
        })
    },
    Row {
        coordinated: Some("kube-scheduler"),
        ..Row::new("Coordinated election (kube-scheduler)", 1, |options| {
            options.kind(Kind::Static).releases_on_exit()
        })
    },
    Row {
        coordinated: Some("kube-controller-manager"),
        ..Row::new(
            "Coordinated election (kube-controller-manager)",
            1,
            |options| options.kind(Kind::Static),
        )
    },
];

pub fn without_target(settings: &Settings, report: &mut Report) {
    let header = "Workload | Moved | Two leaders | Old Pod led again | New leader after";
    measure(
        settings,
        report,
        header,
        &WITHOUT_TARGET,
        |ns, election, row| {
            let lease = row.lease();
            let trial = election.trial(|_| settings.plugin(ns, &format!("failover {lease} --yes")));
            // Where no successor is picked the old leader may win again, and the command must then say so.
            let owns_up = !row.is_steered && !trial.succeeded && trial.old_pod_led_again;
            let is_moved = trial.is_clean() && !trial.old_pod_led_again;
            let is_right = is_moved || (owns_up && trial.overlap == 0.0);
            (trial, is_right)
        },
    );
}

pub fn with_target(settings: &Settings, report: &mut Report) {
    let header = "Steered by | On target | Two leaders | Old Pod led again | New leader after";
    measure(
        settings,
        report,
        header,
        &WITH_TARGET,
        |ns, election, row| {
            let lease = row.lease();
            let mut target = String::new();
            let trial = election.trial(|_| {
                target = fastrand::choice(election.workload.standbys()).unwrap().name;
                settings.plugin(ns, &format!("failover {lease} --to {target} --yes"))
            });
            let is_first = trial
                .successor
                .as_ref()
                .is_some_and(|(pod, _)| *pod == target);
            let is_on_target = is_first && trial.final_leader == Some(target);
            let is_right = trial.is_clean() && is_on_target && !trial.old_pod_led_again;
            (trial, is_right)
        },
    );
}

/// `round` makes one trial on the row's election, and says whether it went as it should.
fn measure(
    settings: &Settings,
    report: &mut Report,
    header: &str,
    rows: &[Row],
    round: impl Fn(&Namespace, &Election, &Row) -> (Trial, bool) + Sync,
) {
    let rows: Vec<Row> = rows
        .iter()
        .copied()
        .filter(|row| settings.selects(row.name))
        .collect();
    let mut jobs = Vec::new();
    for row in &rows {
        row.client.install();
        jobs.extend(vec![*row; row.elections]);
    }
    let results = side_by_side(
        &lab_with_policy(settings),
        &jobs,
        report,
        |row, ns, trials| {
            let election = row.start(ns);
            for _ in 0..row.rounds(settings) {
                let (trial, is_right) = round(ns, &election, row);
                trial.announce(row.name, is_right);
                trials.push((trial, is_right));
                settings.save_logs(row.name, &election.workload);
            }
        },
    );
    let mut results = results.into_iter();
    let mut table = Vec::new();
    for row in rows {
        let (trials, verdicts): (Vec<Trial>, Vec<bool>) =
            results.by_ref().take(row.elections).flatten().unzip();
        let right = verdicts.iter().filter(|is_right| **is_right).count();
        report.require(
            right == row.elections * row.rounds(settings),
            &format!("{}: a failover went wrong", row.name),
        );
        let pairs = trials.iter().zip(verdicts);
        let moved = pairs
            .filter(|(it, is_right)| *is_right && it.succeeded)
            .count();
        table.push(vec![
            row.name.to_owned(),
            format!("{moved} of {}", trials.len()),
            overlaps(&trials),
            trials
                .iter()
                .filter(|trial| trial.old_pod_led_again)
                .count()
                .to_string(),
            seconds(median(
                trials.iter().filter_map(Trial::seconds_to_successor),
            )),
        ]);
    }
    report.table(header, &table);
}

/// A failover against `kubectl delete pod`, on a Deployment that keeps its Lease on exit.
struct Race {
    name: &'static str,
    replicas: usize,
    timings: [u32; 3],
    flags: &'static str,
    /// For each of the two commands.
    elections: usize,
    /// How many times as soon a failover must give a new leader.
    target: f64,
}

const RACES: [Race; 2] = [
    Race {
        name: "Two replicas, 15/10/2",
        replicas: 2,
        timings: [15, 10, 2],
        flags: "",
        elections: 1,
        target: 5.0,
    },
    Race {
        name: "One replica, 60/40/2",
        replicas: 1,
        timings: [60, 40, 2],
        flags: "--allow-no-standby",
        elections: 5,
        target: 10.0,
    },
];

pub fn speed(settings: &Settings, report: &mut Report) {
    let mut rows = Vec::new();
    for race in RACES.iter().filter(|race| settings.selects(race.name)) {
        let (failovers, deletes) = run_race(race, settings, report);
        let typical =
            |trials: &[Trial]| median(trials.iter().filter_map(Trial::seconds_to_successor));
        let summary = |trials: &[Trial]| {
            let slowest = trials
                .iter()
                .filter_map(Trial::seconds_to_successor)
                .reduce(f64::max);
            let (typical, slowest) = (seconds(typical(trials)), seconds(slowest));
            format!("{typical} (at most {slowest} in {})", trials.len())
        };
        let ratio = typical(&deletes).unwrap_or(0.0) / typical(&failovers).unwrap_or(f64::MAX);
        let Race { name, target, .. } = race;
        let is_clean = failovers.iter().chain(&deletes).all(Trial::is_clean);
        report.require(is_clean, &format!("{name}: a trial went wrong"));
        report.require(
            ratio >= *target,
            &format!("{name}: not {target} times as soon"),
        );
        rows.push(vec![
            name.to_string(),
            summary(&failovers),
            summary(&deletes),
            format!("{ratio:.0}"),
            overlaps(&failovers),
        ]);
    }
    let header = "Deployment | `failover` | `kubectl delete pod` | Times as soon | Two leaders";
    report.table(header, &rows);
}

/// Gives the trials of the failover, and those of the delete.
fn run_race(race: &Race, settings: &Settings, report: &mut Report) -> (Vec<Trial>, Vec<Trial>) {
    let jobs = [true, false].repeat(race.elections);
    let results = side_by_side(&Lab::start(), &jobs, report, |is_failover, ns, trials| {
        let options = CLIENT_GO.workload(ns, race.timings);
        let election = Election::start(ns, options, race.replicas, race.timings[2]);
        // A delete takes a whole duration and varies little, so its elections share the rounds.
        let sharers = if *is_failover { 1 } else { race.elections };
        for _ in 0..settings.rounds.div_ceil(sharers) {
            let trial = election.trial(|leader| {
                if *is_failover {
                    settings.plugin(ns, &format!("failover {APP} --yes {}", race.flags))
                } else {
                    let delete = format!("-n {} delete pod {}", ns.name, leader.name);
                    ns.lab.kubectl(&delete)
                }
            });
            trial.announce(race.name, trial.is_clean());
            trials.push(trial);
        }
    });
    let (mut failovers, mut deletes) = (Vec::new(), Vec::new());
    for (is_failover, trials) in jobs.into_iter().zip(results) {
        if is_failover {
            failovers.extend(trials);
        } else {
            deletes.extend(trials);
        }
    }
    (failovers, deletes)
}

/// A control plane that offers coordinated election, and has the policy that enforces reservations.
fn lab_with_policy(settings: &Settings) -> Lab {
    let flags = [
        COORDINATED,
        "--runtime-config=coordination.k8s.io/v1beta1=true",
    ];
    let lab = Lab::start_with(programs::CURRENT, &flags);
    let mut command = lab.command(&settings.plugin, "manifest failover-policy");
    let policy = lab.workspace.spawn(&mut command).finish().exits(0).stdout;
    lab.apply_failover_policy(&policy);
    lab
}

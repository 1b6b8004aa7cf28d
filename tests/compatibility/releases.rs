//! Dead-holder and forced releases, on each elector.

use serde_json::json;

use crate::clients::{APP, CLIENT_GO, Client};
use crate::margin::first_freed;
use crate::report::{Report, median, seconds};
use crate::trials::{Election, Settings, Trial, overlaps, side_by_side};
use lab::namespace::Namespace;
use lab::processes::wait_for;
use lab::{Lab, programs, sleep};

const BRISK: [u32; 3] = [8, 6, 1];
/// The hardest timings that client-go and Python accept: a leader acts for about two durations.
const SLOW_TO_STOP: [u32; 3] = [11, 10, 8];
/// Long enough to tell a candidate that leads at once from one that waits a duration.
const DEAD_HOLDER: [u32; 3] = [15, 10, 2];

const ROWS: [(Client, [u32; 3]); 11] = [
    (CLIENT_GO, SLOW_TO_STOP),
    (CLIENT_GO, BRISK),
    (Client::Go(programs::OLDEST), BRISK),
    (Client::Python("kubernetes"), SLOW_TO_STOP),
    (Client::Python("kubernetes"), BRISK),
    (Client::Python("kubernetes_asyncio"), SLOW_TO_STOP),
    (Client::Python("kubernetes_asyncio"), BRISK),
    (Client::Node, [8, 0, 2]),
    (Client::Rust("kube-lease-manager"), [8, 0, 4]),
    (Client::Rust("kubert"), [8, 0, 6]),
    (Client::Rust("kube-leader-election"), [8, 0, 2]),
];

/// Each client has two elections. A user who may not see Pods sees no exit, so the whole fence is tested.
struct Job {
    client: Client,
    timings: [u32; 3],
    sees_pods: bool,
}

impl Job {
    fn row(&self) -> String {
        format!(
            "{} {}",
            self.client.name(),
            self.client.describe(self.timings)
        )
    }

    fn user_flag(&self, ns: &Namespace) -> String {
        if self.sees_pods {
            return String::new();
        }
        let verbs = ["get", "list", "watch", "update", "patch"];
        ns.user_with("leases-only", json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs}]))
    }
}

pub fn run(settings: &Settings, report: &mut Report) {
    let mut jobs = Vec::new();
    for (client, timings) in ROWS {
        jobs.extend([true, false].map(|sees_pods| Job {
            client,
            timings,
            sees_pods,
        }));
    }
    jobs.retain(|job| settings.selects(&job.row()));
    for job in &jobs {
        job.client.install();
    }
    forced(settings, &jobs, report);
    jobs.retain(|job| job.sees_pods);
    jobs.dedup_by_key(|job| job.client.name());
    dead_holders(settings, &jobs, report);
}

struct Forced {
    trial: Trial,
    /// Seconds from when the old leader stopped until the Lease was free.
    margin: Option<f64>,
}

impl Forced {
    /// A race between two successors is shown in the table, but is not the release's doing.
    fn is_clean(&self, client: Client) -> bool {
        let trial = &self.trial;
        let stopped_in_time = self.margin.is_some_and(|margin| margin > 0.0);
        if client.candidates_race() {
            return stopped_in_time
                && trial.succeeded
                && trial.successor.is_some()
                && !trial.overlapped_old_leader;
        }
        stopped_in_time && trial.is_clean()
    }
}

fn forced(settings: &Settings, jobs: &[Job], report: &mut Report) {
    let results = side_by_side(&Lab::start(), jobs, report, |job, ns, releases| {
        let line = format!("release {APP} --force --yes {}", job.user_flag(ns));
        let election = Election::start(ns, job.client.workload(ns, job.timings), 2, job.timings[2]);
        for _ in 0..settings.rounds {
            let (trial, freed) = first_freed(ns, || election.trial(|_| settings.plugin(ns, &line)));
            let times = freed.zip(trial.old_leader_stopped);
            let margin = times.map(|(freed, stopped)| freed.duration_since(stopped).as_secs_f64());
            let mut release = Forced { trial, margin };
            release.trial.evidence += &format!("\nThe Lease was freed at {freed:?}.");
            release
                .trial
                .announce(&job.row(), release.is_clean(job.client));
            releases.push(release);
            settings.save_logs(&job.row(), &election.workload);
        }
    });
    let mut rows = Vec::new();
    for (pair, results) in jobs.chunks(2).zip(results.chunks(2)) {
        let (job, all) = (&pair[0], || results.iter().flatten());
        let clean = all().filter(|release| release.is_clean(job.client)).count();
        report.require(
            clean == 2 * settings.rounds,
            &format!("{}: a forced release went wrong", job.row()),
        );
        let time = |releases: &[Forced]| {
            seconds(median(
                releases
                    .iter()
                    .filter_map(|release| release.trial.seconds_to_successor()),
            ))
        };
        let least_margin = |releases: &[Forced]| {
            seconds(
                releases
                    .iter()
                    .filter_map(|release| release.margin)
                    .reduce(f64::min),
            )
        };
        rows.push(vec![
            job.client.name(),
            job.client.describe(job.timings),
            format!("{clean} of {}", all().count()),
            overlaps(all().map(|release| &release.trial)),
            time(&results[0]),
            time(&results[1]),
            least_margin(&results[1]),
        ]);
    }
    report.table(
        "Elector | Timings | Clean | Two leaders | New leader after | The same, blind to Pods | Least margin, blind to Pods",
        &rows,
    );
}

/// The only Pod is stopped, and its Lease is released. A new Pod must then lead without waiting a duration.
fn dead_holders(settings: &Settings, jobs: &[Job], report: &mut Report) {
    let results = side_by_side(&Lab::start(), jobs, report, |job, ns, waits| {
        let workload = job
            .client
            .workload(ns, DEAD_HOLDER)
            .replicas(1)
            .start(&ns.nodes(1));
        let old = workload.leader();
        sleep(2.0 * f64::from(DEAD_HOLDER[2]));
        workload.scale(0);
        old.first_exit();
        sleep(DEAD_HOLDER[0].into());
        let state = wait_for("the Lease to expire", || {
            sleep(1.0);
            let listed = settings
                .plugin(ns, &format!("list {APP} -o json"))
                .exits(0)
                .json();
            listed["status"]["state"]
                .as_str()
                .filter(|state| *state != "Held")
                .map(str::to_owned)
        });
        let line = format!(
            "release {APP} --yes --holder={} --timeout=1s -o json",
            ns.holder(APP)
        );
        let released = settings.plugin(ns, &line).exits(0);
        assert_eq!(released.json()["outcome"], "Released", "{released}");

        workload.scale(1);
        let new = workload.leader_other_than(&old);
        workload.assert_no_overlap();
        let lines = new.containers[0].runs().remove(0).lines;
        let is_first_try =
            |text: &str| text.contains("campaigning") || text.contains("ttempting to acquire");
        let first_try = lines
            .iter()
            .find(|line| is_first_try(&line.text))
            .unwrap()
            .time;
        let waited = new.leaderships()[0]
            .from
            .duration_since(first_try)
            .as_secs_f64();
        waits.push((state, waited.max(0.0)));
    });
    let mut rows = Vec::new();
    for (job, mut result) in jobs.iter().zip(results) {
        let (state, waited) = result.pop().unzip();
        let is_quick = waited.is_some_and(|waited| waited < f64::from(DEAD_HOLDER[0]) / 2.0);
        report.require(
            is_quick,
            &format!(
                "{}: a dead holder's release did not help",
                job.client.name()
            ),
        );
        rows.push(vec![
            job.client.name(),
            state.unwrap_or_default(),
            seconds(waited),
        ]);
    }
    report.table(
        "Elector | The dead holder's Lease | A new Pod leads after",
        &rows,
    );
}

//! `risks`' predictions, against real electors in real outages. All the electors sit through each outage together.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::clients::{APP, CLIENT_GO, Client};
use crate::report::{Report, seconds};
use crate::trials::Settings;
use lab::namespace::Namespace;
use lab::objects::bare_lease;
use lab::processes::wait_for;
use lab::workload::Workload;
use lab::{Lab, programs, sleep};

const OLD_CLIENT_GO: Client = Client::Go(programs::OLDEST);
const USUAL: [u32; 3] = [15, 10, 2];

const ROWS: [(Client, [u32; 3]); 28] = [
    (CLIENT_GO, [5, 3, 1]),
    (CLIENT_GO, [8, 6, 1]),
    (CLIENT_GO, [11, 10, 8]),
    (CLIENT_GO, [12, 10, 2]),
    (CLIENT_GO, [15, 5, 2]),
    (CLIENT_GO, USUAL),
    (CLIENT_GO, [15, 10, 5]),
    (CLIENT_GO, [20, 15, 3]),
    (CLIENT_GO, [25, 20, 4]),
    (CLIENT_GO, [30, 15, 7]),
    (CLIENT_GO, [35, 30, 5]),
    (CLIENT_GO, [45, 30, 2]),
    (CLIENT_GO, [60, 40, 10]),
    (CLIENT_GO, [60, 40, 15]),
    (CLIENT_GO, [60, 50, 2]),
    (CLIENT_GO, [137, 107, 26]),
    (OLD_CLIENT_GO, [8, 6, 1]),
    (OLD_CLIENT_GO, USUAL),
    (OLD_CLIENT_GO, [20, 15, 3]),
    (OLD_CLIENT_GO, [35, 30, 5]),
    (OLD_CLIENT_GO, [45, 30, 2]),
    (OLD_CLIENT_GO, [60, 50, 2]),
    (Client::Python("kubernetes"), USUAL),
    (Client::Python("kubernetes_asyncio"), USUAL),
    (Client::Node, [15, 0, 2]),
    (Client::Rust("kube-lease-manager"), [15, 0, 5]),
    (Client::Rust("kubert"), [15, 0, 5]),
    (Client::Rust("kube-leader-election"), [15, 0, 2]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    EtcdPaused,
    ServerStopped,
}

/// A stopped server is away for longer than this, since it takes some seconds to start.
const OUTAGES: [(Kind, f64); 11] = [
    (Kind::EtcdPaused, 1.5),
    (Kind::EtcdPaused, 3.5),
    (Kind::EtcdPaused, 7.5),
    (Kind::EtcdPaused, 12.5),
    (Kind::EtcdPaused, 19.5),
    (Kind::EtcdPaused, 24.5),
    (Kind::EtcdPaused, 35.5),
    (Kind::ServerStopped, 0.0),
    (Kind::ServerStopped, 7.0),
    (Kind::ServerStopped, 18.0),
    (Kind::ServerStopped, 35.0),
];
/// The outage for which the printed changes are applied.
const PLANNED: f64 = 20.0;
/// About as long as the server takes to start.
const SERVER_START: f64 = 4.0;
const CASES_WANTED: usize = 200;

struct Elector<'lab> {
    name: String,
    client: Client,
    ns: Namespace<'lab>,
    workload: Workload,
    /// Its entry in `risks -o json`.
    prediction: Value,
    cases: Vec<Case>,
}

#[derive(Clone, Copy, Debug)]
struct Outage {
    kind: Kind,
    /// For this long no request can have worked.
    at_least: f64,
    /// After this long, one has.
    at_most: f64,
    /// The longest delay of a sleeping thread meanwhile, which shows a miss that a busy machine caused.
    starved: f64,
}

struct Case {
    outage: Outage,
    survived: bool,
    /// Whether it was sure to survive, or sure not to.
    expected: Option<bool>,
    is_changed: bool,
}

pub fn run(settings: &Settings, report: &mut Report) {
    let name = |(client, timings): &(Client, [u32; 3])| {
        format!("{} {}", client.name(), client.describe(*timings))
    };
    let rows: Vec<_> = ROWS
        .iter()
        .filter(|row| settings.selects(&name(row)))
        .collect();
    for (client, _) in &rows {
        client.install();
    }
    let lab = Lab::start();
    let nodes = [lab.node("worker")];
    lab.namespace("default")
        .create(bare_lease("probe", json!({})));
    let mut electors = Vec::new();
    for (index, row) in rows.into_iter().enumerate() {
        let ns = lab.namespace(&format!("outage-{index}"));
        electors.push(Elector {
            name: name(row),
            client: row.0,
            workload: row.0.workload(&ns, row.1).replicas(1).start(&nodes),
            ns,
            prediction: Value::Null,
            cases: Vec::new(),
        });
    }
    predict(settings, &mut electors);

    for (kind, length) in OUTAGES {
        sit_through(&lab, &mut electors, kind, length, false);
    }
    print_other_libraries(&electors, report);
    electors.retain(|elector| matches!(elector.client, Client::Go(_)));
    if electors.is_empty() {
        return;
    }

    let changed: Vec<bool> = electors.iter().map(apply_printed_change).collect();
    predict(settings, &mut electors);
    for (kind, length) in [
        (Kind::EtcdPaused, PLANNED),
        (Kind::ServerStopped, PLANNED - SERVER_START),
    ] {
        sit_through(&lab, &mut electors, kind, length, true);
    }
    print_client_go(settings, &electors, &changed, report);
}

fn predict(settings: &Settings, electors: &mut [Elector]) {
    // Some libraries create their Lease under another field manager than they renew it.
    let now = Timestamp::now();
    for elector in electors.iter() {
        elector.wait_until_it_renews(now);
    }
    let line = format!("risks -A --outage {PLANNED}s -o json");
    let answer = settings.plugin(&electors[0].ns, &line).exits(0).json();
    for elector in electors {
        let mut elections = answer["elections"].as_array().unwrap().iter();
        let own = elections.find(|it| it["namespace"] == elector.ns.name);
        elector.prediction = own.expect("an election is missing").clone();
    }
}

/// Gives false if `risks` printed none, because the elector survives as it is.
fn apply_printed_change(elector: &Elector) -> bool {
    let mut risks = elector.prediction["risks"].as_array().unwrap().iter();
    let Some(risk) = risks.find(|it| it["risk"] == "short-deadline") else {
        return false;
    };
    let command = risk["steps"][0]["command"].as_str().unwrap();
    let old = elector.workload.leader();
    elector
        .ns
        .lab
        .kubectl(command.strip_prefix("kubectl ").unwrap())
        .exits(0);
    wait_for("the old Pod to go", || old.object().is_none().then_some(()));
    elector.free_if_abandoned();
    true
}

fn sit_through(lab: &Lab, electors: &mut [Elector], kind: Kind, length: f64, is_changed: bool) {
    for elector in electors.iter() {
        elector.wait_until_it_renews(Timestamp::UNIX_EPOCH);
    }
    // The outage must not always begin at the same point between two renewals.
    sleep(1.0 + 2.0 * fastrand::f64());
    let began = Timestamp::now();
    let outage = cause(lab, kind, length);
    let ended = Timestamp::now();
    eprintln!("{outage:.1?}");
    electors.iter().for_each(Elector::free_if_abandoned);
    for elector in electors {
        // Whichever process renews next, the fate of the one that led is settled by then.
        elector.wait_until_it_renews(ended);
        let mut leaderships = elector.workload.leaderships().into_iter();
        let survived = leaderships.any(|it| it.from < began && it.to.is_none());
        let limit = |field: &str| elector.prediction[field].as_f64();
        let mut expected = None;
        if limit("survivesSeconds").is_some_and(|survives| outage.at_most <= survives) {
            expected = Some(true);
        } else if limit("endsSeconds").is_some_and(|ends| outage.at_least >= ends) {
            expected = Some(false);
        }
        if expected == Some(!survived) {
            eprintln!("{}: WRONG\n{}", elector.name, elector.workload.logs());
        }
        elector.cases.push(Case {
            outage,
            survived,
            expected,
            is_changed,
        });
    }
}

fn cause(lab: &Lab, kind: Kind, length: f64) -> Outage {
    let is_over = AtomicBool::new(false);
    let watch_for_delays = || {
        let mut longest: f64 = 0.0;
        while !is_over.load(Ordering::Relaxed) {
            let start = Instant::now();
            sleep(0.01);
            longest = longest.max(start.elapsed().as_secs_f64());
        }
        longest
    };
    std::thread::scope(|threads| {
        let delays = threads.spawn(watch_for_delays);
        let start = Instant::now();
        if kind == Kind::EtcdPaused {
            lab.stall_etcd();
            sleep(length);
            lab.resume_etcd();
        } else {
            lab.kill_server();
            sleep(length);
            lab.start_server();
        }
        let probe = lab.namespace("default").lease_path("probe");
        let write = json!({"spec": {"holderIdentity": Timestamp::now().to_string()}});
        wait_for("a write", || lab.api().call("PATCH", &probe, &write).ok());
        let at_most = start.elapsed().as_secs_f64();
        is_over.store(true, Ordering::Relaxed);
        Outage {
            kind,
            at_least: length,
            at_most,
            starved: delays.join().unwrap(),
        }
    })
}

impl Elector<'_> {
    /// Spares the next process its wait of a whole duration.
    fn free_if_abandoned(&self) {
        let leads = self.workload.pods().iter().any(|pod| pod.is_leading());
        if matches!(self.client, Client::Go(_)) && !leads && !self.ns.holder(APP).is_empty() {
            self.ns.patch_spec(APP, json!({"holderIdentity": ""}));
        }
    }

    /// Some libraries never lead again after an outage, so a Pod that stays silent is replaced.
    fn wait_until_it_renews(&self, since: Timestamp) {
        let has_renewed = || {
            self.free_if_abandoned();
            let lease = self.ns.find_lease(APP)?;
            let renewed: Timestamp = lease["spec"]["renewTime"].as_str()?.parse().ok()?;
            let leads = self.workload.pods().iter().any(|pod| pod.is_leading());
            (leads && renewed > since).then_some(())
        };
        if !matches!(self.client, Client::Go(_)) {
            let patience = Instant::now();
            while has_renewed().is_none() && patience.elapsed().as_secs() < 6 {
                sleep(0.1);
            }
            if has_renewed().is_none() {
                self.workload.pods().iter().for_each(|pod| pod.delete());
            }
        }
        wait_for(&format!("a renewal by {}", self.name), has_renewed);
    }

    /// How many of the cases in which `expected` was sure came out so, and how many there were.
    fn tally(&self, expected: bool) -> (usize, usize) {
        let sure = || {
            self.cases
                .iter()
                .filter(move |it| it.expected == Some(expected))
        };
        (
            sure().filter(|it| it.survived == expected).count(),
            sure().count(),
        )
    }
}

fn print_client_go(
    settings: &Settings,
    electors: &[Elector],
    changed: &[bool],
    report: &mut Report,
) {
    let mut rows = Vec::new();
    let mut sure = 0;
    for (elector, was_changed) in electors.iter().zip(changed) {
        let name = &elector.name;
        for timing in elector.prediction["timings"].as_object().unwrap().values() {
            report.require(
                timing["source"] == "read",
                &format!("{name}: a timing was not read"),
            );
        }
        let mut after_change = Vec::new();
        for case in &elector.cases {
            let Case {
                outage, survived, ..
            } = case;
            let problem = format!("{name}: survived is {survived} in {outage:.1?}");
            report.require(case.expected != Some(!survived), &problem);
            // A server that was slow to start made a longer outage than the change was for.
            let was_covered = case.expected.is_some() || outage.at_most <= PLANNED;
            if case.is_changed && *was_changed && was_covered {
                report.require(*survived, &format!("with the printed change, {problem}"));
                after_change.push(*survived);
            }
        }
        let survived_change = after_change.iter().filter(|survived| **survived).count();
        let tallies = [
            elector.tally(true),
            elector.tally(false),
            (survived_change, after_change.len()),
        ];
        sure += tallies[0].1 + tallies[1].1;
        let cells = tallies.map(|(right, all)| format!("{right} of {all}"));
        rows.push([vec![name.clone()], cells.into()].concat());
        settings.save_logs(name, &elector.workload);
    }
    report.table(
        "Elector | Sure to survive, and did | Sure to end, and did | Survived with the printed change",
        &rows,
    );
    let starved = electors
        .iter()
        .flat_map(|it| &it.cases)
        .map(|it| it.outage.starved);
    let starved = seconds(starved.reduce(f64::max));
    println!("\n{sure} sure predictions. The machine delayed a thread by at most {starved}.");
    let has_enough = sure >= CASES_WANTED || !settings.only.is_empty();
    report.require(has_enough, "too few predictions were sure");
}

fn print_other_libraries(electors: &[Elector], report: &mut Report) {
    let mut rows = Vec::new();
    for elector in electors
        .iter()
        .filter(|it| !matches!(it.client, Client::Go(_)))
    {
        let is_marked = elector.prediction["survivesSeconds"].is_null();
        let problem = format!("{}: client-go's rule was applied to it", elector.name);
        report.require(is_marked, &problem);
        let mut row = vec![elector.name.clone()];
        for kind in [Kind::EtcdPaused, Kind::ServerStopped] {
            let lengths = |survived: bool| {
                let cases = elector
                    .cases
                    .iter()
                    .filter(move |it| it.outage.kind == kind);
                cases
                    .filter(move |it| it.survived == survived)
                    .map(|it| it.outage.at_most)
            };
            row.push(seconds(lengths(true).reduce(f64::max)));
            row.push(seconds(lengths(false).reduce(f64::min)));
        }
        rows.push(row);
    }
    if !rows.is_empty() {
        report.table(
            "Elector | etcd paused: longest survived | Shortest that ended it | \
             Server stopped: longest survived | Shortest that ended it",
            &rows,
        );
    }
}

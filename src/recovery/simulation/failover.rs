//! Seeded failovers among three candidates, by the real engine.
//!
//! The leader may crash and restart at any time, takes any time to stop once it is evicted, and has its
//! exits reported late. The plugin's requests may hang, and it may be killed.

use std::cell::{Cell, RefCell};

use strum::IntoEnumIterator;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::cluster::failure::Failure;
use crate::cluster::request::TimeoutPolicy;
use crate::model::examples::{POD, looked_up};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::pod::Pod;
use crate::model::time::seconds;
use crate::recovery::rules::failover::method::MethodChoice;
use crate::recovery::rules::failover::plan::{Move, Steering, reservation_window};
use crate::recovery::rules::failover::situation::FailoverMethod;
use crate::recovery::rules::plan::{Method, Plan};
use crate::recovery::run::api::Api;
use crate::recovery::run::engine::Engine;
use crate::recovery::run::failover::api::FailoverApi;
use crate::recovery::run::failover::mover::move_all;
use crate::recovery::run::failover::outcome::{FailoverEnding, FailoverOutcome};
use crate::recovery::run::failover::task::{FailoverTask, Mover};
use crate::recovery::run::prepare::prepare;
use crate::recovery::run::task::{EngineOptions, Job};
use crate::recovery::simulation::elector::{Family, Leadership};
use crate::recovery::simulation::scene::{Scene, Stage, pod};
use crate::recovery::simulation::server::Server;

const TARGET: &str = "target";
const SEEDS: u64 = 15;

impl FailoverApi for Server {
    async fn evict_pod(&self, _: &Pod) -> Result<(), Failure> {
        let evict = || {
            self.evicted.cancel();
            Ok(())
        };
        self.exchange(TimeoutPolicy::OneTry, evict).await
    }

    async fn move_back(&self, _: &str, _: &LeaseCandidate) -> Result<(), Failure> {
        unreachable!("no scene is coordinated")
    }
}

/// Gives the holder that the failover reported as the new leader, if it did.
async fn play(method: FailoverMethod, family: Family, seed: u64) -> Option<String> {
    // This scene's timings never make two leaders by themselves, so every overlap counts.
    let stage = Stage::new(Scene::CutOff, family, seed);
    let duration = stage.timings.duration;
    let case = format!("{method} {family:?}, seed {seed}");
    let standby = async |name| {
        sleep(duration + stage.server.up_to(duration)).await;
        stage.run_elector(name, 0, &Cell::new(false)).await;
    };
    let electors = async {
        tokio::join!(leader(&stage), standby(TARGET), standby("rival"));
        std::future::pending().await
    };
    let failover = async {
        sleep(2 * duration + stage.server.up_to(duration)).await;
        let may_be_killed = method == FailoverMethod::Evict || family.reads_written_duration();
        let lifetime = if may_be_killed && stage.server.one_in(4) {
            stage.server.up_to(3 * duration)
        } else {
            100 * duration
        };
        let ending = timeout(lifetime, fail_over(&stage, method)).await;
        sleep(12 * duration).await;
        let is_led = stage.leaderships.borrow().iter().any(|it| it.to.is_none());
        assert!(is_led, "{case}: nobody leads after {ending:?}");
        ending.ok().flatten()
    };
    let ending = tokio::select! { biased; ending = failover => ending, never = electors => never };
    let leaderships = stage.leaderships.borrow();
    let overlaps = |new: &Leadership| {
        let mut earlier = leaderships.iter().filter(|old| old.from < new.from);
        earlier.any(|old| old.to > Some(new.from))
    };
    assert!(
        !leaderships.iter().any(overlaps),
        "{case}: two leaders after {ending:?}"
    );
    match ending {
        Some(FailoverEnding::Led { judged, .. }) => judged.lease.holder().map(str::to_owned),
        _ => None,
    }
}

/// The leader's container, which is restarted until its Pod is evicted, and its kubelet.
async fn leader(stage: &Stage) {
    let server = &stage.server;
    let duration = stage.timings.duration;
    let (exits, mut unreported) = tokio::sync::mpsc::unbounded_channel();
    let runs = async {
        let mut lifetime = 2 * duration + server.up_to(12 * duration);
        let mut run = 0;
        while !server.evicted.is_cancelled() {
            let killed = async {
                server.evicted.cancelled().await;
                sleep(server.up_to(duration)).await;
            };
            let is_cut_off = Cell::new(false);
            let process = timeout(lifetime, stage.run_elector(POD, run, &is_cut_off));
            tokio::select! { biased; _ = process => {}, () = killed => {} }
            let finished = server.now().after(stage.clock_lead).whole_seconds();
            exits.send(finished).unwrap();
            sleep(seconds(1) + server.up_to(seconds(1))).await;
            lifetime = 1000 * duration;
            run += 1;
        }
    };
    let kubelet = async {
        while let Some(finished) = unreported.recv().await {
            sleep(server.up_to(seconds(6))).await;
            server.pod.send_replace(pod(Some(finished)));
        }
    };
    tokio::join!(runs, kubelet);
}

/// Gives `None` if the first leader has lost the Lease before the failover begins.
async fn fail_over(stage: &Stage, method: FailoverMethod) -> Option<FailoverEnding> {
    let server = &stage.server;
    let judged = server.judged();
    judged.lease.holder().filter(|it| it.starts_with(POD))?;
    let duration = stage.timings.duration;
    let planned = Move {
        choice: match method {
            FailoverMethod::Evict => MethodChoice::Evict,
            FailoverMethod::Fence => MethodChoice::Fence(None),
        },
        standbys: Vec::new(),
        steering: if stage.family.has_fixed_identity() {
            Steering::Name {
                holder: TARGET.to_owned(),
                reserves: method == FailoverMethod::Evict,
            }
        } else {
            Steering::Reserve(TARGET.to_owned())
        },
        other_leases: Vec::new(),
    };
    let job = Job {
        judged: Judged {
            holder: looked_up(judged.clone().into_lease(), HolderStatus::Running).holder,
            ..judged
        },
        plan: Plan::Act(Method::Fence),
        goal: planned.goal(reservation_window(duration, 2 * duration)),
        exact: true,
    };
    let options = EngineOptions::default();
    let task = prepare(server, vec![job], &options).await.tasks.pop()?;
    let cancel = CancellationToken::new();
    let mover = Mover {
        api: server,
        engine: &Engine::new(server, &options, cancel.clone(), &|_, _| ()).await,
        options: &options,
        timeout: 2 * duration,
        cancel,
        on_event: &|_, _| (),
    };
    let ending = RefCell::new(None);
    let keep = async |_: &FailoverTask, outcome: FailoverOutcome| {
        ending.replace(Some(outcome.ending));
    };
    move_all(&mover, &[FailoverTask { task, planned }], keep).await;
    ending.take()
}

#[tokio::test(start_paused = true)]
async fn a_failover_never_makes_two_leaders_and_always_leaves_one() {
    for method in [FailoverMethod::Evict, FailoverMethod::Fence] {
        for family in Family::iter() {
            let mut leaders = Vec::new();
            for seed in 0..SEEDS {
                leaders.extend(play(method, family, seed).await);
            }
            let on_target = leaders.iter().filter(|it| it.starts_with(TARGET)).count();
            println!(
                "{method} {family:?}: {} new leaders, {on_target} on target",
                leaders.len()
            );
            // Refusing everything must not pass. Kubert's standbys may sleep past the timeout.
            let least = if family == Family::Kubert {
                1
            } else {
                SEEDS / 3
            };
            assert!(leaders.len() as u64 >= least, "{method} {family:?}");
            if family == Family::ClientGo {
                assert_eq!(on_target, leaders.len(), "{method}: {leaders:?}");
            }
        }
    }
}

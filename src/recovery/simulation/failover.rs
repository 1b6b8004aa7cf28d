//! Seeded failovers among three candidates, by the real engine.
//!
//! The leader may crash and restart at any time, takes any time to stop once it is evicted, and has its
//! exits reported late. The plugin's requests may hang, and it may be killed.

use std::cell::Cell;

use strum::IntoEnumIterator;
use tokio::time::{sleep, timeout};

use crate::model::examples::{POD, looked_up};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::time::seconds;
use crate::recovery::options::{Command, Method, Options};
use crate::recovery::outcome::{Outcome, Succession};
use crate::recovery::plan::{Stop, Then};
use crate::recovery::simulation::elector::{Family, Leadership};
use crate::recovery::simulation::scene::{Scene, Stage, exit, pod};
use crate::recovery::simulation::seeds;
use crate::recovery::successor::Move;
use crate::recovery::successor::method::MethodChoice;
use crate::recovery::successor::standby::Standby;
use crate::recovery::successor::steering::Steering;

const TARGET: &str = "target";
/// A Pod that is Ready and never tries to become leader.
const BYSTANDER: &str = "bystander";

/// Gives the holder that the failover reported as the new leader, if it did.
async fn play(method: Method, target: &str, family: Family, seed: u64) -> Option<String> {
    // This scene's timings never make two leaders by themselves, so every overlap counts.
    let stage = Stage::new(Scene::CutOff, family, seed);
    let duration = stage.timings.duration;
    let case = format!("{method:?} to {target}, {family:?}, seed {seed}");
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
        let may_be_killed = method == Method::Evict || family.reads_written_duration();
        let lifetime = if may_be_killed && stage.server.one_in(4) {
            stage.server.up_to(3 * duration)
        } else {
            100 * duration
        };
        let ending = timeout(lifetime, fail_over(&stage, method, target)).await;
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
    match ending?.successor {
        Some(Succession::Led { judged, .. }) => judged.lease.holder().map(str::to_owned),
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
            let started = stage.node_time();
            let process = timeout(lifetime, stage.run_elector(POD, run, &is_cut_off));
            tokio::select! { biased; _ = process => {}, () = killed => {} }
            exits.send(exit(started, stage.node_time())).unwrap();
            sleep(seconds(1) + server.up_to(seconds(1))).await;
            lifetime = 1000 * duration;
            run += 1;
        }
    };
    let kubelet = async {
        while let Some(exit) = unreported.recv().await {
            sleep(server.up_to(seconds(6))).await;
            server.pod.send_replace(pod(Some(exit)));
        }
    };
    tokio::join!(runs, kubelet);
}

/// Gives `None` if the first leader has lost the Lease before the failover begins.
async fn fail_over(stage: &Stage, method: Method, target: &str) -> Option<Outcome> {
    let judged = stage.server.judged();
    judged.lease.holder().filter(|it| it.starts_with(POD))?;
    let judged = Judged {
        holder: looked_up(judged.clone().into_lease(), HolderStatus::Running).holder,
        ..judged
    };
    let options = Options {
        command: Command::Failover,
        force: true,
        fences_if_renewed: true,
        timeout: Some(2 * stage.timings.duration),
        ..Options::default()
    };
    let mut plan = stage.plan(judged, &options).await?;
    let mut choice = MethodChoice::Fence(None);
    if method == Method::Evict {
        choice = MethodChoice::Evict;
        plan.stop = Stop::Evict;
    }
    let mut steering = Steering::Reserve(target.to_owned());
    if stage.family.has_fixed_identity() {
        steering = Steering::Name {
            holder: target.to_owned(),
            reserves: method == Method::Evict,
        };
    }
    plan.then = Then::HandOver(Move {
        unblocks_rollout: false,
        choice,
        standbys: vec![Standby {
            pod: None,
            node: None,
            name_in_identity: Some(target.to_owned()),
        }],
        steering,
    });
    Some(stage.run(plan, &options).await)
}

/// Refusing everything must not pass, so some runs must report a new leader. Gives those leaders.
async fn play_all(method: Method, target: &str, family: Family) -> Vec<String> {
    let count = seeds() * 3 / 8;
    let mut leaders = Vec::new();
    for seed in 0..count {
        leaders.extend(play(method, target, family, seed).await);
    }
    let on_target = leaders.iter().filter(|it| it.starts_with(target)).count();
    let case = format!("{method:?} to {target}, {family:?}");
    println!(
        "{case}: {} new leaders, {on_target} on target",
        leaders.len()
    );
    // Kubert's standbys may sleep past the timeout.
    let least = if family == Family::Kubert {
        1
    } else {
        count / 3
    };
    assert!(leaders.len() as u64 >= least, "{case}");
    leaders
}

#[tokio::test(start_paused = true)]
async fn a_failover_never_makes_two_leaders_and_always_leaves_one() {
    for method in [Method::Evict, Method::Fence] {
        for family in Family::iter() {
            let leaders = play_all(method, TARGET, family).await;
            if family == Family::ClientGo {
                assert!(
                    leaders.iter().all(|it| it.starts_with(TARGET)),
                    "{leaders:?}"
                );
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_one_to_a_pod_that_never_campaigns() {
    for method in [Method::Evict, Method::Fence] {
        for family in Family::iter() {
            play_all(method, BYSTANDER, family).await;
        }
    }
}

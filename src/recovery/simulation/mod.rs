//! The real engine, time limits included, against a model of each family of elector. Time is simulated.
//!
//! The promise's limits are the model's. No holder is frozen, and none with unsafe timings is cut off outside a
//! fence. A fence is abandoned only among candidates that read its duration.

mod elector;
mod failover;
mod scene;
mod server;

use std::time::Duration;

use strum::IntoEnumIterator;

use crate::recovery::simulation::elector::Family;
use crate::recovery::simulation::scene::{Rules, Scene, Trial, play};

/// `SIMULATION_SEEDS` asks for a longer run.
fn seeds() -> u64 {
    std::env::var("SIMULATION_SEEDS").map_or(40, |count| count.parse().unwrap())
}

/// At least `percent` of the runs must hand over, so that refusing everything does not pass.
async fn assert_safe(scene: Scene, family: Family, percent: usize) -> Vec<Trial> {
    let mut trials = Vec::new();
    for seed in 0..seeds() {
        let trial = play(scene, family, Rules::Current, seed).await;
        assert!(
            !trial.had_two_leaders,
            "{scene:?} {family:?}, seed {seed}: {:?}",
            trial.ending
        );
        trials.push(trial);
    }
    let handovers = trials.iter().filter(|trial| trial.was_handed_over).count();
    println!(
        "{scene:?} {family:?}: {handovers} handovers in {} runs",
        trials.len()
    );
    assert!(
        100 * handovers >= percent * trials.len(),
        "{scene:?} {family:?}"
    );
    trials
}

async fn assert_unsafe(scene: Scene, family: Family, rules: Rules) {
    for seed in 0..1000 {
        if play(scene, family, rules, seed).await.had_two_leaders {
            return println!("{scene:?} {family:?} {rules:?}: two leaders with seed {seed}");
        }
    }
    panic!("{scene:?} {family:?} {rules:?} never made two leaders");
}

#[tokio::test(start_paused = true)]
async fn a_fence_never_makes_two_leaders() {
    for family in Family::iter() {
        assert_safe(Scene::Forced, family, 75).await;
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_one_that_is_abandoned_among_candidates_that_read_its_duration() {
    for family in Family::iter().filter(|family| family.reads_written_duration()) {
        assert_safe(Scene::ForcedAndAbandoned, family, 25).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_exit_ends_the_fence_within_three_seconds_and_a_late_report_is_no_danger() {
    for family in Family::iter() {
        let trials = assert_safe(Scene::ForcedWithPod, family, 50).await;
        if family == Family::ClientGo {
            let delays: Vec<Duration> = trials
                .iter()
                .filter_map(|trial| trial.exit_to_clear)
                .collect();
            assert!(2 * delays.len() > trials.len(), "{delays:?}");
            assert!(delays.iter().all(|delay| delay.as_secs() < 3), "{delays:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn neither_a_crashing_namesake_nor_an_assumed_exit_ends_the_fence() {
    for scene in [Scene::BesideCrashLoop, Scene::AssumedExit] {
        for family in [Family::ClientGo, Family::Python, Family::Fabric8] {
            assert_safe(scene, family, 75).await;
        }
        assert_unsafe(scene, Family::ClientGo, Rules::AnyExit).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_safety_wait_outlasts_a_leader_that_is_cut_off_and_has_no_pod() {
    for family in Family::iter() {
        // With no duration the Lease is Held for a minute, and a plain release refuses.
        let percent = if family == Family::Node { 0 } else { 75 };
        assert_safe(Scene::CutOff, family, percent).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_safety_wait_spares_a_leader_that_outlives_an_outage() {
    for family in Family::iter() {
        // This one campaigns again and renews, which ends the release.
        let percent = if family == Family::KubeLeaderElection {
            0
        } else {
            10
        };
        assert_safe(Scene::AfterOutage, family, percent).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_rules_of_the_first_release_do_make_two_leaders() {
    for (scene, family) in [
        (Scene::Forced, Family::ClientGo),
        (Scene::Forced, Family::Python),
        (Scene::Forced, Family::Node),
        (Scene::CutOff, Family::ClientGo),
    ] {
        assert_unsafe(scene, family, Rules::FirstRelease).await;
    }
}

#[tokio::test(start_paused = true)]
async fn so_does_clearing_a_stale_lease_with_no_safety_wait() {
    assert_unsafe(Scene::AfterOutage, Family::ClientGo, Rules::NoSafetyWait).await;
}

//! One seeded run: a leader, a standby, some faults, and a release by the real engine.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::model::examples::{NOW, POD, UUID, ago, looked_up};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::model::time::{DAY, Time, seconds};
use crate::model::verdict::{GRACE, State};
use crate::recovery::rules::exit::{ContainerRuns, EndedRun, PodRuns};
use crate::recovery::rules::goal::Goal;
use crate::recovery::rules::plan::{Method, ReleaseOptions, plan};
use crate::recovery::run::api::Api;
use crate::recovery::run::engine::Engine;
use crate::recovery::run::outcome::Ending;
use crate::recovery::run::prepare::prepare;
use crate::recovery::run::task::{EngineOptions, Job, Task};
use crate::recovery::simulation::elector::{Elector, Family, Leadership, Timings};
use crate::recovery::simulation::server::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scene {
    /// `--force` on a live leader with no Pod. Its requests may hang once the fence is up.
    Forced,
    /// The same with an outage, or with the plugin killed on the way.
    ForcedAndAbandoned,
    /// `--force` on a leader whose kubelet reports its exits, late. It may crash and restart at any time.
    ForcedWithPod,
    /// A plain release of a leader that is cut off, and whose Pod was force-deleted.
    CutOff,
    /// A plain release as soon as an outage has made a live leader look Stale.
    AfterOutage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    Current,
    /// Version 0.1.0: a fence of one duration and one interval, and no wait once a Pod is not found.
    FirstRelease,
    /// A Stale Lease is cleared at once.
    NoSafetyWait,
}

#[derive(Debug)]
pub struct Trial {
    pub ending: Option<Ending>,
    pub was_handed_over: bool,
    pub had_two_leaders: bool,
    /// The time to the last write, from the first exit that was reported under the fence.
    pub exit_to_clear: Option<Duration>,
}

pub struct Stage {
    scene: Scene,
    pub family: Family,
    pub timings: Timings,
    pub clock_lead: Duration,
    pub server: Server,
    pub leaderships: RefCell<Vec<Leadership>>,
    leader_is_cut_off: Cell<bool>,
    exit_reported: Cell<Option<Instant>>,
}

pub async fn play(scene: Scene, family: Family, rules: Rules, seed: u64) -> Trial {
    let stage = Stage::new(scene, family, seed);
    let duration = stage.timings.duration;
    let release = async {
        sleep(2 * duration + stage.server.up_to(duration)).await;
        let ending = stage.release(rules).await;
        sleep(4 * duration).await;
        ending
    };
    let electors = async {
        tokio::join!(stage.leader(), stage.standby(), stage.cut_off_under_fence());
        std::future::pending().await
    };
    let ending = tokio::select! { biased; ending = release => ending, never = electors => never };
    let leaderships = stage.leaderships.borrow();
    let overlaps = |new: &Leadership| {
        leaderships
            .iter()
            .any(|old| old.from < new.from && old.to > Some(new.from))
    };
    let mut successors = leaderships
        .iter()
        .filter(|leadership| leadership.follows_plugin);
    let times = stage.exit_reported.get().zip(*stage.server.freed.borrow());
    Trial {
        ending,
        was_handed_over: successors.clone().next().is_some(),
        // Some timings give two leaders with no release at all. Those are not counted.
        had_two_leaders: successors.any(overlaps),
        exit_to_clear: times.map(|(exit, freed)| freed - exit),
    }
}

fn random_timings(scene: Scene, family: Family, random: &mut Rng) -> Timings {
    let duration: u64 = match family {
        Family::Pekko => 120_000,
        Family::Node => 20_000,
        _ => 1000 * random.u64(8..24),
    };
    // client-go insists on duration > deadline > 1.2 x retry period.
    let deadline = random.u64(duration / 2..duration - 1000);
    let mut retry = random.u64(1000..deadline * 5 / 6);
    // A leader with unsafe timings that is also cut off is beyond the promise. Only client-go and Python allow them.
    let allows_unsafe = matches!(
        family,
        Family::ClientGo | Family::OldClientGo | Family::Python
    );
    if scene == Scene::CutOff || !allows_unsafe {
        retry = retry.min(duration - deadline - 500);
    }
    Timings {
        duration: Duration::from_millis(duration),
        deadline: Duration::from_millis(deadline),
        retry: Duration::from_millis(retry),
    }
}

impl Stage {
    pub fn new(scene: Scene, family: Family, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let timings = random_timings(scene, family, &mut random);
        let Timings {
            duration,
            deadline,
            retry,
        } = timings;
        let manager = match family {
            Family::Java => "Kubernetes Java Client",
            Family::Pekko => "pekko-http",
            _ => "operator",
        };
        let mut lease = Lease {
            key: Key::new("apps", "lock"),
            uid: "uid".into(),
            resource_version: "1".into(),
            created: Some(ago(DAY)),
            manager: Some(manager.into()),
            ..Lease::default()
        };
        if family == Family::Camel {
            lease.labels.insert("provider".into(), "camel".into());
        }
        // A renewal takes four messages, and must fit into what its own election leaves to spare.
        let spare = (duration - deadline)
            .abs_diff(retry)
            .min(duration - deadline);
        let longest_delay = (spare / 4).min(duration / 16).mul_f64(random.f64());
        let has_hangs = random.bool() && scene != Scene::ForcedWithPod;
        let hang_spacing = match scene {
            // Each hang starts a safety wait again, so it needs a quiet spell to end.
            Scene::CutOff | Scene::AfterOutage => 3 * duration + seconds(60),
            _ if family.reads_written_duration() => Duration::ZERO,
            // Two hangs in a row are an outage to a candidate that times the fence by its own duration.
            _ => duration,
        };
        Self {
            scene,
            family,
            timings,
            clock_lead: seconds(if random.bool() { random.i64(0..120) } else { 0 }),
            server: Server {
                start: Instant::now(),
                random: RefCell::new(random),
                lease: RefCell::new(lease),
                pod: watch::Sender::new(pod(None)),
                longest_delay,
                outage: RefCell::default(),
                hang_spacing: has_hangs.then_some(hang_spacing),
                last_hang: Cell::new(None),
                fenced: watch::Sender::new(None),
                freed: watch::Sender::new(None),
                evicted: CancellationToken::new(),
            },
            leaderships: RefCell::default(),
            leader_is_cut_off: Cell::new(false),
            exit_reported: Cell::new(None),
        }
    }

    pub async fn run_elector(&self, pod: &str, run: u8, is_cut_off: &Cell<bool>) {
        let identity = if self.family.has_fixed_identity() {
            pod.to_owned()
        } else {
            format!("{pod}_{run:02x}{}", &UUID[2..])
        };
        let elector = Elector {
            server: &self.server,
            family: self.family,
            timings: self.timings,
            identity,
            clock_lead: self.clock_lead,
            leaderships: &self.leaderships,
            is_cut_off,
            observed: RefCell::new((String::new(), Instant::now())),
        };
        elector.run().await;
    }

    async fn leader(&self) {
        if self.scene != Scene::ForcedWithPod {
            return self.run_elector(POD, 0, &self.leader_is_cut_off).await;
        }
        let server = &self.server;
        let duration = self.timings.duration;
        let (exits, mut unreported) = tokio::sync::mpsc::unbounded_channel();
        let runs = async {
            let mut lifetime = 2 * duration + server.up_to(3 * duration);
            for run in 0..2 {
                timeout(
                    lifetime,
                    self.run_elector(POD, run, &self.leader_is_cut_off),
                )
                .await
                .ok();
                exits
                    .send(server.now().after(self.clock_lead).whole_seconds())
                    .unwrap();
                sleep(seconds(1) + server.up_to(seconds(1))).await;
                lifetime = 20 * duration;
            }
        };
        let kubelet = async {
            while let Some(finished) = unreported.recv().await {
                sleep(server.up_to(seconds(6))).await;
                server.pod.send_replace(pod(Some(finished)));
                let fenced = server
                    .fenced
                    .borrow()
                    .map(|at| NOW.after(at - server.start + self.clock_lead));
                if fenced.is_some_and(|fenced| finished > fenced)
                    && self.exit_reported.get().is_none()
                {
                    self.exit_reported.set(Some(Instant::now()));
                }
            }
        };
        tokio::join!(runs, kubelet);
    }

    /// Where the Lease would expire by itself, the standby starts at the worst time: just as it is freed.
    async fn standby(&self) {
        if matches!(self.scene, Scene::CutOff | Scene::AfterOutage) {
            self.server
                .freed
                .subscribe()
                .wait_for(Option::is_some)
                .await
                .ok();
        } else {
            sleep(self.timings.duration + self.server.up_to(self.timings.duration)).await;
        }
        self.run_elector("standby", 0, &Cell::new(false)).await;
    }

    async fn cut_off_under_fence(&self) {
        self.server
            .fenced
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok();
        self.leader_is_cut_off.set(self.server.one_in(2));
    }

    /// Gives `None` if the release is refused, or the plugin is killed.
    async fn release(&self, rules: Rules) -> Option<Ending> {
        let lifetime = self.start_faults().await;
        let is_forced = !matches!(self.scene, Scene::CutOff | Scene::AfterOutage);
        let release = ReleaseOptions {
            force: is_forced,
            fences_if_renewed: true,
            ..ReleaseOptions::default()
        };
        let mut options = EngineOptions {
            release,
            ..EngineOptions::default()
        };
        let judged = self.look_up();
        let job = Job {
            plan: plan(&judged, &options.release),
            judged,
            goal: Goal::Clear,
            exact: true,
        };
        let mut task = prepare(&self.server, vec![job], &options)
            .await
            .tasks
            .pop()?;
        self.apply(rules, &mut task, &mut options.release);
        let engine =
            Engine::new(&self.server, &options, CancellationToken::new(), &|_, _| ()).await;
        let outcome = timeout(lifetime, engine.execute(&task)).await.ok()?;
        Some(outcome.ending)
    }

    /// Waits until the user would run the release, and gives how long the plugin lives.
    async fn start_faults(&self) -> Duration {
        let server = &self.server;
        let duration = self.timings.duration;
        let now = server.start.elapsed();
        match self.scene {
            Scene::ForcedAndAbandoned if server.one_in(2) => return server.up_to(3 * duration),
            Scene::ForcedAndAbandoned => {
                let from = now + server.up_to(2 * duration);
                server
                    .outage
                    .replace(from..from + server.up_to(4 * duration));
            }
            Scene::CutOff => {
                self.leader_is_cut_off.set(true);
                sleep(server.up_to(2 * duration)).await;
            }
            Scene::AfterOutage => {
                server.outage.replace(now..Duration::MAX);
                while server.judged().verdict.state == State::Held {
                    sleep(seconds(1)).await;
                }
                server.outage.take();
            }
            Scene::Forced | Scene::ForcedWithPod => {}
        }
        100 * duration
    }

    fn look_up(&self) -> Judged {
        let judged = self.server.judged();
        let is_first_leader = judged
            .lease
            .holder()
            .is_some_and(|holder| holder.starts_with(POD));
        let status = match self.scene {
            Scene::ForcedWithPod if is_first_leader => HolderStatus::Running,
            Scene::CutOff => HolderStatus::NotFound,
            _ => HolderStatus::Unknown,
        };
        Judged {
            holder: looked_up(judged.clone().into_lease(), status).holder,
            ..judged
        }
    }

    fn apply(&self, rules: Rules, task: &mut Task, options: &mut ReleaseOptions) {
        let verdict = &task.judged.verdict;
        match (rules, self.scene) {
            (Rules::Current, _) => {}
            (Rules::FirstRelease, Scene::CutOff) if verdict.state == State::Held => {
                task.method = Method::SafetyWait(seconds(verdict.remaining() + GRACE));
            }
            (Rules::FirstRelease, Scene::CutOff) | (Rules::NoSafetyWait, _) => {
                task.method = Method::AtOnce
            }
            (Rules::FirstRelease, _) if verdict.duration.is_none() => {
                task.method = Method::Unfenced
            }
            (Rules::FirstRelease, _) => {
                options.fence_for = Some(task.duration + self.timings.retry)
            }
        }
    }
}

pub fn pod(finished: Option<Time>) -> PodRuns {
    let last_ended = finished.map(|finished| EndedRun {
        id: None,
        started: None,
        finished,
    });
    PodRuns {
        uid: "uid".into(),
        node: Some("worker-1".into()),
        containers: vec![ContainerRuns {
            name: "main".into(),
            is_running: true,
            last_ended,
        }],
    }
}

//! One seeded run: a leader, a standby, some faults, and a release by the real engine.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::model::examples::{self, NOW, POD, UUID, ago, looked_up};
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::pod::{Container, ContainerExit, ContainerState, Pod};
use crate::model::record::{Key, Lease};
use crate::model::time::{DAY, Time, seconds};
use crate::model::verdict::{GRACE, State};
use crate::recovery::engine::Engine;
use crate::recovery::engine::api::Api;
use crate::recovery::options::Options;
use crate::recovery::outcome::{Ending, Outcome};
use crate::recovery::plan::prepare::choose_stops;
use crate::recovery::plan::{Plan, Plans, Stop};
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
    /// `--force` on an orphaned leader, beside a Pod of its name that crashes at each start.
    BesideCrashLoop,
    /// `--force` on a leader whose runtime loses sight of it, and reports exit 255.
    AssumedExit,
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
    /// Version 0.2.0: any exit that is reported is the holder's.
    AnyExit,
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
        tokio::join!(
            stage.leader(),
            stage.false_exits(rules),
            stage.standby(),
            stage.cut_off_under_fence()
        );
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
                let started = self.node_time();
                timeout(
                    lifetime,
                    self.run_elector(POD, run, &self.leader_is_cut_off),
                )
                .await
                .ok();
                exits.send(exit(started, self.node_time())).unwrap();
                sleep(seconds(1) + server.up_to(seconds(1))).await;
                lifetime = 20 * duration;
            }
        };
        let kubelet = async {
            while let Some(exit) = unreported.recv().await {
                sleep(server.up_to(seconds(6))).await;
                let finished = exit.finished_at;
                server.pod.send_replace(pod(Some(exit)));
                let fenced = server
                    .fenced
                    .borrow()
                    .map(|at| NOW.after(at - server.start + self.clock_lead));
                if fenced.is_some() && finished > fenced && self.exit_reported.get().is_none() {
                    self.exit_reported.set(Some(Instant::now()));
                }
            }
        };
        tokio::join!(runs, kubelet);
    }

    /// As the kubelet writes it.
    pub fn node_time(&self) -> Time {
        self.server.now().after(self.clock_lead).whole_seconds()
    }

    /// Reports exits that are not the leader's.
    async fn false_exits(&self, rules: Rules) {
        if !matches!(self.scene, Scene::BesideCrashLoop | Scene::AssumedExit) {
            return;
        }
        let first_start = self.node_time();
        sleep(self.timings.duration).await;
        loop {
            let started = self.node_time();
            sleep(seconds(1) + self.server.up_to(seconds(5))).await;
            let mut exit = exit(first_start, self.node_time());
            match self.scene {
                _ if rules == Rules::AnyExit => {}
                Scene::BesideCrashLoop => exit.started_at = Some(started),
                _ => exit.exit_code = 255,
            }
            self.server.pod.send_replace(pod(Some(exit)));
        }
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
        let mut options = Options {
            force: is_forced,
            fences_if_renewed: true,
            timeout: Some(Duration::ZERO),
            ..Options::default()
        };
        let mut plan = self.plan(self.look_up(), &options).await?;
        self.apply(rules, &mut plan, &mut options);
        let outcome = timeout(lifetime, self.run(plan, &options)).await.ok()?;
        Some(outcome.ending)
    }

    pub async fn plan(&self, judged: Judged, options: &Options) -> Option<Plan> {
        let mut plans = Plans::default();
        plans.active.push(Plan::new(judged, true, options));
        choose_stops(&self.server, &mut plans, options).await;
        plans.active.pop()
    }

    pub async fn run(&self, plan: Plan, options: &Options) -> Outcome {
        let engine = Engine::new(&self.server, options, CancellationToken::new(), &|_, _| ()).await;
        let last = Cell::new(None);
        engine
            .run(&[plan], &|_, outcome| last.set(Some(outcome)))
            .await;
        last.take().unwrap()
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
            _ => {}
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
            Scene::ForcedWithPod | Scene::BesideCrashLoop | Scene::AssumedExit
                if is_first_leader =>
            {
                HolderStatus::Running
            }
            Scene::CutOff => HolderStatus::NotFound,
            _ => HolderStatus::Unknown,
        };
        Judged {
            holder: looked_up(judged.clone().into_lease(), status).holder,
            ..judged
        }
    }

    fn apply(&self, rules: Rules, plan: &mut Plan, options: &mut Options) {
        let verdict = &plan.judged.verdict;
        match (rules, self.scene) {
            (Rules::Current | Rules::AnyExit, _) => {}
            (Rules::FirstRelease, Scene::CutOff) if verdict.state == State::Held => {
                plan.stop = Stop::SafetyWait(seconds(verdict.remaining() + GRACE));
            }
            (Rules::FirstRelease, Scene::CutOff) | (Rules::NoSafetyWait, _) => {
                plan.stop = Stop::AtOnce
            }
            (Rules::FirstRelease, _) if verdict.duration.is_none() => plan.stop = Stop::Unfenced,
            (Rules::FirstRelease, _) => {
                options.fence_for = Some(plan.duration + self.timings.retry)
            }
        }
    }
}

pub fn exit(started: Time, finished: Time) -> ContainerExit {
    ContainerExit {
        exit_code: 1,
        started_at: Some(started),
        finished_at: Some(finished),
        ..ContainerExit::default()
    }
}

/// Its container runs, or runs again after `previous`.
pub fn pod(previous: Option<ContainerExit>) -> Pod {
    let since = previous.as_ref().map_or(Some(*NOW), |it| it.finished_at);
    Pod {
        containers: vec![Container {
            state: ContainerState::Running { since },
            previous,
            ..Container::default()
        }],
        ..examples::pod(&format!("apps/{POD}"), "worker-1")
    }
}

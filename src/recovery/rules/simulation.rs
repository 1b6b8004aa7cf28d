//! The real fence and proof, run against a model of client-go's elector with random timings and faults.
//!
//! The promise's limits are the model's: no holder is frozen, no message is later than the holder's own margin
//! (its term less its renew deadline), and a fence is abandoned only among clients that honour its duration.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

use crate::lease::examples::{NOW, lease};
use crate::lease::record::Lease;
use crate::lease::time::Time;
use crate::lease::verdict::GRACE;
use crate::recovery::rules::fence::{self, Action, Fence};
use crate::recovery::rules::safety_wait::{self, SafetyWait};
use crate::recovery::rules::{Observation, Timing};

type Millis = u64;
const FENCE: &str = "kubectl-lease-fence_1";
const NEVER: Millis = Millis::MAX;
const RUNS: u64 = 3000;

fn time(at: Millis) -> Time {
    NOW.after(Duration::from_millis(at))
}

struct World {
    random: Rng,
    duration: Millis,
    deadline: Millis,
    retry: Millis,
    /// Up to client-go 0.26, a candidate goes by its own term and not by the Lease's.
    old_clients: bool,
    longest_delay: Millis,
    outage: Range<Millis>,
    lease: Lease,
    writes: u64,
    /// Whether the present holder took the Lease as a release had left it.
    released: bool,
    taken_after_release: bool,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let duration = 1000 * random.u64(4..40);
        // client-go insists on term > deadline > 1.2 × retry.
        let deadline = random.u64(duration / 2..duration);
        let retry = random.u64(500..deadline * 5 / 6);
        Self {
            duration,
            deadline,
            retry,
            old_clients: random.bool(),
            longest_delay: random.u64(1..=(duration - deadline).min(duration / 8)),
            outage: 0..0,
            lease: lease("leader", (duration / 1000) as i32, 0),
            writes: 1,
            released: false,
            taken_after_release: false,
            random,
        }
    }

    fn delay(&mut self) -> Millis {
        self.random.u64(1..=self.longest_delay)
    }

    fn write(&mut self, holder: &str, duration: Millis, at: Millis) {
        self.writes += 1;
        self.lease.resource_version = self.writes.to_string();
        self.lease.spec.holder_identity = Some(holder.into());
        self.lease.spec.lease_duration_seconds = Some(duration.div_ceil(1000) as i32);
        self.lease.spec.renew_time = Some(time(at));
    }
}

/// What happens when an elector next wakes.
enum Phase {
    Begin,
    ServerReads,
    Decide(Option<Box<Lease>>),
    ServerWrites(String),
    Conclude(bool),
}

struct Elector {
    name: &'static str,
    phase: Phase,
    wakes: Millis,
    began: Millis,
    observed: (String, Millis),
    /// It acts until then, unless it renews.
    leads_until: Option<Millis>,
}

impl Elector {
    fn new(name: &'static str, wakes: Millis, leads_until: Option<Millis>) -> Self {
        Self {
            name,
            phase: Phase::Begin,
            wakes,
            began: 0,
            observed: (String::new(), 0),
            leads_until,
        }
    }

    fn acts(&self, now: Millis) -> bool {
        self.leads_until.is_some_and(|until| now < until)
    }

    fn step(&mut self, world: &mut World, now: Millis) {
        if self.leads_until.is_some()
            && !self.acts(now)
            && !matches!(self.phase, Phase::ServerWrites(_))
        {
            return self.wakes = NEVER;
        }
        let up = !world.outage.contains(&now);
        let (phase, wait) = match std::mem::replace(&mut self.phase, Phase::Begin) {
            Phase::Begin => {
                self.began = now;
                (Phase::ServerReads, world.delay())
            }
            Phase::ServerReads => (
                Phase::Decide(up.then(|| world.lease.clone().into())),
                world.delay(),
            ),
            Phase::Decide(Some(lease)) if self.may_take(&lease, world, now) => {
                (Phase::ServerWrites(lease.resource_version), world.delay())
            }
            Phase::Decide(_) => (Phase::Conclude(false), 0),
            Phase::ServerWrites(resource_version) => {
                let applied = up && resource_version == world.lease.resource_version;
                if applied {
                    world.taken_after_release |= std::mem::take(&mut world.released);
                    world.write(self.name, world.duration, self.began);
                }
                (Phase::Conclude(applied), world.delay())
            }
            Phase::Conclude(true) => {
                self.leads_until = Some(now + world.retry + world.deadline);
                (Phase::Begin, world.retry)
            }
            Phase::Conclude(false) if self.leads_until.is_some() => (Phase::Begin, world.retry),
            Phase::Conclude(false) => (
                Phase::Begin,
                world.random.u64(world.retry..world.retry * 22 / 10),
            ),
        };
        (self.phase, self.wakes) = (phase, now + wait);
    }

    fn may_take(&mut self, lease: &Lease, world: &World, now: Millis) -> bool {
        if self.observed.0 != lease.resource_version {
            self.observed = (lease.resource_version.clone(), now);
        }
        let written = 1000 * lease.spec.lease_duration_seconds.unwrap() as Millis;
        let expired = now
            >= self.observed.1
                + if world.old_clients {
                    world.duration
                } else {
                    written
                };
        expired || lease.holder().is_none_or(|holder| holder == self.name)
    }
}

enum Machine {
    Fence(Box<Fence>),
    SafetyWait(Box<SafetyWait>, String),
}

struct Plugin {
    machine: Machine,
    action: Action,
    wakes: Millis,
    began: Millis,
    /// The server's answer, on its way back.
    reply: Option<Observation>,
    crashes: Millis,
    loses_replies: bool,
}

impl Plugin {
    fn step(&mut self, world: &mut World, now: Millis) {
        let Some(observation) = self.reply.take() else {
            let reply = self.serve(world, now);
            let lost = self.loses_replies && world.random.u8(..10) == 0;
            self.reply = Some(if lost {
                Observation::Failed("lost".into())
            } else {
                reply
            });
            return self.wakes = now + world.delay();
        };
        let [began, ended] = [self.began, now].map(Duration::from_millis);
        let timing = Timing {
            began,
            ended,
            server_time: time(self.began),
        };
        let next = match &mut self.machine {
            Machine::Fence(fence) => match fence.next(observation, timing) {
                fence::Step::Do { action, after } => Some((action, after)),
                fence::Step::Stop(_) => None,
            },
            Machine::SafetyWait(..) if self.action == Action::Finish => None,
            Machine::SafetyWait(proof, _) => match proof.next(observation, timing) {
                safety_wait::Step::Read { after } => Some((Action::Read, after)),
                safety_wait::Step::Stop(safety_wait::End::Proven) => {
                    Some((Action::Finish, Duration::ZERO))
                }
                _ => None,
            },
        };
        let Some((action, after)) = next.filter(|_| now < self.crashes) else {
            return self.wakes = NEVER;
        };
        (self.action, self.began) = (action, now + after.as_millis() as Millis);
        self.wakes = self.began + world.delay();
    }

    fn serve(&self, world: &mut World, now: Millis) -> Observation {
        let (resource_version, length) = match &self.machine {
            Machine::Fence(fence) => (
                &fence.latest().resource_version,
                fence.length().as_millis() as Millis,
            ),
            Machine::SafetyWait(_, resource_version) => (resource_version, 0),
        };
        match self.action {
            _ if world.outage.contains(&now) => return Observation::Failed("down".into()),
            Action::Read => return Observation::Read(world.lease.clone()),
            Action::Seize if world.lease.holder() == Some("leader") => {
                world.write(FENCE, length, self.began)
            }
            Action::Renew if *resource_version == world.lease.resource_version => {
                world.write(FENCE, length, self.began)
            }
            Action::Finish if *resource_version == world.lease.resource_version => {
                world.write("", 1000, self.began)
            }
            Action::Restore => panic!("the fence took its own renewal for somebody else's"),
            _ => return Observation::Rejected("conflict".into()),
        }
        world.released = true;
        Observation::Written(world.lease.clone())
    }
}

#[derive(Debug, Default)]
struct Tally {
    handovers: u64,
    two_leaders: Vec<u64>,
}

/// `stage` sets the faults and says when the release starts; `start` begins it, if it would begin.
fn simulate(
    stage: fn(&mut World) -> Millis,
    start: impl Fn(&World, Millis) -> Option<Machine>,
) -> Tally {
    let mut tally = Tally::default();
    for seed in 0..RUNS {
        let mut world = World::new(seed);
        let mut starts = stage(&mut world);
        let end = starts + 8 * world.duration;
        let mut leader = Elector::new("leader", world.retry, Some(world.retry + world.deadline));
        let mut standby = Elector::new("standby", world.random.u64(..starts), None);
        let mut plugin: Option<Plugin> = None;
        while standby.leads_until.is_none() {
            let now = leader
                .wakes
                .min(standby.wakes)
                .min(plugin.as_ref().map_or(starts, |plugin| plugin.wakes));
            match &mut plugin {
                _ if now > end => break,
                _ if now == leader.wakes => leader.step(&mut world, now),
                _ if now == standby.wakes => standby.step(&mut world, now),
                Some(plugin) => plugin.step(&mut world, now),
                None => {
                    let faulty = !world.old_clients && world.random.bool();
                    let crashes = if faulty {
                        now + world.random.u64(..3 * world.duration)
                    } else {
                        NEVER
                    };
                    let begun = |machine| Plugin {
                        machine,
                        action: Action::Read,
                        wakes: now,
                        began: now,
                        reply: None,
                        crashes,
                        loses_replies: faulty,
                    };
                    (plugin, starts) = (start(&world, now).map(begun), NEVER);
                }
            }
            // Some timings give two leaders after an outage with no release at all; those are not counted.
            if standby.acts(now) && world.taken_after_release {
                tally.handovers += 1;
                tally.two_leaders.extend(leader.acts(now).then_some(seed));
            }
        }
    }
    tally
}

fn fences(length: fn(Duration) -> Option<Duration>) -> Tally {
    let stage = |world: &mut World| {
        let starts = world.random.u64(world.duration..2 * world.duration);
        if !world.old_clients && world.random.bool() {
            let from = starts + world.random.u64(..2 * world.duration);
            world.outage = from..from + world.random.u64(..2 * world.duration);
        }
        starts
    };
    simulate(stage, |world, now| {
        let [duration, now] = [world.duration, now].map(Duration::from_millis);
        let fence = Fence::new(
            FENCE.into(),
            world.lease.clone(),
            duration,
            length(duration),
            now,
        );
        (world.lease.holder() == Some("leader")).then(|| Machine::Fence(fence.into()))
    })
}

fn proofs_after_an_outage(length: fn(Duration) -> Duration) -> Tally {
    let stage = |world: &mut World| {
        // Only a holder that acts for longer than its term can both look stale and be alive.
        (world.deadline, world.longest_delay) =
            (world.duration - 500, world.longest_delay.min(500));
        world.outage = world.duration..2 * world.duration + world.random.u64(..world.retry);
        world.outage.end
    };
    simulate(stage, |world, now| {
        let duration = Duration::from_millis(world.duration);
        let stale = time(now).seconds_since(world.lease.spec.renew_time?)
            > duration.as_secs() as i64 + GRACE;
        let proof = SafetyWait::new(world.lease.clone(), duration, length(duration));
        stale.then(|| Machine::SafetyWait(proof.into(), world.lease.resource_version.clone()))
    })
}

#[test]
fn a_fence_never_makes_two_leaders() {
    let tally = fences(|_| None);
    assert!(
        tally.two_leaders.is_empty() && tally.handovers > RUNS * 3 / 4,
        "{tally:?}"
    );
}

#[test]
fn a_fence_of_only_one_term_does() {
    assert!(fences(Some).two_leaders.len() > 10);
}

#[test]
fn a_proof_never_makes_two_leaders_after_an_outage() {
    let tally = proofs_after_an_outage(|duration| duration);
    assert!(
        tally.two_leaders.is_empty() && tally.handovers > RUNS / 20,
        "{tally:?}"
    );
}

#[test]
fn clearing_without_the_proof_does() {
    assert!(proofs_after_an_outage(|_| Duration::ZERO).two_leaders.len() > 10);
}

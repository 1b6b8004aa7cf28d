//! A model of each family of elector.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::model::record::Lease;
use crate::model::time::{Time, seconds};
use crate::recovery::engine::api::Api;
use crate::recovery::simulation::server::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Family {
    /// From 0.27. After its renew deadline it tries to give the Lease up, and only then stops.
    ClientGo,
    /// Up to 0.26, and Istio. It times any holder by its own duration.
    OldClientGo,
    /// The same, and to it only `null` is free.
    Java,
    /// It times any holder by its own duration, and rounds its renew deadline up to whole retry periods.
    Python,
    Fabric8,
    /// It renews without reading, whoever the holder is, and steps down when it sees the reply.
    KubeLeaseManager,
    /// Its standbys sleep until the expiry that they last read.
    Kubert,
    /// It does not exit when it loses, and campaigns again.
    KubeLeaderElection,
    /// It creates its Lease with no duration.
    Node,
    /// It writes no duration and no `renewTime`, and moves `acquireTime`.
    Pekko,
    /// It takes a Lease from any holder that is no member, and then waits one duration before it leads.
    Camel,
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    pub duration: Duration,
    pub deadline: Duration,
    pub retry: Duration,
}

pub struct Leadership {
    pub from: Instant,
    pub to: Option<Instant>,
    /// It took the Lease as the plugin had left it, and not from an expired holder.
    pub follows_plugin: bool,
}

/// One process.
pub struct Elector<'a> {
    pub server: &'a Server,
    pub family: Family,
    pub timings: Timings,
    pub identity: String,
    pub clock_lead: Duration,
    pub leaderships: &'a RefCell<Vec<Leadership>>,
    /// While this is set, its requests hang.
    pub is_cut_off: &'a Cell<bool>,
    /// The last version that it saw, and when it first saw it.
    pub observed: RefCell<(String, Instant)>,
}

enum Try {
    Holds { follows_plugin: bool },
    Lost(Box<Lease>),
    Failed,
}

/// Ends a leadership when it is dropped, as when its process is killed.
struct Leading<'a>(&'a RefCell<Vec<Leadership>>, usize);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.0.borrow_mut()[self.1].to = Some(Instant::now());
    }
}

impl Family {
    /// Whether its candidates wait for as long as a fence says, so that an abandoned one is safe.
    pub fn reads_written_duration(self) -> bool {
        !matches!(
            self,
            Self::OldClientGo | Self::Java | Self::Python | Self::Pekko | Self::Camel
        )
    }

    pub fn has_fixed_identity(self) -> bool {
        !matches!(self, Self::ClientGo | Self::OldClientGo)
    }

    /// Whether it compares the Lease's time with its own clock, in place of timing changes.
    fn uses_own_clock(self) -> bool {
        !matches!(
            self,
            Self::ClientGo | Self::OldClientGo | Self::Java | Self::Python
        )
    }

    /// Whether it stops when it sees another holder, in place of trying until its deadline.
    fn steps_down_at_once(self) -> bool {
        self.uses_own_clock() && self != Self::Fabric8
    }
}

impl Elector<'_> {
    /// Campaigns and leads. It returns when the process would exit.
    pub async fn run(&self) {
        loop {
            let follows_plugin = self.campaign().await;
            let first_duration = Some(Instant::now() + self.timings.duration);
            if self.family == Family::Camel && !self.renew_until(first_duration).await {
                continue;
            }
            let _leading = self.start_leading(follows_plugin);
            self.renew_until(None).await;
            if self.family == Family::ClientGo {
                timeout(self.timings.deadline, self.read()).await.ok();
            }
            if self.family != Family::KubeLeaderElection {
                return;
            }
        }
    }

    fn start_leading(&self, follows_plugin: bool) -> Leading<'_> {
        let mut leaderships = self.leaderships.borrow_mut();
        leaderships.push(Leadership {
            from: Instant::now(),
            to: None,
            follows_plugin,
        });
        Leading(self.leaderships, leaderships.len() - 1)
    }

    async fn campaign(&self) -> bool {
        let retry = self.timings.retry;
        loop {
            let pause = match self.try_to_hold().await {
                Try::Holds { follows_plugin } => return follows_plugin,
                Try::Lost(lease) if self.family == Family::Kubert => self.time_left(&lease),
                Try::Lost(_) | Try::Failed => retry + self.server.up_to(retry),
            };
            sleep(pause).await;
        }
    }

    /// Gives false when it has failed to renew, and true at `end`.
    async fn renew_until(&self, end: Option<Instant>) -> bool {
        let Timings {
            deadline, retry, ..
        } = self.timings;
        let deadline = match self.family {
            Family::Python => retry * deadline.div_duration_f64(retry).ceil() as u32,
            _ => deadline,
        };
        while end.is_none_or(|end| Instant::now() < end) {
            sleep(retry).await;
            if timeout(deadline, self.renew()).await != Ok(true) {
                return false;
            }
        }
        true
    }

    async fn renew(&self) -> bool {
        loop {
            let result = match self.family {
                Family::KubeLeaseManager => self.renew_blindly().await,
                _ => self.try_to_hold().await,
            };
            match result {
                Try::Holds { .. } => return true,
                Try::Lost(_) if self.family.steps_down_at_once() => return false,
                Try::Lost(_) | Try::Failed => sleep(self.timings.retry).await,
            }
        }
    }

    async fn renew_blindly(&self) -> Try {
        let now = self.now();
        let patch = || {
            let mut lease = self.server.lease.borrow().clone();
            lease.spec.renew_time = Some(now);
            lease.spec.lease_duration_seconds = Some(self.timings.duration.as_secs() as i32);
            self.server.update(lease)
        };
        match self.request(patch).await.flatten() {
            Some(lease) if lease.holder() == Some(&self.identity) => Try::Holds {
                follows_plugin: false,
            },
            Some(lease) => Try::Lost(lease.into()),
            None => Try::Failed,
        }
    }

    async fn try_to_hold(&self) -> Try {
        let now = self.now();
        let Some(mut lease) = self.read().await else {
            return Try::Failed;
        };
        let is_renewal = lease.holder() == Some(&self.identity);
        if !is_renewal && !self.may_take(&lease) {
            return Try::Lost(lease.into());
        }
        let follows_plugin = lease.real_holder().is_none() && !lease.annotations.is_empty();
        let is_creation = lease.spec.acquire_time.is_none();
        let spec = &mut lease.spec;
        spec.holder_identity = Some(self.identity.clone());
        if self.family == Family::Pekko {
            spec.acquire_time = Some(now);
        } else {
            spec.renew_time = Some(now);
            if !is_renewal {
                spec.acquire_time = Some(now);
            }
            if self.family != Family::Node || !(is_renewal || is_creation) {
                spec.lease_duration_seconds = Some(self.timings.duration.as_secs() as i32);
            }
        }
        match self.request(|| self.server.update(lease)).await.flatten() {
            Some(_) => Try::Holds { follows_plugin },
            None => Try::Failed,
        }
    }

    fn may_take(&self, lease: &Lease) -> bool {
        let mut observed = self.observed.borrow_mut();
        if observed.0 != lease.resource_version {
            *observed = (lease.resource_version.clone(), Instant::now());
        }
        let is_free = match self.family {
            Family::Java => lease.spec.holder_identity.is_none(),
            Family::Camel => lease.real_holder().is_none(),
            _ => lease.holder().is_none(),
        };
        if self.family.uses_own_clock() {
            return is_free || self.time_left(lease).is_zero();
        }
        is_free || observed.1.elapsed() >= self.duration_of(lease)
    }

    fn time_left(&self, lease: &Lease) -> Duration {
        let time = match self.family {
            Family::Pekko => lease.spec.acquire_time,
            _ => lease.spec.renew_time,
        };
        let expiry = time.map(|time| time.after(self.duration_of(lease)));
        expiry
            .and_then(|expiry| expiry.duration_since(self.now()))
            .unwrap_or_default()
    }

    fn duration_of(&self, lease: &Lease) -> Duration {
        match lease.spec.lease_duration_seconds {
            Some(written) if self.family.reads_written_duration() => seconds(written.into()),
            _ => self.timings.duration,
        }
    }

    async fn read(&self) -> Option<Lease> {
        self.request(|| self.server.lease.borrow().clone()).await
    }

    async fn request<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if self.is_cut_off.get() {
            std::future::pending::<()>().await;
        }
        self.server.request(work).await
    }

    fn now(&self) -> Time {
        self.server.now().after(self.clock_lead)
    }
}

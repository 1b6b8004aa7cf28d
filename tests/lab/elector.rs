//! An unmodified kube-scheduler, used as a real client-go elector for any Lease.

use std::process::Command;

use jiff::civil::DateTime;

use super::namespace::Namespace;
use super::processes::{Process, wait_for};
use super::programs;

#[derive(Clone)]
pub struct Campaign {
    pub version: String,
    /// Lease duration, renew deadline and retry period, in seconds.
    pub timings: [u32; 3],
    pub flags: &'static [&'static str],
    pub kubeconfig: Option<String>,
}

impl Campaign {
    pub fn with_timings(timings: [u32; 3]) -> Self {
        Self {
            version: programs::version(),
            timings,
            flags: &[],
            kubeconfig: None,
        }
    }

    /// Short enough for a test, and long enough to survive a busy machine.
    pub fn brisk() -> Self {
        Self::with_timings([8, 6, 1])
    }

    /// client-go 0.25 ignores the duration in the Lease and uses its own.
    pub fn old_client(self) -> Self {
        Self {
            version: programs::OLDEST.into(),
            ..self
        }
    }
}

pub struct Elector {
    pub process: Process,
}

impl Namespace<'_> {
    /// Returns once the process is campaigning.
    pub fn elector(&self, lease: &str, campaign: &Campaign) -> Elector {
        let [duration, deadline, retry] = campaign.timings;
        let mut command = Command::new(programs::folder(&campaign.version).join("kube-scheduler"));
        command
            .env_clear()
            .envs(crate::go_environment())
            .args(campaign.flags)
            .args([
                format!(
                    "--kubeconfig={}",
                    campaign.kubeconfig.as_ref().unwrap_or(&self.lab.kubeconfig)
                ),
                "--secure-port=0".to_owned(),
                format!("--leader-elect-resource-namespace={}", self.name),
                format!("--leader-elect-resource-name={lease}"),
                format!("--leader-elect-lease-duration={duration}s"),
                format!("--leader-elect-renew-deadline={deadline}s"),
                format!("--leader-elect-retry-period={retry}s"),
            ]);
        let process = self.lab.workspace.spawn(&mut command);
        process.expect("ttempting to acquire leader lease");
        Elector { process }
    }

    pub fn leader_and_standby(&self, lease: &str, campaign: &Campaign) -> (Elector, Elector) {
        let leader = self.elector(lease, campaign);
        leader.started_leading();
        (leader, self.elector(lease, campaign))
    }
}

impl Elector {
    #[track_caller]
    pub fn started_leading(&self) -> DateTime {
        wait_for("an elector to lead", || {
            self.logged("uccessfully acquired lease")
        })
    }

    #[track_caller]
    pub fn stopped_leading(&self) -> DateTime {
        wait_for("a leader to stop", || self.logged("Leaderelection lost"))
    }

    pub fn has_led(&self) -> bool {
        self.logged("uccessfully acquired lease").is_some()
    }

    pub fn has_stopped(&self) -> bool {
        self.logged("Leaderelection lost").is_some()
    }

    #[track_caller]
    pub fn assert_stopped_before(&self, successor: &Self) {
        let (stopped, started) = (self.stopped_leading(), successor.started_leading());
        assert!(stopped < started, "two leaders from {started} to {stopped}");
    }

    fn logged(&self, message: &str) -> Option<DateTime> {
        let log = self.process.stderr();
        let line = log.lines().find(|line| line.contains(message))?;
        // klog gives no year; any leap year will do.
        Some(DateTime::strptime("%Y%m%d %H:%M:%S%.f", format!("2000{}", &line[1..21])).unwrap())
    }
}

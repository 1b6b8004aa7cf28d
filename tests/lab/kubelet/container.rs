//! One container: its runs, their logs, and the status that a kubelet reports for it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::processes::Signal;

/// A run that is shorter than this is a crash. From the second in a row, the container backs off.
const SHORTEST_HEALTHY_RUN: SignedDuration = SignedDuration::from_secs(2);
const FIRST_BACK_OFF: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

/// What a Pod's spec cannot say about its containers.
#[derive(Clone)]
pub struct Behaviour {
    /// The folder of the Kubernetes programs, which comes first in `PATH`.
    pub programs: PathBuf,
    pub kubeconfig: String,
    /// Stands in for a readiness probe: the first container is Ready once it has logged this.
    pub ready_after: Option<String>,
    pub ignores_sigterm: bool,
    pub restart_delay: Duration,
}

/// How to start a container's process.
pub struct Launch {
    pub host_name: String,
    pub words: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub folder: PathBuf,
    pub process_group: i32,
    pub ready_after: Option<String>,
    pub restart_delay: Duration,
}

#[derive(Clone)]
pub struct Line {
    pub time: Timestamp,
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct Exit {
    pub time: Timestamp,
    pub code: i32,
}

/// One process of a container.
#[derive(Clone)]
pub struct Run {
    pub started: Timestamp,
    pub exit: Option<Exit>,
    pub lines: Vec<Line>,
    pid: Pid,
    ready: bool,
}

#[derive(Default)]
struct History {
    runs: Vec<Run>,
    backing_off: bool,
}

pub struct Container {
    pub name: String,
    image: String,
    history: Mutex<History>,
}

impl Container {
    pub fn new(name: &str, image: &str) -> Self {
        Self {
            name: name.to_owned(),
            image: image.to_owned(),
            history: Mutex::default(),
        }
    }

    pub fn runs(&self) -> Vec<Run> {
        self.history.lock().unwrap().runs.clone()
    }

    /// The run that `kubectl logs` shows. In a back-off the last run is also the previous one.
    pub fn logged_run(&self, previous: bool) -> Option<Run> {
        let history = self.history.lock().unwrap();
        let skipped = usize::from(previous && !history.backing_off);
        history.runs.iter().rev().nth(skipped).cloned()
    }

    /// Does nothing between runs.
    pub fn signal(&self, signal: Signal) {
        let history = self.history.lock().unwrap();
        if let Some(run) = history.runs.last().filter(|run| run.exit.is_none()) {
            let _ = nix::sys::signal::kill(run.pid, signal);
        }
    }

    /// Runs the process again and again, and returns at its first exit after `no_restarts`.
    pub async fn supervise(
        &self,
        launch: Launch,
        no_restarts: &CancellationToken,
        changed: &Notify,
    ) {
        let mut crashes = 0;
        while !no_restarts.is_cancelled() {
            let lasted = self.run_once(&launch, changed).await;
            crashes = if lasted < SHORTEST_HEALTHY_RUN {
                crashes + 1
            } else {
                0
            };
            let pause = async {
                tokio::time::sleep(launch.restart_delay).await;
                if crashes >= 2 {
                    self.history.lock().unwrap().backing_off = true;
                    changed.notify_one();
                    let back_off = FIRST_BACK_OFF * 2_u32.saturating_pow(crashes - 2);
                    tokio::time::sleep(back_off.min(LONGEST_BACK_OFF)).await;
                }
            };
            no_restarts.run_until_cancelled(pause).await;
        }
        self.history.lock().unwrap().backing_off = false;
    }

    async fn run_once(&self, launch: &Launch, changed: &Notify) -> SignedDuration {
        let mut command = under_host_name(&launch.host_name, &launch.words);
        command
            .env_clear()
            .envs(crate::go_environment())
            .envs(&launch.environment)
            .current_dir(&launch.folder)
            .process_group(launch.process_group)
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let started = Timestamp::now();
        let mut child = tokio::process::Command::from(command)
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        {
            let mut history = self.history.lock().unwrap();
            history.backing_off = false;
            history.runs.push(Run {
                started,
                exit: None,
                lines: Vec::new(),
                pid: Pid::from_raw(child.id().unwrap() as i32),
                ready: launch.ready_after.is_none(),
            });
        }
        changed.notify_one();

        let mut output = BufReader::new(child.stdout.take().unwrap()).split(b'\n');
        let read_log = async {
            while let Ok(Some(line)) = output.next_segment().await {
                self.log(&String::from_utf8_lossy(&line), launch, changed);
            }
            std::future::pending().await
        };
        let wait = async {
            let status = child.wait().await.unwrap();
            let time = Timestamp::now();
            // The last lines are still in the pipe, which a process left behind may keep open.
            tokio::time::sleep(Duration::from_millis(20)).await;
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            Exit {
                time,
                code: code.unwrap(),
            }
        };
        let exit = tokio::select! {
            biased;
            exit = read_log => exit,
            exit = wait => exit,
        };
        self.history.lock().unwrap().runs.last_mut().unwrap().exit = Some(exit);
        changed.notify_one();
        exit.time.duration_since(started)
    }

    fn log(&self, text: &str, launch: &Launch, changed: &Notify) {
        let mut history = self.history.lock().unwrap();
        let run = history.runs.last_mut().unwrap();
        run.lines.push(Line {
            time: Timestamp::now(),
            text: text.to_owned(),
        });
        if !run.ready
            && launch
                .ready_after
                .as_ref()
                .is_some_and(|sign| text.contains(sign))
        {
            run.ready = true;
            changed.notify_one();
        }
    }

    /// An entry of `status.containerStatuses`.
    pub fn status(&self) -> Value {
        let history = self.history.lock().unwrap();
        let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
        let (state, last_state) = match history.runs.as_slice() {
            [] => (waiting("ContainerCreating"), json!({})),
            [.., last] if history.backing_off => (waiting("CrashLoopBackOff"), last.state()),
            [only] => (only.state(), json!({})),
            [.., previous, last] => (last.state(), previous.state()),
        };
        let running = history.runs.last().filter(|run| run.exit.is_none());
        json!({
            "name": self.name, "image": self.image, "imageID": "",
            "containerID": history.runs.last().map(Run::id),
            "started": running.is_some(),
            "ready": running.is_some_and(|run| run.ready),
            "restartCount": history.runs.len().saturating_sub(1),
            "state": state, "lastState": last_state,
        })
    }
}

impl Run {
    pub fn log(&self) -> String {
        self.lines
            .iter()
            .map(|line| format!("{}\n", line.text))
            .collect()
    }

    fn id(&self) -> String {
        format!("lab://{:x}", self.started.as_nanosecond())
    }

    fn state(&self) -> Value {
        let started = format!("{:.0}", self.started);
        let Some(exit) = self.exit else {
            return json!({"running": {"startedAt": started}});
        };
        json!({"terminated": {
            "exitCode": exit.code,
            "reason": if exit.code == 0 { "Completed" } else { "Error" },
            "startedAt": started,
            "finishedAt": format!("{:.0}", exit.time),
            "containerID": self.id(),
        }})
    }
}

/// Each program replaces the one before it, so the child's pid is the container's.
fn under_host_name(host_name: &str, words: &[String]) -> Command {
    let mut command = Command::new("unshare");
    let is_root = std::fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0);
    if !is_root {
        command.args(["--user", "--map-root-user"]);
    }
    let script = r#"exec 2>&1; hostname "$0" && exec "$@""#;
    command
        .args(["--uts", "sh", "-c", script, host_name])
        .args(words);
    command
}

pub fn assert_host_names_work() {
    let tried = under_host_name("lab", &["true".to_owned()]).output();
    assert!(
        tried.as_ref().is_ok_and(|output| output.status.success()),
        "cannot give a process its own host name: {tried:?}\n\
         The lab needs unshare, hostname and user namespaces (docs/development.md)."
    );
}

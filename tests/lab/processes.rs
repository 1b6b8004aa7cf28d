//! Child processes that cannot outlive the test run.

use std::cell::RefCell;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use nix::sys::signal::Signal;
use nix::unistd::Pid;

/// How long anything may take before a test gives up. Generous, because tests share two cores.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(probe).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

pub fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = probe() {
            return Some(found);
        }
        std::thread::sleep(
            Duration::from_millis(5)
                .max(start.elapsed() / 20)
                .min(Duration::from_millis(100)),
        );
    }
    None
}

/// A scratch folder and a process group.
///
/// Destructors do not run when a test is killed, so the cleaning is done by a shell that waits for
/// its standard input to close, which the kernel does however this process ends.
pub struct Workspace {
    pub folder: PathBuf,
    group: Child,
    janitor: Child,
    files: AtomicUsize,
}

impl Default for Workspace {
    fn default() -> Self {
        Self::new()
    }
}

impl Workspace {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("lease-lab-")
            .tempdir()
            .unwrap()
            .keep();
        let detached = |command: &mut Command| {
            command
                .process_group(0)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        };
        // Keeps the group's id in use, so that the janitor cannot kill a stranger.
        let group = detached(Command::new("sleep").arg("2000000").stdin(Stdio::null()));
        let script =
            r#"read -r _; kill -s KILL -- "-$0"; rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#;
        let mut janitor = Command::new("sh");
        janitor
            .args(["-c", script, &group.id().to_string()])
            .arg(&folder)
            .stdin(Stdio::piped());
        Self {
            folder,
            group,
            janitor: detached(&mut janitor),
            files: AtomicUsize::new(0),
        }
    }

    /// A path that nothing else uses.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!(
            "{}-{name}",
            self.files.fetch_add(1, Ordering::Relaxed)
        ))
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        self.spawn_with_input(command, b"")
    }

    pub fn spawn_with_input(&self, command: &mut Command, input: &[u8]) -> Process {
        let (stdout, stderr) = (self.path("stdout"), self.path("stderr"));
        command.stdin(File::open(self.file("stdin", input)).unwrap());
        command
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap());
        Process {
            child: self.adopt(command).into(),
            stdout,
            stderr,
        }
    }

    /// Every process in this group is killed when the workspace ends.
    pub fn process_group(&self) -> i32 {
        self.group.id() as i32
    }

    /// Starts `command` with the standard streams that it already has.
    pub fn adopt(&self, command: &mut Command) -> Child {
        let child = command.process_group(self.process_group()).spawn();
        child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = self.janitor.wait();
        let _ = self.group.wait();
    }
}

/// A child whose output goes to files. It is killed when dropped.
pub struct Process {
    child: RefCell<Child>,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.borrow().id()
    }

    pub fn signal(&self, signal: Signal) {
        nix::sys::signal::kill(Pid::from_raw(self.id() as i32), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.borrow_mut().try_wait().unwrap()
    }

    /// Waits until either stream shows `wanted`.
    #[track_caller]
    pub fn expect(&self, wanted: &str) {
        let shown = || self.stdout() + &self.stderr();
        poll(|| (self.exit_status().is_some() || shown().contains(wanted)).then_some(()));
        assert!(
            shown().contains(wanted),
            "never printed {wanted:?}:\n{}",
            shown()
        );
    }

    #[track_caller]
    pub fn finish(self) -> Output {
        let status = poll(|| self.exit_status());
        let (stdout, stderr) = (self.stdout(), self.stderr());
        let status = status.unwrap_or_else(|| panic!("did not exit:\n{stdout}{stderr}"));
        Output {
            code: status.code(),
            stdout,
            stderr,
        }
    }

    pub fn kill(&mut self) {
        let _ = self.child.get_mut().kill();
        let _ = self.child.get_mut().wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "exit {:?}\n--- stdout\n{}--- stderr\n{}",
            self.code, self.stdout, self.stderr
        )
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "shows {text:?}\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<serde_json::Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Stdout's lines, with each run of spaces made one.
    pub fn rows(&self) -> Vec<String> {
        self.stdout
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    }
}

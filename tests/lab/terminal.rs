//! A real terminal to run the plugin on, and an emulator to read its screen.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::processes::poll;

pub const CTRL_C: &str = "\x03";

/// What runs on it is hung up on when the test ends, however that happens.
pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    emulator: Arc<Mutex<vt100::Parser>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub fn run(command: &Command, rows: u16, cols: u16) -> Self {
        let pair = portable_pty::native_pty_system()
            .openpty(PtySize {
                rows,
                cols,
                ..Default::default()
            })
            .unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        builder.env("LANG", "C.UTF-8");
        command
            .get_envs()
            .for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));
        let child = pair.slave.spawn_command(builder).unwrap();
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(
            rows.try_into().unwrap(),
            cols.try_into().unwrap(),
            0,
        )));
        let (mut output, screen) = (pair.master.try_clone_reader().unwrap(), emulator.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                screen.lock().unwrap().process(&buffer[..length]);
            }
        });
        Self {
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            child,
            emulator,
            reader,
        }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    pub fn text(&self) -> String {
        self.screen().contents()
    }

    #[track_caller]
    pub fn expect(&self, wanted: &str) {
        self.wait_until(wanted, |text| text.contains(wanted));
    }

    /// Returns the screen's text that passed.
    #[track_caller]
    pub fn wait_until(&self, what: &str, passes: impl Fn(&str) -> bool) -> String {
        let passed = poll(|| Some(self.text()).filter(|text| passes(text)));
        passed.unwrap_or_else(|| panic!("the screen never showed {what:?}:\n{}", self.text()))
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// False while a program has the terminal in raw mode.
    pub fn reads_lines(&self) -> bool {
        let flags = self.master.get_termios().unwrap().local_flags;
        flags.bits() & nix::libc::ICANON != 0
    }

    pub fn resize(&self, rows: u16, cols: u16) {
        self.emulator
            .lock()
            .unwrap()
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master
            .resize(PtySize {
                rows,
                cols,
                ..Default::default()
            })
            .unwrap();
    }

    pub fn process_id(&self) -> i32 {
        self.child.process_id().unwrap() as i32
    }

    /// Waits for the exit code, and checks that the terminal is left as it was found.
    #[track_caller]
    pub fn exits(&mut self, code: u32) {
        let status = poll(|| {
            self.child
                .try_wait()
                .unwrap()
                .filter(|_| self.reader.is_finished())
        });
        assert_eq!(
            status.as_ref().map(|status| status.exit_code()),
            Some(code),
            "{status:?}\n{}",
            self.text()
        );
        assert!(!self.screen().hide_cursor(), "the cursor is still hidden");
        assert!(
            !self.screen().alternate_screen(),
            "the alternate screen is still on"
        );
        assert!(self.reads_lines(), "the terminal is still raw");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

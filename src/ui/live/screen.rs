//! The whole terminal, borrowed. It is given back as it was when this is dropped, or on a panic.

use std::io::{self, Stdout};
use std::sync::Once;
use std::time::Duration;

use crossterm::cursor::Show;
use crossterm::event::{self, Event, KeyEvent};
use crossterm::execute;
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

use crate::error::{Context, Result};
use crate::ui::Ui;

/// Keys are polled for, because a thread blocked on the keyboard would take the answers to a later prompt.
const KEY_POLL: Duration = Duration::from_millis(25);

pub struct Screen {
    terminal: Terminal<CrosstermBackend<Stdout>>,
    ui: Ui,
}

impl Screen {
    /// Until it is dropped, warnings are kept for the table to show.
    pub fn open(ui: &Ui) -> Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        let terminal = Terminal::new(CrosstermBackend::new(io::stdout()))
            .context("cannot set up the terminal")?;
        let screen = Self {
            terminal,
            ui: ui.clone(),
        };
        ui.capture_stderr(true);
        enable_raw_mode().context("cannot set up the terminal")?;
        execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All))
            .context("cannot set up the terminal")?;
        Ok(screen)
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        self.terminal
            .draw(render)
            .context("cannot draw the table")?;
        Ok(())
    }

    /// Makes the next frame draw every cell.
    pub fn repaint(&mut self) -> Result<()> {
        self.terminal.swap_buffers();
        execute!(io::stdout(), Clear(ClearType::All)).context("cannot draw the table")
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
        self.ui.capture_stderr(false);
    }
}

fn restore() {
    // If the terminal is gone, there is nothing to give back.
    let _ = execute!(io::stdout(), Show, LeaveAlternateScreen);
    let _ = disable_raw_mode();
}

/// Waits for a key. The result is `None` if the terminal was only resized.
pub async fn next_key() -> Result<Option<KeyEvent>> {
    loop {
        while event::poll(Duration::ZERO).context("cannot read the keyboard")? {
            match event::read().context("cannot read the keyboard")? {
                Event::Key(key) if key.is_press() => return Ok(Some(key)),
                Event::Resize(..) => return Ok(None),
                _ => {}
            }
        }
        tokio::time::sleep(KEY_POLL).await;
    }
}

/// Waits for a key while a command's output is on the ordinary screen.
pub async fn pause_for_key() -> Result<KeyEvent> {
    struct RawMode;
    impl Drop for RawMode {
        fn drop(&mut self) {
            let _ = disable_raw_mode();
        }
    }
    enable_raw_mode().context("cannot set up the terminal")?;
    let _raw = RawMode;
    loop {
        if let Some(key) = next_key().await? {
            return Ok(key);
        }
    }
}

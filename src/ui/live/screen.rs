//! The whole terminal, borrowed: it is given back as it was when this is dropped.

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use crossterm::queue;
use crossterm::style::Print;
use crossterm::terminal::{
    Clear, ClearType, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen,
};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::error::{Context, Exit, Result};
use crate::ui::Ui;

pub enum Input {
    Leave(Exit),
    /// By no rows when the terminal was only resized.
    Scroll(isize),
}

pub struct Screen {
    ui: Ui,
    events: UnboundedReceiver<Event>,
}

impl Screen {
    pub fn open(ui: &Ui) -> Result<Self> {
        crossterm::terminal::enable_raw_mode().context("cannot set up the terminal")?;
        let (sender, events) = unbounded_channel();
        std::thread::spawn(
            move || while event::read().is_ok_and(|event| sender.send(event).is_ok()) {},
        );
        let screen = Self {
            ui: ui.clone(),
            events,
        };
        ui.print(|mut out| queue!(&mut out, EnterAlternateScreen, DisableLineWrap, Hide))?;
        Ok(screen)
    }

    /// Columns and rows. A terminal that does not know its size reports none.
    pub fn size(&self) -> (usize, usize) {
        let (columns, rows) = crossterm::terminal::size()
            .ok()
            .filter(|(columns, _)| *columns > 0)
            .unwrap_or((80, 24));
        (columns.into(), rows.into())
    }

    pub fn draw(&self, lines: &[String]) -> Result<()> {
        self.ui.print(|mut out| {
            for (row, line) in (0..).zip(lines) {
                queue!(
                    &mut out,
                    MoveTo(0, row),
                    Clear(ClearType::CurrentLine),
                    Print(line)
                )?;
            }
            match lines.len() < self.size().1 {
                true => queue!(
                    &mut out,
                    MoveTo(0, lines.len() as u16),
                    Clear(ClearType::FromCursorDown)
                ),
                false => Ok(()),
            }
        })
    }

    pub async fn input(&mut self) -> Input {
        let Some(event) = self.events.recv().await else {
            return Input::Leave(Exit::Interrupted);
        };
        let Some(key) = event.as_key_press_event() else {
            return Input::Scroll(0);
        };
        let page = self.size().1.saturating_sub(4).max(1) as isize;
        match key.code {
            // In raw mode the terminal sends no signal.
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                Input::Leave(Exit::Interrupted)
            }
            KeyCode::Char('q') | KeyCode::Esc => Input::Leave(Exit::Done),
            KeyCode::Down | KeyCode::Char('j') => Input::Scroll(1),
            KeyCode::Up | KeyCode::Char('k') => Input::Scroll(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => Input::Scroll(page),
            KeyCode::PageUp => Input::Scroll(-page),
            KeyCode::End => Input::Scroll(isize::MAX),
            KeyCode::Home => Input::Scroll(isize::MIN),
            _ => Input::Scroll(0),
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // If the terminal is gone, there is nothing to give back.
        let _ = self
            .ui
            .print(|mut out| queue!(&mut out, Show, EnableLineWrap, LeaveAlternateScreen));
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

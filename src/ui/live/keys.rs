//! What the keys do to the live table.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::error::{Exit, Subcommand};

/// The keys, most important first, for the bottom line.
pub const KEY_HELP: &str =
    "q quit  ↑↓ select  / filter  Enter describe  h history  r release  f failover";
pub const FILTER_HELP: &str = "Enter keep the filter  Esc clear it";

/// What the user has chosen to see.
#[derive(Default)]
pub struct Controls {
    pub filter: String,
    pub is_typing_filter: bool,
    /// Leftovers and heartbeats are not folded.
    pub shows_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    Redraw,
    /// Draws every cell again, in case another program has written to the terminal.
    Repaint,
    Move(isize),
    /// Runs this command on the selected Lease.
    Run(RowCommand),
    Leave(Exit),
}

/// The commands that have a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowCommand {
    Describe,
    History,
    Release,
    Failover,
}

impl From<RowCommand> for Subcommand {
    fn from(command: RowCommand) -> Self {
        match command {
            RowCommand::Describe => Self::Describe,
            RowCommand::History => Self::History,
            RowCommand::Release => Self::Release,
            RowCommand::Failover => Self::Failover,
        }
    }
}

impl Controls {
    /// `page` is how many rows fit on the screen.
    pub fn press(&mut self, key: KeyEvent, page: isize) -> KeyAction {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return match key.code {
                // In raw mode the terminal sends no signal.
                KeyCode::Char('c') => KeyAction::Leave(Exit::Interrupted),
                KeyCode::Char('l') => KeyAction::Repaint,
                _ => KeyAction::Redraw,
            };
        }
        // The order of the arms is the policy: while a filter is typed, no letter runs a command.
        match key.code {
            KeyCode::Down => return KeyAction::Move(1),
            KeyCode::Up => return KeyAction::Move(-1),
            KeyCode::PageDown => return KeyAction::Move(page),
            KeyCode::PageUp => return KeyAction::Move(-page),
            KeyCode::End => return KeyAction::Move(isize::MAX),
            KeyCode::Home => return KeyAction::Move(isize::MIN),
            KeyCode::Esc if self.is_typing_filter || !self.filter.is_empty() => {
                self.filter.clear();
                self.is_typing_filter = false;
            }
            KeyCode::Enter if self.is_typing_filter => self.is_typing_filter = false,
            KeyCode::Backspace if self.is_typing_filter => _ = self.filter.pop(),
            KeyCode::Char(letter) if self.is_typing_filter => self.filter.push(letter),
            KeyCode::Char('/') => self.is_typing_filter = true,
            KeyCode::Char('a') => self.shows_all = !self.shows_all,
            KeyCode::Char('j') => return KeyAction::Move(1),
            KeyCode::Char('k') => return KeyAction::Move(-1),
            KeyCode::Char(' ') => return KeyAction::Move(page),
            KeyCode::Char('q') | KeyCode::Esc => return KeyAction::Leave(Exit::Done),
            KeyCode::Enter => return KeyAction::Run(RowCommand::Describe),
            KeyCode::Char('h') => return KeyAction::Run(RowCommand::History),
            KeyCode::Char('r') => return KeyAction::Run(RowCommand::Release),
            KeyCode::Char('f') => return KeyAction::Run(RowCommand::Failover),
            _ => {}
        }
        KeyAction::Redraw
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_letter_runs_a_command_while_a_filter_is_typed() {
        let mut controls = Controls::default();
        let mut press = |code: KeyCode| controls.press(code.into(), 10);
        for letter in "/rfhq".chars() {
            assert_eq!(press(KeyCode::Char(letter)), KeyAction::Redraw);
        }
        assert_eq!(press(KeyCode::Enter), KeyAction::Redraw);
        assert_eq!(
            press(KeyCode::Char('r')),
            KeyAction::Run(RowCommand::Release)
        );
        assert_eq!(press(KeyCode::Esc), KeyAction::Redraw);
        assert_eq!(press(KeyCode::Esc), KeyAction::Leave(Exit::Done));
    }
}

//! The user's terminal: output, prompts, progress, cancelling, and the live table.

mod background;
pub mod event_log;
pub mod interrupt;
pub mod live;
pub mod notices;
pub mod pipe;
pub mod progress;
pub mod prompt;
pub mod server;
mod terminal;
mod terminal_mode;

pub use crate::ui::terminal::Ui;

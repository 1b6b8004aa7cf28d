//! What goes to stdout, in each format.

pub mod column;
pub mod custom_columns;
pub mod description;
pub mod event;
pub mod findings;
pub mod json;
pub mod jsonpath;
pub mod listing;
pub mod table;
pub mod timeline;
pub mod yaml;

/// `-o` for a command whose only other format is text.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum JsonOnly {
    Json,
}

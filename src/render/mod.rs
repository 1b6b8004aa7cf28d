//! Every sentence, table and JSON shape. It writes to what it is given, and never to a stream of its own.

pub mod advice;
pub mod cause;
pub mod column;
pub mod command_line;
pub mod custom_columns;
pub mod description;
pub mod dump;
pub mod election;
pub mod escape;
pub mod event;
pub mod findings;
pub mod history;
mod history_bars;
pub mod json;
pub mod jsonpath;
pub mod listing;
pub mod manifest;
pub mod pod_logs;
pub mod problem;
pub mod recovery;
pub mod remedy;
pub mod style;
pub mod table;
pub mod timeline;
pub mod wait;
pub mod yaml;

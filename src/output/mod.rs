//! What no feature owns: tables, JSON, YAML, JSONPath, metrics and manifests. It writes only to what it is given.

pub mod advice;
pub mod column;
pub mod command_line;
pub mod custom_columns;
pub mod election;
pub mod escape;
pub mod event;
pub mod json;
pub mod jsonpath;
pub mod listing;
pub mod manifest;
pub mod metrics;
pub mod phrases;
pub mod style;
pub mod table;
pub mod yaml;

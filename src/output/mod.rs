//! What no feature owns: tables, JSON, YAML, JSONPath and manifests. It writes only to what it is given.

pub mod command_line;
pub mod custom_columns;
pub mod escape;
pub mod json;
pub mod jsonpath;
pub mod manifest;
pub mod style;
pub mod table;
pub mod yaml;

//! What goes to stdout, in each format.

pub mod columns;
pub mod json;
pub mod jsonpath;
pub mod table;

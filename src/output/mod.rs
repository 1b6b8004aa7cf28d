//! What goes to stdout, in each format.

pub mod json;
pub mod table;

//! `list -w` on a terminal: a table that is redrawn in place, with a selected row to act on.

mod chart;
mod draw;
mod holders;
pub mod keys;
mod rows;
pub mod screen;
pub mod table;
mod widths;

//! The sentences, tables and JSON of `history` and `timeline`.

mod bars;
pub mod cause;
mod incidents;
pub mod leaders;
pub mod timeline;

//! Findings from evidence. It is all pure: `source/` gathers the evidence, and `render/` makes the sentences.
//!
//! To add a check, give it a `Check` and a `Problem`, write its rule in `checks/`, and call that from `report.rs`.

pub mod causes;
pub mod checks;
pub mod evidence;
pub mod finding;
pub mod ignore;
mod merge;
pub mod previous;
pub mod problem;
pub mod remedy;
pub mod report;
mod routine;
pub mod skipped;
#[cfg(test)]
mod tests;

//! Frees Leases without making a second leader. `rules` is pure, and `run` carries a plan out.

pub mod diagnosed;
pub mod rules;
pub mod run;
#[cfg(test)]
mod simulation;
pub mod words;

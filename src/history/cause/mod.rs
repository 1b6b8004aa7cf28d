//! Why a Lease was lost, or could not be had.

pub mod errors;
pub mod explanation;
pub mod kind;
pub(super) mod symptoms;

#[cfg(test)]
mod tests;

//! Why a Lease was lost, or could not be had.

pub mod errors;
pub mod explanation;
pub mod kind;
mod symptoms;

#[cfg(test)]
mod tests;

//! The rules. Everything here is a pure function of plain data: no I/O and no clock.

pub mod advice;
pub mod catalogue;
pub mod events;
#[cfg(test)]
pub mod examples;
pub mod filter;
pub mod hint;
pub mod holder;
pub mod identity;
pub mod inventory;
pub mod leftover;
pub mod name;
pub mod pod;
pub mod record;
pub mod release;
pub mod status;
pub mod time;
pub mod tracker;
pub mod verdict;

//! The rules. Everything here is a pure function of plain data: no I/O and no clock.

pub mod hint;

//! How leadership is moved to another Pod: by which method, to whom, and what steers it there.

pub mod coordinated;
#[cfg(test)]
pub mod examples;
pub mod method;
pub mod plan;
pub mod result;
pub mod situation;
pub mod standby;
#[cfg(test)]
mod tests;

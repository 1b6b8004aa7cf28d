//! Who competes for a Lease: from an identity to its Pod, its workload and the candidates. All of it is pure.

pub mod candidates;
pub mod grants;
pub mod holder;
pub mod inventory;
pub mod target;
#[cfg(test)]
mod tests;
pub mod workload;
pub mod workload_object;

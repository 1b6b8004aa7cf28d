//! Who competes for a Lease: from an identity to its Pod, its workload and the candidates. All of it is pure.

pub mod holder;
pub mod inventory;

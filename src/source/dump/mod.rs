//! What saved files say about a cluster: `kubectl get` output, and the bundles that collectors make.

mod documents;
mod elections;
mod json;
mod list;
mod logs;
mod objects;
mod paste;
pub mod reader;
pub mod related;
mod saved;
pub mod sections;
pub mod selector;
pub mod slack;
pub mod time;
mod yaml;

pub use crate::source::dump::saved::Dump;

//! What saved files say about a cluster: `kubectl get` output, and the bundles that collectors make.

pub mod archive;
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
pub mod time;
pub mod words;
mod yaml;

pub use crate::dump::saved::Dump;

//! Files that the user names: saved dumps, logs and kubeconfigs.

pub mod files;
mod gzip;
mod limits;
pub mod pod_log;
mod text;
pub mod yaml;

use std::path::Path;

pub use crate::input::text::{decoded, read_text};

/// Whether `path` stands for standard input or output.
pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name(path: &Path) -> String {
    if is_dash(path) {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

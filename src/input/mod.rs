//! Files that the user names: saved dumps, logs and kubeconfigs.

pub mod files;
mod limits;
pub mod log;
pub mod pod_log;
mod text;

use std::io::{self, Read};
use std::path::Path;

pub use crate::input::text::decoded;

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

pub const LARGEST_FILE: u64 = 256 << 20;

/// Text in UTF-8, or in the encoding that its byte-order mark names.
pub fn read_text(reader: impl Read) -> io::Result<String> {
    let mut text = String::new();
    decoded(reader)
        .take(LARGEST_FILE + 1)
        .read_to_string(&mut text)
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData => {
                io::Error::other("it is not UTF-8 text; if it is an archive, unpack it first")
            }
            _ => cause,
        })?;
    if text.len() as u64 > LARGEST_FILE {
        Err(too_large())
    } else {
        Ok(text)
    }
}

pub fn too_large() -> io::Error {
    io::Error::other(format!(
        "it is over the limit of {} MiB",
        LARGEST_FILE >> 20
    ))
}

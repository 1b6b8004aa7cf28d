//! Opens a log as UTF-8, or says why it is not one.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::input::{decoded, is_dash, name};
use crate::render::command_line;

/// First bytes, what they mean, and the command that prints the text inside.
const PACKED: [(&[u8], &str, &str); 6] = [
    (b"\x1f\x8b", "compressed with gzip", "gzip -dc"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "zstd -dc"),
    (b"\xfd7zXZ\0", "compressed with xz", "xz -dc"),
    (b"BZh", "compressed with bzip2", "bzip2 -dc"),
    (b"PK\x03\x04", "a compressed zip archive", "unzip -p"),
    (b"LPKSHHRH", "a binary systemd journal", "journalctl --file"),
];

pub fn open(path: &Path) -> Result<impl Read + use<>> {
    let name = name(path);
    let plugin = command_line::PLUGIN.as_str();
    let word = if is_dash(path) {
        "FILE".into()
    } else {
        command_line::quote(&name)
    };
    let mut bytes: Box<dyn Read> = if is_dash(path) {
        Box::new(io::stdin())
    } else if path.is_dir() {
        let folder = word.trim_end_matches('/');
        return Err(
            Error::failed(format!("{name} is a folder, not a log")).hint(format!(
                "name the logs in it: {plugin} timeline {folder}/*.log"
            )),
        );
    } else {
        Box::new(File::open(path).context(format_args!("cannot read {name}"))?)
    };
    let mut first = Vec::new();
    bytes
        .by_ref()
        .take(8)
        .read_to_end(&mut first)
        .context(format_args!("cannot read {name}"))?;
    if let Some((_, packing, unpack)) = PACKED.iter().find(|(magic, ..)| first.starts_with(magic)) {
        return Err(Error::failed(format!("{name} is {packing}")).hint(format!(
            "pipe its text in: {unpack} {word} | {plugin} timeline"
        )));
    }
    Ok(decoded(Cursor::new(first).chain(bytes)))
}

//! Turns bytes into text.

use std::io::{self, Read};

/// The limit for a file that is read whole, such as a kubeconfig.
const LARGEST_TEXT: u64 = 256 << 20;

/// As UTF-8, from the encoding that its byte-order mark names. Without one, the bytes pass as they are.
pub fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

pub fn read_text(bytes: impl Read) -> io::Result<String> {
    let text = io::read_to_string(decoded(bytes).take(LARGEST_TEXT + 1))?;
    if text.len() as u64 > LARGEST_TEXT {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MiB",
            LARGEST_TEXT >> 20
        )));
    }
    Ok(text)
}

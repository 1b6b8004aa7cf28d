//! Turns bytes into text.

use std::io::Read;

/// As UTF-8, from the encoding that its byte-order mark names. Without one, the bytes pass as they are.
pub fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

//! gzip as tools write it: several members in a row, and zeros after them.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

/// flate2's `MultiGzDecoder` fails on the zeros with which bsdtar pads a stream.
pub struct Gzip<R> {
    /// `None` after the last one.
    member: Option<GzDecoder<BufReader<R>>>,
}

impl<R: Read> Gzip<R> {
    pub fn new(bytes: R) -> Self {
        Self {
            member: Some(GzDecoder::new(BufReader::with_capacity(32 << 10, bytes))),
        }
    }
}

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut();
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            let ended = self.member.take().filter(|_| has_more);
            self.member = ended.map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

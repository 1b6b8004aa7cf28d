//! Reads a stream of any size a block of whole lines at a time.

use std::io::{self, Read};

use memchr::memrchr2;

pub const BLOCK: usize = 256 * 1024;

/// Calls `handle` with each block, and `progress` with the bytes read so far.
///
/// `cut` says how much to take of a block that has no line break.
pub fn read(
    mut input: impl Read,
    mut progress: impl FnMut(u64),
    cut: impl Fn(&[u8]) -> usize,
    mut handle: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut block = vec![0; BLOCK];
    let (mut filled, mut total) = (0, 0);
    loop {
        let read = match input.read(&mut block[filled..]) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(read) if read > 0 => read,
            // What came before a failure, as in a compressed file that is cut short, is still read.
            ended => {
                handle(&block[..filled]);
                return ended.map(drop);
            }
        };
        filled += read;
        total += read as u64;
        if filled == BLOCK {
            let end = memrchr2(b'\n', b'\r', &block)
                .map_or_else(|| cut(&block), |line_break| line_break + 1);
            handle(&block[..end]);
            block.copy_within(end.., 0);
            filled -= end;
            progress(total);
        }
    }
}

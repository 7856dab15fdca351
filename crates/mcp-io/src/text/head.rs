//! The first lines of a table, which show its layout before the rest is read.

use std::io::{BufRead, BufReader, Cursor, Read};

use super::grid::{Grid, MOST_BYTES};
use crate::Problem;

/// As many lines as fill this size, within these numbers.
const BYTES: usize = 1 << 18;
const LINES: std::ops::Range<usize> = 12..200;

pub(super) struct Head<R> {
    bytes: Vec<u8>,
    rest: BufReader<R>,
}

impl<R: Read> Head<R> {
    pub fn read(reader: R) -> Result<Self, Problem> {
        let mut rest = BufReader::with_capacity(1 << 16, reader);
        let mut bytes = Vec::new();
        let mut lines = 0;
        while lines < LINES.start || (lines < LINES.end && bytes.len() < BYTES) {
            let start = bytes.len();
            let room = (MOST_BYTES + 1 - start) as u64;
            if rest.by_ref().take(room).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            mcp_core::Error::check_limit(
                "or more bytes in the first lines",
                bytes.len(),
                MOST_BYTES,
            )?;
            lines += usize::from(bytes[start..].iter().any(u8::is_ascii_alphanumeric));
        }
        Ok(Self { bytes, rest })
    }

    pub fn grid(&self) -> Result<Grid, Problem> {
        Grid::parse(&String::from_utf8_lossy(&self.bytes))
    }

    /// The text from its start.
    pub fn whole(self) -> impl Read {
        Cursor::new(self.bytes).chain(self.rest)
    }
}

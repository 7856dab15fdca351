//! Undoes the compression of a chunk.

use std::io::Read;

use crate::hdf5::decompress;

#[derive(Clone, Copy, Debug)]
pub(super) enum Codec {
    Blosc,
    Zstd,
    Gzip,
    Zlib,
    /// CRC-32C, in the last four bytes.
    Checksum,
}

impl Codec {
    /// At most `limit` bytes.
    pub fn undo(self, mut bytes: Vec<u8>, limit: usize) -> Result<Vec<u8>, String> {
        let inflate = |reader: &mut dyn Read| {
            let mut plain = Vec::new();
            reader.take(limit as u64).read_to_end(&mut plain).map_err(|cause| cause.to_string())?;
            Ok(plain)
        };
        match self {
            Self::Blosc | Self::Zstd => decompress(&bytes, matches!(self, Self::Blosc), limit),
            Self::Gzip => inflate(&mut flate2::read::GzDecoder::new(&bytes[..])),
            Self::Zlib => inflate(&mut flate2::read::ZlibDecoder::new(&bytes[..])),
            Self::Checksum => {
                let stored = bytes.split_off(bytes.len().saturating_sub(4));
                if stored == crc32c::crc32c(&bytes).to_le_bytes() {
                    Ok(bytes)
                } else {
                    Err("a checksum does not match".into())
                }
            }
        }
    }
}

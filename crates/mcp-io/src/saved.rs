//! Any serde value as a CBOR file, which keeps every bit of every number.
//!
//! The file is a sequence of two CBOR items: the value, and a byte string with its CRC-32.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Problem, error::at, output::write_whole};

/// The head of a CBOR byte string of twelve bytes, and the first eight of those. The checksum follows.
const CHECKSUM_MARK: &[u8; 9] = b"\x4cmcp-crc:";

/// Writes a value, such as a saved fit, whole or not at all.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// mcp_io::save(folder.path().join("third.cbor"), &(1.0f64 / 3.0))?;
/// assert_eq!(mcp_io::load::<f64>(folder.path().join("third.cbor"))?, 1.0 / 3.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save(path: impl AsRef<Path>, value: &impl Serialize) -> Result<(), Error> {
    write_whole(path.as_ref(), |staged| {
        let mut file =
            BufWriter::with_capacity(1 << 16, flate2::CrcWriter::new(File::create(staged)?));
        ciborium::into_writer(value, &mut file).map_err(|error| match error {
            ciborium::ser::Error::Io(error) => Problem::System(error),
            ciborium::ser::Error::Value(cause) => Problem::NotSaved { cause },
        })?;
        file.flush()?;
        let checksum = file.get_ref().crc().sum();
        file.write_all(CHECKSUM_MARK)?;
        file.write_all(&checksum.to_be_bytes())?;
        Ok(file.flush()?)
    })
    .map_err(at(path.as_ref()))
}

/// Reads what [`save`] wrote, and refuses it if it was damaged since. Files of format version 1 have
/// no checksum, so only their structure can be checked.
pub fn load<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T, Error> {
    let bytes = std::fs::read(&path).map_err(at(path.as_ref()))?;
    decode(&bytes).map_err(at(path.as_ref()))
}

fn decode<T: DeserializeOwned>(mut content: &[u8]) -> Result<T, Problem> {
    if let Some((before, checksum)) = content.split_last_chunk()
        && let Some(value) = before.strip_suffix(CHECKSUM_MARK)
    {
        let mut crc = flate2::Crc::new();
        crc.update(value);
        if crc.sum() != u32::from_be_bytes(*checksum) {
            return Err(Problem::Damaged);
        }
        content = value;
    }
    let value = ciborium::from_reader(&mut content).map_err(|error| Problem::NotLoaded {
        cause: match error {
            ciborium::de::Error::Semantic(_, cause) => cause,
            ciborium::de::Error::Io(_) => "it is truncated, or of another format".into(),
            _ => "it is damaged, or of another format".into(),
        },
    })?;
    // What is left over is a checksum whose mark was damaged.
    if content.is_empty() { Ok(value) } else { Err(Problem::Damaged) }
}

//! Any serde value as a CBOR file, which keeps every bit of every number.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Write},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Problem, error::at, output::write_whole};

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
        let mut file = BufWriter::with_capacity(1 << 16, File::create(staged)?);
        ciborium::into_writer(value, &mut file).map_err(|error| match error {
            ciborium::ser::Error::Io(error) => Problem::System(error),
            ciborium::ser::Error::Value(cause) => Problem::NotSaved { cause },
        })?;
        Ok(file.flush()?)
    })
    .map_err(at(path.as_ref()))
}

/// Reads what [`save`] wrote.
pub fn load<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T, Error> {
    let file = File::open(&path).map_err(at(path.as_ref()))?;
    let cause = |error| match error {
        ciborium::de::Error::Semantic(_, cause) => cause,
        ciborium::de::Error::Io(error) => {
            format!("it is truncated, or of another format ({error})")
        }
        _ => "it is damaged, or of another format".into(),
    };
    ciborium::from_reader(BufReader::with_capacity(1 << 16, file))
        .map_err(|error| at(path.as_ref())(Problem::NotLoaded { cause: cause(error) }))
}

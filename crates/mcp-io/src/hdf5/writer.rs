//! Writes groups and arrays, tagged as anndata expects.

use std::{io, path::Path};

use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Group, H5Type, HBool, VarLenUnicode};

/// Values per chunk of an array that grows.
const CHUNK: u64 = 1 << 18;

pub(crate) struct Writer(H5File);
pub(crate) struct Group(H5Group);
/// A one-dimensional array that is written piece by piece.
pub(crate) struct Growing(H5Dataset);

fn failed(error: rust_hdf5::Hdf5Error) -> io::Error {
    io::Error::other(error.to_string())
}

fn tag(dataset: &H5Dataset, encoding: &str) -> io::Result<()> {
    [("encoding-type", encoding), ("encoding-version", "0.2.0")]
        .into_iter()
        .try_for_each(|(name, value)| {
            dataset.new_attr::<VarLenUnicode>().shape(()).create(name)?.write_string(value)
        })
        .map_err(failed)
}

impl Writer {
    pub fn create(path: &Path) -> io::Result<Self> {
        H5File::options().no_locking().create(path).map(Self).map_err(failed)
    }

    pub fn root(&self, encoding: &str, version: &str) -> io::Result<Group> {
        Group(self.0.root_group()).tagged(encoding, version)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.close().map_err(failed)
    }
}

impl Group {
    fn tagged(self, encoding: &str, version: &str) -> io::Result<Self> {
        self.set_text("encoding-type", encoding)?;
        self.set_text("encoding-version", version)?;
        Ok(self)
    }

    pub fn group(&self, name: &str, encoding: &str, version: &str) -> io::Result<Self> {
        Self(self.0.create_group(name).map_err(failed)?).tagged(encoding, version)
    }

    pub fn set_text(&self, name: &str, value: &str) -> io::Result<()> {
        self.0.set_attr_string(name, value).map_err(failed)
    }

    pub fn set_texts(&self, name: &str, values: &[&str]) -> io::Result<()> {
        self.0.set_attr_string_array(name, values).map_err(failed)
    }

    pub fn set_sizes(&self, name: &str, values: [usize; 2]) -> io::Result<()> {
        self.0.set_attr_array_numeric(name, &values.map(|size| size as i64)).map_err(failed)
    }

    pub fn set_flag(&self, name: &str, value: bool) -> io::Result<()> {
        self.0
            .set_attr_typed(name, DatatypeMessage::bool_type(), vec![value.into()])
            .map_err(failed)
    }

    /// An array in row-major order.
    pub fn numbers<T: H5Type>(&self, name: &str, shape: &[usize], values: &[T]) -> io::Result<()> {
        let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
        let dataset = self.0.new_dataset::<T>().shape(shape).create(name).map_err(failed)?;
        if !values.is_empty() {
            dataset.write_raw(values).map_err(failed)?;
        }
        tag(&dataset, "array")
    }

    pub fn booleans(&self, name: &str, values: &[bool]) -> io::Result<()> {
        self.numbers(
            name,
            &[values.len()],
            &Vec::from_iter(values.iter().map(|&flag| HBool::from(flag))),
        )
    }

    pub fn texts(&self, name: &str, values: &[&str]) -> io::Result<()> {
        tag(&self.0.write_vlen_strings(name, values).map_err(failed)?, "string-array")
    }

    pub fn growing<T: H5Type>(&self, name: &str) -> io::Result<Growing> {
        self.0
            .new_dataset::<T>()
            .shape([0])
            .chunk(&[CHUNK])
            .resizable()
            .create(name)
            .map(Growing)
            .map_err(failed)
    }
}

impl Growing {
    pub fn append<T: H5Type>(&self, values: &[T]) -> io::Result<()> {
        if values.is_empty() { Ok(()) } else { self.0.append(values).map_err(failed) }
    }
}

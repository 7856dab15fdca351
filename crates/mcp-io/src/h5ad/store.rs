//! The only module that knows the HDF5 library.

use std::path::Path;

use rayon::prelude::*;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Group, dataset::ReadNumeric};

use crate::Problem;

/// No filter that anndata offers shrinks data by more than this, so a larger array is a damaged
/// header, and is refused before it is allocated.
const MOST_COMPRESSION: u64 = 2000;
/// Values per task when decompressing.
const PIECE: usize = 1 << 20;

pub(super) struct Store {
    file: H5File,
    bytes: u64,
    path: std::path::PathBuf,
}

/// What a dataset's elements are.
#[derive(PartialEq)]
pub(super) enum Kind {
    Number,
    Boolean,
    Text,
    Other,
}

fn unreadable(element: &str) -> impl Fn(rust_hdf5::Hdf5Error) -> Problem {
    move |error| Problem::Unreadable { element: element.into(), cause: error.to_string() }
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let bytes = std::fs::File::open(path)?.metadata()?.len();
        // Locks fail on many cluster file systems, and reading needs none.
        let file = H5File::options()
            .no_locking()
            .open(path)
            .map_err(|error| Problem::NotHdf5 { cause: error.to_string() })?;
        Ok(Self { file, bytes, path: path.into() })
    }

    fn group(&self, path: &str) -> Option<H5Group> {
        path.split('/')
            .filter(|part| !part.is_empty())
            .try_fold(self.file.root_group(), |group, part| group.group(part).ok())
    }

    pub fn is_dataset(&self, path: &str) -> bool {
        self.file.dataset(path).is_ok()
    }

    /// The names in a group; none if there is no such group.
    pub fn children(&self, path: &str) -> Vec<String> {
        self.group(path).and_then(|group| group.link_names().ok()).unwrap_or_default()
    }

    /// A group's text attribute, which may hold several strings.
    pub fn texts_of(&self, path: &str, attribute: &str) -> Option<Vec<String>> {
        self.group(path)?.attr(attribute).ok()?.read_strings().ok()
    }

    pub fn text_of(&self, path: &str, attribute: &str) -> Option<String> {
        self.texts_of(path, attribute)?.pop()
    }

    pub fn sizes_of(&self, path: &str, attribute: &str) -> Option<Vec<usize>> {
        let sizes = self.group(path)?.attr(attribute).ok()?.read_numeric_as::<u64>().ok()?;
        sizes.into_iter().map(|size| size.try_into().ok()).collect()
    }

    fn dataset(&self, path: &str) -> Result<(H5Dataset, Vec<usize>), Problem> {
        let dataset = self.file.dataset(path).map_err(unreadable(path))?;
        let shape = dataset.shape().map_err(unreadable(path))?;
        let size = |value: u64| usize::try_from(value).unwrap_or(usize::MAX);
        let bytes = shape.iter().fold(dataset.element_size() as u64, |bytes, &length| {
            bytes.saturating_mul(length.max(1))
        });
        let what = format!("bytes in {path:?}, in a file of {}", self.bytes);
        mcp_core::Error::check_limit(
            &what,
            size(bytes),
            size(self.bytes.saturating_mul(MOST_COMPRESSION)),
        )?;
        Ok((dataset, shape.into_iter().map(size).collect()))
    }

    pub fn shape(&self, path: &str) -> Result<Vec<usize>, Problem> {
        Ok(self.dataset(path)?.1)
    }

    pub fn kind(&self, path: &str) -> Result<Kind, Problem> {
        Ok(match self.dataset(path)?.0.datatype().map_err(unreadable(path))? {
            DatatypeMessage::FixedPoint { .. } | DatatypeMessage::FloatingPoint { .. } => {
                Kind::Number
            }
            DatatypeMessage::Enum { .. } => Kind::Boolean,
            DatatypeMessage::FixedString { .. } | DatatypeMessage::VarLenString { .. } => {
                Kind::Text
            }
            _ => Kind::Other,
        })
    }

    pub fn texts(&self, path: &str) -> Result<Vec<String>, Problem> {
        self.dataset(path)?.0.read_strings().map_err(unreadable(path))
    }

    /// h5py stores booleans as one-byte enumerations.
    pub fn booleans(&self, path: &str) -> Result<Vec<bool>, Problem> {
        Ok(self
            .dataset(path)?
            .0
            .read_raw_bytes()
            .map_err(unreadable(path))?
            .into_iter()
            .map(|byte| byte != 0)
            .collect())
    }

    /// Whole numbers in row-major order. A value that `T` cannot hold is an error.
    pub fn integers<T: ReadNumeric + Copy + Default + Send>(
        &self,
        path: &str,
    ) -> Result<Vec<T>, Problem> {
        self.read(path, |value: T| value)
    }

    /// Numbers of any stored type, in row-major order.
    pub fn reals<T: Copy + Default + Send>(
        &self,
        path: &str,
        convert: impl Fn(f64) -> T + Sync,
    ) -> Result<Vec<T>, Problem> {
        match self.dataset(path)?.0.datatype().map_err(unreadable(path))? {
            DatatypeMessage::FixedPoint { .. } => {
                self.read(path, |value: i64| convert(value as f64))
            }
            DatatypeMessage::FloatingPoint { size: 4, .. } => {
                self.read(path, |value: f32| convert(value.into()))
            }
            DatatypeMessage::Enum { .. } => {
                Ok(self.booleans(path)?.into_iter().map(|flag| convert(flag.into())).collect())
            }
            _ => self.read(path, convert),
        }
    }

    /// Decodes runs of rows in parallel, straight into the result.
    fn read<S: ReadNumeric, T: Copy + Default + Send>(
        &self,
        path: &str,
        convert: impl Fn(S) -> T + Sync,
    ) -> Result<Vec<T>, Problem> {
        let (dataset, shape) = self.dataset(path)?;
        let (total, width): (usize, usize) =
            (shape.iter().product(), shape.iter().skip(1).product());
        if total <= PIECE {
            let values = if total == 0 {
                Vec::new()
            } else {
                dataset.read_numeric_as::<S>().map_err(unreadable(path))?
            };
            return Ok(values.into_iter().map(convert).collect());
        }
        let chunk_rows = dataset
            .chunk_dims()
            .and_then(|dims| dims.first().copied())
            .map_or(1, |rows| (rows as usize).clamp(1, shape[0]));
        let rows = (PIECE / width).max(1).next_multiple_of(chunk_rows);
        let mut values = vec![T::default(); total];
        // The library serialises the reads of one handle, so each thread opens its own.
        let open =
            || Self::open(&self.path).and_then(|store| Ok((store.dataset(path)?.0, store))).ok();
        values.par_chunks_mut(rows * width).enumerate().try_for_each_init(
            open,
            |own, (piece, values)| {
                let (mut starts, mut counts) = (
                    vec![0; shape.len()],
                    shape.iter().map(|&length| length as u64).collect::<Vec<_>>(),
                );
                (starts[0], counts[0]) = ((piece * rows) as u64, (values.len() / width) as u64);
                let dataset = own.as_ref().map_or(&dataset, |(dataset, _)| dataset);
                let stored = dataset
                    .read_numeric_slice_as::<S>(&starts, &counts)
                    .map_err(unreadable(path))?;
                values.iter_mut().zip(stored).for_each(|(value, stored)| *value = convert(stored));
                Ok::<_, Problem>(())
            },
        )?;
        Ok(values)
    }
}

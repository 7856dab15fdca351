//! Reads groups, attributes and arrays.

use std::{ops::Range, path::Path};

use rayon::prelude::*;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Group, dataset::ReadNumeric};

use crate::{Problem, store::Kind};

/// No filter that anndata offers shrinks data by more than this, so a larger array is a damaged
/// header, and is refused before it is allocated.
const MOST_COMPRESSION: u64 = 2000;
/// The registered filters that can be undone: deflate, shuffle, checksums, szip, bit packing and lzf.
const FILTERS: [u16; 7] = [1, 2, 3, 4, 5, 6, 32_000];
/// Those that need the feature `compression`: blosc, lz4, bitshuffle, zstd and blosc2.
const FURTHER_FILTERS: [u16; 5] = [32_001, 32_004, 32_008, 32_015, 32_026];
/// Values per task when decompressing.
const PIECE: usize = 1 << 20;

pub(crate) struct File {
    file: H5File,
    pub(super) bytes: u64,
    pub path: std::path::PathBuf,
    /// Whether long arrays are decoded by several threads.
    is_parallel: bool,
}

pub(super) fn unreadable<E: ToString>(element: &str) -> impl Fn(E) -> Problem {
    move |error| Problem::Unreadable { element: element.into(), cause: error.to_string() }
}

impl File {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let bytes = std::fs::File::open(path)?.metadata()?.len();
        // Locks fail on many cluster file systems, and reading needs none.
        let file = H5File::options()
            .no_locking()
            .open(path)
            .map_err(|error| Problem::NotHdf5 { cause: error.to_string() })?;
        Ok(Self { file, bytes, path: path.into(), is_parallel: true })
    }

    /// For a caller that reads from several threads itself.
    pub fn sequential(self) -> Self {
        Self { is_parallel: false, ..self }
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

    pub fn sizes_of(&self, path: &str, attribute: &str) -> Option<Vec<usize>> {
        let sizes = self.group(path)?.attr(attribute).ok()?.read_numeric_as::<u64>().ok()?;
        sizes.into_iter().map(|size| size.try_into().ok()).collect()
    }

    pub(super) fn dataset(&self, path: &str) -> Result<(H5Dataset, Vec<usize>), Problem> {
        let dataset = self.file.dataset(path).map_err(unreadable(path))?;
        let shape = dataset.shape().map_err(unreadable(path))?;
        let size = |value: u64| usize::try_from(value).unwrap_or(usize::MAX);
        let bytes = shape.iter().fold(dataset.element_size() as u64, |bytes, &length| {
            bytes.saturating_mul(length.max(1))
        });
        // Such data would be read from other files than the one that the user named.
        if !dataset.external_files().is_ok_and(|files| files.is_empty())
            || !dataset.virtual_mappings().unwrap_or_default().is_empty()
        {
            return Err(Problem::Layout { element: path.into(), expected: "stored in this file" });
        }
        let filters = dataset.filters().unwrap_or_default();
        let is_known = |id: &u16| {
            FILTERS.contains(id) || (cfg!(feature = "compression") && FURTHER_FILTERS.contains(id))
        };
        if let Some(filter) = filters.iter().find(|filter| !is_known(&filter.id)) {
            let uses = format!(
                "HDF5 filter {} ({})",
                filter.id,
                filter.name.as_deref().unwrap_or("unnamed")
            );
            return Err(Problem::Unsupported { element: path.into(), uses });
        }
        let is_compressed = !filters.is_empty();
        let what = format!("bytes in {path:?}, in a file of {}", self.bytes);
        mcp_core::Error::check_limit(
            &what,
            size(bytes),
            size(self.bytes.saturating_mul(if is_compressed { MOST_COMPRESSION } else { 2 })),
        )?;
        Ok((dataset, shape.into_iter().map(size).collect()))
    }

    pub fn shape(&self, path: &str) -> Result<Vec<usize>, Problem> {
        Ok(self.dataset(path)?.1)
    }

    /// The rows of an array that are decoded together.
    pub fn chunk_rows(&self, path: &str) -> Result<usize, Problem> {
        let chunk = self.dataset(path)?.0.chunk_dims().unwrap_or_default();
        Ok(chunk.first().map_or(1, |&rows| rows as usize))
    }

    pub(super) fn datatype(&self, path: &str) -> Result<DatatypeMessage, Problem> {
        self.dataset(path)?.0.datatype().map_err(unreadable(path))
    }

    pub fn kind(&self, path: &str) -> Result<Kind, Problem> {
        Ok(match self.datatype(path)? {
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

    /// Whether a group has a boolean attribute that is true.
    pub fn flag_of(&self, path: &str, attribute: &str) -> bool {
        let bytes = self.group(path).and_then(|group| group.attr(attribute).ok()?.read_raw().ok());
        bytes.is_some_and(|bytes| boolean(&bytes) == Some(true))
    }

    /// h5py stores booleans as enumerations, and R adds a member for its NA.
    pub fn booleans(&self, path: &str) -> Result<Vec<Option<bool>>, Problem> {
        let (dataset, _) = self.dataset(path)?;
        let bytes = dataset.read_raw_bytes().map_err(unreadable(path))?;
        Ok(bytes.chunks(dataset.element_size().max(1)).map(boolean).collect())
    }

    /// The values of an array of whole numbers, exactly; `None` for any other array. The smallest
    /// value of a signed type is R's NA.
    pub fn whole_numbers(&self, path: &str) -> Result<Option<Vec<Option<i128>>>, Problem> {
        Ok(match self.datatype(path)? {
            DatatypeMessage::FixedPoint { signed: false, .. } => {
                Some(self.read(path, None, each(|value: u64| Some(i128::from(value))))?)
            }
            DatatypeMessage::FixedPoint { size, .. } => {
                let smallest = i64::MIN >> (64 - 8 * size.clamp(1, 8));
                let is_present =
                    move |value: i64| value != smallest && value != i64::from(i32::MIN);
                Some(self.read(
                    path,
                    None,
                    each(|value: i64| is_present(value).then_some(value.into())),
                )?)
            }
            _ => None,
        })
    }

    /// Whole numbers.
    pub fn integers(&self, path: &str) -> Result<Vec<i64>, Problem> {
        self.read(path, None, |values| values)
    }

    /// The indices of a sparse matrix. One that is negative or huge comes out of any range.
    pub fn indices(&self, path: &str, rows: Range<usize>) -> Result<Vec<u32>, Problem> {
        match self.datatype(path)? {
            DatatypeMessage::FixedPoint { size: 4, signed: true, .. } => {
                self.read(path, Some(rows), each(i32::cast_unsigned))
            }
            _ => {
                self.read(path, Some(rows), each(|index: i64| index.try_into().unwrap_or(u32::MAX)))
            }
        }
    }

    /// Numbers of any stored type, in row-major order.
    pub fn doubles(&self, path: &str) -> Result<Vec<f64>, Problem> {
        match self.datatype(path)? {
            DatatypeMessage::FixedPoint { size: 8, signed: false, .. } => {
                self.read(path, None, each(|value: u64| value as f64))
            }
            DatatypeMessage::FixedPoint { .. } => {
                self.read(path, None, each(|value: i64| value as f64))
            }
            _ => self.read(path, None, |values| values),
        }
    }

    /// The same in single precision, of all rows or some. Each type is read as it is stored.
    pub fn singles(&self, path: &str, rows: Option<Range<usize>>) -> Result<Vec<f32>, Problem> {
        match self.datatype(path)? {
            DatatypeMessage::FloatingPoint { size: ..=4, .. } => {
                self.read(path, rows, |values| values)
            }
            DatatypeMessage::FixedPoint { size: 4, signed: true, .. } => {
                self.read(path, rows, each(|value: i32| value as f32))
            }
            DatatypeMessage::FixedPoint { .. } => {
                self.read(path, rows, each(|value: i64| value as f32))
            }
            DatatypeMessage::Enum { .. } => self.truths(path, rows),
            _ => self.read(path, rows, each(|value: f64| value as f32)),
        }
    }

    /// Booleans as 0 and 1.
    fn truths(&self, path: &str, rows: Option<Range<usize>>) -> Result<Vec<f32>, Problem> {
        let (dataset, shape) = self.dataset(path)?;
        let mut starts = vec![0; shape.len()];
        let mut counts: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        if let (Some(rows), false) = (rows, shape.is_empty()) {
            (starts[0], counts[0]) = (rows.start as u64, rows.len() as u64);
        }
        let bytes = dataset.read_slice::<u8>(&starts, &counts).map_err(unreadable(path))?;
        Ok(bytes.into_iter().map(|byte| boolean(&[byte]).map_or(f32::NAN, f32::from)).collect())
    }

    /// Decodes runs of rows, in parallel if they are many.
    fn read<S: ReadNumeric, T: Copy + Default + Send>(
        &self,
        path: &str,
        rows: Option<Range<usize>>,
        convert: impl Fn(Vec<S>) -> Vec<T> + Sync,
    ) -> Result<Vec<T>, Problem> {
        let (dataset, shape) = self.dataset(path)?;
        let Some((&length, rest)) = shape.split_first() else {
            return Ok(convert(dataset.read_numeric_as().map_err(unreadable(path))?));
        };
        let (rows, width) = (rows.unwrap_or(0..length), rest.iter().product::<usize>());
        let piece = |dataset: &H5Dataset, first: usize, count: usize| {
            let (mut starts, mut counts) =
                (vec![0; shape.len()], Vec::from_iter(shape.iter().map(|&length| length as u64)));
            (starts[0], counts[0]) = (first as u64, count as u64);
            dataset.read_numeric_slice_as(&starts, &counts).map(&convert).map_err(unreadable(path))
        };
        match rows.len() * width {
            0 => return Ok(Vec::new()),
            total if total <= PIECE || !self.is_parallel => {
                return piece(&dataset, rows.start, rows.len());
            }
            _ => {}
        }
        let chunk_rows = dataset
            .chunk_dims()
            .and_then(|dims| dims.first().copied())
            .map_or(1, |rows| (rows as usize).clamp(1, length));
        let (step, mut values) = (
            (PIECE / width).max(1).next_multiple_of(chunk_rows),
            vec![T::default(); rows.len() * width],
        );
        // The library serialises the reads of one handle, so each thread opens its own.
        let open =
            || Self::open(&self.path).and_then(|store| Ok((store.dataset(path)?.0, store))).ok();
        values.par_chunks_mut(step * width).enumerate().try_for_each_init(
            open,
            |own, (index, values)| {
                let decoded = piece(
                    own.as_ref().map_or(&dataset, |own| &own.0),
                    rows.start + index * step,
                    values.len() / width,
                )?;
                mcp_core::Error::check_length(path, decoded.len(), values.len())?;
                values.copy_from_slice(&decoded);
                Ok::<_, Problem>(())
            },
        )?;
        Ok(values)
    }
}

/// A whole number of any width and byte order, if it is 0 or 1.
pub(super) fn boolean(bytes: &[u8]) -> Option<bool> {
    match bytes.iter().map(|&byte| usize::from(byte)).sum() {
        0 => Some(false),
        1 => Some(true),
        _ => None,
    }
}

/// Converts a list value by value; in place, when both types are of one size.
fn each<S, T>(convert: impl Fn(S) -> T + Sync) -> impl Fn(Vec<S>) -> Vec<T> + Sync {
    move |values| values.into_iter().map(&convert).collect()
}

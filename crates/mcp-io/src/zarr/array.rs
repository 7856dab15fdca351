//! Reads rows of an array from its chunks.

use std::{
    fs::File,
    io::{ErrorKind, Read, Seek, SeekFrom},
    ops::Range,
    path::PathBuf,
};

use mcp_core::Error;
use rayon::prelude::*;

use super::{
    codecs::Codec,
    metadata::{Element, Metadata},
};
use crate::Problem;

/// The elements of one chunk, of one read, and the bytes of a chunk of text. Chunks that are not stored
/// take no room on disk, so the store's size cannot bound these.
const MOST_IN_CHUNK: usize = 1 << 28;
const MOST_IN_READ: usize = 1 << 32;
const MOST_TEXT: usize = 1 << 30;
const MOST_IN_SHARD: usize = 1 << 20;

pub(super) struct Array {
    pub name: String,
    place: PathBuf,
    pub metadata: Metadata,
}

/// Rows and columns; a list has one column.
fn flat(shape: &[usize]) -> [usize; 2] {
    [shape[0], shape.get(1).copied().unwrap_or(1)]
}

impl Array {
    pub fn new(name: &str, place: PathBuf, metadata: Metadata) -> Result<Self, Problem> {
        let [rows, columns] = flat(&metadata.chunk);
        Error::check_limit(
            &format!("values in a chunk of {name:?}"),
            rows.saturating_mul(columns),
            MOST_IN_CHUNK,
        )?;
        Ok(Self { name: name.into(), place, metadata })
    }

    fn damaged(&self, cause: impl ToString) -> Problem {
        Problem::Unreadable { element: self.name.clone(), cause: cause.to_string() }
    }

    /// The stored bytes of the chunk at a place of the grid; `None` if it holds only the fill value.
    fn stored(&self, place: [usize; 2]) -> Result<Option<Vec<u8>>, Problem> {
        let Metadata { shape, chunk, shards, prefix, separator, .. } = &self.metadata;
        let in_file = shards.as_ref().map_or([1; 2], |shards| {
            [0, 1].map(|axis| flat(&shards.shape)[axis] / flat(chunk)[axis])
        });
        let numbers: Vec<String> =
            (0..shape.len()).map(|axis| (place[axis] / in_file[axis]).to_string()).collect();
        let mut file =
            match File::open(self.place.join(format!("{prefix}{}", numbers.join(separator)))) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
                file => file?,
            };
        let size = file.metadata()?.len();
        let mut read = |start: u64, length: u64| {
            if start.checked_add(length).is_none_or(|end| end > size) {
                return Err(self.damaged("a shard is shorter than its index says"));
            }
            let mut bytes = vec![0; length as usize];
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut bytes)?;
            Ok(bytes)
        };
        let Some(shards) = shards else { return read(0, size).map(Some) };
        let count = in_file[0].saturating_mul(in_file[1]);
        Error::check_limit("chunks in a shard", count, MOST_IN_SHARD)?;
        let length = 16 * count as u64 + if shards.has_checksum { 4 } else { 0 };
        let mut index =
            read(if shards.is_index_first { 0 } else { size.saturating_sub(length) }, length)?;
        if shards.has_checksum {
            index = Codec::Checksum.undo(index, 0).map_err(|cause| self.damaged(cause))?;
        }
        let entry = 2 * (place[0] % in_file[0] * in_file[1] + place[1] % in_file[1]);
        match [entry, entry + 1].map(|at| u64::from_le_bytes(index.as_chunks().0[at])) {
            [u64::MAX, u64::MAX] => Ok(None),
            [start, length] => read(start, length).map(Some),
        }
    }

    /// A chunk's bytes, of which there must be `size` for each element if that is given.
    fn chunk(&self, place: [usize; 2], size: Option<usize>) -> Result<Option<Vec<u8>>, Problem> {
        let Some(mut bytes) = self.stored(place)? else { return Ok(None) };
        let expected = size.map(|size| size * self.metadata.chunk.iter().product::<usize>());
        for codec in self.metadata.codecs.iter().rev() {
            let limit =
                expected.map_or(MOST_TEXT, |expected| (expected + 1024).min(2 * MOST_TEXT + 1024));
            bytes = codec.undo(bytes, limit).map_err(|cause| self.damaged(cause))?;
        }
        if expected.is_some_and(|expected| bytes.len() != expected) {
            return Err(self.damaged("a chunk has the wrong size"));
        }
        Ok(Some(bytes))
    }

    fn fill<const N: usize>(&self) -> [u8; N] {
        let number = self.metadata.fill;
        let bytes = match self.metadata.element {
            Element::Float(4) => u64::from((number as f32).to_bits()),
            Element::Float(_) => number.to_bits(),
            _ => (number as i64).cast_unsigned(),
        };
        std::array::from_fn(|at| bytes.to_le_bytes()[at])
    }

    /// Some rows or all, in row-major order. `convert` takes an element's little-endian bytes.
    pub fn numbers<const N: usize, T: Copy + Default + Send + Sync>(
        &self,
        rows: Option<Range<usize>>,
        convert: impl Fn([u8; N]) -> T + Sync,
    ) -> Result<Vec<T>, Problem> {
        let [length, width] = flat(&self.metadata.shape);
        let [chunk_rows, chunk_columns] = flat(&self.metadata.chunk);
        let rows = rows.unwrap_or(0..length);
        Error::check_range(&rows, length)?;
        let count = rows.len().saturating_mul(width);
        Error::check_limit(&format!("values to read from {:?}", self.name), count, MOST_IN_READ)?;
        if count == 0 {
            return Ok(Vec::new());
        }
        let mut values = vec![T::default(); count];
        let fill = convert(self.fill());

        // Each band of the output lies within one row of chunks.
        let first_band = (chunk_rows - rows.start % chunk_rows).min(rows.len());
        let (first, rest) = values.split_at_mut(first_band * width);
        let bands =
            rayon::iter::once(first).chain(rest.par_chunks_mut(chunk_rows.saturating_mul(width)));
        bands.enumerate().try_for_each(|(band, output)| {
            let skipped = if band == 0 { rows.start % chunk_rows } else { 0 };
            for start in (0..width).step_by(chunk_columns) {
                let bytes =
                    self.chunk([rows.start / chunk_rows + band, start / chunk_columns], Some(N))?;
                let elements = bytes.as_ref().map(|bytes| bytes.as_chunks::<N>().0);
                if let (Some(elements), 1, 1) = (elements, width, chunk_columns) {
                    output
                        .iter_mut()
                        .zip(&elements[skipped..])
                        .for_each(|(value, &element)| *value = convert(element));
                    continue;
                }
                let [down, across] = if self.metadata.is_column_major {
                    [1, chunk_rows]
                } else {
                    [chunk_columns, 1]
                };
                for (row, output) in (skipped..).zip(output.chunks_exact_mut(width)) {
                    for (column, value) in
                        output[start..].iter_mut().take(chunk_columns).enumerate()
                    {
                        *value = elements.map_or(fill, |elements| {
                            convert(elements[row * down + column * across])
                        });
                    }
                }
            }
            Ok::<_, Problem>(())
        })?;
        Ok(values)
    }

    /// A list of text.
    pub fn texts(&self) -> Result<Vec<String>, Problem> {
        let ([length], [chunk]) = (&self.metadata.shape[..], &self.metadata.chunk[..]) else {
            return Err(Problem::Layout { element: self.name.clone(), expected: "a list of text" });
        };
        Error::check_limit(
            &format!("labels in {:?}", self.name),
            *length,
            mcp_core::Matrix::MOST_LINES,
        )?;
        let element = self.metadata.element;
        let size = if let Element::Wide(size) | Element::Narrow(size) = element {
            Some(size)
        } else {
            None
        };
        let of_chunk = |index: usize| {
            let wanted = (length - index * chunk).min(*chunk);
            let Some(bytes) = self.chunk([index, 0], size)? else {
                return Ok(vec![self.metadata.fill_text.clone(); wanted]);
            };
            decode(&bytes, element, wanted)
                .ok_or_else(|| self.damaged("a chunk does not hold text"))
        };
        Ok((0..length.div_ceil(*chunk))
            .into_par_iter()
            .map(of_chunk)
            .collect::<Result<Vec<_>, Problem>>()?
            .into_iter()
            .flatten()
            .collect())
    }
}

/// The first `count` texts of a chunk.
fn decode(bytes: &[u8], element: Element, count: usize) -> Option<Vec<String>> {
    match element {
        Element::Wide(size) => {
            let letters = |text: &[u8]| {
                text.as_chunks()
                    .0
                    .iter()
                    .map(|&letter| u32::from_le_bytes(letter))
                    .take_while(|&letter| letter != 0)
                    .map(char::from_u32)
                    .collect()
            };
            bytes.chunks(size).take(count).map(letters).collect()
        }
        Element::Narrow(size) => bytes
            .chunks(size)
            .take(count)
            .map(|text| Some(str::from_utf8(text).ok()?.trim_end_matches('\0').into()))
            .collect(),
        // The number of texts, and then each one's length and bytes.
        Element::Text => {
            let (mut rest, mut texts) = (bytes.get(4..)?, Vec::new());
            for _ in 0..count {
                let (length, tail) = rest.split_first_chunk()?;
                let (text, tail) = tail.split_at_checked(u32::from_le_bytes(*length) as usize)?;
                texts.push(str::from_utf8(text).ok()?.into());
                rest = tail;
            }
            Some(texts)
        }
        _ => None,
    }
}

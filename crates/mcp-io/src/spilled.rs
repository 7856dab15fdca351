//! A matrix of compressed columns, sorted by cell into a temporary file so that it can be read in blocks.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    sync::Mutex,
};

use mcp_core::{Block, Error, Expression, Matrix};

use crate::Problem;

/// The values that are sorted at once, and the cells whose values stay together.
const PIECE: usize = 1 << 23;
const BAND: usize = 512;
/// The bytes of a cell, a gene and a value.
const ENTRY: usize = 12;

#[derive(Debug)]
pub(crate) struct Spilled {
    shape: [usize; 2],
    file: Mutex<File>,
    /// For each run of genes, where each band of cells starts in the file, and where the last ends.
    starts: Vec<Vec<u64>>,
}

impl Spilled {
    /// `read` gives a run of genes, and `offsets` are those of the columns.
    pub fn new(
        shape: [usize; 2],
        offsets: &[usize],
        read: impl Fn(Range<usize>) -> Result<Matrix<'static>, Problem>,
    ) -> Result<Self, Problem> {
        let mut file = tempfile::tempfile()?;
        let (mut starts, mut first, mut written) = (Vec::new(), 0, 0);
        while first < shape[1] {
            let end = (offsets.partition_point(|&offset| offset <= offsets[first] + PIECE) - 1)
                .max(first + 1);
            let mut bands = vec![Vec::new(); shape[0].div_ceil(BAND)];
            read(first..end)?.block(0..shape[0])?.for_each(Some, |cell, gene, value| {
                let words = [cell as u32, (first + gene) as u32, value.to_bits()];
                bands[cell / BAND].extend_from_slice(words.map(u32::to_le_bytes).as_flattened());
            });
            let mut own = vec![written];
            for band in bands {
                file.write_all(&band)?;
                written += band.len() as u64;
                own.push(written);
            }
            starts.push(own);
            first = end;
        }
        Ok(Self { shape, file: Mutex::new(file), starts })
    }

    fn bytes(&self, range: Range<u64>) -> std::io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let mut file = self.file.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Expression for Spilled {
    fn cells(&self) -> usize {
        self.shape[0]
    }

    fn genes(&self) -> usize {
        self.shape[1]
    }

    fn is_in_memory(&self) -> bool {
        false
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Error::check_range(&cells, self.shape[0])?;
        let mut entries = Vec::new();
        for starts in &self.starts {
            let bytes = self
                .bytes(starts[cells.start / BAND]..starts[cells.end.div_ceil(BAND)])
                .map_err(|cause| Error::Undelivered(cause.into()))?;
            for entry in bytes.as_chunks::<ENTRY>().0 {
                let [cell, gene, value] =
                    [0, 1, 2].map(|word| u32::from_le_bytes(entry.as_chunks().0[word]));
                if cells.contains(&(cell as usize)) {
                    entries.push((cell - cells.start as u32, gene, f32::from_bits(value)));
                }
            }
        }
        Ok(Block::new(cells.start, Matrix::from_entries(cells.len(), self.shape[1], &entries)?))
    }
}

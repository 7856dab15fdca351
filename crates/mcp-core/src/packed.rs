//! Compressed rows in as few bytes as hold them exactly.

use std::{fmt, ops::Range};

use crate::{Block, Error, Expression, Matrix, linalg::vectorised, matrix::Storage};

/// The values that a pass decodes at once.
const VALUES_PER_BLOCK: usize = 1 << 17;

/// A matrix in memory whose counts and gene indices take two bytes each where they fit, which halves
/// its size. It is built from runs of cells, so the whole is never held in any other form.
///
/// ```
/// use mcp_core::{Expression, Matrix, Packed};
///
/// let first = Packed::new(&Matrix::dense(1, 2, vec![4.0, 0.0])?)?;
/// let both = first.followed_by(Packed::new(&Matrix::dense(1, 2, vec![0.5, 7.0])?)?)?;
/// let mut values = Vec::new();
/// both.block(0..2)?.for_each(Some, |cell, gene, value| values.push((cell, gene, value)));
/// assert_eq!(values, [(0, 0, 4.0), (1, 0, 0.5), (1, 1, 7.0)]);
/// # Ok::<(), mcp_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Packed {
    genes: usize,
    entries: usize,
    runs: Vec<Run>,
}

#[derive(Clone)]
struct Run {
    cells: Range<usize>,
    offsets: Vec<usize>,
    indices: Numbers<u32>,
    values: Numbers<f32>,
}

#[derive(Clone)]
enum Numbers<T> {
    Short(Vec<u16>),
    Full(Vec<T>),
}

impl<T: Copy + PartialEq + From<u16>> Numbers<T> {
    /// `shorten` may give anything for a number that does not fit.
    fn new(numbers: &[T], shorten: impl Fn(T) -> u16) -> Self {
        let mut short = vec![0; numbers.len()];
        let mut misfits = 0u32;
        vectorised(
            #[inline(always)]
            || {
                let mut found = 0;
                for (short, &number) in short.iter_mut().zip(numbers) {
                    *short = shorten(number);
                    found |= u32::from(T::from(*short) != number);
                }
                misfits = found;
            },
        );
        if misfits == 0 { Self::Short(short) } else { Self::Full(numbers.to_vec()) }
    }

    fn append_to(&self, all: &mut Vec<T>, range: Range<usize>) {
        match self {
            Self::Short(numbers) => vectorised(
                #[inline(always)]
                || all.extend(numbers[range].iter().map(|&number| T::from(number))),
            ),
            Self::Full(numbers) => all.extend_from_slice(&numbers[range]),
        }
    }
}

impl Packed {
    /// A copy of a matrix.
    pub fn new(matrix: &Matrix<'_>) -> Result<Self, Error> {
        /// Adding this leaves a small whole number in the lowest bits.
        const TWO_TO_23: f32 = 8_388_608.0;
        let (cells, genes) = (matrix.cells(), matrix.genes());
        let Storage::Rows(rows) = &matrix.storage else {
            let (offsets, indices, values) =
                Matrix::rows_of(&matrix.block(0..cells)?, |_| true, |gene| Some(gene as u32));
            return Self::new(&Matrix::of_valid_rows(genes, offsets, indices, values));
        };
        let run = Run {
            cells: 0..cells,
            offsets: rows.offsets.to_vec(),
            indices: Numbers::new(&rows.indices, |index| index as u16),
            values: Numbers::new(&rows.values, |value| (value + TWO_TO_23).to_bits() as u16),
        };
        Ok(Self { genes, entries: rows.values.len(), runs: vec![run] })
    }

    /// Its cells, and then those of another matrix with as many genes.
    pub fn followed_by(mut self, later: Self) -> Result<Self, Error> {
        Error::check_length("each row of the later matrix", later.genes, self.genes)?;
        let shift = self.cells();
        Error::check_limit("cells", shift + later.cells(), Matrix::MOST_LINES)?;
        for run in later.runs {
            self.runs.push(Run { cells: run.cells.start + shift..run.cells.end + shift, ..run });
        }
        self.entries += later.entries;
        Ok(self)
    }
}

impl Expression for Packed {
    fn cells(&self) -> usize {
        self.runs.last().map_or(0, |run| run.cells.end)
    }

    fn genes(&self) -> usize {
        self.genes
    }

    fn cells_per_block(&self) -> usize {
        VALUES_PER_BLOCK.div_ceil(self.entries / self.cells().max(1) + 1)
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Error::check_range(&cells, self.cells())?;
        let first = self.runs.partition_point(|run| run.cells.end <= cells.start);
        let mut offsets = vec![0];
        let mut parts = Vec::new();
        for run in self.runs[first..].iter().take_while(|run| run.cells.start < cells.end) {
            let start = cells.start.saturating_sub(run.cells.start);
            let own = &run.offsets[start..=cells.end.min(run.cells.end) - run.cells.start];
            let before = offsets[offsets.len() - 1];
            offsets.extend(own[1..].iter().map(|offset| before + offset - own[0]));
            parts.push((run, own[0]..own[own.len() - 1]));
        }
        let entries = offsets[cells.len()];
        let (mut indices, mut values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        for (run, range) in parts {
            run.indices.append_to(&mut indices, range.clone());
            run.values.append_to(&mut values, range);
        }
        Ok(Block::new(cells.start, Matrix::of_valid_rows(self.genes, offsets, indices, values)))
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Packed({} cells x {} genes)", self.cells(), self.genes)
    }
}

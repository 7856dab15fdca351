use std::{borrow::Cow, fmt, ops::Range};

use rayon::prelude::*;

use crate::{Block, Error, Expression};

/// A cells x genes matrix in memory: CSR, CSC or dense, over borrowed slices or owned vectors.
///
/// Borrowed slices are not copied, unless sparse indices are unsorted or repeated. Those are
/// sorted, and repeated ones are summed as SciPy does.
///
/// ```
/// use mcp_core::{Expression, Matrix};
///
/// let matrix = Matrix::dense(2, 3, vec![4.0, 0.0, 1.0, 0.0, 7.0, 0.0])?;
/// let mut total = 0.0;
/// matrix.block(0..2)?.for_each(|_| Some(()), |(), _gene, value| total += value);
/// assert_eq!(total, 12.0);
/// # Ok::<(), mcp_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Matrix<'a> {
    cells: usize,
    genes: usize,
    pub(crate) storage: Storage<'a>,
}

#[derive(Clone)]
pub(crate) enum Storage<'a> {
    Rows(Compressed<'a>),
    Columns(Compressed<'a>),
    Dense(Cow<'a, [f32]>),
}

/// Rows or columns whose indices rise strictly and are in range.
#[derive(Clone)]
pub(crate) struct Compressed<'a> {
    /// One more than the largest possible index.
    width: usize,
    pub offsets: Cow<'a, [usize]>,
    pub indices: Cow<'a, [u32]>,
    pub values: Cow<'a, [f32]>,
}

impl<'a> Matrix<'a> {
    /// The most cells, and the most genes, that a matrix may have.
    pub const MOST_LINES: usize = 200_000_000;

    /// Compressed rows: cell `i` has the genes `indices[offsets[i]..offsets[i + 1]]`.
    pub fn csr(
        cells: usize,
        genes: usize,
        offsets: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f32]>>,
    ) -> Result<Self, Error> {
        Self::check_shape(cells, genes)?;
        let rows = Compressed {
            width: genes,
            offsets: offsets.into(),
            indices: indices.into(),
            values: values.into(),
        };
        Ok(Self { cells, genes, storage: Storage::Rows(rows.checked(cells, "gene index")?) })
    }

    /// Compressed columns: gene `j` has the cells `indices[offsets[j]..offsets[j + 1]]`.
    pub fn csc(
        cells: usize,
        genes: usize,
        offsets: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f32]>>,
    ) -> Result<Self, Error> {
        Self::check_shape(cells, genes)?;
        let columns = Compressed {
            width: cells,
            offsets: offsets.into(),
            indices: indices.into(),
            values: values.into(),
        };
        Ok(Self { cells, genes, storage: Storage::Columns(columns.checked(genes, "cell index")?) })
    }

    /// Every value, cell after cell (row-major, as NumPy stores it).
    pub fn dense(
        cells: usize,
        genes: usize,
        values: impl Into<Cow<'a, [f32]>>,
    ) -> Result<Self, Error> {
        Self::check_shape(cells, genes)?;
        let values = values.into();
        Error::check_length("the dense matrix", values.len(), cells.saturating_mul(genes))?;
        Ok(Self { cells, genes, storage: Storage::Dense(values) })
    }

    /// Compressed rows from cells, genes and values in any order.
    pub fn from_entries(
        cells: usize,
        genes: usize,
        entries: &[(u32, u32, f32)],
    ) -> Result<Self, Error> {
        Self::check_shape(cells, genes)?;
        if let Some(entry) = entries.iter().find(|entry| entry.0 as usize >= cells) {
            return Err(Error::OutOfRange {
                what: "cell index",
                index: entry.0 as usize,
                len: cells,
            });
        }
        let (offsets, indices, values) = by_row(cells, |visit| {
            entries.iter().for_each(|&(cell, gene, value)| visit(cell as usize, gene, value))
        });
        Self::csr(cells, genes, offsets, indices, values)
    }

    /// The offsets, indices and values of a block's wanted cells as compressed rows. `index` gives each
    /// wanted gene its new position.
    pub fn rows_of(
        block: &Block<'_>,
        is_wanted: impl Fn(usize) -> bool,
        index: impl Fn(usize) -> Option<u32>,
    ) -> (Vec<usize>, Vec<u32>, Vec<f32>) {
        let (first, mut count) = (block.cells().start, 0);
        let number = |cell| {
            is_wanted(cell).then(|| {
                count += 1;
                count - 1
            })
        };
        let rows: Vec<_> = block.cells().map(number).collect();
        by_row(count, |visit| {
            block.for_each(
                |cell| rows[cell - first],
                |row, gene, value| index(gene).into_iter().for_each(|gene| visit(row, gene, value)),
            )
        })
    }

    /// Compressed rows that are known to be sorted and in range.
    pub(crate) fn of_valid_rows(
        genes: usize,
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f32>,
    ) -> Self {
        let cells = offsets.len() - 1;
        let rows = Compressed {
            width: genes,
            offsets: offsets.into(),
            indices: indices.into(),
            values: values.into(),
        };
        Self { cells, genes, storage: Storage::Rows(rows) }
    }

    /// Checks that the offsets of this many rows or columns rise from 0 to `entries`.
    #[doc(hidden)]
    pub fn check_offsets(offsets: &[usize], lines: usize, entries: usize) -> Result<(), Error> {
        Error::check_length(
            "the sparse matrix's offsets (indptr)",
            offsets.len(),
            lines.saturating_add(1),
        )?;
        let broken = |i: usize| {
            let allowed = if i == 0 { 0..=0 } else { offsets[i - 1]..=entries };
            !allowed.contains(&offsets[i]) || (i == lines && offsets[i] != entries)
        };
        (0..=lines)
            .find(|&i| broken(i))
            .map_or(Ok(()), |position| Err(Error::Offsets { position, entries }))
    }

    fn check_shape(cells: usize, genes: usize) -> Result<(), Error> {
        Error::check_limit("cells", cells, Self::MOST_LINES)?;
        Error::check_limit("genes", genes, Self::MOST_LINES)
    }
}

impl Compressed<'_> {
    #[inline]
    pub(crate) fn line(&self, line: usize) -> (&[u32], &[f32]) {
        let range = self.offsets[line]..self.offsets[line + 1];
        (&self.indices[range.clone()], &self.values[range])
    }

    /// The entries of a line whose indices are in `range`.
    #[inline]
    pub(crate) fn part_of_line(&self, line: usize, range: &Range<usize>) -> (&[u32], &[f32]) {
        let (indices, values) = self.line(line);
        let [start, end] = [range.start, range.end].map(|index| locate(indices, index, self.width));
        (&indices[start..end], &values[start..end])
    }

    fn checked(mut self, lines: usize, what: &'static str) -> Result<Self, Error> {
        let (entries, width) = (self.values.len(), self.width);
        Matrix::check_offsets(&self.offsets, lines, entries)?;
        Error::check_length("the sparse matrix's indices", self.indices.len(), entries)?;
        // Threads would cost a small block more than they save.
        let task = if entries < 1 << 21 { usize::MAX } else { 1 };
        if !(0..lines).into_par_iter().with_min_len(task).all(|line| rises(self.line(line).0)) {
            self.sort_and_merge(lines);
        }
        let largest = (0..lines).filter_map(|line| self.line(line).0.last()).max();
        match largest.map(|&index| index as usize) {
            Some(index) if index >= width => Err(Error::OutOfRange { what, index, len: width }),
            _ => Ok(self),
        }
    }

    fn sort_and_merge(&mut self, lines: usize) {
        let (offsets, indices, values) =
            (self.offsets.to_mut(), self.indices.to_mut(), self.values.to_mut());
        let (mut start, mut kept) = (0, 0);
        let mut entries = Vec::new();
        for line in 0..lines {
            entries.clear();
            entries.extend((start..offsets[line + 1]).map(|i| (indices[i], values[i])));
            entries.sort_unstable_by_key(|&(index, _)| index);
            for run in entries.chunk_by(|a, b| a.0 == b.0) {
                (indices[kept], values[kept]) = (run[0].0, run.iter().map(|entry| entry.1).sum());
                kept += 1;
            }
            start = std::mem::replace(&mut offsets[line + 1], kept);
        }
        indices.truncate(kept);
        values.truncate(kept);
    }
}

/// A counting sort of the entries that `scan` visits, twice.
fn by_row(
    rows: usize,
    scan: impl Fn(&mut dyn FnMut(usize, u32, f32)),
) -> (Vec<usize>, Vec<u32>, Vec<f32>) {
    let mut offsets = vec![0; rows + 1];
    scan(&mut |row, _, _| offsets[row + 1] += 1);
    (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);
    let (mut cursors, mut indices, mut values) =
        (offsets.clone(), vec![0; offsets[rows]], vec![0.0; offsets[rows]]);
    scan(&mut |row, index, value| {
        (indices[cursors[row]], values[cursors[row]]) = (index, value);
        cursors[row] += 1;
    });
    (offsets, indices, values)
}

/// How many of the rising `indices`, all below `width`, are below `target`. The search starts where
/// evenly spread indices would put it: bisecting a whole line misses the cache at every step.
#[inline]
fn locate(indices: &[u32], target: usize, width: usize) -> usize {
    if target == 0 || target >= width {
        return indices.len() * usize::from(target > 0);
    }
    let (guess, mut reach) = ((indices.len() as u64 * target as u64 / width as u64) as usize, 32);
    loop {
        let (low, high) = (guess.saturating_sub(reach), indices.len().min(guess + reach));
        let window = &indices[low..high];
        if (low == 0 || (window[0] as usize) < target)
            && (high == indices.len() || window[window.len() - 1] as usize >= target)
        {
            return low + window.partition_point(|&index| (index as usize) < target);
        }
        reach *= 4;
    }
}

/// Has no early exit, so that it vectorises.
fn rises(indices: &[u32]) -> bool {
    crate::linalg::vectorised(
        #[inline(always)]
        || {
            let mut falls = 0u32;
            for (earlier, later) in indices.iter().zip(indices.get(1..).unwrap_or_default()) {
                falls |= u32::from(earlier >= later);
            }
            falls == 0
        },
    )
}

impl Expression for Matrix<'_> {
    fn cells(&self) -> usize {
        self.cells
    }

    fn genes(&self) -> usize {
        self.genes
    }

    fn cells_per_block(&self) -> usize {
        /// A column's part of a block has about this many values: enough to be worth finding.
        const VALUES_PER_PART: usize = 256;
        match &self.storage {
            Storage::Columns(columns) => {
                let per_column = columns.values.len() / self.genes.max(1) + 1;
                (VALUES_PER_PART * self.cells).div_ceil(per_column).max(1)
            }
            _ => usize::MAX,
        }
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Error::check_range(&cells, self.cells)?;
        let storage = match &self.storage {
            Storage::Rows(rows) => Storage::Rows(rows.reborrow()),
            Storage::Columns(columns) => Storage::Columns(columns.reborrow()),
            Storage::Dense(values) => Storage::Dense(Cow::Borrowed(values)),
        };
        Ok(Block { matrix: Matrix { storage, ..*self }, first_cell: cells.start, rows: cells })
    }
}

impl Compressed<'_> {
    fn reborrow(&self) -> Compressed<'_> {
        Compressed {
            width: self.width,
            offsets: Cow::Borrowed(&self.offsets),
            indices: Cow::Borrowed(&self.indices),
            values: Cow::Borrowed(&self.values),
        }
    }
}

impl fmt::Debug for Matrix<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = match self.storage {
            Storage::Rows(_) => "CSR",
            Storage::Columns(_) => "CSC",
            Storage::Dense(_) => "dense",
        };
        write!(f, "Matrix({} cells x {} genes, {layout})", self.cells, self.genes)
    }
}

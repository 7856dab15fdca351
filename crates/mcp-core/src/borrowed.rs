//! Matrices of any number and index types, which are converted one block at a time.

use std::{fmt, ops::Range};

use crate::{Block, Error, Expression, Matrix};

/// A type of expression values.
pub trait Number: Copy + Send + Sync + fmt::Debug {
    /// The nearest value in single precision.
    fn single(self) -> f32;
}

/// A type of sparse indices and offsets.
pub trait Index: Copy + Send + Sync + fmt::Debug + TryInto<usize> {
    /// The index, or one out of any range if it is negative.
    fn position(self) -> usize {
        self.try_into().unwrap_or(usize::MAX)
    }
}

impl<T: Copy + Send + Sync + fmt::Debug + TryInto<usize>> Index for T {}

macro_rules! numbers {
    ($($kind:ty),*) => {$(
        impl Number for $kind {
            #[inline]
            fn single(self) -> f32 {
                self as f32
            }
        }
    )*};
}

numbers!(f32, f64, u8, u16, u32, u64, usize, i16, i32, i64);

/// A cells x genes matrix over slices that you keep, such as SciPy's `i32` indices with `f64` values.
///
/// Only the block that is being read is ever copied. With the features `ndarray`, `sprs` and `nalgebra-sparse`,
/// those crates' views and references are an [`Expression`] themselves.
///
/// ```
/// use mcp_core::{Borrowed, Cells};
///
/// let (offsets, indices, values) = ([0i32, 2, 3], [0i32, 2, 1], [4.0f64, 1.0, 7.0]);
/// let cells = Cells::new(Borrowed::csr([2, 3], &offsets, &indices, &values)?, ["CD3E", "CD19", "ISG15"])?;
/// assert_eq!(cells.len(), 2);
/// # Ok::<(), mcp_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Borrowed<'a, V, I = usize, P = I> {
    shape: [usize; 2],
    layout: Layout,
    offsets: &'a [P],
    indices: &'a [I],
    values: &'a [V],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Rows,
    Columns,
    Dense,
}

impl<'a, V: Number> Borrowed<'a, V> {
    /// Every value, cell after cell. `shape` is the cells and the genes.
    pub fn dense(shape: [usize; 2], values: &'a [V]) -> Result<Self, Error> {
        Error::check_length("the dense matrix", values.len(), shape[0].saturating_mul(shape[1]))?;
        Ok(Self { shape, layout: Layout::Dense, offsets: &[], indices: &[], values })
    }
}

impl<'a, V: Number, I: Index, P: Index> Borrowed<'a, V, I, P> {
    /// Compressed rows, as in [`Matrix::csr`].
    pub fn csr(
        shape: [usize; 2],
        offsets: &'a [P],
        indices: &'a [I],
        values: &'a [V],
    ) -> Result<Self, Error> {
        Self { shape, layout: Layout::Rows, offsets, indices, values }.checked(shape[0])
    }

    /// Compressed columns, as in [`Matrix::csc`], but each gene's cells must be sorted.
    pub fn csc(
        shape: [usize; 2],
        offsets: &'a [P],
        indices: &'a [I],
        values: &'a [V],
    ) -> Result<Self, Error> {
        let matrix =
            Self { shape, layout: Layout::Columns, offsets, indices, values }.checked(shape[1])?;
        for gene in 0..shape[1] {
            let cells = &indices[matrix.line(gene)];
            let are_valid = cells.is_sorted_by_key(|cell| cell.position())
                && cells.last().is_none_or(|cell| cell.position() < shape[0]);
            Error::check_argument(
                "a gene of the CSC matrix",
                gene,
                are_valid,
                "one whose cells are sorted and in range",
            )?;
        }
        Ok(matrix)
    }

    fn checked(self, lines: usize) -> Result<Self, Error> {
        let offsets: Vec<usize> = self.offsets.iter().map(|offset| offset.position()).collect();
        Matrix::check_offsets(&offsets, lines, self.values.len())?;
        Error::check_length("the sparse matrix's indices", self.indices.len(), self.values.len())?;
        Ok(self)
    }

    /// A view of some rows of a larger matrix has offsets that start above zero.
    fn line(&self, line: usize) -> Range<usize> {
        let [first, start, end] = [0, line, line + 1].map(|at| self.offsets[at].position());
        start - first..end - first
    }

    fn copy(&self, cells: Range<usize>) -> Result<Block<'static>, Error> {
        Error::check_range(&cells, self.shape[0])?;
        let genes = self.shape[1];
        if self.layout == Layout::Dense {
            let values: Vec<f32> = self.values[cells.start * genes..cells.end * genes]
                .iter()
                .map(|value| value.single())
                .collect();
            return Ok(Block::new(cells.start, Matrix::dense(cells.len(), genes, values)?));
        }
        let (lines, first) =
            if self.layout == Layout::Rows { (cells.clone(), 0) } else { (0..genes, cells.start) };
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for line in lines {
            let mut entries = self.line(line);
            if self.layout == Layout::Columns {
                let before = |end: usize| {
                    entries.start
                        + self.indices[entries.clone()]
                            .partition_point(|cell| cell.position() < end)
                };
                entries = before(cells.start)..before(cells.end);
            }
            indices.extend(
                self.indices[entries.clone()]
                    .iter()
                    .map(|index| u32::try_from(index.position() - first).unwrap_or(u32::MAX)),
            );
            values.extend(self.values[entries].iter().map(|value| value.single()));
            offsets.push(values.len());
        }
        let matrix = match self.layout {
            Layout::Rows => Matrix::csr(cells.len(), genes, offsets, indices, values),
            _ => Matrix::csc(cells.len(), genes, offsets, indices, values),
        };
        Ok(Block::new(cells.start, matrix?))
    }
}

impl<V: Number, I: Index, P: Index> Expression for Borrowed<'_, V, I, P> {
    fn cells(&self) -> usize {
        self.shape[0]
    }

    fn genes(&self) -> usize {
        self.shape[1]
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        self.copy(cells)
    }
}

impl<V, I, P> fmt::Debug for Borrowed<'_, V, I, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Borrowed({} cells x {} genes, {:?})", self.shape[0], self.shape[1], self.layout)
    }
}

/// Cells are the rows, whatever the order in memory; `t()` turns a genes x cells array.
#[cfg(feature = "ndarray")]
impl<V: Number> Expression for ndarray::ArrayView2<'_, V> {
    fn cells(&self) -> usize {
        self.nrows()
    }

    fn genes(&self) -> usize {
        self.ncols()
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Error::check_range(&cells, self.nrows())?;
        let rows = self.slice_axis(ndarray::Axis(0), cells.clone().into());
        let values: Vec<f32> = rows.iter().map(|value| value.single()).collect();
        Ok(Block::new(cells.start, Matrix::dense(cells.len(), self.ncols(), values)?))
    }
}

/// Cells are the rows; `transpose_view` turns a genes x cells matrix.
#[cfg(feature = "sprs")]
impl<V: Number, I: sprs::SpIndex + Index, P: sprs::SpIndex + Index> Expression
    for sprs::CsMatViewI<'_, V, I, P>
{
    fn cells(&self) -> usize {
        self.rows()
    }

    fn genes(&self) -> usize {
        self.cols()
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        let layout = if self.is_csr() { Layout::Rows } else { Layout::Columns };
        let offsets = self.indptr().into_raw_storage();
        Borrowed {
            shape: [self.rows(), self.cols()],
            layout,
            offsets,
            indices: self.indices(),
            values: self.data(),
        }
        .copy(cells)
    }
}

#[cfg(feature = "nalgebra-sparse")]
macro_rules! compressed {
    ($matrix:ident, $data:ident, $layout:ident) => {
        /// Cells are the rows.
        impl<V: Number> Expression for &nalgebra_sparse::$matrix<V> {
            fn cells(&self) -> usize {
                self.nrows()
            }

            fn genes(&self) -> usize {
                self.ncols()
            }

            fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
                let (offsets, indices, values) = self.$data();
                Borrowed {
                    shape: [self.nrows(), self.ncols()],
                    layout: Layout::$layout,
                    offsets,
                    indices,
                    values,
                }
                .copy(cells)
            }
        }
    };
}

#[cfg(feature = "nalgebra-sparse")]
compressed!(CsrMatrix, csr_data, Rows);
#[cfg(feature = "nalgebra-sparse")]
compressed!(CscMatrix, csc_data, Columns);

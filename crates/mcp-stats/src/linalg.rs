//! The dense kernels that the methods share: nalgebra's matrices in and out, faer inside.
//!
//! Unless they say otherwise they are sequential, because callers parallelise over larger tasks. Like nalgebra's own
//! operators they panic on mismatched shapes, which callers rule out where data enters.

use faer::{
    Accum, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor as llt,
        evd,
        matmul::{self, triangular::BlockStructure},
    },
};
use nalgebra::DMatrix;

use crate::Error;
pub use crate::basis::Basis;

/// A borrowed matrix, or its transpose, as a factor of a product.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a>(MatRef<'a, f64>);

impl<'a> Operand<'a> {
    /// A whole matrix.
    pub fn of(matrix: &'a DMatrix<f64>) -> Self {
        Self::from_columns(matrix.as_slice(), matrix.nrows(), matrix.ncols())
    }

    /// A matrix stored column after column.
    pub fn from_columns(values: &'a [f64], rows: usize, columns: usize) -> Self {
        Self(MatRef::from_column_major_slice(values, rows, columns))
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self(self.0.transpose())
    }

    /// Some of the rows.
    pub fn rows(self, rows: std::ops::Range<usize>) -> Self {
        Self(self.0.subrows(rows.start, rows.len()))
    }

    /// The product `self * right`.
    pub fn times(self, right: Operand<'_>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(self.0.nrows(), right.0.ncols());
        matmul::matmul(writable(&mut product), Accum::Replace, self.0, right.0, 1.0, Par::Seq);
        product
    }

    /// The symmetric product `self' * self`.
    pub fn gram(self) -> DMatrix<f64> {
        use BlockStructure::{Rectangular, TriangularLower};
        let mut gram = DMatrix::zeros(self.0.ncols(), self.0.ncols());
        let (left, right) = (self.0.transpose(), self.0);
        matmul::triangular::matmul(
            writable(&mut gram),
            TriangularLower,
            Accum::Replace,
            left,
            Rectangular,
            right,
            Rectangular,
            1.0,
            Par::Seq,
        );
        mirror_lower(&mut gram);
        gram
    }

    /// The [`gram`](Self::gram) of a matrix that may have very many rows, in parallel if it has.
    pub fn tall_gram(self) -> DMatrix<f64> {
        let rows = self.0.nrows();
        if rows <= 4096 {
            return self.gram();
        }
        let (upper, lower) = rayon::join(
            || self.rows(0..rows / 2).tall_gram(),
            || self.rows(rows / 2..rows).tall_gram(),
        );
        upper + lower
    }
}

/// Copies a square matrix's lower triangle to its upper one, in tiles that stay in cache.
pub fn mirror_lower(matrix: &mut DMatrix<f64>) {
    const TILE: usize = 16;
    let (size, values) = (matrix.nrows(), matrix.as_mut_slice());
    for first in (0..size).step_by(TILE) {
        for column in first + 1..size {
            let (earlier, own) = values.split_at_mut(column * size);
            for (row, value) in (first..).zip(&mut own[first..column.min(first + TILE)]) {
                *value = earlier[row * size + column];
            }
        }
    }
}

fn writable(matrix: &mut DMatrix<f64>) -> MatMut<'_, f64> {
    let (rows, columns) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

/// The eigenvalues of a symmetric matrix, largest first, and their eigenvectors as columns. Only
/// the lower triangle is read.
pub fn symmetric_eigen(matrix: &DMatrix<f64>) -> Result<(Vec<f64>, DMatrix<f64>), Error> {
    let size = matrix.nrows();
    if size == 0 {
        return Ok((Vec::new(), DMatrix::zeros(0, 0)));
    }
    let mut values = faer::diag::Diag::zeros(size);
    let mut vectors = DMatrix::zeros(size, size);
    let scratch = evd::self_adjoint_evd_scratch::<f64>(
        size,
        evd::ComputeEigenvectors::Yes,
        Par::Seq,
        Default::default(),
    );
    let mut buffer = MemBuffer::new(scratch);
    let output = Some(writable(&mut vectors));
    evd::self_adjoint_evd(
        Operand::of(matrix).0,
        values.as_mut(),
        output,
        Par::Seq,
        MemStack::new(&mut buffer),
        Default::default(),
    )
    .map_err(|_| Error::NoConvergence { what: "an eigendecomposition" })?;
    (0..size / 2).for_each(|column| vectors.swap_columns(column, size - 1 - column));
    Ok((values.column_vector().iter().rev().copied().collect(), vectors))
}

/// The `count` largest squared singular values of a matrix, and its left singular vectors as columns.
///
/// They are exact up to 200 rows. Beyond that they come from subspace iteration, whose cost is linear in the rows.
pub fn leading_directions(
    matrix: &DMatrix<f64>,
    count: usize,
) -> Result<(Vec<f64>, DMatrix<f64>), Error> {
    let (whole, count) = (Operand::of(matrix), count.min(matrix.nrows()));
    let width = count + 10;
    if matrix.nrows() <= 200.max(4 * width) {
        let (values, vectors) = symmetric_eigen(&whole.t().gram())?;
        return Ok((values[..count].to_vec(), vectors.columns(0, count).into()));
    }
    let rng = &mut crate::Seed(0).rng();
    let mut span =
        DMatrix::from_fn(matrix.nrows(), width, |_, _| rand::RngExt::random::<f64>(rng) - 0.5);
    for _ in 0..3 {
        span = whole.times(Operand::of(&whole.t().times(Operand::of(&span)))).qr().q();
    }
    let (values, turns) =
        symmetric_eigen(&Operand::of(&whole.t().times(Operand::of(&span))).gram())?;
    Ok((values[..count].to_vec(), span * turns.columns(0, count)))
}

/// The lower triangular `L` with `L L' = matrix`, if the matrix is positive definite.
pub fn cholesky(mut matrix: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let mut buffer = MemBuffer::new(llt::cholesky_in_place_scratch::<f64>(
        matrix.nrows(),
        Par::Seq,
        Default::default(),
    ));
    llt::cholesky_in_place(
        writable(&mut matrix),
        Default::default(),
        Par::Seq,
        MemStack::new(&mut buffer),
        Default::default(),
    )
    .ok()?;
    matrix.fill_upper_triangle(0.0, 1);
    Some(matrix)
}

/// Runs `kernel` compiled for the widest SIMD instructions that this processor has.
///
/// Only code inlined into the closure gains, so mark the closure and its callees
/// `#[inline(always)]`. No operation is fused or reordered: results are the same on any processor.
#[inline(always)]
pub fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(kernel)
}

/// The inner product of two equally long slices.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..8 {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    let mut rest = 0.0;
    for (a, b) in a_rest.iter().zip(b_rest) {
        rest += a * b;
    }
    let halves: [f64; 4] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    (halves[0] + halves[2]) + (halves[1] + halves[3]) + rest
}

/// The sum of a function of the values, in lanes like [`dot`].
#[inline(always)]
pub fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for chunk in chunks {
        for lane in 0..8 {
            lanes[lane] += term(chunk[lane]);
        }
    }
    rest.iter().map(|&value| term(value)).chain(lanes).sum()
}

/// Adds `factor * source` to `target`.
#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// Multiplies each of `values` by its entry of `factors`.
#[inline(always)]
pub fn multiply(values: &mut [f64], factors: &[f64]) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    }
}

/// The columns of a matrix, to be changed.
#[inline(always)]
pub fn columns_mut(matrix: &mut DMatrix<f64>) -> std::slice::ChunksExactMut<'_, f64> {
    let rows = matrix.nrows().max(1);
    matrix.as_mut_slice().chunks_exact_mut(rows)
}

/// Scales a vector to length one, unless it is zero, and returns the length it had.
#[inline(always)]
pub fn normalise(vector: &mut [f64]) -> f64 {
    let length = dot(vector, vector).sqrt();
    if length > 0.0 {
        let factor = length.recip();
        vector.iter_mut().for_each(|value| *value *= factor);
    }
    length
}

/// One column of a matrix.
#[inline(always)]
pub fn column(matrix: &DMatrix<f64>, index: usize) -> &[f64] {
    &matrix.as_slice()[index * matrix.nrows()..][..matrix.nrows()]
}

/// The columns of a matrix.
pub fn columns(matrix: &DMatrix<f64>) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
    (0..matrix.ncols()).map(|index| column(matrix, index))
}

/// A number that tells one matrix from another: the FNV-1a hash of its values in single precision.
pub fn digest(matrix: &DMatrix<f64>) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in matrix.iter().flat_map(|&value| (value as f32).to_le_bytes()) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    hash
}

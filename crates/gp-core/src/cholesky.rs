use faer::{
    Accum, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor as llt,
        matmul::{
            matmul,
            triangular::{self, BlockStructure},
        },
        triangular_solve,
    },
};
use nalgebra::{DMatrix, DVector};

use crate::Error;

/// The factor `L` of a covariance matrix `L L'`.
///
/// Like nalgebra's own operators, its methods panic on mismatched shapes.
///
/// ```
/// let factor = gp_core::Cholesky::new(&nalgebra::DMatrix::from_element(1, 1, 4.0))?;
/// assert_eq!(factor.solve(&[8.0])[0], 2.0);
/// # Ok::<(), gp_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cholesky {
    lower: DMatrix<f64>,
}

impl Cholesky {
    /// Factorises a symmetric matrix, of which only the lower triangle is read.
    ///
    /// One that is singular up to rounding gets the least addition to its diagonal that helps, from
    /// 10⁻¹² to 10⁻⁶ of its largest variance.
    pub fn new(matrix: &DMatrix<f64>) -> Result<Self, Error> {
        let size = matrix.nrows();
        crate::check_length("columns in a covariance matrix", matrix.ncols(), size)?;
        let scale = (0..size).fold(1e-280f64, |largest, i| largest.max(matrix[(i, i)]));
        let mut buffer = MemBuffer::new(llt::cholesky_in_place_scratch::<f64>(
            size,
            Par::Seq,
            Default::default(),
        ));
        for jitter in [0.0, 1e-12, 1e-10, 1e-8, 1e-6] {
            let mut lower = matrix.clone();
            (0..size).for_each(|i| lower[(i, i)] += jitter * scale);
            let result = llt::cholesky_in_place(
                writable(&mut lower),
                Default::default(),
                Par::Seq,
                MemStack::new(&mut buffer),
                Default::default(),
            );
            // A pivot that is all rounding error would pass, and then blow up every solve.
            if result.is_ok() && (0..size).all(|i| lower[(i, i)].powi(2) > 1e-14 * matrix[(i, i)]) {
                lower.fill_upper_triangle(0.0, 1);
                return Ok(Self { lower });
            }
        }
        Err(Error::NotCovariance)
    }

    /// From a factor that [`lower`](Self::lower) gave.
    pub fn from_lower(mut lower: DMatrix<f64>) -> Result<Self, Error> {
        crate::check_length("columns in a factor", lower.ncols(), lower.nrows())?;
        crate::check_values(
            "a factor's diagonal",
            lower.diagonal().as_slice(),
            "positive",
            |value| value > 0.0,
        )?;
        lower.fill_upper_triangle(0.0, 1);
        Ok(Self { lower })
    }

    /// `L`.
    pub fn lower(&self) -> &DMatrix<f64> {
        &self.lower
    }

    /// The logarithm of the matrix's determinant.
    pub fn log_determinant(&self) -> f64 {
        2.0 * (0..self.lower.nrows()).map(|i| self.lower[(i, i)].ln()).sum::<f64>()
    }

    /// `L⁻¹ right`.
    pub fn whiten(&self, mut right: DMatrix<f64>) -> DMatrix<f64> {
        triangular_solve::solve_lower_triangular_in_place(
            readable(&self.lower),
            writable(&mut right),
            Par::Seq,
        );
        right
    }

    /// `matrix⁻¹ right`.
    pub fn solve_columns(&self, right: DMatrix<f64>) -> DMatrix<f64> {
        self.solve_transposed(self.whiten(right))
    }

    /// `L⁻ᵀ right`.
    pub fn solve_transposed(&self, mut right: DMatrix<f64>) -> DMatrix<f64> {
        triangular_solve::solve_upper_triangular_in_place(
            readable(&self.lower).transpose(),
            writable(&mut right),
            Par::Seq,
        );
        right
    }

    /// The factor `L + I`.
    pub(crate) fn plus_identity(&self) -> Self {
        Self { lower: &self.lower + DMatrix::identity(self.lower.nrows(), self.lower.nrows()) }
    }

    /// `matrix⁻¹ right`, for one vector.
    pub fn solve(&self, right: &[f64]) -> DVector<f64> {
        // For one column, plain substitution beats the blocked solver.
        let mut solved = DVector::from_column_slice(right);
        self.lower.solve_lower_triangular_unchecked_mut(&mut solved);
        self.lower.tr_solve_lower_triangular_unchecked_mut(&mut solved);
        solved
    }

    /// `right' matrix⁻¹ right`.
    pub fn quadratic_form(&self, right: DMatrix<f64>) -> DMatrix<f64> {
        gram(&self.whiten(right))
    }

    /// `matrix⁻¹`.
    pub fn inverse(&self) -> DMatrix<f64> {
        self.quadratic_form(DMatrix::identity(self.lower.nrows(), self.lower.nrows()))
    }

    /// `L right`: standard normal columns become draws with this covariance.
    pub fn colour(&self, right: &DMatrix<f64>) -> DMatrix<f64> {
        product(readable(&self.lower), readable(right))
    }

    /// The log density at `values` of the zero-mean Gaussian with this covariance.
    pub fn log_density(&self, values: &[f64]) -> f64 {
        let whitened =
            self.lower.solve_lower_triangular_unchecked(&DVector::from_column_slice(values));
        -0.5 * (whitened.norm_squared()
            + self.log_determinant()
            + values.len() as f64 * std::f64::consts::TAU.ln())
    }
}

/// `matrix' matrix`.
pub(crate) fn gram(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    use BlockStructure::{Rectangular, TriangularLower};
    let mut gram = DMatrix::zeros(matrix.ncols(), matrix.ncols());
    let (left, right) = (readable(matrix).transpose(), readable(matrix));
    triangular::matmul(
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
    gram.fill_upper_triangle_with_lower_triangle();
    gram
}

pub(crate) fn readable(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

fn writable(matrix: &mut DMatrix<f64>) -> MatMut<'_, f64> {
    let (rows, columns) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

pub(crate) fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(left.nrows(), right.ncols());
    matmul(writable(&mut product), Accum::Replace, left, right, 1.0, Par::Seq);
    product
}

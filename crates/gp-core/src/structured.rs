//! Covariances of many points whose cost is linear in the points, by Woodbury's identity.

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use crate::{
    Cholesky, Error, Groups, Kernel, LowRank,
    cholesky::{gram, product, readable},
    standard_normals,
};

/// A covariance that is the sum of a diagonal, a block for each group of points, and a matrix of low rank.
///
/// Like nalgebra's own operators, its methods panic on mismatched shapes.
///
/// ```
/// use gp_core::{Structured, nalgebra::{DMatrix, DVector}};
///
/// let covariance = Structured::new(DVector::repeat(3, 1.0)).with_columns(DMatrix::repeat(3, 1, 1.0));
/// assert!((covariance.factor()?.solve(&[4.0; 3])[0] - 1.0).abs() < 1e-12);
/// # Ok::<(), gp_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Structured {
    diagonal: DVector<f64>,
    /// Each group's points and block. There are none, or they cover all points.
    blocks: Vec<(Vec<usize>, DMatrix<f64>)>,
    columns: DMatrix<f64>,
}

impl Structured {
    /// With fewer points than this, a whole matrix is as fast.
    pub const FEWEST_POINTS: usize = 128;

    /// Independent points with these positive variances.
    pub fn new(diagonal: DVector<f64>) -> Self {
        Self { columns: DMatrix::zeros(diagonal.len(), 0), diagonal, blocks: Vec::new() }
    }

    /// A kernel's matrix without any white part, to within `tolerance`; `None` if that would not be cheaper than the whole.
    pub fn of_kernel(
        kernel: &dyn Kernel,
        inputs: &[f64],
        groups: &Groups,
        tolerance: f64,
    ) -> Option<Self> {
        let entry = |i: usize, j: usize| kernel.covariance(inputs[i], inputs[j], false);
        let columns =
            LowRank::new(inputs.len(), entry, tolerance, inputs.len() / 2).within(tolerance)?;
        let common =
            Self::new(DVector::zeros(inputs.len())).with_columns(columns * groups.common.sqrt());
        if groups.labels.is_empty() || groups.common == 1.0 {
            return Some(common);
        }
        Some(common.with_blocks(&groups.labels, |i, j| (1.0 - groups.common) * entry(i, j)))
    }

    /// Whether so many columns still make it cheaper than the whole matrix of so many points.
    pub fn pays(points: usize, columns: usize) -> bool {
        points >= Self::FEWEST_POINTS && 2 * columns <= points
    }

    /// The number of its columns.
    pub fn rank(&self) -> usize {
        self.columns.ncols()
    }

    /// The columns whose products with their transpose are its part of low rank.
    pub fn columns(&self) -> &DMatrix<f64> {
        &self.columns
    }

    /// Adds to the diagonal.
    pub fn with_variances(mut self, variances: impl IntoIterator<Item = f64>) -> Self {
        self.diagonal.iter_mut().zip(variances).for_each(|(sum, variance)| *sum += variance);
        self
    }

    /// Adds `columns` times their transpose.
    pub fn with_columns(self, columns: DMatrix<f64>) -> Self {
        if self.rank() == 0 {
            return Self { columns, ..self };
        }
        let (rows, rank) = (self.diagonal.len(), self.rank() + columns.ncols());
        Self {
            columns: DMatrix::from_vec(
                rows,
                rank,
                [self.columns.as_slice(), columns.as_slice()].concat(),
            ),
            ..self
        }
    }

    /// Sets the blocks: `entry(i, j)` for two points with the same label. There is a label for every point.
    pub fn with_blocks(self, labels: &[usize], entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut points: Vec<usize> = (0..self.diagonal.len()).collect();
        points.sort_by_key(|&point| labels[point]);
        let block = |own: &[usize]| {
            (own.to_vec(), DMatrix::from_fn(own.len(), own.len(), |i, j| entry(own[i], own[j])))
        };
        Self {
            blocks: points.chunk_by(|&a, &b| labels[a] == labels[b]).map(block).collect(),
            ..self
        }
    }

    /// Factorises it.
    pub fn factor(self) -> Result<Factor, Error> {
        let base = if self.blocks.is_empty() {
            crate::check_values("variances", self.diagonal.as_slice(), "positive", |value| {
                value > 0.0
            })?;
            Base::Diagonal(self.diagonal.map(|variance| variance.sqrt().recip()))
        } else {
            let mut factors = Vec::new();
            for (points, mut block) in self.blocks {
                points
                    .iter()
                    .enumerate()
                    .for_each(|(at, &point)| block[(at, at)] += self.diagonal[point]);
                factors.push((points, Cholesky::new(&block)?));
            }
            Base::Blocks(factors)
        };
        let columns = base.apply(self.columns, Step::Whiten);
        if columns.ncols() == 0 {
            return Ok(Factor { base, update: None });
        }
        let inner =
            Cholesky::new(&(gram(&columns) + DMatrix::identity(columns.ncols(), columns.ncols())))?;
        Ok(Factor { base, update: Some(Update { columns, inner }) })
    }
}

/// The factors of a [`Structured`] covariance, or of a whole matrix: L (I + V V') L'.
///
/// Like nalgebra's own operators, its methods panic on mismatched shapes.
#[derive(Clone, Debug)]
pub struct Factor {
    base: Base,
    update: Option<Update>,
}

/// L.
#[derive(Clone, Debug)]
enum Base {
    /// The reciprocals of its entries.
    Diagonal(DVector<f64>),
    Blocks(Vec<(Vec<usize>, Cholesky)>),
    Whole(Cholesky),
}

/// V, and the factor of I + V' V.
#[derive(Clone, Debug)]
struct Update {
    columns: DMatrix<f64>,
    inner: Cholesky,
}

/// Multiplication by L, by its inverse, or by the transpose of that.
#[derive(Clone, Copy)]
enum Step {
    Colour,
    Whiten,
    Unwind,
}

impl Base {
    fn apply(&self, mut right: DMatrix<f64>, step: Step) -> DMatrix<f64> {
        let by = |factor: &Cholesky, right: DMatrix<f64>| match step {
            Step::Colour => factor.colour(&right),
            Step::Whiten => factor.whiten(right),
            Step::Unwind => factor.solve_transposed(right),
        };
        match self {
            Self::Whole(factor) => return by(factor, right),
            Self::Diagonal(reciprocals) => {
                let factors = match step {
                    Step::Colour => &reciprocals.map(f64::recip),
                    Step::Whiten | Step::Unwind => reciprocals,
                };
                for column in right.as_mut_slice().chunks_exact_mut(factors.len().max(1)) {
                    column
                        .iter_mut()
                        .zip(factors.as_slice())
                        .for_each(|(value, factor)| *value *= factor);
                }
            }
            Self::Blocks(blocks) => {
                for (points, factor) in blocks {
                    let part = by(factor, right.select_rows(points));
                    for (mut column, values) in right.column_iter_mut().zip(part.column_iter()) {
                        points
                            .iter()
                            .zip(&values)
                            .for_each(|(&point, &value)| column[point] = value);
                    }
                }
            }
        }
        right
    }
}

impl From<Cholesky> for Factor {
    fn from(whole: Cholesky) -> Self {
        Self { base: Base::Whole(whole), update: None }
    }
}

impl Factor {
    fn size(&self) -> usize {
        match &self.base {
            Base::Diagonal(reciprocals) => reciprocals.len(),
            Base::Blocks(blocks) => blocks.iter().map(|(points, _)| points.len()).sum(),
            Base::Whole(factor) => factor.lower().nrows(),
        }
    }

    /// The logarithm of the covariance's determinant.
    pub fn log_determinant(&self) -> f64 {
        let of_base = match &self.base {
            Base::Diagonal(reciprocals) => {
                -2.0 * reciprocals.iter().map(|value| value.ln()).sum::<f64>()
            }
            Base::Blocks(blocks) => blocks.iter().map(|(_, factor)| factor.log_determinant()).sum(),
            Base::Whole(factor) => factor.log_determinant(),
        };
        of_base + self.update.as_ref().map_or(0.0, |update| update.inner.log_determinant())
    }

    /// `W right`, for a matrix W with W' W = `covariance⁻¹`.
    pub fn whiten(&self, right: DMatrix<f64>) -> DMatrix<f64> {
        let whitened = self.base.apply(right, Step::Whiten);
        let Some(Update { columns, inner }) = &self.update else { return whitened };
        // Andrews's square root: I - V (R + I)⁻ᵀ R⁻¹ V', where R is the inner factor.
        let along = inner.whiten(product(readable(columns).transpose(), readable(&whitened)));
        whitened
            - product(readable(columns), readable(&inner.plus_identity().solve_transposed(along)))
    }

    /// `covariance⁻¹ right`.
    pub fn solve(&self, right: &[f64]) -> DVector<f64> {
        if let Base::Whole(factor) = &self.base {
            return factor.solve(right);
        }
        let mut whitened =
            self.base.apply(DMatrix::from_column_slice(right.len(), 1, right), Step::Whiten);
        if let Some(Update { columns, inner }) = &self.update {
            let along =
                inner.solve(product(readable(columns).transpose(), readable(&whitened)).as_slice());
            whitened -= product(
                readable(columns),
                readable(&DMatrix::from_column_slice(along.len(), 1, along.as_slice())),
            );
        }
        DVector::from_vec(self.base.apply(whitened, Step::Unwind).data.into())
    }

    /// `covariance⁻¹` times its own [columns](Structured::with_columns).
    pub fn solved_columns(&self) -> DMatrix<f64> {
        let Some(Update { columns, inner }) = &self.update else {
            return DMatrix::zeros(self.size(), 0);
        };
        self.base.apply(product(readable(columns), readable(&inner.inverse())), Step::Unwind)
    }

    /// The log density at `values` of the zero-mean Gaussian with this covariance.
    pub fn log_density(&self, values: &[f64]) -> f64 {
        let squares =
            self.whiten(DMatrix::from_column_slice(values.len(), 1, values)).norm_squared();
        -0.5 * (squares + self.log_determinant() + values.len() as f64 * std::f64::consts::TAU.ln())
    }

    /// `count` draws of that Gaussian, as columns.
    pub fn draws(&self, count: usize, rng: &mut impl Rng) -> DMatrix<f64> {
        let mut draws = standard_normals(self.size(), count, rng);
        if let Some(Update { columns, .. }) = &self.update {
            draws += product(
                readable(columns),
                readable(&standard_normals(columns.ncols(), count, rng)),
            );
        }
        self.base.apply(draws, Step::Colour)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::Stationary;

    #[test]
    fn it_agrees_with_the_whole_matrix() {
        let inputs: Vec<f64> = (0..60).map(|at| f64::from(at).sqrt()).collect();
        let values: Vec<f64> = inputs.iter().map(|input| (3.0 * input).sin()).collect();
        let kernel = Stationary::rbf(2.0, 1.5).unwrap();
        for groups in
            [Groups::NONE, Groups { labels: (0..60).map(|at| at % 7).collect(), common: 0.4 }]
        {
            let noise = |at: usize| 0.1 + at as f64 / 100.0;
            let matrix = kernel.matrix(&inputs).map_with_location(|i, j, value| {
                value * groups.weight(i, j) + if i == j { noise(i) } else { 0.0 }
            });
            let whole = Cholesky::new(&matrix).unwrap();
            let covariance = Structured::of_kernel(&kernel, &inputs, &groups, 1e-11).unwrap();
            let factor = covariance.clone().with_variances((0..60).map(noise)).factor().unwrap();
            assert!((factor.log_density(&values) - whole.log_density(&values)).abs() < 1e-7);
            assert!((factor.solve(&values) - whole.solve(&values)).amax() < 1e-7);
            assert!(
                (factor.solved_columns() - whole.solve_columns(covariance.columns)).amax() < 1e-7
            );
            assert!(
                (gram(&factor.whiten(DMatrix::identity(60, 60))) - whole.inverse()).amax() < 1e-7
            );
            let draws = factor.draws(20_000, &mut rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1));
            assert!((gram(&draws.transpose()) / 20_000.0 - matrix).amax() < 0.08);
        }
    }
}

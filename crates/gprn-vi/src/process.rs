//! The prior of one latent function at the samples, and what follows from it at other times.

use gp_core::{Cholesky, Gaussian, standard_normals};
use mcp_stats::Rng;
use nalgebra::{DMatrix, DVector};

use crate::{Band, Error, product};

#[derive(Clone, Debug)]
pub(crate) struct Process {
    pub prior: Gaussian,
    pub factor: Cholesky,
    /// The part of the variance that is independent from sample to sample.
    white: f64,
}

impl Process {
    /// `smooth` is the prior without its white part.
    pub fn new(mut smooth: Gaussian, white: f64) -> Result<Self, Error> {
        add_to_diagonal(&mut smooth.covariance, std::iter::repeat(white));
        Ok(Self { factor: Cholesky::new(&smooth.covariance)?, prior: smooth, white })
    }

    /// Conditions new times on the samples. `joint` is the smooth prior at the samples, then the
    /// new times. At a sampled time the function is the mean over that time's samples, white parts
    /// included.
    pub fn extension(&self, joint: Gaussian, sampled: &[f64], times: &[f64]) -> Extension {
        let (size, count) = (sampled.len(), times.len());
        let white: Vec<f64> = times
            .iter()
            .map(|time| {
                self.white / sampled.iter().filter(|&other| other == time).count().max(1) as f64
            })
            .collect();
        let shared = |other: f64, new: usize| if other == times[new] { white[new] } else { 0.0 };
        let cross = DMatrix::from_fn(size, count, |i, j| {
            joint.covariance[(i, size + j)] + shared(sampled[i], j)
        });
        let prior = DMatrix::from_fn(count, count, |i, j| {
            joint.covariance[(size + i, size + j)] + shared(times[i], j)
        });
        let map = self.factor.solve_columns(cross.clone()).transpose();
        let mean = joint.mean.rows(size, count) - &map * &self.prior.mean;
        let mut covariance = prior - self.factor.quadratic_form(cross);
        // At sampled times nothing is left, and rounding must not make that negative.
        add_to_diagonal(&mut covariance, std::iter::repeat(1e-6 * self.white));
        Extension { map, residual: Gaussian { mean, covariance } }
    }
}

/// The function at new times is `map` times its values at the samples, plus `residual`.
#[derive(Clone, Debug)]
pub(crate) struct Extension {
    pub map: DMatrix<f64>,
    pub residual: Gaussian,
}

impl Extension {
    pub fn band(&self, at_samples: &Gaussian) -> Band {
        let variances =
            product(&self.map, &at_samples.covariance).component_mul(&self.map).column_sum()
                + self.residual.variances();
        let mean = &self.map * &at_samples.mean + &self.residual.mean;
        Band {
            mean: mean.data.into(),
            sd: variances.iter().map(|variance| variance.max(0.0).sqrt()).collect(),
        }
    }

    /// Extends draws at the samples, given as columns. `root` is the factor of the residual's covariance.
    pub fn draws(&self, root: &Cholesky, at_samples: &DMatrix<f64>, rng: &mut Rng) -> DMatrix<f64> {
        let mut draws = product(&self.map, at_samples)
            + root.colour(&standard_normals(self.map.nrows(), at_samples.ncols(), rng));
        draws.column_iter_mut().for_each(|mut draw| draw += &self.residual.mean);
        draws
    }
}

/// A Gaussian with covariance K, after independent observations with the given precisions P.
///
/// Only I + √P K √P is factorised, which is well conditioned however singular K is.
pub(crate) struct Tilted<'a> {
    prior: &'a DMatrix<f64>,
    roots: DVector<f64>,
    factor: Cholesky,
}

impl<'a> Tilted<'a> {
    pub fn new(prior: &'a DMatrix<f64>, precisions: &DVector<f64>) -> Result<Self, Error> {
        let roots = precisions.map(f64::sqrt);
        let mut inner = sandwich(&roots, prior);
        add_to_diagonal(&mut inner, std::iter::repeat(1.0));
        Ok(Self { prior, roots, factor: Cholesky::new(&inner)? })
    }

    /// (K⁻¹ + P)⁻¹.
    pub fn covariance(&self) -> DMatrix<f64> {
        self.prior - self.factor.quadratic_form(scale_rows(&self.roots, self.prior.clone()))
    }

    /// The vector that K takes to (K⁻¹ + P)⁻¹ `linear`.
    pub fn coefficients(&self, linear: &DVector<f64>) -> DVector<f64> {
        linear
            - self
                .factor
                .solve((self.prior * linear).component_mul(&self.roots).as_slice())
                .component_mul(&self.roots)
    }

    /// ln det K - ln det (K⁻¹ + P)⁻¹.
    pub fn log_shrinkage(&self) -> f64 {
        self.factor.log_determinant()
    }
}

pub(crate) fn add_to_diagonal(matrix: &mut DMatrix<f64>, values: impl IntoIterator<Item = f64>) {
    (0..matrix.nrows()).zip(values).for_each(|(i, value)| matrix[(i, i)] += value);
}

/// diag(`scales`) `matrix`.
pub(crate) fn scale_rows(scales: &DVector<f64>, mut matrix: DMatrix<f64>) -> DMatrix<f64> {
    for column in matrix.as_mut_slice().chunks_exact_mut(scales.len()) {
        column.iter_mut().zip(scales.as_slice()).for_each(|(value, scale)| *value *= scale);
    }
    matrix
}

/// diag(`scales`) `matrix` diag(`scales`).
pub(crate) fn sandwich(scales: &DVector<f64>, matrix: &DMatrix<f64>) -> DMatrix<f64> {
    let mut sum = DMatrix::zeros(scales.len(), scales.len());
    add_sandwich(&mut sum, scales.as_slice(), matrix);
    sum
}

#[inline(always)]
pub(crate) fn add_sandwich(sum: &mut DMatrix<f64>, scales: &[f64], matrix: &DMatrix<f64>) {
    for ((sums, column), outer) in sum
        .as_mut_slice()
        .chunks_exact_mut(scales.len())
        .zip(matrix.as_slice().chunks_exact(scales.len()))
        .zip(scales)
    {
        sums.iter_mut()
            .zip(column)
            .zip(scales)
            .for_each(|((sum, value), inner)| *sum += outer * inner * value);
    }
}

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use crate::{Cholesky, Error, Gaussian, Kernel, check_data, check_values};

/// A zero-mean Gaussian process after seeing noisy outputs.
///
/// The [crate's example](crate) fits one.
#[derive(Clone, Debug)]
pub struct Regression {
    kernel: Arc<dyn Kernel>,
    inputs: Vec<f64>,
    outputs: Vec<f64>,
    factor: Cholesky,
    coefficients: DVector<f64>,
    groups: Groups,
}

/// Points in groups, each of which has a function of its own around a common one.
#[derive(Clone, Debug, PartialEq)]
pub struct Groups {
    /// Each point's group. It is empty if there are no groups.
    pub labels: Vec<usize>,
    /// The share of the kernel's variance that belongs to the common function.
    pub common: f64,
}

impl Groups {
    /// One function for all points.
    pub const NONE: Self = Self { labels: Vec::new(), common: 1.0 };

    /// What multiplies the kernel for two points. A point past the labels lies on the common function.
    pub fn weight(&self, first: usize, second: usize) -> f64 {
        match (self.labels.get(first), self.labels.get(second)) {
            (Some(first), Some(second)) if first == second => 1.0,
            _ => self.common,
        }
    }

    pub(crate) fn weigh(&self, matrix: DMatrix<f64>) -> DMatrix<f64> {
        if self.common == 1.0 {
            return matrix;
        }
        matrix.map_with_location(|row, column, value| value * self.weight(row, column))
    }

    pub(crate) fn check(&self, points: usize) -> Result<(), Error> {
        check_values("the common share", &[self.common], "above 0 and at most 1", |share| {
            share > 0.0 && share <= 1.0
        })?;
        if self.labels.is_empty() {
            Ok(())
        } else {
            crate::check_length("labels of groups", self.labels.len(), points)
        }
    }
}

impl Regression {
    /// Conditions on one output, and one noise variance, per input. A variance may be zero.
    pub fn new(
        kernel: Arc<dyn Kernel>,
        inputs: &[f64],
        outputs: &[f64],
        noise: &[f64],
    ) -> Result<Self, Error> {
        Self::in_groups(kernel, inputs, outputs, noise, Groups::NONE)
    }

    /// The same for points in groups.
    pub fn in_groups(
        kernel: Arc<dyn Kernel>,
        inputs: &[f64],
        outputs: &[f64],
        noise: &[f64],
        groups: Groups,
    ) -> Result<Self, Error> {
        check_data(inputs, outputs, noise)?;
        groups.check(inputs.len())?;
        let mut covariance = groups.weigh(kernel.matrix(inputs));
        noise.iter().enumerate().for_each(|(i, variance)| covariance[(i, i)] += variance);
        let factor = Cholesky::new(&covariance)?;
        Ok(Self {
            kernel,
            inputs: inputs.into(),
            outputs: outputs.into(),
            coefficients: factor.solve(outputs),
            factor,
            groups,
        })
    }

    /// The joint posterior of the noise-free function at new points. With groups, that is the common function.
    pub fn predict(&self, inputs: &[f64]) -> Result<Gaussian, Error> {
        self.posterior(inputs, &Groups { labels: Vec::new(), common: self.groups.common })
    }

    /// The joint posterior at the points that were seen, each in its group, and then at new points.
    pub fn predict_seen_and(&self, inputs: &[f64]) -> Result<Gaussian, Error> {
        self.posterior(&[&self.inputs, inputs].concat(), &self.groups)
    }

    fn posterior(&self, inputs: &[f64], groups: &Groups) -> Result<Gaussian, Error> {
        check_values("inputs", inputs, "finite", |_| true)?;
        let cross = groups.weigh(self.kernel.cross(&self.inputs, inputs));
        let mean = cross.tr_mul(&self.coefficients);
        let mut covariance = groups.weigh(self.kernel.matrix(inputs));
        // Where the data leave no variance, rounding in the difference must not make it negative.
        (0..inputs.len()).for_each(|i| covariance[(i, i)] *= 1.0 + 1e-12);
        Ok(Gaussian { mean, covariance: covariance - self.factor.quadratic_form(cross) })
    }

    /// The posterior mean at the points that were seen.
    pub fn fitted(&self) -> DVector<f64> {
        self.groups.weigh(self.kernel.cross(&self.inputs, &self.inputs)).tr_mul(&self.coefficients)
    }

    /// The matrix that takes any outputs at these inputs to their posterior mean there.
    pub fn smoother(&self) -> DMatrix<f64> {
        self.factor
            .solve_columns(self.groups.weigh(self.kernel.cross(&self.inputs, &self.inputs)))
            .transpose()
    }

    /// The log probability density of the outputs under the prior and the noise.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.factor.log_density(&self.outputs)
    }

    /// For each output, the mean and variance (noise included) that the other outputs predict.
    pub fn leave_one_out(&self) -> Vec<(f64, f64)> {
        let precision = self.factor.inverse();
        (0..self.outputs.len())
            .map(|i| {
                (
                    self.outputs[i] - self.coefficients[i] / precision[(i, i)],
                    precision[(i, i)].recip(),
                )
            })
            .collect()
    }
}

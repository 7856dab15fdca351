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
}

impl Regression {
    /// Conditions on one output, and one noise variance, per input. A variance may be zero.
    pub fn new(
        kernel: Arc<dyn Kernel>,
        inputs: &[f64],
        outputs: &[f64],
        noise: &[f64],
    ) -> Result<Self, Error> {
        check_data(inputs, outputs, noise)?;
        let mut covariance = kernel.matrix(inputs);
        noise.iter().enumerate().for_each(|(i, variance)| covariance[(i, i)] += variance);
        let factor = Cholesky::new(&covariance)?;
        Ok(Self {
            kernel,
            inputs: inputs.into(),
            outputs: outputs.into(),
            coefficients: factor.solve(outputs),
            factor,
        })
    }

    /// The joint posterior of the noise-free function at new points.
    pub fn predict(&self, inputs: &[f64]) -> Result<Gaussian, Error> {
        check_values("inputs", inputs, "finite", |_| true)?;
        let cross = self.kernel.cross(&self.inputs, inputs);
        let mean = cross.tr_mul(&self.coefficients);
        let mut covariance = self.kernel.matrix(inputs);
        // Where the data leave no variance, rounding in the difference must not make it negative.
        (0..inputs.len()).for_each(|i| covariance[(i, i)] *= 1.0 + 1e-12);
        Ok(Gaussian { mean, covariance: covariance - self.factor.quadratic_form(cross) })
    }

    /// The matrix that takes any outputs at these inputs to their posterior mean there.
    pub fn smoother(&self) -> DMatrix<f64> {
        self.factor.solve_columns(self.kernel.cross(&self.inputs, &self.inputs)).transpose()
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

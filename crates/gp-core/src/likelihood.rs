//! The marginal likelihood of series that share their hyperparameters.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{
    Cholesky, Error, Groups, Kernel, LowRank, Structured, check_data, check_length, modulated,
};

/// The share of a kernel's variance that its low-rank form may leave out.
const TOLERANCE: f64 = 1e-8;

/// One of several independent series that share their inputs and hyperparameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Series {
    /// One output per input.
    pub outputs: Vec<f64>,
    /// Known noise variances, which add to the learned one.
    pub noise: Vec<f64>,
    /// Multiplies the kernel matrix elementwise. If the outputs are the sum of known regressors
    /// x, each times its own draw of the process, it is the sum of x x'.
    pub modulation: Option<DMatrix<f64>>,
    /// The groups of its points, whose [weights](Groups::weight) multiply the kernel matrix too.
    pub groups: Groups,
}

impl Series {
    /// A series without known noise or modulation.
    pub fn new(outputs: Vec<f64>) -> Self {
        Self { noise: vec![0.0; outputs.len()], outputs, modulation: None, groups: Groups::NONE }
    }

    fn check(&self, inputs: &[f64]) -> Result<(), Error> {
        check_data(inputs, &self.outputs, &self.noise)?;
        if let Some(modulation) = &self.modulation {
            check_length("rows in a modulation", modulation.nrows(), inputs.len())?;
            check_length("columns in a modulation", modulation.ncols(), inputs.len())?;
        }
        self.groups.check(inputs.len())
    }

    fn weigh(&self, matrix: DMatrix<f64>) -> DMatrix<f64> {
        match &self.modulation {
            Some(modulation) => self.groups.weigh(matrix.component_mul(modulation)),
            None => self.groups.weigh(matrix),
        }
    }
}

/// The summed log marginal likelihood of the series, and its gradient in the logarithms of the
/// kernel's parameters and, last, of `noise_sd`.
pub fn log_marginal_likelihood(
    kernel: &dyn Kernel,
    noise_sd: f64,
    inputs: &[f64],
    series: &[Series],
) -> Result<(f64, Vec<f64>), Error> {
    let (size, matrix) = (inputs.len(), kernel.matrix(inputs));
    // The likelihood, and twice its derivatives in the kernel matrix and in the noise variance.
    let of_series = |series: &Series| {
        series.check(inputs)?;
        let mut covariance = series.weigh(matrix.clone());
        series
            .noise
            .iter()
            .enumerate()
            .for_each(|(i, known)| covariance[(i, i)] += known + noise_sd * noise_sd);
        let factor = Cholesky::new(&covariance)?;
        let (coefficients, mut slope) = (factor.solve(&series.outputs), factor.inverse());
        slope.ger(1.0, &coefficients, &coefficients, -1.0);
        Ok((factor.log_density(&series.outputs), slope.trace(), series.weigh(slope)))
    };
    let (mut value, mut noise_slope, mut slope) = (0.0, 0.0, DMatrix::zeros(size, size));
    // Tasks of tiny matrices would cost more than they save.
    for part in series
        .par_iter()
        .with_min_len((200_000 / size.pow(3).max(1)).max(1))
        .map(of_series)
        .collect::<Result<Vec<_>, Error>>()?
    {
        (value, noise_slope, slope) = (value + part.0, noise_slope + part.1, slope + part.2);
    }

    let (mut gradient, mut of_pair) = (vec![0.0; kernel.parameters().len()], Vec::new());
    for (i, j) in (0..size).flat_map(|j| (j..size).map(move |i| (i, j))) {
        of_pair.clear();
        kernel.gradient(inputs[i], inputs[j], i == j, &mut of_pair);
        let weight = slope[(i, j)] * if i == j { 0.5 } else { 1.0 };
        gradient.iter_mut().zip(&of_pair).for_each(|(sum, derivative)| *sum += weight * derivative);
    }
    gradient.push(noise_slope * noise_sd * noise_sd);
    Ok((value, gradient))
}

/// The same likelihood without its gradient, in time that is linear in the inputs.
pub(crate) struct Reduced<'a> {
    inputs: &'a [f64],
    series: &'a [Series],
    /// For each series with a modulation, the regressors that give it.
    regressors: Vec<Option<DMatrix<f64>>>,
}

impl<'a> Reduced<'a> {
    /// `None` if the inputs are few, or the series do not lend themselves to it.
    pub fn new(inputs: &'a [f64], series: &'a [Series]) -> Option<Self> {
        let size = inputs.len();
        let mut regressors = Vec::new();
        for own in series {
            if size < Structured::FEWEST_POINTS
                || own.check(inputs).is_err()
                || own.groups != series[0].groups
            {
                return None;
            }
            regressors.push(match &own.modulation {
                None => None,
                Some(_) if own.groups != Groups::NONE => return None,
                Some(modulation) => {
                    let tolerance = 1e-12 * modulation.diagonal().amax();
                    Some(
                        LowRank::new(size, |i, j| modulation[(i, j)], tolerance, size / 4)
                            .within(tolerance)?,
                    )
                }
            });
        }
        (!series.is_empty()).then_some(Self { inputs, series, regressors })
    }

    /// `None` if the kernel is too rough for it.
    pub fn value(&self, kernel: &dyn Kernel, noise_sd: f64) -> Option<f64> {
        let (inputs, size) = (self.inputs, self.inputs.len());
        let tolerance = TOLERANCE * kernel.covariance(inputs[0], inputs[0], false);
        let smooth = Structured::of_kernel(kernel, inputs, &self.series[0].groups, tolerance)?;
        let white = DVector::from_fn(size, |at, _| {
            kernel.covariance(inputs[at], inputs[at], true)
                - kernel.covariance(inputs[at], inputs[at], false)
        });
        let of_series = |(series, regressors): (&Series, &Option<DMatrix<f64>>)| {
            let covariance = match regressors.as_ref().zip(series.modulation.as_ref()) {
                None => smooth.clone().with_variances(white.iter().copied()),
                Some((regressors, _))
                    if !Structured::pays(size, smooth.rank() * regressors.ncols()) =>
                {
                    return None;
                }
                Some((regressors, modulation)) => {
                    Structured::new(white.component_mul(&modulation.diagonal()))
                        .with_columns(modulated(smooth.columns(), regressors))
                }
            };
            let noise = series.noise.iter().map(|known| known + noise_sd * noise_sd);
            Some(covariance.with_variances(noise).factor().ok()?.log_density(&series.outputs))
        };
        let values: Option<Vec<f64>> =
            self.series.par_iter().zip(&self.regressors).map(of_series).collect();
        Some(values?.iter().sum())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Stationary, Sum, White};

    #[test]
    fn the_reduced_likelihood_is_the_exact_one() {
        let inputs: Vec<f64> = (0..150).map(|at| f64::from(at) / 15.0).collect();
        let kernel =
            Sum(Arc::new(Stationary::rbf(2.0, 0.7).unwrap()), Arc::new(White::new(0.02).unwrap()));
        let plain = Series::new(
            inputs.iter().map(|input| input.sin() + (37.0 * input).cos() / 5.0).collect(),
        );
        let (mut grouped, mut weighted) = (plain.clone(), plain.clone());
        grouped.groups = Groups { labels: (0..150).map(|at| at % 6).collect(), common: 0.3 };
        weighted.modulation =
            Some(DMatrix::from_fn(150, 150, |i, j| 1.0 + inputs[i].cos() * inputs[j].cos()));
        for series in [[plain], [grouped], [weighted]] {
            let exact = log_marginal_likelihood(&kernel, 0.2, &inputs, &series).unwrap().0;
            let reduced = Reduced::new(&inputs, &series).unwrap().value(&kernel, 0.2).unwrap();
            assert!((exact - reduced).abs() < 1e-4, "{exact} {reduced}");
        }
    }
}

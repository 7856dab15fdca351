//! Hyperparameters that maximise the marginal likelihood times their priors.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{Cholesky, Error, Kernel, bfgs, check_data, check_length, check_values};

/// With this many inputs, a length scale far below its prior's median can be resolved.
const MANY_INPUTS: usize = 20;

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
}

impl Series {
    /// A series without known noise or modulation.
    pub fn new(outputs: Vec<f64>) -> Self {
        Self { noise: vec![0.0; outputs.len()], outputs, modulation: None }
    }
}

/// A prior on a positive parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogNormal {
    /// The median.
    pub median: f64,
    /// The standard deviation of the logarithm. Zero fixes the parameter.
    pub log_sd: f64,
}

/// The result of [`learn`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Learned {
    /// The kernel, with its learned parameters.
    pub kernel: Arc<dyn Kernel>,
    /// The standard deviation of the noise beyond what was known.
    pub noise_sd: f64,
    /// Whether the search converged before its limit of steps.
    pub converged: bool,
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
        check_data(inputs, &series.outputs, &series.noise)?;
        let modulated = |plain: DMatrix<f64>| {
            series
                .modulation
                .iter()
                .fold(plain, |plain, modulation| plain.component_mul(modulation))
        };
        for modulation in series.modulation.iter() {
            check_length("rows in a modulation", modulation.nrows(), size)?;
            check_length("columns in a modulation", modulation.ncols(), size)?;
        }
        let mut covariance = modulated(matrix.clone());
        series
            .noise
            .iter()
            .enumerate()
            .for_each(|(i, known)| covariance[(i, i)] += known + noise_sd * noise_sd);
        let factor = Cholesky::new(&covariance)?;
        let (coefficients, mut slope) = (factor.solve(&series.outputs), factor.inverse());
        slope.ger(1.0, &coefficients, &coefficients, -1.0);
        Ok((factor.log_density(&series.outputs), slope.trace(), modulated(slope)))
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

/// Learns a kernel's parameters, given one prior for each, and the noise's standard deviation.
///
/// The search starts from the medians, and from a first parameter (the length scale) one and a half
/// prior deviations lower: the likelihood often has one optimum that calls everything noise and one
/// that does not. With 20 inputs or more it also starts two and a half deviations lower. The [crate's example](crate) calls this.
pub fn learn(
    kernel: &dyn Kernel,
    priors: &[LogNormal],
    noise: LogNormal,
    inputs: &[f64],
    series: &[Series],
) -> Result<Learned, Error> {
    check_length("priors", priors.len(), kernel.parameters().len())?;
    let priors = [priors, &[noise]].concat();
    check_values(
        "prior medians",
        &Vec::from_iter(priors.iter().map(|prior| prior.median)),
        "positive",
        |value| value > 0.0,
    )?;
    check_values(
        "prior deviations",
        &Vec::from_iter(priors.iter().map(|prior| prior.log_sd)),
        "not negative",
        |value| value >= 0.0,
    )?;
    // The search runs in prior z-scores, so it is the same in any unit of the inputs.
    let unpack = |point: &DVector<f64>| {
        let values: Vec<f64> = priors
            .iter()
            .zip(point)
            .map(|(prior, z)| prior.median * (prior.log_sd * z).exp())
            .collect();
        Ok::<_, Error>((
            kernel.with_parameters(&values[..values.len() - 1])?,
            values[values.len() - 1],
        ))
    };
    let objective = |point: &DVector<f64>| {
        let (kernel, noise_sd) = unpack(point)?;
        let (value, gradient) = log_marginal_likelihood(&*kernel, noise_sd, inputs, series)?;
        check_length("derivatives of the kernel and the noise", gradient.len(), priors.len())?;
        Ok((
            point.norm_squared() / 2.0 - value,
            DVector::from_fn(point.len(), |i, _| point[i] - priors[i].log_sd * gradient[i]),
        ))
    };
    let from = |first: f64| {
        bfgs::minimise(
            objective,
            DVector::from_fn(priors.len(), |i, _| if i == 0 { first } else { 0.0 }),
        )
    };
    let (central, short) = rayon::join(|| from(0.0), || from(-1.5));
    let (mut best, mut others) = (central?, vec![short?]);
    if inputs.len() >= MANY_INPUTS {
        others.push(from(-2.5)?);
    }
    for other in others {
        if other.value < best.value - 1e-6 {
            best = other;
        }
    }
    unpack(&best.point).map(|(kernel, noise_sd)| Learned {
        kernel,
        noise_sd,
        converged: best.converged,
    })
}

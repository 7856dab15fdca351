//! Hyperparameters that maximise the marginal likelihood times their priors.

use std::sync::Arc;

use nalgebra::DVector;

use crate::{
    Error, Kernel, Series, bfgs, check_length, check_values, likelihood::Reduced,
    log_marginal_likelihood,
};

/// With this many inputs, a length scale far below its prior's median can be resolved.
const MANY_INPUTS: usize = 20;

/// The step, in prior deviations, at which the search ends: with exact gradients, and with differences.
const TOLERANCES: [f64; 2] = [1e-7, 1e-3];
/// The step of central differences. It must be large beside the jumps of a likelihood whose rank changes.
const DIFFERENCE: f64 = 0.01;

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

/// Learns a kernel's parameters, given one prior for each, and the noise's standard deviation.
///
/// The search starts from the medians, and from a first parameter (the length scale) one and a half
/// prior deviations lower: the likelihood often has one optimum that calls everything noise and one
/// that does not. With 20 inputs or more it also starts two and a half deviations lower.
/// From 128 inputs up, a smooth kernel is taken in its [low-rank form](crate::LowRank). The [crate's example](crate) calls this.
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
    let exact = |point: &DVector<f64>| {
        let (kernel, noise_sd) = unpack(point)?;
        let (value, gradient) = log_marginal_likelihood(&*kernel, noise_sd, inputs, series)?;
        check_length("derivatives of the kernel and the noise", gradient.len(), priors.len())?;
        Ok((value, DVector::from_fn(point.len(), |i, _| priors[i].log_sd * gradient[i])))
    };
    let reduced = Reduced::new(inputs, series);
    let by_differences = |point: &DVector<f64>| {
        let value = |at: usize, step: f64| {
            let mut point = point.clone();
            point[at] += step;
            let (kernel, noise_sd) = unpack(&point).ok()?;
            reduced.as_ref()?.value(&*kernel, noise_sd)
        };
        let mut gradient = DVector::zeros(point.len());
        for at in (0..point.len()).filter(|&at| priors[at].log_sd > 0.0) {
            gradient[at] = (value(at, -DIFFERENCE)? - value(at, DIFFERENCE)?) / (-2.0 * DIFFERENCE);
        }
        Some((value(0, 0.0)?, gradient))
    };
    // The search's first steps suit a curvature of about one.
    let weight = if reduced.is_some() { (inputs.len() as f64).recip() } else { 1.0 };
    let objective = |point: &DVector<f64>| {
        let quick = reduced.as_ref().and_then(|_| by_differences(point));
        let (value, gradient) = quick.map_or_else(|| exact(point), Ok)?;
        Ok((weight * (point.norm_squared() / 2.0 - value), weight * (point - gradient)))
    };
    let from = |first: f64| {
        let start = DVector::from_fn(priors.len(), |i, _| if i == 0 { first } else { 0.0 });
        bfgs::minimise(objective, start, TOLERANCES[usize::from(reduced.is_some())])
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

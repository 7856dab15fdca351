//! Each series on its own: its curve, whether it changes, and whether groups of samples differ.
//!
//! A series is a common curve, plus a level and a curve for each run, plus noise beyond what is known.
//! Both tests fit the model without the term in question, and measure how much of its residuals lies
//! along that term, at the best length scale. Draws from the fitted model give the null.
//!
//! ```
//! use gprn_vi::{Observations, Seed, simulate::Simulation, trend};
//!
//! let observations = Observations::of(&Simulation::default().run()?.data);
//! let choices = trend::fit(&observations)?;
//! let curves = trend::curves(&observations, &choices, &[5.0, 20.0])?;
//! assert!(curves[0].sd[1] > curves[0].sd[0]);
//! assert!(trend::test_change(&observations, Seed(0))?[0] < 0.05);
//! # Ok::<(), gprn_vi::Error>(())
//! ```

use gp_core::standard_normals;
use mcp_stats::{
    Seed,
    linalg::{Basis, column, columns, dot},
    stats,
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{
    Band, Error, Observations,
    mixture::{Choice, Mixture, NUISANCE, Part},
    product,
};

const SURROGATES: usize = 999;

/// What each run adds, after a common curve if there is to be one.
fn mixture(observations: &Observations, has_common_curve: bool) -> Result<Mixture, Error> {
    observations.check()?;
    let Observations { times, runs, .. } = observations;
    let samples = times.len();
    let mut parts = Vec::from_iter(has_common_curve.then(|| Part::curve(samples, |_, _| true)));
    if runs.iter().any(|&run| run != runs[0]) {
        parts.push(Part::level(samples, |i, j| runs[i] == runs[j]));
        parts.push(Part::curve(samples, |i, j| runs[i] == runs[j]));
    }
    Mixture::new(times, None, parts, Basis::intercept(samples))
}

fn each_series<T: Send>(
    observations: &Observations,
    work: impl Fn(usize, &[f64], &[f64]) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let one = |index| {
        work(index, column(&observations.values, index), column(&observations.noise, index))
    };
    (0..observations.values.ncols()).into_par_iter().map(one).collect()
}

/// Chooses each series' length scale and variances.
pub fn fit(observations: &Observations) -> Result<Vec<Choice>, Error> {
    let mixture = mixture(observations, true)?;
    each_series(observations, |_, series, noise| Ok(mixture.fit(series, noise, None)?.choice))
}

/// Each series' common curve at any times. Far from the samples it returns to the series' mean, with a wide band.
pub fn curves(
    observations: &Observations,
    choices: &[Choice],
    times: &[f64],
) -> Result<Vec<Band>, Error> {
    let mixture = mixture(observations, true)?;
    mcp_stats::Error::check_length(
        "the list of choices",
        choices.len(),
        observations.values.ncols(),
    )?;
    mcp_stats::Error::check_limit("times", times.len(), 100_000)?;
    mcp_stats::Error::check_finite(
        "the list of times",
        &DMatrix::from_column_slice(times.len(), 1, times),
    )?;
    let of_mean = NUISANCE / observations.times.len() as f64;
    each_series(observations, |index, series, noise| {
        let fitted = mixture.at(series, noise, &choices[index])?;
        let variance = fitted.choice.variance(0);
        let cross = mixture.kernel(&fitted).cross(&observations.times, times) * variance;
        let whitened = fitted.factor.whiten(cross.add_scalar(of_mean));
        let innovations = fitted.innovations();
        let centre = stats::mean(series);
        let mut band = Band { mean: Vec::new(), sd: Vec::new() };
        for weights in columns(&whitened) {
            band.mean.push(centre + fitted.scale * dot(weights, innovations.as_slice()));
            band.sd
                .push(fitted.scale * (variance + of_mean - dot(weights, weights)).max(0.0).sqrt());
        }
        Ok(band)
    })
}

/// For each series, the p-value for a change over time. With several runs, the change must be common to them.
pub fn test_change(observations: &Observations, seed: Seed) -> Result<Vec<f64>, Error> {
    let null = mixture(observations, false)?;
    test(observations, &null, &kernels_of_ranks(&observations.times)?, seed)
}

/// For each series, the p-value for any difference in level or course between groups. `groups` has each sample's.
pub fn test_groups(
    observations: &Observations,
    groups: &[usize],
    seed: Seed,
) -> Result<Vec<f64>, Error> {
    let null = mixture(observations, true)?;
    mcp_stats::Error::check_length("the list of groups", groups.len(), observations.times.len())?;
    let together =
        DMatrix::from_fn(groups.len(), groups.len(), |i, j| f64::from(groups[i] == groups[j]));
    let mut terms: Vec<_> = kernels_of_ranks(&observations.times)?
        .iter()
        .map(|kernel| kernel.component_mul(&together))
        .collect();
    terms.push(together);
    test(observations, &null, &terms, seed)
}

/// Kernels of the times' ranks: studies sample densely where they expect fast change.
fn kernels_of_ranks(times: &[f64]) -> Result<Vec<DMatrix<f64>>, Error> {
    let distinct = crate::distinct(times);
    let ranks: Vec<f64> =
        times.iter().map(|time| distinct.partition_point(|other| other < time) as f64).collect();
    Ok(Mixture::new(&ranks, None, Vec::new(), Basis::default())?.into_matrices())
}

/// The score test of adding any of `terms` to the covariance.
fn test(
    observations: &Observations,
    null: &Mixture,
    terms: &[DMatrix<f64>],
    seed: Seed,
) -> Result<Vec<f64>, Error> {
    let normals = standard_normals(observations.times.len(), 1 + SURROGATES, &mut seed.rng());
    each_series(observations, |_, series, noise| {
        let fitted = null.fit(series, noise, None)?;
        if fitted.scale == 0.0 {
            return Ok(1.0);
        }
        let mut innovations = normals.clone();
        innovations.set_column(0, &fitted.innovations().column(0));
        let residuals = fitted.factor.solve_transposed(innovations);
        let mut largest = vec![f64::MIN; normals.ncols()];
        for term in terms {
            let moved = product(term, &residuals);
            let mut scores: Vec<f64> = columns(&residuals)
                .zip(columns(&moved))
                .map(|(a, b)| dot(a, b) / dot(a, a))
                .collect();
            if stats::standardise(&mut scores) {
                largest
                    .iter_mut()
                    .zip(scores)
                    .for_each(|(largest, score)| *largest = largest.max(score));
            }
        }
        let as_large = largest.iter().filter(|&&score| score >= largest[0]).count();
        Ok(as_large as f64 / largest.len() as f64)
    })
}

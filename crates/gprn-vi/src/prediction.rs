//! The posterior at any times, by Gaussian-process conditioning on the samples.

use gp_core::{Cholesky, standard_normals};
use mcp_stats::{Seed, linalg::columns, stats};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{
    Edge, Error, Mask, Posterior,
    posterior::FeatureDraws,
    process::{Extension, scale_rows},
};

const MOST_TIMES: usize = 5000;

/// A function's posterior mean and standard deviation at each time.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Band {
    /// The means.
    pub mean: Vec<f64>,
    /// The standard deviations.
    pub sd: Vec<f64>,
}

impl Band {
    /// The 95% intervals: 1.96 standard deviations either way.
    pub fn intervals(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        const Z: f64 = 1.959_963_984_540_054;
        self.mean.iter().zip(&self.sd).map(|(mean, sd)| (mean - Z * sd, mean + Z * sd))
    }
}

/// A [`Posterior`] at chosen times.
///
/// At a sampled time it describes that sample, or the mean of the samples if there are several.
#[derive(Clone, Debug)]
pub struct Prediction<'a> {
    posterior: &'a Posterior,
    effects: Extension,
    features: Vec<Extension>,
}

/// Joint draws of a network. Each matrix is times x draws, and equal columns belong together.
#[derive(Clone, Debug)]
pub struct Draws {
    mask: Mask,
    effects: Vec<Vec<DMatrix<f64>>>,
    features: Vec<DMatrix<f64>>,
    outputs: Vec<DMatrix<f64>>,
}

impl Draws {
    /// W, if the model has this edge.
    pub fn effect(&self, edge: Edge) -> Option<&DMatrix<f64>> {
        self.mask.slot(edge).map(|slot| &self.effects[edge.target][slot])
    }

    /// b, if the model has biases.
    pub fn bias(&self, target: usize) -> Option<&DMatrix<f64>> {
        self.effect(Edge { source: self.mask.series(), target })
    }

    /// f, if there is such a series.
    pub fn feature(&self, series: usize) -> Option<&DMatrix<f64>> {
        self.features.get(series)
    }

    /// y without its noise, if there is such a series.
    pub fn output(&self, series: usize) -> Option<&DMatrix<f64>> {
        self.outputs.get(series)
    }
}

impl Posterior {
    /// The posterior at up to 5,000 times, in any order.
    pub fn at(&self, times: &[f64]) -> Result<Prediction<'_>, Error> {
        mcp_stats::Error::check_argument(
            "times",
            times.len(),
            (1..=MOST_TIMES).contains(&times.len()),
            "from 1 to 5,000 in number",
        )?;
        let (effects, features) = self.model.extensions(times)?;
        Ok(Prediction { posterior: self, effects, features })
    }
}

impl Prediction<'_> {
    /// W, if the model has this edge.
    pub fn effect(&self, edge: Edge) -> Option<Band> {
        self.posterior
            .model
            .mask
            .slot(edge)
            .map(|slot| self.effects.band(&self.posterior.effects[edge.target][slot]))
    }

    /// b, if the model has biases.
    pub fn bias(&self, target: usize) -> Option<Band> {
        self.effect(Edge { source: self.features.len(), target })
    }

    /// f, if there is such a series.
    pub fn feature(&self, series: usize) -> Option<Band> {
        Some(self.features.get(series)?.band(&self.posterior.features[series]))
    }

    /// The mean and standard deviation of an effect's weighted sum over the times.
    pub(crate) fn weighted_effect(&self, edge: Edge, weights: &DVector<f64>) -> Option<(f64, f64)> {
        let effect = &self.posterior.effects[edge.target][self.posterior.model.mask.slot(edge)?];
        let at_samples = self.effects.map.tr_mul(weights);
        let variance = at_samples.dot(&(&effect.covariance * &at_samples))
            + weights.dot(&(&self.effects.residual.covariance * weights));
        Some((at_samples.dot(&effect.mean), variance.max(0.0).sqrt()))
    }

    fn draw_features(
        &self,
        count: usize,
        numbers: usize,
        seed: Seed,
    ) -> Result<(FeatureDraws, Vec<DMatrix<f64>>), Error> {
        mcp_stats::Error::check_argument("draws", count, count >= 2, "at least 2")?;
        let size = self.effects.map.nrows() + self.effects.map.ncols();
        mcp_stats::Error::check_limit(
            "numbers to draw at once",
            count.saturating_mul(numbers * size),
            2_000_000_000,
        )?;
        let at_samples = self.posterior.draw_features(count, seed)?;
        let extend = |(series, (extension, values)): (usize, (&Extension, &DMatrix<f64>))| {
            Ok(extension.draws(
                &Cholesky::new(&extension.residual.covariance)?,
                values,
                &mut seed.named("series").nth(series).rng(),
            ))
        };
        let at_times = self
            .features
            .par_iter()
            .zip(&at_samples.values)
            .enumerate()
            .map(extend)
            .collect::<Result<_, Error>>()?;
        Ok((at_samples, at_times))
    }

    /// Joint draws of W, b, f and y.
    pub fn draws(&self, count: usize, seed: Seed) -> Result<Draws, Error> {
        let mask = &self.posterior.model.mask;
        let (at_samples, features) = self.draw_features(
            count,
            mask.sources.iter().map(|sources| sources.len() + 2).sum(),
            seed,
        )?;
        let root = Cholesky::new(&self.effects.residual.covariance)?;
        let of_target = |(target, sources): (usize, &Vec<usize>)| {
            let rng = &mut seed.nth(target).rng();
            let effects: Vec<_> = self
                .posterior
                .draw_effects(target, &at_samples, rng)?
                .iter()
                .map(|values| self.effects.draws(&root, values, rng))
                .collect();
            let mut output = DMatrix::zeros(self.effects.map.nrows(), count);
            effects
                .iter()
                .zip(sources)
                .for_each(|(effect, &source)| add_term(&mut output, effect, features.get(source)));
            Ok((effects, output))
        };
        let (effects, outputs) =
            mask.sources.par_iter().enumerate().map(of_target).collect::<Result<_, Error>>()?;
        Ok(Draws { mask: mask.clone(), effects, features, outputs })
    }

    /// y without its noise, for every series, from `count` draws. Unlike [`draws`](Self::draws), it
    /// holds one target's effects at a time.
    pub fn outputs(&self, count: usize, seed: Seed) -> Result<Vec<Band>, Error> {
        let mask = &self.posterior.model.mask;
        let (at_samples, features) = self.draw_features(count, 2 * mask.series(), seed)?;
        let times = self.effects.map.nrows();
        let of_target = |(target, sources): (usize, &Vec<usize>)| {
            let rng = &mut seed.nth(target).rng();
            let (mut output, mut squares) =
                (DMatrix::zeros(times, count), DMatrix::zeros(times, count));
            for (effect, &source) in
                self.posterior.draw_effects(target, &at_samples, rng)?.iter().zip(sources)
            {
                add_term(
                    &mut output,
                    &crate::product(&self.effects.map, effect),
                    features.get(source),
                );
                match features.get(source) {
                    Some(feature) => add_term(&mut squares, feature, Some(feature)),
                    None => squares.add_scalar_mut(1.0),
                }
            }
            // What the samples leave open is independent between effects, so one draw covers their sum.
            let open = scale_rows(&self.effects.residual.variances(), squares).map(f64::sqrt);
            add_term(&mut output, &open, Some(&standard_normals(times, count, rng)));
            let (mean, sd) = columns(&output.transpose()).map(stats::mean_and_sd).unzip();
            Ok(Band { mean, sd })
        };
        mask.sources.par_iter().enumerate().map(of_target).collect()
    }
}

/// Adds the elementwise product; a missing factor is the bias's ones.
fn add_term(sum: &mut DMatrix<f64>, effect: &DMatrix<f64>, factor: Option<&DMatrix<f64>>) {
    let terms = sum.as_mut_slice().iter_mut().zip(effect.as_slice());
    match factor {
        Some(factor) => {
            terms.zip(factor.as_slice()).for_each(|((sum, effect), factor)| *sum += effect * factor)
        }
        None => terms.for_each(|(sum, effect)| *sum += effect),
    }
}

//! The paper's measures of an estimate against a simulated truth. [`baselines`](crate::baselines)
//! has an example.

use std::collections::HashMap;

use mcp_stats::{Seed, stats};
use nalgebra::DMatrix;

use crate::{Edge, Error, Posterior, simulate::Simulated};

/// Point estimates at the samples.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// The effects; an edge that is absent is zero.
    pub effects: HashMap<Edge, Vec<f64>>,
    /// The samples x series fitted values.
    pub outputs: DMatrix<f64>,
}

impl Estimate {
    /// A posterior's means.
    pub fn of(posterior: &Posterior, seed: Seed) -> Result<Self, Error> {
        let model = posterior.model();
        let prediction = posterior.at(&model.data.times)?;
        let outputs = prediction.outputs(400, seed)?.into_iter().flat_map(|band| band.mean);
        Ok(Self {
            effects: model
                .mask
                .edges()
                .filter_map(|edge| Some((edge, prediction.effect(edge)?.mean)))
                .collect(),
            outputs: DMatrix::from_iterator(model.samples(), model.mask.series(), outputs),
        })
    }
}

/// How close an estimate is to the truth.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Accuracy {
    /// R² of the effects, pooled over the true edges and the samples.
    pub r2_effects: f64,
    /// Their root mean squared error.
    pub rmse_effects: f64,
    /// R² of the fitted values against the noise-free series.
    pub r2_outputs: f64,
    /// Their root mean squared error.
    pub rmse_outputs: f64,
    /// The area under the ROC curve, for telling true edges from all other pairs of series by the
    /// mean magnitude of the effect.
    pub auroc: f64,
    /// The area under the precision-recall curve, as average precision.
    pub auprc: f64,
    /// The best F1 at any threshold.
    pub f1: f64,
}

impl Accuracy {
    /// Accuracy an estimate. What needs a true edge is NaN if there is none.
    pub fn new(estimate: &Estimate, truth: &Simulated) -> Result<Self, Error> {
        let samples = truth.outputs.nrows();
        mcp_stats::Error::check_length(
            "the matrix of fitted values",
            estimate.outputs.len(),
            truth.outputs.len(),
        )?;
        estimate.effects.values().try_for_each(|effect| {
            mcp_stats::Error::check_length("an effect", effect.len(), samples)
        })?;
        let zeros = vec![0.0; samples];
        let effect = |edge: &Edge| estimate.effects.get(edge).unwrap_or(&zeros);
        let (expected, found): (Vec<f64>, Vec<f64>) = truth
            .effects
            .iter()
            .flat_map(|(edge, values)| values.iter().copied().zip(effect(edge).iter().copied()))
            .unzip();
        let (r2_effects, rmse_effects) = fit(&found, &expected);
        let (r2_outputs, rmse_outputs) = fit(estimate.outputs.as_slice(), truth.outputs.as_slice());

        let strength = |edge: Edge| {
            (effect(&edge).iter().map(|value| value.abs()).sum::<f64>(), truth.mask.allows(edge))
        };
        let mut ranked: Vec<(f64, bool)> =
            crate::Mask::full(truth.mask.series()).edges().map(strength).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let positives = truth.effects.len() as f64;
        let negatives = ranked.len() as f64 - positives;
        let (mut hits, mut called, mut auroc, mut auprc, mut f1) = (0.0, 0.0, 0.0, 0.0, 0.0f64);
        for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
            let new_hits = tied.iter().filter(|(_, is_true)| *is_true).count() as f64;
            auroc +=
                (tied.len() as f64 - new_hits) * (hits + new_hits / 2.0) / (positives * negatives);
            (hits, called) = (hits + new_hits, called + tied.len() as f64);
            auprc += new_hits / positives * hits / called;
            f1 = f1.max(2.0 * hits / (called + positives));
        }
        Ok(Self { r2_effects, rmse_effects, r2_outputs, rmse_outputs, auroc, auprc, f1 })
    }
}

/// The share of the true effects' values that lie in the posterior's 95% intervals.
pub fn coverage(posterior: &Posterior, truth: &Simulated) -> Result<f64, Error> {
    let prediction = posterior.at(&truth.data.times)?;
    let covered = |(edge, values): &(Edge, Vec<f64>)| {
        prediction.effect(*edge).map_or(0, |band| {
            band.intervals()
                .zip(values)
                .filter(|&((low, high), value)| (low..=high).contains(value))
                .count()
        })
    };
    Ok(truth.effects.iter().map(covered).sum::<usize>() as f64
        / (truth.effects.len() * truth.data.times.len()) as f64)
}

/// R² and the root mean squared error.
fn fit(found: &[f64], expected: &[f64]) -> (f64, f64) {
    let errors: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let count = expected.len() as f64;
    (
        1.0 - errors / (stats::mean_and_sd(expected).1.powi(2) * (count - 1.0)),
        (errors / count).sqrt(),
    )
}

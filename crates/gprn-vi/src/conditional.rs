//! The effects given every f, and each f given the effects. Both are Gaussian.

use gp_core::{Cholesky, standard_normals};
use mcp_stats::{Rng, linalg::column};
use nalgebra::{DMatrix, DVector};

use crate::{
    Error, Model,
    process::{Tilted, scale_rows},
    product,
};

/// Draws one target's effects given every f: samples x its sources, and the residual they leave.
pub(crate) fn draw_effects(
    model: &Model,
    target: usize,
    features: &DMatrix<f64>,
    rng: &mut Rng,
) -> Result<(DMatrix<f64>, DVector<f64>), Error> {
    let sources = select(features, &model.mask.sources[target]);
    let residual = |effects: &DMatrix<f64>| {
        let mut residual = model.target(target);
        for (effect, source) in
            mcp_stats::linalg::columns(effects).zip(mcp_stats::linalg::columns(&sources))
        {
            residual
                .as_mut_slice()
                .iter_mut()
                .zip(effect.iter().zip(source))
                .for_each(|(residual, (effect, source))| *residual -= effect * source);
        }
        residual
    };
    let reduced = model.effect_prior_for(target);
    let mut effects = match reduced {
        Some(prior) => prior.factor.draws(sources.ncols(), rng),
        None => {
            model.effects.factor.colour(&standard_normals(model.samples(), sources.ncols(), rng))
        }
    };
    let noise =
        model.noise.zip_map(&standard_normals(model.samples(), 1, rng).column(0), |variance, z| {
            variance.sqrt() * z
        });
    let factor = match reduced {
        Some(prior) => prior.target_factor(&model.noise, &sources)?,
        None => Cholesky::new(&model.target_covariance(&sources))?.into(),
    };
    let weighted =
        scale_rows(&factor.solve((residual(&effects) - noise).as_slice()), sources.clone());
    effects += match reduced {
        Some(prior) => prior.times(&weighted),
        None => product(&model.effects.prior.covariance, &weighted),
    };
    let residual = residual(&effects);
    Ok((effects, residual))
}

/// What the targets say of one f: the curvature of their log density at each sample, and its slope at the present values.
pub(crate) struct Pull {
    pub precisions: DVector<f64>,
    pub slope: DVector<f64>,
}

/// A draw of one f from its series alone.
pub(crate) fn draw_from_prior(model: &Model, series: usize, rng: &mut Rng) -> DVector<f64> {
    let process = &model.features[series];
    process.factor.lower() * standard_normals(model.samples(), 1, rng).column(0)
        + &process.prior.mean
}

/// The step from the `present` values of one f to a draw given the effects.
pub(crate) fn draw_step(
    model: &Model,
    series: usize,
    present: &DVector<f64>,
    Pull { precisions, slope }: Pull,
    rng: &mut Rng,
) -> Result<DVector<f64>, Error> {
    if let Some(prior) = &model.series_prior {
        let linear = slope + precisions.component_mul(present);
        return Ok(prior.draw(&model.data, series, &precisions, &linear, rng)? - present);
    }
    let step = draw_from_prior(model, series, rng) - present;
    if precisions.amax() == 0.0 {
        return Ok(step);
    }
    // By Matheron's rule, the prior draw moves by what perturbed data say about its error.
    let normals = standard_normals(model.samples(), 1, rng);
    let jolt = precisions.zip_map(&normals.column(0), |precision, z| precision.sqrt() * z);
    let linear = slope - precisions.component_mul(&step) + jolt;
    let prior = &model.features[series].prior.covariance;
    Ok(step + prior * Tilted::new(prior, &precisions)?.coefficients(&linear))
}

pub(crate) fn select(features: &DMatrix<f64>, sources: &[usize]) -> DMatrix<f64> {
    let mut values = Vec::with_capacity(features.nrows() * sources.len());
    sources.iter().for_each(|&source| values.extend_from_slice(column(features, source)));
    DMatrix::from_vec(features.nrows(), sources.len(), values)
}

//! The effects given every f, which are Gaussian.

use gp_core::{Cholesky, standard_normals};
use mcp_stats::{Rng, linalg::column};
use nalgebra::{DMatrix, DVector};

use crate::{Error, Model, process::scale_rows, product};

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
    let mut effects =
        model.effects.factor.colour(&standard_normals(model.samples(), sources.ncols(), rng));
    let noise =
        model.noise.zip_map(&standard_normals(model.samples(), 1, rng).column(0), |variance, z| {
            variance.sqrt() * z
        });
    let coefficients = Cholesky::new(&model.target_covariance(&sources))?
        .solve((residual(&effects) - noise).as_slice());
    effects +=
        product(&model.effects.prior.covariance, &scale_rows(&coefficients, sources.clone()));
    let residual = residual(&effects);
    Ok((effects, residual))
}

pub(crate) fn select(features: &DMatrix<f64>, sources: &[usize]) -> DMatrix<f64> {
    let mut values = Vec::with_capacity(features.nrows() * sources.len());
    sources.iter().for_each(|&source| values.extend_from_slice(column(features, source)));
    DMatrix::from_vec(features.nrows(), sources.len(), values)
}

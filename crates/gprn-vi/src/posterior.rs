use gp_core::{Cholesky, Gaussian, standard_normals};
use mcp_stats::{Rng, Seed, linalg::column, rand::RngExt};
use nalgebra::DMatrix;

use crate::{Diagnostics, Error, Model, conditional::draw_effects, process::scale_rows, product};

/// What is known about the effects and the smoothed series at the samples. [`at`](Self::at)
/// carries that to any times.
#[derive(Clone, Debug)]
pub struct Posterior {
    pub(crate) model: Model,
    /// For each target and each of its sources: the mean and covariance over the samples.
    pub(crate) effects: Vec<Vec<Gaussian>>,
    pub(crate) features: Vec<Gaussian>,
    pub(crate) dependence: Coupling,
    pub(crate) diagnostics: Diagnostics,
}

/// What joint draws need beyond each function's own distribution.
#[derive(Clone, Debug)]
pub(crate) enum Coupling {
    None,
    /// The per-target family: S for each source, and the factor of C for each target.
    WithinTarget {
        shrunk: Vec<DMatrix<f64>>,
        factors: Vec<Cholesky>,
    },
    /// The sampler's draws of f, given each of which the effects are Gaussian.
    Exact {
        draws: Vec<DMatrix<f64>>,
    },
}

/// Joint draws of every f at the samples.
pub(crate) struct FeatureDraws {
    /// For each series: samples x draws.
    pub values: Vec<DMatrix<f64>>,
    /// For the sampler: which of its draws each one is.
    picks: Vec<usize>,
    count: usize,
}

impl Posterior {
    /// A posterior in which every function is a Gaussian of its own over the samples. `effects` has, for
    /// each target, one for each of its [sources](crate::Mask::sources), and `features` one for each series.
    pub fn independent(
        model: &Model,
        effects: Vec<Vec<Gaussian>>,
        features: Vec<Gaussian>,
        converged: bool,
    ) -> Result<Self, Error> {
        let check = mcp_stats::Error::check_length;
        check("the list of features", features.len(), model.mask.series())?;
        check("the list of targets", effects.len(), model.mask.series())?;
        for (target, own) in effects.iter().enumerate() {
            check("a target's list of effects", own.len(), model.mask.sources(target).len())?;
        }
        for Gaussian { mean, covariance } in effects.iter().flatten().chain(&features) {
            for length in [mean.len(), covariance.nrows(), covariance.ncols()] {
                check("a function's mean or covariance", length, model.samples())?;
            }
            mcp_stats::Error::check_finite("a function's covariance", covariance)?;
        }
        Ok(Self {
            model: model.clone(),
            effects,
            features,
            dependence: Coupling::None,
            diagnostics: Diagnostics::Other { converged },
        })
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// How inference went.
    pub fn diagnostics(&self) -> &Diagnostics {
        &self.diagnostics
    }

    pub(crate) fn draw_features(&self, count: usize, seed: Seed) -> Result<FeatureDraws, Error> {
        let rng = &mut seed.named("features").rng();
        let Coupling::Exact { draws } = &self.dependence else {
            let values = self
                .features
                .iter()
                .map(|feature| feature.sample(count, rng))
                .collect::<Result<_, _>>()?;
            return Ok(FeatureDraws { values, picks: Vec::new(), count });
        };
        let picks: Vec<usize> = (0..count).map(|_| rng.random_range(0..draws.len())).collect();
        let of_series = |series| {
            DMatrix::from_iterator(
                self.model.samples(),
                count,
                picks.iter().flat_map(|&pick| column(&draws[pick], series)).copied(),
            )
        };
        Ok(FeatureDraws { values: (0..self.features.len()).map(of_series).collect(), picks, count })
    }

    /// One target's effects, jointly with `features`: for each of its sources, samples x draws.
    pub(crate) fn draw_effects(
        &self,
        target: usize,
        features: &FeatureDraws,
        rng: &mut Rng,
    ) -> Result<Vec<DMatrix<f64>>, Error> {
        let (model, count) = (&self.model, features.count);
        let sources = &model.mask.sources[target];
        match &self.dependence {
            Coupling::None => Ok(self.effects[target]
                .iter()
                .map(|effect| effect.sample(count, rng))
                .collect::<Result<_, _>>()?),
            Coupling::Exact { draws } => {
                let mut effects = vec![DMatrix::zeros(model.samples(), count); sources.len()];
                for (index, &pick) in features.picks.iter().enumerate() {
                    let (drawn, _) = draw_effects(model, target, &draws[pick], rng)?;
                    effects
                        .iter_mut()
                        .zip(drawn.column_iter())
                        .for_each(|(effect, values)| effect.set_column(index, &values));
                }
                Ok(effects)
            }
            Coupling::WithinTarget { shrunk, factors } => {
                // Matheron's rule: independent draws with covariance S, corrected by the target.
                let means = model.with_bias_column(|series| self.features[series].mean.as_slice());
                let times_mean = |source: usize, values: &DMatrix<f64>| {
                    scale_rows(&means.column(source).into(), values.clone())
                };
                let mut errors = scale_rows(
                    &model.noise.map(f64::sqrt),
                    standard_normals(model.samples(), count, rng),
                );
                errors
                    .column_iter_mut()
                    .for_each(|mut error| error += model.data.responses().column(target));
                let mut effects = Vec::new();
                for &source in sources {
                    effects.push(Cholesky::new(&shrunk[source])?.colour(&standard_normals(
                        model.samples(),
                        count,
                        rng,
                    )));
                    errors -= times_mean(source, &effects[effects.len() - 1]);
                }
                let coefficients = factors[target].solve_columns(errors);
                effects.iter_mut().zip(sources).for_each(|(effect, &source)| {
                    *effect += product(&shrunk[source], &times_mean(source, &coefficients))
                });
                Ok(effects)
            }
        }
    }
}

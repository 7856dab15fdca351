//! The paper's optimiser: Adam on reparameterised draws of the per-edge family.
//!
//! Each latent function is its prior mean plus L u, with L the prior's factor and u Gaussian with
//! a free mean and triangular root. In these coordinates the divergence from the prior is
//! analytic, and one step size suits every direction.

use std::fmt::Debug;

use gp_core::{Gaussian, standard_normals};
use mcp_stats::{Monitor, Rng, Seed, linalg::Operand};
use nalgebra::DMatrix;

use crate::{
    Diagnostics, Error, Model, Posterior, outer_products, posterior::Coupling, process::Process,
    product,
};

/// How an observed value scatters around the network's prediction.
///
/// ```
/// /// Heavy tails, so that an outlier pulls less.
/// #[derive(Debug)]
/// struct Laplace;
///
/// impl gprn_vi::Likelihood for Laplace {
///     fn log_density(&self, observed: f64, predicted: f64, variance: f64) -> (f64, f64) {
///         let (scale, error) = ((variance / 2.0).sqrt(), observed - predicted);
///         (-error.abs() / scale - (2.0 * scale).ln(), error.signum() / scale)
///     }
/// }
/// ```
pub trait Likelihood: Debug + Send + Sync {
    /// The log density of `observed`, and its derivative in `predicted`. `variance` is the model's
    /// noise variance at that sample.
    fn log_density(&self, observed: f64, predicted: f64, variance: f64) -> (f64, f64);
}

/// The model's own likelihood.
#[derive(Clone, Copy, Debug, Default)]
pub struct GaussianNoise;

impl Likelihood for GaussianNoise {
    fn log_density(&self, observed: f64, predicted: f64, variance: f64) -> (f64, f64) {
        let error = observed - predicted;
        (
            -0.5 * (error * error / variance + (std::f64::consts::TAU * variance).ln()),
            error / variance,
        )
    }
}

/// The settings of the optimiser.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Adam {
    /// The number of steps; 4,000.
    pub steps: usize,
    /// Draws per step; 16.
    pub draws: usize,
    /// The first step size, which falls a hundredfold by the last step; 0.03.
    pub rate: f64,
}

impl Default for Adam {
    fn default() -> Self {
        Self { steps: 4000, draws: 16, rate: 0.03 }
    }
}

/// One latent function.
struct Latent<'a> {
    process: &'a Process,
    /// The root of u's covariance, with logarithms on its diagonal, then u's mean as a last column.
    parameters: DMatrix<f64>,
    /// Adam's running means of the gradient and of its square.
    moments: [DMatrix<f64>; 2],
    /// This step's standard normals, with a last row of ones; its draws; the log-likelihood's slopes in those.
    normals: DMatrix<f64>,
    draws: DMatrix<f64>,
    slopes: DMatrix<f64>,
}

impl Adam {
    /// Maximises the evidence lower bound under any likelihood.
    pub fn run(
        &self,
        model: &Model,
        likelihood: &dyn Likelihood,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Posterior, Error> {
        mcp_stats::Error::check_setting("steps", self.steps, self.steps >= 4, "at least 4")?;
        mcp_stats::Error::check_setting(
            "draws",
            self.draws,
            (1..=10_000).contains(&self.draws),
            "from 1 to 10,000",
        )?;
        mcp_stats::Error::check_setting(
            "rate",
            self.rate,
            self.rate > 0.0 && self.rate.is_finite(),
            "positive",
        )?;
        let rng = &mut seed.rng();
        let mut features: Vec<_> = model.features.iter().map(Latent::new).collect();
        let mut effects: Vec<Vec<_>> = model
            .mask
            .sources
            .iter()
            .map(|sources| sources.iter().map(|_| Latent::new(&model.effects)).collect())
            .collect();
        let mut bounds = Vec::with_capacity(self.steps);
        for step in 0..self.steps {
            monitor.checkpoint("optimising", step, self.steps)?;
            let mut bound = 0.0;
            for latent in features.iter_mut().chain(effects.iter_mut().flatten()) {
                bound -= latent.draw(self.draws, rng);
            }
            for (target, effects) in effects.iter_mut().enumerate() {
                let row = Row { model, target, effects, features: &mut features };
                row.add_likelihood(likelihood, self.draws, &mut bound);
            }
            if !bound.is_finite() {
                return Err(Error::Diverged { step });
            }
            bounds.push(bound);
            let rate = self.rate * 0.01f64.powf(step as f64 / self.steps as f64);
            for latent in features.iter_mut().chain(effects.iter_mut().flatten()) {
                latent.ascend(step, rate);
            }
        }
        Ok(Posterior {
            model: model.clone(),
            effects: effects
                .iter()
                .map(|effects| effects.iter().map(Latent::distribution).collect())
                .collect(),
            features: features.iter().map(Latent::distribution).collect(),
            dependence: Coupling::None,
            diagnostics: diagnose(&bounds),
        })
    }
}

/// The optimiser has converged unless its bound clearly rose from the last quarter but one to the last.
fn diagnose(bounds: &[f64]) -> Diagnostics {
    /// A gain in the bound that is too small to matter, as a share of it.
    const SETTLED: f64 = 0.01;
    const FEWEST_STEPS: usize = 25;
    let quarter = bounds.len() / 4;
    let (earlier, last) = bounds[bounds.len() - 2 * quarter..].split_at(quarter);
    let (elbo, sd) = mcp_stats::stats::mean_and_sd(last);
    let gain = elbo - mcp_stats::stats::mean(earlier);
    let by_chance = 3.0 * sd * (2.0 / quarter as f64).sqrt();
    let converged = quarter >= FEWEST_STEPS && gain <= by_chance + (SETTLED * elbo.abs()).max(1.0);
    Diagnostics::Adam { elbo, converged }
}

/// One target with the latent functions that predict it.
struct Row<'a, 'p> {
    model: &'a Model,
    target: usize,
    effects: &'a mut [Latent<'p>],
    features: &'a mut [Latent<'p>],
}

impl Row<'_, '_> {
    /// Adds the target's expected log-likelihood to `bound`, and its slopes to the latent functions.
    fn add_likelihood(self, likelihood: &dyn Likelihood, draws: usize, bound: &mut f64) {
        let Self { model, target, effects, features } = self;
        let sources = model.mask.sources(target);
        let ones = DMatrix::repeat(model.samples(), draws, 1.0);
        let mut predicted = DMatrix::zeros(model.samples(), draws);
        for (effect, &source) in effects.iter().zip(sources) {
            predicted += effect
                .draws
                .component_mul(features.get(source).map_or(&ones, |feature| &feature.draws));
        }
        let slopes = predicted.map_with_location(|sample, _, predicted| {
            let observed = model.data.responses()[(sample, target)];
            let (density, slope) = likelihood.log_density(observed, predicted, model.noise[sample]);
            *bound += density / draws as f64;
            slope / draws as f64
        });
        for (effect, &source) in effects.iter_mut().zip(sources) {
            match features.get_mut(source) {
                Some(feature) => {
                    effect.slopes = slopes.component_mul(&feature.draws);
                    feature.slopes += slopes.component_mul(&effect.draws);
                }
                None => effect.slopes = slopes.clone(),
            }
        }
    }
}

impl<'a> Latent<'a> {
    fn new(process: &'a Process) -> Self {
        let (size, empty) = (process.prior.mean.len(), DMatrix::zeros(0, 0));
        let zeros = DMatrix::zeros(size, size + 1);
        Self {
            process,
            parameters: zeros.clone(),
            moments: [zeros.clone(), zeros],
            normals: empty.clone(),
            draws: empty.clone(),
            slopes: empty,
        }
    }

    /// The parameters with the root's diagonal restored.
    fn affine(&self) -> DMatrix<f64> {
        self.parameters.map_with_location(|i, j, value| if i == j { value.exp() } else { value })
    }

    /// Draws afresh, and returns the divergence from the prior.
    fn draw(&mut self, count: usize, rng: &mut Rng) -> f64 {
        let (size, affine) = (self.parameters.nrows(), self.affine());
        self.normals = standard_normals(size, count, rng).insert_row(size, 1.0);
        self.draws = self.process.factor.colour(&product(&affine, &self.normals));
        self.draws.column_iter_mut().for_each(|mut draw| draw += &self.process.prior.mean);
        self.slopes = DMatrix::zeros(size, count);
        (affine.norm_squared() - size as f64) / 2.0
            - (0..size).map(|i| self.parameters[(i, i)]).sum::<f64>()
    }

    fn ascend(&mut self, step: usize, rate: f64) {
        const DECAYS: [f64; 2] = [0.9, 0.999];
        let (size, affine) = (self.parameters.nrows(), self.affine());
        let slopes = Operand::of(self.process.factor.lower()).t().times(Operand::of(&self.slopes));
        let gradient = Operand::of(&slopes).times(Operand::of(&self.normals).t()) - &affine;
        let corrections = DECAYS.map(|decay| 1.0 - decay.powf(step as f64 + 1.0));
        for at in (0..size).flat_map(|i| (0..=i).chain([size]).map(move |j| (i, j))) {
            let slope = if at.0 == at.1 { gradient[at] * affine[at] + 1.0 } else { gradient[at] };
            let [first, second] = [0, 1].map(|order| {
                let moment = &mut self.moments[order][at];
                *moment += (1.0 - DECAYS[order]) * (slope.powi(order as i32 + 1) - *moment);
                *moment / corrections[order]
            });
            self.parameters[at] += rate * first / (second.sqrt() + 1e-8);
        }
    }

    fn distribution(&self) -> Gaussian {
        let (size, scaled) = (self.parameters.nrows(), self.process.factor.colour(&self.affine()));
        Gaussian {
            mean: scaled.column(size) + &self.process.prior.mean,
            covariance: outer_products(&scaled.columns(0, size).into()),
        }
    }
}

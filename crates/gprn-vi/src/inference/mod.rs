//! The ways to get from a model to its posterior.

mod adam;
mod chains;
pub(crate) mod gibbs;
mod variational;

pub use adam::{Adam, GaussianNoise, Likelihood};
pub use gibbs::Gibbs;
use mcp_stats::{Monitor, Seed};
use serde::{Deserialize, Serialize};

use crate::{Error, Model, Posterior};

/// A method of inference at its default settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Inference {
    /// The exact posterior, by [`Gibbs`] sampling. Only its intervals have their stated coverage.
    #[default]
    Gibbs,
    /// Variational, with each target's effects jointly Gaussian.
    PerTarget,
    /// Variational, with each effect Gaussian over time: the paper's partially factorised family.
    PerEdge,
    /// Variational, with every value independent: the paper's fully factorised family. Its
    /// intervals are far too narrow.
    Factorised,
    /// The per-edge family by the paper's stochastic optimiser, [`Adam`].
    Adam,
}

/// How inference went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Diagnostics {
    /// Of coordinate ascent.
    Variational {
        /// The evidence lower bound after each sweep. It never falls.
        elbo: Vec<f64>,
        /// Whether it settled before the limit of sweeps.
        converged: bool,
    },
    /// Of the stochastic optimiser.
    Adam {
        /// The estimated evidence lower bound, averaged over the last quarter of the steps.
        elbo: f64,
        /// Whether it had stopped rising by then. Format version 1 did not measure that.
        #[serde(default = "assumed")]
        converged: bool,
    },
    /// Of an [`InferenceMethod`] of the user's own.
    Other {
        /// What the method says of itself.
        converged: bool,
    },
    /// Of the sampler, over the time averages of all effects and smoothed series.
    Sampler {
        /// The largest split R-hat. Above 1.1 the chains disagree.
        #[serde(deserialize_with = "mcp_stats::nullable::number")]
        r_hat: f64,
        /// The smallest effective sample size.
        #[serde(deserialize_with = "mcp_stats::nullable::number")]
        effective_draws: f64,
    },
}

fn assumed() -> bool {
    true
}

impl Diagnostics {
    /// Whether nothing speaks against the fit.
    pub fn converged(&self) -> bool {
        match *self {
            Self::Variational { converged, .. }
            | Self::Adam { converged, .. }
            | Self::Other { converged } => converged,
            Self::Sampler { r_hat, .. } => r_hat <= 1.1,
        }
    }
}

/// Gets from a model to its posterior. [`Inference`], [`Gibbs`] and [`Adam`] are such methods, and
/// [`Posterior::independent`] gives the result of your own.
pub trait InferenceMethod: std::fmt::Debug + Send + Sync {
    /// The posterior.
    fn infer(&self, model: &Model, seed: Seed, monitor: &dyn Monitor) -> Result<Posterior, Error>;
}

impl InferenceMethod for Inference {
    fn infer(&self, model: &Model, seed: Seed, monitor: &dyn Monitor) -> Result<Posterior, Error> {
        match *self {
            Self::Gibbs => Gibbs::default().infer(model, seed, monitor),
            Self::Adam => Adam::default().infer(model, seed, monitor),
            family => variational::fit(model, family, monitor),
        }
    }
}

impl InferenceMethod for Gibbs {
    fn infer(&self, model: &Model, seed: Seed, monitor: &dyn Monitor) -> Result<Posterior, Error> {
        self.run(model, seed, monitor)
    }
}

impl InferenceMethod for Adam {
    fn infer(&self, model: &Model, seed: Seed, monitor: &dyn Monitor) -> Result<Posterior, Error> {
        self.run(model, &GaussianNoise, seed, monitor)
    }
}

impl Model {
    /// The posterior by a built-in method. The variational families do not use the seed.
    pub fn infer(
        &self,
        inference: Inference,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Posterior, Error> {
        inference.infer(self, seed, monitor)
    }
}

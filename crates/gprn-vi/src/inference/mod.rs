//! The ways to get from a model to its posterior.

mod adam;
mod chains;
pub(crate) mod gibbs;
mod variational;

pub use adam::{Adam, GaussianNoise, Likelihood};
pub use gibbs::Gibbs;
use mcp_core::{Monitor, Seed};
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
    },
    /// Of the sampler, over the time averages of all effects and smoothed series.
    Sampler {
        /// The largest split R-hat. Above 1.1 the chains disagree.
        #[serde(deserialize_with = "mcp_core::nullable::number")]
        r_hat: f64,
        /// The smallest effective sample size.
        #[serde(deserialize_with = "mcp_core::nullable::number")]
        effective_draws: f64,
    },
}

impl Diagnostics {
    /// Whether nothing speaks against the fit.
    pub fn converged(&self) -> bool {
        match *self {
            Self::Variational { converged, .. } => converged,
            Self::Adam { .. } => true,
            Self::Sampler { r_hat, .. } => r_hat <= 1.1,
        }
    }
}

impl Model {
    /// The posterior by any method. The variational families do not use the seed.
    pub fn infer(
        &self,
        inference: Inference,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Posterior, Error> {
        match inference {
            Inference::Gibbs => Gibbs::default().run(self, seed, monitor),
            Inference::Adam => Adam::default().run(self, &GaussianNoise, seed, monitor),
            family => variational::fit(self, family, monitor),
        }
    }
}

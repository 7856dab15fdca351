use gp_core::Kernel;
use mcp_core::Seed;
use serde::{Deserialize, Serialize};

use crate::{Inference, Likelihood, Scale};

/// Where the hyperparameters come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hyperprior {
    /// [`Hyperparameters::learn`](crate::Hyperparameters::learn), with counts weighed by their sampling variance.
    #[default]
    Learned,
    /// [`Hyperparameters::published`](crate::Hyperparameters::published), with all samples weighing the same.
    Published,
}

/// The settings of a [`Network`](crate::Network).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// How the series are scaled; z-scores.
    pub scale: Scale,
    /// Where the hyperparameters come from; learned.
    pub hyperparameters: Hyperprior,
    /// The method of inference; the sampler.
    pub inference: Inference,
    /// Whether each target has a time-varying bias; false.
    pub bias: bool,
    /// The most surrogates per edge test; 999. Zero skips the tests.
    pub surrogates: usize,
    /// The false discovery rate at which edges are called; 0.05.
    pub fdr: f64,
    /// Evenly spaced times to report, besides the sampled ones; 100.
    pub grid: usize,
    /// The seed.
    pub seed: Seed,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scale: Scale::ZScore,
            hyperparameters: Hyperprior::Learned,
            inference: Inference::Gibbs,
            bias: false,
            surrogates: 999,
            fdr: 0.05,
            grid: 100,
            seed: Seed(0),
        }
    }
}

impl Settings {
    /// The authors' fixed hyperparameters, and their variational family.
    pub fn published() -> Self {
        Self {
            hyperparameters: Hyperprior::Published,
            inference: Inference::PerEdge,
            ..Self::default()
        }
    }

    /// Checks the ranges. [`Network::fit`](crate::Network::fit) calls this before any work.
    pub fn check(&self) -> Result<(), mcp_core::Error> {
        mcp_core::Error::check_setting(
            "fdr",
            self.fdr,
            self.fdr > 0.0 && self.fdr < 1.0,
            "between 0 and 1",
        )?;
        mcp_core::Error::check_setting(
            "surrogates",
            self.surrogates,
            self.surrogates == 0
                || (self.surrogates <= 1_000_000
                    && (self.surrogates + 1) as f64 * self.fdr >= 1.0 - 1e-9),
            "0, or from 1 / fdr - 1 (or no edge could be called) to 1,000,000",
        )?;

        mcp_core::Error::check_setting("grid", self.grid, self.grid <= 2000, "at most 2,000")
    }
}

/// The parts of a [`Network`](crate::Network) that are code; the usual ones by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Components<'a> {
    pub(crate) kernel: Option<&'a dyn Kernel>,
    pub(crate) likelihood: Option<&'a dyn Likelihood>,
}

impl<'a> Components<'a> {
    /// Replaces the RBF kernel whose hyperparameters are [learned](crate::Hyperparameters::learn_with).
    pub fn with_kernel(self, kernel: &'a dyn Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    /// Replaces the normal noise. Inference is then by [`Adam`](crate::Adam), whatever the settings
    /// say. The hyperparameters and the edge tests still assume normal noise.
    pub fn with_likelihood(self, likelihood: &'a dyn Likelihood) -> Self {
        Self { likelihood: Some(likelihood), ..self }
    }
}

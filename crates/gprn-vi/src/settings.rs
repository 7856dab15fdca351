use gp_core::Kernel;
use mcp_stats::{Error, Seed};
use serde::{Deserialize, Serialize};

use crate::{EdgeTest, Inference, InferenceMethod, Likelihood};

/// Where the hyperparameters come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hyperprior {
    /// [`Hyperparameters::learn`](crate::Hyperparameters::learn).
    #[default]
    Learned,
    /// [`Hyperparameters::published`](crate::Hyperparameters::published).
    Published,
}

/// The settings of a [`Network`](crate::Network).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// Where the hyperparameters come from; learned.
    pub hyperparameters: Hyperprior,
    /// The method of inference; the sampler.
    pub inference: Inference,
    /// Whether each target has a time-varying bias; false.
    pub bias: bool,
    /// The surrogates per edge test; 999. An edge gets more if its call needs them. Zero skips the tests.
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
    pub fn check(&self) -> Result<(), Error> {
        Error::check_setting("fdr", self.fdr, self.fdr > 0.0 && self.fdr < 1.0, "between 0 and 1")?;
        Error::check_setting(
            "surrogates",
            self.surrogates,
            self.surrogates <= 1_000_000,
            "at most 1,000,000",
        )?;
        Error::check_setting("grid", self.grid, self.grid <= 2000, "at most 2,000")
    }
}

/// The parts of a [`Network`](crate::Network) that are code; by default those that its settings name.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Components<'a> {
    /// Replaces the RBF kernel whose hyperparameters are [learned](crate::Hyperparameters::learn_with), and that of the surrogates.
    pub kernel: Option<&'a dyn Kernel>,
    /// Replaces the normal noise. Inference is then by [`Adam`](crate::Adam) at its default settings.
    /// The hyperparameters and the edge tests still assume normal noise.
    pub likelihood: Option<&'a dyn Likelihood>,
    /// Replaces the settings' `inference`.
    pub inference: Option<&'a dyn InferenceMethod>,
    /// Replaces the test against surrogate series.
    pub edge_test: Option<&'a dyn EdgeTest>,
}

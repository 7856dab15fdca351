//! Every statistical choice of DIISCO.

use mcp_core::{Error, Preset};
use serde::{Deserialize, Serialize};

/// How series are scaled for the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scaling {
    /// Each is z-scored over time, so effects are in standard deviations.
    #[default]
    ZScore,
    /// The values are taken exactly as given.
    None,
}

/// The rules of one version of DIISCO. Change a field of [`published`](Self::published) to try one departure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rules {
    /// How the series are scaled; z-scores.
    pub scale: Scaling,
    /// Whether counts carry their sampling variance, so that small samples weigh less; true.
    pub weigh_counts: bool,
    /// The model, its inference and its edge tests.
    pub network: gprn_vi::Settings,
    /// Below this share of variance, time is said to explain nothing; 0.1.
    pub least_signal: f64,
    /// The false discovery rate at which a ligand or receptor is up-regulated; 0.01.
    pub gene_fdr: f64,
    /// The mean number of ligand-receptor pairs that an edge needs; by default the knee.
    pub threshold: Option<f64>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            scale: Scaling::ZScore,
            weigh_counts: true,
            network: Default::default(),
            least_signal: 0.1,
            gene_fdr: 0.01,
            threshold: None,
        }
    }
}

impl Rules {
    /// The authors' fixed hyperparameters and variational family, with all samples weighing the same.
    pub fn published() -> Self {
        Self { weigh_counts: false, network: gprn_vi::Settings::published(), ..Self::default() }
    }

    /// The rules that a preset names.
    pub fn of(preset: Preset) -> Self {
        match preset {
            Preset::Published => Self::published(),
            _ => Self::default(),
        }
    }

    /// Checks the ranges.
    pub fn check(&self) -> Result<(), Error> {
        Error::check_setting(
            "gene_fdr",
            self.gene_fdr,
            self.gene_fdr > 0.0 && self.gene_fdr < 1.0,
            "between 0 and 1",
        )?;
        if let Some(threshold) = self.threshold {
            Error::check_setting("threshold", threshold, threshold >= 0.0, "zero or more")?;
        }
        self.network.check()
    }
}

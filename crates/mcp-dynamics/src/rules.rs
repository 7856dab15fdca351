//! Every statistical choice of DIISCO.

use gprn_vi::Response;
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
    /// Whether z-scored series get a bias even if `network.bias` is off; true. Centring moves a part of
    /// every changing effect into one.
    pub bias_when_centred: bool,
    /// Whether each subject has smoothed series of its own and, before z-scoring, its level removed; true.
    pub model_subjects: bool,
    /// What the network explains; levels.
    pub response: Response,
    /// The times of treatments, which act on all types at once; by default they are found.
    pub events: Option<Vec<f64>>,
    /// Whether abundances that all rise and fall together are tested as ratios; true.
    pub find_yield: bool,
    /// A fit of levels with at most this many edges also tests growth, and says what that shows; 500.
    pub most_edges_to_try_growth: usize,
    /// How far the trajectories go past the last sample, in the unit of time; 0.
    pub forecast: f64,
    /// The model, its inference and its edge tests.
    pub network: gprn_vi::Settings,
    /// Below this share of variance, and if most types show no change, time is said to explain nothing; 0.1.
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
            bias_when_centred: true,
            model_subjects: true,
            response: Response::Level,
            events: None,
            find_yield: true,
            most_edges_to_try_growth: 500,
            forecast: 0.0,
            network: Default::default(),
            least_signal: 0.1,
            gene_fdr: 0.01,
            threshold: None,
        }
    }
}

impl Rules {
    /// The authors' fixed hyperparameters and variational family, with all samples weighing the same and taken as given.
    pub fn published() -> Self {
        Self {
            weigh_counts: false,
            bias_when_centred: false,
            model_subjects: false,
            network: gprn_vi::Settings::published(),
            ..Self::default()
        }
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
        let are_finite = self.events.iter().flatten().all(|time| time.is_finite());
        Error::check_setting("events", &self.events, are_finite, "finite")?;
        Error::check_setting(
            "forecast",
            self.forecast,
            self.forecast >= 0.0 && self.forecast.is_finite(),
            "zero or more",
        )?;
        self.network.check()
    }

    /// The network's settings, with the bias that the scale needs.
    pub(crate) fn network_settings(&self) -> gprn_vi::Settings {
        let mut settings = self.network.clone();
        settings.bias |= self.bias_when_centred && self.scale == Scaling::ZScore;
        settings
    }
}

use gprn_vi::{Inference, Layout, Scale, Values};
use mcp_core::{Error, Seed};
use serde::{Deserialize, Serialize};

use crate::Preset;

/// The settings of DIISCO. Start from the default and change fields, or deserialise them; an
/// unknown key is an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The version of the method. `published` fixes the hyperparameters by the authors' rule, and
    /// weighs all samples the same.
    pub preset: Preset,
    /// The column of times, in any unit; `time`.
    pub time: String,
    /// The column of samples. By default one named like `sample`; an empty name means none.
    pub sample: Option<String>,
    /// The column of subjects whose samples are pooled. By default one named like `subject`,
    /// `donor` or `patient`; an empty name means none.
    pub subject: Option<String>,
    /// The column of groups or replicates to fit apart.
    pub group: Option<String>,
    /// The column of cell types, in cells or in a long table; `cell_type`.
    pub cell_type: String,
    /// A long table's column of values; by default the only one that can be.
    pub value: Option<String>,
    /// The cell types to use; all if empty.
    pub cell_types: Vec<String>,
    /// What a table's numbers are; by default they are recognised.
    pub values: Option<Values>,
    /// How the series are scaled; z-scores.
    pub scale: Scale,
    /// The method of inference; Gibbs sampling, or per edge when published.
    pub inference: Option<Inference>,
    /// Whether each target has a time-varying bias; false.
    pub bias: bool,
    /// The most surrogates per edge test; 999. Zero skips the tests.
    pub surrogates: usize,
    /// The false discovery rate at which edges are called; 0.05.
    pub fdr: f64,
    /// Evenly spaced times to report, besides the sampled ones; 100.
    pub grid: usize,
    /// The layer of an `.h5ad` file to read, or `raw`; by default `X`.
    pub layer: Option<String>,
    /// The false discovery rate at which a ligand or receptor is up-regulated; 0.01.
    pub gene_fdr: f64,
    /// The mean number of ligand-receptor pairs that an edge needs; by default the knee.
    pub threshold: Option<f64>,
    /// The time at which the report draws the network; by default that of the middle sample.
    pub network_time: Option<f64>,
    /// The seed; 0.
    pub seed: Seed,
}

impl Default for Settings {
    fn default() -> Self {
        let Layout {
            time,
            sample,
            subject,
            group,
            series: cell_type,
            value,
            chosen: cell_types,
            values,
            ..
        } = Layout::default();
        let gprn_vi::Settings { scale, bias, surrogates, fdr, grid, seed, .. } =
            gprn_vi::Settings::default();
        Self {
            preset: Preset::Default,
            time,
            sample,
            subject,
            group,
            cell_type,
            value,
            cell_types,
            values,
            scale,
            inference: None,
            bias,
            surrogates,
            fdr,
            grid,
            layer: None,
            gene_fdr: 0.01,
            threshold: None,
            network_time: None,
            seed,
        }
    }
}

impl Settings {
    /// The settings of the authors' package.
    pub fn published() -> Self {
        Self { preset: Preset::Published, ..Self::default() }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        Error::check_setting(
            "gene_fdr",
            self.gene_fdr,
            self.gene_fdr > 0.0 && self.gene_fdr < 1.0,
            "between 0 and 1",
        )?;
        self.threshold.map_or(Ok(()), |threshold| {
            Error::check_setting("threshold", threshold, threshold >= 0.0, "zero or more")
        })?;
        Error::check_setting(
            "network_time",
            self.network_time,
            self.network_time.is_none_or(f64::is_finite),
            "finite",
        )?;
        self.network().check()
    }

    pub(super) fn layout(&self) -> Layout {
        let (all, mut layout) = (self.clone(), Layout::default());
        (layout.time, layout.sample, layout.subject, layout.group) =
            (all.time, all.sample, all.subject, all.group);
        (layout.series, layout.value, layout.chosen, layout.values) =
            (all.cell_type, all.value, all.cell_types, all.values);
        layout.as_given = all.scale == Scale::None;
        layout
    }

    pub(super) fn network(&self) -> gprn_vi::Settings {
        let mut network = if self.preset == Preset::Published {
            gprn_vi::Settings::published()
        } else {
            Default::default()
        };
        network.inference = self.inference.unwrap_or(network.inference);
        (network.scale, network.bias, network.surrogates) =
            (self.scale, self.bias, self.surrogates);
        (network.fdr, network.grid, network.seed) = (self.fdr, self.grid, self.seed);
        network
    }
}

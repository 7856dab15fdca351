use gprn_vi::{Inference, Response};
use mcp_core::Seed;
use mcp_dynamics::{Layout, Rules, Scaling, Values};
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
    #[serde(deserialize_with = "mcp_core::labels::list")]
    pub cell_types: Vec<String>,
    /// What a table's numbers are; by default they are recognised.
    pub values: Option<Values>,
    /// How the series are scaled; z-scores.
    pub scale: Scaling,
    /// The method of inference; Gibbs sampling, or per edge when published.
    pub inference: Option<Inference>,
    /// What the network explains: each type's level, or its rate of growth; levels.
    pub response: Response,
    /// The times of treatments, which act on all types at once; by default they are found.
    pub events: Option<Vec<f64>>,
    /// How far the trajectories go past the last sample, in the unit of time; 0.
    pub forecast: f64,
    /// Whether each target has a time-varying bias with `published` or without scaling too; false.
    /// Z-scored series otherwise always have one.
    pub bias: bool,
    /// The surrogates per edge test; 999. An edge gets more if its call needs them. Zero skips the tests.
    pub surrogates: usize,
    /// The false discovery rate at which edges are called; 0.05.
    pub fdr: f64,
    /// Evenly spaced times to report, besides the sampled ones; 100.
    pub grid: usize,
    /// The layer of an `.h5ad` file to read, or `raw`; by default `X`.
    pub layer: Option<String>,
    /// The column of `var` that names the genes. By default one such as `feature_name`, if the index holds ids; an empty name means the index.
    pub gene_names: Option<String>,
    /// The false discovery rate at which a ligand or receptor is up-regulated; 0.01.
    pub gene_fdr: f64,
    /// The mean number of ligand-receptor pairs that an edge needs; by default the knee.
    pub threshold: Option<f64>,
    /// The time at which the report draws the network; by default four sampled times from first to last.
    pub network_time: Option<f64>,
    /// The seed; 0.
    pub seed: Seed,
}

impl Default for Settings {
    fn default() -> Self {
        let layout = Layout::default();
        let rules = Rules::default();
        Self {
            preset: Preset::default(),
            time: layout.time,
            sample: None,
            subject: None,
            group: None,
            cell_type: layout.series,
            value: None,
            cell_types: Vec::new(),
            values: None,
            scale: rules.scale,
            inference: None,
            response: rules.response,
            events: None,
            forecast: rules.forecast,
            bias: rules.network.bias,
            surrogates: rules.network.surrogates,
            fdr: rules.network.fdr,
            grid: rules.network.grid,
            layer: None,
            gene_names: None,
            gene_fdr: rules.gene_fdr,
            threshold: None,
            network_time: None,
            seed: rules.network.seed,
        }
    }
}

impl Settings {
    /// The settings of the authors' package.
    pub fn published() -> Self {
        Self { preset: Preset::Published, ..Self::default() }
    }

    /// These settings after a change, so that they can be built in one expression.
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// The preset's rules, with these settings' values in them.
    pub fn rules(&self) -> Rules {
        let mut rules = Rules::of(self.preset);
        rules.scale = self.scale;
        rules.response = self.response;
        rules.events = self.events.clone();
        rules.forecast = self.forecast;
        rules.gene_fdr = self.gene_fdr;
        rules.threshold = self.threshold;
        rules.network.inference = self.inference.unwrap_or(rules.network.inference);
        rules.network.bias = self.bias;
        rules.network.surrogates = self.surrogates;
        rules.network.fdr = self.fdr;
        rules.network.grid = self.grid;
        rules.network.seed = self.seed;
        rules
    }

    /// The columns and cell types that these settings name.
    pub fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        layout.time = self.time.clone();
        layout.sample = self.sample.clone().into();
        layout.subject = self.subject.clone().into();
        layout.group = self.group.clone().filter(|name| !name.is_empty());
        layout.series = self.cell_type.clone();
        layout.value = self.value.clone();
        layout.chosen = self.cell_types.clone();
        layout.values = self.values;
        layout.as_given = self.scale == Scaling::None;
        layout
    }
}

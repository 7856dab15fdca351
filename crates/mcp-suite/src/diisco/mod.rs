//! DIISCO: how cell types affect each other over time.
//!
//! ```
//! use mcp_suite::{core::Annotations, diisco};
//!
//! let mut table = Annotations::new(6);
//! table.insert("time", vec![0.0, 1.0, 2.0, 4.0, 8.0, 12.0])?;
//! table.insert("tumour", vec![900.0, 850.0, 700.0, 400.0, 200.0, 150.0])?;
//! table.insert("active T", vec![80.0, 140.0, 260.0, 380.0, 250.0, 120.0])?;
//! table.insert("exhausted T", vec![2.0, 10.0, 40.0, 220.0, 550.0, 730.0])?;
//! let fit = diisco::fit(&table, None, &diisco::Settings::default())?;
//! assert!(fit.only()?.edge("tumour", "exhausted T")?.mean < 0.0);
//! # Ok::<(), diisco::Error>(())
//! ```

mod results;
mod settings;

use gp_core::Kernel;
pub use gprn_vi::{Agreement, Band, EdgeSummary, Inference, Network, Response};
use gprn_vi::{EdgeTest, InferenceMethod, Likelihood};
pub use lr_prior::{LigandReceptor, Prior, RankedPair, Signalling};
use mcp_core::{Annotations, Cells, Monitor};
use mcp_dynamics::Analysis;
pub use mcp_dynamics::{
    Change, Check, Course, Curve, Error, GroupFit, Networks, Note, Rules, Scaling, Trajectories,
    Values,
};
#[cfg(feature = "plot")]
pub use mcp_report::diisco::figures;
pub use results::Results;
pub use settings::Settings;

/// A fit with its settings, to be stored and loaded.
pub type Saved = crate::Saved<Settings, Networks>;

/// Fits a wide or long table. Without a prior, every edge between two cell types is allowed.
/// [`Pipeline`] adds cells, ligand-receptor priors, progress and robustness checks.
pub fn fit(
    table: &Annotations,
    prior: Option<&Prior>,
    settings: &Settings,
) -> Result<Networks, Error> {
    let pipeline = Pipeline::new(settings)?;
    pipeline.fit(&pipeline.courses(table)?, prior)
}

/// Checked settings, with the components that go beside them.
///
/// From annotated cells, it builds both the proportions and the prior:
///
/// ```no_run
/// use mcp_suite::{diisco::{Pipeline, Settings}, io::{CellFile, PairFile}};
///
/// let cells = CellFile::new("cells.h5ad").read()?;
/// let pipeline = Pipeline::new(&Settings::default())?;
/// let signalling = pipeline.signalling(&cells, &PairFile::new("pairs.csv").read()?)?;
/// let fit = pipeline.fit(&pipeline.count_cells(cells.annotations())?, Some(&pipeline.prior(&signalling)?))?;
/// let best = &pipeline.rank_pairs(&signalling, fit.only()?, "tumour", "T")?[0];
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pipeline<'a> {
    settings: Settings,
    analysis: Analysis<'a>,
}

/// The pipeline has the methods of its [`Analysis`]: `fit`, `prior` and the robustness checks.
impl<'a> std::ops::Deref for Pipeline<'a> {
    type Target = Analysis<'a>;

    fn deref(&self) -> &Analysis<'a> {
        &self.analysis
    }
}

impl<'a> Pipeline<'a> {
    /// Checks the settings.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let time = settings.network_time;
        mcp_core::Error::check_setting(
            "network_time",
            time,
            time.is_none_or(f64::is_finite),
            "finite",
        )?;
        Ok(Self { settings: settings.clone(), analysis: Analysis::new(settings.rules())? })
    }

    /// Follows these rules, in place of [those of the settings](Settings::rules).
    pub fn with_rules(self, rules: Rules) -> Result<Self, Error> {
        Ok(Self { analysis: self.analysis.with_rules(rules)?, ..self })
    }

    /// Reports progress to `monitor`, which can also cancel.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { analysis: self.analysis.with_monitor(monitor), ..self }
    }

    /// Learns another kernel than the RBF. Its first two parameters must be a length scale and a variance.
    pub fn with_kernel(mut self, own: &'a dyn Kernel) -> Self {
        self.analysis.components.kernel = Some(own);
        self
    }

    /// Fits another distribution of the noise than the normal. Inference is then by Adam.
    pub fn with_likelihood(mut self, own: &'a dyn Likelihood) -> Self {
        self.analysis.components.likelihood = Some(own);
        self
    }

    /// Infers the posterior this way: your own, or [`Gibbs`](gprn_vi::Gibbs) or [`Adam`](gprn_vi::Adam) with other settings.
    pub fn with_inference(mut self, own: &'a dyn InferenceMethod) -> Self {
        self.analysis.components.inference = Some(own);
        self
    }

    /// Tests the edges this way, in place of surrogate series.
    pub fn with_edge_test(mut self, own: &'a dyn EdgeTest) -> Self {
        self.analysis.components.edge_test = Some(own);
        self
    }

    /// The time course of each group in a wide or long table.
    pub fn courses(&self, table: &Annotations) -> Result<Vec<Course>, Error> {
        Course::from_table(table, &self.settings.layout())
    }

    /// The time course of each group, by counting the cells of each type in each sample.
    pub fn count_cells(&self, cells: &Annotations) -> Result<Vec<Course>, Error> {
        Course::from_items(cells, &self.settings.layout())
    }

    /// Counts the pairs whose ligand and receptor are up-regulated, at each time and over all groups.
    pub fn signalling(
        &self,
        cells: &Cells<'_>,
        pairs: &[LigandReceptor],
    ) -> Result<Signalling, Error> {
        crate::check_layer(self.settings.layer.as_deref(), cells)?;
        self.analysis.signalling(cells, &self.settings.layout(), pairs)
    }

    /// Ranks ligand-receptor pairs by how their expression follows an edge's fitted effect.
    pub fn rank_pairs<'s>(
        &self,
        signalling: &'s Signalling,
        network: &Network,
        source: &str,
        target: &str,
    ) -> Result<Vec<RankedPair<'s>>, Error> {
        mcp_dynamics::rank_pairs(signalling, network, source, target)
    }
}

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

#[cfg(feature = "plot")]
pub mod figures;
#[cfg(feature = "plot")]
mod report;
mod results;
mod robustness;
mod settings;

use gp_core::Kernel;
pub use gprn_vi::{
    Agreement, Band, Course, EdgeSummary, Inference, Network, Networks, Note, Scale, Values,
};
use gprn_vi::{Components, Likelihood};
pub use lr_prior::{LigandReceptor, Prior, RankedPair, Signalling};
use mcp_core::{Annotations, Cells, Monitor, Silent};
use mcp_expr::{Cohort, Design, markers};
pub use results::Results;
pub use robustness::Check;
pub use settings::Settings;

/// A fit with its settings, to be stored and loaded.
pub type Saved = crate::Saved<Settings, Networks>;

/// Why DIISCO cannot run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name or setting is wrong, or the monitor cancelled.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
    /// The time course cannot be fitted.
    #[error(transparent)]
    Network(gprn_vi::Error),
    /// The cells' labels or values are wrong.
    #[error(transparent)]
    Cells(mcp_expr::Error),
    /// No prior can be built from the ligand-receptor pairs.
    #[error(transparent)]
    Prior(#[from] lr_prior::Error),
}

// Errors of mcp-core keep one place, so that a caller can match on cancellation wherever it arose.
impl From<gprn_vi::Error> for Error {
    fn from(error: gprn_vi::Error) -> Self {
        if let gprn_vi::Error::Input(error) = error {
            Self::Input(error)
        } else {
            Self::Network(error)
        }
    }
}

impl From<mcp_expr::Error> for Error {
    fn from(error: mcp_expr::Error) -> Self {
        if let mcp_expr::Error::Input(error) = error {
            Self::Input(error)
        } else {
            Self::Cells(error)
        }
    }
}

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
    components: Components<'a>,
    monitor: &'a dyn Monitor,
}

impl<'a> Pipeline<'a> {
    /// Checks the settings.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.check()?;
        Ok(Self { settings: settings.clone(), components: Components::default(), monitor: &Silent })
    }

    /// Reports progress to `monitor`, which can also cancel.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Learns another kernel than the RBF. Its first two parameters must be a length scale and a variance.
    pub fn with_kernel(self, kernel: &'a dyn Kernel) -> Self {
        Self { components: self.components.with_kernel(kernel), ..self }
    }

    /// Fits another distribution of the noise than the normal. Inference is then by Adam.
    pub fn with_likelihood(self, likelihood: &'a dyn Likelihood) -> Self {
        Self { components: self.components.with_likelihood(likelihood), ..self }
    }

    /// The time course of each group in a wide or long table.
    pub fn courses(&self, table: &Annotations) -> Result<Vec<Course>, Error> {
        Ok(Course::from_table(table, &self.settings.layout())?)
    }

    /// The time course of each group, by counting the cells of each type in each sample.
    pub fn count_cells(&self, cells: &Annotations) -> Result<Vec<Course>, Error> {
        Ok(Course::from_items(cells, &self.settings.layout())?)
    }

    /// Counts the pairs whose ligand and receptor are up-regulated, at each time and over all groups.
    pub fn signalling(
        &self,
        cells: &Cells<'_>,
        pairs: &[LigandReceptor],
    ) -> Result<Signalling, Error> {
        crate::check_layer(self.settings.layer.as_deref(), cells)?;
        let Settings { time, cell_type, cell_types, gene_fdr, .. } = self.settings.clone();
        cells.annotations().numbers(&time)?;
        let mut design = Design::default();
        (design.sample, design.cell_type, design.cell_types, design.donor) =
            (time, cell_type, cell_types, Some(String::new()));
        design.batch = Some(String::new());
        let cohort = Cohort::monitored(cells, &design, self.monitor)?;
        let times: Vec<f64> =
            cohort.units().names().iter().flat_map(|time| time.trim().parse()).collect();
        let genes = pairs.iter().flat_map(LigandReceptor::genes).collect();
        Ok(Signalling::new(markers::snapshots(&cohort, &times, &genes, gene_fdr)?, pairs)?)
    }

    /// The edges with enough pairs.
    pub fn prior(&self, signalling: &Signalling) -> Result<Prior, Error> {
        Ok(signalling.prior(self.settings.threshold)?)
    }

    /// Fits each course apart, and tests its edges.
    pub fn fit(&self, courses: &[Course], prior: Option<&Prior>) -> Result<Networks, Error> {
        let fit = |course: &Course| {
            Network::fit(course, prior, &self.settings.network(), self.components, self.monitor)
                .map_err(|cause| match course.group() {
                    Some(group)
                        if !matches!(cause, gprn_vi::Error::Input(mcp_core::Error::Cancelled)) =>
                    {
                        gprn_vi::Error::InGroup { group: group.into(), cause: cause.into() }
                    }
                    _ => cause,
                })
        };
        Ok(courses.iter().map(fit).collect::<Result<_, _>>()?)
    }

    /// Ranks ligand-receptor pairs by how their expression follows an edge's fitted effect.
    pub fn rank_pairs<'s>(
        &self,
        signalling: &'s Signalling,
        network: &Network,
        source: &str,
        target: &str,
    ) -> Result<Vec<RankedPair<'s>>, Error> {
        Ok(signalling.rank_pairs(
            source,
            target,
            &network.effect_at(source, target, &signalling.times())?.mean,
        )?)
    }
}

//! DIALOGUE: multicellular programs from cells in many samples.
//!
//! ```
//! use mcp_suite::{dialogue, expr::simulate::Simulation};
//!
//! let cells = Simulation::small().run()?.cells;
//! let fit = dialogue::fit(&cells, &dialogue::Settings::default())?;
//! for gene in fit.program("MCP1")?.genes("type1")? {
//!     println!("{} {}", gene.name, gene.direction);
//! }
//! # Ok::<(), dialogue::Error>(())
//! ```

mod settings;
pub mod tables;

use mcp_core::{Cells, Monitor, NullModel, Silent};
use mcp_expr::{
    Cohort,
    features::{self, Features},
};
pub use mcp_programs::{
    Association, Candidate, Direction, Discovery, Error, Fit, Flag, Gene, Note, Part, Preset,
    Program, Scores, Views,
};
pub use settings::{FeatureKind, Settings};

/// Runs the whole pipeline. [`Pipeline`] adds progress, other components and single stages.
pub fn fit(cells: &Cells<'_>, settings: &Settings) -> Result<Fit, Error> {
    Pipeline::new(settings)?.fit(cells)
}

/// Reads an `.h5ad` file with the layer and the embedding that the settings name.
#[cfg(feature = "io")]
pub fn read(
    path: impl Into<std::path::PathBuf>,
    settings: &Settings,
) -> Result<Cells<'static>, mcp_io::Error> {
    let file = settings.layer.iter().fold(mcp_io::H5ad::new(path), mcp_io::H5ad::layer);
    settings.embedding.iter().fold(file, mcp_io::H5ad::embedding).read()
}

/// Checked settings, with the components that go beside them.
///
/// [`fit`](Self::fit) runs every stage. Run them one by one to inspect or replace a result:
///
/// ```
/// use mcp_suite::{dialogue::{Pipeline, Settings}, expr::simulate::Simulation};
///
/// let cells = Simulation::small().run()?.cells;
/// let pipeline = Pipeline::new(&Settings::default())?;
/// let cohort = pipeline.cohort(&cells)?;
/// let features = pipeline.features(&cohort)?;
/// let views = pipeline.views(&cohort, &features)?;
/// let discovery = pipeline.discover(&views)?;
/// assert!(discovery.components()[0].p_value < 0.05);
/// let fit = pipeline.signatures(&discovery)?;
/// # Ok::<(), mcp_suite::dialogue::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pipeline<'a> {
    settings: Settings,
    null: &'a dyn NullModel,
    monitor: &'a dyn Monitor,
}

impl<'a> Pipeline<'a> {
    /// Checks the settings.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.check()?;
        Ok(Self { settings: settings.clone(), null: &mcp_pmd::Permutation, monitor: &Silent })
    }

    /// Reports progress to `monitor`, which can also cancel.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Tests programs against another null model than the permutation of samples. The published
    /// preset keeps its own.
    pub fn with_null_model(self, null: &'a dyn NullModel) -> Self {
        Self { null, ..self }
    }

    /// Runs every stage.
    pub fn fit(&self, cells: &Cells<'_>) -> Result<Fit, Error> {
        let cohort = self.cohort(cells)?;
        let features = self.features(&cohort)?;
        let views = self.views(&cohort, &features)?;
        let discovery = self.discover(&views)?;
        self.signatures(&discovery)
    }

    /// Stage 1: checks the cells, and sorts them into types and samples.
    pub fn cohort<'c>(&self, cells: &'c Cells<'c>) -> Result<Cohort<'c>, Error> {
        crate::check_layer(self.settings.layer.as_deref(), cells)?;
        self.settings
            .phenotype
            .iter()
            .try_for_each(|name| cells.annotations().column(name).map(drop))?;
        Ok(Cohort::new(cells, &self.settings.design())?)
    }

    /// Stage 2: each cell type's per-cell features.
    pub fn features(&self, cohort: &Cohort<'_>) -> Result<Vec<Features>, Error> {
        let Settings { variable_genes, components, .. } = self.settings;
        let pcs =
            || features::principal_components(cohort, variable_genes, components, self.monitor);
        let mut all = match (&self.settings.embedding, self.settings.feature_kind()) {
            (Some(name), _) => features::embedding(cohort, name)?,
            (None, FeatureKind::RotatedPcs) => {
                pcs()?.into_iter().map(Features::rotated).collect::<Result<_, _>>()?
            }
            (None, FeatureKind::Pcs) => pcs()?,
            (None, FeatureKind::Genes) => {
                features::scaled_genes(cohort, variable_genes, self.monitor)?
            }
        };
        for (cell_type, genes) in &self.settings.signatures {
            all[cohort.position(cell_type)?] = features::signature(cohort, cell_type, genes)?;
        }
        Ok(all)
    }

    /// Stage 3: the features that differ between samples, averaged over each sample.
    pub fn views<'c>(
        &self,
        cohort: &'c Cohort<'c>,
        features: &'c [Features],
    ) -> Result<Views<'c>, Error> {
        Views::new(cohort, features, &self.settings.averaging())
    }

    /// Stage 4: candidate programs, their significance and their member cell types.
    pub fn discover<'c>(&self, views: &'c Views<'c>) -> Result<Discovery<'c>, Error> {
        Discovery::new(views, self.null, &self.settings.search(), self.monitor)
    }

    /// Stage 5: the reported programs' genes, and the cells' scores.
    pub fn signatures(&self, discovery: &Discovery<'_>) -> Result<Fit, Error> {
        Fit::new(discovery, self.settings.resamples, self.monitor)
    }

    /// Tests the settings' phenotype against a fit of these cells; empty if none is set.
    pub fn associations(&self, fit: &Fit, cells: &Cells<'_>) -> Result<Vec<Association>, Error> {
        self.settings
            .phenotype
            .as_ref()
            .map_or(Ok(Vec::new()), |name| fit.associations(fit.scores(), cells, name))
    }
}

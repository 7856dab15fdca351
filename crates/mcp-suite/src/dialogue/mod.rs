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

#[cfg(feature = "plot")]
pub mod figures;
mod niches;
#[cfg(feature = "plot")]
mod report;
mod results;
mod settings;
mod tables;

use mcp_core::{Cells, Monitor, NullModel, Silent, nalgebra::DMatrix};
use mcp_expr::{
    Cohort,
    features::{self, FeatureExtractor, Features},
};
use mcp_pmd::{Decomposition, Search};
use mcp_programs::GeneTest;
pub use mcp_programs::{
    Association, Candidate, Direction, Discovery, Error, Fit, Flag, Gene, Note, Part, Preset,
    Program, RegionModel, Scores, Validation, Views,
};
use mcp_spatial::NicheBuilder;
pub use niches::NicheSettings;
pub use results::{Annotated, Results};
pub use settings::{FeatureKind, Settings};
pub use tables::network;

/// A fit with its settings, to be stored and loaded.
pub type Saved = crate::Saved<Settings, Fit>;

/// Runs the whole pipeline. [`Pipeline`] adds progress, other components and single stages.
pub fn fit(cells: &Cells<'_>, settings: &Settings) -> Result<Fit, Error> {
    Pipeline::new(settings)?.fit(cells)
}

/// Reads an `.h5ad` file with the layer and the embeddings that the settings need. For other
/// formats, see [`Settings::select`].
#[cfg(feature = "io")]
pub fn read(
    path: impl Into<std::path::PathBuf>,
    settings: &Settings,
) -> Result<Cells<'static>, mcp_io::Error> {
    settings.select(mcp_io::CellFile::new(path)).read()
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
    niche_builder: Option<&'a dyn NicheBuilder>,
    extractor: Option<&'a dyn FeatureExtractor>,
    decomposition: Option<&'a dyn Decomposition>,
    null: Option<&'a dyn NullModel>,
    gene_test: &'a dyn GeneTest,
    monitor: &'a dyn Monitor,
}

impl<'a> Pipeline<'a> {
    /// Checks the settings.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.check()?;
        Ok(Self {
            settings: settings.clone(),
            niche_builder: None,
            extractor: None,
            decomposition: None,
            null: None,
            gene_test: &mcp_programs::MixedModel,
            monitor: &Silent,
        })
    }

    /// Reports progress to `monitor`, which can also cancel.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Groups each slide's cells this way, in place of the size in the settings' `niches`. Set that
    /// all the same, if only to its default, so that [`Settings::select`] reads the coordinates.
    pub fn with_niche_builder(self, builder: &'a dyn NicheBuilder) -> Self {
        Self { niche_builder: Some(builder), ..self }
    }

    /// Seeks programs in these features, in place of the settings' `features` and `embedding`.
    pub fn with_features(self, extractor: &'a dyn FeatureExtractor) -> Self {
        Self { extractor: Some(extractor), ..self }
    }

    /// Finds each program's weights this way, in place of sparse multi-CCA.
    pub fn with_decomposition(self, decomposition: &'a dyn Decomposition) -> Self {
        Self { decomposition: Some(decomposition), ..self }
    }

    /// Tests programs against this null model, in place of permuted samples or flipped regions.
    pub fn with_null_model(self, null: &'a dyn NullModel) -> Self {
        Self { null: Some(null), ..self }
    }

    /// Tests candidate genes this way, in place of mixed models.
    pub fn with_gene_test(self, gene_test: &'a dyn GeneTest) -> Self {
        Self { gene_test, ..self }
    }

    /// Runs every stage.
    pub fn fit(&self, cells: &Cells<'_>) -> Result<Fit, Error> {
        let cohort = self.cohort(cells)?;
        let features = self.features(&cohort)?;
        let views = self.views(&cohort, &features)?;
        let discovery = self.discover(&views)?;
        self.signatures(&discovery)
    }

    /// Stage 1: checks the cells, and sorts them into types and samples or niches.
    pub fn cohort<'c>(&self, cells: &'c Cells<'c>) -> Result<Cohort<'c>, Error>
    where
        'a: 'c,
    {
        crate::check_layer(self.settings.layer.as_deref(), cells)?;
        let design = self.settings.design();
        let cohort = self.placed(cells, &design)?;
        if !design.exclude_samples.is_empty() {
            // What would stop the held-out samples' scoring stops the run now.
            let mut held_out = design.for_scoring();
            held_out.exclude_samples = design.samples(cells)?.levels().to_vec();
            held_out.exclude_samples.retain(|name| !design.exclude_samples.contains(name));
            self.placed(cells, &held_out).map_err(|cause| match cause {
                Error::Input(mcp_core::Error::Cancelled) => cause,
                cause => Error::HeldOut(cause.into()),
            })?;
        }
        Ok(cohort)
    }

    fn placed<'c>(
        &self,
        cells: &'c Cells<'c>,
        design: &mcp_expr::Design,
    ) -> Result<Cohort<'c>, Error>
    where
        'a: 'c,
    {
        let cohort = || Cohort::monitored(cells, design, self.monitor);
        if self.settings.niches.is_none() && self.niche_builder.is_none() {
            return Ok(cohort()?);
        }
        self.with_places(cells, |positions, builder| {
            mcp_programs::in_niches(cohort()?, positions, builder)
        })
    }

    fn with_places<T>(
        &self,
        cells: &Cells<'_>,
        work: impl FnOnce(&DMatrix<f64>, &dyn NicheBuilder) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let niches = self.settings.niches.clone().unwrap_or_default();
        match self.niche_builder {
            Some(builder) => work(&niches.positions(cells)?, builder),
            None => work(&niches.positions(cells)?, &*niches.builder()?),
        }
    }

    /// Stage 2: each cell type's per-cell features.
    pub fn features(&self, cohort: &Cohort<'_>) -> Result<Vec<Features>, Error> {
        let Settings { variable_genes, components, .. } = self.settings;
        let pcs = || features::principal_components(cohort, variable_genes, components);
        let mut all = match (&self.settings.embedding, self.settings.feature_kind()) {
            _ if let Some(extractor) = self.extractor => cohort
                .types()
                .iter()
                .map(|own| extractor.features(cohort, own))
                .collect::<Result<_, _>>()?,
            (Some(name), _) => features::embedding(cohort, name)?,
            (None, FeatureKind::RotatedPcs) => {
                pcs()?.into_iter().map(Features::rotated).collect::<Result<_, _>>()?
            }
            (None, FeatureKind::Pcs) => pcs()?,
            (None, FeatureKind::Genes) => features::scaled_genes(cohort, variable_genes)?,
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
    pub fn discover<'c>(&self, views: &'c Views<'c>) -> Result<Discovery<'c>, Error>
    where
        'a: 'c,
    {
        let is_swapped = self.null.is_some() || self.decomposition.is_some();
        let is_allowed = self.settings.preset != Preset::Published || !is_swapped;
        mcp_core::Error::check_setting(
            "preset",
            self.settings.preset,
            is_allowed,
            "the default, to swap the null model or the decomposition",
        )?;
        let usual: &dyn NullModel = if views.units().slides().is_some() {
            &mcp_spatial::RegionFlips
        } else {
            &mcp_pmd::Permutation
        };
        let search =
            Search::new(&self.settings.search())?.with_null_model(self.null.unwrap_or(usual));
        let search = self.decomposition.into_iter().fold(search, Search::with_decomposition);
        Discovery::new(views, search.with_monitor(self.monitor))
    }

    /// Stage 5: the reported programs' genes, and the cells' scores.
    pub fn signatures(&self, discovery: &Discovery<'_>) -> Result<Fit, Error> {
        Fit::new(discovery, self.gene_test, self.settings.resamples)
    }

    /// The paper's spatial checks of a fit, on the slides of `cells` that it was not fitted to.
    pub fn validate(&self, fit: &Fit, cells: &Cells<'_>) -> Result<Vec<Validation>, Error> {
        let diameter = self.settings.niches.as_ref().and_then(|niches| niches.diameter);
        self.with_places(cells, |positions, builder| {
            fit.validate(cells, positions, builder, diameter, self.settings.seed, self.monitor)
        })
    }
}

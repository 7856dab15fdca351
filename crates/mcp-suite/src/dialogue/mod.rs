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

mod results;
mod settings;

use lr_prior::ProgramNetwork;
use mcp_core::{Cells, LigandReceptor, Monitor, NullModel};
use mcp_expr::{
    Cohort, Design,
    features::{FeatureExtractor, Features},
};
use mcp_pmd::Decomposition;
pub use mcp_programs::NicheSettings;
pub use mcp_programs::{
    Association, Candidate, Correlate, Direction, Discovery, Error, Findings, Fit, Flag, Gene,
    GeneEffect, Note, Part, Preset, Program, RegionModel, Replication, Rules, SampleScores, Scores,
    Validation, Views, rules::FeatureKind,
};
use mcp_programs::{GeneScreen, GeneTest, Placement, Scoring, SignatureRule, Swaps};
#[cfg(feature = "plot")]
pub use mcp_report::dialogue::figures;
use mcp_spatial::NicheBuilder;
pub use results::{Annotated, Results};
pub use settings::Settings;

/// A fit with its settings, to be stored and loaded.
pub type Saved = crate::Saved<Settings, Fit>;

/// Runs the whole pipeline. [`Pipeline`] adds progress, other components and single stages.
pub fn fit(cells: &Cells<'_>, settings: &Settings) -> Result<Fit, Error> {
    Pipeline::new(settings)?.fit(cells)
}

/// Reads an `.h5ad` file, a store or a folder of them, with the layer and the embeddings that the settings need.
/// For other formats, see [`Settings::select`].
#[cfg(feature = "io")]
pub fn read(
    path: impl Into<std::path::PathBuf>,
    settings: &Settings,
) -> Result<Cells<'static>, mcp_io::Error> {
    settings.select(mcp_io::CellFile::new(path)).read()
}

/// The paper's ligand-receptor network of a program, which takes no account of direction or expression. [`Fit::signals`] does.
pub fn network<'a>(program: &'a Program, pairs: &'a [LigandReceptor]) -> ProgramNetwork<'a> {
    ProgramNetwork::new(program.members_and_genes(), pairs)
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
    rules: Rules,
    swaps: Swaps<'a>,
    niche_builder: Option<&'a dyn NicheBuilder>,
    monitor: Option<&'a dyn Monitor>,
}

impl<'a> Pipeline<'a> {
    /// Checks the settings.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let pipeline = Self {
            settings: settings.clone(),
            rules: Rules::default(),
            swaps: Swaps::default(),
            niche_builder: None,
            monitor: None,
        };
        pipeline.with_rules(settings.rules()?)
    }

    /// Follows these rules, in place of [those of the settings](Settings::rules).
    pub fn with_rules(self, rules: Rules) -> Result<Self, Error> {
        rules.check()?;
        rules.restrict(self.settings.design())?;
        if let Some(niches) = &self.settings.niches {
            rules.check_for_niches()?;
            niches.check()?;
        }
        Ok(Self { rules, ..self })
    }

    /// Reports progress to `monitor`, which can also cancel.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { monitor: Some(monitor), ..self }
    }

    /// Groups each slide's cells this way, in place of the size in the settings' `niches`. Set that
    /// all the same, if only to its default, so that [`Settings::select`] reads the coordinates.
    pub fn with_niche_builder(self, builder: &'a dyn NicheBuilder) -> Self {
        Self { niche_builder: Some(builder), ..self }
    }

    /// Seeks programs in these features, in place of the settings' `features` and `embedding`.
    pub fn with_features(mut self, own: &'a dyn FeatureExtractor) -> Self {
        self.swaps.features = Some(own);
        self
    }

    /// Finds each program's weights this way, in place of sparse multi-CCA.
    pub fn with_decomposition(mut self, own: &'a dyn Decomposition) -> Self {
        self.swaps.decomposition = Some(own);
        self
    }

    /// Tests programs against this null model, in place of permuted samples or flipped regions.
    pub fn with_null_model(mut self, own: &'a dyn NullModel) -> Self {
        self.swaps.null_model = Some(own);
        self
    }

    /// Chooses the genes to test this way.
    pub fn with_gene_screen(mut self, own: &'a dyn GeneScreen) -> Self {
        self.swaps.screen = Some(own);
        self
    }

    /// Tests those genes against each other member this way.
    pub fn with_gene_test(mut self, own: &'a dyn GeneTest) -> Self {
        self.swaps.gene_test = Some(own);
        self
    }

    /// Chooses the signature among the tested genes this way.
    pub fn with_signature_rule(mut self, own: &'a dyn SignatureRule) -> Self {
        self.swaps.signature_rule = Some(own);
        self
    }

    /// Weights the genes of a cell's score this way.
    pub fn with_scoring(mut self, own: &'a dyn Scoring) -> Self {
        self.swaps.scoring = Some(own);
        self
    }

    /// Runs every stage, and [replicates](Fit::replicate) the programs on any held-out slides.
    pub fn fit(&self, cells: &Cells<'_>) -> Result<Fit, Error> {
        let cohort = self.cohort(cells)?;
        let features = self.features(&cohort)?;
        let views = self.views(&cohort, &features)?;
        let discovery = self.discover(&views)?;
        let mut fit = self.signatures(&discovery)?;
        if fit.scores().has_niches() && !self.settings.held_out.is_empty() {
            self.with_placement(cells, |placement| {
                fit.replicate(&self.monitored(cells), placement, &self.rules)
            })?;
        }
        Ok(fit)
    }

    /// Stage 1: checks the cells, and sorts them into types and samples or niches.
    pub fn cohort<'c>(&self, cells: &Cells<'c>) -> Result<Cohort<'c>, Error>
    where
        'a: 'c,
    {
        crate::check_layer(self.settings.layer.as_deref(), cells)?;
        let cells = self.monitored(cells);
        let design = self.rules.restrict(self.settings.design())?.with_donors_as_samples(&cells)?;
        self.check_columns(&cells)?;
        let cohort = self.placed(&cells, &design)?;
        if !design.exclude_samples.is_empty() {
            // What would stop the held-out samples' scoring stops the run now.
            let mut held_out = design.for_scoring();
            held_out.exclude_samples = design.samples(&cells)?.levels().to_vec();
            held_out.exclude_samples.retain(|name| !design.exclude_samples.contains(name));
            self.placed(&cells, &held_out).map_err(|cause| match cause {
                Error::Input(mcp_core::Error::Cancelled) => cause,
                cause => Error::HeldOut(cause.into()),
            })?;
        }
        Ok(cohort)
    }

    /// A misspelled column stops the run before the fit.
    fn check_columns(&self, cells: &Cells<'_>) -> Result<(), Error> {
        let Settings { phenotypes, reference, time, .. } = &self.settings;
        for name in phenotypes.iter().chain(reference.keys()) {
            cells.annotations().column(name)?;
        }
        time.iter().filter(|name| !name.is_empty()).try_for_each(|name| {
            Ok(mcp_core::times::Times::read(cells.annotations(), name).map(drop)?)
        })
    }

    fn monitored<'c>(&self, cells: &Cells<'c>) -> Cells<'c>
    where
        'a: 'c,
    {
        cells.clone().with_monitor(self.monitor.unwrap_or(cells.monitor()))
    }

    fn placed<'c>(&self, cells: &Cells<'c>, design: &Design) -> Result<Cohort<'c>, Error> {
        if self.settings.niches.is_none() && self.niche_builder.is_none() {
            return Ok(Cohort::new(cells, design)?);
        }
        self.with_placement(cells, |placement| {
            mcp_programs::in_niches(Cohort::new(cells, design)?, placement)
        })
    }

    fn with_placement<T>(
        &self,
        cells: &Cells<'_>,
        work: impl FnOnce(Placement<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let niches = self.settings.niches.clone().unwrap_or_default();
        let (positions, diameter) = (&niches.positions(cells)?, niches.diameter);
        match self.niche_builder {
            Some(builder) => work(Placement { positions, builder, diameter }),
            None => work(Placement { positions, builder: &*niches.builder()?, diameter }),
        }
    }

    /// Stage 2: each cell type's features.
    pub fn features(&self, cohort: &Cohort<'_>) -> Result<Vec<Features>, Error> {
        mcp_programs::features(cohort, &self.rules, &self.swaps)
    }

    /// Stage 3: the features, averaged over each sample or niche.
    pub fn views<'c>(
        &self,
        cohort: &Cohort<'c>,
        features: &[Features],
    ) -> Result<Views<'c>, Error> {
        Views::new(cohort, features, &self.rules)
    }

    /// Stage 4: candidate programs, their significance and their member cell types.
    pub fn discover<'c>(&self, views: &Views<'c>) -> Result<Discovery<'c>, Error>
    where
        'a: 'c,
    {
        Discovery::new(views, &self.rules, &self.swaps)
    }

    /// Stage 5: the reported programs' genes, and the cells' scores.
    pub fn signatures(&self, discovery: &Discovery<'_>) -> Result<Fit, Error> {
        Fit::new(discovery, &self.rules, &self.swaps)
    }

    /// The paper's spatial checks of a fit, on the slides of `cells` that it was not fitted to.
    pub fn validate(&self, fit: &Fit, cells: &Cells<'_>) -> Result<Vec<Validation>, Error> {
        self.with_placement(cells, |placement| {
            fit.validate(&self.monitored(cells), placement, &self.rules)
        })
    }
}

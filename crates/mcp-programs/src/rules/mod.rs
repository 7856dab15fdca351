//! Every rule and threshold of DIALOGUE, as plain data.
//!
//! No step asks which version of the method it is in, so one departure can be tried at a time:
//!
//! ```
//! use mcp_programs::Rules;
//!
//! let mut rules = Rules::published();
//! rules.signature = Rules::default().signature;
//! assert!(rules.check().is_ok());
//! ```

mod evidence;
mod genes;
mod search;

pub use evidence::*;
pub use genes::*;
use mcp_core::{ColumnChoice, Error, Preset};
use mcp_expr::Design;
pub use search::*;
use serde::{Deserialize, Serialize};

use crate::Dependence;

/// The rules of one version of DIALOGUE, step by step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rules {
    /// What of the study's design is used.
    pub design: DesignRules,
    /// The features.
    pub features: FeatureRules,
    /// Their averages.
    pub views: ViewRules,
    /// The search and its tests.
    pub search: SearchRules,
    /// The tests of genes in a type whose features are modules, and in niches.
    pub effects: EffectRules,
    /// Which genes are tested.
    pub screen: ScreenRules,
    /// How they are tested.
    pub test: TestRules,
    /// Which make the signature.
    pub signature: SignatureRules,
    /// Their weights.
    pub score: ScoreRules,
    /// Cross-validation and stability.
    pub resampling: ResamplingRules,
    /// The signs of an artefact.
    pub flags: FlagRules,
    /// The checks on held-out slides.
    pub replication: ReplicationRules,
    /// The ligands and receptors of a program.
    pub signals: SignalRules,
}

impl Rules {
    /// The rules of the authors' R package.
    pub fn published() -> Self {
        Self {
            design: DesignRules { donors: false, finds_batches: false },
            features: FeatureRules { kind: FeatureKind::Pcs, ..Default::default() },
            signals: SignalRules { needs_expression: false, ..Default::default() },
            views: ViewRules {
                average: Average::ClippedMedians,
                relaxes_filter: false,
                drops_rare_types: false,
                sorts_types: false,
                ..Default::default()
            },
            search: SearchRules {
                method: Method::Published,
                settings: mcp_pmd::Settings::published(),
                matches_modules: false,
                orients_by_genes: false,
            },
            screen: ScreenRules {
                method: ScreenMethod::Bonferroni,
                most_genes: 200,
                weakest: 0.05,
                ..Default::default()
            },
            test: TestRules { limits_df: false, most_covariates: 10_000, ..Default::default() },
            signature: SignatureRules {
                least_support: 1.0,
                combination: Combination::Fisher,
                ..Default::default()
            },
            score: ScoreRules { signature_only: false, ..Default::default() },
            resampling: ResamplingRules { halves: 0, ..Default::default() },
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

    /// A design, less the parts that these rules do not use.
    pub fn restrict(&self, mut design: Design) -> Result<Design, Error> {
        if !self.design.donors {
            let name = Option::<String>::from(design.donor).unwrap_or_default();
            Error::check_setting(
                "donor",
                &name,
                name.is_empty(),
                "left out with the published preset, which ignores donors",
            )?;
            design.donor = ColumnChoice::Unused;
        }
        if !self.design.finds_batches && design.batch == ColumnChoice::ByName {
            design.batch = ColumnChoice::Unused;
        }
        Ok(design)
    }

    /// Checks the ranges. Each stage calls this before any work.
    pub fn check(&self) -> Result<(), Error> {
        let Self { features, views, search, resampling, .. } = self;
        let counts = [
            ("programs", search.settings.components, 1..=usize::MAX, "at least 1"),
            ("variable_genes", features.variable_genes, 1..=20_000, "from 1 to 20,000"),
            ("components", features.components, 1..=500, "from 1 to 500"),
            ("min_types", views.min_types, 2..=usize::MAX, "at least 2"),
            ("views.fewest_units", views.fewest_units, 3..=usize::MAX, "at least 3"),
            ("test.fewest_cells", self.test.fewest_cells, 1..=usize::MAX, "at least 1"),
            ("resamples", resampling.halves, 0..=10_000, "at most 10,000"),
            ("resampling.folds", resampling.folds, 2..=10_000, "from 2 to 10,000"),
            ("resampling.module_folds", resampling.module_folds, 2..=10_000, "from 2 to 10,000"),
            ("features.modules.rounds", features.modules.rounds, 1..=1000, "from 1 to 1,000"),
            ("effects.most_niches", self.effects.most_niches, 100..=usize::MAX, "at least 100"),
            ("test.most_niches", self.test.most_niches, 100..=usize::MAX, "at least 100"),
            ("resampling.fewest_slides", resampling.fewest_slides, 2..=usize::MAX, "at least 2"),
            ("resampling.most_units", resampling.most_units, 10..=usize::MAX, "at least 10"),
            ("flags.genes_per_source", self.flags.genes_per_source, 1..=usize::MAX, "at least 1"),
        ];
        for (name, value, range, requirement) in counts {
            Error::check_setting(name, value, range.contains(&value), requirement)?;
        }
        let levels = [
            ("views.filter_fdr", views.filter_fdr),
            ("effects.level", self.effects.level),
            ("screen.level", self.screen.level),
            ("signature.support_level", self.signature.support_level),
            ("signature.level", self.signature.level),
            ("resampling.level", resampling.level),
        ];
        for (name, level) in levels {
            Error::check_setting(name, level, level > 0.0 && level < 1.0, "between 0 and 1")?;
        }
        let takes_any_types = views.average == Average::AdjustedMeans;
        Error::check_setting(
            "min_types",
            views.min_types,
            takes_any_types || views.min_types == 2,
            "left out with the published preset",
        )?;
        match search.method {
            Method::Calibrated => search.settings.check(),
            Method::Published => mcp_pmd::published::check(&search.settings).map(drop),
        }
    }

    /// Checks that the rules suit units that are niches.
    pub fn check_for_niches(&self) -> Result<(), Error> {
        let is_calibrated = self.search.method == Method::Calibrated
            && self.views.average == Average::AdjustedMeans;
        let requirement =
            "the default for niches, whose published test ignores spatial autocorrelation";
        Error::check_setting("preset", format_args!("published"), is_calibrated, requirement)
    }

    pub(crate) fn check_for(&self, dependence: &Dependence) -> Result<(), Error> {
        self.check()?;
        if dependence.has_niches() { self.check_for_niches() } else { Ok(()) }
    }
}

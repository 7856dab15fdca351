//! The rules from a cohort to tested programs.

use std::collections::BTreeMap;

use mcp_core::SignedGenes;
pub use mcp_expr::{modules::ModuleRules, unit_expression::ExpressionRules};
use serde::{Deserialize, Serialize};

/// What of a study's design is used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DesignRules {
    /// Whether donors are allowed for; true.
    pub donors: bool,
    /// Whether a column of batches is looked for by name; true.
    pub finds_batches: bool,
}

impl Default for DesignRules {
    fn default() -> Self {
        Self { donors: true, finds_batches: true }
    }
}

/// What programs are sought in, unless an embedding is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FeatureKind {
    /// Modules of genes that differ between samples. Niches and small panels of genes get rotated PCs instead.
    Modules,
    /// Each cell type's principal components, turned by varimax to follow modules of genes.
    RotatedPcs,
    /// Each cell type's principal components.
    Pcs,
    /// The z-scored variable genes themselves.
    Genes,
}

/// How each cell type gets its features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FeatureRules {
    /// What they are; modules.
    pub kind: FeatureKind,
    /// The genes that a matrix needs for modules; 100.
    pub fewest_genes: usize,
    /// Which genes enter modules, and their precision.
    pub expression: ExpressionRules,
    /// How modules are found.
    pub modules: ModuleRules,
    /// Variable genes per cell type, for features other than modules; 2,000, and at most 20,000.
    pub variable_genes: usize,
    /// The most modules or principal components per cell type; 30, and at most 500.
    pub components: usize,
    /// The only genes that features are made of, if any are named. They then give rotated PCs in place of modules.
    pub genes: Vec<String>,
    /// An embedding of the cells to use instead; none.
    pub embedding: Option<String>,
    /// Given genes by cell type, whose score replaces that type's features; none.
    pub signatures: BTreeMap<String, SignedGenes>,
}

impl Default for FeatureRules {
    fn default() -> Self {
        Self {
            kind: FeatureKind::Modules,
            fewest_genes: 100,
            genes: Vec::new(),
            expression: ExpressionRules::default(),
            modules: ModuleRules::default(),
            variable_genes: 2000,
            components: 30,
            embedding: None,
            signatures: BTreeMap::new(),
        }
    }
}

/// How a feature is summed up in a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Average {
    /// The mean after confounders are regressed out, weighted by its precision.
    AdjustedMeans,
    /// The median, z-scored and clipped, in the units that have every type. Donors and covariates are not used.
    ClippedMedians,
}

/// How features become views.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ViewRules {
    /// The average; adjusted means.
    pub average: Average,
    /// Whether to keep only the features that differ between samples; true. Niches and modules keep all.
    pub filter: bool,
    /// The cells that a sample needs to count in that filter; 15.
    pub filter_cells: usize,
    /// The filter's false discovery rate; 0.05.
    pub filter_fdr: f64,
    /// Whether `filter_cells` is lowered until half of the samples count, and the filter is dropped
    /// if no feature of any type passes; true.
    pub relaxes_filter: bool,
    /// The cell types that a unit must have to be used, the paper's N_min; 2. Medians need all.
    pub min_types: usize,
    /// The fewest units in which a cell type can be compared with others; 5.
    pub fewest_units: usize,
    /// A type is a handful of cells unless that many samples have this many each; 3.
    pub fewest_cells: usize,
    /// Whether such types are left out; true. If not, a rare type costs the others their samples.
    pub drops_rare_types: bool,
    /// Whether types are put in the order of their names, so that the input's does not matter; true.
    pub sorts_types: bool,
    /// A sample is named as unlike the others if its typical gene lies this many times as far out as is usual,
    /// in three quarters of the cell types; 1.4.
    pub outlying: f64,
}

impl Default for ViewRules {
    fn default() -> Self {
        Self {
            average: Average::AdjustedMeans,
            filter: true,
            filter_cells: 15,
            filter_fdr: 0.05,
            relaxes_filter: true,
            min_types: 2,
            fewest_units: 5,
            fewest_cells: 3,
            drops_rare_types: true,
            sorts_types: true,
            outlying: 1.4,
        }
    }
}

/// How programs are found and tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// [`mcp_pmd::Search`], against the null model of the cohort's dependence.
    Calibrated,
    /// [`mcp_pmd::published`], which shuffles each feature on its own.
    Published,
}

/// The search for programs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SearchRules {
    /// The method; calibrated.
    pub method: Method,
    /// Its settings, with the seed.
    pub settings: mcp_pmd::Settings,
    /// Whether modules are [matched](mcp_pmd::Search::matching) one to one, and not combined by sparse multi-CCA; true.
    pub matches_modules: bool,
    /// Whether a program's sign is chosen so that its strongest genes go up; true.
    pub orients_by_genes: bool,
}

impl Default for SearchRules {
    fn default() -> Self {
        Self {
            method: Method::Calibrated,
            settings: mcp_pmd::Settings::default(),
            matches_modules: true,
            orients_by_genes: true,
        }
    }
}

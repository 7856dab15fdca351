//! The rules of the evidence for a program.

use serde::{Deserialize, Serialize};

/// Cross-validation, and the stability of genes. They need adjusted means and the calibrated search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ResamplingRules {
    /// Refits to half of the independent groups; 30, and at most 10,000. Zero also skips cross-validation.
    pub halves: usize,
    /// The folds of cross-validation; 10.
    pub folds: usize,
    /// The same for modules, where each fold also finds modules and genes anew; 5.
    pub module_folds: usize,
    /// With this many donors or slides, the folds of niches are those and not regions; 3.
    pub fewest_slides: usize,
    /// The fewest units in a half, unless that is over three quarters of them; 8.
    pub fewest_units: usize,
    /// Of more units than this, an even subset stands for all; 4,000, which gives a correlation to about 0.02.
    pub most_units: usize,
    /// A gene counts in a half at this one-sided level; 0.05.
    pub level: f64,
}

impl Default for ResamplingRules {
    fn default() -> Self {
        Self {
            halves: 30,
            folds: 10,
            module_folds: 5,
            fewest_slides: 3,
            fewest_units: 8,
            most_units: 4000,
            level: 0.05,
        }
    }
}

/// The signs of an artefact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FlagRules {
    /// The share of the genes' correlations that contamination must explain, on average over the
    /// members; 0.2. A real response can reach half of this, because it also favours some types' genes.
    pub ambient_share: f64,
    /// Where ambient RNA is told gene by gene, little is left of a type if it makes up more than this share
    /// of the signal; 0.5. A program is flagged unless two types are left.
    pub ambient_signal: f64,
    /// A type is left all the same if its signature has this many genes, and more than were kept out; 25.
    pub genes_left: usize,
    /// A program does not replicate if its correlation in data that it was not fitted to is below this; 0.15.
    pub least_replication: f64,
    /// A program is noted as a shift between subtypes if their mix explains this share of its variance between samples; 0.5.
    pub subtype_share: f64,
    /// A pattern is taken to be at least this much signal, as less cannot be measured; 0.25.
    pub least_signal: f64,
    /// The genes needed for each type that is tried as a source of contamination; 15.
    pub genes_per_source: usize,
    /// The share of a score's weight that sex or mitochondrial genes must carry; a third.
    pub weight_share: f64,
    /// The level at which a program follows batches that coincide with the phenotype; 0.05.
    pub batch_level: f64,
}

impl Default for FlagRules {
    fn default() -> Self {
        Self {
            ambient_share: 0.2,
            ambient_signal: 0.5,
            genes_left: 25,
            least_replication: 0.15,
            subtype_share: 0.5,
            least_signal: 0.25,

            genes_per_source: 15,
            weight_share: 1.0 / 3.0,
            batch_level: 0.05,
        }
    }
}

/// The test of replication, and the paper's checks on held-out slides. Lengths are in niche diameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReplicationRules {
    /// The surrogates of the test of replication; 999.
    pub permutations: usize,
    /// The radius of a micro-environment; 0.5, about the paper's 37 of 75 micrometres.
    pub micro: f64,
    /// The radius of a macro-environment; 3.
    pub macro_: f64,
    /// The reach of adjacency; two thirds.
    pub adjacent: f64,
    /// The diameter in cell spacings, if niches have no fixed one; 8, which holds about 15 cells.
    pub spacings: f64,
    /// The principal components that programs are compared with; 20.
    pub pcs: usize,
    /// The non-negative factors that they are compared with; 10.
    pub factors: usize,
    /// The variable genes behind those; 2,000.
    pub genes: usize,
}

impl Default for ReplicationRules {
    fn default() -> Self {
        Self {
            permutations: 999,
            micro: 0.5,
            macro_: 3.0,
            adjacent: 2.0 / 3.0,
            spacings: 8.0,
            pcs: 20,
            factors: 10,
            genes: 2000,
        }
    }
}

/// Which genes a cell type can send or receive with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SignalRules {
    /// Whether ligand-receptor pairs need both ends expressed, and carry directions; true. Otherwise the network is the paper's.
    pub needs_expression: bool,
    /// The share of a type's RNA that an expressed gene has; 10 in a million.
    pub least_share: f64,
    /// The same, relative to the type that has most of it; 0.1. Less may be that type's ambient RNA.
    pub least_of_highest: f64,
}

impl Default for SignalRules {
    fn default() -> Self {
        Self { needs_expression: true, least_share: 1e-5, least_of_highest: 0.1 }
    }
}

//! The rules from a program to its genes and scores.

use serde::{Deserialize, Serialize};

/// The test of every expressed gene, with the type's private factors taken out: against its own type's
/// module or, in niches, against the other members' scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EffectRules {
    /// Whether types with modules, and those in niches, are tested this way; true. A swapped screen or gene test turns it off.
    pub enabled: bool,
    /// The false discovery rate of a signature; 0.05.
    pub level: f64,
    /// The share of the degrees of freedom that private factors may take; 0.5.
    pub factor_share: f64,
    /// The genes needed for each private factor, and for each type tried as a source of ambient RNA; 30.
    pub genes_per_factor: usize,
    /// A score rests on at least this many genes, if that many reach `level` before correction; 10.
    pub fewest_scored: usize,
    /// A gene is ambient RNA if its level, as a share of another type's, is under this many times that of the other's markers; 3.
    pub marker_multiple: f64,
    /// That share must also be under this; 0.1.
    pub most_ambient: f64,
    /// Where ambient RNA is more than this share of a program's signal, so is any gene that another type
    /// has `marker_multiple` times as much of; 0.5.
    pub contaminated: f64,
    /// In niches, genes are tested in at most this many, evenly chosen; 8,000.
    pub most_niches: usize,
    /// In niches, the most private factors; 10.
    pub most_factors: usize,
    /// A gene is a neighbour's RNA if contact explains more than this share of its link to the neighbour's score; 0.5.
    pub contact_share: f64,
    /// So is every gene that moves alike in both, if contact explains this share of the links of all genes; 0.3.
    pub contact_pooled: f64,
    /// Either must also show by this many standard errors; 2.
    pub contact_errors: f64,
}

impl Default for EffectRules {
    fn default() -> Self {
        Self {
            enabled: true,
            level: 0.05,
            factor_share: 0.5,
            genes_per_factor: 30,
            fewest_scored: 10,
            marker_multiple: 3.0,
            most_ambient: 0.1,
            contaminated: 0.5,
            most_niches: 8000,
            most_factors: 10,
            contact_share: 0.5,
            contact_pooled: 0.3,
            contact_errors: 2.0,
        }
    }
}

/// How genes are correlated with their own type's score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ScreenMethod {
    /// Partial Spearman correlations from histograms, at a false discovery rate.
    FalseDiscoveryRate,
    /// Pearson's correlations first, then exact partial Spearman ones at a Bonferroni level.
    Bonferroni,
}

/// Which genes are tested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ScreenRules {
    /// The method; by false discovery rate.
    pub method: ScreenMethod,
    /// Its level; 0.05.
    pub level: f64,
    /// The most genes in each direction; 250.
    pub most_genes: usize,
    /// The smallest correlation that counts; 0.
    pub weakest: f64,
}

impl Default for ScreenRules {
    fn default() -> Self {
        Self {
            method: ScreenMethod::FalseDiscoveryRate,
            level: 0.05,
            most_genes: 250,
            weakest: 0.0,
        }
    }
}

/// The mixed models of genes against partner types.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TestRules {
    /// The cells of both types that a sample needs; 2. One is enough in a niche.
    pub fewest_cells: usize,
    /// Whether the degrees of freedom are at most the samples less two; true. Satterthwaite's count
    /// cells when the variance between samples is estimated as zero.
    pub limits_df: bool,
    /// A program is tested between donors if less than this share of its variance lies within them; 0.25.
    pub within_donor_share: f64,
    /// The most regressors of samples that the mixed model takes; 12. Its cost grows with their cube, so
    /// more are regressed out of each gene beforehand, and paid for in degrees of freedom.
    pub most_covariates: usize,
    /// In niches, the mixed model takes at most this many, evenly chosen; 8,000. Its error depends on the regions, which stay.
    pub most_niches: usize,
}

impl Default for TestRules {
    fn default() -> Self {
        Self {
            fewest_cells: 2,
            limits_df: true,
            within_donor_share: 0.25,
            most_covariates: 12,
            most_niches: 8000,
        }
    }
}

/// How a gene's tests against its partners are put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Combination {
    /// The p-value of their mean z-score, adjusted over all the genes that the type expresses.
    Pooled,
    /// Fisher's combination of the adjusted p-values. With one partner those are Holm's.
    Fisher,
}

/// Which of the tested genes make the signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SignatureRules {
    /// A partner supports a gene below this adjusted one-sided p-value; 0.1.
    pub support_level: f64,
    /// The share of the partners that must; 0.5.
    pub least_support: f64,
    /// How their tests are combined; pooled.
    pub combination: Combination,
    /// The level that the combination must pass; 0.05.
    pub level: f64,
}

impl Default for SignatureRules {
    fn default() -> Self {
        Self {
            support_level: 0.1,
            least_support: 0.5,
            combination: Combination::Pooled,
            level: 0.05,
        }
    }
}

/// The genes' weights in a cell's score: non-negative least squares, one level of support at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ScoreRules {
    /// Whether the signature alone makes the score if it reaches `good_fit`, and all tested genes together
    /// otherwise; true. If not, the levels are used.
    pub signature_only: bool,
    /// A level with fewer genes is skipped; 5.
    pub fewest_genes: usize,
    /// Genes with less support than this are one level; a third.
    pub low_support: f64,
    /// No more levels are added once the fit correlates this well with its target; 0.95.
    pub good_fit: f64,
}

impl Default for ScoreRules {
    fn default() -> Self {
        Self { signature_only: true, fewest_genes: 5, low_support: 1.0 / 3.0, good_fit: 0.95 }
    }
}

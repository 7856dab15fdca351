use mcp_core::NullModel;
use mcp_expr::features::FeatureExtractor;
use mcp_pmd::Decomposition;

use crate::{GeneScreen, GeneTest, Scoring, SignatureRule};

/// Steps that are your own code. Each that is left out follows the [`Rules`](crate::Rules).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Swaps<'a> {
    /// Computes the features.
    pub features: Option<&'a dyn FeatureExtractor>,
    /// Finds each program's weights, in place of sparse multi-CCA.
    pub decomposition: Option<&'a dyn Decomposition>,
    /// Makes the surrogate data, in place of the null model of the cohort's [`Dependence`](crate::Dependence).
    pub null_model: Option<&'a dyn NullModel>,
    /// Chooses the genes to test.
    pub screen: Option<&'a dyn GeneScreen>,
    /// Tests those against the other cell types.
    pub gene_test: Option<&'a dyn GeneTest>,
    /// Chooses the signature among them.
    pub signature_rule: Option<&'a dyn SignatureRule>,
    /// Gives the genes their weights in a cell's score.
    pub scoring: Option<&'a dyn Scoring>,
}

//! What other cell types' RNA would look like in one type's genes.

use mcp_core::stats;
use mcp_expr::Cohort;

use crate::rules::EffectRules;

/// A type's markers are sought among this many of its most abundant genes, and are this share of them.
const ABUNDANT: usize = 500;
const MARKERS: f64 = 0.02;

/// The other cell types, as sources of ambient RNA in one type's expressed genes. There are none if
/// values can be negative.
pub(crate) struct Sources {
    /// For each of the largest other types: the change in each gene's log level that its RNA would make.
    pub patterns: Vec<Vec<f64>>,
    /// Whether a gene is so much scarcer than in another type that contamination could be all there is of it.
    pub is_foreign: Vec<bool>,
    /// Whether it is another type's marker, and so suspect in a program that contamination dominates.
    pub is_marker: Vec<bool>,
}

/// Whether another type's RNA could be told from a type's own in some genes. Without a marker, the small
/// differences between two types may be a program's own genes, which would then explain themselves.
pub(crate) fn has_markers(
    other: &[f64],
    own: &[f64],
    genes: &[usize],
    rules: &EffectRules,
) -> bool {
    genes.iter().any(|&gene| rules.marker_multiple * own[gene] < other[gene])
}

impl Sources {
    /// The types in `passed_over` are not tried as sources.
    pub fn new(
        cohort: &Cohort<'_>,
        cell_type: &str,
        genes: &[usize],
        passed_over: &[&str],
        rules: &EffectRules,
    ) -> Self {
        let mut sources = Self {
            patterns: Vec::new(),
            is_foreign: vec![false; genes.len()],
            is_marker: vec![false; genes.len()],
        };
        let Some(own) = cohort.profiles().get(cell_type).map(|profile| &profile.shares) else {
            return sources;
        };
        let mut others: Vec<_> = cohort
            .profiles()
            .iter()
            .filter(|(name, _)| *name != cell_type && !passed_over.contains(&name.as_str()))
            .map(|(_, profile)| profile)
            .collect();
        others.sort_by_key(|profile| std::cmp::Reverse(profile.cells));
        for other in others.iter().map(|profile| &profile.shares) {
            // The other type's markers show how much of its RNA there can be.
            let mut abundant: Vec<usize> =
                (0..other.len()).filter(|&gene| other[gene] > 0.0).collect();
            if abundant.len() > ABUNDANT {
                abundant.select_nth_unstable_by(ABUNDANT, |&a, &b| {
                    other[b].total_cmp(&other[a]).then(a.cmp(&b))
                });
            }
            let mut ratios: Vec<f64> =
                abundant.iter().take(ABUNDANT).map(|&gene| own[gene] / other[gene]).collect();
            let limit = (rules.marker_multiple * stats::quantile(&mut ratios, MARKERS))
                .min(rules.most_ambient);
            for (at, &gene) in genes.iter().enumerate() {
                sources.is_foreign[at] |= own[gene] < limit * other[gene];
                sources.is_marker[at] |= rules.marker_multiple * own[gene] < other[gene];
            }
            if has_markers(other, own, genes, rules)
                && sources.patterns.len() < genes.len() / rules.genes_per_factor.max(1)
            {
                sources.patterns.push(
                    genes.iter().map(|&gene| other[gene] / own[gene].max(1e-12) - 1.0).collect(),
                );
            }
        }
        sources
    }
}

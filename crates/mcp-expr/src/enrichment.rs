use std::collections::HashSet;

use mcp_core::{GeneSet, stats};
use rayon::prelude::*;

/// One gene set's overlap with a list of genes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Enrichment<'a> {
    /// The set's name.
    pub set: &'a str,
    /// Its genes in the universe.
    pub size: usize,
    /// Those that are also in the list, sorted.
    pub overlap: Vec<&'a str>,
    /// The hypergeometric probability of at least this overlap.
    pub p_value: f64,
    /// The p-value adjusted over the sets, by Benjamini and Hochberg's method.
    pub q_value: f64,
}

/// Tests each set that has genes in the `universe`, the genes that could have been listed. The most
/// significant comes first.
///
/// ```
/// let set = [mcp_core::GeneSet { name: "interferon".into(), genes: vec!["MX1".into(), "ISG15".into()] }];
/// let found = mcp_expr::enrichment(&["MX1", "ISG15"].into(), &["MX1", "ISG15", "CD4", "ACTB"].into(), &set);
/// assert!((found[0].p_value - 1.0 / 6.0).abs() < 1e-12);
/// ```
pub fn enrichment<'a>(
    genes: &HashSet<&str>,
    universe: &HashSet<&str>,
    sets: &'a [GeneSet],
) -> Vec<Enrichment<'a>> {
    let drawn = genes.intersection(universe).count();
    let test = |set: &'a GeneSet| {
        let mut members = HashSet::with_capacity(set.genes.len());
        members.extend(set.genes.iter().map(String::as_str).filter(|gene| universe.contains(gene)));
        let mut overlap =
            Vec::from_iter(members.iter().copied().filter(|gene| genes.contains(gene)));
        overlap.sort_unstable();
        let p_value = match overlap.len() {
            0 => 1.0,
            hits => stats::hypergeometric_tail(hits, members.len(), drawn, universe.len()),
        };
        (!members.is_empty()).then_some(Enrichment {
            set: &set.name,
            size: members.len(),
            overlap,
            p_value,
            q_value: 1.0,
        })
    };
    let mut tests: Vec<_> = sets.par_iter().filter_map(test).collect();
    tests.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
    let adjusted =
        stats::benjamini_hochberg(&tests.iter().map(|test| test.p_value).collect::<Vec<_>>());
    tests.iter_mut().zip(adjusted).for_each(|(test, q_value)| test.q_value = q_value);
    tests
}

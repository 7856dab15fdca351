use std::collections::{HashMap, HashSet};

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

/// The correlation that is assumed between the statistics of a set's genes (Wu and Smyth, 2012).
const GENE_CORRELATION: f64 = 0.01;
/// A set needs this many ranked genes.
const FEWEST_GENES: usize = 5;

/// Where one gene set lies in a ranking of all genes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RankedEnrichment<'a> {
    /// The set's name.
    pub set: &'a str,
    /// Its genes in the ranking.
    pub size: usize,
    /// The chance that one of them ranks above another gene; 0.5 if the set lies anywhere.
    pub auroc: f64,
    /// The two-sided p-value.
    pub p_value: f64,
    /// The p-value adjusted over the sets, by Benjamini and Hochberg's method.
    pub q_value: f64,
}

/// The rank-sum test of each set against the other genes, with the variance widened for correlation
/// within a set. The most significant comes first.
///
/// ```
/// let names: Vec<String> = (0..100).map(|gene| format!("g{gene}")).collect();
/// let ranking: Vec<(&str, f64)> = names.iter().map(String::as_str).zip((0..100).map(f64::from)).collect();
/// let set = [mcp_core::GeneSet { name: "top".into(), genes: names[90..].to_vec() }];
/// assert_eq!(mcp_expr::ranked_enrichment(&ranking, &set)[0].auroc, 1.0);
/// ```
pub fn ranked_enrichment<'a>(
    statistics: &[(&str, f64)],
    sets: &'a [GeneSet],
) -> Vec<RankedEnrichment<'a>> {
    let ranks = stats::ranks(&Vec::from_iter(statistics.iter().map(|gene| gene.1)));
    let positions: HashMap<&str, usize> = statistics.iter().map(|gene| gene.0).zip(0..).collect();
    let test = |set: &'a GeneSet| {
        let mut members: Vec<usize> =
            set.genes.iter().filter_map(|gene| positions.get(gene.as_str()).copied()).collect();
        members.sort_unstable();
        members.dedup();
        let (inside, outside) = (members.len() as f64, (ranks.len() - members.len()) as f64);
        if inside.min(outside) < FEWEST_GENES as f64 {
            return None;
        }
        let mean_rank = members.iter().map(|&gene| ranks[gene]).sum::<f64>() / inside;
        let auroc = (mean_rank - (inside + 1.0) / 2.0) / outside;
        let variance = (inside + outside + 1.0) / (12.0 * inside * outside)
            * (1.0 + (inside - 1.0) * GENE_CORRELATION);
        let p_value = 2.0 * stats::normal_tail((auroc - 0.5).abs() / variance.sqrt());
        Some(RankedEnrichment { set: &set.name, size: members.len(), auroc, p_value, q_value: 1.0 })
    };
    let mut tests: Vec<_> = sets.par_iter().filter_map(test).collect();
    tests.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
    let adjusted =
        stats::benjamini_hochberg(&Vec::from_iter(tests.iter().map(|test| test.p_value)));
    tests.iter_mut().zip(adjusted).for_each(|(test, q_value)| test.q_value = q_value);
    tests
}

//! The genes that follow a program's score within their own cell type.

use mcp_core::{linalg::column, stats};
use mcp_expr::{
    Cohort,
    screen::{self, Correlations, Query},
};
use rayon::prelude::*;

use crate::{
    Error,
    rules::{ScreenMethod, ScreenRules},
};

/// Chooses the genes that are tested against the other cell types.
pub trait GeneScreen: std::fmt::Debug + Send + Sync {
    /// One outcome for each query, which holds a cell type's genes and its cells' scores in its programs.
    fn screen(&self, cohort: &Cohort<'_>, queries: &[Query<'_>]) -> Result<Vec<Screened>, Error>;
}

/// The outcome of a [`GeneScreen`] in one cell type.
#[derive(Clone, Debug)]
pub struct Screened {
    /// For each score, the genes to test: distinct columns of the matrix, each with its correlation,
    /// whose sign is its direction.
    pub chosen: Vec<Vec<(usize, f64)>>,
    /// The correlations of all the query's genes (rows) with its scores; NaN for a constant gene.
    pub correlations: nalgebra::DMatrix<f64>,
}

impl Screened {
    pub(crate) fn check(&self, query: &Query<'_>) -> Result<(), mcp_core::Error> {
        let check = mcp_core::Error::check_length;
        check("the screen's list of chosen genes", self.chosen.len(), query.scores.len())?;
        check(
            "each row of the screen's correlations",
            self.correlations.ncols(),
            query.scores.len(),
        )?;
        check(
            "each column of the screen's correlations",
            self.correlations.nrows(),
            query.genes.len(),
        )
    }

    /// The query's genes for which no correlation exists.
    pub(crate) fn constant(&self, genes: &[usize]) -> Vec<usize> {
        let is_undefined = |&row: &usize| {
            !self.chosen.is_empty() && self.correlations.row(row).iter().all(|value| value.is_nan())
        };
        (0..genes.len()).filter(is_undefined).map(|row| genes[row]).collect()
    }
}

impl GeneScreen for ScreenRules {
    fn screen(&self, cohort: &Cohort<'_>, queries: &[Query<'_>]) -> Result<Vec<Screened>, Error> {
        match self.method {
            ScreenMethod::FalseDiscoveryRate => self.by_false_discovery_rate(cohort, queries),
            ScreenMethod::Bonferroni => self.by_bonferroni(cohort, queries),
        }
    }
}

impl ScreenRules {
    fn by_false_discovery_rate(
        &self,
        cohort: &Cohort<'_>,
        queries: &[Query<'_>],
    ) -> Result<Vec<Screened>, Error> {
        let names = cohort.cells().genes();
        let select = |(query, ranked): (&Query<'_>, Correlations)| {
            let of_score = |score: usize| {
                let weakest = weakest_discovery(&ranked, score, self.level).max(self.weakest);
                strongest(
                    query.genes,
                    column(&ranked.values, score),
                    weakest,
                    self.most_genes,
                    names,
                )
            };
            Screened {
                chosen: (0..query.scores.len()).map(of_score).collect(),
                correlations: ranked.values,
            }
        };
        Ok(queries
            .par_iter()
            .zip(screen::quick_partial_spearman(cohort, queries)?)
            .map(select)
            .collect())
    }

    fn by_bonferroni(
        &self,
        cohort: &Cohort<'_>,
        queries: &[Query<'_>],
    ) -> Result<Vec<Screened>, Error> {
        let names = cohort.cells().genes();
        let linear = screen::pearson(cohort, queries)?;
        let mut pools = Vec::new();
        for (query, linear) in queries.iter().zip(&linear) {
            let mut pool = std::collections::BTreeSet::new();
            for correlations in mcp_core::linalg::columns(&linear.values) {
                let tops =
                    strongest(query.genes, correlations, self.weakest, self.most_genes, names);
                pool.extend(tops.into_iter().map(|(gene, _)| gene));
            }
            pools.push(Vec::from_iter(pool));
        }
        let pooled: Vec<_> =
            queries.iter().zip(&pools).map(|(&query, genes)| Query { genes, ..query }).collect();
        // Two-sided, over all genes, and referred to the normal distribution.
        let critical = stats::normal_tail_inverse(self.level / names.len() as f64 / 2.0);
        let mut all = Vec::new();
        for ((ranked, linear), pool) in
            screen::partial_spearman(cohort, &pooled)?.into_iter().zip(linear).zip(&pools)
        {
            let weakest = (critical / (critical * critical + ranked.df).sqrt()).max(self.weakest);
            let of_score =
                |correlations| strongest(pool, correlations, weakest, self.most_genes, names);
            all.push(Screened {
                chosen: mcp_core::linalg::columns(&ranked.values).map(of_score).collect(),
                correlations: linear.values,
            });
        }
        Ok(all)
    }
}

/// The smallest magnitude that Benjamini and Hochberg's procedure accepts.
fn weakest_discovery(correlations: &Correlations, score: usize, fdr: f64) -> f64 {
    let mut magnitudes: Vec<f64> = column(&correlations.values, score)
        .iter()
        .map(|value| value.abs())
        .filter(|value| !value.is_nan())
        .collect();
    magnitudes.sort_unstable_by(|a, b| b.total_cmp(a));
    let p_value = |value| stats::t_two_sided(correlations.statistic(value), correlations.df);
    let accepted = stats::count_discoveries(&magnitudes, magnitudes.len(), fdr, p_value);
    magnitudes[..accepted].last().copied().unwrap_or(f64::INFINITY)
}

/// At most `most` genes in each direction, among those at least as strong as `weakest`.
fn strongest(
    genes: &[usize],
    correlations: &[f64],
    weakest: f64,
    most: usize,
    names: &[String],
) -> Vec<(usize, f64)> {
    let in_direction = |sign: f64| {
        let mut passing: Vec<(usize, f64)> = genes
            .iter()
            .copied()
            .zip(correlations.iter().copied())
            .filter(|&(_, value)| sign * value >= weakest)
            .collect();
        passing.sort_by(|a, b| {
            b.1.abs().total_cmp(&a.1.abs()).then_with(|| names[a.0].cmp(&names[b.0]))
        });
        passing.into_iter().take(most)
    };
    in_direction(1.0).chain(in_direction(-1.0)).collect()
}

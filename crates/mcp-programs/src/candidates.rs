//! The genes that follow a program's score within their own cell type.

use mcp_core::{linalg::column, stats};
use mcp_expr::{
    Cohort,
    screen::{self, Correlations, Request},
};
use rayon::prelude::*;

use crate::{Error, Preset};

const LEVEL: f64 = 0.05;
/// The most genes kept in each direction.
const MOST: usize = 250;
const PUBLISHED_MOST: usize = 200;
const PUBLISHED_WEAKEST: f64 = 0.05;

/// The outcome for one cell type.
pub(crate) struct Screened {
    /// For each score, its candidates: columns of the matrix, with their correlations.
    pub candidates: Vec<Vec<(usize, f64)>>,
    /// Genes for which no correlation exists.
    pub constant: Vec<usize>,
    /// The type's genes x scores.
    pub correlations: nalgebra::DMatrix<f64>,
}

pub(crate) fn screen(
    cohort: &Cohort<'_>,
    requests: &[Request<'_>],
    preset: Preset,
) -> Result<Vec<Screened>, Error> {
    let names = cohort.cells().genes();
    if preset == Preset::Default {
        let ranked = screen::quick_partial_spearman(cohort, requests)?;
        let select = |(request, ranked): (&Request<'_>, Correlations)| {
            let of_score = |score: usize| {
                let weakest = weakest_discovery(&ranked, score);
                strongest(request.genes, column(&ranked.values, score), weakest, MOST, names)
            };
            Screened {
                candidates: (0..request.scores.len()).map(of_score).collect(),
                constant: constant(request, &ranked),
                correlations: ranked.values,
            }
        };
        return Ok(requests.par_iter().zip(ranked).map(select).collect());
    }

    let linear = screen::pearson(cohort, requests)?;
    let pool = |(request, linear): (&Request<'_>, &Correlations)| {
        let tops = (0..request.scores.len()).flat_map(|score| {
            strongest(
                request.genes,
                column(&linear.values, score),
                PUBLISHED_WEAKEST,
                PUBLISHED_MOST,
                names,
            )
        });
        Vec::from_iter(tops.map(|(gene, _)| gene).collect::<std::collections::BTreeSet<_>>())
    };
    let pools: Vec<Vec<usize>> = requests.iter().zip(&linear).map(pool).collect();
    let pooled: Vec<_> =
        requests.iter().zip(&pools).map(|(&request, genes)| Request { genes, ..request }).collect();
    // Bonferroni over all genes, two-sided, referred to the normal distribution.
    let critical = stats::normal_tail_inverse(LEVEL / names.len() as f64 / 2.0);
    let select = |(index, ranked): (usize, Correlations)| {
        let weakest = (critical / (critical * critical + ranked.df).sqrt()).max(PUBLISHED_WEAKEST);
        let of_score = |score| {
            strongest(&pools[index], column(&ranked.values, score), weakest, PUBLISHED_MOST, names)
        };
        Screened {
            candidates: (0..ranked.values.ncols()).map(of_score).collect(),
            constant: constant(&requests[index], &linear[index]),
            correlations: linear[index].values.clone(),
        }
    };
    Ok(screen::partial_spearman(cohort, &pooled)?.into_iter().enumerate().map(select).collect())
}

fn constant(request: &Request<'_>, correlations: &Correlations) -> Vec<usize> {
    let undefined = |&row: &usize| {
        !request.scores.is_empty()
            && correlations.values.row(row).iter().all(|value| value.is_nan())
    };
    (0..request.genes.len()).filter(undefined).map(|row| request.genes[row]).collect()
}

/// The smallest magnitude that Benjamini and Hochberg's procedure accepts. The p-value falls with
/// the magnitude, so a few bisections replace one tail probability per gene.
fn weakest_discovery(correlations: &Correlations, score: usize) -> f64 {
    let mut magnitudes: Vec<f64> = column(&correlations.values, score)
        .iter()
        .map(|value| value.abs())
        .filter(|value| !value.is_nan())
        .collect();
    magnitudes.sort_unstable_by(|a, b| b.total_cmp(a));
    let mut accepted = magnitudes.len();
    loop {
        let level = LEVEL * accepted as f64 / magnitudes.len() as f64;
        let passing = magnitudes[..accepted].partition_point(|&value| {
            stats::t_two_sided(correlations.statistic(value), correlations.df) < level
        });
        if passing == accepted {
            return magnitudes[..accepted].last().copied().unwrap_or(f64::INFINITY);
        }
        accepted = passing;
    }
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

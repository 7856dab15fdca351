use std::collections::{HashMap, HashSet};

use mcp_core::SignedGenes;

use crate::{Cohort, Error, variable::moments};

const BINS: usize = 50;

/// The Overall Expression of a signature.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OverallExpression {
    /// One score per cell of the type, in the order of its rows.
    pub scores: Vec<f64>,
    /// The signature's genes that the type does not express, or the matrix lacks.
    pub missing: Vec<String>,
}

/// [`overall_expression`] in bulk samples, one in each row. They need no columns.
pub fn bulk_expression(
    samples: &mcp_core::Cells<'_>,
    signature: &SignedGenes,
) -> Result<OverallExpression, Error> {
    let mut design = crate::Design::default().for_scoring();
    design.cell_type = mcp_core::ColumnChoice::Unused;
    design.sample = mcp_core::ColumnChoice::Unused;
    overall_expression(&Cohort::new(samples, &design)?, "all", signature)
}

/// Scores a signature in one cell type: the mean of its centred genes less that of control genes
/// of like expression, up minus down. It costs two reads of the matrix.
///
/// Genes fall into 50 equal bins by mean expression. The expectation over random controls with the
/// same count in each bin is a weighted mean of the bins, so nothing is sampled. For bulk data, see
/// [`bulk_expression`].
///
/// ```
/// use mcp_core::{Cells, Matrix, SignedGenes};
///
/// let tpm: Vec<f32> = (0..600).map(|at| if at == 200 { 900.5 } else { 100.5 }).collect();
/// let bulk = Cells::new(Matrix::dense(3, 200, tpm)?, (0..200).map(|gene| format!("g{gene}")))?;
/// let signature = SignedGenes { up: vec!["g0".into()], down: Vec::new() };
/// let scores = mcp_expr::bulk_expression(&bulk, &signature)?.scores;
/// assert!(scores[1] > 1.0 && scores[0] < 0.0);
/// # Ok::<(), mcp_expr::Error>(())
/// ```
pub fn overall_expression(
    cohort: &Cohort<'_>,
    cell_type: &str,
    signature: &SignedGenes,
) -> Result<OverallExpression, Error> {
    let (index, names) = (cohort.position(cell_type)?, cohort.cells().genes());
    let is_own = |row: usize| cohort.type_of[row] == Some(index as u32);
    let moments =
        moments(
            cohort,
            |row, _, value| if is_own(row) { cohort.normalised(row, value).into() } else { 0.0 },
        )?
        .swap_remove(index);
    let mut genes = cohort.types()[index].genes().to_vec();
    genes.sort_by(|&a, &b| {
        (moments[a].mean as f32)
            .total_cmp(&(moments[b].mean as f32))
            .then_with(|| names[a].cmp(&names[b]))
    });
    let rank_of: HashMap<&String, usize> =
        genes.iter().enumerate().map(|(rank, &gene)| (&names[gene], rank)).collect();
    // With fewer than two genes to a bin, a gene would be its own control.
    let bins = BINS.min(genes.len() / 2).max(1);
    let bin = |rank: usize| rank * bins / genes.len();

    let (mut weights, mut controls, mut missing) =
        (vec![0.0; names.len()], vec![0.0; bins], Vec::new());
    let mut found = 0;
    for (side, sign) in [(&signature.up, 1.0), (&signature.down, -1.0)] {
        let mut seen = HashSet::new();
        let (present, absent): (Vec<_>, Vec<_>) = side
            .iter()
            .filter(|name| seen.insert(*name))
            .partition(|name| rank_of.contains_key(name));
        for rank in present.iter().map(|name| rank_of[name]) {
            weights[genes[rank]] += sign / present.len() as f64;
            controls[bin(rank)] += sign / present.len() as f64;
        }
        found += present.len();
        missing.extend(absent.into_iter().cloned());
    }
    if found == 0 {
        return Err(Error::NoSignatureGenes { cell_type: cell_type.into(), missing });
    }
    for ranks in Vec::from_iter(0..genes.len()).chunk_by(|&a, &b| bin(a) == bin(b)) {
        ranks
            .iter()
            .for_each(|&rank| weights[genes[rank]] -= controls[bin(rank)] / ranks.len() as f64);
    }

    let centre: f64 = weights.iter().zip(&moments).map(|(weight, gene)| weight * gene.mean).sum();
    let of_block = |block: &mcp_core::Block<'_>| {
        let (first, mut sums) = (block.cells().start, vec![-centre; block.cells().len()]);
        block.for_each(
            |row| is_own(row).then_some(row),
            |row, gene, value| {
                sums[row - first] += weights[gene] * f64::from(cohort.normalised(row, value))
            },
        );
        Ok(block
            .cells()
            .zip(sums)
            .filter(|&(row, _)| is_own(row))
            .map(|(_, sum)| sum)
            .collect::<Vec<_>>())
    };
    Ok(OverallExpression {
        scores: cohort
            .fold_blocks("scoring genes", of_block, |first, second| [first, second].concat())?,
        missing,
    })
}

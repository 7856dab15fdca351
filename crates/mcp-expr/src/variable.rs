//! Highly variable genes, as Seurat and scanpy choose them.

use mcp_core::stats;
use rayon::prelude::*;

use crate::{CellType, Cohort, Error, Scale, loess::loess};

/// For each cell type, its `count` most variable genes in rising order; all of its genes if it has
/// no more than that.
///
/// Counts use Seurat's vst (scanpy's `seurat_v3`), and other values its binned dispersion
/// (`seurat`). Values that can be negative have no dispersion, and are ranked by variance. Ties
/// go by gene name. It costs at most two reads of the matrix.
pub fn variable_genes(cohort: &Cohort<'_>, count: usize) -> Result<Vec<Vec<usize>>, Error> {
    if cohort.types().iter().all(|cell_type| cell_type.genes().len() <= count) {
        return Ok(cohort.types().iter().map(|cell_type| cell_type.genes().to_vec()).collect());
    }
    let scores: Vec<Vec<f64>> = match cohort.scale() {
        Scale::Counts => standardised_variances(cohort)?,
        Scale::Linear => moments(cohort, |row, _, value| cohort.scaled(row, value).into())?
            .iter()
            .map(|genes| dispersions(genes))
            .collect(),
        Scale::AsGiven if cohort.has_negatives => moments(cohort, |_, _, value| value.into())?
            .iter()
            .map(|genes| genes.iter().map(|gene| gene.variance).collect())
            .collect(),
        Scale::AsGiven => moments(cohort, |_, _, value| f64::from(value).exp() - 1.0)?
            .iter()
            .map(|genes| dispersions(genes))
            .collect(),
    };
    let names = cohort.cells().genes();
    let top = |(cell_type, scores): (&CellType, Vec<f64>)| {
        let mut genes: Vec<usize> =
            cell_type.genes().iter().copied().filter(|&gene| !scores[gene].is_nan()).collect();
        // Single precision lets scores tie that differ only by the order of summation.
        genes.sort_by(|&a, &b| {
            (scores[b] as f32).total_cmp(&(scores[a] as f32)).then_with(|| names[a].cmp(&names[b]))
        });
        genes.truncate(count);
        genes.sort_unstable();
        genes
    };
    Ok(cohort.types().iter().zip(scores).map(top).collect())
}

#[derive(Clone, Copy)]
pub(crate) struct Moments {
    pub mean: f64,
    variance: f64,
}

/// For each type and gene, the moments of `transform(row, type x genes + gene, value)`.
pub(crate) fn moments(
    cohort: &Cohort<'_>,
    transform: impl Fn(usize, usize, f32) -> f64 + Sync,
) -> Result<Vec<Vec<Moments>>, Error> {
    let genes = cohort.cells().genes().len();
    let sums = cohort.fold_blocks(
        "measuring genes",
        |block| {
            let mut sums = crate::scatter::table([0.0; 2], cohort.types().len() * genes);
            let table = &mut sums[..];
            block.for_each_staged(
                |row| {
                    cohort.type_of[row]
                        .map(|cell_type| (cell_type, (row, cell_type as usize * genes)))
                },
                |(row, offset), gene, value| (offset + gene, transform(row, offset + gene, value)),
                |(at, value)| table[at] = [table[at][0] + value, table[at][1] + value * value],
            );
            Ok(sums)
        },
        |mut first, second| {
            mcp_core::linalg::add_scaled(first.as_flattened_mut(), 1.0, second.as_flattened());
            first
        },
    )?;
    let of_type = |(cell_type, sums): (&CellType, &[[f64; 2]])| {
        let cells = cell_type.rows().len() as f64;
        let of_gene = |&[sum, squares]: &[f64; 2]| {
            let deviations = squares - sum * sum / cells;
            Moments {
                mean: sum / cells,
                variance: if deviations > 1e-12 * squares {
                    deviations / (cells - 1.0)
                } else {
                    0.0
                },
            }
        };
        sums.iter().map(of_gene).collect()
    };
    Ok(cohort.types().iter().zip(sums.chunks(genes)).map(of_type).collect())
}

/// Each gene's variance over the variance expected at its mean, with outliers clipped.
fn standardised_variances(cohort: &Cohort<'_>) -> Result<Vec<Vec<f64>>, Error> {
    let raw = moments(cohort, |_, _, value| value.into())?;
    let expected: Vec<Vec<f64>> = raw.par_iter().map(|genes| expected_variances(genes)).collect();
    let cells = |index: usize| cohort.types()[index].rows().len() as f64;
    let ceilings: Vec<f64> = (0..raw.len())
        .flat_map(|index| {
            raw[index]
                .iter()
                .zip(&expected[index])
                .map(move |(gene, variance)| gene.mean + (variance * cells(index)).sqrt())
        })
        .collect();
    let clipped =
        moments(
            cohort,
            |_, at, value| {
                if f64::from(value) > ceilings[at] { ceilings[at] } else { value.into() }
            },
        )?;
    let of_type = |index: usize| {
        let genes = raw[index].iter().zip(&clipped[index]).zip(&expected[index]);
        let shift = cells(index) / (cells(index) - 1.0);
        genes
            .map(|((raw, clipped), expected)| {
                (clipped.variance + shift * (clipped.mean - raw.mean).powi(2)) / expected
            })
            .collect()
    };
    Ok((0..raw.len()).map(of_type).collect())
}

/// The trend of variance in mean; NaN for a constant gene.
fn expected_variances(genes: &[Moments]) -> Vec<f64> {
    let varying: Vec<usize> = (0..genes.len()).filter(|&gene| genes[gene].variance > 0.0).collect();
    let (x, y): (Vec<_>, Vec<_>) = varying
        .iter()
        .map(|&gene| (genes[gene].mean.log10(), genes[gene].variance.log10()))
        .unzip();
    let mut expected = vec![f64::NAN; genes.len()];
    varying
        .iter()
        .zip(loess(&x, &y, 0.3))
        .for_each(|(&gene, fitted)| expected[gene] = 10f64.powf(fitted));
    expected
}

/// Each gene's log dispersion as a z-score within one of 20 equally wide bins of log mean.
fn dispersions(genes: &[Moments]) -> Vec<f64> {
    const BINS: usize = 20;
    let log_means = || genes.iter().map(|gene| gene.mean.ln_1p()).filter(|mean| mean.is_finite());
    let (low, high) = (log_means().fold(f64::INFINITY, f64::min), log_means().fold(0.0, f64::max));
    let mut bins = vec![Vec::new(); BINS];
    for (index, gene) in genes.iter().enumerate().filter(|(_, gene)| gene.variance > 0.0) {
        let bin = ((gene.mean.ln_1p() - low) / (high - low) * BINS as f64).ceil() as usize;
        bins[bin.clamp(1, BINS) - 1].push(index);
    }
    let mut scores = vec![f64::NAN; genes.len()];
    for bin in bins {
        let mut values: Vec<f64> =
            bin.iter().map(|&gene| (genes[gene].variance / genes[gene].mean).ln()).collect();
        // Seurat's convention for a gene that is alone in its bin.
        if !stats::standardise(&mut values) {
            values.fill(1.0);
        }
        bin.iter().zip(values).for_each(|(&gene, score)| scores[gene] = score);
    }
    scores
}

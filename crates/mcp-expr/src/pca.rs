//! Principal components of implicitly centred sparse genes, by block Lanczos iteration.
//!
//! Each step costs two passes over the non-zero values. The iteration runs to convergence, so the
//! components do not depend on its start, nor on the order of cells and genes.

use mcp_core::{
    Error, Monitor, Seed,
    linalg::{Basis, Operand, columns, dot, symmetric_eigen, vectorised},
    panel::Tile,
    rand::RngExt,
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{ScaledGenes, scatter::scatter};

/// Vectors multiplied at once: one SIMD register's worth.
const BLOCK: usize = 4;
type Lanes = [f64; BLOCK];
/// The residual, relative to its eigenvalue, at which a component has converged.
const TOLERANCE: f64 = 1e-6;
/// Components with less than this share of the first one's variance are rounding error.
const NEGLIGIBLE: f64 = 1e-9;
/// Up to this many genes, a full eigendecomposition is faster.
const FEW_GENES: usize = 400;

#[derive(Clone, Debug)]
pub(crate) struct Components {
    /// Cells x components. Each keeps its variance.
    pub scores: DMatrix<f64>,
    /// Genes x components, for the leading components whose variance noise alone would not reach.
    pub signal_loadings: DMatrix<f64>,
}

/// At most `count` components. Each one's largest loading is positive.
pub(crate) fn components(
    genes: &ScaledGenes,
    count: usize,
    monitor: &dyn Monitor,
) -> Result<Components, Error> {
    let size = genes.panel.genes();
    let iterated = if size > FEW_GENES { lanczos(genes, count, monitor)? } else { None };
    let (variances, mut loadings) = match iterated {
        Some(converged) => converged,
        None => symmetric_eigen(&genes.gram(&Vec::from_iter(0..size)))?,
    };
    let count = variances
        .iter()
        .take(count)
        .take_while(|&&variance| variance > NEGLIGIBLE * variances[0])
        .count();
    for mut loadings in loadings.column_iter_mut().take(count) {
        loadings *= loadings[loadings.iamax()].signum();
    }
    let mut scores = DMatrix::zeros(genes.panel.cells(), count);
    scores.as_mut_slice().par_chunks_mut(BLOCK * genes.panel.cells().max(1)).enumerate().for_each(
        |(block, scores)| {
            let (weights, shift) = gene_weights(genes, |gene, lane| {
                if block * BLOCK + lane < count {
                    loadings[(gene, block * BLOCK + lane)]
                } else {
                    0.0
                }
            });
            let lanes: Vec<Lanes> = genes
                .panel
                .tiles()
                .iter()
                .flat_map(|tile| score_tile(tile, &weights, shift))
                .collect();
            scores
                .iter_mut()
                .enumerate()
                .for_each(|(at, score)| *score = lanes[at % lanes.len()][at / lanes.len()]);
        },
    );
    // The upper edge of the Marchenko-Pastur law.
    let cells = genes.panel.cells();
    let noise = ((cells as f64).sqrt() + (size as f64).sqrt()).powi(2);
    let signal = variances[..count].partition_point(|&variance| variance > noise);
    Ok(Components { scores, signal_loadings: loadings.columns(0, signal).into() })
}

type Eigenpairs = (Vec<f64>, DMatrix<f64>);

/// The leading eigenpairs of Z'Z, or `None` if the basis fills the space first.
fn lanczos(
    genes: &ScaledGenes,
    count: usize,
    monitor: &dyn Monitor,
) -> Result<Option<Eigenpairs>, Error> {
    let size = genes.panel.genes();
    let mut rng = Seed(0).rng();
    let mut basis: Vec<f64> = Vec::new();
    // For each block, its products with the basis up to and including itself.
    let mut projections: Vec<DMatrix<f64>> = Vec::new();
    let (mut block, mut scale) = (DMatrix::zeros(size, BLOCK), 0.0);
    let mut next_check = (count.saturating_mul(6) + 20).min(genes.panel.cells() + BLOCK);
    while basis.len() / size + 2 * BLOCK <= size {
        if monitor.is_cancelled() {
            return Err(Error::Cancelled);
        }
        // A vanishing residual means that an invariant subspace is exhausted: restart at random.
        for residual in block
            .as_mut_slice()
            .chunks_exact_mut(size)
            .filter(|residual| dot(residual, residual).sqrt() <= 1e-10 * scale)
        {
            residual.fill_with(|| rng.random::<f64>() - 0.5);
        }
        let mut fresh = Basis::default();
        while fresh.vectors().len() < BLOCK {
            project_out(&basis, &mut block);
            columns(&block)
                .take(BLOCK - fresh.vectors().len())
                .for_each(|vector| _ = fresh.push(vector.to_vec()));
            block = DMatrix::from_fn(size, BLOCK, |_, _| {
                if fresh.vectors().len() < BLOCK { rng.random::<f64>() - 0.5 } else { 0.0 }
            });
        }
        basis.extend(fresh.vectors().iter().flatten());
        block = multiply(genes, fresh.vectors());
        scale = block.norm().max(scale);
        projections.push(project_out(&basis, &mut block));

        let dimension = basis.len() / size;
        if dimension >= next_check {
            let rayleigh = DMatrix::from_fn(dimension, dimension, |i, j| {
                if j <= i { projections[i / BLOCK][(j, i % BLOCK)] } else { 0.0 }
            });
            let (values, vectors) = symmetric_eigen(&rayleigh)?;
            let count = count.min(dimension);
            let residual = |k: usize| {
                (&block * vectors.view((dimension - BLOCK, k), (BLOCK, 1))).norm()
                    / values[k].max(1e-3 * values[0])
            };
            let worst = (0..count).map(residual).fold(0.0, f64::max);
            if worst <= TOLERANCE {
                let leading = Operand::from_columns(
                    &vectors.as_slice()[..dimension * count],
                    dimension,
                    count,
                );
                return Ok(Some((
                    values,
                    Operand::from_columns(&basis, size, dimension).times(leading),
                )));
            }
            // A check costs as much as many steps, so go further when further from converging.
            next_check = dimension
                + (dimension as f64 * 0.045 * (worst / TOLERANCE).ln().clamp(2.0, 12.0)) as usize;
        }
    }
    Ok(None)
}

/// Removes the basis from `block`, and returns the coefficients.
fn project_out(basis: &[f64], block: &mut DMatrix<f64>) -> DMatrix<f64> {
    let basis = Operand::from_columns(basis, block.nrows(), basis.len() / block.nrows());
    let coefficients = basis.t().times(Operand::of(block));
    *block -= basis.times(Operand::of(&coefficients));
    coefficients
}

/// The weights on the raw values, and the constant, that give Z times `BLOCK` vectors.
fn gene_weights(genes: &ScaledGenes, element: impl Fn(usize, usize) -> f64) -> (Vec<Lanes>, Lanes) {
    let weights: Vec<Lanes> = (0..genes.panel.genes())
        .map(|gene| std::array::from_fn(|lane| element(gene, lane) * genes.scales[gene]))
        .collect();
    let shift = weights
        .iter()
        .zip(&genes.means)
        .fold([0.0; BLOCK], |shift, (&weight, mean)| plus(shift, -mean, weight));
    (weights, shift)
}

/// Z'Z times `BLOCK` vectors.
fn multiply(genes: &ScaledGenes, vectors: &[Vec<f64>]) -> DMatrix<f64> {
    let (weights, shift) = gene_weights(genes, |gene, lane| vectors[lane][gene]);
    // The cells' scores are centred, so the genes' means drop out of the second product.
    let parts: Vec<_> =
        genes.panel.tiles().par_iter().map(|tile| multiply_tile(tile, &weights, shift)).collect();
    DMatrix::from_fn(weights.len(), BLOCK, |gene, lane| {
        genes.scales[gene] * parts.iter().map(|part| part[gene][lane]).sum::<f64>()
    })
}

fn score_tile(tile: &Tile, weights: &[Lanes], shift: Lanes) -> Vec<Lanes> {
    let first = tile.cells().start;
    let mut scores = vec![shift; tile.cells().len()];
    vectorised(
        #[inline(always)]
        || {
            let scores = &mut scores[..];
            for (gene, &weight) in weights.iter().enumerate() {
                scatter(
                    tile.gene(gene),
                    scores,
                    #[inline(always)]
                    |cell| cell - first,
                    #[inline(always)]
                    |score, value| plus(score, value, weight),
                );
            }
        },
    );
    scores
}

fn multiply_tile(tile: &Tile, weights: &[Lanes], shift: Lanes) -> Vec<Lanes> {
    let (first, scores) = (tile.cells().start, &score_tile(tile, weights, shift)[..]);
    let mut products = vec![[0.0; BLOCK]; weights.len()];
    vectorised(
        #[inline(always)]
        || {
            for (gene, product) in products.iter_mut().enumerate() {
                // Four sums hide the latency of the additions.
                let (runs, rest) = tile.gene(gene).as_chunks::<4>();
                let mut sums = [[0.0; BLOCK]; 4];
                for run in runs {
                    for at in 0..4 {
                        sums[at] =
                            plus(sums[at], run[at].value, scores[run[at].cell as usize - first]);
                    }
                }
                for entry in rest {
                    sums[0] = plus(sums[0], entry.value, scores[entry.cell as usize - first]);
                }
                *product = plus(plus(sums[0], 1.0, sums[1]), 1.0, plus(sums[2], 1.0, sums[3]));
            }
        },
    );
    products
}

#[inline(always)]
fn plus(sum: Lanes, factor: impl Into<f64>, term: Lanes) -> Lanes {
    let factor = factor.into();
    std::array::from_fn(|lane| sum[lane] + factor * term[lane])
}

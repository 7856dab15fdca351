//! Correlates many genes with a few per-cell scores, touching only the non-zero values.
//!
//! All of a gene's zeros share one rank, and the scores are centred, so the zeros drop out of
//! every inner product. A gene then costs one radix sort of its non-zero values.
//!
//! ```
//! use mcp_core::Silent;
//! use mcp_expr::{Cohort, Design, screen, simulate::Simulation};
//!
//! let simulated = Simulation::small().run()?;
//! let cohort = Cohort::new(&simulated.cells, &Design::default())?;
//! let cell_type = &cohort.types()[0];
//! let request = screen::Request { cell_type, genes: cell_type.genes(), scores: &[cell_type.quality().to_vec()] };
//! let correlations = screen::pearson(&cohort, &[request], &Silent)?;
//! assert_eq!(correlations[0].values.nrows(), cell_type.genes().len());
//! # Ok::<(), mcp_expr::Error>(())
//! ```

use std::sync::atomic::{AtomicUsize, Ordering};

use mcp_core::{
    Monitor,
    linalg::{Basis, dot, normalise, vectorised},
    panel::{Entry, Panel},
    stats,
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{CellType, Cohort, Error, ranks::Ranker};

/// The genes and scores to correlate in one cell type.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The cell type.
    pub cell_type: &'a CellType,
    /// Distinct columns of the matrix.
    pub genes: &'a [usize],
    /// The scores, each with one value per cell of the type.
    pub scores: &'a [Vec<f64>],
}

/// The answer to one [`Request`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Correlations {
    /// Genes x scores; NaN where either is constant.
    pub values: DMatrix<f64>,
    /// The degrees of freedom: cells, less two, less the confounders.
    pub df: f64,
}

impl Correlations {
    /// The t statistic of a correlation.
    pub fn statistic(&self, correlation: f64) -> f64 {
        correlation * (self.df / (1.0 - correlation * correlation)).sqrt()
    }
}

/// Pearson's correlations of normalised genes with scores.
pub fn pearson(
    cohort: &Cohort<'_>,
    requests: &[Request<'_>],
    monitor: &dyn Monitor,
) -> Result<Vec<Correlations>, Error> {
    correlate(cohort, requests, false, monitor)
}

/// Spearman's partial correlations of genes with scores, given quality and the covariates. Ties
/// get their average rank.
pub fn partial_spearman(
    cohort: &Cohort<'_>,
    requests: &[Request<'_>],
    monitor: &dyn Monitor,
) -> Result<Vec<Correlations>, Error> {
    correlate(cohort, requests, true, monitor)
}

fn correlate(
    cohort: &Cohort<'_>,
    requests: &[Request<'_>],
    ranked: bool,
    monitor: &dyn Monitor,
) -> Result<Vec<Correlations>, Error> {
    let targets = requests
        .par_iter()
        .map(|request| Targets::new(request, ranked))
        .collect::<Result<Vec<_>, _>>()?;
    let (mut owners, mut pieces) = (Vec::new(), Vec::new());
    for (index, request) in
        requests.iter().enumerate().filter(|(_, request)| !request.scores.is_empty())
    {
        pieces.extend(
            cohort
                .split_genes(request.cell_type, request.genes)
                .map(|genes| (request.cell_type, genes)),
        );
        owners.resize(pieces.len(), index);
    }
    let done = AtomicUsize::new(0);
    let work = |piece: usize, panel: Panel| {
        monitor.checkpoint("gene screen", done.fetch_add(1, Ordering::Relaxed), pieces.len())?;
        Ok::<_, Error>(targets[owners[piece]].correlate(&panel, ranked))
    };
    let results = match ranked {
        true => {
            cohort.map_transformed_panels(&pieces, |row, value| cohort.scaled(row, value), work)?
        }
        false => cohort.map_panels(&pieces, work)?,
    };
    let assemble = |(index, (request, targets)): (usize, (&Request<'_>, &Targets))| {
        let rows = results
            .iter()
            .zip(&owners)
            .filter(|&(_, &owner)| owner == index)
            .flat_map(|(rows, _)| rows.iter().copied());
        let df = request.cell_type.rows().len() as f64 - 2.0 - targets.confounders as f64;
        Correlations {
            values: DMatrix::from_row_iterator(request.genes.len(), request.scores.len(), rows),
            df,
        }
    };
    Ok(requests.iter().zip(&targets).enumerate().map(assemble).collect())
}

/// One cache line of a cell's targets.
const LANES: usize = 8;

/// Centred unit vectors over the cells: the scores' residuals, then a basis of the confounders.
struct Targets {
    scores: usize,
    confounders: usize,
    constant: Vec<bool>,
    lanes: Vec<Vec<[f64; LANES]>>,
}

impl Targets {
    fn new(request: &Request<'_>, ranked: bool) -> Result<Self, mcp_core::Error> {
        let cells = request.cell_type.rows().len();
        let mut basis = Basis::intercept(cells);
        request
            .cell_type
            .confounders()
            .filter(|_| ranked)
            .for_each(|confounder| _ = basis.push(stats::ranks(confounder)));
        let (mut vectors, mut constant) = (Vec::new(), Vec::new());
        for score in request.scores {
            mcp_core::Error::check_length("a score", score.len(), cells)?;
            let mut vector = if ranked { stats::ranks(score) } else { score.clone() };
            normalise(&mut vector);
            basis.remove_from(&mut vector);
            constant.push(normalise(&mut vector) < 1e-9);
            vectors.push(vector);
        }
        vectors.extend(basis.vectors().iter().skip(1).cloned());
        let interleave = |group: &[Vec<f64>]| {
            (0..cells)
                .map(|cell| {
                    std::array::from_fn(|lane| group.get(lane).map_or(0.0, |vector| vector[cell]))
                })
                .collect()
        };
        let (scores, confounders) = (constant.len(), vectors.len() - constant.len());
        Ok(Self {
            scores,
            confounders,
            constant,
            lanes: vectors.chunks(LANES).map(interleave).collect(),
        })
    }

    /// The correlations, gene after gene.
    fn correlate(&self, panel: &Panel, ranked: bool) -> Vec<f64> {
        let mut all = vec![f64::NAN; panel.genes() * self.scores];
        let scratch = || (Ranker::default(), Vec::new(), Vec::new());
        all.par_chunks_mut(self.scores).enumerate().with_min_len(16).for_each_init(
            scratch,
            |(ranker, values, products), (gene, out)| {
                values.clear();
                match ranked {
                    true => ranker.rank_above_zero(panel, gene, values),
                    false => values.extend(
                        panel.gene(gene).map(|Entry { cell, value }| (cell, f64::from(value))),
                    ),
                }
                let (sum, squares) = self.products(values, products);
                let explained = dot(&products[self.scores..], &products[self.scores..]);
                let left = squares - sum * sum / panel.cells() as f64 - explained;
                for score in (0..self.scores)
                    .filter(|&score| left > 1e-11 * squares && !self.constant[score])
                {
                    out[score] = (products[score] / left.sqrt()).clamp(-1.0, 1.0);
                }
            },
        );
        all
    }

    /// Fills in a sparse vector's product with each target, and returns its sum and sum of squares.
    fn products(&self, values: &[(u32, f64)], products: &mut Vec<f64>) -> (f64, f64) {
        products.clear();
        vectorised(
            #[inline(always)]
            || {
                let mut moments = (0.0, 0.0);
                for lanes in &self.lanes {
                    let (mut sums, mut sum, mut squares) = ([0.0; LANES], 0.0, 0.0);
                    for &(cell, value) in values {
                        let targets = &lanes[cell as usize];
                        sums = std::array::from_fn(|lane| sums[lane] + value * targets[lane]);
                        (sum, squares) = (sum + value, squares + value * value);
                    }
                    products.extend(sums);
                    moments = (sum, squares);
                }
                moments
            },
        )
    }
}

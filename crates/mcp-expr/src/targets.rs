//! What genes are correlated with, laid out so that one value updates all its products at once.

use mcp_core::{
    linalg::{Basis, dot, normalise},
    stats,
};
use rayon::prelude::*;

use crate::CellType;

/// The genes and scores to correlate in one cell type.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// The cell type.
    pub cell_type: &'a CellType,
    /// Distinct columns of the matrix.
    pub genes: &'a [usize],
    /// The scores, each with one value per cell of the type.
    pub scores: &'a [Vec<f64>],
}

/// One cache line of a cell's targets. The last lane sums the squares of the gene's values.
pub(crate) const LANES: usize = 8;

/// Unit vectors over the cells: the scores' residuals, then a basis of the intercept and confounders.
pub(crate) struct Targets {
    /// The confounders that are not redundant.
    pub confounders: usize,
    constant: Vec<bool>,
    /// For each group of seven vectors, each cell's entries.
    pub lanes: Vec<Vec<[f64; LANES]>>,
}

impl Targets {
    pub fn new(request: &Query<'_>, ranked: bool) -> Result<Self, mcp_core::Error> {
        let cells = request.cell_type.rows().len();
        let mut basis = Basis::intercept(cells);
        request
            .cell_type
            .confounders()
            .filter(|_| ranked)
            .for_each(|confounder| _ = basis.push(stats::ranks(confounder)));
        let residual = |score: &Vec<f64>| {
            mcp_core::Error::check_length("a score", score.len(), cells)?;
            let mut vector = if ranked { stats::ranks(score) } else { score.clone() };
            normalise(&mut vector);
            basis.remove_from(&mut vector);
            Ok((normalise(&mut vector) < 1e-9, vector))
        };
        let (constant, mut vectors): (Vec<_>, Vec<_>) =
            request.scores.par_iter().map(residual).collect::<Result<_, mcp_core::Error>>()?;
        vectors.extend_from_slice(basis.vectors());
        let interleave = |group: &[Vec<f64>]| {
            (0..cells)
                .map(|cell| {
                    std::array::from_fn(|lane| group.get(lane).map_or(0.0, |vector| vector[cell]))
                })
                .collect()
        };
        let confounders = basis.vectors().len().saturating_sub(1);
        Ok(Self {
            confounders,
            constant,
            lanes: vectors.chunks(LANES - 1).map(interleave).collect(),
        })
    }

    /// Adds one cell's value of a gene to that gene's sums.
    #[inline(always)]
    pub fn add(sums: &mut [f64; LANES], lanes: &[f64; LANES], value: f64) {
        const LAST: [f64; LANES] = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];
        let (mut own, lanes) = (*sums, *lanes);
        for lane in 0..LANES {
            own[lane] += value * (lanes[lane] + value * LAST[lane]);
        }
        *sums = own;
    }

    /// Fills in a gene's correlation with each score, from its sums in each group of lanes. Those
    /// that do not exist are left as they are.
    pub fn correlations(&self, sums: impl Iterator<Item = [f64; LANES]>, out: &mut [f64]) {
        let (mut products, mut squares) = (Vec::with_capacity(self.lanes.len() * LANES), 0.0);
        for [own @ .., last] in sums {
            products.extend(own);
            squares = last;
        }
        let left = squares - dot(&products[out.len()..], &products[out.len()..]);
        for score in (0..out.len()).filter(|&score| left > 1e-11 * squares && !self.constant[score])
        {
            out[score] = (products[score] / left.sqrt()).clamp(-1.0, 1.0);
        }
    }
}

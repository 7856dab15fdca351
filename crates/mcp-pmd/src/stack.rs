//! Views laid side by side.

use std::ops::Range;

use mcp_stats::linalg::{
    Operand, cholesky, column, columns, dot, leading_directions, symmetric_eigen,
};
use nalgebra::DMatrix;

/// Doubles in a cache line, and in two SIMD registers.
pub(crate) const LANES: usize = 8;

/// Beyond this size, the direction that starts a fit is approximate.
const MOST_EXACT: usize = 200;

/// Views side by side in one units x features matrix.
#[derive(Clone, Debug)]
pub(crate) struct Stack {
    pub values: DMatrix<f64>,
    offsets: Vec<usize>,
}

impl Stack {
    pub fn new<'a>(views: impl Iterator<Item = &'a DMatrix<f64>> + Clone) -> Self {
        let mut values = Vec::with_capacity(views.clone().map(DMatrix::len).sum());
        let (mut offsets, mut rows) = (vec![0], 0);
        for view in views {
            values.extend_from_slice(view.as_slice());
            offsets.push(offsets[offsets.len() - 1] + view.ncols());
            rows = view.nrows();
        }
        Self { values: DMatrix::from_vec(rows, offsets[offsets.len() - 1], values), offsets }
    }

    pub fn views(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn features(&self, view: usize) -> Range<usize> {
        self.offsets[view]..self.offsets[view + 1]
    }

    /// The view that a feature belongs to.
    pub fn view_of(&self, feature: usize) -> usize {
        self.offsets.partition_point(|&offset| offset <= feature) - 1
    }

    /// One view's values, column after column.
    #[inline(always)]
    pub fn block(&self, view: usize) -> &[f64] {
        let (rows, features) = (self.values.nrows(), self.features(view));
        &self.values.as_slice()[features.start * rows..features.end * rows]
    }

    #[inline(always)]
    pub fn block_mut(&mut self, view: usize) -> &mut [f64] {
        let (rows, features) = (self.values.nrows(), self.features(view));
        &mut self.values.as_mut_slice()[features.start * rows..features.end * rows]
    }

    /// Some of the stack's features.
    pub fn select(&self, features: &[usize]) -> DMatrix<f64> {
        let columns: Vec<_> = features.iter().map(|&at| column(&self.values, at)).collect();
        DMatrix::from_vec(self.values.nrows(), features.len(), columns.concat())
    }

    /// A view's features, by falling variance, with each one's sum of squares.
    pub fn by_variance(&self, view: usize) -> Vec<(usize, f64)> {
        let squares = |at| dot(column(&self.values, at), column(&self.values, at));
        let mut features: Vec<_> = self.features(view).map(|at| (at, squares(at))).collect();
        features.sort_by(|a, b| b.1.total_cmp(&a.1));
        features
    }

    /// Each view's L1 bound.
    pub fn bounds(&self, fraction: f64) -> Vec<f64> {
        (0..self.views())
            .map(|view| (fraction * (self.features(view).len() as f64).sqrt()).max(1.1))
            .collect()
    }

    /// The same views with rows of zeros added, to fill whole SIMD registers.
    pub fn padded(&self) -> Self {
        let (rows, features) = self.values.shape();
        let mut values = DMatrix::zeros(rows.next_multiple_of(LANES), features);
        values
            .as_mut_slice()
            .chunks_exact_mut(rows.next_multiple_of(LANES))
            .zip(columns(&self.values))
            .for_each(|(padded, column)| padded[..rows].copy_from_slice(column));
        Self { values, offsets: self.offsets.clone() }
    }

    /// When units far outnumber features, a square matrix with the same cross-products.
    pub fn compressed(&self) -> Option<Self> {
        let is_tall = self.values.nrows() > 3 * self.values.ncols();
        is_tall.then(|| self.with_products(Operand::of(&self.values).tall_gram())).flatten()
    }

    /// Views of the same widths with these cross-products between them, unless those are not finite.
    pub fn with_products(&self, gram: DMatrix<f64>) -> Option<Self> {
        // A ridge touches no product between two views, so the objective is unchanged.
        let factor =
            [1e-12, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 100.0].into_iter().find_map(|share| {
                let (mut ridged, ridge) = (gram.clone(), share * gram.trace());
                (0..gram.nrows()).for_each(|i| ridged[(i, i)] += ridge);
                cholesky(ridged)
            })?;
        Some(Self { values: factor.transpose(), offsets: self.offsets.clone() })
    }

    /// The first left singular vector of some of the views.
    pub fn leading_direction(&self, views: &[usize]) -> Result<Vec<f64>, mcp_stats::Error> {
        let values: Vec<f64> = views.iter().flat_map(|&view| self.block(view)).copied().collect();
        let rows = self.values.nrows();
        if rows.min(values.len() / rows) > MOST_EXACT {
            let matrix = DMatrix::from_vec(rows, values.len() / rows, values);
            return Ok(leading_directions(&matrix, 1)?.1.data.into());
        }
        let matrix = Operand::from_columns(&values, rows, values.len() / rows);
        if rows * rows <= values.len() {
            return Ok(column(&symmetric_eigen(&matrix.t().gram())?.1, 0).to_vec());
        }
        let right = symmetric_eigen(&matrix.gram())?.1;
        Ok(matrix.times(Operand::from_columns(column(&right, 0), right.nrows(), 1)).data.into())
    }
}

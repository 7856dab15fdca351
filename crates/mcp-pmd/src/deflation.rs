//! Views with their covariates and earlier variates regressed out.

use mcp_core::{
    Error, NullModel, Seed, Units, View,
    linalg::{Basis, add_scaled, columns, dot, normalise, vectorised},
};
use nalgebra::{DMatrix, DVector};

use crate::solver::{Solver, Stack};

/// A view is used up when regression leaves less than this share of its norm.
const USED_UP: f64 = 1e-7;

/// What is left of the views to search. Each has Frobenius norm one, or is zero if used up.
pub(crate) struct Residuals<'a> {
    units: &'a Units,
    pub stack: Stack,
    /// The blocks of `stack`, for the null model.
    views: Vec<View>,
    /// For each view: the weighted intercept, covariates and earlier variates.
    bases: Vec<Basis>,
    /// For each view and earlier component: its weights on the original features, and the
    /// regression of the features on its variate.
    earlier: Vec<Vec<(Vec<f64>, Vec<f64>)>>,
}

impl<'a> Residuals<'a> {
    pub fn new(views: &[View], units: &'a Units) -> Result<Self, Error> {
        let mut stack = Stack::new(views.iter().map(View::values));
        let mut bases = Vec::new();
        for (index, view) in views.iter().enumerate() {
            let roots: Vec<f64> = view.weights().iter().map(|weight| weight.sqrt()).collect();
            let weigh = |values: &mut [f64]| {
                values.iter_mut().zip(roots.iter().cycle()).for_each(|(value, root)| *value *= root)
            };
            weigh(stack.block_mut(index));
            let mut basis = Basis::default();
            basis.push(roots.clone());
            for mut covariate in columns(units.covariates()).map(<[f64]>::to_vec) {
                weigh(&mut covariate);
                basis.push(covariate);
            }
            bases.push(basis);
        }
        let mut residuals = Self {
            units,
            stack,
            views: views.to_vec(),
            bases,
            earlier: vec![Vec::new(); views.len()],
        };
        residuals.settle()?;
        Ok(residuals)
    }

    fn settle(&mut self) -> Result<(), Error> {
        adjust(&mut self.stack, &self.bases);
        for (index, view) in self.views.iter_mut().enumerate() {
            let values = DMatrix::from_column_slice(
                self.units.len(),
                view.values().ncols(),
                self.stack.block(index),
            );
            *view = View::weighted(values, view.weights().to_vec())?;
        }
        Ok(())
    }

    /// The views that are not used up.
    pub fn live(&self) -> Vec<usize> {
        (0..self.stack.views())
            .filter(|&view| self.stack.block(view).iter().any(|&value| value != 0.0))
            .collect()
    }

    /// Surrogate views, regressed again on the real covariates and earlier variates.
    pub fn surrogate(&self, null: &dyn NullModel, seed: Seed) -> Result<Stack, Error> {
        let surrogates = null.surrogates(self.units, &self.views, &mut seed.rng())?;
        Error::check_length("the null model's list of views", surrogates.len(), self.views.len())?;
        for (surrogate, view) in surrogates.iter().zip(&self.views) {
            Error::check_length(
                "each column of a surrogate view",
                surrogate.values().nrows(),
                self.units.len(),
            )?;
            Error::check_length(
                "each row of a surrogate view",
                surrogate.values().ncols(),
                view.values().ncols(),
            )?;
        }
        let mut stack = Stack::new(surrogates.iter().map(View::values));
        adjust(&mut stack, &self.bases);
        Ok(stack)
    }

    /// Weights on the original features that give the same variate as `weights` on the residual
    /// ones, as in partial least squares.
    fn undeflated(&self, view: usize, weights: &[f64]) -> Vec<f64> {
        let mut original = weights.to_vec();
        for (earlier, loadings) in &self.earlier[view] {
            add_scaled(&mut original, -dot(loadings, weights), earlier);
        }
        original
    }

    /// Each view's weights on its original features, of length one.
    pub fn original_weights(&self, solver: &Solver<'_>) -> Vec<DVector<f64>> {
        (0..self.stack.views())
            .map(|view| {
                let mut weights = self.undeflated(view, &solver.weights[self.stack.features(view)]);
                normalise(&mut weights);
                DVector::from_vec(weights)
            })
            .collect()
    }

    /// Regresses each of `views` on its own variate under the stacked `weights`.
    pub fn deflate(
        &mut self,
        views: &[usize],
        weights: &[f64],
        variates: &DMatrix<f64>,
    ) -> Result<(), Error> {
        for &view in views {
            let variate = mcp_core::linalg::column(variates, view);
            if self.bases[view].push(variate.to_vec()) {
                let squares = dot(variate, variate);
                let loadings = columns(self.views[view].values())
                    .map(|feature| dot(feature, variate) / squares)
                    .collect();
                let original = self.undeflated(view, &weights[self.stack.features(view)]);
                self.earlier[view].push((original, loadings));
            }
        }
        self.settle()
    }
}

fn adjust(stack: &mut Stack, bases: &[Basis]) {
    let rows = stack.values.nrows().max(1);
    vectorised(
        #[inline(always)]
        || {
            for (view, basis) in bases.iter().enumerate() {
                let block = stack.block_mut(view);
                let before = dot(block, block).sqrt();
                for feature in block.chunks_exact_mut(rows) {
                    basis.remove_from(feature);
                }
                if normalise(block) <= USED_UP * before {
                    block.fill(0.0);
                }
            }
        },
    );
}

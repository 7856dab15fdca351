//! The ways to find one component's weights.

use std::fmt::Debug;

use mcp_stats::{
    Error,
    linalg::{add_scaled, normalise},
};
use nalgebra::{DMatrix, DVector};

use crate::{
    Origin, Search,
    deflation::Residuals,
    single::Singles,
    solver::{Solution, Solver},
    stack::Stack,
};

/// Finds one component, in place of sparse multi-CCA.
///
/// [`Search`] does the rest as usual: it adjusts and deflates the views, tests the summed
/// covariances of the variates by calling this on each surrogate, and chooses the members.
pub trait Decomposition: Debug + Send + Sync {
    /// One vector of weights per view; its length does not matter.
    ///
    /// The views are weighted, centred and adjusted. Under a null model that draws
    /// [cross-products](mcp_stats::Surrogates::Products), only those are meaningful.
    fn weights(&self, views: &[DMatrix<f64>]) -> Result<Vec<DVector<f64>>, Error>;
}

/// The fit of a user's decomposition to some of a stack's views.
pub(crate) fn custom(
    decomposition: &dyn Decomposition,
    stack: &Stack,
    views: &[usize],
) -> Result<Solution, Error> {
    let matrix = |&view: &usize| stack.select(&Vec::from_iter(stack.features(view)));
    let found = decomposition.weights(&views.iter().map(matrix).collect::<Vec<_>>())?;
    Error::check_length("the decomposition's list of weights", found.len(), views.len())?;
    let mut stacked = vec![0.0; stack.values.ncols()];
    for (&view, weights) in views.iter().zip(found) {
        let own = &mut stacked[stack.features(view)];
        Error::check_length("a view's vector of weights", weights.len(), own.len())?;
        own.copy_from_slice(weights.as_slice());
        Error::check_finite(
            "a view's vector of weights",
            &DMatrix::from_column_slice(own.len(), 1, own),
        )?;
        normalise(own);
    }
    Ok(Solver::new(stack).evaluate(views, &stacked))
}

/// Fits a component to chosen views, the way that its test found it.
pub(crate) struct Fitter<'a> {
    pub search: &'a Search<'a>,
    pub residuals: &'a Residuals<'a>,
    pub origin: Origin,
    pub sparsity: f64,
}

/// Where sparse multi-CCA starts.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    Fresh,
    From(&'a Solution),
    BetterOfFreshAnd(&'a Solution),
}

impl Fitter<'_> {
    /// The solution over the units. The other views get zero weights.
    pub fn fit(&self, views: &[usize], start: Start<'_>) -> Result<Solution, Error> {
        if let Some(decomposition) = self.search.decomposition {
            return custom(decomposition, &self.residuals.stack, views);
        }
        if self.origin == Origin::SingleFeatures {
            return Ok(self.residuals.solution(views, &self.single_features(views)));
        }
        let stack = self.residuals.compact();
        let solve = |direction: &[f64]| {
            Solver::solve(stack, views, direction, &stack.bounds(self.sparsity))
        };
        let fresh = || Ok::<_, Error>(solve(&stack.leading_direction(views)?));
        let warm = |from: &Solution| {
            solve(
                Vec::from((&stack.values * DVector::from_column_slice(&from.weights)).data)
                    .as_slice(),
            )
        };
        let best = match start {
            Start::Fresh => fresh()?,
            Start::From(from) => warm(from),
            Start::BetterOfFreshAnd(from) => {
                let (fresh, warm) = (fresh()?, warm(from));
                if warm.objective > fresh.objective * (1.0 + 1e-9) { warm } else { fresh }
            }
        };
        Ok(Solution {
            termination: best.termination,
            ..self.residuals.solution(views, &best.weights)
        })
    }

    /// The best pair of features, and the feature of each other view that follows them best.
    fn single_features(&self, views: &[usize]) -> Vec<f64> {
        let tested: Vec<_> =
            views.iter().map(|&view| self.residuals.tested_features(view)).collect();
        let matrices: Vec<_> =
            tested.iter().map(|features| self.residuals.stack.select(features)).collect();
        let singles = Singles::new(&Stack::new(matrices.iter()));
        let [first, second] = singles.best_pair();
        let mut direction = singles.values(first).to_vec();
        add_scaled(&mut direction, second.correlation.signum(), singles.values(second));
        let mut weights = vec![0.0; self.residuals.stack.values.ncols()];
        for (view, features) in tested.iter().enumerate() {
            let pick = singles.best_for(view, &direction);
            weights[features[pick.feature]] = pick.correlation.signum();
        }
        weights
    }
}

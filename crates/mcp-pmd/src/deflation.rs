//! Views with their covariates and earlier variates regressed out.

use mcp_stats::{
    Error, Units, View,
    linalg::{Basis, add_scaled, column, columns, dot, normalise, vectorised},
};
use nalgebra::DVector;
use rayon::prelude::*;

use crate::{
    solver::{Solution, Solver},
    stack::Stack,
};

/// A view is used up when regression leaves less than this share of its norm.
const USED_UP: f64 = 1e-7;

/// Two views need this many units in common, or an eighth of all. With fewer, surrogates hardly differ
/// from each other, and rounding error would stand out from them.
const FEWEST_SHARED: usize = 20;

/// Tests use the features that make up this share of a view's variance, within these numbers. The
/// objective is a covariance, to which the rest add little but cost.
const TESTED_SHARE: f64 = 0.9;
const FEWEST_TESTED: usize = 12;
const MOST_TESTED_IN_ALL: usize = 1200;
/// With more views than this in strata, as a tissue's types are, they share fewer. Each surrogate there
/// goes over every pair of features in every region.
const MANY_VIEWS: usize = 8;
const MOST_TESTED_OF_MANY: usize = 240;
const FEWEST_TESTED_OF_MANY: usize = 8;

/// What is left of the views to search. Each has Frobenius norm one, or is zero if used up.
pub(crate) struct Residuals<'a> {
    pub units: &'a Units,
    pub views: &'a [View],
    pub stack: Stack,
    compressed: Option<Stack>,
    pub adjustments: Vec<Adjustment>,
    /// For each view and earlier component: its weights on the original features, and the
    /// regression of the features on its variate.
    earlier: Vec<Vec<(Vec<f64>, Vec<f64>)>>,
}

/// What is regressed out of one view.
pub(crate) struct Adjustment {
    /// Each unit's stratum, and its entry in that stratum's weighted intercept of length one.
    strata: Vec<(usize, f64)>,
    stratum_count: usize,
    /// The weighted intercept if there are no strata, the covariates and the earlier variates.
    basis: Basis,
}

impl Adjustment {
    fn new(units: &Units, roots: &[f64]) -> Self {
        let mut adjustment = Self { strata: Vec::new(), stratum_count: 0, basis: Basis::default() };
        let Some(strata) = units.strata() else {
            adjustment.basis = Basis::spanning(roots, columns(units.covariates()));
            return adjustment;
        };
        let mut totals = vec![0.0; strata.levels().len()];
        let of_units = || strata.codes().flatten().zip(roots);
        of_units().for_each(|(stratum, root)| totals[stratum] += root * root);
        adjustment.stratum_count = totals.len();
        adjustment.strata = of_units()
            .map(|(stratum, root)| (stratum, root / totals[stratum].sqrt().max(1e-300)))
            .collect();
        for covariate in columns(units.covariates()) {
            let mut weighted: Vec<f64> = covariate.iter().zip(roots).map(|(a, b)| a * b).collect();
            normalise(&mut weighted);
            adjustment.centre_strata(&mut weighted);
            if dot(&weighted, &weighted) > 1e-18 {
                adjustment.basis.push(weighted);
            }
        }
        adjustment
    }

    #[inline(always)]
    fn centre_strata(&self, values: &mut [f64]) {
        if self.strata.is_empty() {
            return;
        }
        let mut sums = vec![0.0; self.stratum_count];
        self.strata
            .iter()
            .zip(&*values)
            .for_each(|(&(stratum, entry), value)| sums[stratum] += entry * value);
        self.strata
            .iter()
            .zip(values)
            .for_each(|(&(stratum, entry), value)| *value -= entry * sums[stratum]);
    }

    /// Takes the residuals of a view's values, and scales them to the norm `length`.
    pub fn apply(&self, block: &mut [f64], rows: usize, length: f64) {
        vectorised(
            #[inline(always)]
            || {
                let before = dot(block, block).sqrt();
                for feature in block.chunks_exact_mut(rows.max(1)) {
                    self.centre_strata(feature);
                }
                self.basis.remove_from_each(block, rows);
                let after = dot(block, block).sqrt();
                let factor = if after <= USED_UP * before { 0.0 } else { length / after };
                block.iter_mut().for_each(|value| *value *= factor);
            },
        );
    }
}

impl<'a> Residuals<'a> {
    pub fn new(views: &'a [View], units: &'a Units) -> Self {
        let mut stack = Stack::new(views.iter().map(View::values));
        let adjustment = |(index, view): (usize, &View)| {
            let roots: Vec<f64> = view.weights().iter().map(|weight| weight.sqrt()).collect();
            for feature in stack.block_mut(index).chunks_exact_mut(roots.len().max(1)) {
                feature.iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
            }
            Adjustment::new(units, &roots)
        };
        let adjustments = views.iter().enumerate().map(adjustment).collect();
        let earlier = vec![Vec::new(); views.len()];
        let mut residuals = Self { units, views, stack, compressed: None, adjustments, earlier };
        residuals.settle();
        residuals
    }

    fn settle(&mut self) {
        let (rows, mut rest) = (self.units.len(), self.stack.values.as_mut_slice());
        let blocks: Vec<_> = self
            .views
            .iter()
            .filter_map(|view| rest.split_off_mut(..view.values().len()))
            .collect();
        blocks
            .into_par_iter()
            .zip(&self.adjustments)
            .with_min_len(if rows < 1000 { usize::MAX } else { 1 })
            .for_each(|(block, adjustment)| adjustment.apply(block, rows, 1.0));
        self.compressed = self.stack.compressed();
    }

    /// The cheapest stack with the views' cross-products.
    pub fn compact(&self) -> &Stack {
        self.compressed.as_ref().unwrap_or(&self.stack)
    }

    /// Whether two views share enough units to be compared on their own.
    pub fn meet(&self, [first, second]: [usize; 2]) -> bool {
        let shared = self.views[first]
            .present()
            .filter(|&unit| self.views[second].weights()[unit] > 0.0)
            .count();
        shared >= FEWEST_SHARED.min(self.units.len() / 8).max(3)
    }

    /// The mean correlation of a solution's variates, over the pairs of some views that [meet](Self::meet).
    pub fn correlation(&self, solution: &Solution, views: &[usize]) -> f64 {
        let pairs = crate::pairs(views).filter(|&pair| self.meet(pair));
        let all: Vec<f64> =
            pairs.map(|pair| crate::component::correlation(&solution.variates, pair)).collect();
        all.iter().sum::<f64>() / all.len().max(1) as f64
    }

    /// The views that are not used up.
    pub fn live(&self) -> Vec<usize> {
        (0..self.stack.views())
            .filter(|&view| self.stack.block(view).iter().any(|&value| value != 0.0))
            .collect()
    }

    /// The stack's features that stand for a view in tests, by falling variance.
    pub fn tested_features(&self, view: usize) -> Vec<usize> {
        let are_many = self.units.strata().is_some() && self.views.len() > MANY_VIEWS;
        let most = if are_many {
            (MOST_TESTED_OF_MANY / self.views.len()).max(FEWEST_TESTED_OF_MANY)
        } else {
            (MOST_TESTED_IN_ALL / self.views.len()).max(FEWEST_TESTED)
        };
        let mut covered = 0.0;
        let is_needed = |&(rank, (_, squares)): &(usize, (usize, f64))| {
            covered += squares;
            rank < most && (rank < FEWEST_TESTED || covered - squares < TESTED_SHARE)
        };
        let ranked = self.stack.by_variance(view).into_iter().enumerate();
        ranked.take_while(is_needed).map(|(_, (feature, _))| feature).collect()
    }

    /// Some of the stack's features, as a view with the weights of the one they belong to.
    pub fn view(&self, view: usize, features: &[usize]) -> Result<View, Error> {
        View::weighted(self.stack.select(features), self.views[view].weights().to_vec())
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
    pub fn original_weights(&self, stacked: &[f64]) -> Vec<DVector<f64>> {
        (0..self.stack.views())
            .map(|view| {
                let mut weights = self.undeflated(view, &stacked[self.stack.features(view)]);
                normalise(&mut weights);
                DVector::from_vec(weights)
            })
            .collect()
    }

    /// The variates of stacked weights over the units.
    pub fn solution(&self, views: &[usize], weights: &[f64]) -> Solution {
        Solver::new(&self.stack).evaluate(views, weights)
    }

    /// Regresses each view on its own list of vectors over the units. Weights cannot be taken back past this.
    pub fn regress_out(&mut self, vectors: Vec<Vec<Vec<f64>>>) {
        for (adjustment, vectors) in self.adjustments.iter_mut().zip(vectors) {
            for mut vector in vectors {
                adjustment.centre_strata(&mut vector);
                adjustment.basis.push(vector);
            }
        }
        self.settle();
    }

    /// Regresses each of `views` on its own variate.
    pub fn deflate(&mut self, views: &[usize], solution: &Solution) {
        for &view in views {
            let variate = column(&solution.variates, view);
            if self.adjustments[view].basis.push(variate.to_vec()) {
                let (squares, features) = (dot(variate, variate), self.stack.features(view));
                let loadings = features
                    .clone()
                    .map(|feature| dot(column(&self.stack.values, feature), variate) / squares)
                    .collect();
                let original = self.undeflated(view, &solution.weights[features]);
                self.earlier[view].push((original, loadings));
            }
        }
        self.settle();
    }
}

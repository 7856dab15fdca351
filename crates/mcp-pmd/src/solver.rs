//! Block coordinate ascent on views laid side by side.

use mcp_stats::linalg::{add_scaled, column, dot, normalise, vectorised};
use nalgebra::DMatrix;

use crate::{
    Termination,
    stack::{LANES, Stack},
    threshold::constrain,
};

/// How hard to search.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    sweeps: usize,
    /// The relative gain of a sweep at which to stop.
    tolerance: f64,
}

impl Effort {
    /// For the weights that are returned.
    pub const FULL: Self = Self { sweeps: 2000, tolerance: 1e-12 };
    /// For test statistics. A permutation test is exact for any statistic that is computed alike on
    /// data and surrogates, so these need not converge fully.
    pub const QUICK: Self = Self { sweeps: 20, tolerance: 3e-3 };
    /// For the test statistics of pairs, which are many and converge fast when they hold a signal.
    pub const PAIR: Self = Self { sweeps: 4, tolerance: 1e-2 };
}

/// The weights and variates of a fit in progress.
#[derive(Clone, Debug)]
pub(crate) struct Solver<'a> {
    stack: &'a Stack,
    pub weights: Vec<f64>,
    /// Units x views.
    pub variates: DMatrix<f64>,
    /// The sum of the variates of the views being fitted.
    total: Vec<f64>,
    sorted: Vec<u64>,
}

impl<'a> Solver<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        let (rows, features) = stack.values.shape();
        Self {
            stack,
            weights: vec![0.0; features],
            variates: DMatrix::zeros(rows, stack.views()),
            total: vec![0.0; rows],
            sorted: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn variate(&self, view: usize) -> &[f64] {
        column(&self.variates, view)
    }

    /// Sets a view's weights to its features' products with `total`.
    #[inline(always)]
    fn project(&mut self, view: usize) {
        let (weights, total) = (&mut self.weights[self.stack.features(view)], &self.total[..]);
        for (weight, feature) in
            weights.iter_mut().zip(self.stack.block(view).chunks_exact(total.len()))
        {
            *weight = dot(feature, total);
        }
    }

    /// Recomputes a view's variate from its weights.
    #[inline(always)]
    pub fn refresh(&mut self, view: usize) {
        let (rows, features) = (self.total.len(), self.stack.features(view));
        let (weights, block) = (&self.weights[features], self.stack.block(view));
        let (chunks, rest) =
            self.variates.as_mut_slice()[view * rows..][..rows].as_chunks_mut::<LANES>();
        // Each run of units sums over the features in registers.
        for (chunk, sums) in chunks.iter_mut().enumerate() {
            let mut lanes = [0.0; LANES];
            for (&weight, feature) in weights.iter().zip(block.chunks_exact(rows)) {
                let values = &feature.as_chunks::<LANES>().0[chunk];
                lanes = std::array::from_fn(|lane| lanes[lane] + weight * values[lane]);
            }
            *sums = lanes;
        }
        for (sum, unit) in rest.iter_mut().zip(rows - rows % LANES..) {
            *sum = weights
                .iter()
                .zip(block.chunks_exact(rows))
                .map(|(weight, feature)| weight * feature[unit])
                .sum();
        }
    }

    #[inline(always)]
    fn sum_variates(&mut self, views: &[usize]) {
        self.total.fill(0.0);
        for &view in views {
            add_scaled(&mut self.total, 1.0, column(&self.variates, view));
        }
    }

    /// Gives each view the weights that best follow `direction`, a vector over the units.
    pub fn follow(&mut self, views: &[usize], direction: &[f64], bounds: &[f64]) {
        self.total.copy_from_slice(direction);
        vectorised(
            #[inline(always)]
            || {
                for &view in views {
                    self.project(view);
                    constrain(
                        &mut self.weights[self.stack.features(view)],
                        bounds[view],
                        &mut self.sorted,
                    );
                    self.refresh(view);
                }
            },
        );
    }

    /// A cheap stand-in for [`Stack::leading_direction`]: power iteration from the unit whose row
    /// is longest, given each row's squared length.
    pub fn rough_direction(
        &mut self,
        views: &[usize],
        row_squares: &[f64],
        steps: usize,
    ) -> Vec<f64> {
        vectorised(
            #[inline(always)]
            || {
                let longest = row_squares.iter().copied().fold(0.0, f64::max);
                let start = row_squares.iter().position(|&squares| squares == longest);
                self.total
                    .iter_mut()
                    .enumerate()
                    .for_each(|(unit, value)| *value = f64::from(Some(unit) == start));
                for _ in 0..steps {
                    for &view in views {
                        self.project(view);
                        self.refresh(view);
                    }
                    self.sum_variates(views);
                    normalise(&mut self.total);
                }
                self.total.clone()
            },
        )
    }

    /// The sum of the products of all pairs of variates.
    #[inline(always)]
    pub fn objective(&mut self, views: &[usize]) -> f64 {
        self.sum_variates(views);
        let mut twice = dot(&self.total, &self.total);
        for &view in views {
            twice -= dot(self.variate(view), self.variate(view));
        }
        twice / 2.0
    }

    /// Updates each view once; [`objective`](Self::objective) must have been called just before.
    /// `deflate(view, weights)` may alter the view's unconstrained weights.
    #[inline(always)]
    pub fn sweep(&mut self, views: &[usize], bounds: &[f64], deflate: impl Fn(usize, &mut [f64])) {
        for &view in views {
            add_scaled(&mut self.total, -1.0, column(&self.variates, view));
            self.project(view);
            deflate(view, &mut self.weights);
            constrain(&mut self.weights[self.stack.features(view)], bounds[view], &mut self.sorted);
            self.refresh(view);
            add_scaled(&mut self.total, 1.0, column(&self.variates, view));
        }
    }

    /// Sweeps from the present weights until the objective settles, and returns it.
    pub fn ascend(
        &mut self,
        views: &[usize],
        bounds: &[f64],
        effort: Effort,
    ) -> (f64, Termination) {
        vectorised(
            #[inline(always)]
            || {
                let mut objective = self.objective(views);
                for _ in 0..effort.sweeps {
                    self.sweep(views, bounds, |_, _| {});
                    let previous = std::mem::replace(&mut objective, self.objective(views));
                    if objective - previous <= effort.tolerance * objective.abs() {
                        return (objective, Termination::Converged);
                    }
                }
                (objective, Termination::SweepLimit)
            },
        )
    }

    /// For each pair in turn, [`follow`](Self::follow) with its second view and then [`ascend`](Self::ascend). It works
    /// on the stack's cross-products, so a sweep does not grow with the number of views. The variates go stale.
    pub fn ascend_pairs(
        &mut self,
        products: &DMatrix<f64>,
        pairs: &[[usize; 2]],
        direction: &[f64],
        bounds: &[f64],
    ) -> Vec<f64> {
        if pairs.is_empty() {
            return Vec::new();
        }
        let stack = self.stack;
        let mut weights = self.weights.clone();
        self.follow(&Vec::from_iter(0..stack.views()), direction, bounds);
        let mut pull = Vec::new();
        // The products of one view's features with the other's variate.
        let product = |weights: &[f64], own: usize, other: usize, pull: &mut Vec<f64>| {
            let own = stack.features(own);
            pull.clear();
            pull.resize(own.len(), 0.0);
            for feature in stack.features(other).filter(|&feature| weights[feature] != 0.0) {
                add_scaled(pull, weights[feature], &column(products, feature)[own.clone()]);
            }
        };
        let mut objectives = Vec::new();
        for &[first, second] in pairs {
            weights[stack.features(second)].copy_from_slice(&self.weights[stack.features(second)]);
            product(&weights, first, second, &mut pull);
            let mut objective = dot(&pull, &weights[stack.features(first)]);
            for sweep in 0..Effort::PAIR.sweeps {
                for (own, other) in [(first, second), (second, first)] {
                    if sweep > 0 || own == second {
                        product(&weights, own, other, &mut pull);
                    }
                    weights[stack.features(own)].copy_from_slice(&pull);
                    constrain(&mut weights[stack.features(own)], bounds[own], &mut self.sorted);
                }
                let previous =
                    std::mem::replace(&mut objective, dot(&pull, &weights[stack.features(second)]));
                if objective - previous <= Effort::PAIR.tolerance * objective.abs() {
                    break;
                }
            }
            objectives.push(objective);
        }
        objectives
    }

    /// The full fit of some views from `direction`. The other views get zero weights.
    pub fn solve(stack: &'a Stack, views: &[usize], direction: &[f64], bounds: &[f64]) -> Solution {
        let mut solver = Self::new(stack);
        solver.follow(views, direction, bounds);
        let (objective, termination) = solver.ascend(views, bounds, Effort::FULL);
        solver.finish(objective, termination)
    }

    /// What given stacked weights make of some views.
    pub fn evaluate(mut self, views: &[usize], weights: &[f64]) -> Solution {
        self.weights.copy_from_slice(weights);
        let rows = self.total.len().max(1);
        for &view in views {
            let variate = &mut self.variates.as_mut_slice()[view * rows..][..rows];
            let features = weights[self.stack.features(view)]
                .iter()
                .zip(self.stack.block(view).chunks_exact(rows));
            features
                .filter(|&(&weight, _)| weight != 0.0)
                .for_each(|(&weight, feature)| add_scaled(variate, weight, feature));
        }
        let objective = self.objective(views);
        self.finish(objective, Termination::Converged)
    }

    fn finish(self, objective: f64, termination: Termination) -> Solution {
        Solution {
            weights: self.weights,
            variates: self.variates,
            consensus: self.total,
            objective,
            termination,
        }
    }
}

/// A finished fit.
#[derive(Clone, Debug)]
pub(crate) struct Solution {
    /// The stacked weights.
    pub weights: Vec<f64>,
    pub variates: DMatrix<f64>,
    /// The sum of the variates.
    pub consensus: Vec<f64>,
    pub objective: f64,
    pub termination: Termination,
}

impl Solution {
    /// Fixes the arbitrary sign by the data alone: the consensus is skewed to the right or, if it
    /// is symmetric, starts positive.
    pub fn orient(&mut self) {
        let consensus = &self.consensus;
        let skew: f64 = consensus.iter().map(|value| value.powi(3)).sum();
        let scale = dot(consensus, consensus).sqrt();
        let first =
            consensus.iter().copied().find(|value| value.abs() > 1e-6 * scale).unwrap_or(0.0);
        if (if skew.abs() > 1e-9 * scale.powi(3) { skew } else { first }) < 0.0 {
            let Self { weights, variates, consensus, .. } = self;
            weights.iter_mut().chain(variates).chain(consensus).for_each(|value| *value = -*value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_on_cross_products_equal_pairs_on_units() {
        let views: Vec<_> = (0..4)
            .map(|view| {
                DMatrix::from_fn(20, 3 + view, |row, column| {
                    ((7 * row * row + 3 * column * row + view) as f64).sin()
                })
            })
            .collect();
        let stack = Stack::new(views.iter());
        let (bounds, direction) =
            (vec![1.3; 4], Vec::from_iter((0..20).map(|row| f64::from(row).cos())));
        let pairs = Vec::from_iter(crate::pairs(&[0, 1, 2, 3]));
        let mut plain = Solver::new(&stack);
        let found = plain.clone().ascend_pairs(
            &stack.values.tr_mul(&stack.values),
            &pairs,
            &direction,
            &bounds,
        );
        for (pair, found) in pairs.iter().zip(found) {
            plain.follow(&pair[1..], &direction, &bounds);
            assert!((plain.ascend(pair, &bounds, Effort::PAIR).0 - found).abs() < 1e-9);
        }
    }
}

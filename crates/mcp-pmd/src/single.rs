//! The search for two single features that correlate, whatever their variance.
//!
//! The main objective is a covariance, so a small signal that two views share, such as a rare
//! state, is lost beside large ones that they do not. This search is exhaustive instead.

use mcp_stats::linalg::{Operand, column, dot, normalise, vectorised};
use nalgebra::DMatrix;

use crate::stack::Stack;

/// The features of a view that are searched. Further ones are mostly noise, and cost power.
const MOST_FEATURES: usize = 12;
/// A unit's scale is shrunk towards the average as if by this many average features.
const SHRINKAGE: f64 = 3.0;

/// The leading features of each view, each of length one.
pub(crate) struct Singles(Vec<DMatrix<f64>>);

/// A feature, with its view.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pick {
    pub view: usize,
    pub feature: usize,
    /// With the other feature of its pair, or with a direction.
    pub correlation: f64,
}

impl Singles {
    /// `stack` has each view's features by falling variance.
    ///
    /// Each unit is also scaled by the size of its standardised features. Small features are mostly
    /// sampling noise, and a unit that is noisy in every view at once would make them correlate.
    pub fn new(stack: &Stack) -> Self {
        let rows = stack.values.nrows();
        let of_view = |view: usize| {
            let count = stack.features(view).len().min(MOST_FEATURES);
            let mut values = stack.block(view)[..rows * count].to_vec();
            let mut scales = vec![SHRINKAGE / rows as f64; rows];
            vectorised(
                #[inline(always)]
                || {
                    for feature in values.chunks_exact_mut(rows) {
                        // What deflation left of a feature may be rounding error.
                        let kept = f64::from(normalise(feature) > 1e-7);
                        for (scale, value) in scales.iter_mut().zip(feature) {
                            *value *= kept;
                            *scale += *value * *value;
                        }
                    }
                    scales.iter_mut().for_each(|scale| *scale = scale.sqrt().recip());
                    for feature in values.chunks_exact_mut(rows) {
                        feature.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
                        normalise(feature);
                    }
                },
            );
            DMatrix::from_vec(rows, count, values)
        };
        Self((0..stack.views()).map(of_view).collect())
    }

    /// The two features, of different views, that correlate best.
    pub fn best_pair(&self) -> [Pick; 2] {
        let mut best = [Pick::default(), Pick { view: 1, ..Pick::default() }];
        for views in crate::pairs(&Vec::from_iter(0..self.0.len())) {
            let products = Operand::of(&self.0[views[0]]).t().times(Operand::of(&self.0[views[1]]));
            for (at, &correlation) in products.as_slice().iter().enumerate() {
                if correlation.abs() > best[0].correlation.abs() {
                    let features = [at % products.nrows(), at / products.nrows()];
                    best = [0, 1].map(|side| Pick {
                        view: views[side],
                        feature: features[side],
                        correlation,
                    });
                }
            }
        }
        best
    }

    /// A feature's values.
    pub fn values(&self, pick: Pick) -> &[f64] {
        column(&self.0[pick.view], pick.feature)
    }

    /// The feature of a view that best follows `direction`.
    pub fn best_for(&self, view: usize, direction: &[f64]) -> Pick {
        let pick = |feature| Pick {
            view,
            feature,
            correlation: dot(column(&self.0[view], feature), direction),
        };
        let picks = (0..self.0[view].ncols()).map(pick);
        picks.max_by(|a, b| a.correlation.abs().total_cmp(&b.correlation.abs())).unwrap_or_default()
    }
}

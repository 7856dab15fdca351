//! Sets of features, at most one from each view, that all correlate with each other.
//!
//! A set's strength is the sum of Fisher's z over its pairs. The strongest pairs are grown greedily, one
//! view at a time, which costs little more than the correlations themselves.

use mcp_stats::linalg::{Operand, normalise};
use nalgebra::DMatrix;

use crate::stack::Stack;

/// The pairs that sets are grown from.
const SEEDS: usize = 12;

/// A feature of a stack, with its view and the sign that makes it agree with the rest of its set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pick {
    pub view: usize,
    pub feature: usize,
    pub sign: f64,
}

/// A set whose first two features are the pair that it grew from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clique {
    pub picks: Vec<Pick>,
    pub strength: f64,
}

/// The correlations between the features of different views.
pub(crate) struct Agreement<'a> {
    stack: &'a Stack,
    features: DMatrix<f64>,
    /// Fisher's z; zero within a view.
    z: DMatrix<f64>,
}

/// A stack's features with length one, or zero if only rounding error is left of them.
pub(crate) fn unit_features(stack: &Stack) -> DMatrix<f64> {
    let mut values = stack.values.clone();
    for feature in values.as_mut_slice().chunks_exact_mut(stack.values.nrows().max(1)) {
        if normalise(feature) <= 1e-5 {
            feature.fill(0.0);
        }
    }
    values
}

impl<'a> Agreement<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        let features = unit_features(stack);
        let mut z = Operand::of(&features).gram();
        for view in 0..stack.views() {
            let own = stack.features(view);
            for first in own.clone() {
                z.column_mut(first).as_mut_slice()[own.clone()].fill(0.0);
                for second in own.end..z.nrows() {
                    let r = z[(second, first)].clamp(-0.999, 0.999);
                    let value = 0.5 * ((1.0 + r) / (1.0 - r)).ln();
                    (z[(second, first)], z[(first, second)]) = (value, value);
                }
            }
        }
        Self { stack, features, z }
    }

    /// The strongest set of each size among some views, from two features up.
    pub fn cliques(&self, views: &[usize]) -> Vec<Clique> {
        let mut best = vec![Clique { picks: Vec::new(), strength: f64::MIN }; views.len() - 1];
        for [first, second] in self.strongest_pairs(views) {
            let mut clique = Clique::default();
            // Each feature's summed z with the set so far.
            let mut pull = vec![0.0; self.z.nrows()];
            let mut next = Some(first);
            while let Some(pick) = next {
                clique.strength += pick.sign * pull[pick.feature];
                clique.picks.push(pick);
                mcp_stats::linalg::add_scaled(
                    &mut pull,
                    pick.sign,
                    self.z.column(pick.feature).as_slice(),
                );
                let size = clique.picks.len();
                if size >= 2 && clique.strength > best[size - 2].strength {
                    best[size - 2] = clique.clone();
                }
                let open = views
                    .iter()
                    .copied()
                    .filter(|&view| clique.picks.iter().all(|pick| pick.view != view));
                next = if size == 1 { Some(second) } else { strongest(self.stack, open, &pull) };
            }
        }
        best
    }

    fn strongest_pairs(&self, views: &[usize]) -> Vec<[Pick; 2]> {
        let mut best: Vec<(f64, [Pick; 2])> = Vec::with_capacity(SEEDS + 1);
        for [first, second] in crate::pairs(views) {
            for a in self.stack.features(first) {
                for b in self.stack.features(second) {
                    let z = self.z[(b, a)];
                    if best.len() < SEEDS || z.abs() > best[SEEDS - 1].0 {
                        let pair = [
                            Pick { view: first, feature: a, sign: 1.0 },
                            Pick { view: second, feature: b, sign: z.signum() },
                        ];
                        best.insert(
                            best.partition_point(|other| other.0 >= z.abs()),
                            (z.abs(), pair),
                        );
                        best.truncate(SEEDS);
                    }
                }
            }
        }
        best.into_iter().map(|(_, pair)| pair).collect()
    }

    fn between(&self, first: Pick, second: Pick) -> f64 {
        first.sign * second.sign * self.z[(first.feature, second.feature)]
    }

    /// The two of some features that agree best.
    pub fn core(&self, picks: &[Pick]) -> [Pick; 2] {
        let mut core = [picks[0], picks[1]];
        for (at, &first) in picks.iter().enumerate() {
            for &second in &picks[at + 1..] {
                if self.between(first, second) > self.between(core[0], core[1]) {
                    core = [first, second];
                }
            }
        }
        core
    }

    /// The mean correlation between some features, each pair over the units that it shares.
    pub fn correlation(&self, picks: &[Pick]) -> f64 {
        let mut sum = 0.0;
        for (at, &first) in picks.iter().enumerate() {
            for &second in &picks[at + 1..] {
                sum += first.sign
                    * second.sign
                    * crate::component::correlation(
                        &self.features,
                        [first.feature, second.feature],
                    );
            }
        }
        sum / (picks.len() * (picks.len() - 1) / 2) as f64
    }
}

/// The feature of some views whose `pull` is largest in size.
pub(crate) fn strongest(
    stack: &Stack,
    views: impl Iterator<Item = usize>,
    pull: &[f64],
) -> Option<Pick> {
    let mut best: Option<Pick> = None;
    for view in views {
        for feature in stack.features(view) {
            if best.is_none_or(|best| pull[feature].abs() > pull[best.feature].abs()) {
                best = Some(Pick { view, feature, sign: pull[feature].signum() });
            }
        }
    }
    best
}

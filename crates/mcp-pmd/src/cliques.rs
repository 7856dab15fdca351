//! Sets of features, at most one from each view, that all correlate with each other.
//!
//! A set's strength is the sum of Fisher's z over its pairs. The strongest pairs are grown greedily, one
//! view at a time, which costs little more than the correlations themselves.

use std::cell::OnceCell;

use mcp_stats::{
    elementary::ln,
    linalg::{Operand, add_scaled, column, columns_mut, normalise, vectorised},
};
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
    /// The products of the features at length one.
    products: DMatrix<f64>,
    /// Each feature's column of those on Fisher's scale, once it is needed.
    z: Vec<OnceCell<Vec<f64>>>,
    /// Features x views: the share of a feature's squares in the units that a view has. `None` if all have all.
    coverage: Option<DMatrix<f64>>,
}

/// A stack's features with length one, or zero if only rounding error is left of them.
pub(crate) fn unit_features(stack: &Stack) -> DMatrix<f64> {
    let mut values = stack.values.clone();
    vectorised(
        #[inline(always)]
        || {
            for feature in columns_mut(&mut values) {
                if normalise(feature) <= 1e-5 {
                    feature.fill(0.0);
                }
            }
        },
    );
    values
}

/// Larger correlations count as this.
const LARGEST: f64 = 0.999;

/// The largest magnitude of some values.
#[inline(always)]
fn largest_size(values: &[f64]) -> f64 {
    // Magnitudes order like their bit patterns, whose maximum vectorises.
    let mut largest = 0;
    for value in values {
        largest = value.abs().to_bits().max(largest);
    }
    f64::from_bits(largest)
}

impl<'a> Agreement<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        let features = unit_features(stack);
        let coverage = features.as_slice().contains(&0.0).then(|| {
            // A view is exactly zero in the units that it lacks.
            let mut present = DMatrix::zeros(features.nrows(), stack.views());
            for (view, units) in columns_mut(&mut present).enumerate() {
                for feature in stack.features(view) {
                    for (unit, &value) in units.iter_mut().zip(column(&features, feature)) {
                        *unit = if value == 0.0 { *unit } else { 1.0 };
                    }
                }
            }
            Operand::of(&features.component_mul(&features)).t().times(Operand::of(&present))
        });
        Self {
            stack,
            products: Operand::of(&features).gram(),
            z: vec![OnceCell::new(); features.ncols()],
            coverage,
        }
    }

    /// Fisher's z of a feature with every feature.
    fn z(&self, feature: usize) -> &[f64] {
        self.z[feature].get_or_init(|| {
            let mut z = column(&self.products, feature).to_vec();
            vectorised(
                #[inline(always)]
                || {
                    for value in &mut z {
                        let r = value.clamp(-LARGEST, LARGEST);
                        *value = 0.5 * ln((1.0 + r) / (1.0 - r));
                    }
                },
            );
            z
        })
    }

    /// The strongest set of each size among some rising views, from two features up.
    pub fn cliques(&self, views: &[usize]) -> Vec<Clique> {
        let grown: Vec<_> =
            self.strongest_pairs(views).into_iter().map(|pair| self.grow(pair, views)).collect();
        let mut best = vec![Clique { picks: Vec::new(), strength: f64::MIN }; views.len() - 1];
        for (size, best) in (2..).zip(&mut best) {
            let mut strongest = &[][..];
            for (picks, strengths) in grown.iter().filter(|(picks, _)| picks.len() >= size) {
                if strengths[size - 1] > best.strength {
                    (strongest, best.strength) = (&picks[..size], strengths[size - 1]);
                }
            }
            best.picks = strongest.to_vec();
        }
        best
    }

    /// A pair and the features that join it in turn, with the set's strength after each.
    fn grow(&self, [first, second]: [Pick; 2], views: &[usize]) -> (Vec<Pick>, Vec<f64>) {
        let (mut picks, mut strengths) = (Vec::new(), Vec::new());
        let mut open = Open::new(self.stack, views);
        // Each feature's summed z with the set so far.
        let mut pull = vec![0.0; self.z.len()];
        let (mut next, mut strength) = (Some(first), 0.0);
        vectorised(
            #[inline(always)]
            || {
                while let Some(pick) = next {
                    strength += pick.sign * pull[pick.feature];
                    picks.push(pick);
                    strengths.push(strength);
                    open.close(pick.view);
                    if picks.len() == views.len() {
                        break;
                    }
                    add_scaled(&mut pull, pick.sign, self.z(pick.feature));
                    next = if picks.len() == 1 { Some(second) } else { open.strongest(&pull) };
                }
            },
        );
        (picks, strengths)
    }

    fn strongest_pairs(&self, views: &[usize]) -> Vec<[Pick; 2]> {
        let mut best: Vec<(f64, [Pick; 2])> = Vec::with_capacity(SEEDS + 1);
        let weakest = |best: &[(f64, [Pick; 2])]| best.get(SEEDS - 1).map_or(-1.0, |last| last.0);
        vectorised(
            #[inline(always)]
            || {
                for (at, &first) in views.iter().enumerate() {
                    for a in self.stack.features(first) {
                        let products = column(&self.products, a);
                        if largest_size(&products[self.stack.features(first).end..])
                            <= weakest(&best)
                        {
                            continue;
                        }
                        for &second in &views[at + 1..] {
                            for b in self.stack.features(second) {
                                let size = products[b].abs().min(LARGEST);
                                if size > weakest(&best) {
                                    let pair = [
                                        Pick { view: first, feature: a, sign: 1.0 },
                                        Pick {
                                            view: second,
                                            feature: b,
                                            sign: products[b].signum(),
                                        },
                                    ];
                                    best.insert(
                                        best.partition_point(|other| other.0 >= size),
                                        (size, pair),
                                    );
                                    best.truncate(SEEDS);
                                }
                            }
                        }
                    }
                }
            },
        );
        best.into_iter().map(|(_, pair)| pair).collect()
    }

    fn between(&self, first: Pick, second: Pick) -> f64 {
        first.sign * second.sign * self.products[(second.feature, first.feature)]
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
                let shared = self.coverage.as_ref().map_or(1.0, |coverage| {
                    (coverage[(first.feature, second.view)]
                        * coverage[(second.feature, first.view)])
                        .sqrt()
                });
                if shared > 0.0 {
                    sum += self.between(first, second) / shared;
                }
            }
        }
        sum / (picks.len() * (picks.len() - 1) / 2) as f64
    }
}

/// The views that a set can still take a feature from.
pub(crate) struct Open<'a> {
    stack: &'a Stack,
    /// For each feature: the bits that leave a number's magnitude, or none if its view is closed.
    masks: Vec<u64>,
}

impl<'a> Open<'a> {
    pub fn new(stack: &'a Stack, views: &[usize]) -> Self {
        let mut masks = vec![0; stack.values.ncols()];
        views.iter().for_each(|&view| masks[stack.features(view)].fill(u64::MAX >> 1));
        Self { stack, masks }
    }

    fn close(&mut self, view: usize) {
        self.masks[self.stack.features(view)].fill(0);
    }

    /// The open feature whose `pull` is largest in size.
    #[inline(always)]
    pub fn strongest(&self, pull: &[f64]) -> Option<Pick> {
        let mut largest = 0;
        for (value, mask) in pull.iter().zip(&self.masks) {
            largest = (value.to_bits() & mask).max(largest);
        }
        let is_it = |(value, &mask): (&f64, &u64)| value.to_bits() & mask == largest && mask != 0;
        let feature = pull.iter().zip(&self.masks).position(is_it)?;
        Some(Pick { view: self.stack.view_of(feature), feature, sign: pull[feature].signum() })
    }
}

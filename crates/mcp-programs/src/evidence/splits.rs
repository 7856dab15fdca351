//! The training units of each refit. Independent groups of units stay whole.

use mcp_core::{Seed, rand::seq::SliceRandom};

use crate::{Dependence, rules::ResamplingRules};

/// For each refit, whether each unit is in its training set.
pub(crate) struct Splits {
    /// Each unit is left out of one of these.
    pub folds: Vec<Vec<bool>>,
    pub halves: Vec<Vec<bool>>,
}

impl Splits {
    /// The `folds` take their groups in turn, so they do not depend on the seed.
    pub fn new(
        dependence: &Dependence,
        chosen: &[usize],
        folds: usize,
        rules: &ResamplingRules,
        seed: Seed,
    ) -> Self {
        let (groups, held_out) = (
            dependence.independent_groups(chosen),
            dependence.held_out_groups(chosen, rules.fewest_slides),
        );
        let seed = seed.named("resampling");
        let units: usize = groups.iter().map(Vec::len).sum();
        let count = folds.min(held_out.len());
        let mut folds = vec![vec![true; units]; count];
        for (position, group) in held_out.iter().enumerate() {
            for &unit in group {
                folds[position % count][unit] = false;
            }
        }

        let wanted = units.div_ceil(2).max(rules.fewest_units.min(units * 3 / 4));
        let mut halves = vec![vec![false; units]; rules.halves];
        for (draw, half) in halves.iter_mut().enumerate() {
            let mut taken = 0;
            let mut order: Vec<&Vec<usize>> = groups.iter().collect();
            order.shuffle(&mut seed.nth(draw).rng());
            // One group is always left out.
            for group in order.into_iter().skip(1) {
                if taken >= wanted {
                    break;
                }
                group.iter().for_each(|&unit| half[unit] = true);
                taken += group.len();
            }
        }
        Self { folds, halves }
    }
}

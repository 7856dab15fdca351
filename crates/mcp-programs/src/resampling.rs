//! Refits on subsets of the donors: cross-validation, and the stability of genes.
//!
//! The feature filter, the precision weights and the feature weights are all refitted. The features
//! themselves are not: they come from one cell type at a time, so they know nothing of any program.

use mcp_core::{
    Seed,
    linalg::{Basis, add_scaled, column, columns, normalise},
    rand::seq::SliceRandom,
    stats,
};
use nalgebra::DVector;
use rayon::prelude::*;

use crate::{Discovery, Error, Preset, views::kept_features};

const FOLDS: usize = 10;
/// The fewest units in a resample, unless that is over three quarters of them. One donor is always left out.
const FEWEST_UNITS: usize = 8;
/// A gene counts in a resample at this one-sided level.
const LEVEL: f64 = 0.05;

/// A fit to some of the units.
struct Refit {
    is_training: Vec<bool>,
    /// For each reported program and each view: the variate of every unit, in the full fit's sign.
    variates: Vec<Vec<Vec<f64>>>,
}

/// The refits of all reported programs, which are addressed by their position among those.
pub(crate) struct Resampling<'a> {
    discovery: &'a Discovery<'a>,
    folds: Vec<Refit>,
    halves: Vec<Refit>,
}

impl<'a> Resampling<'a> {
    /// There are no refits for the published method, or with no resamples.
    pub fn new(discovery: &'a Discovery<'a>, resamples: usize, seed: Seed) -> Result<Self, Error> {
        let units = discovery.views.units();
        let mut resampling = Self { discovery, folds: Vec::new(), halves: Vec::new() };
        if discovery.views.preset == Preset::Published
            || resamples == 0
            || resampling.programs().next().is_none()
        {
            return Ok(resampling);
        }
        let donors = units.donors().map_or_else(
            || (0..units.len()).map(|unit| vec![unit]).collect(),
            mcp_core::Factor::groups,
        );
        let shuffled = |seed: Seed| {
            let mut donors: Vec<&Vec<usize>> = donors.iter().collect();
            donors.shuffle(&mut seed.rng());
            donors
        };
        let mask = |chosen: &mut dyn Iterator<Item = &Vec<usize>>, value: bool| {
            let mut mask = vec![!value; units.len()];
            chosen.flatten().for_each(|&unit| mask[unit] = value);
            mask
        };
        let folds = FOLDS.min(donors.len());
        let masks = (0..folds).map(|fold| {
            mask(&mut shuffled(seed.named("folds")).into_iter().skip(fold).step_by(folds), false)
        });
        let halves = (0..resamples).map(|draw| {
            let mut wanted = units.len().div_ceil(2).max(FEWEST_UNITS.min(units.len() * 3 / 4));
            mask(
                &mut shuffled(seed.nth(draw)).into_iter().skip(1).take_while(|donor| {
                    let left = wanted;
                    wanted = left.saturating_sub(donor.len());
                    left > 0
                }),
                true,
            )
        });
        let mut refits = masks
            .chain(halves)
            .collect::<Vec<_>>()
            .into_par_iter()
            .map(|mask| resampling.refit(mask))
            .collect::<Result<Vec<_>, _>>()?;
        (resampling.halves, resampling.folds) = (refits.split_off(folds), refits);
        Ok(resampling)
    }

    fn programs(&self) -> impl Iterator<Item = &'a mcp_pmd::Component> + Clone + use<'a> {
        self.discovery.components().iter().filter(|component| component.is_reported())
    }

    fn refit(&self, is_training: Vec<bool>) -> Result<Refit, Error> {
        let all = self.discovery.views;
        let (mut views, mut means) = (Vec::new(), Vec::new());
        for of_type in all.types() {
            let moments = of_type.moments.restricted(|unit| is_training[unit]);
            let kept = kept_features(&moments, Preset::Default, all.filter);
            // A type whose features all fail the filter here predicts nothing.
            views.push(if kept.is_empty() {
                moments.restricted(|_| false).view(&[0])
            } else {
                moments.view(&kept)
            }?);
            means.push(moments.means().select_columns(if kept.is_empty() {
                &[0]
            } else {
                &kept[..]
            }));
        }
        let wanted: Vec<_> =
            self.programs().map(|program| (&program.members[..], program.sparsity)).collect();
        let variates = |weights: Vec<DVector<f64>>| {
            means
                .iter()
                .zip(weights)
                .map(|(means, weights)| Vec::from((means * weights).data))
                .collect::<Vec<_>>()
        };
        let refitted: Vec<_> =
            mcp_pmd::fit(&views, all.units(), &wanted)?.into_iter().map(variates).collect();

        // Programs of like strength can swap places, so each takes the refit that it resembles most
        // on the training units.
        let matched = self.programs().map(|program| {
            let likeness = |refit: &Vec<Vec<f64>>| {
                let of_view = |&view: &usize| {
                    self.correlation(
                        view,
                        view,
                        column(&program.variates, view),
                        &refit[view],
                        &|unit| is_training[unit],
                    )
                };
                program
                    .members
                    .iter()
                    .map(of_view)
                    .filter(|likeness| !likeness.is_nan())
                    .sum::<f64>()
            };
            let best = refitted
                .iter()
                .map(|refit| (likeness(refit), refit))
                .max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
            best.map_or(Vec::new(), |(likeness, refit)| {
                refit
                    .iter()
                    .map(|variate| variate.iter().map(|value| value * likeness.signum()).collect())
                    .collect()
            })
        });
        Ok(Refit { variates: matched.collect(), is_training })
    }

    /// The wanted units that two views share, and the basis of an intercept and the covariates on them.
    fn shared(
        &self,
        first: usize,
        second: usize,
        wanted: &dyn Fn(usize) -> bool,
    ) -> (Vec<usize>, Basis) {
        let views = self.discovery.views;
        let units: Vec<usize> = views.types()[first]
            .view
            .present()
            .filter(|&unit| wanted(unit) && views.types()[second].view.weights()[unit] > 0.0)
            .collect();
        let mut basis = Basis::intercept(units.len());
        columns(views.units().covariates()).for_each(|covariate| {
            _ = basis.push(units.iter().map(|&unit| covariate[unit]).collect())
        });
        (units, basis)
    }

    /// The correlation of two values per unit, given the units' covariates.
    fn correlation(
        &self,
        first: usize,
        second: usize,
        a: &[f64],
        b: &[f64],
        wanted: &dyn Fn(usize) -> bool,
    ) -> f64 {
        let (units, basis) = self.shared(first, second, wanted);
        stats::pearson(&residuals(a, &units, &basis), &residuals(b, &units, &basis))
    }

    /// The mean correlation between a program's members, with each unit scored by the fold that left it out.
    pub fn held_out_correlation(&self, index: usize) -> Option<f64> {
        let members = &self.programs().nth(index)?.members;
        let units = self.discovery.views.units().len();
        let score = |view: usize, unit: usize| {
            Some(
                self.folds.iter().find(|fold| !fold.is_training[unit])?.variates[index][view][unit],
            )
        };
        let held_out = members
            .iter()
            .map(|&view| (0..units).map(|unit| score(view, unit)).collect())
            .collect::<Option<Vec<Vec<f64>>>>()?;
        let pairs =
            (0..members.len()).flat_map(|first| (0..first).map(move |second| (first, second)));
        let correlations = pairs.map(|(a, b)| {
            self.correlation(members[a], members[b], &held_out[a], &held_out[b], &|_| true)
        });
        Some(stats::mean(
            &correlations.filter(|correlation| !correlation.is_nan()).collect::<Vec<_>>(),
        ))
        .filter(|mean| !mean.is_nan())
    }

    /// For each gene, given as its signed unit means, the share of resamples in which it follows the
    /// refitted variates of the other members.
    pub fn stabilities(
        &self,
        index: usize,
        view: usize,
        genes: &[(f64, &[f64])],
    ) -> Option<Vec<f64>> {
        let members = &self.programs().nth(index).filter(|_| !self.halves.is_empty())?.members;
        let mut counts = vec![0.0; genes.len()];
        for half in &self.halves {
            let mut partners = vec![0.0; half.is_training.len()];
            members
                .iter()
                .filter(|&&other| other != view)
                .for_each(|&other| add_scaled(&mut partners, 1.0, &half.variates[index][other]));
            let (units, basis) = self.shared(view, view, &|unit| half.is_training[unit]);
            let (partners, df) = (
                residuals(&partners, &units, &basis),
                units.len() as f64 - basis.vectors().len() as f64 - 1.0,
            );
            // The critical correlation, by bisection, saves a tail probability per gene.
            let is_significant =
                |r: f64| stats::t_two_sided(r * (df / (1.0 - r * r)).sqrt(), df) <= 2.0 * LEVEL;
            let critical = (1..=12).fold(1.0, |high, bit| {
                Some(high - 0.5f64.powi(bit)).filter(|&lower| is_significant(lower)).unwrap_or(high)
            });
            for (count, &(sign, means)) in counts.iter_mut().zip(genes) {
                *count += f64::from(
                    sign * mcp_core::linalg::dot(&residuals(means, &units, &basis), &partners)
                        > critical,
                );
            }
        }
        Some(counts.into_iter().map(|count| count / self.halves.len() as f64).collect())
    }
}

/// Some units' values with a basis regressed out, scaled to length one.
fn residuals(values: &[f64], units: &[usize], basis: &Basis) -> Vec<f64> {
    let mut chosen: Vec<f64> = units.iter().map(|&unit| values[unit]).collect();
    basis.remove_from(&mut chosen);
    normalise(&mut chosen);
    chosen
}

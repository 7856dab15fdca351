//! Refits on subsets of the donors or regions: cross-validation, and the stability of genes.
//!
//! The feature filter, the precision weights and the feature weights are all refitted. The features
//! themselves are not: they come from one cell type at a time, so they know nothing of any program.

use mcp_core::{
    Factor, Seed, Units,
    linalg::{Basis, add_scaled, column, columns, dot, normalise},
    rand::seq::SliceRandom,
    stats,
};
use mcp_expr::averages::UnitMoments;
use nalgebra::DVector;
use rayon::prelude::*;

use crate::{Discovery, Error, Preset, views::kept_features};

const FOLDS: usize = 10;
/// The fewest units in a resample, unless that is over three quarters of them. One donor is always left out.
const FEWEST_UNITS: usize = 8;
/// Of more units than this, an even subset stands for all. A correlation is then good to about 0.02.
const MOST_UNITS: usize = 4000;
/// A gene counts in a resample at this one-sided level.
const LEVEL: f64 = 0.05;

/// A fit to some of the units.
struct Refit {
    is_training: Vec<bool>,
    /// For each reported program and each view: the variate of every unit, in the full fit's sign.
    variates: Vec<Vec<Vec<f64>>>,
}

/// The refits of all reported programs, which are addressed by their position among those. Its
/// units are the `chosen` ones of the views.
pub(crate) struct Resampling<'a> {
    discovery: &'a Discovery<'a>,
    chosen: Vec<usize>,
    units: Units,
    moments: Vec<UnitMoments>,
    folds: Vec<Refit>,
    halves: Vec<Refit>,
}

/// Some units, with their slides and covariates to regress out.
struct Subset {
    units: Vec<usize>,
    slides: Vec<usize>,
    ones: Vec<f64>,
    basis: Basis,
}

impl Subset {
    fn centred(&self, values: &[f64]) -> Vec<f64> {
        let mut chosen: Vec<f64> = self.units.iter().map(|&unit| values[unit]).collect();
        stats::centre_within(&mut chosen, &self.slides, &self.ones);
        chosen
    }

    /// The residuals of one value per unit, scaled to length one.
    fn residuals(&self, values: &[f64]) -> Vec<f64> {
        let mut chosen = self.centred(values);
        self.basis.remove_from(&mut chosen);
        normalise(&mut chosen);
        chosen
    }

    fn correlation(&self, a: &[f64], b: &[f64]) -> f64 {
        stats::pearson(&self.residuals(a), &self.residuals(b))
    }
}

impl<'a> Resampling<'a> {
    /// There are no refits for the published method, or with no resamples.
    pub fn new(discovery: &'a Discovery<'a>, resamples: usize) -> Result<Option<Self>, Error> {
        let (views, seed) = (discovery.views, discovery.search.settings().seed.named("resampling"));
        if views.preset == Preset::Published
            || resamples == 0
            || !discovery.components().iter().any(|found| found.is_reported())
        {
            return Ok(None);
        }
        let chosen: Vec<usize> =
            (0..views.units().len()).step_by(views.units().len().div_ceil(MOST_UNITS)).collect();
        let units = views.units().select(&chosen)?;
        let donors = match &views.regions {
            Some(regions) => {
                Factor::from_labels(chosen.iter().map(|&unit| regions.of_units()[unit].to_string()))
                    .groups()
            }
            None => units
                .donors()
                .map_or_else(|| (0..units.len()).map(|unit| vec![unit]).collect(), Factor::groups),
        };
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
        let masks: Vec<_> = masks.chain(halves).collect();
        let moments = views.types().iter().map(|view| view.moments.select(&chosen)).collect();
        let mut resampling =
            Self { discovery, chosen, units, moments, folds: Vec::new(), halves: Vec::new() };
        let progress =
            mcp_core::Progress::new(discovery.search.monitor(), "resampling", masks.len());
        let refit = |mask| {
            progress.step()?;
            resampling.refit(mask)
        };
        let mut refits = masks.into_par_iter().map(refit).collect::<Result<Vec<_>, _>>()?;
        (resampling.halves, resampling.folds) = (refits.split_off(folds), refits);
        Ok(Some(resampling))
    }

    fn programs(&self) -> impl Iterator<Item = &'a mcp_pmd::Component> + Clone + use<'a> {
        self.discovery.components().iter().filter(|component| component.is_reported())
    }

    /// One value per unit of the views, cut down to the chosen units.
    fn of_chosen(&self, values: &[f64]) -> Vec<f64> {
        self.chosen.iter().map(|&unit| values[unit]).collect()
    }

    fn refit(&self, is_training: Vec<bool>) -> Result<Refit, Error> {
        let (mut views, mut means) = (Vec::new(), Vec::new());
        for moments in &self.moments {
            let moments = moments.restricted(|unit| is_training[unit]);
            let kept = kept_features(&moments, Preset::Default, self.discovery.views.filter);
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
        let variates = |weights: Vec<DVector<f64>>| {
            means
                .iter()
                .zip(weights)
                .map(|(means, weights)| Vec::from((means * weights).data))
                .collect::<Vec<_>>()
        };
        let refitted =
            self.discovery.search.refit(&Vec::from_iter(self.programs()), &views, &self.units)?;
        let refitted: Vec<_> = refitted.into_iter().map(variates).collect();

        // Programs of like strength can swap places, so each takes the refit that it resembles most
        // on the training units.
        let training: Vec<_> = (0..views.len())
            .map(|view| self.subset([view, view], |unit| is_training[unit]))
            .collect();
        let matched = self.programs().map(|program| {
            let likeness = |refit: &Vec<Vec<f64>>| {
                let of_view = |&view: &usize| {
                    training[view]
                        .correlation(&self.of_chosen(column(&program.variates, view)), &refit[view])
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

    /// The wanted units that two views share.
    fn subset(&self, views: [usize; 2], wanted: impl Fn(usize) -> bool) -> Subset {
        let has = |unit: usize, view: usize| {
            self.discovery.views.types()[view].view.weights()[self.chosen[unit]] > 0.0
        };
        let units: Vec<usize> = (0..self.units.len())
            .filter(|&unit| wanted(unit) && views.iter().all(|&view| has(unit, view)))
            .collect();
        let slides = units.iter().filter_map(|&unit| self.units.slides()?.code(unit)).collect();
        let mut subset = Subset {
            basis: Basis::intercept(units.len()),
            ones: vec![1.0; units.len()],
            slides,
            units,
        };
        for covariate in columns(self.units.covariates()) {
            let centred = subset.centred(covariate);
            if dot(&centred, &centred) > 1e-18 * dot(covariate, covariate) {
                subset.basis.push(centred);
            }
        }
        subset
    }

    /// The mean correlation between a program's members, with each unit scored by the fold that left it out.
    pub fn held_out_correlation(&self, index: usize) -> Option<f64> {
        let members = &self.programs().nth(index)?.members;
        let score = |view: usize, unit: usize| {
            Some(
                self.folds.iter().find(|fold| !fold.is_training[unit])?.variates[index][view][unit],
            )
        };
        let held_out = members
            .iter()
            .map(|&view| (0..self.units.len()).map(|unit| score(view, unit)).collect())
            .collect::<Option<Vec<Vec<f64>>>>()?;
        let pairs =
            (0..members.len()).flat_map(|first| (0..first).map(move |second| (first, second)));
        let correlations = pairs.map(|(a, b)| {
            self.subset([members[a], members[b]], |_| true).correlation(&held_out[a], &held_out[b])
        });
        Some(stats::mean(
            &correlations.filter(|correlation| !correlation.is_nan()).collect::<Vec<_>>(),
        ))
        .filter(|mean| !mean.is_nan())
    }

    /// For each gene, given as its sign and its unit means, the share of resamples in which it follows
    /// the refitted variates of the other members.
    pub fn stabilities(
        &self,
        index: usize,
        view: usize,
        genes: &[(f64, &[f64])],
    ) -> Option<Vec<f64>> {
        let members = &self.programs().nth(index)?.members;
        let genes: Vec<_> =
            genes.iter().map(|&(sign, means)| (sign, self.of_chosen(means))).collect();
        let mut counts = vec![0.0; genes.len()];
        for half in &self.halves {
            let mut partners = vec![0.0; half.is_training.len()];
            for &other in members.iter().filter(|&&other| other != view) {
                add_scaled(&mut partners, 1.0, &half.variates[index][other]);
            }
            let subset = self.subset([view, view], |unit| half.is_training[unit]);
            let partners = subset.residuals(&partners);
            let design_effect = self.discovery.views.regions.as_ref().map_or(1.0, |regions| {
                let own = subset.residuals(&half.variates[index][view]);
                let slope = dot(&own, &partners);
                let terms =
                    own.iter().zip(&partners).map(|(own, partners)| own * (partners - slope * own));
                regions
                    .design_effect(subset.units.iter().map(|&unit| self.chosen[unit]).zip(terms))
                    .0
            });
            let df = subset.units.len() as f64 / design_effect
                - subset.basis.vectors().len() as f64
                - 1.0;
            // The critical correlation, by bisection, saves a tail probability per gene.
            let is_significant =
                |r: f64| stats::t_two_sided(r * (df / (1.0 - r * r)).sqrt(), df) <= 2.0 * LEVEL;
            let critical = (1..=12).fold(1.0, |high, bit| {
                Some(high - 0.5f64.powi(bit)).filter(|&lower| is_significant(lower)).unwrap_or(high)
            });
            for (count, (sign, means)) in counts.iter_mut().zip(&genes) {
                *count += f64::from(sign * dot(&subset.residuals(means), &partners) > critical);
            }
        }
        Some(counts.into_iter().map(|count| count / self.halves.len() as f64).collect())
    }
}

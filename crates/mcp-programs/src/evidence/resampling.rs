//! Refits on subsets of the donors or regions: cross-validation, and the stability of genes.
//!
//! The feature filter, the precision weights and the feature weights are all refitted. The features
//! themselves are not: they come from one cell type at a time, so they know nothing of any program.
//! With modules, the folds [refit every step](super::delivered) instead.

use mcp_core::{
    Units,
    linalg::{Basis, add_scaled, column, columns, dot, normalise},
    stats,
};
use mcp_expr::averages::UnitMoments;
use nalgebra::DVector;
use rayon::prelude::*;

use super::splits::Splits;
use crate::{
    Discovery, Error, Rules,
    genes::{ByModules, Member},
    index::ProgramIndex,
    rules::ViewRules,
    views::kept_features,
};

/// A fit to some of the units.
pub(super) struct Refit {
    pub is_training: Vec<bool>,
    /// For each reported program and each view: the variate of every unit, in the full fit's sign.
    pub variates: Vec<Vec<Vec<f64>>>,
}

/// The refits of all reported programs, which are addressed by their position among those. Its
/// units are the `chosen` ones of the views.
pub(crate) struct Resampling<'a> {
    pub(super) discovery: &'a Discovery<'a>,
    pub(super) search: &'a mcp_pmd::Search<'a>,
    view_rules: &'a ViewRules,
    level: f64,
    pub(super) chosen: Vec<usize>,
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
    /// There are no refits if none is asked for, or if the views or the search cannot be made again.
    pub fn new(
        discovery: &'a Discovery<'a>,
        rules: &Rules,
        members: &[Member<'_>],
    ) -> Result<Option<Self>, Error> {
        let (views, rules) = (&discovery.views, &rules.resampling);
        let by_modules: Option<Vec<_>> =
            members.iter().map(|member| member.by_modules.as_ref()).collect();
        let (Some(search), Some(view_rules)) = (&discovery.search, &views.refit_rules) else {
            return Ok(None);
        };
        if rules.halves == 0 || discovery.reported().is_empty() {
            return Ok(None);
        }
        let chosen: Vec<usize> = (0..views.units().len())
            .step_by(views.units().len().div_ceil(rules.most_units))
            .collect();
        let splits = Splits::new(
            &views.dependence,
            &chosen,
            if by_modules.is_some() { rules.module_folds } else { rules.folds },
            rules,
            search.settings().seed,
        );
        let mut resampling = Self {
            discovery,
            search,
            view_rules,
            level: rules.level,
            units: views.units().select(&chosen)?,
            moments: views.types().iter().map(|view| view.moments.select(&chosen)).collect(),
            chosen,
            folds: Vec::new(),
            halves: Vec::new(),
        };
        let progress = mcp_core::Progress::new(
            search.monitor(),
            "resampling",
            splits.folds.len() + splits.halves.len(),
        );
        let refit_all = |splits: Vec<Vec<bool>>| {
            let refit = |is_training| {
                progress.step().map_err(Error::from).and_then(|()| resampling.refit(is_training))
            };
            splits.into_par_iter().with_max_len(1).map(refit).collect::<Result<Vec<_>, _>>()
        };
        // Each of these holds every type's genes, so they go one at a time.
        let refit_delivered = |types: &[&ByModules<'_>], splits: Vec<Vec<bool>>| {
            let mut refits = Vec::new();
            for is_training in splits {
                progress.step()?;
                refits.push(super::delivered::refit(&resampling, types, is_training)?);
            }
            Ok(refits)
        };
        let (folds, halves) = rayon::join(
            || match &by_modules {
                Some(types) => refit_delivered(types, splits.folds),
                None => refit_all(splits.folds),
            },
            || refit_all(splits.halves),
        );
        (resampling.folds, resampling.halves) = (folds?, halves?);
        Ok(Some(resampling))
    }

    pub(super) fn programs(
        &self,
    ) -> impl Iterator<Item = &'a mcp_pmd::Component> + Clone + use<'a> {
        self.discovery.components().iter().filter(|component| component.is_reported())
    }

    /// One value per unit of the views, cut down to the chosen units.
    pub(super) fn of_chosen(&self, values: &[f64]) -> Vec<f64> {
        self.chosen.iter().map(|&unit| values[unit]).collect()
    }

    fn refit(&self, is_training: Vec<bool>) -> Result<Refit, Error> {
        let (mut views, mut means) = (Vec::new(), Vec::new());
        for moments in &self.moments {
            let moments = moments.restricted(|unit| is_training[unit]);
            let kept = kept_features(&moments, self.view_rules);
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
        let refitted = self.search.refit(&Vec::from_iter(self.programs()), &views, &self.units)?;
        let refitted: Vec<_> = refitted.into_iter().map(variates).collect();

        let mut variates = Vec::new();
        for (index, sign) in self.counterparts(&refitted, &is_training) {
            variates.push(
                refitted[index]
                    .iter()
                    .map(|variate| variate.iter().map(|value| value * sign).collect())
                    .collect(),
            );
        }
        Ok(Refit { variates, is_training })
    }

    /// For each program, the refit that it resembles most on the training units, and the sign that makes
    /// them agree. Programs of like strength can swap places.
    pub(super) fn counterparts(
        &self,
        refitted: &[Vec<Vec<f64>>],
        is_training: &[bool],
    ) -> Vec<(usize, f64)> {
        let training: Vec<_> = (0..self.moments.len())
            .map(|view| self.subset([view, view], |unit| is_training[unit]))
            .collect();
        let counterpart = |program: &mcp_pmd::Component| {
            let mut best = (0, 0.0);
            for (index, refit) in refitted.iter().enumerate() {
                let of_view = |&view: &usize| {
                    training[view]
                        .correlation(&self.of_chosen(column(&program.variates, view)), &refit[view])
                };
                let likeness: f64 =
                    program.members.iter().map(of_view).filter(|likeness| !likeness.is_nan()).sum();
                if likeness.abs() > f64::abs(best.1) {
                    best = (index, likeness);
                }
            }
            (best.0, f64::signum(best.1))
        };
        self.programs().map(counterpart).collect()
    }

    /// The wanted units that two views share.
    fn subset(&self, views: [usize; 2], wanted: impl Fn(usize) -> bool) -> Subset {
        let has = |unit: usize, view: usize| {
            self.discovery.views.types()[view].view.weights()[self.chosen[unit]] > 0.0
        };
        let units: Vec<usize> = (0..self.units.len())
            .filter(|&unit| wanted(unit) && views.iter().all(|&view| has(unit, view)))
            .collect();
        let slides = units.iter().filter_map(|&unit| self.units.strata()?.code(unit)).collect();
        let mut subset =
            Subset { basis: Basis::default(), ones: vec![1.0; units.len()], slides, units };
        let mut covariates = Vec::new();
        for covariate in columns(self.units.covariates()) {
            let centred = subset.centred(covariate);
            if dot(&centred, &centred) > 1e-18 * dot(covariate, covariate) {
                covariates.push(centred);
            }
        }
        subset.basis = Basis::spanning(&subset.ones, covariates.iter().map(Vec::as_slice));
        subset
    }

    /// The mean correlation between a program's members, with each unit scored by the fold that left it out.
    pub fn held_out_correlation(&self, ProgramIndex(index): ProgramIndex) -> Option<f64> {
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
        ProgramIndex(index): ProgramIndex,
        view: usize,
        genes: &[(f64, &[f64])],
    ) -> Vec<f64> {
        let members = &self.discovery.component(self.discovery.reported()[index]).members;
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
            let own = subset.residuals(&half.variates[index][view]);
            let slope = dot(&own, &partners);
            let terms =
                own.iter().zip(&partners).map(|(own, partners)| own * (partners - slope * own));
            let units = subset.units.iter().map(|&unit| self.chosen[unit]);
            let design_effect = self.discovery.views.dependence.design_effect(units.zip(terms));
            let df = subset.units.len() as f64 / design_effect
                - subset.basis.vectors().len() as f64
                - 1.0;
            let critical = critical_correlation(df, self.level);
            for (count, (sign, means)) in counts.iter_mut().zip(&genes) {
                *count += f64::from(sign * dot(&subset.residuals(means), &partners) > critical);
            }
        }
        counts.into_iter().map(|count| count / self.halves.len() as f64).collect()
    }
}

/// The correlation that is significant at a one-sided level. One bisection saves a tail probability per gene.
pub(crate) fn critical_correlation(df: f64, level: f64) -> f64 {
    let mut high = 1.0;
    for bit in 1..=12 {
        let lower: f64 = high - 0.5f64.powi(bit);
        if stats::t_two_sided(lower * (df / (1.0 - lower * lower)).sqrt(), df) <= 2.0 * level {
            high = lower;
        }
    }
    high
}

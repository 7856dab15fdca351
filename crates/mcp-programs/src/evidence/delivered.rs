//! One fold of the cross-validation of the scores that a fit delivers.
//!
//! The modules, their match, the gene tests and the weights are all found again without the fold's
//! samples. Only the normalisation, which sees one cell type at a time, is that of the whole cohort.

use mcp_core::{View, stats};
use mcp_expr::modules::Modules;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::resampling::{Refit, Resampling};
use crate::{
    Error,
    genes::{ByModules, effects::Tester},
};

pub(super) fn refit(
    resampling: &Resampling<'_>,
    types: &[&ByModules<'_>],
    is_training: Vec<bool>,
) -> Result<Refit, Error> {
    let all = &resampling.discovery.views;
    let count = all.units().len();
    let mut trains = vec![false; count];
    for (&unit, &is_training) in resampling.chosen.iter().zip(&is_training) {
        trains[unit] = is_training;
    }
    let modules: Vec<Modules> = types
        .par_iter()
        .map(|own| own.features.refit(|unit| trains[unit]))
        .collect::<Result<_, _>>()?;
    let mut views = Vec::new();
    for modules in &modules {
        // A type that has no module here predicts nothing.
        views.push(if modules.scores.is_empty() {
            View::new(DMatrix::zeros(count, 1))?
        } else {
            modules.view(count)?
        });
    }
    let programs: Vec<_> = resampling.programs().collect();
    // A program may come later here than it did in the whole cohort, so twice as many are matched.
    let weights = resampling.search.refit(&programs.repeat(2), &views, all.units())?;
    let variates = |weights: &Vec<DVector<f64>>| -> Vec<Vec<f64>> {
        views
            .iter()
            .zip(weights)
            .map(|(view, weights)| resampling.of_chosen((view.values() * weights).as_slice()))
            .collect()
    };
    let counterparts =
        resampling.counterparts(&Vec::from_iter(weights.iter().map(variates)), &is_training);

    let testers: Vec<Tester<'_>> =
        types.par_iter().zip(&modules).map(|(own, modules)| Tester::new(own, modules)).collect();
    let of_program = |(program, (index, sign)): (&&mcp_pmd::Component, (usize, f64))| {
        let of_view = |view: usize| {
            let weights = &weights[index][view] * sign;
            if !program.members.contains(&view) || weights.amax() == 0.0 {
                return Ok(vec![0.0; is_training.len()]);
            }
            Ok(resampling.of_chosen(&sample_scores(&testers[view], weights.as_slice(), count)?))
        };
        (0..types.len()).into_par_iter().map(of_view).collect::<Result<Vec<_>, Error>>()
    };
    let variates =
        programs.par_iter().zip(counterparts).map(of_program).collect::<Result<_, _>>()?;
    Ok(Refit { is_training, variates })
}

/// Every unit's mean cell score, standardised over the training units so that folds can be pooled.
fn sample_scores(tester: &Tester<'_>, weights: &[f64], units: usize) -> Result<Vec<f64>, Error> {
    let effects = tester.effects(weights)?;
    let mut scores = vec![0.0; units];
    for (&gene, weight) in effects.leads.iter().zip(tester.weights(&effects, &effects.leads)) {
        let weight = weight * effects.statistics[gene].signum();
        for (unit, score) in scores.iter_mut().enumerate() {
            *score += weight * tester.expression.score_term(unit, gene);
        }
    }
    let (centre, sd) = stats::mean_and_sd(&Vec::from_iter(
        tester.modules.residuals.units.iter().map(|&unit| scores[unit]),
    ));
    Ok(scores.iter().map(|score| (score - centre) / sd.max(f64::MIN_POSITIVE)).collect())
}

//! The method as the R packages PMA and DIALOGUE run it, so that earlier results can be checked.
//!
//! Features are z-scored, every view gets the first view's L1 bound, later components deflate the
//! cross-products, and the null shuffles each feature on its own. That null destroys the
//! correlation between a view's features, so it reports components where there are none. Prefer
//! [`Search`](crate::Search) for new work.
//!
//! ```
//! use mcp_pmd::{Settings, Silent, View, published};
//!
//! let view = |step: f64| View::new(nalgebra::DMatrix::from_fn(12, 5, |i, j| (step * (i * i + j * i) as f64).sin()));
//! let components = published::decompose(&[view(0.7)?, view(1.3)?], &Settings::published(), &Silent)?;
//! assert_eq!(components.len(), 5);
//! # Ok::<(), mcp_pmd::Error>(())
//! ```

use mcp_stats::{
    Monitor, View,
    linalg::{Operand, add_scaled, column, dot, normalise, symmetric_eigen, vectorised},
    rand::seq::SliceRandom,
    stats,
};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{
    Component, Error, Settings, Sparsity, Termination, Verdict, check_views,
    component::{correlation, mean_correlation},
    pairs,
    solver::Solver,
    stack::Stack,
};

/// Fits components to complete, unweighted views, and finds each one's members by rank-sum tests
/// of the pairs' correlations. The result depends on the order of the views.
///
/// The weights refer to the z-scored features. `settings.pairwise` is not used, and the
/// sparsity must be a [`Sparsity::Fraction`], because these tests cannot account for a choice.
pub fn decompose(
    views: &[View],
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<Vec<Component>, Error> {
    let sparsity = check(settings)?;
    let units = views.first().map_or(0, |view| view.values().nrows());
    check_views(views, units)?;
    for (view, weights) in views.iter().map(View::weights).enumerate() {
        if let Some(unit) = weights.iter().position(|&weight| weight != 1.0) {
            return Err(Error::Weighted { view, unit });
        }
    }
    let count = views
        .iter()
        .map(|view| view.values().ncols())
        .fold(settings.components.min(units.saturating_sub(1)), usize::min);
    if count == 0 {
        return Ok(Vec::new());
    }
    let mut stack = Stack::new(views.iter().map(View::values));
    for feature in stack.values.as_mut_slice().chunks_exact_mut(units) {
        stats::standardise(feature);
    }
    let bounds = vec![(sparsity * (stack.features(0).len() as f64).sqrt()).max(1.0); views.len()];
    let all: Vec<usize> = (0..views.len()).collect();

    let shuffled = (0..settings.permutations).into_par_iter().map(|draw| {
        monitor.checkpoint("significance", draw, settings.permutations)?;
        let (mut stack, mut rng) = (stack.clone(), settings.seed.nth(draw).rng());
        stack
            .values
            .as_mut_slice()
            .chunks_exact_mut(units)
            .for_each(|feature| feature.shuffle(&mut rng));
        let correlations = |fit: &Solved| {
            pairs(&all).map(|pair| correlation(&fit.variates, pair)).collect::<Vec<_>>()
        };
        Ok(fit_all(&stack, &bounds, count)?.iter().map(correlations).collect::<Vec<_>>())
    });
    let shuffled = shuffled.collect::<Result<Vec<_>, Error>>()?;

    let components =
        fit_all(&stack, &bounds, count)?.into_iter().enumerate().map(|(index, fit)| {
            let null = || shuffled.iter().map(|draw| &draw[index]);
            let mut p_values = DMatrix::zeros(views.len(), views.len());
            for (at, [i, j]) in pairs(&all).enumerate() {
                p_values[(i, j)] =
                    rank_sum_p(correlation(&fit.variates, [i, j]), null().map(|pairs| pairs[at]));
                p_values[(j, i)] = p_values[(i, j)];
            }
            let members = linked_views(all.clone(), |i, j| p_values[(i, j)] < settings.alpha);
            Component {
                weights: all
                    .iter()
                    .map(|&view| DVector::from_column_slice(&fit.weights[stack.features(view)]))
                    .collect(),
                p_value: pairs(&all).map(|[i, j]| p_values[(i, j)]).fold(1.0, f64::min),
                verdict: if members.is_empty() {
                    Verdict::NotSignificant
                } else {
                    Verdict::Reported
                },
                correlation: mean_correlation(
                    &fit.variates,
                    if members.is_empty() { &all } else { &members },
                ),
                null_correlation: stats::mean(&null().flatten().copied().collect::<Vec<_>>()),
                statistic: mean_correlation(&fit.variates, &all),
                null_statistics: null().map(|pairs| stats::mean(pairs)).collect(),
                variates: fit.variates,
                members,
                sparsity,
                origin: crate::Origin::AllViews,
                termination: fit.termination,
            }
        });
    Ok(components.collect())
}

/// Checks settings for this method, and returns their sparsity.
pub fn check(settings: &Settings) -> Result<f64, mcp_stats::Error> {
    settings.check()?;
    match settings.sparsity {
        Sparsity::Fraction(fraction) => Ok(fraction),
        chosen => Err(mcp_stats::Error::Setting {
            name: "sparsity",
            value: format!("{chosen:?}").to_lowercase(),
            requirement: "a number for the published method, whose tests cannot account for tuning",
        }),
    }
}

struct Solved {
    weights: Vec<f64>,
    variates: DMatrix<f64>,
    /// The products of the variates, pair by pair.
    products: DMatrix<f64>,
    termination: Termination,
}

fn fit_all(stack: &Stack, bounds: &[f64], count: usize) -> Result<Vec<Solved>, Error> {
    let all: Vec<usize> = (0..stack.views()).collect();
    let starts = all
        .iter()
        .map(|&view| right_singular_vectors(stack, view, count))
        .collect::<Result<Vec<_>, _>>()?;
    let mut fits: Vec<Solved> = Vec::new();
    for index in 0..count {
        let mut solver = Solver::new(stack);
        for &view in &all {
            let start = &mut solver.weights[stack.features(view)];
            start.copy_from_slice(column(&starts[view], index));
            let sign = normalise(start).signum() * if start[0] < 0.0 { -1.0 } else { 1.0 };
            start.iter_mut().for_each(|weight| *weight *= sign);
            solver.refresh(view);
        }
        let deflate = |view: usize, weights: &mut [f64]| {
            for earlier in &fits {
                let overlap = |other: usize| {
                    dot(&earlier.weights[stack.features(other)], &weights[stack.features(other)])
                };
                let pull: f64 = all
                    .iter()
                    .filter(|&&other| other != view)
                    .map(|&other| earlier.products[(view, other)] * overlap(other))
                    .sum();
                add_scaled(
                    &mut weights[stack.features(view)],
                    -pull,
                    &earlier.weights[stack.features(view)],
                );
            }
        };
        // PMA judges convergence by the objective before each sweep, so it always sweeps once more.
        let mut previous = f64::NAN;
        let converged = (0..100).any(|_| {
            vectorised(
                #[inline(always)]
                || {
                    let objective = solver.objective(&all);
                    solver.sweep(&all, bounds, deflate);
                    let before = std::mem::replace(&mut previous, objective);
                    (objective - before).abs() <= 1e-3 * before.abs()
                },
            )
        });
        let termination = if converged { Termination::Converged } else { Termination::SweepLimit };
        let Solver { weights, variates, .. } = solver;
        fits.push(Solved {
            weights,
            products: Operand::of(&variates).gram(),
            variates,
            termination,
        });
    }
    Ok(fits)
}

/// A view's first `count` right singular vectors, up to scale.
fn right_singular_vectors(stack: &Stack, view: usize, count: usize) -> Result<DMatrix<f64>, Error> {
    let (units, features) = (stack.values.nrows(), stack.features(view).len());
    let matrix = Operand::from_columns(stack.block(view), units, features);
    if features <= units {
        return Ok(symmetric_eigen(&matrix.gram())?.1);
    }
    let left = symmetric_eigen(&matrix.t().gram())?.1;
    Ok(matrix.t().times(Operand::from_columns(&left.as_slice()[..units * count], units, count)))
}

/// The one-sided rank-sum test of one value against many, with a continuity correction.
fn rank_sum_p(value: f64, null: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = null.clone().count() as f64;
    let wins: f64 = null
        .map(|other| if (value - other).abs() < 1e-12 { 0.5 } else { f64::from(value > other) })
        .sum();
    stats::normal_tail((wins - count / 2.0 - 0.5) / (count * (count + 2.0) / 12.0).sqrt())
}

/// Drops the least linked view until each is linked to half of those left, itself included. The
/// last two must be linked to each other.
fn linked_views(mut views: Vec<usize>, linked: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    loop {
        let links = |&view: &usize| {
            views.iter().filter(|&&other| other == view || linked(view, other)).count()
        };
        match views.iter().map(links).enumerate().min_by_key(|&(_, links)| links) {
            Some((_, fewest)) if fewest >= views.len().div_ceil(2).max(2) => return views,
            Some((least_linked, _)) => views.remove(least_linked),
            None => return views,
        };
    }
}

//! Which views take part in a significant component.
//!
//! The pair that carries the component most clearly is its core. Every other view is tested
//! against the core's variates, which are fitted without it. Testing against all the other views
//! would lose a component of only two, and merge unrelated components of disjoint views.

use mcp_stats::{
    Error, View,
    linalg::{column, dot},
};
use nalgebra::DMatrix;

use crate::{
    Origin,
    component::correlation,
    method::{Fitter, Start},
    pairs,
    sampler::{Sample, Sampler, p_value},
    significance::Evidence,
    single::Singles,
    solver::{Solution, Solver},
};

/// The members, in rising order, and their fit. `whole` is the fit of all `live` views.
pub(crate) fn fit_members(
    sampler: &Sampler<'_>,
    fitter: &Fitter<'_>,
    live: &[usize],
    evidence: &Evidence,
    whole: Solution,
) -> Result<(Vec<usize>, Solution), Error> {
    if live.len() == 2 {
        return Ok((live.to_vec(), whole));
    }
    let (core, start) = match evidence.only_pair {
        Some(pair) => (pair, Start::BetterOfFreshAnd(&whole)),
        None => (clearest_pair(&whole, live, evidence, sampler), Start::From(&whole)),
    };
    let core_fit = fitter.fit(&core, start)?;
    let [first, second] = core.map(|view| sampler.residuals.views[view].weights());
    let anchor = View::weighted(
        DMatrix::from_column_slice(first.len(), 1, &core_fit.consensus),
        first.iter().zip(second).map(|(a, b)| (a + b) / 2.0).collect(),
    )?;

    let can_join = |view: &usize| {
        !core.contains(view) && core.iter().any(|&member| sampler.residuals.meet([*view, member]))
    };
    let others: Vec<usize> = live.iter().copied().filter(can_join).collect();
    if others.is_empty() {
        return Ok((core.to_vec(), core_fit));
    }
    let bounds = sampler.residuals.stack.bounds(fitter.sparsity);
    let bounds: Vec<f64> =
        [1.0].into_iter().chain(others.iter().map(|&view| bounds[view])).collect();
    let positions = Vec::from_iter(1..=others.len());
    let agreement = |Sample { stack, .. }: &Sample| -> Result<Vec<f64>, Error> {
        let consensus = stack.block(0);
        if fitter.origin == Origin::SingleFeatures {
            let singles = Singles::new(stack);
            return Ok(positions
                .iter()
                .map(|&at| singles.best_for(at, consensus).correlation.abs())
                .collect());
        }
        let mut solver = Solver::new(stack);
        solver.follow(&positions, consensus, &bounds);
        Ok(positions.iter().map(|&at| dot(solver.variate(at), consensus)).collect())
    };
    let p_of = |draws: &[Vec<f64>], other: usize| {
        p_value(&draws.iter().map(|draw| draw[other]).collect::<Vec<_>>())
    };
    let draws = sampler.draw(Some(anchor), &others, agreement, |draws| {
        (0..others.len()).map(|other| p_of(draws, other)).fold(1.0, f64::min)
    })?;

    let joined = (0..others.len())
        .filter(|&other| p_of(&draws, other) <= sampler.search.settings.alpha)
        .map(|other| others[other]);
    let mut members: Vec<usize> = joined.chain(core).collect();
    members.sort_unstable();
    let fit = fitter.fit(&members, Start::BetterOfFreshAnd(&core_fit))?;
    Ok((members, fit))
}

/// The pair whose share of the objective stands out most from that pair's null or, when pairs were
/// not searched, whose variates correlate best.
fn clearest_pair(
    whole: &Solution,
    live: &[usize],
    evidence: &Evidence,
    sampler: &Sampler<'_>,
) -> [usize; 2] {
    let mut clarities = Vec::new();
    for &(pair, (centre, sd)) in &evidence.pair_null {
        let [first, second] = pair.map(|view| column(&whole.variates, view));
        clarities.push((pair, (dot(first, second) - centre) / sd.max(1e-7)));
    }
    if clarities.is_empty() {
        clarities.extend(
            pairs(live)
                .filter(|&pair| sampler.residuals.meet(pair))
                .map(|pair| (pair, correlation(&whole.variates, pair))),
        );
    }
    clarities
        .into_iter()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map_or([live[0], live[1]], |(pair, _)| pair)
}

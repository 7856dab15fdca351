//! Which views take part in a significant component.
//!
//! The pair that carries the component most clearly is its core. Every other view is tested
//! against the core's variates, which are fitted without it. Testing against all the other views
//! would lose a component of only two, and merge unrelated components of disjoint views.

use mcp_core::{Error, linalg::dot};

use crate::{
    component::correlation,
    pairs,
    significance::{Evidence, Sampler, p_value},
    solver::{Solution, Solver, Stack},
};

/// The members, in rising order, and their fit. `whole` is the fit of all `live` views.
pub(crate) fn fit_members<'a>(
    sampler: &Sampler<'a>,
    live: &[usize],
    evidence: &Evidence,
    whole: Solution<'a>,
) -> Result<(Vec<usize>, Solution<'a>), Error> {
    if live.len() == 2 {
        return Ok((live.to_vec(), whole));
    }
    let stack = &sampler.residuals.stack;
    let bounds = stack.bounds(evidence.sparsity);
    let best_fit = |views: &[usize], direction: &[f64]| -> Result<Solution<'a>, Error> {
        let fresh = Solver::solve(stack, views, &stack.leading_direction(views)?, &bounds);
        let warm = Solver::solve(stack, views, direction, &bounds);
        Ok(if warm.objective > fresh.objective * (1.0 + 1e-9) { warm } else { fresh })
    };
    let core = evidence.only_pair.unwrap_or_else(|| clearest_pair(&whole, live, evidence));
    let core_fit = match evidence.only_pair {
        Some(_) => best_fit(&core, whole.consensus())?,
        None => Solver::solve(stack, &core, whole.consensus(), &bounds),
    };

    let others: Vec<usize> = live.iter().copied().filter(|view| !core.contains(view)).collect();
    let agreement = |stack: Stack| -> Vec<f64> {
        let mut solver = Solver::new(&stack);
        solver.follow(&others, core_fit.consensus(), &bounds);
        others.iter().map(|&view| dot(solver.variate(view), core_fit.consensus())).collect()
    };
    let p_of = |draws: &[Vec<f64>], other: usize| {
        p_value(&draws.iter().map(|draw| draw[other]).collect::<Vec<_>>())
    };
    let draws = sampler.draw(agreement, |draws| {
        (0..others.len()).map(|other| p_of(draws, other)).fold(1.0, f64::min)
    })?;

    let joined = (0..others.len())
        .filter(|&other| p_of(&draws, other) <= sampler.settings.alpha)
        .map(|other| others[other]);
    let mut members: Vec<usize> = joined.chain(core).collect();
    members.sort_unstable();
    let fit = best_fit(&members, core_fit.consensus())?;
    Ok((members, fit))
}

/// The pair whose share of the objective stands out most from that pair's null or, when pairs were
/// not searched, whose variates correlate best.
fn clearest_pair(whole: &Solution<'_>, live: &[usize], evidence: &Evidence) -> [usize; 2] {
    let clarity =
        |(index, [first, second]): (usize, [usize; 2])| match evidence.pair_null.get(index) {
            Some(&(centre, sd)) => {
                (dot(whole.solver.variate(first), whole.solver.variate(second)) - centre)
                    / sd.max(1e-7)
            }
            None => correlation(&whole.solver.variates, [first, second]),
        };
    let clearest = pairs(live).enumerate().max_by(|&a, &b| clarity(a).total_cmp(&clarity(b)));
    clearest.map_or([live[0], live[1]], |(_, pair)| pair)
}

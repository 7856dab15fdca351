//! Components of one feature per view: match, test, choose the members, regress out, and again.
//!
//! The strongest set of each size is standardised over the data and the surrogates together, and the
//! statistic is the largest of those, so a component of a few views is found beside one of all.

use mcp_stats::{
    Units, View,
    linalg::{Operand, add_scaled, column},
    stats,
};
use nalgebra::{DMatrix, DVector};

use crate::{
    Component, Error, Origin, Search, Termination, Verdict,
    cliques::{Agreement, Open, Pick, unit_features},
    deflation::Residuals,
    levelling::levelled,
    sampler::{Sample, Sampler, p_value},
    solver::Solution,
};

/// Standard deviations by which a lone pair must stand out more than a larger set. Pairs are many, and
/// would otherwise take much of the power.
const PAIR_HANDICAP: f64 = 0.5;

/// With this many units, the curvature of a component can be seen, and would come out as another.
const FEWEST_FOR_CURVES: usize = 40;

/// The strongest set of one size in one data set.
struct Best {
    strength: f64,
    correlation: f64,
}

/// What the test says about the best component left in the views.
struct Evidence {
    /// The statistic of the data, then of each surrogate.
    statistics: Vec<f64>,
    /// The size of set that stands out most.
    size: usize,
    /// The mean correlation of the surrogates' strongest set, by size from two up.
    null_correlations: Vec<f64>,
}

pub(crate) fn run(
    search: &Search<'_>,
    views: &[View],
    units: &Units,
) -> Result<Vec<Component>, Error> {
    let (settings, original) = (&search.settings, Residuals::new(views, units));
    let levelled = levelled(&original)?;
    let mut residuals = Residuals::new(&levelled, units);
    let mut components: Vec<Component> = Vec::new();
    while components.len() < settings.components && residuals.live().len() >= 2 {
        let (live, number) = (residuals.live(), components.len() + 1);
        let sampler = |purpose: &str, most_permutations| Sampler {
            search,
            residuals: &residuals,
            permutations: settings.permutations,
            most_permutations,
            seed: settings.seed.named(purpose).nth(number),
            stage: format!("{purpose} of component {number}"),
        };
        let matters = components.iter().all(Component::is_reported);
        let evidence = test(
            &sampler("significance", if matters { settings.most_permutations } else { 0 }),
            &live,
        )?;
        let p_value = p_value(&evidence.statistics);
        let mut verdict = Verdict::of(p_value <= settings.alpha, &components);

        let agreement = Agreement::new(&residuals.stack);
        let mut picks = agreement.cliques(&live).swap_remove(evidence.size - 2).picks;
        if verdict == Verdict::Reported {
            picks = members(&sampler("membership", 0), &live, agreement.core(&picks))?;
        }
        let (correlation, null_correlation) =
            (agreement.correlation(&picks), evidence.null_correlations[picks.len() - 2]);
        if verdict == Verdict::Reported && correlation <= null_correlation {
            verdict = Verdict::Uncorrelated;
        }
        let solution = solution(&original, &picks);
        let mut members: Vec<usize> =
            picks.iter().map(|pick| pick.view).filter(|_| verdict == Verdict::Reported).collect();
        members.sort_unstable();
        components.push(Component {
            weights: original.original_weights(&solution.weights),
            variates: solution.variates,
            members,
            p_value,
            statistic: evidence.statistics[0],
            null_statistics: evidence.statistics[1..].to_vec(),
            verdict,
            correlation,
            null_correlation,
            sparsity: 0.0,
            origin: Origin::Matching,
            termination: Termination::Converged,
        });
        deflate(&mut residuals, &picks);
    }
    Ok(components)
}

/// The weights of each component's best match among its members, in other views.
pub(crate) fn refit(
    components: &[&Component],
    views: &[View],
    units: &Units,
) -> Result<Vec<Vec<DVector<f64>>>, Error> {
    let original = Residuals::new(views, units);
    let levelled = levelled(&original)?;
    let mut residuals = Residuals::new(&levelled, units);
    let mut all = Vec::new();
    for component in components {
        mcp_stats::Error::check_length("the list of views", views.len(), component.weights.len())?;
        let mut live = residuals.live();
        live.retain(|view| component.members.contains(view));
        let mut picks = Vec::new();
        if live.len() >= 2 {
            picks =
                Agreement::new(&residuals.stack).cliques(&live).swap_remove(live.len() - 2).picks;
            deflate(&mut residuals, &picks);
        }
        all.push(original.original_weights(&solution(&original, &picks).weights));
    }
    Ok(all)
}

fn test(sampler: &Sampler<'_>, live: &[usize]) -> Result<Evidence, Error> {
    let all: Vec<usize> = (0..live.len()).collect();
    let measure = |sample: &Sample| {
        let agreement = Agreement::new(&sample.stack);
        let best = |clique: &crate::cliques::Clique| Best {
            strength: clique.strength,
            correlation: agreement.correlation(&clique.picks),
        };
        Ok(agreement.cliques(&all).iter().map(best).collect::<Vec<_>>())
    };
    let smallest = if sampler.search.settings.pairwise { 2 } else { live.len() };
    let weigh = |draws: &[Vec<Best>]| {
        let (mut statistics, mut best_size) = (vec![f64::MIN; draws.len()], smallest);
        for size in smallest..=live.len() {
            let (centre, sd) = stats::mean_and_sd(&Vec::from_iter(
                draws.iter().map(|draw| draw[size - 2].strength),
            ));
            let handicap = if size == 2 && live.len() > 2 { PAIR_HANDICAP } else { 0.0 };
            // Strengths that differ by little more than rounding must tie, not be blown up.
            let z = |draw: &[Best]| if sd > 1e-7 { (draw[size - 2].strength - centre) / sd } else { 0.0 } - handicap;
            if z(&draws[0]) > statistics[0] {
                best_size = size;
            }
            for (largest, draw) in statistics.iter_mut().zip(draws) {
                *largest = largest.max(z(draw));
            }
        }
        (statistics, best_size)
    };
    let draws = sampler.draw(None, live, measure, |draws| p_value(&weigh(draws).0))?;
    let (statistics, size) = weigh(&draws);
    let null_correlation = |at: usize| {
        stats::mean(&Vec::from_iter(draws[1..].iter().map(|draw| draw[at].correlation)))
    };
    Ok(Evidence {
        statistics,
        size,
        null_correlations: (0..live.len() - 1).map(null_correlation).collect(),
    })
}

/// The core, and the other views whose best feature follows it better than in surrogates, at a false
/// discovery rate over the views.
fn members(sampler: &Sampler<'_>, live: &[usize], core: [Pick; 2]) -> Result<Vec<Pick>, Error> {
    let residuals = sampler.residuals;
    let others: Vec<usize> =
        live.iter().copied().filter(|&view| core.iter().all(|pick| pick.view != view)).collect();
    if others.is_empty() {
        return Ok(core.to_vec());
    }
    let features = unit_features(&residuals.stack);
    let mut consensus = DMatrix::zeros(features.nrows(), 1);
    for pick in core {
        add_scaled(consensus.as_mut_slice(), pick.sign, column(&features, pick.feature));
    }
    let [first, second] = core.map(|pick| residuals.views[pick.view].weights());
    let anchor = View::weighted(
        consensus.clone(),
        first.iter().zip(second).map(|(a, b)| (a + b) / 2.0).collect(),
    )?;
    let closest = |Sample { stack, .. }: &Sample| {
        let features = unit_features(stack);
        let pull = Operand::of(&features).t().times(Operand::from_columns(
            column(&features, 0),
            features.nrows(),
            1,
        ));
        let of_view = |view: usize| {
            stack.features(view).map(|feature| pull[feature].abs()).fold(0.0, f64::max)
        };
        Ok((1..stack.views()).map(of_view).collect::<Vec<f64>>())
    };
    let p_values = |draws: &[Vec<f64>]| -> Vec<f64> {
        (0..others.len())
            .map(|other| p_value(&Vec::from_iter(draws.iter().map(|draw| draw[other]))))
            .collect()
    };
    let draws = sampler.draw(Some(anchor), &others, closest, |draws| {
        p_values(draws).into_iter().fold(1.0, f64::min)
    })?;

    let pull = Operand::of(&features).t().times(Operand::of(&consensus));
    let mut picks = core.to_vec();
    for (&view, adjusted) in others.iter().zip(stats::benjamini_hochberg(&p_values(&draws))) {
        if adjusted <= sampler.search.settings.alpha {
            picks.extend(Open::new(&residuals.stack, &[view]).strongest(pull.as_slice()));
        }
    }
    Ok(picks)
}

/// The picked features as they were before any clipping or deflation.
fn solution(original: &Residuals<'_>, picks: &[Pick]) -> Solution {
    let mut weights = vec![0.0; original.stack.values.ncols()];
    for pick in picks {
        weights[pick.feature] = pick.sign;
    }
    let mut solution =
        original.solution(&Vec::from_iter(picks.iter().map(|pick| pick.view)), &weights);
    solution.orient();
    solution
}

/// Regresses every view on the mean of the picked features, and each member on its own as well.
///
/// A view's own feature measures the component with error. Regressing on that alone leaves a trace of
/// the component in the view's other features, and with many units the traces make a second component.
fn deflate(residuals: &mut Residuals<'_>, picks: &[Pick]) {
    let features = unit_features(&residuals.stack);
    let mut sums = vec![0.0; features.nrows()];
    let mut counts = vec![0.0; features.nrows()];
    for pick in picks {
        add_scaled(&mut sums, pick.sign, column(&features, pick.feature));
        add_scaled(&mut counts, 1.0, residuals.views[pick.view].weights());
    }
    let mut vectors = Vec::new();
    for view in residuals.views {
        let means: Vec<f64> = (0..sums.len())
            .map(|unit| view.weights()[unit] * sums[unit] / counts[unit].max(1.0))
            .collect();
        let squares = (view.present().count() >= FEWEST_FOR_CURVES)
            .then(|| means.iter().map(|mean| mean * mean).collect());
        vectors.push(Vec::from_iter(std::iter::once(means).chain(squares)));
    }
    for pick in picks {
        vectors[pick.view].push(column(&features, pick.feature).to_vec());
    }
    residuals.regress_out(vectors);
}

//! One permutation test that covers every search: all views at each bound, and each pair.
//!
//! Every search's objective is standardised over the data and the surrogates together, and the
//! statistic is the largest of them (Westfall and Young's max-T). The data and the surrogates are
//! treated alike, so the p-value is exact and allows for having searched many ways.

use mcp_core::{Error, Monitor, NullModel, Seed, linalg::column, stats};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{
    Settings,
    component::mean_correlation,
    deflation::Residuals,
    pairs,
    solver::{Effort, Solver, Stack},
};

/// Draws surrogates in parallel batches, until a test has its answer.
pub(crate) struct Sampler<'a> {
    pub residuals: &'a Residuals<'a>,
    pub null: &'a dyn NullModel,
    pub settings: &'a Settings,
    pub monitor: &'a dyn Monitor,
    pub seed: Seed,
    pub permutations: usize,
    pub stage: String,
}

impl Sampler<'_> {
    /// `measure` of the data, then of each surrogate. `least_p` gives the smallest p-value so far.
    pub fn draw<T: Send>(
        &self,
        measure: impl Fn(Stack) -> T + Sync,
        least_p: impl Fn(&[T]) -> f64,
    ) -> Result<Vec<T>, Error> {
        let total = self.permutations;
        let mut measures = vec![measure(self.residuals.stack.clone())];
        while measures.len() <= total {
            let done = measures.len() - 1;
            self.monitor.checkpoint(&self.stage, done, total)?;
            let batch = (done..total.min(done + (done / 2).clamp(128, 2048))).into_par_iter();
            let batch = batch
                .map(|draw| Ok(measure(self.residuals.surrogate(self.null, self.seed.nth(draw))?)));
            measures.extend(batch.collect::<Result<Vec<_>, Error>>()?);
            let p_value = least_p(&measures);
            if p_value * measures.len() as f64 > 100.0 && p_value > 2.0 * self.settings.alpha {
                break;
            }
        }
        self.monitor.checkpoint(&self.stage, total, total)?;
        Ok(measures)
    }
}

/// The share of the statistics that reach the first, which is the data's.
pub(crate) fn p_value(statistics: &[f64]) -> f64 {
    let observed = statistics[0] - 1e-9 * (1.0 + statistics[0].abs());
    statistics.iter().filter(|&&statistic| statistic >= observed).count() as f64
        / statistics.len() as f64
}

/// The objectives of one data set.
struct Objectives {
    by_bound: Vec<f64>,
    by_pair: Vec<f64>,
    correlation: f64,
}

/// What the test says about the best component left in the views.
pub(crate) struct Evidence {
    pub p_value: f64,
    /// The bound, as a fraction, whose objective stands out most.
    pub sparsity: f64,
    /// The best pair, if the component is significant only thanks to it.
    pub only_pair: Option<[usize; 2]>,
    /// The mean and standard deviation of each pair's objective, if pairs were searched.
    pub pair_null: Vec<(f64, f64)>,
    pub null_correlation: f64,
}

pub(crate) fn test(sampler: &Sampler<'_>, live: &[usize]) -> Result<Evidence, Error> {
    let fractions = sampler.settings.sparsity.candidates();
    let bounds: Vec<_> =
        fractions.iter().map(|&fraction| sampler.residuals.stack.bounds(fraction)).collect();
    let searched: Vec<_> =
        pairs(live).filter(|_| sampler.settings.pairwise && live.len() > 2).collect();
    let overall = |draws: &[Objectives]| {
        let (all, pair) =
            (Maximum::of(draws, |draw| &draw.by_bound), Maximum::of(draws, |draw| &draw.by_pair));
        let larger: Vec<f64> =
            all.statistics.iter().zip(&pair.statistics).map(|(a, b)| a.max(*b)).collect();
        (p_value(if searched.is_empty() { &all.statistics } else { &larger }), all, pair)
    };
    let draws =
        sampler.draw(|stack| search(&stack, live, &bounds, &searched), |draws| overall(draws).0)?;
    let (p, all, pair) = overall(&draws);
    let needs_pair =
        p <= sampler.settings.alpha && p_value(&all.statistics) > sampler.settings.alpha;
    Ok(Evidence {
        p_value: p,
        sparsity: fractions[if needs_pair { fractions.len() / 2 } else { all.best }],
        only_pair: searched.get(pair.best).copied().filter(|_| needs_pair),
        pair_null: pair.moments,
        null_correlation: draws[1..].iter().map(|draw| draw.correlation).sum::<f64>()
            / (draws.len() - 1) as f64,
    })
}

/// Pairs are searched at the middle one of the bounds.
fn search(
    full: &Stack,
    live: &[usize],
    bounds: &[Vec<f64>],
    searched: &[[usize; 2]],
) -> Objectives {
    let compressed = full.compressed();
    let stack = &compressed.as_ref().unwrap_or(full).padded();
    let rows = stack.values.nrows();
    let mut row_squares = DMatrix::zeros(rows, stack.views());
    for (view, squares) in row_squares.as_mut_slice().chunks_exact_mut(rows).enumerate() {
        for feature in stack.features(view) {
            squares
                .iter_mut()
                .zip(column(&stack.values, feature))
                .for_each(|(sum, value)| *sum += value * value);
        }
    }
    let mut solver = Solver::new(stack);
    let direction = solver.rough_direction(live, &row_squares, 6);
    let mut objectives = Objectives { by_bound: Vec::new(), by_pair: Vec::new(), correlation: 0.0 };
    for bounds in bounds {
        solver.follow(live, &direction, bounds);
        objectives.by_bound.push(solver.ascend(live, bounds, Effort::QUICK).0);
        objectives.correlation += match compressed {
            None => mean_correlation(&solver.variates, live),
            Some(_) => {
                let mut on_units = Solver::new(full);
                on_units.weights.copy_from_slice(&solver.weights);
                live.iter().for_each(|&view| on_units.refresh(view));
                mean_correlation(&on_units.variates, live)
            }
        };
    }
    objectives.correlation /= bounds.len() as f64;
    let bounds = &bounds[bounds.len() / 2];
    for pair in searched {
        // Following the whole stack's direction saves a power iteration for each pair, and the
        // sweeps soon turn to the pair's own optimum.
        solver.follow(&pair[1..], &direction, bounds);
        objectives.by_pair.push(solver.ascend(pair, bounds, Effort::PAIR).0);
    }
    objectives
}

/// The largest standardised objective of a family of searches.
struct Maximum {
    /// For the data and each surrogate; standardised again, so that families weigh equally.
    statistics: Vec<f64>,
    /// The search that stands out most on the data.
    best: usize,
    moments: Vec<(f64, f64)>,
}

impl Maximum {
    fn of(draws: &[Objectives], family: impl Fn(&Objectives) -> &Vec<f64>) -> Self {
        let mut maximum =
            Self { statistics: vec![f64::MIN; draws.len()], best: 0, moments: Vec::new() };
        for search in 0..family(&draws[0]).len() {
            let mut objectives: Vec<f64> = draws.iter().map(|draw| family(draw)[search]).collect();
            maximum.moments.push(stats::mean_and_sd(&objectives));
            // Objectives that differ by little more than rounding must tie, not be blown up.
            let (centre, sd) = maximum.moments[search];
            objectives
                .iter_mut()
                .for_each(|value| *value = if sd > 1e-7 { (*value - centre) / sd } else { 0.0 });
            if objectives[0] > maximum.statistics[0] {
                maximum.best = search;
            }
            maximum
                .statistics
                .iter_mut()
                .zip(objectives)
                .for_each(|(largest, z)| *largest = largest.max(z));
        }
        stats::standardise(&mut maximum.statistics);
        maximum
    }
}

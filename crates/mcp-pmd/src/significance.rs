//! One permutation test that covers every search: all views at each bound, each pair of views, and
//! each pair of single features.
//!
//! Every search's objective is standardised over the data and the surrogates together, and the
//! statistic is the largest of them (Westfall and Young's max-T). The data and the surrogates are
//! treated alike, so the p-value is exact and allows for having searched many ways.

use mcp_stats::{Error, View, linalg::column, stats};
use nalgebra::DMatrix;

use crate::{
    Origin,
    component::mean_correlation,
    method, pairs,
    sampler::{Sample, Sampler, p_value},
    single::Singles,
    solver::{Effort, Solver},
};

/// Standard deviations by which single features must stand out more than the other searches. They
/// stand out far when they matter, and so take little of the others' power.
const SINGLES_HANDICAP: f64 = 1.0;

/// The objectives of one data set.
#[derive(Default)]
struct Objectives {
    by_bound: Vec<f64>,
    by_pair: Vec<f64>,
    /// Empty, or the best correlation of two single features, on Fisher's scale.
    single: Vec<f64>,
    single_views: [usize; 2],
    correlation: f64,
}

/// What the test says about the best component left in the views.
pub(crate) struct Evidence {
    pub p_value: f64,
    /// The test statistic of the data, then of each surrogate.
    pub statistics: Vec<f64>,
    pub origin: Origin,
    /// The bound, as a fraction, whose objective stands out most.
    pub sparsity: f64,
    /// The best pair of views, if the search of all views is not significant.
    pub only_pair: Option<[usize; 2]>,
    /// Each pair that was searched, with the mean and standard deviation of its objective.
    pub pair_null: Vec<([usize; 2], (f64, f64))>,
    pub null_correlation: f64,
}

/// The searches, with views addressed by their position among the live ones.
struct Searches {
    all: Vec<usize>,
    bounds: Vec<Vec<f64>>,
    pairs: Vec<[usize; 2]>,
    singles: bool,
    /// For each pair of views, the share of their weight that lies in units they both have; zero if those are too few.
    overlaps: Vec<f64>,
}

pub(crate) fn test(sampler: &Sampler<'_>, live: &[usize]) -> Result<Evidence, Error> {
    let (settings, custom) = (&sampler.search.settings, sampler.search.decomposition);
    let fractions = if custom.is_some() { vec![1.0] } else { settings.sparsity.candidates() };
    let bounds = |&fraction: &f64| {
        let bounds = sampler.residuals.stack.bounds(fraction);
        live.iter().map(|&view| bounds[view]).collect()
    };
    let (all, pairwise) = (Vec::from_iter(0..live.len()), settings.pairwise && custom.is_none());
    let searches = Searches {
        bounds: fractions.iter().map(bounds).collect(),
        pairs: pairs(&all)
            .filter(|pair| {
                pairwise && live.len() > 2 && sampler.residuals.meet(pair.map(|at| live[at]))
            })
            .collect(),
        singles: pairwise,
        overlaps: pairs(live)
            .map(|pair| {
                if sampler.residuals.meet(pair) {
                    overlap(pair.map(|view| &sampler.residuals.views[view]))
                } else {
                    0.0
                }
            })
            .collect(),
        all,
    };
    let measure = |sample: &Sample| {
        let Some(decomposition) = custom else { return Ok(searches.run(sample)) };
        let solution = method::custom(decomposition, &sample.stack, &searches.all)?;
        let correlation = searches.correlation(sample, &solution.variates);
        Ok(Objectives { by_bound: vec![solution.objective], correlation, ..Objectives::default() })
    };
    let families = |draws: &[Objectives]| {
        let families = [
            Maximum::of(draws, |draw| &draw.by_bound, 0.0),
            Maximum::of(draws, |draw| &draw.by_pair, 0.0),
            Maximum::of(draws, |draw| &draw.single, SINGLES_HANDICAP),
        ];
        let largest = |draw: usize| {
            families.iter().map(|family| family.statistics[draw]).fold(f64::MIN, f64::max)
        };
        (Vec::from_iter((0..draws.len()).map(largest)), families)
    };
    let draws = sampler.draw(None, live, measure, |draws| p_value(&families(draws).0))?;

    let (statistics, [all, pair, _]) = families(&draws);
    // A search must pass against the largest of all the searches. Otherwise a real component of one
    // would let a chance result of another be reported.
    let passes =
        |observed: f64| p_value(&[&[observed], &statistics[1..]].concat()) <= settings.alpha;
    let (origin, only_pair) = if !passes(statistics[0]) || passes(all.statistics[0]) {
        (Origin::AllViews, None)
    } else if passes(pair.statistics[0]) {
        (Origin::Pair, Some(searches.pairs[pair.best]))
    } else {
        (Origin::SingleFeatures, Some(draws[0].single_views))
    };
    Ok(Evidence {
        p_value: p_value(&statistics),
        statistics,
        origin,
        sparsity: fractions[if origin == Origin::Pair { fractions.len() / 2 } else { all.best }],
        only_pair: only_pair.map(|pair| pair.map(|at| live[at])),
        pair_null: searches
            .pairs
            .iter()
            .map(|pair| pair.map(|at| live[at]))
            .zip(pair.moments)
            .collect(),
        null_correlation: stats::mean(&Vec::from_iter(
            draws[1..].iter().map(|draw| draw.correlation),
        )),
    })
}

fn overlap([first, second]: [&View; 2]) -> f64 {
    let share = |own: &View, other: &View| {
        other.present().map(|unit| own.weights()[unit]).sum::<f64>()
            / own.weights().iter().sum::<f64>()
    };
    (share(first, second) * share(second, first)).sqrt()
}

impl Searches {
    /// Pairs are searched at the middle one of the bounds.
    fn run(&self, sample: &Sample) -> Objectives {
        let (full, all) = (&sample.stack, &self.all[..]);
        let compressed = full.compressed();
        let stack = &compressed.as_ref().unwrap_or(full).padded();
        let mut row_squares = vec![0.0; stack.values.nrows()];
        for feature in (0..stack.values.ncols()).map(|feature| column(&stack.values, feature)) {
            row_squares.iter_mut().zip(feature).for_each(|(sum, value)| *sum += value * value);
        }
        let mut solver = Solver::new(stack);
        let direction = solver.rough_direction(all, &row_squares, 6);
        let mut objectives = Objectives::default();
        for bounds in &self.bounds {
            solver.follow(all, &direction, bounds);
            objectives.by_bound.push(solver.ascend(all, bounds, Effort::QUICK).0);
            objectives.correlation += match compressed {
                None => self.correlation(sample, &solver.variates),
                Some(_) => self.correlation(
                    sample,
                    &Solver::new(full).evaluate(all, &solver.weights).variates,
                ),
            } / self.bounds.len() as f64;
        }
        let bounds = &self.bounds[self.bounds.len() / 2];
        // Following the whole stack's direction saves a power iteration for each pair, and the
        // sweeps soon turn to the pair's own optimum.
        if let Some(products) = &sample.products {
            objectives.by_pair = solver.ascend_pairs(products, &self.pairs, &direction, bounds);
        } else {
            for pair in &self.pairs {
                solver.follow(&pair[1..], &direction, bounds);
                objectives.by_pair.push(solver.ascend(pair, bounds, Effort::PAIR).0);
            }
        }
        if self.singles && sample.products.is_none() {
            let best = Singles::new(full).best_pair();
            objectives.single.push(best[0].correlation.abs().min(1.0 - 1e-9).atanh());
            objectives.single_views = best.map(|pick| pick.view);
        }
        objectives
    }

    /// The mean correlation of the variates, each pair over the units that it shares.
    fn correlation(&self, sample: &Sample, variates: &DMatrix<f64>) -> f64 {
        if sample.products.is_none() {
            return mean_correlation(variates, &self.all);
        }
        let shared = pairs(&self.all).zip(&self.overlaps).filter(|&(_, &overlap)| overlap > 0.0);
        shared
            .map(|(pair, overlap)| {
                let [a, b] = pair.map(|view| variates.column(view));
                (a.dot(&b) / (a.norm() * b.norm() * overlap).max(1e-300)).min(1.0)
            })
            .sum::<f64>()
            / self.overlaps.iter().filter(|&&overlap| overlap > 0.0).count().max(1) as f64
    }
}

/// The largest standardised objective of a family of searches.
struct Maximum {
    /// For the data and each surrogate; standardised again, so that families weigh equally. The
    /// lowest number if the family is empty.
    statistics: Vec<f64>,
    /// The search that stands out most on the data.
    best: usize,
    moments: Vec<(f64, f64)>,
}

impl Maximum {
    fn of(draws: &[Objectives], family: impl Fn(&Objectives) -> &Vec<f64>, handicap: f64) -> Self {
        let mut maximum =
            Self { statistics: vec![-1e9; draws.len()], best: 0, moments: Vec::new() };
        for search in 0..family(&draws[0]).len() {
            let objectives: Vec<f64> = draws.iter().map(|draw| family(draw)[search]).collect();
            let (centre, sd) = stats::mean_and_sd(&objectives);
            maximum.moments.push((centre, sd));
            // Objectives that differ by little more than rounding must tie, not be blown up.
            let z = |value: f64| if sd > 1e-7 { (value - centre) / sd } else { 0.0 };
            if z(objectives[0]) > maximum.statistics[0] {
                maximum.best = search;
            }
            maximum
                .statistics
                .iter_mut()
                .zip(objectives)
                .for_each(|(largest, value)| *largest = largest.max(z(value)));
        }
        if !maximum.moments.is_empty() {
            stats::standardise(&mut maximum.statistics);
            maximum.statistics.iter_mut().for_each(|z| *z -= handicap);
        }
        maximum
    }
}

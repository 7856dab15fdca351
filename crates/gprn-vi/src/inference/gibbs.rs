//! The exact posterior, by drawing W given f and f given W.
//!
//! Given f the effects are Gaussian, so their moments are averaged analytically over the draws of
//! f (Rao-Blackwellisation), and only those draws are kept.

use gp_core::{Cholesky, Gaussian, Structured};
use mcp_stats::{
    Monitor, Rng, Seed,
    linalg::{column, vectorised},
};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::chains::r_hat_and_size;
use crate::{
    Diagnostics, Error, Model, Posterior,
    conditional::{Pull, draw_effects, draw_from_prior, draw_step, select},
    outer_products,
    posterior::Coupling,
    process::{add_sandwich, scale_rows},
    product,
};

/// The settings of the sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gibbs {
    /// Independent chains, each started from a draw of the prior; 4.
    pub chains: usize,
    /// Sweeps discarded at the start of each chain; 100.
    pub warmup: usize,
    /// Draws kept from each chain; 300.
    pub draws: usize,
    /// While the chains disagree (R-hat above 1.05), they go on with three times the sweeps per draw,
    /// and what came before counts as warm-up. This is the most sweeps per draw. By default it is 9
    /// for small models, and falls to 1 as a sweep gets dearer.
    pub most_thinning: Option<usize>,
}

impl Default for Gibbs {
    fn default() -> Self {
        Self { chains: 4, warmup: 100, draws: 300, most_thinning: None }
    }
}

/// One chain's draws, the last of which is its state.
#[derive(Default)]
struct Chain {
    /// Samples x sources, the bias included.
    features: Vec<DMatrix<f64>>,
    /// For each draw, the time averages of the effects and of f.
    averages: Vec<Vec<f32>>,
}

impl Gibbs {
    /// Samples the posterior.
    pub fn run(
        &self,
        model: &Model,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Posterior, Error> {
        mcp_stats::Error::check_setting(
            "chains",
            self.chains,
            (1..=1000).contains(&self.chains),
            "from 1 to 1,000",
        )?;
        mcp_stats::Error::check_setting(
            "draws",
            self.draws,
            (4..=1_000_000).contains(&self.draws),
            "from 4 to 1,000,000",
        )?;
        let (samples, edges) =
            (model.samples(), model.mask.sources.iter().map(Vec::len).sum::<usize>());
        let sweep_cost = samples * samples * (model.mask.series() * samples + 20 * edges);
        let most_thinning = self.most_thinning.unwrap_or((30_000_000 / sweep_cost).min(9));
        let mut chains: Vec<Chain> = (0..self.chains).map(|_| Chain::default()).collect();
        let mut thinning = 1;
        let (r_hat, effective_draws) = loop {
            let advance = |(index, chain): (usize, &mut Chain)| {
                *chain = self.chain(
                    model,
                    chain.features.pop(),
                    thinning,
                    &mut seed.nth(thinning).nth(index).rng(),
                    monitor,
                )?;
                Ok::<_, Error>(())
            };
            chains.par_iter_mut().enumerate().try_for_each(advance)?;
            let trace = |at: usize| {
                chains
                    .iter()
                    .map(|chain| chain.averages.iter().map(|draw| f64::from(draw[at])).collect())
                    .collect::<Vec<_>>()
            };
            let checks = (0..chains[0].averages[0].len())
                .into_par_iter()
                .map(|at| r_hat_and_size(&trace(at)));
            let worst = checks.reduce(|| (1.0, f64::INFINITY), |a, b| (a.0.max(b.0), a.1.min(b.1)));
            if worst.0 <= 1.05 || thinning > most_thinning / 3 {
                break worst;
            }
            thinning *= 3;
        };

        let draws: Vec<DMatrix<f64>> =
            chains.into_iter().flat_map(|chain| chain.features).collect();
        let effects = (0..model.mask.series()).into_par_iter().map(|target| {
            monitor.checkpoint("effects", target, model.mask.series())?;
            effect_moments(model, target, &draws)
        });
        Ok(Posterior {
            model: model.clone(),
            effects: effects.collect::<Result<_, _>>()?,
            features: (0..model.mask.series())
                .map(|series| feature_moments(series, &draws))
                .collect(),
            dependence: Coupling::Exact { draws },
            diagnostics: Diagnostics::Sampler { r_hat, effective_draws },
        })
    }

    fn chain(
        &self,
        model: &Model,
        state: Option<DMatrix<f64>>,
        thinning: usize,
        rng: &mut Rng,
        monitor: &dyn Monitor,
    ) -> Result<Chain, Error> {
        let series = model.mask.series();
        let start: Vec<_> = (0..series).map(|index| draw_from_prior(model, index, rng)).collect();
        let warmup = if state.is_some() { 0 } else { self.warmup };
        let mut features =
            state.unwrap_or_else(|| model.with_bias_column(|index| start[index].as_slice()));
        let edges: Vec<_> = (0..series).map(|source| model.mask.targets_of(source)).collect();
        let (mut chain, sweeps) = (Chain::default(), warmup.saturating_add(self.draws * thinning));
        for sweep in 0..sweeps {
            if sweep % 8 == 0 {
                monitor.checkpoint("sampling", sweep, sweeps)?;
            }
            let drawn = (0..series).map(|target| draw_effects(model, target, &features, rng));
            let (effects, mut residuals): (Vec<_>, Vec<_>) = drawn.collect::<Result<_, _>>()?;
            for (source, edges) in edges.iter().enumerate() {
                let targets = Targets { edges, effects: &effects, residuals: &mut residuals };
                let step = draw_step(
                    model,
                    source,
                    &features.column(source).into(),
                    targets.pull(model),
                    rng,
                )?;
                targets.follow(&step);
                features.column_mut(source).axpy(1.0, &step, 1.0);
            }
            if sweep >= warmup && (sweep + 1 - warmup) % thinning == 0 {
                let latents = effects
                    .iter()
                    .flat_map(mcp_stats::linalg::columns)
                    .chain(mcp_stats::linalg::columns(&features).take(series));
                chain
                    .averages
                    .push(latents.map(|values| mcp_stats::stats::mean(values) as f32).collect());
                chain.features.push(features.clone());
            }
        }
        Ok(chain)
    }
}

/// The targets of one source, as a sweep finds them.
struct Targets<'a> {
    /// Each target, with the source's position among its sources.
    edges: &'a [(usize, usize)],
    effects: &'a [DMatrix<f64>],
    residuals: &'a mut [DVector<f64>],
}

impl Targets<'_> {
    fn pull(&self, model: &Model) -> Pull {
        let mut precisions = DVector::zeros(model.samples());
        let mut slope = DVector::zeros(model.samples());
        for &(target, slot) in self.edges {
            let terms =
                column(&self.effects[target], slot).iter().zip(self.residuals[target].as_slice());
            let sums = precisions.as_mut_slice().iter_mut().zip(slope.as_mut_slice());
            for ((precision, slope), (effect, residual)) in sums.zip(terms) {
                *precision += effect * effect;
                *slope += effect * residual;
            }
        }
        Pull {
            precisions: precisions.component_div(&model.noise),
            slope: slope.component_div(&model.noise),
        }
    }

    /// Updates the residuals for a step of the source.
    fn follow(self, step: &DVector<f64>) {
        for &(target, slot) in self.edges {
            let changes = column(&self.effects[target], slot).iter().zip(step.as_slice());
            for (residual, (effect, step)) in
                self.residuals[target].as_mut_slice().iter_mut().zip(changes)
            {
                *residual -= effect * step;
            }
        }
    }
}

/// Given f, an effect has mean K D a and covariance K - K D C⁻¹ D K, with a = C⁻¹ y.
pub(crate) fn effect_moments(
    model: &Model,
    target: usize,
    draws: &[DMatrix<f64>],
) -> Result<Vec<Gaussian>, Error> {
    // Neighbouring draws are alike, and more so in a long series, so some of them tell nearly as much as all.
    let step = if model.samples() < Structured::FEWEST_POINTS { 2 } else { 6 };
    let used = draws.iter().step_by(step);
    if let Some(prior) = model.effect_prior_for(target) {
        return prior.moments(model, target, used);
    }
    let (samples, sources, prior) =
        (model.samples(), &model.mask.sources[target], &model.effects.prior.covariance);
    let mut firsts = DMatrix::zeros(samples, sources.len());
    let mut seconds = vec![DMatrix::zeros(samples, samples); sources.len()];
    for features in used.clone() {
        let values = select(features, sources);
        let factor = Cholesky::new(&model.target_covariance(&values))?;
        let (coefficients, mut reduction) =
            (factor.solve(model.data.response(target)), factor.inverse());
        reduction.ger(-1.0, &coefficients, &coefficients, 1.0);
        vectorised(
            #[inline(always)]
            || {
                for (slot, sum) in seconds.iter_mut().enumerate() {
                    add_sandwich(sum, column(&values, slot), &reduction);
                }
            },
        );
        firsts += scale_rows(&coefficients, values);
    }
    let count = used.len() as f64;
    let moments = |(first, second): (nalgebra::DVectorView<'_, f64>, DMatrix<f64>)| {
        let mean = prior * first / count;
        Gaussian {
            covariance: prior
                - product(&product(prior, &second), prior) / count
                - &mean * mean.transpose(),
            mean,
        }
    };
    Ok(firsts.column_iter().zip(seconds).map(moments).collect())
}

fn feature_moments(series: usize, draws: &[DMatrix<f64>]) -> Gaussian {
    let mut values = DMatrix::from_iterator(
        draws[0].nrows(),
        draws.len(),
        draws.iter().flat_map(|draw| column(draw, series)).copied(),
    );
    let mean = values.column_mean();
    values.column_iter_mut().for_each(|mut draw| draw -= &mean);
    Gaussian { mean, covariance: outer_products(&values) / (draws.len() - 1) as f64 }
}

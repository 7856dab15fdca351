//! Coordinate ascent on the evidence lower bound, in closed form.
//!
//! With m and v the mean and variances of a source, D = diag(m), and N the noise:
//!
//! ```text
//! S = (K⁻¹ + diag(v) / N)⁻¹               one per source
//! C = N + sum over sources of D S D       one per target
//! E[W] = S D C⁻¹ y
//! ```
//!
//! The families share these means and differ in their covariances.

use gp_core::{Cholesky, Gaussian};
use mcp_stats::{
    Monitor,
    linalg::{add_scaled, column, dot},
};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{
    Diagnostics, Error, Inference, Model, Posterior,
    posterior::Coupling,
    process::{Process, Tilted, add_sandwich, scale_rows},
};

const MOST_SWEEPS: usize = 5000;
/// The largest change of a mean of f, in its prior deviations, at which to stop.
const TOLERANCE: f64 = 1e-5;
/// How far each mean of f moves, as a multiple of the way to its optimum. The bound is quadratic in
/// that mean, so anything below 2 still raises it, and overshooting saves sweeps.
const RELAXATION: f64 = 1.6;

/// What the targets need from one source; empty if it has no target.
#[derive(Default)]
struct Source {
    mean: DVector<f64>,
    /// S, and how much smaller its log-determinant is than the prior's.
    shrunk: DMatrix<f64>,
    log_shrinkage: f64,
    /// In the families with independent edges: their shared covariance and its log-shrinkage.
    edge: Option<(DMatrix<f64>, f64)>,
}

/// The distribution of one target's effects.
struct Target {
    /// Samples x sources: the means, and the variances before the effects are coupled.
    means: DMatrix<f64>,
    variances: DMatrix<f64>,
    /// In the per-target family, U = L⁻¹ D S for each source, with L the factor of C. The effects of
    /// sources j and l are coupled by the covariance -U_j' U_l.
    couplings: Vec<DMatrix<f64>>,
    factor: Cholesky,
    /// The target's share of the bound, with its effects at their optimum.
    bound: f64,
}

pub(super) fn fit(
    model: &Model,
    family: Inference,
    monitor: &dyn Monitor,
) -> Result<Posterior, Error> {
    let start = |process: &Process| {
        let none = DVector::zeros(model.samples());
        let (covariance, log_shrinkage) = best_covariance(
            process,
            &Tilted::new(&process.prior.covariance, &none)?,
            &none,
            family,
        );
        Ok((Gaussian { mean: process.prior.mean.clone(), covariance }, log_shrinkage / 2.0))
    };
    let (mut features, mut divergences): (Vec<_>, Vec<_>) =
        model.features.iter().map(start).collect::<Result<_, Error>>()?;
    // Each mean of f is its prior mean plus its prior covariance times these.
    let mut coefficients = vec![DVector::zeros(model.samples()); features.len()];
    let (mut elbo, mut change) = (Vec::new(), f64::INFINITY);
    // Below this much work per task, threads cost more than they save.
    let batch = (50_000 / model.samples().pow(3)).max(1);
    let is_used: Vec<bool> =
        (0..=features.len()).map(|source| !model.mask.targets_of(source).is_empty()).collect();
    loop {
        monitor.checkpoint("variational inference", elbo.len(), MOST_SWEEPS)?;
        let sources = (0..features.len() + 1).into_par_iter().with_min_len(batch).map(|index| {
            if is_used[index] {
                Source::new(model, features.get(index), family)
            } else {
                Ok(Source::default())
            }
        });
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        let targets = (0..features.len())
            .into_par_iter()
            .with_min_len(batch)
            .map(|index| Target::new(model, index, &sources));
        let targets = targets.collect::<Result<Vec<_>, _>>()?;
        elbo.push(
            targets.iter().map(|target| target.bound).sum::<f64>()
                - divergences.iter().sum::<f64>(),
        );

        let converged = change < TOLERANCE;
        if converged || elbo.len() == MOST_SWEEPS {
            return Ok(finish(
                model,
                features,
                sources,
                targets,
                Diagnostics::Variational { elbo, converged },
            ));
        }
        change = update_features(
            model,
            family,
            &sources,
            &targets,
            &mut features,
            &mut coefficients,
            &mut divergences,
        )?;
    }
}

/// The best covariance in the family for a function seen with these precisions, and its log-shrinkage.
fn best_covariance(
    process: &Process,
    tilted: &Tilted<'_>,
    precisions: &DVector<f64>,
    family: Inference,
) -> (DMatrix<f64>, f64) {
    if family != Inference::Factorised {
        return (tilted.covariance(), tilted.log_shrinkage());
    }
    let diagonal = process.factor.inverse().diagonal() + precisions;
    (
        DMatrix::from_diagonal(&diagonal.map(f64::recip)),
        process.factor.log_determinant()
            + diagonal.iter().map(|precision| precision.ln()).sum::<f64>(),
    )
}

impl Source {
    /// `feature` is `None` for the bias.
    fn new(model: &Model, feature: Option<&Gaussian>, family: Inference) -> Result<Self, Error> {
        let (prior, samples) = (&model.effects.prior.covariance, model.samples());
        let (mean, variances) = feature
            .map_or((DVector::repeat(samples, 1.0), DVector::zeros(samples)), |feature| {
                (feature.mean.clone(), feature.variances())
            });
        let tilted = Tilted::new(prior, &variances.component_div(&model.noise))?;
        let edge = if family == Inference::PerTarget {
            None
        } else {
            let precisions = (&variances + mean.component_mul(&mean)).component_div(&model.noise);
            Some(best_covariance(
                &model.effects,
                &Tilted::new(prior, &precisions)?,
                &precisions,
                family,
            ))
        };
        Ok(Self { mean, shrunk: tilted.covariance(), log_shrinkage: tilted.log_shrinkage(), edge })
    }
}

impl Target {
    fn new(model: &Model, index: usize, all: &[Source]) -> Result<Self, Error> {
        let sources = || model.mask.sources[index].iter().map(|&source| &all[source]);
        let mut covariance = DMatrix::from_diagonal(&model.noise);
        sources().for_each(|source| {
            add_sandwich(&mut covariance, source.mean.as_slice(), &source.shrunk)
        });
        let factor = Cholesky::new(&covariance)?;
        let coefficients = factor.solve(model.data.response(index));
        let zeros = DMatrix::zeros(model.samples(), sources().len());
        let mut target = Self {
            means: zeros.clone(),
            variances: zeros,
            couplings: Vec::new(),
            bound: factor.log_density(model.data.response(index)),
            factor,
        };

        // At its optimum each family's bound is this Gaussian density with the determinants of its
        // own covariances: the traces in the expected error and in the divergence cancel.
        if sources().any(|source| source.edge.is_some()) {
            target.bound += (target.factor.log_determinant()
                - model.noise.iter().map(|variance| variance.ln()).sum::<f64>())
                / 2.0;
        }
        for (slot, source) in sources().enumerate() {
            let (covariance, log_shrinkage) = source
                .edge
                .as_ref()
                .map_or((&source.shrunk, source.log_shrinkage), |(covariance, log)| {
                    (covariance, *log)
                });
            target
                .means
                .set_column(slot, &(&source.shrunk * source.mean.component_mul(&coefficients)));
            target.variances.set_column(slot, &covariance.diagonal());
            target.couplings.extend(
                source
                    .edge
                    .is_none()
                    .then(|| target.factor.whiten(scale_rows(&source.mean, source.shrunk.clone()))),
            );
            target.bound -= log_shrinkage / 2.0;
        }
        Ok(target)
    }
}

/// A target's running sums over its sources, at their current means.
struct Explained {
    residual: DVector<f64>,
    /// The sum of U diag(m).
    coupled: DMatrix<f64>,
}

impl Explained {
    /// Accounts for a change in the mean of the source in `slot`.
    fn shift(&mut self, target: &Target, slot: usize, step: &DVector<f64>) {
        self.residual -= target.means.column(slot).component_mul(step);
        if let Some(coupling) = target.couplings.get(slot) {
            for (t, sums) in self.coupled.as_mut_slice().chunks_exact_mut(step.len()).enumerate() {
                add_scaled(sums, step[t], column(coupling, t));
            }
        }
    }
}

/// Updates each f in turn, and returns the largest change.
fn update_features(
    model: &Model,
    family: Inference,
    sources: &[Source],
    targets: &[Target],
    features: &mut [Gaussian],
    coefficients: &mut [DVector<f64>],
    divergences: &mut [f64],
) -> Result<f64, Error> {
    let samples = model.samples();
    let explain = |(index, target): (usize, &Target)| {
        let size = if target.couplings.is_empty() { 0 } else { samples };
        let mut explained =
            Explained { residual: model.target(index), coupled: DMatrix::zeros(size, size) };
        model.mask.sources[index]
            .iter()
            .enumerate()
            .for_each(|(slot, &source)| explained.shift(target, slot, &sources[source].mean));
        explained
    };
    let mut explained: Vec<Explained> = targets.iter().enumerate().map(explain).collect();
    let mut largest = 0.0f64;
    for (source, process) in model.features.iter().enumerate() {
        let old = &sources[source].mean;
        if old.is_empty() {
            continue;
        }
        // The expected log-likelihood is quadratic in f: its curvature, and its slope at the old mean.
        let (mut precisions, mut slope) = (DVector::zeros(samples), DVector::zeros(samples));
        for &(index, slot) in &model.mask.targets_of(source) {
            let (Target { means, variances, couplings, .. }, sums) =
                (&targets[index], &explained[index]);
            for t in 0..samples {
                let coupled = |coupling| {
                    [coupling, &sums.coupled]
                        .map(|other| dot(column(coupling, t), column(other, t)))
                };
                let [with_itself, with_all] = couplings.get(slot).map_or([0.0; 2], coupled);
                precisions[t] += (means[(t, slot)].powi(2)
                    + (variances[(t, slot)] - with_itself).max(0.0))
                    / model.noise[t];
                slope[t] += (means[(t, slot)] * sums.residual[t] - variances[(t, slot)] * old[t]
                    + with_all)
                    / model.noise[t];
            }
        }
        let tilted = Tilted::new(&process.prior.covariance, &precisions)?;
        let optimum =
            tilted.coefficients(&(slope + precisions.component_mul(&(old - &process.prior.mean))));
        let coefficients = &mut coefficients[source];
        coefficients.axpy(RELAXATION, &optimum, 1.0 - RELAXATION);
        let shift = &process.prior.covariance * &*coefficients;
        let (covariance, log_shrinkage) = best_covariance(process, &tilted, &precisions, family);
        divergences[source] = (shift.dot(coefficients) - precisions.dot(&covariance.diagonal())
            + log_shrinkage)
            / 2.0;
        features[source] = Gaussian { mean: &process.prior.mean + shift, covariance };

        let step = &features[source].mean - old;
        model
            .mask
            .targets_of(source)
            .into_iter()
            .for_each(|(index, slot)| explained[index].shift(&targets[index], slot, &step));
        largest = largest.max(step.component_div(&process.prior.variances().map(f64::sqrt)).amax());
    }
    Ok(largest)
}

fn finish(
    model: &Model,
    features: Vec<Gaussian>,
    sources: Vec<Source>,
    targets: Vec<Target>,
    diagnostics: Diagnostics,
) -> Posterior {
    let of_target = |(target, from): (&Target, &Vec<usize>)| {
        let of_edge = |(slot, &source): (usize, &usize)| {
            let Source { mean, shrunk, edge, .. } = &sources[source];
            let joint = || shrunk - target.factor.quadratic_form(scale_rows(mean, shrunk.clone()));
            Gaussian {
                mean: target.means.column(slot).into(),
                covariance: edge.as_ref().map_or_else(joint, |(covariance, _)| covariance.clone()),
            }
        };
        from.iter().enumerate().map(of_edge).collect()
    };
    let effects = targets.par_iter().zip(&model.mask.sources).map(of_target).collect();
    let dependence = match targets[0].couplings.is_empty() {
        true => Coupling::None,
        false => Coupling::WithinTarget {
            shrunk: sources.into_iter().map(|source| source.shrunk).collect(),
            factors: targets.into_iter().map(|target| target.factor).collect(),
        },
    };
    Posterior { model: model.clone(), effects, features, dependence, diagnostics }
}

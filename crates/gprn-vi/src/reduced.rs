//! The priors in low-rank form, in which a sweep of the sampler is linear in the samples.
//!
//! A smooth function of many samples has few degrees of freedom. What the form leaves out is far below
//! the white part of each prior.

use gp_core::{Factor, Gaussian, Groups, Structured, modulated, standard_normals};
use mcp_stats::{
    Rng,
    linalg::{Operand, add_scaled, column, columns, columns_mut, dot, multiply, symmetric_eigen},
};
use nalgebra::{DMatrix, DVector};

use crate::{
    Data, Error, Hyperparameters, Model, conditional::select, process::scale_rows, product,
};

/// The variance that a low-rank form may leave out, as a share of its prior's white part.
const LEFT_OUT: f64 = 1e-2;

/// The prior of an effect: U U' + white, where the columns of U are orthogonal.
#[derive(Clone, Debug)]
pub(crate) struct EffectPrior {
    columns: DMatrix<f64>,
    white: f64,
    pub factor: Factor,
}

impl EffectPrior {
    pub fn new(data: &Data, hyperparameters: &Hyperparameters, white: f64) -> Option<Self> {
        if data.times.len() < Structured::FEWEST_POINTS {
            return None;
        }
        let kernel = &*hyperparameters.effect_kernel;
        let tolerance =
            LEFT_OUT * white.min(0.01 * kernel.covariance(data.times[0], data.times[0], false));
        let smooth = Structured::of_kernel(kernel, &data.times, &Groups::NONE, tolerance)?;
        let turn = symmetric_eigen(&Operand::of(smooth.columns()).gram()).ok()?.1;
        let columns = product(smooth.columns(), &turn);
        let factor = smooth.with_variances(std::iter::repeat(white)).factor().ok()?;
        (columns.ncols() > 0).then_some(Self { columns, white, factor })
    }

    /// Whether it is the cheaper form for a target with so many sources.
    pub fn suits(&self, sources: usize) -> bool {
        sources > 0 && Structured::pays(self.columns.nrows(), sources * self.columns.ncols())
    }

    /// The prior covariance times `right`.
    pub fn times(&self, right: &DMatrix<f64>) -> DMatrix<f64> {
        product(&self.columns, &Operand::of(&self.columns).t().times(Operand::of(right)))
            + right * self.white
    }

    /// Each sample's variance from the noise and the effects' white parts.
    fn independent(&self, noise: &DVector<f64>, sources: &DMatrix<f64>) -> DVector<f64> {
        let mut variances = noise.clone();
        for source in columns(sources) {
            for (variance, value) in variances.as_mut_slice().iter_mut().zip(source) {
                *variance += self.white * value * value;
            }
        }
        variances
    }

    /// The factor of a target's covariance given its sources' values.
    pub fn target_factor(
        &self,
        noise: &DVector<f64>,
        sources: &DMatrix<f64>,
    ) -> Result<Factor, Error> {
        let covariance = Structured::new(self.independent(noise, sources));
        Ok(covariance.with_columns(modulated(&self.columns, sources)).factor()?)
    }

    /// The moments of a target's effects over draws of f.
    ///
    /// An effect's covariance is K - K S K, where S is the mean of D C⁻¹ D less the covariance of D C⁻¹ y. Only
    /// S U and the diagonal of S are summed, which gives exact variances. Elsewhere the square of the white part scales S.
    pub fn moments<'a>(
        &self,
        model: &Model,
        target: usize,
        draws: impl ExactSizeIterator<Item = &'a DMatrix<f64>>,
    ) -> Result<Vec<Gaussian>, Error> {
        let (sources, (samples, rank)) = (&model.mask.sources[target], self.columns.shape());
        let count = draws.len() as f64;
        let mut firsts = DMatrix::zeros(samples, sources.len());
        let mut diagonals = DMatrix::zeros(samples, sources.len());
        let mut seconds = DMatrix::zeros(samples, sources.len() * rank);
        for features in draws {
            let values = select(features, sources);
            let factor = self.target_factor(&model.noise, &values)?;
            let weighted = scale_rows(&factor.solve(model.data.response(target)), values.clone());
            let along = Operand::of(&self.columns).t().times(Operand::of(&weighted));
            let mut solved = factor.solved_columns();
            let mut unexplained = DVector::repeat(samples, 1.0);
            for (at, (sum, solved)) in
                columns_mut(&mut seconds).zip(columns_mut(&mut solved)).enumerate()
            {
                multiply(solved, column(&values, at / rank));
                let terms = solved.iter().zip(column(&self.columns, at % rank));
                for (rest, (solved, own)) in unexplained.as_mut_slice().iter_mut().zip(terms) {
                    *rest -= solved * own;
                }
                add_scaled(solved, -along[at], column(&weighted, at / rank));
                add_scaled(sum, 1.0, solved);
            }
            let precisions = unexplained.component_div(&self.independent(&model.noise, &values));
            diagonals += scale_rows(&precisions, values.component_mul(&values));
            diagonals -= weighted.component_mul(&weighted);
            firsts += weighted;
        }
        let of_source = |slot: usize| {
            let first = firsts.columns(slot, 1) / count;
            let on_columns =
                seconds.columns(slot * rank, rank) / count + &first * first.tr_mul(&self.columns);
            let diagonal = diagonals.column(slot) / count + first.column(0).map(|mean| mean * mean);
            Gaussian {
                mean: self.times(&first).column(0).into(),
                covariance: self.shrunk(on_columns, &diagonal),
            }
        };
        Ok((0..sources.len()).map(of_source).collect())
    }

    /// K - K S K, given S U and the diagonal of S, which stands for S outside the span of U.
    fn shrunk(&self, on_columns: DMatrix<f64>, diagonal: &DVector<f64>) -> DMatrix<f64> {
        let squares = DVector::from_iterator(
            self.columns.ncols(),
            columns(&self.columns).map(|own| dot(own, own)),
        );
        let variances = DMatrix::from_diagonal(&squares);
        let to_unit = DMatrix::from_diagonal(&squares.map(|squares| squares.sqrt().recip()));
        let (basis, on_basis) = (&self.columns * &to_unit, on_columns * &to_unit);
        let within = &variances - &variances * basis.tr_mul(&on_basis) * &variances;
        let smooth_half = &basis * within / 2.0 - &on_basis * variances * self.white;
        let white = diagonal.map(|entry| self.white - self.white.powi(2) * entry);
        let exact = smooth_half.component_mul(&basis).column_sum() * 2.0 + &white;

        let beyond_diagonal = (on_basis - scale_rows(diagonal, basis.clone())) * self.white.powi(2);
        let half = smooth_half + &basis * basis.tr_mul(&beyond_diagonal) / 2.0 - beyond_diagonal;
        let mut covariance = Operand::of(&half).times(Operand::of(&basis).t());
        covariance += Operand::of(&basis).times(Operand::of(&half).t());
        crate::process::add_to_diagonal(&mut covariance, white.iter().copied());

        // Scaling restores the exact variances, and keeps the matrix a covariance.
        let scales = exact.zip_map(&covariance.diagonal(), |exact, own| {
            if exact > 0.0 && own > 0.0 { (exact / own).sqrt() } else { 1.0 }
        });
        for (own, scale) in columns_mut(&mut covariance).zip(&scales) {
            for (entry, other) in own.iter_mut().zip(&scales) {
                *entry *= scale * other;
            }
        }
        covariance
    }
}

/// The prior of every series' f before it has seen that series.
#[derive(Clone, Debug)]
pub(crate) struct SeriesPrior {
    covariance: Structured,
    factor: Factor,
    /// The variance of a series around its f, beyond what is known.
    noise: f64,
}

impl SeriesPrior {
    pub fn new(data: &Data, hyperparameters: &Hyperparameters, jitter: f64) -> Option<Self> {
        let (kernel, start) = (&*hyperparameters.series_kernel, data.times[0]);
        let has_white =
            kernel.covariance(start, start, true) != kernel.covariance(start, start, false);
        if data.times.len() < Structured::FEWEST_POINTS || has_white {
            return None;
        }
        let groups = Groups { labels: data.runs.clone(), common: hyperparameters.common_share };
        let covariance = Structured::of_kernel(kernel, &data.times, &groups, LEFT_OUT * jitter)?
            .with_variances(std::iter::repeat(jitter));
        Some(Self {
            factor: covariance.clone().factor().ok()?,
            covariance,
            noise: hyperparameters.series_noise.powi(2),
        })
    }

    /// A draw of f given its own series, and a further log density of `linear` f - `precisions` f² / 2 at each sample.
    pub fn draw(
        &self,
        data: &Data,
        series: usize,
        precisions: &DVector<f64>,
        linear: &DVector<f64>,
        rng: &mut Rng,
    ) -> Result<DVector<f64>, Error> {
        let samples = precisions.len();
        let (values, normals) = (data.series(series), standard_normals(samples, 1, rng));
        // Both are one noisy observation of f, which Matheron's rule perturbs.
        let (mut variances, mut observed) = (DVector::zeros(samples), DVector::zeros(samples));
        for (at, known) in column(&data.noise, series).iter().enumerate() {
            let own = (known + self.noise).recip();
            let variance = (own + precisions[at]).recip();
            variances[at] = variance;
            observed[at] =
                variance * (own * values[at] + linear[at]) + variance.sqrt() * normals[at];
        }
        let error = &observed - self.factor.draws(1, rng).column(0);
        let factor = self.covariance.clone().with_variances(variances.iter().copied()).factor()?;
        Ok(observed - factor.solve(error.as_slice()).component_mul(&variances))
    }
}

#[cfg(test)]
mod tests {
    use mcp_stats::Seed;

    use super::*;
    use crate::{
        Mask,
        conditional::{Pull, draw_effects, draw_from_prior, draw_step},
        inference::gibbs::effect_moments,
        simulate::Simulation,
    };

    const SAMPLES: usize = 130;

    /// One model with the low-rank forms, and without.
    fn models(runs: usize) -> [Model; 2] {
        let mut data =
            Simulation { series: 3, times: SAMPLES, ..Simulation::default() }.run().unwrap().data;
        let mask = Mask::full(3).with_bias();
        let mut hyperparameters = Hyperparameters::learn(&data, &mask).unwrap();
        if runs > 1 {
            data = data.with_runs((0..SAMPLES).map(|at| at % runs).collect()).unwrap();
            hyperparameters.common_share = 0.7;
        }
        let reduced = Model::new(&data, &mask, &hyperparameters).unwrap();
        assert!(reduced.series_prior.is_some() && reduced.effect_prior_for(1).is_some());
        let mut whole = reduced.clone();
        (whole.series_prior, whole.reduced_effects) = (None, None);
        [reduced, whole]
    }

    fn features(model: &Model, rng: &mut Rng) -> DMatrix<f64> {
        let drawn: Vec<_> = (0..3).map(|series| draw_from_prior(model, series, rng)).collect();
        model.with_bias_column(|series| drawn[series].as_slice())
    }

    #[test]
    fn the_effects_moments_are_those_of_the_whole_matrices() {
        let (models, rng) = (models(1), &mut Seed(1).rng());
        let draws: Vec<_> = (0..40).map(|_| features(&models[1], rng)).collect();
        let [reduced, whole] = models.map(|model| effect_moments(&model, 1, &draws).unwrap());
        for (reduced, whole) in reduced.iter().zip(whole) {
            assert!((&reduced.mean - &whole.mean).amax() < 0.002);
            assert!(
                (reduced.variances().map(f64::sqrt) - whole.variances().map(f64::sqrt)).amax()
                    < 0.001
            );
            assert!((reduced.covariance.mean() / whole.covariance.mean() - 1.0).abs() < 0.03);
        }
    }

    #[test]
    fn both_steps_of_a_sweep_draw_from_the_same_distributions() {
        const DRAWS: usize = 1500;
        for models in [models(1), models(5)] {
            let rng = &mut Seed(2).rng();
            let features = features(&models[1], rng);
            let [reduced, whole] = models.map(|model| {
                let mut draws = DMatrix::zeros(DRAWS, 4 * SAMPLES);
                for mut draw in draws.row_iter_mut() {
                    let pull = Pull {
                        precisions: DVector::from_fn(SAMPLES, |at, _| 3.0 * at as f64),
                        slope: DVector::from_fn(SAMPLES, |at, _| 30.0 * (at as f64 / 9.0).sin()),
                    };
                    let step = draw_step(&model, 0, &features.column(0).into(), pull, rng).unwrap();
                    let effects = draw_effects(&model, 1, &features, rng).unwrap().0;
                    draw.copy_from_slice(&[step.as_slice(), effects.as_slice()].concat());
                }
                Vec::from_iter(columns(&draws).map(mcp_stats::stats::mean_and_sd))
            });
            for ((mean, sd), (exact_mean, exact_sd)) in reduced.into_iter().zip(whole) {
                assert!(
                    (mean - exact_mean).abs() < 5.0 * exact_sd * (2.0 / DRAWS as f64).sqrt(),
                    "{mean} {exact_mean} {exact_sd}"
                );
                assert!((sd / exact_sd - 1.0).abs() < 0.13, "{sd} {exact_sd}");
            }
        }
    }
}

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
const LEFT_OUT: f64 = 1e-3;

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
    /// S U is summed exactly. The rest of S, which the square of the white part scales, is taken as diagonal.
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
            for (at, (sum, solved)) in
                columns_mut(&mut seconds).zip(columns_mut(&mut solved)).enumerate()
            {
                multiply(solved, column(&values, at / rank));
                add_scaled(solved, -along[at], column(&weighted, at / rank));
                add_scaled(sum, 1.0, solved);
            }
            let precisions = self.independent(&model.noise, &values).map(f64::recip);
            diagonals += scale_rows(&precisions, values.component_mul(&values));
            firsts += weighted;
        }
        let of_source = |slot: usize| {
            let first = firsts.columns(slot, 1) / count;
            let on_columns =
                seconds.columns(slot * rank, rank) / count + &first * first.tr_mul(&self.columns);
            Gaussian {
                mean: self.times(&first).column(0).into(),
                covariance: self.shrunk(on_columns, &(diagonals.column(slot) / count)),
            }
        };
        Ok((0..sources.len()).map(of_source).collect())
    }

    /// K - K S K, given S U and the diagonal that stands for S outside the span of U.
    fn shrunk(&self, on_columns: DMatrix<f64>, diagonal: &DVector<f64>) -> DMatrix<f64> {
        let squares = DVector::from_iterator(
            self.columns.ncols(),
            columns(&self.columns).map(|own| dot(own, own)),
        );
        let variances = DMatrix::from_diagonal(&squares);
        let to_unit = DMatrix::from_diagonal(&squares.map(|squares| squares.sqrt().recip()));
        let (basis, on_basis) = (&self.columns * &to_unit, on_columns * &to_unit);
        let beyond_diagonal =
            (&on_basis - scale_rows(diagonal, basis.clone())) * self.white.powi(2);
        let within = &variances + basis.tr_mul(&beyond_diagonal)
            - &variances * basis.tr_mul(&on_basis) * &variances;
        let half = &basis * within / 2.0 - beyond_diagonal - on_basis * variances * self.white;
        let mut covariance = Operand::of(&half).times(Operand::of(&basis).t());
        covariance += Operand::of(&basis).times(Operand::of(&half).t());
        let white = diagonal.iter().map(|entry| self.white - self.white.powi(2) * entry);
        crate::process::add_to_diagonal(&mut covariance, white);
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
        let covariance =
            Structured::of_kernel(kernel, &data.times, &groups, 10.0 * LEFT_OUT * jitter)?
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
    use mcp_stats::{Seed, Silent};

    use crate::{Gibbs, Hyperparameters, Mask, Model, simulate::Simulation};

    #[test]
    fn effects_and_their_bands_are_those_of_the_whole_matrices() {
        let simulated =
            Simulation { series: 3, times: 130, ..Simulation::default() }.run().unwrap();
        let in_runs =
            simulated.data.clone().with_runs((0..130).map(|at| at % 5).collect()).unwrap();
        for (data, common_share) in [(&simulated.data, 1.0), (&in_runs, 0.9)] {
            let mask = Mask::new(3, |edge| edge.source == 0).with_bias();
            let mut hyperparameters = Hyperparameters::learn(&simulated.data, &mask).unwrap();
            hyperparameters.common_share = common_share;
            let reduced = Model::new(data, &mask, &hyperparameters).unwrap();
            assert!(reduced.series_prior.is_some() && reduced.effect_prior_for(1).is_some());
            let mut whole = reduced.clone();
            (whole.series_prior, whole.reduced_effects) = (None, None);
            let [reduced, whole] = [reduced, whole]
                .map(|model| Gibbs::default().run(&model, Seed(1), &Silent).unwrap());
            let functions = |posterior: &crate::Posterior| {
                [posterior.effects.concat(), posterior.features.clone()].concat()
            };
            for (reduced, whole) in functions(&reduced).iter().zip(functions(&whole)) {
                assert!((&reduced.mean - &whole.mean).amax() < 0.02);
                assert!(
                    (reduced.variances().map(f64::sqrt) - whole.variances().map(f64::sqrt)).amax()
                        < 0.02
                );
                assert!((reduced.covariance.mean() / whole.covariance.mean() - 1.0).abs() < 0.25);
            }
        }
    }
}

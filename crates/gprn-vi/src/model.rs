use gp_core::{Gaussian, Regression};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{
    Data, Error, Hyperparameters, Mask,
    hyperparameters::regression,
    outer_products,
    process::{Extension, Process, add_to_diagonal},
    reduced::{EffectPrior, SeriesPrior},
};

/// Added to both priors' diagonals, relative to the kernel's variance, as in the authors' package.
/// It also keeps them positive definite when times repeat.
const JITTER: f64 = 1e-5;

/// Data, mask and hyperparameters, ready for inference.
///
/// The [crate's example](crate) builds one.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) data: Data,
    pub(crate) mask: Mask,
    hyperparameters: Hyperparameters,
    pub(crate) smoothers: Vec<Regression>,
    pub(crate) features: Vec<Process>,
    pub(crate) effects: Process,
    /// Each sample's noise variance around the network's prediction.
    pub(crate) noise: DVector<f64>,
    /// The same priors in low-rank form, where the samples are many and the kernels smooth.
    pub(crate) series_prior: Option<SeriesPrior>,
    pub(crate) reduced_effects: Option<EffectPrior>,
}

impl Model {
    /// Builds the priors of the effects and of the smoothed series.
    pub fn new(data: &Data, mask: &Mask, hyperparameters: &Hyperparameters) -> Result<Self, Error> {
        mask.check(data)?;
        let Hyperparameters {
            series_kernel,
            series_noise,
            effect_kernel,
            target_noise,
            common_share,
            ..
        } = hyperparameters;
        for (name, &sd) in [("series_noise", series_noise), ("target_noise", target_noise)] {
            mcp_stats::Error::check_setting(name, sd, sd > 0.0 && sd.is_finite(), "positive")?;
        }
        let (times, start) = (&data.times, data.times[0]);
        let smoothers = (0..mask.series())
            .into_par_iter()
            .map(|index| regression(data, index, series_kernel, *series_noise, *common_share))
            .collect::<Result<Vec<_>, _>>()?;
        let jitter = JITTER * series_kernel.covariance(start, start, false);
        let features = smoothers
            .par_iter()
            .map(|smoother| Process::new(smoother.predict_seen_and(&[])?, jitter))
            .collect::<Result<_, _>>()?;
        let [smooth, total] =
            [false, true].map(|same_point| effect_kernel.covariance(start, start, same_point));
        let white = total - smooth + JITTER * smooth;
        Ok(Self {
            effects: Process::new(smooth_effects(hyperparameters, times), white)?,
            series_prior: SeriesPrior::new(data, hyperparameters, jitter),
            reduced_effects: EffectPrior::new(data, hyperparameters, white),
            noise: DVector::from_vec(data.shared_noise()).add_scalar(target_noise * target_noise),
            data: data.clone(),
            mask: mask.clone(),
            hyperparameters: hyperparameters.clone(),
            smoothers,
            features,
        })
    }

    /// The data.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The allowed edges.
    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    /// The hyperparameters.
    pub fn hyperparameters(&self) -> &Hyperparameters {
        &self.hyperparameters
    }

    /// The prior of every effect and bias over the samples.
    pub fn effect_prior(&self) -> &Gaussian {
        &self.effects.prior
    }

    /// The prior of each series' f over the samples: that series, smoothed.
    pub fn feature_priors(&self) -> impl Iterator<Item = &Gaussian> {
        self.features.iter().map(|process| &process.prior)
    }

    /// Each sample's noise variance around the network's prediction.
    pub fn noise(&self) -> &DVector<f64> {
        &self.noise
    }

    /// The share of the series' variance that smoothing predicts at a left-out sample. Near or
    /// below zero, time explains nothing, and neither can the network.
    pub fn temporal_signal(&self) -> f64 {
        let (mut errors, mut squares) = (0.0, 0.0);
        for (index, smoother) in self.smoothers.iter().enumerate() {
            let (values, centre) =
                (self.data.series(index), mcp_stats::stats::mean(self.data.series(index)));
            for ((value, (predicted, _)), noise) in
                values.iter().zip(smoother.leave_one_out()).zip(&self.noise)
            {
                (errors, squares) = (
                    errors + (value - predicted).powi(2) / noise,
                    squares + (value - centre).powi(2) / noise,
                );
            }
        }
        1.0 - errors / squares
    }

    pub(crate) fn samples(&self) -> usize {
        self.data.times.len()
    }

    pub(crate) fn target(&self, index: usize) -> DVector<f64> {
        DVector::from_column_slice(self.data.response(index))
    }

    /// Samples x sources: `feature(j)` for each series, then ones for the bias.
    pub(crate) fn with_bias_column<'a>(
        &self,
        feature: impl Fn(usize) -> &'a [f64],
    ) -> DMatrix<f64> {
        let series = (0..self.mask.series()).flat_map(feature).copied();
        DMatrix::from_iterator(
            self.samples(),
            self.mask.series() + 1,
            series.chain(std::iter::repeat_n(1.0, self.samples())),
        )
    }

    /// The effects' prior in low-rank form, if that is the cheaper one for this target.
    pub(crate) fn effect_prior_for(&self, target: usize) -> Option<&EffectPrior> {
        self.reduced_effects.as_ref().filter(|prior| prior.suits(self.mask.sources[target].len()))
    }

    /// The covariance of a target given its sources' values, with the effects integrated out.
    pub(crate) fn target_covariance(&self, sources: &DMatrix<f64>) -> DMatrix<f64> {
        let mut covariance = outer_products(sources);
        covariance
            .as_mut_slice()
            .iter_mut()
            .zip(self.effects.prior.covariance.as_slice())
            .for_each(|(value, prior)| *value *= prior);
        add_to_diagonal(&mut covariance, self.noise.iter().copied());
        covariance
    }

    /// The extensions of the effects, and of each smoothed series, to new times.
    pub(crate) fn extensions(&self, times: &[f64]) -> Result<(Extension, Vec<Extension>), Error> {
        let (sampled, all) = (&self.data.times, [&self.data.times, times].concat());
        let features = self.features.par_iter().zip(&self.smoothers).map(|(process, smoother)| {
            Ok(process.extension(smoother.predict_seen_and(times)?, sampled, times))
        });
        let features = features.collect::<Result<_, Error>>()?;
        Ok((
            self.effects.extension(smooth_effects(&self.hyperparameters, &all), sampled, times),
            features,
        ))
    }
}

fn smooth_effects(hyperparameters: &Hyperparameters, times: &[f64]) -> Gaussian {
    Gaussian {
        mean: DVector::zeros(times.len()),
        covariance: hyperparameters.effect_kernel.cross(times, times),
    }
}

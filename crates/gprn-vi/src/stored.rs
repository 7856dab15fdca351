//! A posterior as plain data. Saved fits hold this, so its fields are a file format.

use gp_core::{Cholesky, Description, Gaussian};
use mcp_stats::Error as Input;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{
    Data, Diagnostics, Edge, Error, Hyperparameters, Mask, Model, Posterior, posterior::Coupling,
};

/// Matrices are column after column, and have a row per sample.
#[derive(Serialize, Deserialize)]
struct Stored {
    times: Vec<f64>,
    values: Vec<f64>,
    noise: Vec<f64>,
    sources: Vec<Vec<usize>>,
    series_kernel: Description,
    series_noise: f64,
    effect_kernel: Description,
    target_noise: f64,
    /// Each a mean and a covariance.
    effects: Vec<Vec<[Vec<f64>; 2]>>,
    features: Vec<[Vec<f64>; 2]>,
    dependence: StoredCoupling,
    diagnostics: Diagnostics,
    /// Each sample's run, and their common share. Format version 1 lacks this and the next.
    #[serde(default)]
    runs: Option<(Vec<usize>, f64)>,
    /// The responses and their noise.
    #[serde(default)]
    responses: Option<[Vec<f64>; 2]>,
}

#[derive(Serialize, Deserialize)]
enum StoredCoupling {
    None,
    WithinTarget { shrunk: Vec<Vec<f64>>, factors: Vec<Vec<f64>> },
    Exact { draws: Vec<Vec<f64>> },
}

impl Serialize for Posterior {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Model { data, mask, .. }, hyperparameters) =
            (&self.model, self.model.hyperparameters());
        let [series_kernel, effect_kernel] =
            [&hyperparameters.series_kernel, &hyperparameters.effect_kernel].map(|kernel| {
                kernel.description().ok_or_else(|| {
                ser::Error::custom(format!(
                    "the fit has a custom kernel, which is code and cannot be stored: {kernel:?}"
                ))
            })
            });
        let flat = |matrix: &DMatrix<f64>| matrix.as_slice().to_vec();
        let gaussians = |all: &Vec<Gaussian>| {
            all.iter().map(|one| [one.mean.as_slice().to_vec(), flat(&one.covariance)]).collect()
        };
        let stored = Stored {
            times: data.times.clone(),
            values: flat(&data.values),
            noise: flat(&data.noise),
            sources: mask.sources.clone(),
            series_kernel: series_kernel?,
            series_noise: hyperparameters.series_noise,
            effect_kernel: effect_kernel?,
            target_noise: hyperparameters.target_noise,
            effects: self.effects.iter().map(gaussians).collect(),
            features: gaussians(&self.features),
            dependence: match &self.dependence {
                Coupling::None => StoredCoupling::None,
                Coupling::WithinTarget { shrunk, factors } => StoredCoupling::WithinTarget {
                    shrunk: shrunk.iter().map(flat).collect(),
                    factors: factors.iter().map(|factor| flat(factor.lower())).collect(),
                },
                Coupling::Exact { draws } => {
                    StoredCoupling::Exact { draws: draws.iter().map(flat).collect() }
                }
            },
            diagnostics: self.diagnostics.clone(),
            runs: (!data.runs.is_empty())
                .then(|| (data.runs.clone(), hyperparameters.common_share)),
            responses: data
                .responses
                .as_ref()
                .map(|responses| [flat(&responses.values), flat(&responses.noise)]),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Posterior {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Stored::deserialize(deserializer)?.restore().map_err(de::Error::custom)
    }
}

impl Stored {
    /// Every shape is checked before the model is built, so the work is bounded by the file's size.
    fn restore(self) -> Result<Posterior, Error> {
        let (samples, series) = (self.times.len(), self.sources.len());
        let matrix = |values: Vec<f64>, columns: usize| {
            Input::check_length("a stored matrix", values.len(), samples.saturating_mul(columns))?;
            let matrix = DMatrix::from_vec(samples, columns, values);
            Input::check_finite("a stored matrix", &matrix).map(|()| matrix)
        };
        let matrices =
            |all: Vec<Vec<f64>>, counts: std::ops::RangeInclusive<usize>, columns: usize| {
                Input::check_length(
                    "a stored list of matrices",
                    all.len(),
                    all.len().clamp(*counts.start(), *counts.end()),
                )?;
                all.into_iter().map(|values| matrix(values, columns)).collect::<Result<Vec<_>, _>>()
            };
        let gaussians = |all: Vec<[Vec<f64>; 2]>, count: usize| {
            Input::check_length("a stored list of distributions", all.len(), count)?;
            let one = |[mean, covariance]: [Vec<f64>; 2]| {
                Ok(Gaussian {
                    mean: DVector::from_column_slice(matrix(mean, 1)?.as_slice()),
                    covariance: matrix(covariance, samples)?,
                })
            };
            all.into_iter().map(one).collect::<Result<Vec<_>, Input>>()
        };
        let mut data = Data::new(self.times, matrix(self.values, series)?)?
            .with_noise(matrix(self.noise, series)?)?;
        let mut common_share = 1.0;
        if let Some((runs, share)) = self.runs {
            data = data.with_runs(runs)?;
            common_share = share;
        }
        let mut mask = Mask::new(series, |Edge { source, target }| {
            self.sources[target].binary_search(&source).is_ok()
        });
        if let Some([values, noise]) = self.responses {
            data = data.with_responses(matrix(values, series)?, matrix(noise, series)?)?;
            mask = mask.with_own_levels();
        }
        let mask = if self.sources[0].contains(&series) { mask.with_bias() } else { mask };
        Input::check_intact("sources", mask.sources == self.sources)?;
        Input::check_length("the stored effects", self.effects.len(), series)?;
        let effects = self
            .effects
            .into_iter()
            .zip(&mask.sources)
            .map(|(all, sources)| gaussians(all, sources.len()));
        let (effects, features) =
            (effects.collect::<Result<_, _>>()?, gaussians(self.features, series)?);
        let dependence = match self.dependence {
            StoredCoupling::None => Coupling::None,
            StoredCoupling::Exact { draws } => {
                Coupling::Exact { draws: matrices(draws, 1..=usize::MAX, series + 1)? }
            }
            StoredCoupling::WithinTarget { shrunk, factors } => Coupling::WithinTarget {
                shrunk: matrices(shrunk, series + 1..=series + 1, samples)?,
                factors: matrices(factors, series..=series, samples)?
                    .into_iter()
                    .map(Cholesky::from_lower)
                    .collect::<Result<_, _>>()?,
            },
        };
        let hyperparameters = Hyperparameters {
            series_kernel: self.series_kernel.kernel()?,
            series_noise: self.series_noise,
            common_share,
            effect_kernel: self.effect_kernel.kernel()?,
            target_noise: self.target_noise,
            converged: true,
        };
        Ok(Posterior {
            model: Model::new(&data, &mask, &hyperparameters)?,
            effects,
            features,
            dependence,
            diagnostics: self.diagnostics,
        })
    }
}

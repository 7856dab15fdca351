//! One series as a sum of random parts, whose variances and length scale are chosen by restricted likelihood.
//!
//! ```text
//! covariance = known noise + v_0 I + sum over parts k of v_k (kernel or 1) o pattern_k + nuisance
//! ```
//!
//! The nuisance has a variance so large that nothing else depends on it. The search moves on a grid of
//! powers of two, at one factorisation for each point. With many samples that is of a [`Structured`] form where there is one.
//!
//! ```
//! use gprn_vi::{core::linalg::Basis, mixture::{Mixture, Part}};
//!
//! let days: Vec<f64> = (0..20).map(f64::from).collect();
//! let sales: Vec<f64> = days.iter().map(|day| (day / 3.0).sin()).collect();
//! let mixture = Mixture::new(&days, None, vec![Part::curve(20, |_, _| true)], Basis::intercept(20))?;
//! let fitted = mixture.fit(&sales, &[0.0; 20], None)?;
//! assert!(fitted.choice.variance(0) > 100.0 * fitted.choice.white());
//! # Ok::<(), gprn_vi::Error>(())
//! ```

use std::{
    collections::HashSet,
    ops::RangeInclusive,
    sync::{Arc, OnceLock},
};

use gp_core::{Cholesky, Kernel, LowRank, Stationary, Structured};
use mcp_stats::linalg::{Basis, add_scaled, dot};
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::{
    Data, Error, distinct, hyperparameters::reach, outer_products, process::add_to_diagonal,
};

/// The variance in each direction of the nuisance, relative to the series' own.
pub(crate) const NUISANCE: f64 = 1e6;
/// The base-2 logarithms of the relative variances that are tried.
const LEVELS: RangeInclusive<i32> = -12..=6;
const MOST_LENGTHS: usize = 9;
/// The variance that the low-rank form of a curve may leave out, as a share of the white noise.
const LEFT_OUT: f64 = 0.003;

/// A random part of a series.
#[derive(Clone, Debug)]
pub struct Part {
    is_smooth: bool,
    pattern: DMatrix<f64>,
    origin: Origin,
}

/// What a part's pattern was made from.
#[derive(Clone, Debug)]
enum Origin {
    /// For each sample, the first of its set.
    Sets(Vec<usize>),
    Regressors(DMatrix<f64>),
}

impl Part {
    /// A smooth curve for each set of samples. `together` says whether two samples lie on the same one.
    pub fn curve(samples: usize, together: impl Fn(usize, usize) -> bool) -> Self {
        Self { is_smooth: true, ..Self::level(samples, together) }
    }

    /// A constant for each set of samples.
    pub fn level(samples: usize, together: impl Fn(usize, usize) -> bool) -> Self {
        Self {
            is_smooth: false,
            pattern: DMatrix::from_fn(samples, samples, |i, j| f64::from(together(i, j))),
            origin: Origin::Sets(
                (0..samples).map(|i| (0..i).find(|&j| together(i, j)).unwrap_or(i)).collect(),
            ),
        }
    }

    /// A random multiple of each column.
    pub fn regressors(columns: &DMatrix<f64>) -> Self {
        Self {
            is_smooth: false,
            pattern: outer_products(columns),
            origin: Origin::Regressors(columns.clone()),
        }
    }
}

/// A point of the grid. Saved fits hold this, so its fields are a file format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Choice {
    /// How often the longest length scale is halved.
    length: usize,
    /// The base-2 logarithm of the white variance, and then of each part's.
    levels: Vec<i32>,
}

impl Choice {
    /// The variance of the white noise, relative to the series'.
    pub fn white(&self) -> f64 {
        self.levels.first().map_or(0.0, |&level| 2f64.powi(level))
    }

    /// The variance of a part, relative to the series'.
    pub fn variance(&self, part: usize) -> f64 {
        self.levels.get(part + 1).map_or(0.0, |&level| 2f64.powi(level))
    }

    /// The prior of the length scale centres on a quarter of the span, with a deviation of two halvings.
    fn log_prior(&self) -> f64 {
        -(self.length as f64 - 2.0).powi(2) / 8.0
    }

    fn neighbours(&self) -> Vec<Self> {
        let mut all = Vec::new();
        for step in [-1, 1] {
            let length = self.length.wrapping_add_signed(step as isize);
            // A longer curve needs more variance to move as far.
            for compensation in [0, -2 * step] {
                let mut levels = self.levels.clone();
                levels.iter_mut().skip(1).take(1).for_each(|level| *level += compensation);
                all.push(Self { length, levels });
            }
            for at in 0..self.levels.len() {
                let mut moved = self.clone();
                moved.levels[at] += step;
                all.push(moved);
            }
        }
        all
    }
}

/// A series with its chosen covariance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    /// The point of the grid.
    pub choice: Choice,
    /// The series less its nuisance, divided by `scale`.
    pub values: Vec<f64>,
    /// The root mean square of the series less its nuisance. It is zero if nothing is left.
    pub scale: f64,
    /// The known noise of those values.
    pub noise: Vec<f64>,
    /// The factor of their covariance.
    pub factor: Cholesky,
    /// Their log density, with the weak prior of the length scale.
    pub score: f64,
}

impl Fitted {
    /// What each value adds to those before it, in standard deviations.
    pub fn innovations(&self) -> DMatrix<f64> {
        self.factor.whiten(DMatrix::from_column_slice(self.values.len(), 1, &self.values))
    }
}

/// The covariances that a series at some times may have.
#[derive(Clone, Debug)]
pub struct Mixture {
    kernels: Vec<Arc<dyn Kernel>>,
    matrices: Vec<DMatrix<f64>>,
    low_ranks: Vec<OnceLock<LowRank>>,
    parts: Vec<Part>,
    nuisance: Basis,
    /// The nuisance's covariance, and the columns whose outer products give it.
    nuisance_columns: DMatrix<f64>,
    of_nuisance: DMatrix<f64>,
}

impl Mixture {
    /// The kernel is Matérn 5/2 unless one is given, whose first two parameters are a length scale and
    /// a variance. Length scales run from the span of the times down to their usual step.
    pub fn new(
        times: &[f64],
        kernel: Option<&dyn Kernel>,
        parts: Vec<Part>,
        nuisance: Basis,
    ) -> Result<Self, Error> {
        Data::check_size(times.len(), 0)?;
        Data::check_times(times)?;
        let sizes = parts.iter().map(|part| part.pattern.nrows());
        for size in sizes.chain(nuisance.vectors().iter().map(Vec::len)) {
            mcp_stats::Error::check_length("a part of the series", size, times.len())?;
        }
        let usual = Stationary::matern52(1.0, 1.0)?;
        let kernel = kernel.unwrap_or(&usual);
        let mut steps: Vec<f64> =
            distinct(times).windows(2).map(|pair| pair[1] - pair[0]).collect();
        let steps_in_span = crate::span(times) / mcp_stats::stats::quantile(&mut steps, 0.5);
        let lengths = (steps_in_span.log2().ceil() as usize + 1).clamp(3, MOST_LENGTHS);
        let mut kernels = Vec::new();
        for halvings in 0..lengths {
            let mut parameters = vec![reach(kernel, times) / 2f64.powi(halvings as i32), 1.0];
            parameters.extend(kernel.parameters().into_iter().skip(2));
            kernels.push(kernel.with_parameters(&parameters)?);
        }
        let vectors =
            DMatrix::from_vec(times.len(), nuisance.vectors().len(), nuisance.vectors().concat());
        Ok(Self {
            matrices: kernels.iter().map(|kernel| kernel.matrix(times)).collect(),
            low_ranks: vec![OnceLock::new(); kernels.len()],
            nuisance_columns: &vectors * NUISANCE.sqrt(),
            kernels,
            parts,
            of_nuisance: outer_products(&vectors) * NUISANCE,
            nuisance,
        })
    }

    /// The kernel's matrix at each length scale, longest first, with a variance of 1.
    pub(crate) fn into_matrices(self) -> Vec<DMatrix<f64>> {
        self.matrices
    }

    /// The kernel of a series that this mixture fitted, with a variance of 1.
    pub(crate) fn kernel(&self, fitted: &Fitted) -> &dyn Kernel {
        &*self.kernels[fitted.choice.length]
    }

    /// What is taken out of every series.
    pub fn nuisance(&self) -> &Basis {
        &self.nuisance
    }

    /// The covariance of the nuisance alone.
    pub(crate) fn of_nuisance(&self) -> &DMatrix<f64> {
        &self.of_nuisance
    }

    /// The columns whose outer products give that.
    pub(crate) fn nuisance_columns(&self) -> &DMatrix<f64> {
        &self.nuisance_columns
    }

    /// Chooses the covariance of a series with known noise variances, from `start` if a like series gave one.
    pub fn fit(
        &self,
        series: &[f64],
        noise: &[f64],
        start: Option<&Choice>,
    ) -> Result<Fitted, Error> {
        let mut starts = Vec::from_iter(start.cloned());
        if starts.is_empty() {
            for length in 0..self.kernels.len() {
                for (white, signal) in [(0, -3), (-3, 0), (-7, 1)] {
                    let levels = std::iter::once(white).chain(self.parts.iter().map(|_| signal));
                    starts.push(Choice { length, levels: levels.collect() });
                }
            }
        }
        let first = self.at(series, noise, &starts[0])?;
        let (mut best, mut best_score) = (first.choice.clone(), first.score);
        let mut tried = HashSet::from([best.clone()]);
        let mut candidates = [starts, best.neighbours()].concat();
        loop {
            let mut has_moved = false;
            for choice in candidates {
                if !self.allows(&choice) || !tried.insert(choice.clone()) {
                    continue;
                }
                let score = match self.structured(&first.noise, &choice) {
                    Some(covariance) => {
                        covariance.factor()?.log_density(&first.values) + choice.log_prior()
                    }
                    None => self.evaluate(&first.values, &first.noise, &choice)?.1,
                };
                // A gain within rounding would make the choice depend on the unit of time.
                if score > best_score + 1e-3 {
                    (best, best_score) = (choice, score);
                    has_moved = true;
                }
            }
            if !has_moved {
                return if best == first.choice {
                    Ok(first)
                } else {
                    self.at(series, noise, &best)
                };
            }
            candidates = best.neighbours();
        }
    }

    /// The covariance of a choice in a cheaper form, if it has one.
    fn structured(&self, noise: &[f64], choice: &Choice) -> Option<Structured> {
        let (samples, kernel) = (noise.len(), &self.matrices[choice.length]);
        if samples < Structured::FEWEST_POINTS {
            return None;
        }
        let mut covariance =
            Structured::new(DVector::from_column_slice(noise).add_scalar(choice.white()))
                .with_columns(self.nuisance_columns.clone());
        // The parts that join only some samples, which must be the same ones in all.
        let (mut labels, mut level, mut curve) = (None, 0.0, 0.0);
        for (index, part) in self.parts.iter().enumerate() {
            let variance = choice.variance(index);
            let columns = match &part.origin {
                Origin::Regressors(columns) => columns.clone(),
                Origin::Sets(sets) if sets.iter().any(|&set| set > 0) => {
                    if *labels.get_or_insert(sets) != sets {
                        return None;
                    }
                    *(if part.is_smooth { &mut curve } else { &mut level }) += variance;
                    continue;
                }
                Origin::Sets(_) if part.is_smooth => self.low_ranks[choice.length]
                    .get_or_init(|| LowRank::new(samples, |i, j| kernel[(i, j)], 1e-9, samples / 2))
                    .within(LEFT_OUT * choice.white() / variance)?,
                Origin::Sets(_) => DMatrix::repeat(samples, 1, 1.0),
            };
            covariance = covariance.with_columns(columns * variance.sqrt());
        }
        if let Some(labels) = labels {
            covariance = covariance.with_blocks(labels, |i, j| level + curve * kernel[(i, j)]);
        }
        Structured::pays(samples, covariance.rank()).then_some(covariance)
    }

    /// A series with the covariance of one choice.
    pub fn at(&self, series: &[f64], noise: &[f64], choice: &Choice) -> Result<Fitted, Error> {
        let samples = self.of_nuisance.nrows();
        mcp_stats::Error::check_length("the series", series.len(), samples)?;
        mcp_stats::Error::check_length("its noise", noise.len(), samples)?;
        mcp_stats::Error::check_argument(
            "the choice",
            choice,
            self.allows(choice),
            "on this mixture's grid",
        )?;
        let mut values = series.to_vec();
        self.nuisance.remove_from(&mut values);
        let squares = dot(&values, &values);
        let is_left = squares > 1e-20 * dot(series, series);
        let scale = if is_left { (squares / samples as f64).sqrt() } else { 0.0 };
        let factor = if is_left { scale.recip() } else { 0.0 };
        values.iter_mut().for_each(|value| *value *= factor);
        let noise: Vec<f64> =
            noise.iter().map(|variance| (variance * factor * factor).min(NUISANCE)).collect();
        let (factor, score) = self.evaluate(&values, &noise, choice)?;
        Ok(Fitted { choice: choice.clone(), values, scale, noise, factor, score })
    }

    fn allows(&self, choice: &Choice) -> bool {
        choice.length < self.kernels.len()
            && choice.levels.len() == self.parts.len() + 1
            && choice.levels.iter().all(|level| LEVELS.contains(level))
    }

    fn evaluate(
        &self,
        values: &[f64],
        noise: &[f64],
        choice: &Choice,
    ) -> Result<(Cholesky, f64), Error> {
        let mut covariance = self.of_nuisance.clone();
        for (index, part) in self.parts.iter().enumerate() {
            let variance = choice.variance(index);
            if !part.is_smooth {
                add_scaled(covariance.as_mut_slice(), variance, part.pattern.as_slice());
                continue;
            }
            let terms = part.pattern.as_slice().iter().zip(self.matrices[choice.length].as_slice());
            for (sum, (pattern, kernel)) in covariance.as_mut_slice().iter_mut().zip(terms) {
                *sum += variance * pattern * kernel;
            }
        }
        let white = choice.white();
        add_to_diagonal(&mut covariance, noise.iter().map(|known| known + white));
        let factor = Cholesky::new(&covariance)?;
        let score = factor.log_density(values) + choice.log_prior();
        Ok((factor, score))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structured_covariances_give_the_density_of_whole_ones() {
        let times: Vec<f64> = (0..160).map(f64::from).collect();
        let series: Vec<f64> =
            times.iter().map(|time| (time / 20.0).sin() + (time * time).sin() / 3.0).collect();
        let parts = vec![
            Part::curve(160, |_, _| true),
            Part::level(160, |i, j| i % 4 == j % 4),
            Part::curve(160, |i, j| i % 4 == j % 4),
            Part::regressors(&DMatrix::from_fn(160, 1, |at, _| f64::from(at > 50))),
        ];
        let mixture = Mixture::new(&times, None, parts, Basis::intercept(160)).unwrap();
        let choice = Choice { length: 2, levels: vec![-3, 0, -2, -4, -1] };
        let whole = mixture.at(&series, &[0.01; 160], &choice).unwrap();
        let factor = mixture.structured(&whole.noise, &choice).unwrap().factor().unwrap();
        assert!(
            (factor.log_density(&whole.values) - whole.factor.log_density(&whole.values)).abs()
                < 0.1
        );
    }
}

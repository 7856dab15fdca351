//! A test for each edge against surrogate series.
//!
//! An interval that excludes zero is no evidence of an edge: unrelated smooth series predict each
//! other, and shares of a whole are related by their sum. So a source is redrawn from a Gaussian
//! process fitted to it alone, which keeps its autocorrelation and cuts its ties to the others.
//! The statistic is the gain in the target's marginal likelihood from having that source.

use gp_core::{Cholesky, Series, Stationary};
use mcp_stats::{Monitor, Rng, Seed, linalg::column, rand::seq::SliceRandom, stats};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::{
    Edge, Error, Model,
    hyperparameters::learn_smooth,
    process::{add_sandwich, add_to_diagonal},
};

/// A test stops once this many surrogates have beaten the data (Besag and Clifford, 1991).
const ENOUGH: usize = 20;

/// What surrogate series must keep, besides their autocorrelation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Constraint {
    /// Nothing: each series is free of the others.
    Free,
    /// Their sum. These are the samples x parts positive shares of a whole: the model's series,
    /// which are linear in their shares, then any other parts. A source is redrawn as its log-ratio
    /// to the other parts, which keep their ratios, and all are closed again.
    Closed(DMatrix<f64>),
}

/// Gives each edge of a model a p-value.
pub trait EdgeTest: std::fmt::Debug + Send + Sync {
    /// One p-value for each of the mask's [edges](crate::Mask::edges), or NaN where there is no test.
    fn p_values(
        &self,
        model: &Model,
        constraint: &Constraint,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Vec<f64>, Error>;
}

/// The test against surrogate series. The hyperparameters stay fixed. Each surrogate costs two
/// Cholesky factorisations per edge.
///
/// ```
/// use gprn_vi::{Constraint, EdgeTest, Hyperparameters, Model, Seed, Silent, SurrogateTest, simulate::Simulation};
///
/// let truth = Simulation::default().run()?;
/// let model = Model::new(&truth.data, &truth.mask, &Hyperparameters::learn(&truth.data, &truth.mask)?)?;
/// let p_values = SurrogateTest(99).p_values(&model, &Constraint::Free, Seed(0), &Silent)?;
/// assert!(p_values.iter().any(|&p| p <= 0.01));
/// # Ok::<(), gprn_vi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SurrogateTest(
    /// The most surrogates for an edge. With zero, nothing is tested.
    pub usize,
);

impl EdgeTest for SurrogateTest {
    fn p_values(
        &self,
        model: &Model,
        constraint: &Constraint,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Vec<f64>, Error> {
        let count = self.0;
        if count == 0 {
            return Ok(vec![f64::NAN; model.mask.edges().count()]);
        }
        let series = model.mask.series();
        if let Constraint::Closed(shares) = constraint {
            let valid = shares.nrows() == model.samples()
                && shares.ncols() >= series.max(2)
                && shares.iter().all(|&share| share > 0.0 && share.is_finite());
            mcp_stats::Error::check_argument(
                "shares",
                shares.shape(),
                valid,
                "positive, with a row per sample and a column per series",
            )?;
        }
        let smoothers: Vec<_> = model.smoothers.iter().map(gp_core::Regression::smoother).collect();
        let done = std::sync::atomic::AtomicUsize::new(0);
        let by_source = (0..series).into_par_iter().with_max_len(1).map(|source| {
            let targets: Vec<usize> = model
                .mask
                .targets_of(source)
                .into_iter()
                .map(|(target, _)| target)
                .filter(|&target| target != source)
                .collect();
            let progress = done.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            let mut p_values = vec![1.0; series];
            if targets.is_empty() {
                return Ok(p_values);
            }
            let redraw = Redraw::new(model, constraint, source)?;
            let gains = |own: &DVector<f64>, targets: &[usize]| {
                gains(model, &smoothers, &redraw.values(own), source, targets)
            };
            let observed = gains(&redraw.observed, &targets)?;
            let rng = &mut seed.nth(source).rng();
            let mut open: Vec<(usize, f64, usize)> =
                targets.iter().zip(observed).map(|(&target, gain)| (target, gain, 0)).collect();
            for drawn in 1..=count {
                monitor.checkpoint("edge tests", progress, series)?;
                let surrogate =
                    gains(&redraw.draw(rng), &open.iter().map(|test| test.0).collect::<Vec<_>>())?;
                for ((target, observed, beaten), gain) in open.iter_mut().zip(surrogate) {
                    *beaten += usize::from(gain >= *observed - 1e-9);
                    p_values[*target] = (1 + *beaten) as f64 / (1 + drawn) as f64;
                }
                open.retain(|&(_, _, beaten)| beaten < ENOUGH);
                if open.is_empty() {
                    break;
                }
            }
            Ok(p_values)
        });
        let by_source = by_source.collect::<Result<Vec<_>, Error>>()?;
        Ok(model.mask.edges().map(|Edge { source, target }| by_source[source][target]).collect())
    }
}

/// For each target, the log marginal likelihood with the source less that without it.
fn gains(
    model: &Model,
    smoothers: &[DMatrix<f64>],
    values: &DMatrix<f64>,
    source: usize,
    targets: &[usize],
) -> Result<Vec<f64>, Error> {
    let smoothed: Vec<DVector<f64>> = smoothers
        .iter()
        .zip(values.column_iter())
        .map(|(smoother, series)| smoother * series)
        .collect();
    let features = model.with_bias_column(|series| smoothed[series].as_slice());
    let gain = |&target: &usize| {
        // The test always allows a bias: centring a source moves part of its effect into one.
        let bias = model.mask.series();
        let others: Vec<usize> = model.mask.sources[target]
            .iter()
            .copied()
            .filter(|&other| other != source && other != bias)
            .chain([bias])
            .collect();
        let mut covariance = model.target_covariance(&features.select_columns(&others));
        let without = Cholesky::new(&covariance)?.log_density(column(values, target));
        add_sandwich(&mut covariance, column(&features, source), &model.effects.prior.covariance);
        Ok(Cholesky::new(&covariance)?.log_density(column(values, target)) - without)
    };
    targets.iter().map(gain).collect()
}

/// Redraws one source.
struct Redraw<'a> {
    model: &'a Model,
    source: usize,
    /// The source on the scale where it is redrawn, and the factor of its fitted covariance there.
    observed: DVector<f64>,
    factor: Cholesky,
    /// The observed series, whitened by that factor.
    innovations: DVector<f64>,
    shares: Option<&'a DMatrix<f64>>,
}

impl<'a> Redraw<'a> {
    fn new(model: &'a Model, constraint: &'a Constraint, source: usize) -> Result<Self, Error> {
        let shares = if let Constraint::Closed(shares) = constraint { Some(shares) } else { None };
        let observed = shares.map_or(model.target(source), |shares| log_ratio(shares, source));
        let mut series = Series::new(observed.data.as_vec().clone());
        stats::standardise(&mut series.outputs);
        let spread = stats::mean_and_sd(model.data.series(source)).1.powi(2).max(f64::MIN_POSITIVE);
        series.noise = column(&model.data.noise, source)
            .iter()
            .map(|variance| (variance / spread).min(1e6))
            .collect();
        let learned = learn_smooth(
            &Stationary::rbf(1.0, 1.0)?,
            &model.data.times,
            std::slice::from_ref(&series),
            1.0,
        )?;
        let mut covariance = learned.kernel.matrix(&model.data.times);
        add_to_diagonal(
            &mut covariance,
            series.noise.iter().map(|known| known + learned.noise_sd.powi(2)),
        );
        let factor = Cholesky::new(&covariance)?;
        let innovations =
            factor.whiten(DMatrix::from_vec(observed.len(), 1, series.outputs)).column(0).into();
        Ok(Self { model, source, observed, factor, innovations, shares })
    }

    /// Shuffling the real innovations, instead of drawing normal ones, keeps the series' outliers.
    fn draw(&self, rng: &mut Rng) -> DVector<f64> {
        let mut innovations = self.innovations.clone();
        innovations.as_mut_slice().shuffle(rng);
        rescaled(self.factor.lower() * innovations, self.observed.as_slice())
    }

    /// The model's values with the source replaced by `own`.
    fn values(&self, own: &DVector<f64>) -> DMatrix<f64> {
        let mut values = self.model.data.values.clone();
        let Some(shares) = self.shares else {
            values.set_column(self.source, own);
            return values;
        };
        let source =
            shares.column(self.source).component_mul(&(own - &self.observed).map(f64::exp));
        let totals = shares.column_sum() - shares.column(self.source) + &source;
        for series in 0..values.ncols() {
            let part = if series == self.source { source.column(0) } else { shares.column(series) };
            values.set_column(
                series,
                &rescaled(part.component_div(&totals), self.model.data.series(series)),
            );
        }
        values
    }
}

/// A part's logarithm less the mean of the others', each taken from its own median. A part with
/// a wild value, such as a dropout, is discounted in that sample: it would otherwise show in the
/// source's ratio, and make the real source look better than any surrogate.
fn log_ratio(shares: &DMatrix<f64>, source: usize) -> DVector<f64> {
    let median = |values: &mut dyn Iterator<Item = f64>| {
        stats::quantile(&mut values.collect::<Vec<_>>(), 0.5)
    };
    let mut others = shares.map(f64::ln).remove_column(source);
    others
        .column_iter_mut()
        .for_each(|mut part| part.add_scalar_mut(-median(&mut part.iter().copied())));
    let mut deviations = others.clone();
    deviations
        .row_iter_mut()
        .for_each(|mut sample| sample.add_scalar_mut(-median(&mut sample.iter().copied())));
    // Far enough out that Gaussian parts keep nearly equal weights, for which the ratio is
    // independent of the others' ratios.
    let wild = 3.0 * (deviations.norm_squared() / deviations.len() as f64).sqrt().max(1e-9);
    let weights = deviations.map(|deviation| (1.0 + (deviation / wild).powi(8)).recip());
    shares.column(source).map(f64::ln)
        - others.component_mul(&weights).column_sum().component_div(&weights.column_sum())
}

/// `values` with the mean and standard deviation of `like`.
fn rescaled(mut values: DVector<f64>, like: &[f64]) -> DVector<f64> {
    let (centre, sd) = stats::mean_and_sd(like);
    stats::standardise(values.as_mut_slice());
    values.map(|z| centre + sd * z)
}

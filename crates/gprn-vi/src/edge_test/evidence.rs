//! How well a source explains a target: the target's marginal likelihood, averaged over a few accounts of it.
//!
//! In every account the rest of the target is a slow bias, what its other sources explain, and noise. The
//! noise is large or small, and the effect constant or slowly changing, and weak or strong. The overall scale is
//! integrated out. Nothing here is fitted to the source, so the real one has no advantage over its surrogates.

use gp_core::{Cholesky, Factor, Kernel, LowRank, Stationary, Structured, modulated};
use mcp_stats::linalg::{Basis, column, dot, normalise};
use nalgebra::{DMatrix, DVector, SMatrix, SVector};

use crate::{
    Error,
    mixture::{Fitted, Mixture},
    outer_products,
    process::{add_to_diagonal, scale_rows},
    span,
};

/// An effect is a sum of this many cosines over the span, of which the first is constant.
const TERMS: usize = 4;
/// Their prior deviations.
const TERM_SDS: [f64; TERMS] = [1.0, 0.6, 0.25, 0.08];
/// The prior variances of an effect, when the source and the target have a variance of 1.
const STRENGTHS: [f64; 2] = [0.5, 30.0];
/// The variances of the noise, when the target has a variance of 1.
const NOISES: [f64; 2] = [0.3, 0.02];
/// The variance that the low-rank form of a slow change may leave out.
const LEFT_OUT: f64 = 1e-6;

/// What all targets at some times have in common.
pub(super) struct Frame {
    pub mixture: Mixture,
    terms: Vec<Vec<f64>>,
    /// The correlation of a slowly changing effect.
    slow: DMatrix<f64>,
    /// That of each run's bias, into which centring moves a part of every changing effect.
    bias: DMatrix<f64>,
    /// With many samples: the slow correlation in low-rank form, and the bias with the nuisance.
    structured: Option<(DMatrix<f64>, Structured)>,
}

/// One account of a target without the source.
struct Account {
    factor: Factor,
    whitened: Vec<f64>,
    log_determinant: f64,
}

pub(super) struct Target<'a> {
    frame: &'a Frame,
    accounts: Vec<Account>,
}

impl Frame {
    pub fn new(times: &[f64], runs: &[usize], mixture: Mixture) -> Result<Self, Error> {
        let span = span(times);
        let term = |order: usize| {
            let cosine =
                |time: &f64| (std::f64::consts::PI * order as f64 * (time - times[0]) / span).cos();
            times.iter().map(|time| TERM_SDS[order] * cosine(time)).collect()
        };
        let slow = Stationary::rbf(span / 2.0, 1.0)?.matrix(times);
        let bias =
            slow.map_with_location(|i, j, value| if runs[i] == runs[j] { value } else { 0.0 });
        let low_rank = (times.len() >= Structured::FEWEST_POINTS)
            .then(|| LowRank::new(times.len(), |i, j| slow[(i, j)], LEFT_OUT, times.len()));
        let structured = low_rank.and_then(|low_rank| low_rank.within(LEFT_OUT)).map(|columns| {
            let nuisance = Structured::new(DVector::zeros(times.len()))
                .with_columns(mixture.nuisance_columns().clone());
            if runs.iter().all(|&run| run == runs[0]) {
                (columns.clone(), nuisance.with_columns(columns))
            } else {
                (columns, nuisance.with_blocks(runs, |i, j| slow[(i, j)]))
            }
        });
        Ok(Self { mixture, terms: (0..TERMS).map(term).collect(), slow, bias, structured })
    }

    pub fn freedom(&self) -> usize {
        self.slow.nrows() - self.mixture.nuisance().vectors().len()
    }

    /// `others` are the target's other sources, and `own_level` one whose effect is constant.
    pub fn target(
        &self,
        fitted: &Fitted,
        others: DMatrix<f64>,
        own_level: Option<DMatrix<f64>>,
    ) -> Result<Target<'_>, Error> {
        let nuisance = self.mixture.nuisance();
        let others = standardised(others, nuisance);
        let others = &others / (others.ncols().max(2) as f64).sqrt();
        let own_level = own_level
            .map_or(DMatrix::zeros(others.nrows(), 0), |level| standardised(level, nuisance));
        let mut accounts = Vec::new();
        for noise in NOISES {
            let factor =
                self.factor(&others, &own_level, fitted.noise.iter().map(|known| known + noise))?;
            let whitened =
                factor.whiten(DMatrix::from_column_slice(fitted.values.len(), 1, &fitted.values));
            accounts.push(Account {
                whitened: whitened.data.into(),
                log_determinant: factor.log_determinant(),
                factor,
            });
        }
        Ok(Target { frame: self, accounts })
    }

    fn factor(
        &self,
        others: &DMatrix<f64>,
        own_level: &DMatrix<f64>,
        noise: impl Iterator<Item = f64>,
    ) -> Result<Factor, Error> {
        if let Some((slow, shared)) = &self.structured
            && Structured::pays(slow.nrows(), shared.rank() + slow.ncols() * others.ncols())
        {
            let covariance = shared
                .clone()
                .with_columns(modulated(slow, others))
                .with_columns(own_level.clone());
            return Ok(covariance.with_variances(noise).factor()?);
        }
        let mut covariance = &self.bias + self.mixture.of_nuisance();
        if !others.is_empty() {
            covariance += outer_products(others).component_mul(&self.slow);
        }
        if !own_level.is_empty() {
            covariance += outer_products(own_level);
        }
        add_to_diagonal(&mut covariance, noise);
        Ok(Cholesky::new(&covariance)?.into())
    }
}

impl Target<'_> {
    /// The log marginal likelihood with each column as the source, up to a constant.
    pub fn evidence(&self, sources: DMatrix<f64>) -> Vec<f64> {
        let sources = standardised(sources, self.frame.mixture.nuisance());
        let freedom = self.frame.freedom() as f64;
        let mut sums = vec![LogSum::default(); sources.ncols()];
        for account in &self.accounts {
            let whiten = |term: &Vec<f64>| {
                account.factor.whiten(scale_rows(&term.clone().into(), sources.clone()))
            };
            let regressors: Vec<DMatrix<f64>> = self.frame.terms.iter().map(whiten).collect();
            let squares = dot(&account.whitened, &account.whitened);
            for (draw, sum) in sums.iter_mut().enumerate() {
                let regressor = |term: usize| column(&regressors[term], draw);
                let gram = SMatrix::<f64, TERMS, TERMS>::from_fn(|i, j| {
                    if j <= i { dot(regressor(i), regressor(j)) } else { 0.0 }
                });
                let cross = SVector::<f64, TERMS>::from_fn(|term, _| {
                    dot(regressor(term), &account.whitened)
                });
                for strength in STRENGTHS {
                    let Some(factor) = (gram * strength + SMatrix::identity()).cholesky() else {
                        continue;
                    };
                    let lower = factor.l_dirty();
                    let explained =
                        lower.solve_lower_triangular_unchecked(&cross) * strength.sqrt();
                    // The leading terms of the factor are those of a constant effect.
                    for terms in [1, TERMS] {
                        let left = (squares - explained.rows(0, terms).norm_squared())
                            .max(1e-12 * squares);
                        let volume: f64 = (0..terms).map(|term| lower[(term, term)]).product();
                        sum.add(
                            -0.5 * account.log_determinant
                                - volume.ln()
                                - 0.5 * freedom * left.ln(),
                        );
                    }
                }
            }
        }
        sums.iter().map(LogSum::value).collect()
    }
}

/// Each column less the nuisance, with a mean square of 1.
fn standardised(mut columns: DMatrix<f64>, nuisance: &Basis) -> DMatrix<f64> {
    let rows = columns.nrows();
    for column in columns.as_mut_slice().chunks_exact_mut(rows) {
        nuisance.remove_from(column);
        normalise(column);
    }
    columns * (rows as f64).sqrt()
}

/// The logarithm of a sum of exponentials, without overflow.
#[derive(Clone, Copy)]
struct LogSum {
    largest: f64,
    relative: f64,
}

impl Default for LogSum {
    fn default() -> Self {
        Self { largest: f64::MIN, relative: 0.0 }
    }
}

impl LogSum {
    fn add(&mut self, exponent: f64) {
        if exponent > self.largest {
            self.relative = self.relative * (self.largest - exponent).exp() + 1.0;
            self.largest = exponent;
        } else {
            self.relative += (exponent - self.largest).exp();
        }
    }

    fn value(&self) -> f64 {
        self.largest + self.relative.ln()
    }
}

use mcp_stats::{linalg::symmetric_eigen, stats};
use nalgebra::{DMatrix, DVector};

use crate::{
    Criterion, Error, Model,
    deviance::Deviance,
    jet::{Jet, with_parameter_count},
    newton::{Termination, minimise, satterthwaite},
    sums::Sums,
};

/// A t test of one coefficient or contrast against zero.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TTest {
    /// The estimate.
    pub estimate: f64,
    /// Its standard error.
    pub std_error: f64,
    /// Satterthwaite's degrees of freedom; NaN if the data do not determine the variances.
    pub df: f64,
    /// The two-sided p-value.
    pub p_value: f64,
}

impl TTest {
    /// The test of an estimate with its standard error.
    pub fn new(estimate: f64, std_error: f64, df: f64) -> Self {
        Self { estimate, std_error, df, p_value: stats::t_two_sided(estimate / std_error, df) }
    }

    /// The one-sided p-value for a true value that has the sign of `direction`.
    pub fn one_sided(&self, direction: f64) -> f64 {
        if self.estimate * direction > 0.0 { self.p_value / 2.0 } else { 1.0 - self.p_value / 2.0 }
    }
}

/// An F test that all the coefficients of a term are zero, given the other terms.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FTest {
    /// The statistic.
    pub f: f64,
    /// The number of coefficients tested.
    pub numerator_df: usize,
    /// Satterthwaite's degrees of freedom; NaN if the data do not determine the variances.
    pub denominator_df: f64,
    /// The p-value.
    pub p_value: f64,
}

/// A fitted [`Model`].
#[derive(Clone, Debug)]
pub struct MixedFit {
    names: Vec<String>,
    aliased: Vec<String>,
    /// Each term with the positions of its coefficients.
    terms: Vec<(String, Vec<usize>)>,
    estimates: DVector<f64>,
    covariance: DMatrix<f64>,
    /// The covariance's derivative in each variance parameter, and the inverse Hessian in those.
    covariance_gradient: Vec<DMatrix<f64>>,
    inverse_hessian: DMatrix<f64>,
    variances: Vec<(String, f64)>,
    residual_variance: f64,
    residual_df: f64,
    deviance: f64,
    termination: Termination,
}

impl MixedFit {
    /// The name of the intercept's coefficient.
    pub const INTERCEPT: &str = "(Intercept)";

    pub(crate) fn new(model: &Model, sums: &Sums, criterion: Criterion) -> Result<Self, Error> {
        with_parameter_count!(sums.parameters.len(), K => Self::with_parameters::<K>(model, sums, criterion))
    }

    fn with_parameters<const K: usize>(
        model: &Model,
        sums: &Sums,
        criterion: Criterion,
    ) -> Result<Self, Error> {
        let mut deviance = Deviance::<K>::new(sums, &sums.between, criterion);
        let optimum = minimise(&mut deviance, [1.0; K]).ok_or(Error::ExactFit)?;
        let residual_variance = deviance.residual_variance();
        let count = sums.coefficients();

        // With cross-products L D L' and centring undone by T, the covariance sums v v' over the
        // columns v of T L⁻', each times the residual variance over its pivot.
        let mut estimates = DVector::zeros(count);
        estimates[0] = sums.response_mean;
        let mut covariance = DMatrix::zeros(count, count);
        let mut covariance_gradient = vec![covariance.clone(); K];
        for pivot in 0..count {
            let mut column = vec![Jet::<K>::constant(1.0); pivot + 1];
            for i in (0..pivot).rev() {
                column[i] = (i + 1..=pivot)
                    .fold(Jet::ZERO, |sum, j| sum - deviance.element(j, i) * column[j]);
            }
            column[0] = column[1..]
                .iter()
                .zip(&sums.kept)
                .fold(column[0], |sum, (&entry, &(_, centre))| sum - entry * centre);
            let scale = residual_variance * deviance.element(pivot, pivot).recip();
            for (i, &entry) in column.iter().enumerate() {
                estimates[i] += entry.value * deviance.element(count, pivot).value;
                let scaled = entry * scale;
                for (j, &other) in column.iter().enumerate() {
                    let product = scaled * other;
                    covariance[(i, j)] += product.value;
                    covariance_gradient
                        .iter_mut()
                        .zip(product.gradient)
                        .for_each(|(matrix, slope)| matrix[(i, j)] += slope);
                }
            }
        }

        let inverse_column = |j| {
            optimum
                .solve_hessian(std::array::from_fn(|i| f64::from(i == j)))
                .unwrap_or([f64::NAN; K])
        };
        let mut variances: Vec<_> =
            model.factors.iter().map(|(name, _)| (name.clone(), 0.0)).collect();
        for (parameter, ratio) in sums.parameters.iter().zip(deviance.ratios(optimum.point)) {
            variances[parameter.factor].1 = ratio.value * residual_variance.value;
        }
        let kept = || sums.kept.iter().map(|&(index, _)| &model.regressors[index]);
        let positions = |term| {
            kept()
                .enumerate()
                .filter(|(_, regressor)| regressor.term == term)
                .map(|(i, _)| i + 1)
                .collect()
        };
        let is_aliased = |index: &usize| sums.kept.iter().all(|(kept, _)| kept != index);
        Ok(Self {
            names: std::iter::once(Self::INTERCEPT.into())
                .chain(kept().map(|regressor| regressor.name.clone()))
                .collect(),
            aliased: (0..model.regressors.len())
                .filter(is_aliased)
                .map(|index| model.regressors[index].name.clone())
                .collect(),
            terms: model
                .terms
                .iter()
                .enumerate()
                .map(|(term, name)| (name.clone(), positions(term)))
                .collect(),
            estimates,
            covariance,
            covariance_gradient,
            inverse_hessian: DMatrix::from_iterator(K, K, (0..K).flat_map(inverse_column)),
            variances,
            residual_variance: residual_variance.value,
            residual_df: deviance.residual_df(),
            deviance: optimum.deviance.value,
            termination: optimum.termination,
        })
    }

    /// The names of the estimated coefficients, the intercept first.
    pub fn coefficient_names(&self) -> &[String] {
        &self.names
    }

    /// The coefficients that were left out because earlier ones determine them.
    pub fn aliased(&self) -> &[String] {
        &self.aliased
    }

    /// A coefficient with its test.
    pub fn coefficient(&self, name: &str) -> Result<TTest, Error> {
        self.contrast(&[(name, 1.0)])
    }

    /// A weighted sum of coefficients with its test.
    pub fn contrast(&self, weights: &[(&str, f64)]) -> Result<TTest, Error> {
        let mut contrast = DVector::zeros(self.names.len());
        for &(name, weight) in weights {
            match self.names.iter().position(|known| known == name) {
                Some(position) => contrast[position] += weight,
                None if self.aliased.iter().any(|known| known == name) => {
                    return Err(Error::Aliased { name: name.into() });
                }
                None => {
                    return Err(mcp_stats::Error::unknown("coefficient", name, &self.names).into());
                }
            }
        }
        Ok(self.test(&contrast))
    }

    fn test(&self, contrast: &DVector<f64>) -> TTest {
        let form = |matrix: &DMatrix<f64>, vector: &DVector<f64>| {
            matrix.column_iter().zip(vector).map(|(column, x)| x * column.dot(vector)).sum::<f64>()
        };
        let variance = form(&self.covariance, contrast);
        let gradient = DVector::from_vec(
            self.covariance_gradient.iter().map(|matrix| form(matrix, contrast)).collect(),
        );
        let df = satterthwaite(self.residual_df, variance, form(&self.inverse_hessian, &gradient));
        TTest::new(self.estimates.dot(contrast), variance.sqrt(), df)
    }

    /// Tests all the coefficients of a fixed effect together.
    pub fn term(&self, name: &str) -> Result<FTest, Error> {
        let unknown = || {
            mcp_stats::Error::unknown(
                "fixed effect",
                name,
                self.terms.iter().map(|(known, _)| known),
            )
        };
        let (_, positions) =
            self.terms.iter().find(|(known, _)| known == name).ok_or_else(unknown)?;
        if positions.is_empty() {
            return Err(Error::Aliased { name: name.into() });
        }
        // Fai and Cornelius: split into uncorrelated contrasts, and match the mean of their t².
        let (_, directions) =
            symmetric_eigen(&self.covariance.select_rows(positions).select_columns(positions))?;
        let tests = directions.column_iter().map(|direction| {
            let mut contrast = DVector::zeros(self.names.len());
            positions
                .iter()
                .zip(&direction)
                .for_each(|(&position, &weight)| contrast[position] = weight);
            self.test(&contrast)
        });
        let tests: Vec<TTest> = tests.collect();
        let count = tests.len() as f64;
        let f =
            tests.iter().map(|test| (test.estimate / test.std_error).powi(2)).sum::<f64>() / count;
        let denominator_df = if tests.iter().all(|test| (test.df - tests[0].df).abs() < 1e-6) {
            tests[0].df
        } else if tests.iter().any(|test| test.df <= 2.0) {
            2.0
        } else {
            2.0 + count / tests.iter().map(|test| (test.df - 2.0).recip()).sum::<f64>()
        };
        Ok(FTest {
            f,
            numerator_df: tests.len(),
            denominator_df,
            p_value: stats::f_tail(f, count, denominator_df),
        })
    }

    /// The variance of a factor's random intercepts.
    pub fn variance(&self, factor: &str) -> Result<f64, Error> {
        let unknown = || {
            mcp_stats::Error::unknown(
                "grouping factor",
                factor,
                self.variances.iter().map(|(known, _)| known),
            )
        };
        Ok(self.variances.iter().find(|(known, _)| known == factor).ok_or_else(unknown)?.1)
    }

    /// The variance of the residuals.
    pub fn residual_variance(&self) -> f64 {
        self.residual_variance
    }

    /// Minus twice the maximised log-likelihood, restricted or not as the criterion was.
    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    /// Whether a random variance is zero. The fit is still valid.
    pub fn is_singular(&self) -> bool {
        self.variances.iter().any(|&(_, variance)| variance == 0.0)
    }

    /// Why the search for the variances stopped.
    pub fn termination(&self) -> Termination {
        self.termination
    }
}

//! Estimates that borrow strength from many parallel cases, and that a minority of those cannot move.
//!
//! ```
//! use mcp_stats::{nalgebra::DMatrix, robust};
//!
//! let x = DMatrix::from_fn(40, 1, |row, _| row as f64);
//! let y: Vec<f64> = (0..40).map(|row| 2.0 * row as f64 + if row % 8 == 0 { 90.0 } else { (row as f64).sin() }).collect();
//! assert!((robust::regression(&x, &y)[0] - 2.0).abs() < 0.02);
//! ```

use nalgebra::{DMatrix, DVector};
use statrs::function::gamma::digamma;

use crate::{
    linalg::{Operand, add_scaled, columns, dot},
    stats,
};

/// The median magnitude of a standard normal variable.
pub const NORMAL_MEDIAN: f64 = 0.6745;
/// Huber's constant, which keeps 95% of the efficiency of least squares.
const HUBER: f64 = 1.345;
/// Residuals beyond this many standard deviations get no weight from Tukey's bisquare.
const BISQUARE: f64 = 3.5;
/// Huber's steps find the neighbourhood of the solution, and the bisquare's then drop the outliers.
const STEPS: [usize; 2] = [3, 4];
/// The most degrees of freedom that a trend lends to a variance.
const MOST_PRIOR_DF: f64 = 50.0;
/// A trend has a step for this many variances, and at most ten steps.
const PER_STEP: usize = 50;

/// The median of the magnitudes.
pub fn median_size(values: &[f64]) -> f64 {
    let mut sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
    stats::quantile(&mut sizes, 0.5)
}

/// The coefficients of `y` on the columns of `x`, without an intercept, by reweighted least squares.
/// It starts from zero, so it suits a `y` of which most is explained by little.
pub fn regression(x: &DMatrix<f64>, y: &[f64]) -> Vec<f64> {
    let mut coefficients = vec![0.0; x.ncols()];
    let mut residuals = y.to_vec();
    let mut weighted = x.clone();
    for step in 0..STEPS[0] + STEPS[1] {
        let scale = median_size(&residuals) / NORMAL_MEDIAN;
        if !scale.is_normal() {
            break;
        }
        let root_weight = |residual: &f64| {
            let size = residual.abs() / scale;
            if step < STEPS[0] {
                (HUBER / size).min(1.0).sqrt()
            } else {
                (1.0 - (size / BISQUARE).powi(2)).max(0.0)
            }
        };
        let roots: Vec<f64> = residuals.iter().map(root_weight).collect();
        for (target, source) in
            weighted.as_mut_slice().chunks_exact_mut(x.nrows().max(1)).zip(columns(x))
        {
            for ((target, source), root) in target.iter_mut().zip(source).zip(&roots) {
                *target = source * root;
            }
        }
        let response: Vec<f64> = y.iter().zip(&roots).map(|(value, root)| value * root).collect();
        let products = DVector::from_iterator(
            x.ncols(),
            columns(&weighted).map(|column| dot(column, &response)),
        );
        let Some(inverse) = ridge_inverse(Operand::of(&weighted).gram(), 1e-9) else { break };
        coefficients = (inverse * products).data.into();
        residuals.copy_from_slice(y);
        for (column, coefficient) in columns(x).zip(&coefficients) {
            add_scaled(&mut residuals, -coefficient, column);
        }
    }
    coefficients
}

/// The inverse of a matrix of cross-products whose diagonal is raised by the share `ridge`, which
/// lets its regressors be collinear or zero. `None` if it is not finite.
pub fn ridge_inverse(mut gram: DMatrix<f64>, ridge: f64) -> Option<DMatrix<f64>> {
    for at in 0..gram.nrows() {
        let diagonal = gram[(at, at)];
        gram[(at, at)] = if diagonal > 0.0 { diagonal * (1.0 + ridge) } else { 1.0 };
    }
    Some(gram.cholesky()?.inverse())
}

/// Variances that were shrunk towards a trend.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moderated {
    /// The variances.
    pub variances: Vec<f64>,
    /// Their degrees of freedom, with those that the trend lends.
    pub df: f64,
}

/// Shrinks positive variances, each with `df` degrees of freedom, towards their trend along
/// `covariate`, by as much as their spread allows (Smyth, 2004).
pub fn moderate(variances: &[f64], df: f64, covariate: &[f64]) -> Moderated {
    let logs: Vec<f64> = variances.iter().map(|variance| variance.ln()).collect();
    let order = stats::order(&covariate[..covariate.len().min(logs.len())]);
    let steps = (order.len() / PER_STEP).clamp(1, 10);
    let mut trend = logs.clone();
    let mut start = 0;
    for step in 1..=steps {
        let mut end = (step * order.len() / steps).max(start);
        // Ties share a step, so that the order of the cases does not matter.
        while end > 0 && end < order.len() && covariate[order[end]] == covariate[order[end - 1]] {
            end += 1;
        }
        let members = &order[start..end];
        let mean = members.iter().map(|&at| logs[at]).sum::<f64>() / members.len() as f64;
        for &at in members {
            trend[at] = mean;
        }
        start = end;
    }
    let deviations: Vec<f64> = logs.iter().zip(&trend).map(|(log, trend)| log - trend).collect();
    // The log of a variance with d degrees of freedom has a variance close to 2 / (d - 1).
    let excess = stats::mean_and_sd(&deviations).1.powi(2) - 2.0 / (df - 1.0).max(0.4);
    let prior_df = (2.0 / excess.max(1e-9) + 1.0).min(MOST_PRIOR_DF);
    let log_bias = |df: f64| digamma(df / 2.0) - (df / 2.0).ln();
    let shift = log_bias(prior_df) - log_bias(df);
    let shrink = |(variance, trend): (&f64, &f64)| {
        (df * variance + prior_df * (trend + shift).exp()) / (df + prior_df)
    };
    Moderated { variances: variances.iter().zip(&trend).map(shrink).collect(), df: df + prior_df }
}

//! Estimates that borrow strength from many parallel cases, and that a minority of those cannot move.
//!
//! ```
//! use mcp_stats::{nalgebra::DMatrix, robust};
//!
//! let x = DMatrix::from_fn(40, 1, |row, _| row as f64);
//! let y: Vec<f64> = (0..40).map(|row| 2.0 * row as f64 + if row % 8 == 0 { 90.0 } else { (row as f64).sin() }).collect();
//! assert!((robust::regression(&x, &y)[0] - 2.0).abs() < 0.02);
//! ```

use nalgebra::DMatrix;
use statrs::function::gamma::digamma;

use crate::{
    elementary,
    linalg::{Operand, add_scaled, cholesky, columns, vectorised},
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
    if values.is_empty() {
        return f64::NAN;
    }
    // Magnitudes sort like their bit patterns, which is faster.
    let mut sizes: Vec<u64> = values.iter().map(|value| value.abs().to_bits()).collect();
    let (below, &mut high, _) = sizes.select_nth_unstable(values.len() / 2);
    let low = if values.len() % 2 == 1 { high } else { below.iter().copied().fold(0, u64::max) };
    f64::from_bits(low).midpoint(f64::from_bits(high))
}

/// The coefficients of `y` on the columns of `x`, without an intercept, by reweighted least squares.
/// It starts from zero, so it suits a `y` of which most is explained by little.
pub fn regression(x: &DMatrix<f64>, y: &[f64]) -> Vec<f64> {
    let (rows, count) = (x.nrows().min(y.len()), x.ncols());
    let mut coefficients = vec![0.0; count];
    let mut residuals = y[..rows].to_vec();
    for step in 0..STEPS[0] + STEPS[1] {
        let scale = median_size(&residuals) / NORMAL_MEDIAN;
        if !scale.is_normal() {
            break;
        }
        let products = weighted_products(x, y, &root_weights(&residuals, scale, step < STEPS[0]));
        let gram = products.view((0, 0), (count, count)).into_owned();
        let Some(lower) = cholesky(ridged(gram, 1e-9)) else { break };
        let mut solved = products.column(count).rows(0, count).into_owned();
        lower.solve_lower_triangular_unchecked_mut(&mut solved);
        lower.tr_solve_lower_triangular_unchecked_mut(&mut solved);
        coefficients = solved.data.into();
        residuals.copy_from_slice(&y[..rows]);
        subtract_fitted(&mut residuals, x, &coefficients);
    }
    coefficients
}

/// Subtracts the first columns of `x`, each times its coefficient.
pub fn subtract_fitted(values: &mut [f64], x: &DMatrix<f64>, coefficients: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for (column, coefficient) in columns(x).zip(coefficients) {
                add_scaled(values, -coefficient, column);
            }
        },
    );
}

/// The square roots of Huber's weights, or of the bisquare's.
fn root_weights(residuals: &[f64], scale: f64, is_huber: bool) -> Vec<f64> {
    let mut roots = residuals.to_vec();
    vectorised(
        #[inline(always)]
        || {
            for root in &mut roots {
                let size = root.abs() * scale.recip();
                *root = if is_huber {
                    (HUBER / size).min(1.0).sqrt()
                } else {
                    (1.0 - (size * BISQUARE.recip()).powi(2)).max(0.0)
                };
            }
        },
    );
    roots
}

/// The cross-products of the columns of `x` and then `y`, with each row times its root.
fn weighted_products(x: &DMatrix<f64>, y: &[f64], roots: &[f64]) -> DMatrix<f64> {
    /// The rows that are weighted at once, which stay in cache.
    const TILE: usize = 1000;
    let width = x.ncols() + 1;
    let mut products = DMatrix::zeros(width, width);
    let mut tile = vec![0.0; TILE.min(roots.len()) * width];
    for (first, roots) in (0..).step_by(TILE).zip(roots.chunks(TILE)) {
        let tile = &mut tile[..roots.len() * width];
        vectorised(
            #[inline(always)]
            || {
                for (target, source) in
                    tile.chunks_exact_mut(roots.len()).zip(columns(x).chain([y]))
                {
                    for ((target, source), root) in
                        target.iter_mut().zip(&source[first..]).zip(roots)
                    {
                        *target = source * root;
                    }
                }
            },
        );
        products += Operand::from_columns(tile, roots.len(), width).gram();
    }
    products
}

/// The inverse of a matrix of cross-products whose diagonal is raised by the share `ridge`, which
/// lets its regressors be collinear or zero. `None` if it is not finite.
pub fn ridge_inverse(gram: DMatrix<f64>, ridge: f64) -> Option<DMatrix<f64>> {
    Some(ridged(gram, ridge).cholesky()?.inverse())
}

fn ridged(mut gram: DMatrix<f64>, ridge: f64) -> DMatrix<f64> {
    for at in 0..gram.nrows() {
        let diagonal = gram[(at, at)];
        gram[(at, at)] = if diagonal > 0.0 { diagonal * (1.0 + ridge) } else { 1.0 };
    }
    gram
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

/// Cases in steps along a covariate, over which their variances may have a trend.
#[derive(Clone, Debug)]
pub struct Trend {
    step_of: Vec<usize>,
    sizes: Vec<f64>,
}

impl Trend {
    /// At most ten steps of about equal size.
    pub fn along(covariate: &[f64]) -> Self {
        let order = stats::order(covariate);
        let steps = (order.len() / PER_STEP).clamp(1, 10);
        let mut trend = Self { step_of: vec![0; order.len()], sizes: Vec::new() };
        let mut start = 0;
        for step in 0..steps {
            let mut end = ((step + 1) * order.len() / steps).max(start);
            // Ties share a step, so that the order of the cases does not matter.
            while end > 0 && end < order.len() && covariate[order[end]] == covariate[order[end - 1]]
            {
                end += 1;
            }
            order[start..end].iter().for_each(|&at| trend.step_of[at] = step);
            trend.sizes.push((end - start) as f64);
            start = end;
        }
        trend
    }

    /// Shrinks the cases' positive variances, each with `df` degrees of freedom, towards their trend, by
    /// as much as their spread allows (Smyth, 2004).
    pub fn moderate(&self, variances: &[f64], df: f64) -> Moderated {
        let mut logs = variances.to_vec();
        vectorised(
            #[inline(always)]
            || {
                for value in &mut logs {
                    *value = elementary::ln(*value);
                }
            },
        );
        let mut sums = vec![0.0; self.sizes.len()];
        for (log, &step) in logs.iter().zip(&self.step_of) {
            sums[step] += log;
        }
        let means: Vec<f64> = sums.iter().zip(&self.sizes).map(|(sum, size)| sum / size).collect();
        for (log, &step) in logs.iter_mut().zip(&self.step_of) {
            *log -= means[step];
        }
        // The log of a variance with d degrees of freedom has a variance close to 2 / (d - 1).
        let excess = stats::mean_and_sd(&logs).1.powi(2) - 2.0 / (df - 1.0).max(0.4);
        let prior_df = (2.0 / excess.max(1e-9) + 1.0).min(MOST_PRIOR_DF);
        let log_bias = |df: f64| digamma(df / 2.0) - (df / 2.0).ln();
        let shift = log_bias(prior_df) - log_bias(df);
        let priors: Vec<f64> = means.iter().map(|mean| (mean + shift).exp()).collect();
        let shrink = |(variance, &step): (&f64, &usize)| {
            (df * variance + prior_df * priors[step]) / (df + prior_df)
        };
        Moderated {
            variances: variances.iter().zip(&self.step_of).map(shrink).collect(),
            df: df + prior_df,
        }
    }
}

//! Exact Gaussian-process regression in one variable.
//!
//! A fit costs one Cholesky factorisation, O(points³). Only the kernel matrix plus noise is ever
//! factorised, so repeated and nearly equal inputs are safe.
//!
//! ```
//! use gp_core::{LogNormal, Regression, Series, Stationary, learn};
//!
//! let hours: Vec<f64> = (0..24).map(f64::from).collect();
//! let tide: Vec<f64> = hours.iter().map(|hour| (hour / 2.0).sin()).collect();
//! let weak = |median| LogNormal { median, log_sd: 1.0 };
//! let series = [Series::new(tide.clone())];
//! let learned = learn(&Stationary::rbf(1.0, 1.0)?, &[weak(5.0), weak(1.0)], weak(0.1), &hours, &series)?;
//!
//! let fit = Regression::new(learned.kernel, &hours, &tide, &[learned.noise_sd.powi(2); 24])?;
//! assert!((fit.predict(&[10.5])?.mean[0] - 5.25f64.sin()).abs() < 0.01);
//! # Ok::<(), gp_core::Error>(())
//! ```

mod bfgs;
mod cholesky;
mod description;
mod gaussian;
mod kernel;
mod learn;
mod likelihood;
mod low_rank;
mod regression;
mod structured;

pub use cholesky::Cholesky;
pub use description::Description;
pub use gaussian::{Gaussian, standard_normals};
pub use kernel::{Kernel, Periodic, Product, Stationary, Sum, White};
pub use learn::{Learned, LogNormal, learn};
pub use likelihood::{Series, log_marginal_likelihood};
pub use low_rank::{LowRank, modulated};
pub use nalgebra;
pub use rand;
pub use regression::{Groups, Regression};
pub use structured::{Factor, Structured};

/// Why a Gaussian process cannot be fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Two things that must be equally long are not.
    #[error("there are {found} {what}, but {expected} are needed")]
    Length {
        /// What was counted.
        what: &'static str,
        /// The count.
        found: usize,
        /// The count needed.
        expected: usize,
    },
    /// A number is outside its range.
    #[error("{what} must be {requirement}, but number {index} (counted from 0) is {value}")]
    Value {
        /// What the numbers are.
        what: &'static str,
        /// The position of the wrong one.
        index: usize,
        /// Its value.
        value: f64,
        /// What they must be.
        requirement: &'static str,
    },
    /// A covariance matrix has a clearly negative or non-finite direction.
    #[error(
        "a covariance matrix is not positive semi-definite; check the kernel, and the scale of the data"
    )]
    NotCovariance,
}

fn check_length(what: &'static str, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected { Ok(()) } else { Err(Error::Length { what, found, expected }) }
}

fn check_values(
    what: &'static str,
    values: &[f64],
    requirement: &'static str,
    valid: fn(f64) -> bool,
) -> Result<(), Error> {
    match values.iter().position(|&value| !(value.is_finite() && valid(value))) {
        Some(index) => Err(Error::Value { what, index, value: values[index], requirement }),
        None => Ok(()),
    }
}

fn check_data(inputs: &[f64], outputs: &[f64], noise: &[f64]) -> Result<(), Error> {
    check_length("outputs", outputs.len(), inputs.len())?;
    check_length("noise variances", noise.len(), inputs.len())?;
    check_values("inputs", inputs, "finite", |_| true)?;
    check_values("outputs", outputs, "finite", |_| true)?;
    check_values("noise variances", noise, "finite and not negative", |value| value >= 0.0)
}

//! The Gaussian-process regression network of DIISCO (Park et al., 2024): how several series
//! affect each other over time.
//!
//! ```text
//! y_i(t) = sum over allowed j of W_ij(t) f_j(t) [+ b_i(t)] + noise
//! ```
//!
//! Each effect W_ij and bias b_i is a Gaussian process, and f_j is series j smoothed by its own.
//! Given f the model is linear and Gaussian in W, and the reverse, so variational inference has a
//! closed form and Gibbs sampling is exact. A sweep of either costs O(series x times³ + edges x
//! times²); the per-target family costs O(edges x times³).
//!
//! [`Model`] and [`Posterior`] work on matrices. [`Network`] runs the whole analysis of
//! [`NamedSeries`], and answers by name.
//!
//! ```
//! use gprn_vi::{Data, Edge, Hyperparameters, Inference, Mask, Model, Seed, Silent};
//! use nalgebra::DMatrix;
//!
//! // Sales follow twice the footfall.
//! let days: Vec<f64> = (0..20).map(f64::from).collect();
//! let values = DMatrix::from_fn(20, 2, |day, series| (day as f64 / 3.0).sin() * (series + 1) as f64);
//! let (data, edge) = (Data::new(days, values)?, Edge { source: 0, target: 1 });
//! let mask = Mask::new(2, |allowed| allowed == edge);
//! let model = Model::new(&data, &mask, &Hyperparameters::learn(&data, &mask)?)?;
//! let posterior = model.infer(Inference::PerTarget, Seed(0), &Silent)?;
//! assert!((posterior.at(&[4.5])?.effect(edge).unwrap().mean[0] - 2.0).abs() < 0.1);
//! # Ok::<(), gprn_vi::Error>(())
//! ```

pub mod baselines;
mod conditional;
mod data;
mod edge_test;
mod hyperparameters;
mod inference;
pub mod metrics;
pub mod mixture;
mod model;
mod network;
mod posterior;
mod prediction;
mod process;
mod reduced;
mod settings;
pub mod simulate;
mod stored;
pub mod trend;

pub use data::{Data, Edge, Mask, distinct, span};
pub use edge_test::{EdgeTest, Evidence, Observations, Response, SurrogateTest};
pub use gp_core as gp;
pub use hyperparameters::Hyperparameters;
pub use inference::{
    Adam, Diagnostics, GaussianNoise, Gibbs, Inference, InferenceMethod, Likelihood,
};
pub use mcp_stats::{self as core, Monitor, Seed, Silent};
pub use model::Model;
pub use nalgebra;
pub use network::{Agreement, EdgeSummary, NamedSeries, Network, Parts, grid};
pub use posterior::Posterior;
pub use prediction::{Band, Draws, Prediction};
pub use settings::{Components, Hyperprior, Settings};

/// Why a network cannot be fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, shape or setting is wrong, or the monitor cancelled.
    #[error(transparent)]
    Input(#[from] mcp_stats::Error),
    /// A Gaussian process could not be fitted.
    #[error(transparent)]
    Process(#[from] gp_core::Error),
    /// Too few distinct times have data.
    #[error("at least {needed} distinct times with data are needed, but {found} were found")]
    TooFewTimes {
        /// The distinct times.
        found: usize,
        /// The least that will do.
        needed: usize,
    },
    /// There is no series.
    #[error("the data have no series")]
    NoSeries,
    /// The Adam optimiser left the finite numbers.
    #[error("the optimiser diverged at step {step}; lower its rate, or check the likelihood")]
    Diverged {
        /// The step.
        step: usize,
    },
}

fn product(
    left: &nalgebra::DMatrix<f64>,
    right: &nalgebra::DMatrix<f64>,
) -> nalgebra::DMatrix<f64> {
    mcp_stats::linalg::Operand::of(left).times(mcp_stats::linalg::Operand::of(right))
}

/// The sum of x x' over the columns x.
fn outer_products(columns: &nalgebra::DMatrix<f64>) -> nalgebra::DMatrix<f64> {
    let columns = mcp_stats::linalg::Operand::of(columns);
    columns.times(columns.t())
}

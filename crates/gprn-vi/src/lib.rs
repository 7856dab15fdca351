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
//! [`Model`] and [`Posterior`] work on matrices. [`Course`] prepares a labelled table, and
//! [`Network`] runs the whole analysis and answers by label.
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
mod course;
mod data;
mod edge_test;
mod hyperparameters;
mod inference;
pub mod metrics;
mod model;
mod network;
mod note;
mod posterior;
mod prediction;
mod process;
mod report;
mod settings;
pub mod simulate;
mod stored;

pub use course::{Course, Layout, Scale, Values};
pub use data::{Data, Edge, Mask};
pub use edge_test::{Surrogates, edge_p_values};
pub use gp_core as gp;
pub use hyperparameters::Hyperparameters;
pub use inference::{Adam, Diagnostics, GaussianNoise, Gibbs, Inference, Likelihood};
pub use mcp_core::{self as core, Monitor, Seed, Silent};
pub use model::Model;
pub use nalgebra;
pub use network::{Agreement, EdgeSummary, Network};
pub use note::Note;
pub use posterior::Posterior;
pub use prediction::{Band, Draws, Prediction};
pub use report::Networks;
pub use settings::{Components, Hyperprior, Settings};

use mcp_core::quoted;

/// Why a network cannot be fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, shape or setting is wrong, or the monitor cancelled.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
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
    /// Fewer than two series vary.
    #[error("at least 2 series that vary over time are needed; those that do: {}", quoted(.varying))]
    TooFewSeries {
        /// The series that vary.
        varying: Vec<String>,
    },
    /// A field of a table is empty or not finite.
    #[error("column {column:?} has no value in data row {row}; fill it in or remove the row")]
    Missing {
        /// The column.
        column: String,
        /// The row, from 1, not counting the header.
        row: usize,
    },
    /// A value does not suit its kind, such as a negative count.
    #[error("{series:?} is {value} at time {time}, but {requirement}")]
    Value {
        /// The series.
        series: String,
        /// The time.
        time: f64,
        /// The value.
        value: f64,
        /// What was expected, and how to say otherwise.
        requirement: &'static str,
    },
    /// One column holds another kind of number than all the others.
    #[error(
        "column {column:?} does not hold {kind} like the others; list the series in `cell_types`, or set `values`"
    )]
    OddColumn {
        /// The column.
        column: String,
        /// What the others hold.
        kind: Values,
    },
    /// A long table has no single column of values.
    #[error("a long table needs one column of values, but the candidates are: {}; name it in `value`", quoted(.candidates))]
    ValueColumn {
        /// The numeric columns.
        candidates: Vec<String>,
    },
    /// A long table gives a series twice for one sample.
    #[error(
        "{series:?} is given twice at time {time}, again in data row {row}; name a `sample` column that tells the rows apart"
    )]
    Repeated {
        /// The series.
        series: String,
        /// The time.
        time: f64,
        /// The second row, from 1.
        row: usize,
    },
    /// The Adam optimiser left the finite numbers.
    #[error("the optimiser diverged at step {step}; lower its rate, or check the likelihood")]
    Diverged {
        /// The step.
        step: usize,
    },
    /// One group could not be fitted.
    #[error("in group {group:?}: {cause}")]
    InGroup {
        /// The group.
        group: String,
        /// Why not.
        cause: Box<Error>,
    },
}

fn product(
    left: &nalgebra::DMatrix<f64>,
    right: &nalgebra::DMatrix<f64>,
) -> nalgebra::DMatrix<f64> {
    mcp_core::linalg::Operand::of(left).times(mcp_core::linalg::Operand::of(right))
}

/// The sum of x x' over the columns x.
fn outer_products(columns: &nalgebra::DMatrix<f64>) -> nalgebra::DMatrix<f64> {
    let columns = mcp_core::linalg::Operand::of(columns);
    columns.times(columns.t())
}

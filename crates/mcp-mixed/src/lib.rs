//! Linear mixed models with random intercepts, nested or crossed, and Satterthwaite's tests.
//!
//! One pass over the rows reduces the data to cross-products, pooled over groups of equal size.
//! The deviance then costs O(distinct group sizes x coefficients²), whatever the number of rows.
//! It is differentiated exactly, so Newton's method converges in about five steps, and the degrees
//! of freedom come from the observed Hessian, as in lmerTest. The finest factor, and a chain of
//! factors that it is nested in, may have any number of levels. Crossed factors cost the cube of theirs.
//!
//! [`Model::fit`] fits one model. [`Model::batch`] tests thousands of group-level covariates, one
//! at a time, without another pass over the rows.
//!
//! ```
//! use mcp_mixed::{Criterion, Factor, Model};
//!
//! let yields = vec![4.1, 5.2, 6.0, 6.3, 7.0, 8.4, 2.2, 3.4, 3.9];
//! let fit = Model::new(yields)?
//!     .fixed("fertiliser", vec![0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 0.0, 1.0, 2.0])?
//!     .random("field", Factor::from_labels(["a", "a", "a", "b", "b", "b", "c", "c", "c"]))?
//!     .fit(Criterion::Reml)?;
//! let slope = fit.coefficient("fertiliser")?;
//! assert!((slope.estimate - 0.95).abs() < 1e-9 && (slope.df - 5.0).abs() < 1e-3);
//! # Ok::<(), mcp_mixed::Error>(())
//! ```

mod batch;
mod deviance;
mod fit;
mod grouping;
mod jet;
mod model;
mod newton;
mod predicted;
mod sums;

pub use batch::{Batch, GroupEffect};
pub use deviance::Criterion;
pub use fit::{FTest, MixedFit, TTest};
pub use mcp_stats::{self as core, Column, Factor};
pub use model::Model;
pub use newton::Termination;
pub use predicted::Predicted;

/// Why a model cannot be built or fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A length, name or limit is wrong.
    #[error(transparent)]
    Input(#[from] mcp_stats::Error),
    /// A value is missing, NaN or infinite.
    #[error("{column:?} is missing or not finite in row {row} (counted from 0)")]
    Missing {
        /// The response, covariate or grouping factor.
        column: String,
        /// The row.
        row: usize,
    },
    /// The coefficients leave no degree of freedom for the residual.
    #[error("{rows} rows are too few for {coefficients} coefficients and a residual variance")]
    TooFewRows {
        /// The number of rows.
        rows: usize,
        /// The number of coefficients.
        coefficients: usize,
    },
    /// No variance is left to estimate.
    #[error("the response is constant, or the fixed effects explain it exactly")]
    ExactFit,
    /// A coefficient was left out because earlier ones determine it.
    #[error(
        "{name:?} cannot be estimated: it is constant, or a combination of earlier fixed effects"
    )]
    Aliased {
        /// The coefficient or term.
        name: String,
    },
}

//! Sparse multi-CCA (Witten and Tibshirani, 2009), with permutation tests.
//!
//! Given views X₁, X₂, ... of the same units, a component maximises the sum over i < j of
//! wᵢ' Xᵢ' Xⱼ wⱼ, subject to |wᵢ|₂ ≤ 1 and |wᵢ|₁ ≤ cᵢ. Views are updated in turn by a
//! soft threshold that has a closed form. A sweep costs O(units x features), or O(features²) when
//! units are many, and a test refits once per permutation, in parallel.
//!
//! [`Search`] is the calibrated method, which can also [match](Search::matching) one feature per view.
//! [`published::decompose`] reproduces the R packages PMA
//! and DIALOGUE.
//!
//! ```
//! use mcp_pmd::{Search, Settings, Units, View};
//! use nalgebra::DMatrix;
//!
//! // Two instruments whose first channels follow the same signal.
//! let noise = |seed: usize| ((seed * seed * 7919) % 101) as f64 / 101.0;
//! let instrument = |offset: usize| {
//!     View::new(DMatrix::from_fn(20, 4, |unit, channel| {
//!         noise(offset + 4 * unit + channel) + if channel == 0 { (unit as f64).sin() * 3.0 } else { 0.0 }
//!     }))
//! };
//! let views = [instrument(0)?, instrument(37)?];
//! let found = Search::new(&Settings::default())?.run(&views, &Units::numbered(20))?;
//! assert!(found[0].is_reported() && found[0].weights[0][0].abs() > 0.9);
//!
//! let untested = Search::new(&Settings::default())?.decompose(&views, &Units::numbered(20), found[0].sparsity)?;
//! assert!((&untested[0][0] - &found[0].weights[0]).norm() < 1e-6);
//! # Ok::<(), mcp_pmd::Error>(())
//! ```

mod cliques;
mod component;
mod deflation;
mod levelling;
mod matching;
mod membership;
mod method;
mod permutation;
pub mod published;
mod sampler;
mod search;
mod settings;
mod significance;
mod single;
mod solver;
mod stack;
mod threshold;

pub use component::{Component, Origin, Termination, Verdict};
pub use mcp_stats::{self as core, Monitor, NullModel, Seed, Silent, Surrogates, Units, View};
pub use method::Decomposition;
pub use nalgebra;
pub use permutation::Permutation;
pub use search::Search;
pub use settings::{Settings, Sparsity};

/// Why views cannot be decomposed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A shape or setting is wrong, or the monitor cancelled.
    #[error(transparent)]
    Input(#[from] mcp_stats::Error),
    /// There is nothing to correlate.
    #[error("at least 2 views are needed, but {found} were given")]
    TooFewViews {
        /// The number of views.
        found: usize,
    },
    /// A view has no features.
    #[error("view {view} (counted from 0) has no features")]
    NoFeatures {
        /// The view's position.
        view: usize,
    },
    /// The published method was given weighted or incomplete views.
    #[error(
        "the published method needs every unit with weight 1, but view {view} gives unit {unit} another weight"
    )]
    Weighted {
        /// The view's position.
        view: usize,
        /// The unit's position.
        unit: usize,
    },
}

fn check_views(views: &[View], units: usize) -> Result<(), Error> {
    if views.len() < 2 {
        return Err(Error::TooFewViews { found: views.len() });
    }
    for (index, view) in views.iter().enumerate() {
        mcp_stats::Error::check_length(
            &format!("each column of view {index}"),
            view.values().nrows(),
            units,
        )?;
        if view.values().ncols() == 0 {
            return Err(Error::NoFeatures { view: index });
        }
    }
    Ok(())
}

/// Every pair of the given views, the earlier one first.
fn pairs(views: &[usize]) -> impl Iterator<Item = [usize; 2]> + Clone + '_ {
    views
        .iter()
        .enumerate()
        .flat_map(move |(at, &first)| views[at + 1..].iter().map(move |&second| [first, second]))
}

//! DIISCO (Park et al., 2024): how cell types affect each other over time. `mcp-suite` runs it in one call.
//!
//! A [`Course`] is one group's series, read from a table or counted from cells. An [`Analysis`] applies
//! [`Rules`] to it, and fits the regression network of `gprn-vi`.
//!
//! ```
//! use gprn_vi::simulate::Simulation;
//! use mcp_dynamics::{Analysis, Course, Layout, Rules, Values};
//!
//! let mut layout = Layout::default();
//! layout.values = Some(Values::Abundances);
//! let courses = Course::from_table(&Simulation::default().run()?.table()?, &layout)?;
//! let networks = Analysis::new(Rules::default())?.fit(&courses, None)?;
//! assert!(networks.only()?.edges().iter().any(|edge| edge.called));
//! # Ok::<(), mcp_dynamics::Error>(())
//! ```

mod analysis;
mod course;
mod curve;
mod error;
mod group_fit;
mod note;
mod report;
mod robustness;
mod rules;
mod scores;
mod signalling;
pub mod simulate;
mod trajectories;

pub use analysis::Analysis;
pub use course::{Course, Layout, Values};
pub use curve::Curve;
pub use error::Error;
pub use gprn_vi as gprn;
pub use group_fit::GroupFit;
pub use note::Note;
pub use report::Networks;
pub use robustness::Check;
pub use rules::{Rules, Scaling};
pub use scores::{Samples, ScoreCourse};
pub use signalling::{rank_pairs, ranked_pairs};
pub use trajectories::{Change, Trajectories};

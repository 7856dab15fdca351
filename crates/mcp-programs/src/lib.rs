//! The steps of DIALOGUE (Jerby-Arnon and Regev, 2022) that span expression, sparse multi-CCA and
//! mixed models. `mcp-suite` runs them in one call.
//!
//! 1. [`features`] describe each cell type, and [`Views`] average them over the samples.
//! 2. [`Discovery`] finds combinations of features that rise and fall together, and tests them.
//! 3. [`Fit`] gives each program its genes, and each cell its scores.
//!
//! Two values hold every statistical choice. [`Rules`] has each step's rule and thresholds, and
//! [`Dependence`] says which units are independent. [`Swaps`] replaces steps by your own code.
//!
//! ```
//! use mcp_expr::{Cohort, Design, simulate::Simulation};
//! use mcp_programs::{Discovery, Fit, Rules, Swaps, Views};
//!
//! let (rules, swaps) = (Rules::default(), Swaps::default());
//! let cohort = Cohort::new(&Simulation::small().run()?.cells, &Design::default())?;
//! let features = mcp_programs::features(&cohort, &rules, &swaps)?;
//! let views = Views::new(&cohort, &features, &rules)?;
//! let discovery = Discovery::new(&views, &rules, &swaps)?;
//! let fit = Fit::new(&discovery, &rules, &swaps)?;
//! assert_eq!(fit.programs().len(), 1);
//! # Ok::<(), mcp_programs::Error>(())
//! ```

mod dependence;
mod discovery;
mod error;
mod evidence;
mod fit;
mod genes;
mod index;
mod niche_settings;
mod niches;
mod note;
pub mod rules;
mod swaps;
mod views;

pub use dependence::Dependence;
pub use discovery::Discovery;
pub use error::Error;
pub use evidence::{
    findings::Findings,
    flags::Flag,
    phenotype::{Association, Contrast},
    regions::RegionModel,
    replication::Replication,
    survey::Correlate,
    validation::{HeldOut, Validation},
};
pub use fit::{
    Fit,
    all_genes::GeneEffect,
    compare::{Counterpart, Likeness},
    program::{Candidate, Direction, Gene, Part, PartnerTest, Program},
    sample_scores::SampleScores,
    scores::Scores,
};
pub use genes::{
    score::{Scoring, Target},
    screen::{GeneScreen, Screened},
    select::SignatureRule,
    test::{Effect, GeneTest, MixedModel, Pairing},
};
pub use mcp_core::Preset;
pub use niche_settings::NicheSettings;
pub use niches::{Placement, dissociated, in_niches};
pub use note::Note;
pub use rules::Rules;
pub use swaps::Swaps;
pub use views::{TypeView, Views, features::features};

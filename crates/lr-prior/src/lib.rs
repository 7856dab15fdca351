//! Which cell types can signal to which, from ligand-receptor pairs (Park et al., 2024).
//!
//! At each time, a pair counts for an edge when its ligand is up in the source and its receptor is
//! up in the target. The counts, averaged over time and thresholded, are a prior for a network.
//! Counting costs O(times x pairs x cell types²) at worst. Differential expression comes in as
//! [`Snapshot`]s, so any test can supply it.
//!
//! ```
//! use lr_prior::{GeneState, LigandReceptor, Signalling, Snapshot};
//!
//! let up = |gene: &str| [(gene.to_owned(), GeneState { mean: 1.0, is_up: true })].into();
//! let snapshot = Snapshot { time: 0.0, cell_types: [("tumour".into(), up("CD274")), ("T".into(), up("PDCD1"))].into() };
//! let pair = LigandReceptor { ligand: vec!["CD274".into()], receptor: vec!["PDCD1".into()] };
//! let prior = Signalling::new(vec![snapshot], &[pair])?.prior(None)?;
//! assert!(prior.allows("tumour", "T") && !prior.allows("T", "tumour"));
//! # Ok::<(), lr_prior::Error>(())
//! ```

mod knee;
mod mediators;
mod ranking;
mod signalling;
mod signals;

pub use mcp_core::{self as core, GeneState, LigandReceptor, Prior, Snapshot};
pub use mediators::{Link, Mediator, ProgramNetwork, network_tables};
pub use ranking::{Association, RankedPair};
pub use signalling::Signalling;
pub use signals::{End, Signal, Signals, Trend};

/// Why no prior can be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, length or setting is wrong.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
    /// The pairs name other genes than the data.
    #[error(
        "only {usable} of the {pairs} ligand-receptor pairs have all their genes in the data; are they of the same species, and named the same way?"
    )]
    NoSharedGenes {
        /// The pairs whose genes are all in the data.
        usable: usize,
        /// All pairs.
        pairs: usize,
    },
    /// The prior would be empty.
    #[error(
        "no edge has enough ligand-receptor pairs: the most is {most} per time, and the threshold is {threshold}"
    )]
    NoEdges {
        /// The largest count.
        most: f64,
        /// The threshold.
        threshold: f64,
    },
}

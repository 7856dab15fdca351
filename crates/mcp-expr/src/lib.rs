//! Work on the cells x genes matrix, one cell type at a time and without making it dense.
//!
//! A [`Cohort`] sorts cells into types and units, and recognises the scale of their values.
//! [`features`] gives each type its [`modules`] of genes or its principal components, [`averages`]
//! turns those into views, and [`screen`] correlates every gene with a score.
//!
//! ```
//! use mcp_expr::{Cohort, Design, features, simulate::Simulation};
//!
//! let simulated = Simulation::small().run()?;
//! let cohort = Cohort::new(&simulated.cells, &Design::default())?;
//! let pcs = features::principal_components(&cohort, 200, 10)?;
//! assert_eq!(pcs[0].names().len(), 10);
//! # Ok::<(), mcp_expr::Error>(())
//! ```

pub mod averages;
mod binned;
mod cell_type;
mod cohort;
mod columns;
mod confounders;
mod design;
mod encoding;
mod enrichment;
pub mod features;
mod labels;
mod loess;
pub mod markers;
pub mod modules;
mod nmf;
mod nnls;
mod overall;
mod pca;
mod projection;
mod pseudobulk;
mod quality;
mod ranks;
mod scaled;
mod scatter;
pub mod screen;
pub mod simulate;
mod sums;
mod targets;
mod understanding;
pub mod unit_expression;
mod values;
mod variable;
mod varimax;

pub use cell_type::CellType;
pub use cohort::Cohort;
pub use columns::Batches;
pub use design::Design;
pub use encoding::{Conversion, Encoding, Logs};
pub use enrichment::{Enrichment, RankedEnrichment, enrichment, ranked_enrichment};
pub use nnls::nnls;
pub use overall::{OverallExpression, bulk_expression, overall_expression};
pub use projection::WeightedSum;
pub use pseudobulk::{Rows, pseudobulk};
pub use quality::Quality;
pub use scaled::ScaledGenes;
pub use understanding::{Batching, Grouping, Reading, Understanding};
pub use values::{Profile, Scale};
pub use variable::variable_genes;

/// Why cells cannot be analysed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, shape or setting is wrong, the matrix is unreadable, or the monitor cancelled.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
    /// Cells lack a label or a number that the analysis needs.
    #[error(
        "column {column:?} is missing or not finite for {count} cells, first for {cell:?}; fill these in or remove the cells"
    )]
    Missing {
        /// The column.
        column: String,
        /// The first such cell.
        cell: String,
        /// How many there are.
        count: usize,
    },
    /// An expression value or a coordinate of an embedding is NaN or infinite.
    #[error("cell {cell:?} has the value {value} for {feature:?}; values must be finite")]
    NotFinite {
        /// The cell.
        cell: String,
        /// The gene, or the embedding's dimension.
        feature: String,
        /// The value.
        value: f64,
    },
    /// The setting `scale` asks to take logarithms of negative values.
    #[error(
        "setting `scale` says that the values are on a linear scale, but the smallest is {smallest}"
    )]
    Negative {
        /// The smallest value.
        smallest: f32,
    },
    /// Work that draws or adds up counts was given other values.
    #[error("{work} needs counts, but the values are {scale}")]
    NotCounts {
        /// The work.
        work: &'static str,
        /// What the values are.
        scale: Scale,
    },
    /// A cell type expresses none of a signature's genes.
    #[error("{cell_type:?} expresses none of the signature's genes: {}", mcp_core::quoted(.missing))]
    NoSignatureGenes {
        /// The cell type.
        cell_type: String,
        /// The genes.
        missing: Vec<String>,
    },
    /// A sample's cells come from several donors.
    #[error(
        "sample {sample:?} has cells of donors {first:?} and {second:?} in column {column:?}; \
         give each donor's cells their own sample, or set `donor` to \"\" to ignore donors"
    )]
    MixedDonors {
        /// The column of donors.
        column: String,
        /// The sample.
        sample: String,
        /// One of its donors.
        first: String,
        /// Another.
        second: String,
    },
}

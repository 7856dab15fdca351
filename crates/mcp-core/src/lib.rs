//! The vocabulary that the multicellular-program crates share.
//!
//! [`Cells`] joins an [`Expression`] matrix to its labels. [`Units`] are the samples or niches
//! across which cell types are compared, and a [`View`] is one cell type's units x features
//! matrix. Those, and everything else in `mcp-stats`, are re-exported here.
//!
//! ```
//! use mcp_core::{Cells, Factor, Matrix};
//!
//! // Two cells x three genes, borrowed from the caller without a copy.
//! let (offsets, indices, values) = ([0, 2, 3], [0, 2, 1], [4.0, 1.0, 7.0]);
//! let matrix = Matrix::csr(2, 3, &offsets[..], &indices[..], &values[..])?;
//! let cells = Cells::new(matrix, ["CD3E", "CD19", "ISG15"])?
//!     .with_column("cell_type", Factor::from_labels(["T", "B"]))?;
//! assert_eq!(cells.annotations().factor("cell_type")?.label(1), Some("B"));
//! # Ok::<(), mcp_core::Error>(())
//! ```

mod borrowed;
mod cells;
mod expression;
mod gene_sets;
pub mod labels;
mod matrix;
mod packed;
pub mod panel;
mod passes;
mod preset;
mod prior;
pub mod roles;
#[doc(hidden)]
mod rows;
pub mod scatter;
mod stacked;
mod subset;
mod tile;
pub mod times;
mod transpose;

pub use borrowed::{Borrowed, Index, Number};
pub use cells::Cells;
pub use expression::{Block, Expression};
pub use gene_sets::{GeneSet, SignedGenes};
pub use matrix::Matrix;
pub use mcp_stats::*;
pub use packed::Packed;
pub use passes::{accumulate_blocks, fold_blocks};
pub use preset::Preset;
pub use prior::{GeneState, LigandReceptor, Orientation, Prior, Snapshot};
pub use roles::{ColumnChoice, Role};

//! The vocabulary that the multicellular-program crates share.
//!
//! [`Cells`] joins an [`Expression`] matrix to its labels. [`Units`] are the samples or niches
//! across which cell types are compared, and a [`View`] is one cell type's units x features
//! matrix. Results leave the libraries as [`Table`]s.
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

mod annotations;
mod cells;
mod error;
mod expression;
mod factor;
mod gene_sets;
pub mod linalg;
mod matrix;
mod monitor;
pub mod names;
mod null;
#[doc(hidden)]
pub mod nullable;
pub mod panel;
mod prior;
pub mod roles;
mod seed;
mod source;
pub mod stats;
mod subset;
mod table;
mod transpose;
mod units;

pub use annotations::{Annotations, Column};
pub use cells::Cells;
pub use error::{Error, quoted};
pub use expression::{Block, Expression, fold_blocks};
pub use factor::Factor;
pub use gene_sets::{GeneSet, SignedGenes};
pub use matrix::Matrix;
pub use monitor::{Monitor, Progress, Silent};
pub use nalgebra;
pub use null::{NullModel, Surrogates};
pub use prior::{GeneState, LigandReceptor, Orientation, Prior, Snapshot};
pub use rand;
pub use roles::Role;
pub use seed::{Rng, Seed};
pub use source::Source;
pub use table::{Table, Value};
pub use units::{Units, View};

//! Finds how cell types act together.
//!
//! [`dialogue`] finds multicellular programs: gene sets in different cell types that rise and fall
//! together across samples. The crates that it is made of are re-exported, so this one dependency
//! names every type.

pub mod dialogue;

pub use mcp_core::{self as core, Cells, Factor, Matrix, Monitor, Seed, Table, nalgebra};
pub use mcp_expr as expr;
#[cfg(feature = "io")]
pub use mcp_io as io;
pub use mcp_mixed as mixed;
pub use mcp_pmd as pmd;
pub use mcp_programs as programs;

//! Files in and out, in pure Rust.
//!
//! [`H5ad`] reads annotated cells as Python's anndata writes them, [`TextTable`] reads time tables,
//! priors and ligand-receptor pairs, and [`write_tables`] writes results as CSV files.
//!
//! ```no_run
//! let cells = mcp_io::H5ad::new("cohort.h5ad").layer("counts").embedding("X_pca").read()?;
//! println!("{} cells x {} genes", cells.len(), cells.genes().len());
//! # Ok::<(), mcp_io::Error>(())
//! ```

mod error;
mod h5ad;
mod text;
mod write;

pub use error::{Error, Problem};
pub use h5ad::H5ad;
pub use text::{TextTable, read_gmt};
pub use write::{write_csv, write_tables};

//! Files in and out, in pure Rust.
//!
//! | To read | Use |
//! | --- | --- |
//! | Cells: `.h5ad`, zarr, MuData, 10x output, text matrices | [`CellFile`] |
//! | Time tables and priors | [`TextTable`] |
//! | Ligand-receptor pairs and gene sets | [`PairFile`], [`read_gmt`] |
//!
//! [`Output`] writes a run's files into a folder, whole or not at all. [`write_csv`], [`write_h5ad`]
//! and [`save`] write single ones.
//!
//! ```no_run
//! let cells = mcp_io::CellFile::new("cohort.h5ad").layer("counts").embedding("X_pca").read()?;
//! println!("{} cells x {} genes", cells.len(), cells.genes().len());
//! # Ok::<(), mcp_io::Error>(())
//! ```

mod cell_file;
mod csv_out;
mod error;
mod h5ad;
mod hdf5;
mod manifest;
mod output;
mod saved;
mod several;
mod spilled;
mod store;
mod stored;
mod tenx;
mod text;
mod triplet;
#[cfg(feature = "zarr")]
mod zarr;

pub use cell_file::CellFile;
pub use csv_out::write_csv;
pub use error::{Error, Problem};
pub use h5ad::write_h5ad;
pub use output::{FileWriter, Output};
pub use saved::{load, save};
pub use text::{PairFile, TextTable, read_gmt};

/// The largest whole number up to which an `f64` holds every one. Larger ones are ids, and stay text.
const MOST_EXACT: u128 = 1 << 53;

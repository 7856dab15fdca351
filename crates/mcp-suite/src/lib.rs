//! Finds how cell types act together.
//!
//! [`dialogue`] finds multicellular programs: gene sets in different cell types that rise and fall
//! together across samples. [`diisco`] infers how cell types affect each other over time. The crates
//! that they are made of are re-exported, so this one dependency names every type.

pub mod dialogue;
pub mod diisco;
mod error;
#[cfg(feature = "io")]
mod files;
mod saved;

pub use error::Error;
pub use saved::{Method, Saved};

pub use gp_core as gp;
pub use gprn_vi as gprn;
pub use lr_prior as lr;

pub use mcp_core::{self as core, Cells, Factor, Matrix, Monitor, Seed, Table, nalgebra};
pub use mcp_dynamics as dynamics;
pub use mcp_expr as expr;
#[cfg(feature = "io")]
pub use mcp_io as io;
pub use mcp_mixed as mixed;
#[cfg(feature = "plot")]
pub use mcp_plot as plot;
pub use mcp_pmd as pmd;
pub use mcp_programs::{self as programs, Preset};
#[cfg(feature = "plot")]
pub use mcp_report as report;
pub use mcp_spatial as spatial;

/// A layer that is set but was not read would otherwise be ignored in silence.
fn check_layer(layer: Option<&str>, cells: &Cells<'_>) -> Result<(), mcp_core::Error> {
    let Some(layer) = layer else { return Ok(()) };
    mcp_core::Error::check_setting(
        "layer",
        layer,
        cells.layer_name().unwrap_or("X") == layer,
        "the layer that the cells were read from",
    )
}

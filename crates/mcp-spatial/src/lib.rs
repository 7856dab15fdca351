//! Cells on slides: niches, neighbours, and statistics that allow for spatial autocorrelation.
//!
//! A [`Tissue`] places typed cells on slides. A [`NicheBuilder`] groups each slide's cells into
//! [`Niches`], which are then the units of an analysis. [`RegionFlips`] is their null model, and
//! [`Regions`] corrects single tests. [`validation`] and [`Svm`] measure how well scores predict
//! location. Building niches costs O(cells x log cells).
//!
//! ```
//! use mcp_core::Factor;
//! use mcp_spatial::{Diameter, Niches, Tissue};
//!
//! // A 20 x 20 grid of cells, 10 micrometres apart, of two alternating types.
//! let positions = nalgebra::DMatrix::from_fn(400, 2, |cell, axis| 10.0 * [cell % 20, cell / 20][axis] as f64);
//! let types = Factor::from_labels((0..400).map(|cell| ["neuron", "glia"][cell % 2]));
//! let tissue = Tissue::new(&positions, Factor::from_labels(["slide"; 400]), types)?;
//! assert_eq!(Niches::new(&tissue, &Diameter(40.0))?.units().len(), 25);
//! # Ok::<(), mcp_spatial::Error>(())
//! ```

mod autocovariance;
mod builders;
mod neighbours;
mod niches;
mod null;
mod partition;
mod pieces;
mod regions;
mod svm;
mod tissue;
pub mod validation;

pub use autocovariance::Autocovariance;
pub use builders::{CellCount, Diameter, NearestPairs, NicheBuilder};
pub use neighbours::Neighbours;
pub use niches::Niches;
pub use null::RegionFlips;
pub use regions::Regions;
pub use svm::Svm;
pub use tissue::{Slide, Tissue};

/// A position. The third coordinate is zero in two dimensions.
pub type Point = [f64; 3];

/// Why cells cannot be placed or grouped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A shape or setting is wrong.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
    /// Cells have no usable position.
    #[error(
        "{count} cells have coordinates that are missing, infinite or beyond 1e15, first row {row} (counted from 0) on slide {slide:?}; \
         remove them or fill them in. For the others, {}", spacing(*.typical_spacing)
    )]
    Position {
        /// The first such cell.
        row: usize,
        /// Its slide.
        slide: String,
        /// How many there are.
        count: usize,
        /// The [spacing](Tissue::spacing) of the other cells.
        typical_spacing: f64,
    },
    /// The niches hardly divide the slides.
    #[error(
        "the niches are too large: {slides} slides have only {niches}. Is their size in the unit of the coordinates? In that unit, {}",
        spacing(*.typical_spacing)
    )]
    NichesTooLarge {
        /// The number of niches.
        niches: usize,
        /// The number of slides.
        slides: usize,
        /// The [spacing](Tissue::spacing) of the cells.
        typical_spacing: f64,
    },
    /// Hardly any niche holds two cell types.
    #[error(
        "the niches are too small: only {mixed} of {niches} hold two cell types. Is their size in the unit of the coordinates? In that unit, {}",
        spacing(*.typical_spacing)
    )]
    NichesTooSmall {
        /// The niches with at least two types.
        mixed: usize,
        /// The number of niches.
        niches: usize,
        /// The [spacing](Tissue::spacing) of the cells.
        typical_spacing: f64,
    },
}

fn spacing(distance: f64) -> String {
    if distance.is_nan() {
        return "there is no typical cell spacing, as no slide has two distinct positions".into();
    }
    let decimals = (2.0 - distance.log10().floor()).clamp(0.0, 20.0) as usize;
    format!("the typical cell spacing is {distance:.decimals$}")
}

fn distance(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)).sqrt()
}

/// The lowest and the highest corner of the box around some points.
fn bounds(points: impl IntoIterator<Item = Point>) -> [Point; 2] {
    points.into_iter().fold([[f64::MAX; 3], [f64::MIN; 3]], |[low, high], point| {
        [
            [0, 1, 2].map(|axis| low[axis].min(point[axis])),
            [0, 1, 2].map(|axis| high[axis].max(point[axis])),
        ]
    })
}

/// Orders points by their coordinates, from `axis` on.
fn compare(a: &Point, b: &Point, axis: usize) -> std::cmp::Ordering {
    let by = |step: usize| a[(axis + step) % 3].total_cmp(&b[(axis + step) % 3]);
    by(0).then_with(|| by(1)).then_with(|| by(2))
}

/// Each unit's slide and position.
fn places(
    units: &mcp_core::Units,
) -> Result<(&mcp_core::Factor, &nalgebra::DMatrix<f64>), mcp_core::Error> {
    units.strata().zip(units.positions()).ok_or(mcp_core::Error::Setting {
        name: "units",
        value: "without places".into(),
        requirement: "niches on slides",
    })
}

/// The rows of a matrix with two or three columns.
fn points(positions: &nalgebra::DMatrix<f64>) -> Result<Vec<Point>, mcp_core::Error> {
    let dimensions = positions.ncols();
    mcp_core::Error::check_argument(
        "coordinates",
        format_args!("{dimensions} columns"),
        (2..=3).contains(&dimensions),
        "2 or 3 columns",
    )?;
    let point =
        |row| [0, 1, 2].map(|axis| positions.get((row, axis)).map_or(0.0, |value| value + 0.0));
    Ok((0..positions.nrows()).map(point).collect())
}

/// Squared distances between such points cannot overflow.
fn is_usable(point: &Point) -> bool {
    point.iter().all(|value| value.abs() <= 1e15)
}

fn check_length(name: &'static str, length: f64) -> Result<(), mcp_core::Error> {
    mcp_core::Error::check_setting(
        name,
        length,
        length > 0.0 && length.is_finite(),
        "a positive length",
    )
}

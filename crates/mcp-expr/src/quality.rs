//! The best measure of cell quality that an input has.

use mcp_core::{Cells, Role, stats};
use serde::{Deserialize, Serialize};

use crate::{
    Design, Error, Scale,
    encoding::Sample,
    labels::{Labels, check_complete},
    values::Survey,
};

/// Below this spread of their logarithms, the genes detected say nothing about a cell: its values are dense.
const LEAST_SPREAD: f64 = 0.01;

/// A measure of cell quality. The first that applies is used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Quality {
    /// The column that the design names.
    Given(String),
    /// The log of the cell's total count.
    Total,
    /// The log of its number of detected genes, if the values are sparse and not negative.
    Detected,
    /// The log of a column with a usual name for totals, such as `total_counts`.
    Depth(String),
    /// The log of the genes detected in the file's unscaled matrix.
    RawDetected,
    /// The mean of its values, if most genes rise with that. In proteins it is the intensity of staining.
    MeanValue,
    /// No measure varies between cells, so nothing is adjusted for.
    Constant,
}

impl std::fmt::Display for Quality {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Given(column) => write!(f, "adjusted for column {column:?}"),
            Self::Total => f.write_str("adjusted for the log of each cell's total count"),
            Self::Detected => {
                f.write_str("adjusted for the log of the genes detected in each cell")
            }
            Self::Depth(column) => write!(f, "adjusted for the log of column {column:?}"),
            Self::RawDetected => f.write_str(
                "adjusted for the log of the genes detected in the file's unscaled matrix",
            ),
            Self::MeanValue => {
                f.write_str("adjusted for each cell's mean value, as there are no totals")
            }
            Self::Constant => f.write_str(
                "not adjusted for, because no measure of it was found that varies between cells",
            ),
        }
    }
}

/// The measure, and its value in each of the `used` rows.
pub(crate) fn measure(
    cells: &Cells<'_>,
    design: &Design,
    labels: &Labels,
    survey: &Survey,
    scale: Scale,
) -> Result<(Quality, Vec<f64>), Error> {
    let used = &labels.used[..];
    let (quality, values) = if let Some(name) = &design.quality {
        let numbers = cells.annotations().numbers(name)?;
        check_complete(cells, name, used, |at| numbers[used[at]].is_finite())?;
        (Quality::Given(name.clone()), used.iter().map(|&row| numbers[row]).collect())
    } else if scale == Scale::Counts {
        (Quality::Total, logs(used, |row| survey.cells[row].0))
    } else {
        without_counts(cells, labels, survey)?
    };
    Ok((if varies(&values) { quality } else { Quality::Constant }, values))
}

fn without_counts(
    cells: &Cells<'_>,
    labels: &Labels,
    survey: &Survey,
) -> Result<(Quality, Vec<f64>), Error> {
    let used = &labels.used[..];
    let detected = logs(used, |row| survey.cells[row].1.into());
    if survey.smallest >= 0.0 && stats::mean_and_sd(&detected).1 > LEAST_SPREAD {
        return Ok((Quality::Detected, detected));
    }
    for name in Role::Depth.candidates(cells.annotations().names()) {
        let Ok(totals) = cells.annotations().numbers(name) else { continue };
        let values = logs(used, |row| totals[row]);
        if used.iter().all(|&row| totals[row] >= 0.0 && totals[row].is_finite()) && varies(&values)
        {
            return Ok((Quality::Depth(name.into()), values));
        }
    }
    if let Some(values) = cells.raw_detected().map(|genes| logs(used, |row| genes[row]))
        && stats::mean_and_sd(&values).1 > LEAST_SPREAD
    {
        return Ok((Quality::RawDetected, values));
    }
    if !Sample::read(cells, &labels.chosen.of_cells)?.has_general_factor() {
        return Ok((Quality::Constant, vec![0.0; used.len()]));
    }
    let genes = cells.genes().len() as f64;
    Ok((Quality::MeanValue, used.iter().map(|&row| survey.cells[row].0 / genes).collect()))
}

fn logs(rows: &[usize], value: impl Fn(usize) -> f64) -> Vec<f64> {
    rows.iter().map(|&row| value(row).max(1.0).ln()).collect()
}

fn varies(values: &[f64]) -> bool {
    values.iter().any(|&value| value != values[0])
}

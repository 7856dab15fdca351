//! Makes niches the units of a cohort.

use mcp_core::{Cells, Factor};
use mcp_expr::Cohort;
use mcp_spatial::{NicheBuilder, Niches, Tissue};
use nalgebra::DMatrix;

use crate::Error;

/// Where cells lie, and how they are grouped.
#[derive(Clone, Copy, Debug)]
pub struct Placement<'a> {
    /// A row for each of the input's cells, with two or three columns.
    pub positions: &'a DMatrix<f64>,
    /// What makes the niches.
    pub builder: &'a dyn NicheBuilder,
    /// The niches' diameter, if they have a fixed one. Other distances are scaled to it.
    pub diameter: Option<f64>,
}

/// A cohort's cells at their positions, with its samples as the slides.
pub(crate) fn tissue(cohort: &Cohort<'_>, positions: &DMatrix<f64>) -> Result<Tissue, Error> {
    let (types, units) = cohort.labels()?;
    let slides = cohort
        .slides()
        .map(|slides| slides.select(units.codes().map(|unit| unit.unwrap_or(usize::MAX))));
    Ok(Tissue::new(positions, slides.unwrap_or(units), types)?)
}

/// Makes niches the units of a cohort, whose samples are slides. Later stages then allow for spatial
/// autocorrelation.
pub fn in_niches<'a>(
    cohort: Cohort<'a>,
    Placement { positions, builder, .. }: Placement<'_>,
) -> Result<Cohort<'a>, Error> {
    let tissue = tissue(&cohort, positions)?;
    let (niches, contacts) = rayon::join(|| Niches::new(&tissue, builder), || tissue.contacts());
    let niches = niches?;
    Ok(cohort
        .regrouped(niches.units().clone(), niches.of_cells())?
        .with_contacts(contacts)
        .with_positions(positions))
}

/// The cells of a cohort of niches, with each niche as a sample of its own, as if it had been cut out and
/// dissociated. Cells that are not in the cohort keep their sample, so held-out slides stay whole.
pub fn dissociated<'a>(cohort: &Cohort<'a>) -> Result<Cells<'a>, Error> {
    let (cells, (_, niches)) = (cohort.cells(), cohort.labels()?);
    let slides = cohort.design().samples(cells)?;
    let is_held_out = |row: usize| {
        slides
            .label(row)
            .filter(|name| cohort.design().exclude_samples.iter().any(|held| held == name))
    };
    let labels =
        (0..cells.len()).map(|row| niches.label(row).or(is_held_out(row)).unwrap_or_default());
    let column =
        cohort.understanding().samples.as_ref().map_or("sample", |samples| &samples.column);
    Ok(cells.clone().with_column(
        cells.annotations().resolve(column).unwrap_or(column),
        Factor::from_labels(labels),
    )?)
}

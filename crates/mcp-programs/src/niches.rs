//! Makes niches the units of a cohort.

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
        .units()
        .strata()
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
    let mut units = niches.units().clone();
    if let Some((donors, slides)) = cohort.units().clusters().zip(units.strata()) {
        let sample = |niche: usize| {
            cohort
                .units()
                .names()
                .iter()
                .position(|name| Some(name.as_str()) == slides.label(niche))
        };
        let of_slides: Vec<usize> =
            slides.groups().iter().filter_map(|niches| sample(niches[0])).collect();
        let donors = donors.select(slides.codes().flatten().map(|slide| of_slides[slide]));
        units = units.with_clusters(donors)?;
    }
    Ok(cohort
        .regrouped(units, niches.of_cells())?
        .with_contacts(contacts)
        .with_positions(positions))
}

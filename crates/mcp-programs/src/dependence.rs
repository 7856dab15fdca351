//! What is independent of what.

use std::sync::Arc;

use mcp_core::{Cells, Factor, NullModel};
use mcp_expr::{Cohort, Design};
use mcp_spatial::Regions;

use crate::{Error, Scores};

/// Which of a cohort's units are independent evidence.
///
/// The search, the gene tests, the folds and the phenotype tests all take their null model, random
/// effects and variance correction from here, so none can forget a design.
///
/// ```
/// use mcp_expr::{Cohort, Design, simulate::Simulation};
/// use mcp_programs::Dependence;
///
/// let mut design = Simulation::small();
/// design.samples_per_donor = 2;
/// let cohort = Cohort::new(&design.run()?.cells, &Design::default())?;
/// assert!(matches!(Dependence::of(&cohort)?, Dependence::Donors(_)));
/// # Ok::<(), mcp_programs::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Dependence {
    /// Every sample is.
    Samples,
    /// Samples lie within donors. This is each sample's.
    Donors(Factor),
    /// Niches lie within regions, and those within slides.
    Niches {
        /// The regions, which are nearly independent.
        regions: Arc<Regions>,
        /// Each niche's slide.
        slides: Factor,
        /// Each niche's donor, if they are known.
        donors: Option<Factor>,
    },
}

impl Dependence {
    /// That of a cohort's units.
    pub fn of(cohort: &Cohort<'_>) -> Result<Self, Error> {
        let units = cohort.units();
        Ok(match (units.strata(), units.clusters()) {
            (Some(slides), _) => Self::Niches {
                regions: Regions::new(units)?.into(),
                slides: cohort.slides().unwrap_or(slides).clone(),
                donors: units.clusters().cloned(),
            },
            (None, Some(donors)) => Self::Donors(donors.clone()),
            (None, None) => Self::Samples,
        })
    }

    /// Whether the units are niches.
    pub fn has_niches(&self) -> bool {
        self.regions().is_some()
    }

    /// The regions, if the units are niches.
    pub fn regions(&self) -> Option<&Regions> {
        match self {
            Self::Niches { regions, .. } => Some(regions),
            _ => None,
        }
    }

    /// The null model that keeps this dependence.
    pub fn null_model(&self) -> &'static dyn NullModel {
        match self {
            Self::Niches { .. } => &mcp_spatial::RegionFlips,
            _ => &mcp_pmd::Permutation,
        }
    }

    /// Each unit's donor or slide, which has a random intercept beside the unit's own.
    pub fn outer_groups(&self) -> Option<&Factor> {
        match self {
            Self::Samples => None,
            Self::Donors(groups) | Self::Niches { slides: groups, .. } => Some(groups),
        }
    }

    /// The independent groups among some units, as positions in `units`. A fold takes whole groups.
    pub fn independent_groups(&self, units: &[usize]) -> Vec<Vec<usize>> {
        match self {
            Self::Samples => (0..units.len()).map(|at| vec![at]).collect(),
            Self::Donors(donors) => donors.select(units.iter().copied()).groups(),
            Self::Niches { regions, .. } => {
                let region = |&unit: &usize| {
                    regions.of_units().get(unit).map_or(String::new(), usize::to_string)
                };
                Factor::from_labels(units.iter().map(region)).groups()
            }
        }
    }

    /// The groups that cross-validation leaves out. In niches they are donors, or else slides, if there are
    /// `fewest` of them: a pattern can hold across the regions of a slide and still be that slide's alone.
    pub fn held_out_groups(&self, units: &[usize], fewest: usize) -> Vec<Vec<usize>> {
        if let Self::Niches { slides, donors, .. } = self
            && let Some(groups) =
                donors.iter().chain([slides]).find(|groups| groups.levels().len() >= fewest)
        {
            return groups.select(units.iter().copied()).groups();
        }
        self.independent_groups(units)
    }

    /// By how much neighbouring niches inflate the variance of a sum over units; 1 for samples.
    pub fn design_effect(&self, terms: impl Iterator<Item = (usize, f64)>) -> f64 {
        self.regions().map_or(1.0, |regions| regions.design_effect(terms).0)
    }
}

/// The same dependence, cell by cell, for tests of scores.
pub(crate) struct CellGroups {
    pub samples: Factor,
    pub donors: Option<Factor>,
}

impl CellGroups {
    pub fn of(scores: &Scores, cells: &Cells<'_>, design: &Design) -> Result<Self, Error> {
        let samples = scores.samples().clone();
        let of_samples = design.donors(cells, scores.rows(), &samples)?;
        let donors = of_samples.map(|donors| donors.select(samples.codes().flatten()));
        Ok(Self { samples, donors })
    }

    pub fn select(&self, cells: &[usize]) -> Self {
        let select = |groups: &Factor| groups.select(cells.iter().copied());
        Self { samples: select(&self.samples), donors: self.donors.as_ref().map(select) }
    }
}

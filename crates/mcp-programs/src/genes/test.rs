//! Whether a gene's unit means predict a program's scores in another cell type.

use std::fmt::Debug;

use mcp_core::{Factor, View, stats};
use mcp_expr::{CellType, Cohort};
use mcp_mixed::{Batch, Model, TTest};
use mcp_spatial::Regions;
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::absorbed::Absorbed;
use crate::{Dependence, Error, rules::TestRules};

/// Two member types of a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pairing<'a> {
    /// The cohort.
    pub cohort: &'a Cohort<'a>,
    /// The type whose genes are tested.
    pub own: &'a CellType,
    /// Its cells' variate scores.
    pub own_scores: &'a [f64],
    /// The type whose scores they should predict.
    pub partner: &'a CellType,
    /// Its cells' variate scores.
    pub partner_scores: &'a [f64],
    /// The units to use, rising: samples with two cells of both types, or [some](TestRules::most_niches) of the niches with one.
    pub units: Vec<usize>,
    /// Which of the cohort's units are independent.
    pub dependence: &'a Dependence,
    /// The rules of the usual test.
    pub rules: &'a TestRules,
}

impl<'a> Pairing<'a> {
    /// Two of the cell types of some views, each with a score for each of its cells.
    pub fn new(
        views: &'a crate::Views<'a>,
        types: [&str; 2],
        scores: [&'a [f64]; 2],
        rules: &'a TestRules,
    ) -> Result<Self, Error> {
        let (cohort, dependence) = (views.cohort(), views.dependence());
        let own = &cohort.types()[cohort.position(types[0])?];
        let partner = &cohort.types()[cohort.position(types[1])?];
        let [own_scores, partner_scores] = scores;
        mcp_core::Error::check_length("a score", own_scores.len(), own.rows().len())?;
        mcp_core::Error::check_length("a score", partner_scores.len(), partner.rows().len())?;
        let fewest = if dependence.has_niches() || cohort.is_pseudobulk() {
            1
        } else {
            rules.fewest_cells.max(1)
        };
        let mut units: Vec<usize> = (0..cohort.units().len())
            .filter(|&unit| own.counts()[unit].min(partner.counts()[unit]) >= fewest)
            .collect();
        if dependence.has_niches() {
            let step = units.len().div_ceil(rules.most_niches.max(1)).max(1);
            units = units.into_iter().step_by(step).collect();
        }
        Ok(Self { cohort, own, own_scores, partner, partner_scores, units, dependence, rules })
    }
}

/// The outcome of one test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// The size of the effect; positive if the partner's scores rise with the gene.
    pub estimate: f64,
    /// The two-sided p-value.
    #[serde(deserialize_with = "mcp_core::nullable::number")]
    pub p_value: f64,
    /// Whether a mixed model estimated a random variance as zero.
    pub is_singular: bool,
    /// Whether the search for its variances ran out of steps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unconverged: bool,
}

impl Effect {
    /// An estimate with its two-sided p-value.
    pub fn new(estimate: f64, p_value: f64) -> Self {
        Self { estimate, p_value, is_singular: false, is_unconverged: false }
    }
}

/// Tests candidate genes against a partner. Support and signatures follow from its p-values.
pub trait GeneTest: Debug + Send + Sync {
    /// One outcome per gene, or `None` where there is no test. Each gene is given as its mean in the
    /// own type's cells of every unit of the cohort, which is NaN where there are none.
    fn test(&self, pairing: &Pairing<'_>, genes: &[Vec<f64>])
    -> Result<Vec<Option<Effect>>, Error>;
}

/// The paper's test: `partner's scores ~ gene + quality + own mean quality + covariates`, with random
/// intercepts for samples and donors, or for niches and slides.
///
/// In niches the slope is that within slides, and its standard error is widened by the
/// [design effect](Regions::design_effect), because nearby niches are not independent evidence.
#[derive(Clone, Copy, Debug, Default)]
pub struct MixedModel;

impl GeneTest for MixedModel {
    fn test(
        &self,
        pairing: &Pairing<'_>,
        genes: &[Vec<f64>],
    ) -> Result<Vec<Option<Effect>>, Error> {
        let absorbed = Absorbed::of(pairing);
        let batch = match pairing.model(absorbed.as_ref()) {
            Err(mcp_mixed::Error::TooFewRows { .. } | mcp_mixed::Error::ExactFit) => {
                return Ok(vec![None; genes.len()]);
            }
            result => result?,
        };
        let partner_means = pairing.in_units(
            &pairing.partner.unit_means(pairing.partner_scores.iter().copied().enumerate()),
        );
        let niches = pairing
            .dependence
            .regions()
            .map(|regions| InNiches::new(pairing, regions, &partner_means))
            .transpose()?;
        let donors = pairing.donors().filter(|donors| {
            within_share(donors, &partner_means) < pairing.rules.within_donor_share
        });
        // Where the samples' variance is estimated as zero, Satterthwaite's method counts cells.
        let share_left = absorbed.as_ref().map_or(1.0, |absorbed| absorbed.share_left);
        let most_df = (pairing.units.len() as f64 - 2.0) * share_left;
        let test = |gene: &Vec<f64>| {
            let mut values = pairing.in_units(gene);
            if let Some(niches) = &niches {
                niches.centre(&mut values);
            } else if let Some(donors) = &donors {
                // The model learns a slope mostly within donors, where such a program leaves only noise.
                values = values
                    .iter()
                    .zip(within(donors, &values))
                    .map(|(value, within)| value - within)
                    .collect();
            }
            if absorbed.as_ref().is_some_and(|absorbed| !absorbed.remove_from(&mut values)) {
                return Ok(None);
            }
            let charged = |test| absorbed.as_ref().map_or(test, |absorbed| absorbed.charge(test));
            Ok(batch.test(&values)?.map(|effect| Effect {
                estimate: effect.test.estimate,
                p_value: match (&niches, charged(effect.test)) {
                    (Some(niches), test) => niches.p_value(&values, &test),
                    (None, test) if test.df > most_df && pairing.rules.limits_df => {
                        stats::t_two_sided(test.estimate / test.std_error, most_df)
                    }
                    (None, test) => test.p_value,
                },
                is_singular: effect.is_singular,
                is_unconverged: effect.termination == mcp_mixed::Termination::StepLimit,
            }))
        };
        genes.par_iter().map(test).collect()
    }
}

impl Pairing<'_> {
    /// The donor of each of the units, if there are any.
    fn donors(&self) -> Option<Vec<usize>> {
        let Dependence::Donors(donors) = self.dependence else { return None };
        Some(donors.select(self.units.iter().copied()).codes().flatten().collect())
    }

    pub(super) fn in_units(&self, values: &[f64]) -> Vec<f64> {
        self.units.iter().map(|&unit| values.get(unit).copied().unwrap_or(f64::NAN)).collect()
    }

    fn model(&self, absorbed: Option<&Absorbed>) -> Result<Batch, mcp_mixed::Error> {
        let (Self { own, partner, .. }, units) = (self, self.cohort.units());
        let mut groups = vec![None; units.len()];
        self.units.iter().enumerate().for_each(|(group, &unit)| groups[unit] = Some(group));
        let cells: Vec<usize> = (0..self.partner_scores.len())
            .filter(|&cell| groups[partner.units()[cell]].is_some())
            .collect();
        let of_cells = |values: &[f64]| cells.iter().map(|&cell| values[cell]).collect::<Vec<_>>();
        let cell_units = || cells.iter().map(|&cell| partner.units()[cell]);
        let own_quality = own.unit_means(own.quality().iter().copied().enumerate());

        let mut response = of_cells(self.partner_scores);
        if let Some(absorbed) = absorbed {
            for (score, group) in
                response.iter_mut().zip(cell_units().filter_map(|unit| groups[unit]))
            {
                *score -= absorbed.fitted[group];
            }
        }

        let mut model = Model::new(response)?
            .fixed("quality", of_cells(partner.quality()))?
            .fixed("own quality", cell_units().map(|unit| own_quality[unit]).collect::<Vec<_>>())?
            .random("unit", Factor::from_codes(units.names(), cell_units().map(Some))?)?;
        for (index, covariate) in partner.covariates().enumerate() {
            if absorbed.is_none_or(|absorbed| !absorbed.covariates.contains(&index)) {
                model = model.fixed(&index.to_string(), of_cells(covariate))?;
            }
        }
        if let Some(outer) = self.dependence.outer_groups() {
            model = model.random("slide or donor", outer.select(cell_units()))?;
        }
        model.batch("unit")
    }
}

/// What a test in niches needs beyond the mixed model. Lists are over the pairing's units.
struct InNiches<'a> {
    regions: &'a Regions,
    units: &'a [usize],
    slides: Vec<usize>,
    /// Between the weights that the mixed model gives with no variance between niches and with much.
    weights: Vec<f64>,
    partner_means: Vec<f64>,
    border_factor: f64,
}

impl<'a> InNiches<'a> {
    fn new(
        pairing: &'a Pairing<'a>,
        regions: &'a Regions,
        partner_means: &[f64],
    ) -> Result<Self, Error> {
        let (all, units) = (pairing.cohort.units(), &pairing.units[..]);
        let mut niches = Self {
            regions,
            units,
            slides: units.iter().filter_map(|&unit| all.strata()?.code(unit)).collect(),
            weights: units
                .iter()
                .map(|&unit| 1.0 - 1.0 / (1.0 + pairing.partner.counts()[unit] as f64))
                .collect(),
            partner_means: Vec::new(),
            border_factor: 1.0,
        };
        let mut means = [
            pairing
                .in_units(&pairing.own.unit_means(pairing.own_scores.iter().copied().enumerate())),
            partner_means.to_vec(),
        ];
        let [own, partner] = means.each_mut().map(|means| {
            niches.centre(means);
            let (mut values, mut weights) = (DMatrix::zeros(all.len(), 1), vec![0.0; all.len()]);
            for ((&unit, mean), &weight) in units.iter().zip(&*means).zip(&niches.weights) {
                (values[unit], weights[unit]) = (mean * weight.sqrt(), weight);
            }
            View::weighted(values, weights)
        });
        niches.border_factor = regions.border_factor(&own?, &partner?)?;
        [_, niches.partner_means] = means;
        Ok(niches)
    }

    fn centre(&self, values: &mut [f64]) {
        stats::centre_within(values, &self.slides, &self.weights);
    }

    fn p_value(&self, gene: &[f64], test: &TTest) -> f64 {
        let rows = || gene.iter().zip(&self.partner_means).zip(&self.weights);
        let (cross, squares) = rows().fold((0.0, 0.0), |(cross, squares), ((x, y), weight)| {
            (cross + weight * x * y, squares + weight * x * x)
        });
        let (slope, units) = (cross / squares, self.units.iter().copied());
        let (effect, df) = self
            .regions
            .design_effect(units.zip(rows().map(|((x, y), weight)| weight * x * (y - slope * x))));
        let t = test.estimate / (test.std_error * (effect * self.border_factor).sqrt());
        stats::t_two_sided(t, df.min(test.df))
    }
}

/// Each value less the mean of its group.
fn within(groups: &[usize], values: &[f64]) -> Vec<f64> {
    let mut deviations = values.to_vec();
    stats::centre_within(&mut deviations, groups, &vec![1.0; values.len()]);
    deviations
}

/// The share of the values' variance that lies within groups, which are numbered from 0.
fn within_share(groups: &[usize], values: &[f64]) -> f64 {
    let deviations = within(groups, values);
    let count = groups.iter().max().map_or(0, |last| last + 1);
    mcp_core::linalg::dot(&deviations, &deviations)
        / (values.len() - count) as f64
        / stats::mean_and_sd(values).1.powi(2)
}

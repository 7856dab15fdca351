//! Whether a candidate gene's sample means predict the program's scores in the other cell types.

use mcp_core::{Factor, stats};
use mcp_expr::{CellType, Cohort};
use mcp_mixed::{Batch, Model};
use rayon::prelude::*;

use crate::{Direction, Error, Gene, PartnerTest, Preset};

/// A partner supports a gene below this adjusted p-value.
const SUPPORT_LEVEL: f64 = 0.1;
const SIGNATURE_LEVEL: f64 = 0.05;

/// The model of a partner's scores, ready for one gene after another.
pub(crate) struct PartnerModel<'a> {
    partner: &'a CellType,
    /// The units in the model, in the order of its groups.
    units: Vec<usize>,
    /// For a program that varies mostly between donors: the positions of each donor's units.
    donors: Option<Vec<Vec<usize>>>,
    /// `None` if the shared samples are too few for a model.
    batch: Option<Batch>,
}

impl<'a> PartnerModel<'a> {
    /// `scores ~ quality + own mean quality + covariates + (1 | sample) + (1 | donor)`, over the
    /// partner's cells in the samples where both types have at least two cells.
    pub fn new(
        cohort: &Cohort<'_>,
        own: &CellType,
        partner: &'a CellType,
        scores: &[f64],
        preset: Preset,
    ) -> Result<Self, Error> {
        let is_shared = |unit: usize| own.counts()[unit] >= 2 && partner.counts()[unit] >= 2;
        let cells: Vec<usize> =
            (0..scores.len()).filter(|&cell| is_shared(partner.units()[cell])).collect();
        let of_cells = |values: &[f64]| cells.iter().map(|&cell| values[cell]).collect::<Vec<_>>();
        let cell_units = || cells.iter().map(|&cell| partner.units()[cell]);
        let own_quality = own.unit_means(own.quality().iter().copied().enumerate());

        let mut model = Model::new(of_cells(scores))?
            .fixed("quality", of_cells(partner.quality()))?
            .fixed("own quality", cell_units().map(|unit| own_quality[unit]).collect::<Vec<_>>())?
            .random(
                "sample",
                Factor::from_codes(cohort.units().names(), cell_units().map(Some))?,
            )?;
        for (index, covariate) in partner.covariates().enumerate() {
            model = model.fixed(&index.to_string(), of_cells(covariate))?;
        }
        if let Some(donors) = cohort.units().donors().filter(|_| preset == Preset::Default) {
            model = model.random("donor", donors.select(cell_units()))?;
        }
        let batch = match model.batch("sample") {
            Err(mcp_mixed::Error::TooFewRows { .. } | mcp_mixed::Error::ExactFit) => None,
            result => Some(result?),
        };
        let units: Vec<usize> = (0..cohort.units().len()).filter(|&unit| is_shared(unit)).collect();
        let means = partner.unit_means(scores.iter().copied().enumerate());
        let donors = cohort
            .units()
            .donors()
            .filter(|_| preset == Preset::Default)
            .map(|donors| donors.select(units.iter().copied()).groups());
        let donors = donors.filter(|donors| {
            varies_between(donors, &units.iter().map(|&unit| means[unit]).collect::<Vec<_>>())
        });
        Ok(Self { partner, units, donors, batch })
    }

    /// The test of one value per unit, with its one-sided p-value in the given direction.
    pub fn test(
        &self,
        unit_means: &[f64],
        direction: Direction,
    ) -> Result<Option<(PartnerTest, f64)>, Error> {
        let Some(batch) = &self.batch else { return Ok(None) };
        let values: Vec<f64> = self.units.iter().map(|&unit| unit_means[unit]).collect();
        // The model learns a slope mostly within donors, where such a program leaves only noise.
        let values =
            self.donors.as_ref().map_or(values.clone(), |donors| group_means(donors, &values));
        Ok(batch.test(&values)?.map(|effect| {
            let (estimate, p_value) = (effect.test.estimate, effect.test.p_value);
            (
                PartnerTest {
                    cell_type: self.partner.name().into(),
                    estimate,
                    p_value,
                    is_singular: effect.is_singular,
                },
                effect.test.one_sided(direction.sign()),
            )
        }))
    }
}

/// Each value replaced by the mean of its group.
fn group_means(groups: &[Vec<usize>], values: &[f64]) -> Vec<f64> {
    let mut means = values.to_vec();
    for group in groups {
        let mean = group.iter().map(|&at| values[at]).sum::<f64>() / group.len() as f64;
        group.iter().for_each(|&at| means[at] = mean);
    }
    means
}

/// Whether under a quarter of the values' variance lies within groups.
fn varies_between(groups: &[Vec<usize>], values: &[f64]) -> bool {
    let within: f64 = values
        .iter()
        .zip(group_means(groups, values))
        .map(|(value, mean)| (value - mean).powi(2))
        .sum();
    within / ((values.len() - groups.len()) as f64) < 0.25 * stats::mean_and_sd(values).1.powi(2)
}

/// Tests each gene against each partner, and decides its support and its place in the signature.
/// `screened` is the number of genes that the candidates were chosen from.
pub(crate) fn weigh(
    genes: &mut [Gene],
    unit_means: &[&[f64]],
    models: &[PartnerModel<'_>],
    screened: usize,
    preset: Preset,
) -> Result<(), Error> {
    // Genes x partners. A test that is impossible counts against the gene.
    let one_sided = genes.par_iter_mut().zip(unit_means).map(|(gene, means)| {
        let of_partner = |model: &PartnerModel<'_>| {
            let Some((test, one_sided)) = model.test(means, gene.direction)? else {
                return Ok(f64::NAN);
            };
            gene.partners.push(test);
            Ok(one_sided)
        };
        models.iter().map(of_partner).collect::<Result<Vec<f64>, Error>>()
    });
    let one_sided = one_sided.collect::<Result<Vec<_>, _>>()?;

    let adjust = if preset == Preset::Published && models.len() == 1 {
        stats::holm
    } else {
        stats::benjamini_hochberg
    };
    let mut adjusted = one_sided.clone();
    for direction in [Direction::Up, Direction::Down] {
        let family: Vec<usize> =
            (0..genes.len()).filter(|&gene| genes[gene].direction == direction).collect();
        for partner in 0..models.len() {
            let values =
                adjust(&family.iter().map(|&gene| one_sided[gene][partner]).collect::<Vec<_>>());
            family.iter().zip(values).for_each(|(&gene, value)| {
                adjusted[gene][partner] = if value.is_nan() { 1.0 } else { value }
            });
        }
    }

    // The candidates were chosen on these same samples, so the default pays for every gene screened.
    let mut pooled: Vec<f64> = one_sided.iter().map(|p_values| pooled_p(p_values)).collect();
    pooled.resize(screened.max(genes.len()), 1.0);
    for ((gene, adjusted), pooled) in
        genes.iter_mut().zip(adjusted).zip(stats::benjamini_hochberg(&pooled))
    {
        let log_combined = stats::fisher_log_p(&adjusted);
        gene.support =
            adjusted.iter().filter(|&&p| p < SUPPORT_LEVEL).count() as f64 / models.len() as f64;
        gene.rank_score = log_combined.abs() / std::f64::consts::LN_10;
        gene.in_signature = match preset {
            Preset::Default => gene.support >= 0.5 && pooled < SIGNATURE_LEVEL,
            Preset::Published => gene.support == 1.0 && log_combined < SIGNATURE_LEVEL.ln(),
        };
    }
    Ok(())
}

/// The two-sided p-value of the partners' mean z-score. Partners' scores are highly correlated, so
/// together they count as one test, not as independent ones.
fn pooled_p(one_sided: &[f64]) -> f64 {
    let z_scores: Vec<f64> = one_sided
        .iter()
        .filter(|p| !p.is_nan())
        .map(|p| stats::normal_tail_inverse(p.clamp(1e-300, 1.0 - 1e-15)))
        .collect();
    // With no test at all the mean is NaN, and the minimum is 1.
    (2.0 * stats::normal_tail(stats::mean(&z_scores))).min(1.0)
}

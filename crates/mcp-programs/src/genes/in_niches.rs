//! Every expressed gene against the other members' scores in the same niches.
//!
//! The statistic is the sum of products of a gene with the partners' score. A gene helped to make its own
//! type's score, but not theirs. Private factors are taken out as in [cohorts](super::effects), from
//! residuals in which the partners' score is the instrument for the own one, so that what a type adds to
//! the program is not mistaken for a private factor. The standard error is that of sliding the partners'
//! score across the slides, against what is left of the gene.

use mcp_core::{
    linalg::{Basis, Operand, add_scaled, column, columns, dot, leading_directions, normalise},
    robust, stats,
};
use mcp_expr::ScaledGenes;
use mcp_spatial::Autocovariance;
use nalgebra::DMatrix;

use super::outcome::Effects;
use crate::{Discovery, Error, index::CandidateIndex, rules::EffectRules};

/// Genes whose niche means are held at once, before they are cut down to the rows.
const CHUNK: usize = 64;

/// The niches in which one type meets a program's other members.
struct Rows {
    units: Vec<usize>,
    slides: Vec<usize>,
    weights: Vec<f64>,
    basis: Basis,
}

impl Rows {
    /// One value for each niche of the cohort: centred within slides, weighted and adjusted.
    fn adjust(&self, values: &[f64]) -> Vec<f64> {
        let mut rows: Vec<f64> = self.units.iter().map(|&unit| values[unit]).collect();
        stats::centre_within(&mut rows, &self.slides, &self.weights);
        for (value, weight) in rows.iter_mut().zip(&self.weights) {
            *value *= weight.sqrt();
        }
        self.basis.remove_from(&mut rows);
        rows
    }
}

/// A variate without its weights, and zero where the type is absent.
fn unweighted(discovery: &Discovery<'_>, candidate: CandidateIndex, view: usize) -> Vec<f64> {
    let weights = discovery.views.types()[view].view.weights();
    let variate = column(&discovery.component(candidate).variates, view);
    variate
        .iter()
        .zip(weights)
        .map(|(value, weight)| value / weight.sqrt().max(f64::MIN_POSITIVE))
        .collect()
}

/// The rows, and the partners' summed variates in each niche of the cohort.
fn meeting(
    discovery: &Discovery<'_>,
    candidate: CandidateIndex,
    view: usize,
    rules: &EffectRules,
) -> (Rows, Vec<f64>) {
    let (views, component) = (&discovery.views, discovery.component(candidate));
    let own = &views.types()[view];
    let mut partners = vec![0.0; views.units().len()];
    for &partner in component.members.iter().filter(|&&partner| partner != view) {
        let mut variate = column(&component.variates, partner).to_vec();
        normalise(&mut variate);
        add_scaled(&mut partners, 1.0, &variate);
    }
    let met: Vec<usize> = own.view.present().filter(|&unit| partners[unit] != 0.0).collect();
    let units: Vec<usize> =
        met.iter().copied().step_by(met.len().div_ceil(rules.most_niches).max(1)).collect();
    let mut rows = Rows {
        slides: units.iter().filter_map(|&unit| views.units().strata()?.code(unit)).collect(),
        weights: units.iter().map(|&unit| own.view.weights()[unit]).collect(),
        basis: Basis::default(),
        units,
    };
    let confounders = own
        .cell_type
        .confounders()
        .map(|values| own.cell_type.unit_means(values.iter().copied().enumerate()));
    let earlier =
        (0..candidate.0).map(|earlier| unweighted(discovery, CandidateIndex(earlier), view));
    for covariate in confounders.chain(earlier) {
        let size: f64 = rows.units.iter().map(|&unit| covariate[unit].powi(2)).sum();
        let adjusted = rows.adjust(&covariate);
        if dot(&adjusted, &adjusted) > 1e-18 * size {
            rows.basis.push(adjusted);
        }
    }
    (rows, partners)
}

/// The statistics of all the genes of `values`, which have not been called yet.
pub(super) fn effects(
    discovery: &Discovery<'_>,
    candidate: CandidateIndex,
    view: usize,
    values: &ScaledGenes,
    rules: &EffectRules,
) -> Result<Effects, Error> {
    let (views, genes) = (&discovery.views, values.panel().genes());
    let (rows, partners) = meeting(discovery, candidate, view, rules);
    let mut partners = rows.adjust(&partners);
    let mut own = rows.adjust(&unweighted(discovery, candidate, view));
    normalise(&mut partners);
    normalise(&mut own);
    let agreement = dot(&own, &partners);
    if rows.units.len() < rows.basis.vectors().len() + 5 || agreement <= 0.0 {
        return Ok(Effects::new(vec![0.0; genes], vec![0.0; genes], 1.0, f64::NAN));
    }

    // Each gene is scaled to length one, so that none makes a private factor by its size.
    let (mut residuals, mut lengths) = (Vec::with_capacity(rows.units.len() * genes), Vec::new());
    for chunk in Vec::from_iter(0..genes).chunks(CHUNK) {
        for means in views.types()[view].cell_type.gene_means(values.panel(), chunk) {
            let mut gene = rows.adjust(&means);
            let length = normalise(&mut gene);
            lengths.push(length);
            residuals.extend(gene.iter().map(|value| if length > 1e-6 { *value } else { 0.0 }));
        }
    }
    let mut residuals = DMatrix::from_vec(rows.units.len(), genes, residuals);
    let mut products: Vec<f64> = columns(&residuals).map(|gene| dot(gene, &partners)).collect();
    let explained =
        stats::mean(&Vec::from_iter(columns(&residuals).map(|gene| dot(gene, &own).powi(2))));
    for (gene, product) in residuals.as_mut_slice().chunks_exact_mut(own.len()).zip(&products) {
        add_scaled(gene, -product / agreement, &own);
    }

    let count = rules
        .most_factors
        .min(genes / rules.genes_per_factor.max(1))
        .min(rows.units.len() / rules.genes_per_factor.max(1));
    let factors = leading_directions(&residuals, count)?.1;
    let loadings = Operand::of(&residuals).t().times(Operand::of(&factors));
    residuals -= Operand::of(&factors).times(Operand::of(&loadings).t());
    let units = views.units().select(&rows.units)?;
    let errors: Vec<f64> = Autocovariance::new(&units, &partners)?
        .variances(&residuals)?
        .iter()
        .map(|variance| variance.sqrt().max(1e-9))
        .collect();

    // Cells are scaled to one total, so a program that adds to it lowers every other gene, as far as that is detected.
    let shift = |gene: usize| {
        values.panel().gene(gene).count() as f64
            / values.panel().cells() as f64
            / lengths[gene].max(1e-6)
    };
    let mut loadings = loadings.insert_column(count, 0.0);
    loadings.column_mut(count).copy_from_slice(&Vec::from_iter((0..genes).map(shift)));
    let regressors = loadings.map_with_location(|gene, _, loading| loading / errors[gene]);
    let scaled: Vec<f64> =
        products.iter().zip(&errors).map(|(product, error)| product / error).collect();
    let chance = robust::regression(&regressors, &scaled);
    for (loadings, coefficient) in columns(&loadings).zip(&chance) {
        add_scaled(&mut products, -coefficient, loadings);
    }
    // The loadings have errors of their own, which the coefficients pass on.
    let passed_on = dot(&chance[..count], &chance[..count]) / rows.units.len() as f64;
    let score_length = rows.weights.iter().sum::<f64>().sqrt();
    let (mut sizes, mut statistics) = (Vec::new(), Vec::new());
    for (gene, left) in columns(&residuals).enumerate() {
        sizes.push(products[gene] / agreement * lengths[gene] / score_length);
        statistics
            .push(products[gene] / (errors[gene].powi(2) + passed_on * dot(left, left)).sqrt());
    }
    let regions = views
        .dependence
        .regions()
        .map_or(0, mcp_spatial::Regions::count)
        .min(rows.units.len() - count);
    Ok(Effects::new(sizes, statistics, (regions as f64 - 1.0).max(1.0), explained))
}

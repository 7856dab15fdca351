//! How each expressed gene of a cell type differs between samples.
//!
//! Counts are summed by sample, and a gene's value is the log ratio of its sum to the sum that the
//! sample's depth would give. Other values are averaged. Each value is weighted by its precision, taken
//! as the product of a weight for the sample and one for the gene, so that what follows is plain least squares.
//!
//! ```
//! use mcp_expr::{Cohort, Design, simulate::Simulation, unit_expression::{ExpressionRules, UnitExpression}};
//!
//! let cohort = Cohort::new(&Simulation::small().run()?.cells, &Design::default())?;
//! let types = UnitExpression::of(&cohort, &ExpressionRules::default())?;
//! let residuals = types[0].residuals(|_| true);
//! assert_eq!(residuals.values.shape(), (30, types[0].genes().len()));
//! # Ok::<(), mcp_expr::Error>(())
//! ```

use mcp_core::{
    elementary::{exp_single, ln, ln_single},
    linalg::{Basis, add_scaled, column, columns, columns_mut, dot, multiply, sum_of, vectorised},
    robust, stats,
};
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    CellType, Cohort, Error, Quality,
    sums::{self, Totals},
};

/// Which genes are expressed, and how precise their sums are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ExpressionRules {
    /// The mean count per sample that a gene needs; 1.
    pub least_count: f64,
    /// The share of the samples that must detect it; 0.2.
    pub least_detected: f64,
    /// The variance of a gene's log level between samples, however deep they are; 0.05.
    pub sample_variance: f64,
    /// The same between the cells of a sample; 0.25.
    pub cell_variance: f64,
}

impl Default for ExpressionRules {
    fn default() -> Self {
        Self { least_count: 1.0, least_detected: 0.2, sample_variance: 0.05, cell_variance: 0.25 }
    }
}

/// One cell type's expressed genes in each unit of a cohort.
#[derive(Clone, Debug)]
pub struct UnitExpression {
    genes: Vec<usize>,
    constant: Vec<usize>,
    /// Units x genes, times `gene_roots`. Single precision is that of the input, and halves the largest table.
    values: DMatrix<f32>,
    gene_roots: Vec<f64>,
    /// Zero for a unit without this type.
    unit_weights: Vec<f64>,
    covariates: Vec<Vec<f64>>,
    /// Units x genes: the mean normalised value of the unit's cells, less the gene's mean. NaN without cells.
    deviations: DMatrix<f32>,
    /// Each gene's mean, standard deviation and slope on quality, over the cells.
    means: Vec<f64>,
    sds: Vec<f64>,
    slopes: Vec<f64>,
    /// Each unit's mean quality, less that of all cells.
    quality: Vec<f64>,
}

/// Some units of a [`UnitExpression`], weighted, with the covariates regressed out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Residuals {
    /// The units of the rows, rising.
    pub units: Vec<usize>,
    /// The square roots of their weights.
    pub roots: Vec<f64>,
    /// The weighted intercept and covariates.
    pub basis: Basis,
    /// Rows x genes.
    pub values: DMatrix<f64>,
}

impl Residuals {
    /// The rows, less what was regressed out.
    pub fn df(&self) -> usize {
        self.units.len() - self.basis.vectors().len()
    }

    /// One value for each unit of the cohort, treated like a gene's.
    pub fn adjust(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut rows: Vec<f64> =
            self.units.iter().zip(&self.roots).map(|(&unit, root)| root * value(unit)).collect();
        self.basis.remove_from(&mut rows);
        rows
    }

    /// Multiplies each row and its root by a factor, and regresses the covariates out again. Returns each row's sum of squares.
    fn reweigh(&mut self, factors: &[f64], covariates: &[Vec<f64>]) -> Vec<f64> {
        multiply(&mut self.roots, factors);
        let of_rows =
            |covariate: &Vec<f64>| self.units.iter().map(|&unit| covariate[unit]).collect();
        let covariates: Vec<Vec<f64>> = covariates.iter().map(of_rows).collect();
        self.basis = Basis::spanning(&self.roots, covariates.iter().map(Vec::as_slice));
        let mut squares = vec![0.0; factors.len()];
        vectorised(
            #[inline(always)]
            || {
                for gene in columns_mut(&mut self.values) {
                    multiply(gene, factors);
                    self.basis.remove_from(gene);
                    for (sum, value) in squares.iter_mut().zip(&*gene) {
                        *sum += value * value;
                    }
                }
            },
        );
        squares
    }

    /// The share of each row's variance that the covariates leave.
    fn freedom(&self) -> Vec<f64> {
        let leverage =
            |row: usize| self.basis.vectors().iter().map(|vector| vector[row].powi(2)).sum::<f64>();
        (0..self.units.len()).map(|row| (1.0 - leverage(row)).max(1e-6)).collect()
    }
}

/// Weights and values before they are scaled.
struct Levels {
    values: DMatrix<f64>,
    gene_weights: Vec<f64>,
    unit_weights: Vec<f64>,
}

impl UnitExpression {
    /// That of each of a cohort's types, in one pass over the matrix.
    pub fn of(cohort: &Cohort<'_>, rules: &ExpressionRules) -> Result<Vec<Self>, Error> {
        let is_variance = rules.sample_variance > 0.0 && rules.cell_variance >= 0.0;
        mcp_core::Error::check_setting(
            "sample_variance",
            rules.sample_variance,
            is_variance,
            "above 0, with a `cell_variance` of at least 0",
        )?;
        let possible = |cell_type: &CellType| {
            let needed = rules.least_detected
                * cell_type.counts().iter().filter(|&&count| count > 0).count() as f64;
            cell_type
                .genes()
                .iter()
                .copied()
                .filter(|&gene| f64::from(cell_type.nonzeros[gene]) >= needed)
                .collect()
        };
        let genes: Vec<Vec<usize>> = cohort.types().iter().map(possible).collect();
        let totals = Totals::read(cohort, &genes)?;
        let types = totals.into_par_iter().zip(cohort.types()).zip(&genes);
        Ok(types
            .map(|((totals, own), genes)| Self::new(cohort, own, genes, totals, rules))
            .collect())
    }

    fn new(
        cohort: &Cohort<'_>,
        cell_type: &CellType,
        genes: &[usize],
        totals: Totals,
        rules: &ExpressionRules,
    ) -> Self {
        let (units, cells) = (cohort.units().len(), cell_type.rows().len() as f64);
        let has_counts = sums::has_counts(cohort);
        let present = cell_type.counts().iter().filter(|&&count| count > 0).count() as f64;
        let (centre, quality_sd) = stats::mean_and_sd(cell_type.quality());
        let quality = cell_type
            .unit_means(cell_type.quality().iter().map(|quality| quality - centre).enumerate());

        let (mut kept, mut constant) = (Vec::new(), Vec::new());
        let (mut means, mut sds, mut slopes) = (Vec::new(), Vec::new(), Vec::new());
        // Summed counts if there are any, and else means.
        let mut levels = Vec::with_capacity(units * genes.len());
        let mut deviations = Vec::with_capacity(units * genes.len());
        for (slot, moments) in totals.moments.iter().enumerate() {
            let squares = moments.squares - moments.sum.powi(2) / cells;
            if squares <= 1e-11 * moments.squares {
                constant.push(genes[slot]);
                continue;
            }
            let unit_mean =
                |unit: usize| totals.normalised(unit, slot) / cell_type.counts()[unit] as f64;
            let level = |unit: usize| match cell_type.counts()[unit] {
                0 => 0.0,
                _ if has_counts => totals.count(unit, slot),
                _ => unit_mean(unit),
            };
            let start = levels.len();
            levels.extend((0..units).map(level));
            let detected = sum_of(&levels[start..], |level| f64::from(level != 0.0));
            let is_counted =
                !has_counts || sum_of(&levels[start..], |sum| sum) >= rules.least_count * present;
            if !is_counted || detected < rules.least_detected * present {
                levels.truncate(start);
                continue;
            }
            let mean = moments.sum / cells;
            deviations.extend((0..units).map(|unit| (unit_mean(unit) - mean) as f32));
            kept.push(genes[slot]);
            means.push(mean);
            sds.push((squares / (cells - 1.0)).sqrt());
            slopes.push(moments.with_quality / (quality_sd.powi(2) * (cells - 1.0)).max(1e-12));
        }
        drop(totals);
        let levels = DMatrix::from_vec(units, kept.len(), levels);

        let behind = cohort.cells_behind(cell_type).unwrap_or_else(|| {
            cell_type
                .counts()
                .iter()
                .map(|&count| if count > 0 { f64::INFINITY } else { 0.0 })
                .collect()
        });
        let Levels { mut values, gene_weights, mut unit_weights } = if has_counts {
            log_ratios(levels, &behind, rules)
        } else {
            let gene_weights = sds.iter().map(|sd| sd.powi(-2)).collect();
            let unit_weights = behind
                .iter()
                .map(|cells| (cells.recip() + rules.sample_variance).recip())
                .collect();
            Levels { values: levels, gene_weights, unit_weights }
        };
        let gene_roots: Vec<f64> = gene_weights.iter().map(|weight| weight.sqrt()).collect();
        for (mut gene, root) in values.column_iter_mut().zip(&gene_roots) {
            gene *= *root;
        }
        let typical = positive_median(&unit_weights);
        unit_weights.iter_mut().for_each(|weight| *weight /= typical);
        Self {
            deviations: DMatrix::from_vec(units, kept.len(), deviations),
            genes: kept,
            covariates: covariates(cohort, cell_type),
            constant,
            values: values.map(|value| value as f32),
            gene_roots,
            unit_weights,
            means,
            sds,
            slopes,
            quality,
        }
    }

    /// The expressed genes, as columns of the matrix, rising.
    pub fn genes(&self) -> &[usize] {
        &self.genes
    }

    /// The genes that were left out because they are the same in every cell.
    pub fn constant_genes(&self) -> &[usize] {
        &self.constant
    }

    /// Units x genes: the log ratios or means, each gene times its [root](Self::gene_roots).
    pub fn values(&self) -> &DMatrix<f32> {
        &self.values
    }

    /// The square root of each gene's precision.
    pub fn gene_roots(&self) -> &[f64] {
        &self.gene_roots
    }

    /// The mean of each gene's normalised values over the cells.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The same for one gene in each unit; NaN in a unit without this type.
    pub fn unit_means(&self, gene: usize) -> Vec<f64> {
        let mean = |unit| {
            self.deviations
                .get((unit, gene))
                .map_or(f64::NAN, |&deviation| self.means[gene] + f64::from(deviation))
        };
        (0..self.quality.len()).map(mean).collect()
    }

    /// The standard deviation of each gene's normalised values over the cells.
    pub fn sds(&self) -> &[f64] {
        &self.sds
    }

    /// What a gene adds, with weight one, to the mean score of a unit's cells. NaN if the unit has none.
    pub fn score_term(&self, unit: usize, gene: usize) -> f64 {
        let Some(&deviation) = self.deviations.get((unit, gene)) else { return f64::NAN };
        (f64::from(deviation) - self.slopes[gene] * self.quality[unit]) / self.sds[gene]
    }

    /// The wanted units at their own weights, and each one's sum of squares.
    fn weighted(&self, is_wanted: impl Fn(usize) -> bool) -> (Residuals, Vec<f64>) {
        let units: Vec<usize> = (0..self.unit_weights.len())
            .filter(|&unit| self.unit_weights[unit] > 0.0 && is_wanted(unit))
            .collect();
        let roots: Vec<f64> = units.iter().map(|&unit| self.unit_weights[unit].sqrt()).collect();
        let mut values = Vec::with_capacity(units.len() * self.genes.len());
        for gene in self.values.as_slice().chunks_exact(self.values.nrows().max(1)) {
            values.extend(units.iter().map(|&unit| f64::from(gene[unit])));
        }
        let values = DMatrix::from_vec(units.len(), self.genes.len(), values);
        let mut residuals =
            Residuals { roots: vec![1.0; units.len()], basis: Basis::default(), values, units };
        let squares = residuals.reweigh(&roots, &self.covariates);
        (residuals, squares)
    }

    /// The residuals of the wanted units. One that varies more than the median unit is weighed down
    /// to that, so that no sample can dominate.
    pub fn residuals(&self, is_wanted: impl Fn(usize) -> bool) -> Residuals {
        let (mut residuals, squares) = self.weighted(is_wanted);
        let sizes: Vec<f64> = squares
            .iter()
            .zip(residuals.freedom())
            .map(|(squares, freedom)| (squares / freedom).sqrt())
            .collect();
        let typical = positive_median(&sizes);
        let factors: Vec<f64> = sizes.iter().map(|size| (typical / size).min(1.0)).collect();
        residuals.reweigh(&factors, &self.covariates);
        residuals
    }

    /// For each unit, how far its typical gene lies from the other units, as a multiple of the same in
    /// the median unit and beyond what its depth explains. NaN without this type.
    pub fn departures(&self) -> Vec<f64> {
        let (residuals, _) = self.weighted(|_| true);
        let rows = residuals.values.transpose();
        let sizes: Vec<f64> = columns(&rows)
            .zip(residuals.freedom())
            .map(|(row, freedom)| robust::median_size(row) / freedom.sqrt())
            .collect();
        let typical = positive_median(&sizes);
        let mut departures = vec![f64::NAN; self.unit_weights.len()];
        for (&unit, size) in residuals.units.iter().zip(sizes) {
            departures[unit] = size / typical;
        }
        departures
    }
}

/// The median of the values above zero, or 1.
fn positive_median(values: &[f64]) -> f64 {
    let mut positive: Vec<f64> = values.iter().copied().filter(|&value| value > 0.0).collect();
    if positive.is_empty() { 1.0 } else { stats::quantile(&mut positive, 0.5) }
}

/// The unit means of a type's confounders. Ratios to expected counts have allowed for depth already.
fn covariates(cohort: &Cohort<'_>, cell_type: &CellType) -> Vec<Vec<f64>> {
    let knows_depth =
        sums::has_counts(cohort) && !matches!(cohort.understanding().quality, Quality::Given(_));
    let means = |values: &[f64]| cell_type.unit_means(values.iter().copied().enumerate());
    cell_type.confounders().skip(usize::from(knows_depth)).map(means).collect()
}

/// The log ratios of units x genes sums to their expectations. `cells` is the number behind each unit.
fn log_ratios(mut sums: DMatrix<f64>, cells: &[f64], rules: &ExpressionRules) -> Levels {
    let mut depths: Vec<f64> = sums.column_sum().data.into();
    let total: f64 = depths.iter().sum();
    let shares: Vec<f64> = columns(&sums).map(|gene| gene.iter().sum::<f64>() / total).collect();
    let precision = |expected: f64, cells: f64| {
        ((expected + 0.5).recip() + rules.sample_variance + rules.cell_variance / cells).recip()
    };
    let typical = positive_median(&depths);
    let gene_weights: Vec<f64> =
        shares.iter().map(|share| precision(share * typical, f64::INFINITY)).collect();
    let of_unit = |(&depth, &cells): (&f64, &f64)| {
        if depth > 0.0 && cells > 0.0 {
            vectorised(
                #[inline(always)]
                || sum_of(&shares, |share| precision(share * depth, cells)),
            )
        } else {
            0.0
        }
    };
    let unit_weights: Vec<f64> = depths.iter().zip(cells).map(of_unit).collect();
    let [gene_total, unit_total] =
        [&gene_weights, &unit_weights].map(|weights| weights.iter().sum::<f64>());

    let mut values = DMatrix::zeros(sums.nrows(), sums.ncols());
    vectorised(
        #[inline(always)]
        || {
            for sum in sums.as_mut_slice() {
                *sum = ln(*sum + 0.5);
            }
            // A few abundant genes can make up much of a total, so depth is measured again on the log scale.
            for _ in 0..2 {
                let mut shifts = vec![0.0; depths.len()];
                for (gene, ratios) in columns_mut(&mut values).enumerate() {
                    let share = shares[gene];
                    for ((ratio, log), depth) in
                        ratios.iter_mut().zip(column(&sums, gene)).zip(&depths)
                    {
                        *ratio = log - expected_log(share * depth);
                    }
                    let centre = dot(ratios, &unit_weights) / unit_total;
                    ratios.iter_mut().for_each(|ratio| *ratio -= centre);
                    add_scaled(&mut shifts, gene_weights[gene] / gene_total, ratios);
                }
                for ratios in columns_mut(&mut values) {
                    add_scaled(ratios, -1.0, &shifts);
                }
                for (depth, shift) in depths.iter_mut().zip(shifts) {
                    *depth *= shift.exp();
                }
            }
        },
    );
    Levels { values, gene_weights, unit_weights }
}

/// The mean of ln(count + 1/2) for a Poisson count, to about 0.01. The plain ln(mean + 1/2) is too high
/// by more in a shallow sample than in a deep one, which would make depth a program.
#[inline(always)]
fn expected_log(mean: f64) -> f64 {
    let mean = mean as f32;
    f64::from(ln_single(mean + 0.5 * exp_single(-mean)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_expected_log_agrees_with_the_poisson_sum() {
        for mean in [0.0, 0.1, 0.5, 1.0, 2.0, 4.0, 9.0, 40.0] {
            let (mut probability, mut exact) = (f64::exp(-mean), 0.0);
            for count in (0..200).map(f64::from) {
                exact += probability * (count + 0.5).ln();
                probability *= mean / (count + 1.0);
            }
            assert!((super::expected_log(mean) - exact).abs() < 0.012, "{mean}");
        }
    }
}

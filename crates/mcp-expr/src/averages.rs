//! From per-cell features to views: averages over units, and the filter that keeps the features
//! that differ between units.
//!
//! ```
//! use mcp_expr::{Cohort, Design, averages::UnitMoments, features, simulate::Simulation};
//!
//! let simulated = Simulation::small().run()?;
//! let cohort = Cohort::new(&simulated.cells, &Design::default())?;
//! let pcs = features::principal_components(&cohort, 200, 10)?;
//! let moments = UnitMoments::adjusted(&cohort.types()[0], &pcs[0])?;
//! let kept = moments.differing_features(moments.relaxed_minimum(15), 0.05);
//! assert_eq!(moments.view(&kept)?.values().shape(), (cohort.units().len(), kept.len()));
//! # Ok::<(), mcp_expr::Error>(())
//! ```

use mcp_core::{
    View,
    linalg::{Basis, column, dot},
    stats,
};
use nalgebra::DMatrix;

use crate::{CellType, Error, features::Features};

/// Each feature's mean and spread in each unit, for one cell type.
#[derive(Clone, Debug)]
pub struct UnitMoments {
    counts: Vec<usize>,
    /// Units x features: the means, and the summed squares of the deviations from them.
    means: DMatrix<f64>,
    squares: DMatrix<f64>,
    constant: Vec<usize>,
    /// The units' weights, if the features come from the units and not from their cells.
    weights: Option<Vec<f64>>,
}

/// The mean squares of a one-way analysis of variance, and their degrees of freedom.
struct Anova {
    between: f64,
    within: f64,
    between_df: f64,
    within_df: f64,
}

impl UnitMoments {
    /// The moments of the features as they are.
    pub fn new(cell_type: &CellType, features: &Features) -> Result<Self, Error> {
        Self::of_residuals(cell_type, features, &Basis::intercept(cell_type.rows().len()))
    }

    /// The moments of the features after regressing out quality and the covariates over cells.
    /// Modules were found in adjusted sums, and give their own scores and weights.
    pub fn adjusted(cell_type: &CellType, features: &Features) -> Result<Self, Error> {
        if let Some(found) = features.as_modules() {
            check_cells(cell_type, features)?;
            let view = found.modules.view(cell_type.counts().len())?;
            return Ok(Self {
                counts: cell_type.counts().to_vec(),
                means: view.values().clone(),
                squares: view.values() * 0.0,
                constant: Vec::new(),
                weights: Some(view.weights().to_vec()),
            });
        }
        Self::of_residuals(cell_type, features, &cell_type.confounder_basis())
    }

    fn of_residuals(
        cell_type: &CellType,
        features: &Features,
        basis: &Basis,
    ) -> Result<Self, Error> {
        check_cells(cell_type, features)?;
        let zeros = DMatrix::zeros(cell_type.counts().len(), features.names().len());
        let mut moments = Self {
            counts: cell_type.counts().to_vec(),
            means: zeros.clone(),
            squares: zeros,
            constant: Vec::new(),
            weights: None,
        };
        for feature in 0..features.names().len() {
            let mut values = features.column(feature);
            let before = dot(&values, &values);
            basis.remove_from(&mut values);
            // The threshold allows for features that were stored in single precision.
            if dot(&values, &values) <= 1e-13 * before {
                moments.constant.push(feature);
                continue;
            }
            let means = cell_type.unit_means(values.iter().copied().enumerate());
            for (&unit, value) in cell_type.units().iter().zip(values) {
                moments.means[(unit, feature)] = means[unit];
                moments.squares[(unit, feature)] += (value - means[unit]).powi(2);
            }
        }
        Ok(moments)
    }

    /// The same moments with only the units for which `keep` holds, as a training set needs.
    pub fn restricted(&self, keep: impl Fn(usize) -> bool) -> Self {
        Self {
            counts: self
                .counts
                .iter()
                .enumerate()
                .map(|(unit, &count)| if keep(unit) { count } else { 0 })
                .collect(),
            ..self.clone()
        }
    }

    /// The moments of some units, in the given order. A unit that does not exist is passed over.
    pub fn select(&self, units: &[usize]) -> Self {
        let units: Vec<usize> =
            units.iter().copied().filter(|&unit| unit < self.counts.len()).collect();
        Self {
            counts: units.iter().map(|&unit| self.counts[unit]).collect(),
            means: self.means.select_rows(&units),
            squares: self.squares.select_rows(&units),
            constant: self.constant.clone(),
            weights: self
                .weights
                .as_ref()
                .map(|weights| units.iter().map(|&unit| weights[unit]).collect()),
        }
    }

    /// The units x features means, zero where a unit has no cells.
    pub fn means(&self) -> &DMatrix<f64> {
        &self.means
    }

    /// The features that are constant, or that the confounders explain entirely.
    pub fn constant_features(&self) -> &[usize] {
        &self.constant
    }

    /// Whether the spread within units is known, which the filter needs. It is not for modules.
    pub fn has_spread(&self) -> bool {
        self.weights.is_none()
    }

    /// `minimum`, lowered until half of the units that have cells reach it.
    pub fn relaxed_minimum(&self, minimum: usize) -> usize {
        let mut counts: Vec<usize> =
            self.counts.iter().copied().filter(|&count| count > 0).collect();
        counts.sort_unstable();
        counts.get(counts.len() / 2).map_or(minimum, |&median| median.min(minimum))
    }

    fn anova(&self, feature: usize, minimum: usize) -> Anova {
        let rows = || {
            self.counts.iter().zip(column(&self.means, feature)).zip(column(&self.squares, feature))
        };
        // A weight of zero, because which units count is too irregular to branch on.
        let weight = |count: usize| if count >= minimum { count as f64 } else { 0.0 };
        let [mut groups, mut cells, mut total, mut within] = [0.0; 4];
        for ((&count, mean), squares) in rows() {
            let (weight, counts) = (weight(count), f64::from(count >= minimum.max(1)));
            [groups, cells, total, within] =
                [groups + counts, cells + weight, total + weight * mean, within + counts * squares];
        }
        let (centre, between_df, within_df) = (total / cells, groups - 1.0, cells - groups);
        let between: f64 =
            rows().map(|((&count, mean), _)| weight(count) * (mean - centre).powi(2)).sum();
        Anova { between: between / between_df, within: within / within_df, between_df, within_df }
    }

    /// Each feature's p-value in a one-way ANOVA across the units with at least `minimum` cells.
    /// NaN where there is nothing to test.
    pub fn anova_p_values(&self, minimum: usize) -> Vec<f64> {
        let tests = (0..self.means.ncols()).map(|feature| self.anova(feature, minimum));
        tests
            .map(|test| stats::f_tail(test.between / test.within, test.between_df, test.within_df))
            .collect()
    }

    /// The features whose [ANOVA](Self::anova_p_values) passes at the false discovery rate `fdr`.
    pub fn differing_features(&self, minimum: usize, fdr: f64) -> Vec<usize> {
        let adjusted = stats::benjamini_hochberg(&self.anova_p_values(minimum));
        (0..adjusted.len()).filter(|&feature| adjusted[feature] < fdr).collect()
    }

    /// The view of some features' means.
    ///
    /// A unit of n cells weighs t / (t + s / n), where t and s are the features' summed variances
    /// between and within units. Small samples are noisy in every cell type at once, and without
    /// these weights that looks like a program.
    pub fn view(&self, features: &[usize]) -> Result<View, Error> {
        if let Some(&index) = features.iter().find(|&&feature| feature >= self.means.ncols()) {
            return Err(mcp_core::Error::OutOfRange {
                what: "feature",
                index,
                len: self.means.ncols(),
            }
            .into());
        }
        if let Some(weights) = &self.weights {
            let weights = weights
                .iter()
                .zip(&self.counts)
                .map(|(&weight, &count)| if count > 0 { weight } else { 0.0 });
            return Ok(View::weighted(self.means.select_columns(features), weights.collect())?);
        }
        let sizes = || self.counts.iter().filter(|&&count| count > 0).map(|&count| count as f64);
        let cells: f64 = sizes().sum();
        let typical_size = (cells - sizes().map(|size| size * size).sum::<f64>() / cells)
            / (sizes().count() as f64 - 1.0);
        let (between, within) = features.iter().map(|&feature| self.anova(feature, 1)).fold(
            (0.0, 0.0),
            |(between, within), test| {
                (
                    between + ((test.between - test.within) / typical_size).max(0.0),
                    within + test.within,
                )
            },
        );
        // Without replicates the ratio is NaN, and all units weigh the same.
        let ratio = (within / between).clamp(0.0, 1e6);
        let weight = |&count: &usize| {
            if count == 0 { 0.0 } else { (1.0 + ratio.max(0.0) / count as f64).recip() }
        };
        Ok(View::weighted(
            self.means.select_columns(features),
            self.counts.iter().map(weight).collect(),
        )?)
    }
}

/// The published averages of some features, units x features: medians, z-scored over the units that
/// have cells and clipped to their 1% and 99% quantiles. Other units get NaN.
pub fn clipped_medians(
    cell_type: &CellType,
    features: &Features,
    chosen: &[usize],
) -> Result<DMatrix<f64>, Error> {
    check_cells(cell_type, features)?;
    let present: Vec<usize> =
        (0..cell_type.counts().len()).filter(|&unit| cell_type.counts()[unit] > 0).collect();
    let mut averages = DMatrix::from_element(cell_type.counts().len(), chosen.len(), f64::NAN);
    for (column, &feature) in chosen.iter().enumerate() {
        let mut by_unit = vec![Vec::new(); cell_type.counts().len()];
        cell_type
            .units()
            .iter()
            .zip(features.column(feature))
            .for_each(|(&unit, value)| by_unit[unit].push(value));
        let mut medians: Vec<f64> =
            present.iter().map(|&unit| stats::quantile(&mut by_unit[unit], 0.5)).collect();
        stats::standardise(&mut medians);
        let [low, high] =
            [0.01, 0.99].map(|probability| stats::quantile(&mut medians.clone(), probability));
        present
            .iter()
            .zip(medians)
            .for_each(|(&unit, median)| averages[(unit, column)] = median.max(low).min(high));
    }
    Ok(averages)
}

fn check_cells(cell_type: &CellType, features: &Features) -> Result<(), mcp_core::Error> {
    mcp_core::Error::check_length(
        &format!("each feature of {:?}", cell_type.name()),
        features.cells(),
        cell_type.rows().len(),
    )
}

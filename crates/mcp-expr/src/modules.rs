//! Modules: sets of genes that rise and fall together across the samples of one cell type.
//!
//! The leading principal components of the [`Residuals`] are turned by varimax. Then loadings and scores
//! are regressed on each other in turn, with small loadings set to zero, which lets modules overlap and
//! correlate. The cost is linear in samples x genes, and no single cell is looked at.
//!
//! ```
//! use mcp_expr::{Cohort, Design, modules::{ModuleRules, Modules}, simulate::Simulation, unit_expression::UnitExpression};
//!
//! let cohort = Cohort::new(&Simulation::small().run()?.cells, &Design::default())?;
//! let expression = &UnitExpression::of(&cohort, &Default::default())?[0];
//! let modules = Modules::find(expression.residuals(|_| true), 30, &ModuleRules::default())?;
//! assert_eq!(modules.scores.nrows(), 30);
//! # Ok::<(), mcp_expr::Error>(())
//! ```

use mcp_core::{
    View,
    linalg::{
        Operand, add_scaled, column, columns, columns_mut, dot, leading_directions, normalise,
        vectorised,
    },
    robust, stats,
};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::{Error, unit_expression::Residuals, varimax::varimax};

/// Varimax only has to start the regressions off, and genes of small loading hardly move it.
const VARIMAX_STEPS: usize = 30;
const VARIMAX_GENES: usize = 1500;
/// A module follows a component above this correlation.
const FOLLOWS: f64 = 0.95;
/// Keeps the regressions defined when two modules are nearly one.
const RIDGE: f64 = 1e-3;

/// How modules are found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModuleRules {
    /// The most modules for each sample, after covariates; 0.6.
    pub per_sample: f64,
    /// The genes needed for each module; 5.
    pub genes_per_module: usize,
    /// The modules that are kept however little they stand out; 14.
    pub usual: usize,
    /// Further ones need this many times the variance of the last component that was computed; 1.5.
    pub stand_out: f64,
    /// A gene that varies more than this many times as much as the median gene is scaled down to that; 2.
    /// Real data have a few genes that would otherwise take a module each.
    pub largest_spread: f64,
    /// Loadings within this many standard deviations of zero are dropped; 2.5.
    pub threshold: f64,
    /// The first component is a module of its own if it has this many times the variance of the second,
    /// and no module follows it; 2. A response of most genes has no sparse loadings, so the turn would scatter it.
    pub dominance: f64,
    /// The rounds of regression; 5.
    pub rounds: usize,
}

impl Default for ModuleRules {
    fn default() -> Self {
        Self {
            per_sample: 0.6,
            genes_per_module: 5,
            usual: 14,
            stand_out: 1.5,
            largest_spread: 2.0,
            threshold: 2.5,
            dominance: 2.0,
            rounds: 5,
        }
    }
}

/// The modules of one cell type in some samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Modules {
    /// What they were found in.
    pub residuals: Residuals,
    /// Rows x modules, on the weighted scale of the residuals. Each has length one.
    pub scores: DMatrix<f64>,
    /// Genes x modules, mostly zero. Each module's are skewed to the right.
    pub loadings: DMatrix<f64>,
    /// Rows x components: the principal components that they started from, which keep their variance.
    pub components: DMatrix<f64>,
}

impl Modules {
    /// At most `most` modules; none if nothing varies.
    pub fn find(mut residuals: Residuals, most: usize, rules: &ModuleRules) -> Result<Self, Error> {
        let uncapped = cap(&mut residuals.values, rules.largest_spread);
        let values = &residuals.values;
        let by_samples = (rules.per_sample * (residuals.df() + 1) as f64) as usize;
        let limit = most;
        let most = limit
            .min(by_samples)
            .min(residuals.df())
            .min(values.ncols() / rules.genes_per_module.max(1));
        let (variances, directions) = leading_directions(values, most)?;
        let is_kept = |at: usize| {
            let stands_out =
                at < rules.usual || variances[at] > rules.stand_out * variances[most - 1];
            stands_out && variances[at] > 1e-9 * variances[0].max(1e-3)
        };
        let count = (0..most).take_while(|&at| is_kept(at)).count();
        let scaled = |power: f64| {
            DMatrix::from_fn(values.nrows(), count, |row, at| {
                directions[(row, at)] * variances[at].powf(power)
            })
        };
        let components = scaled(0.5);

        let mut loadings = Operand::of(values).t().times(Operand::of(&scaled(-0.5)));
        let mut scores = &components * varimax(&strongest_rows(&loadings), VARIMAX_STEPS)?;
        for _ in 0..rules.rounds {
            loadings =
                Operand::of(values).t().times(Operand::of(&(&scores * inverse_gram(&scores)?)));
            for module in columns_mut(&mut loadings) {
                sparsify(module, rules.threshold);
            }
            scores = times_sparse(values, &loadings) * inverse_gram(&loadings)?;
        }

        let follows_first = |module: &[f64]| {
            dot(module, column(&directions, 0)).abs() > FOLLOWS * dot(module, module).sqrt()
        };
        if count > 1
            && variances[0] > rules.dominance * variances[1]
            && !columns(&scores).any(follows_first)
        {
            let mut first: Vec<f64> =
                columns(values).map(|gene| dot(gene, column(&directions, 0))).collect();
            sparsify(&mut first, rules.threshold);
            scores = scores.insert_column(0, 0.0);
            scores.set_column(0, &directions.column(0));
            loadings = loadings.insert_column(0, 0.0);
            loadings.column_mut(0).copy_from_slice(&first);
        }
        for (gene, values) in uncapped {
            residuals.values.column_mut(gene).copy_from_slice(&values);
        }
        let (scores, loadings) = in_order(scores, loadings, limit);
        Ok(Self { scores, loadings, components, residuals })
    }

    /// The scores as a view of a cohort with this many units.
    pub fn view(&self, units: usize) -> Result<View, Error> {
        let Residuals { units: rows, roots, .. } = &self.residuals;
        let needed = rows.last().map_or(0, |last| last + 1);
        mcp_core::Error::check_argument(
            "the number of units",
            units,
            units >= needed,
            "that of the cohort",
        )?;
        let mut values = DMatrix::zeros(units, self.scores.ncols());
        let mut weights = vec![0.0; units];
        for (row, (&unit, root)) in rows.iter().zip(roots).enumerate() {
            values.set_row(unit, &(self.scores.row(row) / *root));
            weights[unit] = root * root;
        }
        Ok(View::weighted(values, weights)?)
    }

    /// The positions of a module's `count` genes of largest loading, the largest first.
    pub fn leading_genes(&self, module: usize, count: usize) -> Vec<usize> {
        if module >= self.loadings.ncols() {
            return Vec::new();
        }
        let sizes: Vec<f64> =
            column(&self.loadings, module).iter().map(|loading| -loading.abs()).collect();
        stats::order(&sizes).into_iter().take_while(|&gene| sizes[gene] < 0.0).take(count).collect()
    }
}

/// The `most` largest modules that are not empty, with scores of length one and loadings skewed to the right.
fn in_order(
    mut scores: DMatrix<f64>,
    mut loadings: DMatrix<f64>,
    most: usize,
) -> (DMatrix<f64>, DMatrix<f64>) {
    for (mut scores, mut loadings) in scores.column_iter_mut().zip(loadings.column_iter_mut()) {
        let sign =
            mcp_core::linalg::sum_of(loadings.as_slice(), |loading| loading.powi(3)).signum();
        loadings *= sign * normalise(scores.as_mut_slice());
        scores *= sign;
    }
    let sizes: Vec<f64> = columns(&loadings).map(|module| -dot(module, module)).collect();
    let mut order = stats::order(&sizes);
    order.retain(|&module| sizes[module] < 0.0);
    order.truncate(most);
    (scores.select_columns(&order), loadings.select_columns(&order))
}

/// Scales down the genes that vary too much, and returns them as they were.
fn cap(values: &mut DMatrix<f64>, largest_spread: f64) -> Vec<(usize, Vec<f64>)> {
    let spreads: Vec<f64> = columns(values).map(|gene| dot(gene, gene).sqrt()).collect();
    let mut varying: Vec<f64> = spreads.iter().copied().filter(|&spread| spread > 1e-9).collect();
    let cap = largest_spread * stats::quantile(&mut varying, 0.5);
    let mut uncapped = Vec::new();
    for (index, (gene, spread)) in columns_mut(values).zip(spreads).enumerate() {
        if spread > cap {
            uncapped.push((index, gene.to_vec()));
            gene.iter_mut().for_each(|value| *value *= cap / spread);
        }
    }
    uncapped
}

fn strongest_rows(loadings: &DMatrix<f64>) -> DMatrix<f64> {
    let mut sizes = vec![0.0; loadings.nrows()];
    for component in columns(loadings) {
        sizes.iter_mut().zip(component).for_each(|(size, loading)| *size -= loading * loading);
    }
    let order = stats::order(&sizes);
    loadings.select_rows(&order[..order.len().min(VARIMAX_GENES)])
}

/// What takes the products of a response with some regressors to its coefficients.
fn inverse_gram(regressors: &DMatrix<f64>) -> Result<DMatrix<f64>, mcp_core::Error> {
    robust::ridge_inverse(Operand::of(regressors).gram(), RIDGE)
        .ok_or(mcp_core::Error::NoConvergence { what: "the regression of modules" })
}

/// The product of `values` with loadings that are mostly zero.
fn times_sparse(values: &DMatrix<f64>, loadings: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(values.nrows(), loadings.ncols());
    vectorised(
        #[inline(always)]
        || {
            for (sums, module) in columns_mut(&mut product).zip(columns(loadings)) {
                for (gene, &loading) in module.iter().enumerate() {
                    if loading != 0.0 {
                        add_scaled(sums, loading, column(values, gene));
                    }
                }
            }
        },
    );
    product
}

/// Breiman's garrote: small loadings become zero, and large ones are nearly unchanged.
fn sparsify(loadings: &mut [f64], threshold: f64) {
    let noise = robust::median_size(loadings) / robust::NORMAL_MEDIAN;
    vectorised(
        #[inline(always)]
        || {
            // A module that is spread evenly over all genes has none that stands out.
            let typical = (dot(loadings, loadings) / loadings.len() as f64).sqrt();
            let mut largest = 0;
            for loading in &*loadings {
                largest = loading.abs().to_bits().max(largest);
            }
            let cut = (threshold * noise).min((typical + f64::from_bits(largest)) / 2.0);
            for loading in loadings {
                let shrunk = *loading - cut * cut / *loading;
                *loading = if loading.abs() > cut { shrunk } else { 0.0 };
            }
        },
    );
}

//! Every expressed gene's effect along a program, with the cell type's private factors taken out.
//!
//! In a few dozen samples, each private factor correlates with the program by chance, and takes its
//! genes along. A gene's slope on the program is therefore
//!
//! > b = effect + loadings on the private factors · α + noise,
//!
//! where α, the same for all genes, says how the factors go with the program. Most genes have no effect,
//! so a robust regression across genes finds α (as in RUV-4 and CATE). The pattern that each other type's
//! RNA would leave is a further regressor. The cost is linear in samples x genes.

use mcp_core::{
    linalg::{
        Operand, add_scaled, columns, columns_mut, dot, multiply, normalise, symmetric_eigen,
    },
    robust, stats,
};
use mcp_expr::{modules::Modules, unit_expression::UnitExpression};
use nalgebra::DMatrix;

use super::{ByModules, outcome::Effects};
use crate::Error;

/// Each gene's slope and loadings, over its standard error.
struct Slopes {
    slopes: Vec<f64>,
    /// Genes x private factors, followed by spare columns.
    loadings: DMatrix<f64>,
    factors: usize,
    errors: Vec<f64>,
    df: f64,
    variance_explained: f64,
}

/// One cell type in some samples.
pub(crate) struct Tester<'a> {
    pub expression: &'a UnitExpression,
    pub modules: &'a Modules,
    of_type: &'a ByModules<'a>,
    /// Each gene's sum of squares, and its products with the principal components.
    squares: Vec<f64>,
    on_components: DMatrix<f64>,
}

impl<'a> Tester<'a> {
    /// The test in the samples that these modules were found in.
    pub fn new(of_type: &'a ByModules<'a>, modules: &'a Modules) -> Self {
        let values = &modules.residuals.values;
        Self {
            expression: &of_type.features.expression,
            squares: columns(values).map(|gene| dot(gene, gene)).collect(),
            on_components: Operand::of(values).t().times(Operand::of(&modules.components)),
            modules,
            of_type,
        }
    }

    /// The effects along a weighted sum of the modules.
    pub fn effects(&self, weights: &[f64]) -> Result<Effects, Error> {
        let (residuals, ByModules { sources, rules, .. }) = (&self.modules.residuals, self.of_type);
        let mut score = vec![0.0; residuals.units.len()];
        for (module, &weight) in columns(&self.modules.scores).zip(weights) {
            add_scaled(&mut score, weight, module);
        }
        normalise(&mut score);
        let Slopes { slopes, loadings: mut regressors, factors, errors, df, variance_explained } =
            self.slopes(&score, 1 + sources.patterns.len())?;

        // The regressors are the private factors, a shift of all genes, and the sources of ambient RNA.
        let roots = self.expression.gene_roots();
        let shift: Vec<f64> = roots.iter().zip(&errors).map(|(root, error)| root / error).collect();
        for (at, regressor) in columns_mut(&mut regressors).skip(factors).enumerate() {
            regressor.copy_from_slice(&shift);
            if at > 0 {
                multiply(regressor, &sources.patterns[at - 1]);
            }
        }
        let coefficients = robust::regression(&regressors, &slopes);
        let mut with_ambient = slopes;
        robust::subtract_fitted(&mut with_ambient, &regressors, &coefficients[..=factors]);
        let mut own = with_ambient.clone();
        for (regressor, coefficient) in columns(&regressors).zip(&coefficients).skip(factors + 1) {
            add_scaled(&mut own, -coefficient, regressor);
        }

        // Donors, and factors too weak to estimate, widen the null beyond the theory. The median gene shows by how much.
        let theory = (1.0 + dot(&coefficients[..factors], &coefficients[..factors])).sqrt();
        let spread = theory.max(robust::median_size(&own) / (robust::NORMAL_MEDIAN + 0.25 / df));
        let score_length = dot(&residuals.roots, &residuals.roots).sqrt();
        let sizes =
            own.iter().zip(&shift).map(|(own, shift)| own / (shift * score_length)).collect();
        for statistic in own.iter_mut().chain(&mut with_ambient) {
            *statistic /= spread;
        }
        let mut effects = Effects::new(sizes, own, df, variance_explained);
        let call = |effects: &mut Effects, is_foreign: &[bool]| {
            let is_explained = |gene: usize| effects.statistics[gene] / with_ambient[gene] < 0.5;
            let is_ambient: Vec<bool> = (0..with_ambient.len())
                .map(|gene| is_foreign[gene] || is_explained(gene))
                .collect();
            effects.call(&with_ambient, &is_ambient, rules);
        };
        call(&mut effects, &sources.is_foreign);
        if !sources.patterns.is_empty() {
            // Ambient RNA moves all genes a little, so its signal is summed over all, less a shift of them together.
            let mut pattern: Vec<f64> = with_ambient
                .iter()
                .zip(&effects.statistics)
                .map(|(with, without)| with - without)
                .collect();
            let slope = dot(&pattern, &shift) / dot(&shift, &shift);
            add_scaled(&mut pattern, -slope, &shift);
            effects.measure_contamination(dot(&pattern, &pattern), rules);
        }
        if effects.contamination > rules.contaminated {
            call(&mut effects, &sources.is_marker);
        }
        effects.score = score;
        Ok(effects)
    }

    fn slopes(&self, score: &[f64], spare: usize) -> Result<Slopes, Error> {
        let (values, rules) = (&self.modules.residuals.values, self.of_type.rules);
        let free = self.modules.residuals.df().saturating_sub(1);
        let wanted = ((rules.factor_share * free as f64) as usize)
            .min(free.saturating_sub(1))
            .min(values.ncols() / rules.genes_per_factor.max(1));
        let overlaps: Vec<f64> =
            columns(&self.modules.components).map(|own| dot(own, score)).collect();
        let turns = self.private_factors(score, &overlaps, wanted)?;
        let factors = turns.ncols();
        let df = (free - factors).max(1) as f64;

        let along = Operand::from_columns(score, score.len(), 1);
        let mut slopes: Vec<f64> = Operand::of(values).t().times(along).data.into();
        let variance_explained = dot(&slopes, &slopes) / self.squares.iter().sum::<f64>();
        let mut loadings = Operand::of(&self.on_components)
            .times(Operand::of(&turns.clone().insert_columns(factors, spare, 0.0)));
        let mut left: Vec<f64> =
            self.squares.iter().zip(&slopes).map(|(total, slope)| total - slope * slope).collect();
        for (factor, turn) in columns_mut(&mut loadings).zip(columns(&turns)) {
            add_scaled(factor, -dot(&overlaps, turn), &slopes);
            left.iter_mut().zip(&*factor).for_each(|(left, loading)| *left -= loading * loading);
        }
        for (left, total) in left.iter_mut().zip(&self.squares) {
            *left = (*left / df).max(1e-6 * total + 1e-12);
        }
        let moderated = self.of_type.trend.moderate(&left, df);
        let errors: Vec<f64> = moderated.variances.iter().map(|variance| variance.sqrt()).collect();
        let precisions: Vec<f64> = errors.iter().map(|error| error.recip()).collect();
        for values in columns_mut(&mut loadings).take(factors).chain([&mut slopes[..]]) {
            multiply(values, &precisions);
        }
        Ok(Slopes { slopes, loadings, factors, errors, df: moderated.df, variance_explained })
    }

    /// The leading principal components once the score is regressed out: the orthonormal combinations of what
    /// is left of the modules' components. `overlaps` are the products of those with the score.
    fn private_factors(
        &self,
        score: &[f64],
        overlaps: &[f64],
        wanted: usize,
    ) -> Result<DMatrix<f64>, Error> {
        let mut components = self.modules.components.clone();
        for (component, overlap) in columns_mut(&mut components).zip(overlaps) {
            add_scaled(component, -overlap, score);
        }
        let (variances, turns) = symmetric_eigen(&Operand::of(&components).gram())?;
        // The score has taken the place of one component.
        let count = wanted.min(variances.len().saturating_sub(1));
        Ok(DMatrix::from_fn(turns.nrows(), count, |row, at| {
            turns[(row, at)] / variances[at].max(1e-300).sqrt()
        }))
    }

    /// The weights of some genes' z-scores in a cell's score, of length one together.
    ///
    /// A gene's is its slope on the score over its variance about that, in sample means of the very
    /// values that will be summed. Genes that private factors move thus count for less.
    pub fn weights(&self, effects: &Effects, genes: &[usize]) -> Vec<f64> {
        let mut weights = Vec::new();
        let mut variances = Vec::new();
        for &gene in genes {
            let means =
                self.modules.residuals.adjust(|unit| self.expression.score_term(unit, gene));
            let slope = dot(&means, &effects.score);
            weights.push((slope * effects.statistics[gene].signum()).max(0.0));
            variances.push((dot(&means, &means) - slope * slope).max(0.0));
        }
        let typical = stats::quantile(&mut variances.clone(), 0.5);
        for (weight, variance) in weights.iter_mut().zip(variances) {
            *weight /= variance + typical + 1e-12;
        }
        normalise(&mut weights);
        weights
    }
}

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
    linalg::{Operand, add_scaled, column, columns, dot, normalise, symmetric_eigen},
    robust, stats,
};
use mcp_expr::{modules::Modules, unit_expression::UnitExpression};
use nalgebra::DMatrix;

use super::{ambient::Sources, outcome::Effects};
use crate::{Error, rules::EffectRules};

/// Each gene's slope and loadings, over its standard error.
struct Slopes {
    slopes: Vec<f64>,
    loadings: DMatrix<f64>,
    errors: Vec<f64>,
    df: f64,
}

/// One cell type in some samples.
#[derive(Clone, Copy)]
pub(crate) struct Tester<'a> {
    pub expression: &'a UnitExpression,
    pub modules: &'a Modules,
    pub sources: &'a Sources,
    pub rules: &'a EffectRules,
}

impl Tester<'_> {
    /// The effects along a weighted sum of the modules.
    pub fn effects(&self, weights: &[f64]) -> Result<Effects, Error> {
        let residuals = &self.modules.residuals;
        let mut score = vec![0.0; residuals.units.len()];
        for (module, &weight) in columns(&self.modules.scores).zip(weights) {
            add_scaled(&mut score, weight, module);
        }
        normalise(&mut score);
        let Slopes { slopes, loadings, errors, df } = self.slopes(&score)?;

        // The regressors are the private factors, a shift of all genes, and the sources of ambient RNA.
        let (factors, roots) = (loadings.ncols(), self.expression.gene_roots());
        let regressors = DMatrix::from_fn(
            slopes.len(),
            factors + 1 + self.sources.patterns.len(),
            |gene, at| match at.checked_sub(factors) {
                None => loadings[(gene, at)],
                Some(0) => roots[gene] / errors[gene],
                Some(source) => {
                    self.sources.patterns[source - 1][gene] * roots[gene] / errors[gene]
                }
            },
        );
        let coefficients = robust::regression(&regressors, &slopes);
        let mut with_ambient = slopes;
        for (regressor, coefficient) in columns(&regressors).zip(&coefficients).take(factors + 1) {
            add_scaled(&mut with_ambient, -coefficient, regressor);
        }
        let mut own = with_ambient.clone();
        for (regressor, coefficient) in columns(&regressors).zip(&coefficients).skip(factors + 1) {
            add_scaled(&mut own, -coefficient, regressor);
        }

        // Donors, and factors too weak to estimate, widen the null beyond the theory. The median gene shows by how much.
        let theory = (1.0 + dot(&coefficients[..factors], &coefficients[..factors])).sqrt();
        let spread = theory.max(robust::median_size(&own) / (robust::NORMAL_MEDIAN + 0.25 / df));
        let score_length = dot(&residuals.roots, &residuals.roots).sqrt();
        let sizes = (0..own.len())
            .map(|gene| own[gene] * errors[gene] / roots[gene] / score_length)
            .collect();
        for statistic in own.iter_mut().chain(&mut with_ambient) {
            *statistic /= spread;
        }
        let explained: f64 = columns(&residuals.values).map(|gene| dot(gene, &score).powi(2)).sum();
        let mut effects = Effects::new(
            sizes,
            own,
            df,
            explained / dot(residuals.values.as_slice(), residuals.values.as_slice()),
        );
        let call = |effects: &mut Effects, is_foreign: &[bool]| {
            let is_explained = |gene: usize| effects.statistics[gene] / with_ambient[gene] < 0.5;
            let is_ambient: Vec<bool> = (0..with_ambient.len())
                .map(|gene| is_foreign[gene] || is_explained(gene))
                .collect();
            effects.call(&with_ambient, &is_ambient, self.rules);
        };
        call(&mut effects, &self.sources.is_foreign);
        if !self.sources.patterns.is_empty() {
            // Ambient RNA moves all genes a little, so its signal is summed over all, less a shift of them together.
            let mut pattern: Vec<f64> = with_ambient
                .iter()
                .zip(&effects.statistics)
                .map(|(with, without)| with - without)
                .collect();
            let shift = column(&regressors, factors);
            let slope = dot(&pattern, shift) / dot(shift, shift);
            add_scaled(&mut pattern, -slope, shift);
            effects.measure_contamination(dot(&pattern, &pattern), self.rules);
        }
        if effects.contamination > self.rules.contaminated {
            call(&mut effects, &self.sources.is_marker);
        }
        effects.score = score;
        Ok(effects)
    }

    fn slopes(&self, score: &[f64]) -> Result<Slopes, Error> {
        let values = &self.modules.residuals.values;
        let free = self.modules.residuals.df().saturating_sub(1);
        let wanted = ((self.rules.factor_share * free as f64) as usize)
            .min(free.saturating_sub(1))
            .min(values.ncols() / self.rules.genes_per_factor.max(1));
        let factors = self.private_factors(score, wanted)?;
        let df = (free - factors.ncols()).max(1) as f64;
        let mut loadings = Operand::of(values).t().times(Operand::of(&factors));
        let mut slopes: Vec<f64> = columns(values).map(|gene| dot(gene, score)).collect();
        let variance = |gene: usize| {
            let total = dot(column(values, gene), column(values, gene));
            ((total - slopes[gene].powi(2) - loadings.row(gene).norm_squared()) / df)
                .max(1e-6 * total + 1e-12)
        };
        let moderated = robust::moderate(
            &Vec::from_iter((0..slopes.len()).map(variance)),
            df,
            self.expression.gene_roots(),
        );
        let errors: Vec<f64> = moderated.variances.iter().map(|variance| variance.sqrt()).collect();
        for values in
            loadings.as_mut_slice().chunks_exact_mut(errors.len().max(1)).chain([&mut slopes[..]])
        {
            for (value, error) in values.iter_mut().zip(&errors) {
                *value /= error;
            }
        }
        Ok(Slopes { slopes, loadings, errors, df: moderated.df })
    }

    /// The leading principal components once the score is regressed out, as orthonormal columns.
    fn private_factors(&self, score: &[f64], wanted: usize) -> Result<DMatrix<f64>, Error> {
        let mut components = self.modules.components.clone();
        for component in components.as_mut_slice().chunks_exact_mut(score.len().max(1)) {
            add_scaled(component, -dot(component, score), score);
        }
        let (variances, turns) = symmetric_eigen(&Operand::of(&components).gram())?;
        // The score has taken the place of one component.
        let count = wanted.min(variances.len().saturating_sub(1));
        Ok(components
            * DMatrix::from_fn(turns.nrows(), count, |row, at| {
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

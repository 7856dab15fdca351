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

use super::ambient::Sources;
use crate::{Error, rules::EffectRules};

/// No t statistic under this is significant at a usual level, so its tail is not worth computing.
const WEAKEST_CALLED: f64 = 1.0;

/// The outcome in one cell type. Genes are addressed by their position among the expressed ones.
pub(crate) struct Effects {
    /// The change in each gene for one standard deviation of the score.
    pub sizes: Vec<f64>,
    pub statistics: Vec<f64>,
    pub df: f64,
    /// The genes of the signature, the strongest first.
    pub signature: Vec<usize>,
    /// The signature, and further leads if it is too short to score by.
    pub leads: Vec<usize>,
    /// The genes that follow the program as other types' RNA, rising.
    pub ambient: Vec<usize>,
    /// The share of the signal that is other types' RNA and not the signature.
    pub contamination: f64,
    /// The share of the genes' variance between samples that the score explains.
    pub variance_explained: f64,
    /// The score on the rows of the residuals, of length one.
    score: Vec<f64>,
}

impl Effects {
    pub fn p_value(&self, gene: usize) -> f64 {
        stats::t_two_sided(self.statistics[gene], self.df)
    }

    /// The partial correlation that a gene's statistic stands for.
    pub fn correlation(&self, gene: usize) -> f64 {
        self.statistics[gene] / (self.statistics[gene].powi(2) + self.df).sqrt()
    }
}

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
        let mut effects = Effects {
            sizes,
            variance_explained: explained
                / dot(residuals.values.as_slice(), residuals.values.as_slice()),
            statistics: own,
            df,
            signature: Vec::new(),
            leads: Vec::new(),
            ambient: Vec::new(),
            contamination: f64::NAN,
            score,
        };
        self.call(&mut effects, &with_ambient, &self.sources.is_foreign);
        if !self.sources.patterns.is_empty() {
            effects.contamination =
                self.contamination(&effects, &with_ambient, column(&regressors, factors));
        }
        if effects.contamination > self.rules.contaminated {
            self.call(&mut effects, &with_ambient, &self.sources.is_marker);
        }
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

    /// Sorts out the signature, the leads and the ambient genes.
    fn call(&self, effects: &mut Effects, with_ambient: &[f64], is_foreign: &[bool]) {
        let (own, level) = (&effects.statistics, self.rules.level);
        let is_ambient = |gene: usize| {
            let share_left = own[gene] / with_ambient[gene];
            is_foreign[gene] || share_left < 0.5
        };
        let (ranked, passed) = discoveries(own, effects.df, level);
        let is_own = |gene: &usize| !is_ambient(*gene);
        effects.signature = ranked[..passed].iter().copied().filter(is_own).collect();
        let is_lead = |gene: &usize| stats::t_two_sided(own[*gene], effects.df) < level;
        let wanted = self.rules.fewest_scored.max(effects.signature.len());
        effects.leads =
            ranked.iter().copied().filter(is_own).take(wanted).take_while(is_lead).collect();

        let (ranked, passed) = discoveries(with_ambient, effects.df, level);
        effects.ambient =
            ranked[..passed].iter().copied().filter(|&gene| is_ambient(gene)).collect();
        effects.ambient.sort_unstable();
    }

    /// Ambient RNA moves all genes a little, so its signal is summed over all, less a `shift` of them
    /// together. Either signal counts only beyond what the luckiest gene would reach by chance.
    fn contamination(&self, effects: &Effects, with_ambient: &[f64], shift: &[f64]) -> f64 {
        let own = &effects.statistics;
        let mut pattern: Vec<f64> =
            with_ambient.iter().zip(own).map(|(with, without)| with - without).collect();
        let slope = dot(&pattern, shift) / dot(shift, shift);
        add_scaled(&mut pattern, -slope, shift);
        let by_chance =
            stats::normal_tail_inverse(self.rules.level / 2.0 / own.len() as f64).powi(2);
        let signal = |genes: &[usize]| {
            genes.iter().map(|&gene| (own[gene].powi(2) - by_chance).max(0.0)).sum::<f64>()
        };
        let ambient = (dot(&pattern, &pattern) - by_chance).max(0.0) + signal(&effects.ambient);
        ambient / (ambient + signal(&effects.signature)).max(f64::MIN_POSITIVE)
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

/// The genes from the strongest down, and how many of them Benjamini and Hochberg's procedure accepts.
fn discoveries(statistics: &[f64], df: f64, level: f64) -> (Vec<usize>, usize) {
    let mut ranked: Vec<usize> =
        (0..statistics.len()).filter(|&gene| statistics[gene].abs() > WEAKEST_CALLED).collect();
    ranked.sort_by(|&a, &b| statistics[b].abs().total_cmp(&statistics[a].abs()));
    let sizes: Vec<f64> = ranked.iter().map(|&gene| statistics[gene]).collect();
    let passed =
        stats::count_discoveries(&sizes, statistics.len(), level, |t| stats::t_two_sided(t, df));
    (ranked, passed)
}

//! Gene weights that reproduce a program's variate score, using the best supported genes first.

use mcp_core::{
    linalg::{add_scaled, dot},
    stats,
};
use mcp_expr::{ScaledGenes, nnls};

use crate::{Error, Gene, rules::ScoreRules};

/// Gives a cell type's tested genes their weights in its cells' scores.
pub trait Scoring: std::fmt::Debug + Send + Sync {
    /// One weight for each gene, never negative. A score sums weight x direction x z-score.
    fn weights(&self, genes: &[Gene], target: &Target<'_>) -> Result<Vec<f64>, Error>;
}

/// What a [`Scoring`] should reproduce, and the values that it has to do so.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Target<'a> {
    /// Each cell's variate score.
    pub scores: &'a [f64],
    /// The z-scores of some genes in those cells.
    pub values: &'a ScaledGenes,
    /// Each tested gene's position among those.
    pub slots: &'a [usize],
}

impl Scoring for ScoreRules {
    fn weights(&self, genes: &[Gene], target: &Target<'_>) -> Result<Vec<f64>, Error> {
        mcp_core::Error::check_length("the list of genes", genes.len(), target.slots.len())?;
        if !self.signature_only {
            return Ok(self.fit_in_turn(&self.levels(genes), genes, target)?.0);
        }
        let signature = (0..genes.len()).filter(|&gene| genes[gene].in_signature).collect();
        let (weights, is_good) = self.fit_in_turn(&[signature], genes, target)?;
        if is_good {
            return Ok(weights);
        }
        Ok(self.fit_in_turn(&[(0..genes.len()).collect()], genes, target)?.0)
    }
}

impl ScoreRules {
    /// Fits each level to the residual of the last, until the fit is good. Also says whether it is.
    fn fit_in_turn(
        &self,
        levels: &[Vec<usize>],
        genes: &[Gene],
        target: &Target<'_>,
    ) -> Result<(Vec<f64>, bool), Error> {
        let mut weights = vec![0.0; genes.len()];
        let mut fitted = vec![0.0; target.scores.len()];
        let mut residual = target.scores.to_vec();
        for members in levels.iter().filter(|members| !members.is_empty()) {
            let slots: Vec<usize> = members.iter().map(|&gene| target.slots[gene]).collect();
            let signs: Vec<f64> =
                members.iter().map(|&gene| genes[gene].direction.sign()).collect();
            let gram = target
                .values
                .gram(&slots)
                .map_with_location(|i, j, product| signs[i] * signs[j] * product);
            let mut products = target.values.products(&slots, &residual)?;
            products.iter_mut().zip(&signs).for_each(|(product, sign)| *product *= sign);
            let found = nnls(&gram, &products)?;
            for (&gene, &weight) in members.iter().zip(&found) {
                weights[gene] = weight;
            }
            let step = target
                .values
                .combine((0..slots.len()).map(|at| (slots[at], signs[at] * found[at])));
            add_scaled(&mut fitted, 1.0, &step);
            add_scaled(&mut residual, -1.0, &step);
            if stats::pearson(&fitted, target.scores) > self.good_fit {
                return Ok((weights, true));
            }
        }
        Ok((weights, false))
    }

    /// The genes of each level, the best supported first.
    fn levels(&self, genes: &[Gene]) -> Vec<Vec<usize>> {
        let level = |gene: usize| {
            if genes[gene].support < self.low_support { 0.0 } else { genes[gene].support }
        };
        let mut order: Vec<usize> = (0..genes.len()).collect();
        order.sort_by(|&a, &b| level(b).total_cmp(&level(a)));
        let levels = order.chunk_by(|&a, &b| level(a) == level(b));
        levels.filter(|members| members.len() >= self.fewest_genes).map(<[usize]>::to_vec).collect()
    }
}

/// The intercept and slope of the regression of `scores` on `quality`; no slope if that is constant.
pub(crate) fn quality_line(scores: &[f64], quality: &[f64]) -> (f64, f64) {
    let (centre, sd) = stats::mean_and_sd(quality);
    let mut standardised = quality.to_vec();
    let slope = if stats::standardise(&mut standardised) {
        dot(scores, &standardised) / (sd * (scores.len() - 1) as f64)
    } else {
        0.0
    };
    (stats::mean(scores) - slope * centre, slope)
}

/// Subtracts a [`quality_line`] from scores.
pub(crate) fn remove_quality(scores: &mut [f64], quality: &[f64], (offset, slope): (f64, f64)) {
    scores.iter_mut().zip(quality).for_each(|(score, quality)| *score -= offset + slope * quality);
}

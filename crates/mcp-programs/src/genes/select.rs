//! From each gene's tests against the other cell types to its support and its place in the signature.

use mcp_core::stats;

use crate::{
    Direction, Effect, Gene, PartnerTest,
    rules::{Combination, SignatureRules},
};

/// Chooses a cell type's signature among its tested genes.
pub trait SignatureRule: std::fmt::Debug + Send + Sync {
    /// Whether each gene is in the signature. The genes have their tests, support and rank score.
    /// They were chosen, on these same samples, from the type's `expressed` genes.
    fn select(&self, genes: &[Gene], expressed: usize) -> Vec<bool>;
}

impl SignatureRule for SignatureRules {
    fn select(&self, genes: &[Gene], expressed: usize) -> Vec<bool> {
        let combined: Vec<f64> = match self.combination {
            Combination::Fisher => genes.iter().map(|gene| 10f64.powf(-gene.rank_score)).collect(),
            Combination::Pooled => {
                let of_gene = |gene: &Gene| {
                    pooled_p(&Vec::from_iter(
                        gene.partners.iter().map(|test| one_sided(&test.effect, gene.direction)),
                    ))
                };
                let mut pooled: Vec<f64> = genes.iter().map(of_gene).collect();
                pooled.resize(expressed.max(genes.len()), 1.0);
                stats::benjamini_hochberg(&pooled)
            }
        };
        genes
            .iter()
            .zip(combined)
            .map(|(gene, p)| gene.support >= self.least_support && p < self.level)
            .collect()
    }
}

/// One partner's test of each gene, where one is possible.
pub(crate) struct PartnerEffects {
    pub cell_type: String,
    pub effects: Vec<Option<Effect>>,
}

fn one_sided(effect: &Effect, direction: Direction) -> f64 {
    let tail = effect.p_value / 2.0;
    if effect.estimate * direction.sign() > 0.0 { tail } else { 1.0 - tail }
}

/// Gives each gene its tests, its support and its rank score. A test that is impossible counts against the gene.
pub(crate) fn weigh(genes: &mut [Gene], partners: &[PartnerEffects], rules: &SignatureRules) {
    let uses_holm = rules.combination == Combination::Fisher && partners.len() == 1;
    let adjust = if uses_holm { stats::holm } else { stats::benjamini_hochberg };
    let mut adjusted = vec![Vec::new(); genes.len()];
    for PartnerEffects { cell_type, effects } in partners {
        for direction in [Direction::Up, Direction::Down] {
            let family: Vec<usize> =
                (0..genes.len()).filter(|&gene| genes[gene].direction == direction).collect();
            let p_value = |&gene: &usize| {
                effects[gene].map_or(f64::NAN, |effect| one_sided(&effect, direction))
            };
            for (&gene, value) in
                family.iter().zip(adjust(&Vec::from_iter(family.iter().map(p_value))))
            {
                adjusted[gene].push(if value.is_nan() { 1.0 } else { value });
            }
        }
        for (gene, effect) in genes.iter_mut().zip(effects) {
            gene.partners
                .extend(effect.map(|effect| PartnerTest { cell_type: cell_type.clone(), effect }));
        }
    }
    for (gene, adjusted) in genes.iter_mut().zip(adjusted) {
        gene.support = adjusted.iter().filter(|&&p| p < rules.support_level).count() as f64
            / partners.len() as f64;
        gene.rank_score = stats::fisher_log_p(&adjusted).abs() / std::f64::consts::LN_10;
    }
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

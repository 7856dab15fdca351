//! From each gene's tests against the other cell types to its support and its place in the signature.

use mcp_core::stats;

use crate::{Direction, Effect, Gene, PartnerTest, Preset};

/// A partner supports a gene below this adjusted p-value.
const SUPPORT_LEVEL: f64 = 0.1;
const SIGNATURE_LEVEL: f64 = 0.05;

/// `partners` has each other member's name and its test of each gene. `screened` is the number of
/// genes that the candidates were chosen from.
pub(crate) fn weigh(
    genes: &mut [Gene],
    partners: &[(&str, Vec<Option<Effect>>)],
    screened: usize,
    preset: Preset,
) {
    // Genes x partners. A test that is impossible counts against the gene.
    let one_sided = genes.iter_mut().enumerate().map(|(index, gene)| {
        let of_partner = |(name, effects): &(&str, Vec<Option<Effect>>)| {
            let Some(effect) = effects[index] else { return f64::NAN };
            gene.partners.push(PartnerTest { cell_type: (*name).into(), effect });
            let tail = effect.p_value / 2.0;
            if effect.estimate * gene.direction.sign() > 0.0 { tail } else { 1.0 - tail }
        };
        partners.iter().map(of_partner).collect::<Vec<f64>>()
    });
    let one_sided: Vec<_> = one_sided.collect();

    let adjust = if preset == Preset::Published && partners.len() == 1 {
        stats::holm
    } else {
        stats::benjamini_hochberg
    };
    let mut adjusted = one_sided.clone();
    for direction in [Direction::Up, Direction::Down] {
        let family: Vec<usize> =
            (0..genes.len()).filter(|&gene| genes[gene].direction == direction).collect();
        for partner in 0..partners.len() {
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
            adjusted.iter().filter(|&&p| p < SUPPORT_LEVEL).count() as f64 / partners.len() as f64;
        gene.rank_score = log_combined.abs() / std::f64::consts::LN_10;
        gene.in_signature = match preset {
            Preset::Default => gene.support >= 0.5 && pooled < SIGNATURE_LEVEL,
            Preset::Published => gene.support == 1.0 && log_combined < SIGNATURE_LEVEL.ln(),
        };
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

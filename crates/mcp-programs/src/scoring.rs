//! Gene weights that reproduce a program's variate score, using the best supported genes first.

use mcp_core::{
    linalg::{add_scaled, dot},
    stats,
};
use mcp_expr::{ScaledGenes, nnls};

use crate::{Error, Gene, Preset};

const FEWEST_GENES: usize = 5;
const LOW_SUPPORT: f64 = 1.0 / 3.0;
/// Stop adding genes once the fit correlates this well with its target.
const GOOD_FIT: f64 = 0.95;

/// Sets the genes' weights by non-negative least squares, one level of support at a time, each on
/// the residual of the last. `slots` are the genes' positions in `scaled`. Returns the fit.
///
/// By default the signature, if there is one, is the only level, so that the genes reported are
/// the genes that make the score.
pub(crate) fn fit_weights(
    genes: &mut [Gene],
    slots: &[usize],
    scaled: &ScaledGenes,
    target: &[f64],
    preset: Preset,
) -> Result<Vec<f64>, Error> {
    let level =
        |gene: usize| if genes[gene].support < LOW_SUPPORT { 0.0 } else { genes[gene].support };
    let mut order: Vec<usize> = (0..genes.len()).collect();
    order.sort_by(|&a, &b| level(b).total_cmp(&level(a)));
    let levels: Vec<&[usize]> = order
        .chunk_by(|&a, &b| level(a) == level(b))
        .filter(|level| level.len() >= FEWEST_GENES)
        .collect();

    let signature: Vec<usize> = (0..genes.len()).filter(|&gene| genes[gene].in_signature).collect();
    let levels = if preset == Preset::Default && !signature.is_empty() {
        vec![&signature[..]]
    } else {
        levels
    };

    let (mut fitted, mut residual) = (vec![0.0; target.len()], target.to_vec());
    for members in levels {
        let columns: Vec<usize> = members.iter().map(|&gene| slots[gene]).collect();
        let signs: Vec<f64> = members.iter().map(|&gene| genes[gene].direction.sign()).collect();
        let gram =
            scaled.gram(&columns).map_with_location(|i, j, product| signs[i] * signs[j] * product);
        let products: Vec<f64> = scaled
            .products(&columns, &residual)?
            .iter()
            .zip(&signs)
            .map(|(product, sign)| product * sign)
            .collect();
        let weights = nnls(&gram, &products)?;
        members.iter().zip(&weights).for_each(|(&gene, &weight)| genes[gene].weight = weight);

        let step = scaled.combine(
            columns
                .iter()
                .zip(&signs)
                .zip(&weights)
                .map(|((&slot, sign), weight)| (slot, sign * weight)),
        );
        add_scaled(&mut fitted, 1.0, &step);
        add_scaled(&mut residual, -1.0, &step);
        if stats::pearson(&fitted, target) > GOOD_FIT {
            break;
        }
    }
    Ok(fitted)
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

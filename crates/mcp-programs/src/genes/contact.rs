//! Transcripts that were assigned to a neighbouring cell.
//!
//! Such a gene moves the same way in both types, and follows the score of the touching cell more than that of
//! the next cell of its type. A shared cue reaches both alike, and a response to contact has other genes.

use mcp_core::{linalg::dot, stats};
use mcp_expr::{CellType, ScaledGenes};

use crate::{Error, Views, rules::EffectRules};

/// Another member of a program.
pub(super) struct Partner<'a> {
    pub cell_type: &'a CellType,
    /// Its cells' scores.
    pub scores: &'a [f64],
    /// The correlation of each of its genes with those.
    pub correlations: &'a [f64],
}

/// For each of a type's genes, whether its link to the partners is mostly transcripts that they exchanged.
pub(super) fn exchanged(
    views: &Views<'_>,
    own: &CellType,
    values: &ScaledGenes,
    partners: &[Partner<'_>],
    rules: &EffectRules,
) -> Result<Vec<bool>, Error> {
    let genes: Vec<usize> = (0..own.genes().len()).collect();
    let [mut links, mut excesses, mut explained, mut variances] =
        [(); 4].map(|()| vec![0.0; genes.len()]);
    let own_places = places(views, own);
    for partner in partners {
        // For each own cell: the score of the partner's cell that it touches, and its excess over the next one's.
        let scores = within_slides(views, partner.cell_type, partner.scores);
        let (mut touching, mut excess) = (vec![0.0; own.rows().len()], vec![0.0; own.rows().len()]);
        let partner_places = places(views, partner.cell_type);
        for &[cell, first, second] in views.cohort.contacts() {
            if let Some(cell) = own_places[cell]
                && let (Some(first), Some(second)) = (partner_places[first], partner_places[second])
            {
                let [cell, first, second] = [cell, first, second].map(|place| place as usize);
                touching[cell] = scores[first];
                excess[cell] = scores[first] - scores[second];
            }
        }
        // Exchanged transcripts carry the whole score, of which only this share is the touching cell's own.
        let own_share =
            (dot(&excess, &excess) / 2.0 / dot(&touching, &touching).max(f64::MIN_POSITIVE))
                .clamp(0.1, 1.0);
        let (link, beyond) =
            (values.products(&genes, &touching)?, values.products(&genes, &excess)?);
        let excess_squares = dot(&excess, &excess);
        for (at, gene) in own.genes().iter().enumerate() {
            links[at] += link[at];
            let in_partner = partner
                .cell_type
                .genes()
                .binary_search(gene)
                .map_or(0.0, |at| partner.correlations[at]);
            if in_partner * link[at] > 0.0
                && in_partner.abs() * (scores.len() as f64).sqrt() > rules.contact_errors
            {
                excesses[at] += beyond[at];
                explained[at] += beyond[at] / own_share;
                variances[at] += excess_squares;
            }
        }
    }
    // A gene on its own is measured with error. If contact explains the program as a whole, all that move alike go.
    let squares = dot(&links, &links).max(f64::MIN_POSITIVE);
    let pooled = dot(&explained, &links) / squares;
    // Genes of one program err together, so their errors are added in full.
    let pooled_error = links
        .iter()
        .zip(&variances)
        .map(|(link, variance)| link.abs() * variance.sqrt())
        .sum::<f64>();
    let is_widespread = pooled > rules.contact_pooled
        && dot(&excesses, &links) > rules.contact_errors * pooled_error;
    let is_exchanged = |at: usize| {
        let is_clear =
            excesses[at] * links[at].signum() > rules.contact_errors * variances[at].sqrt();
        (is_widespread && variances[at] > 0.0)
            || (is_clear && explained[at] / links[at] > rules.contact_share)
    };
    Ok(genes.into_iter().map(is_exchanged).collect())
}

/// For each row of the matrix, its position among a type's cells.
fn places(views: &Views<'_>, cell_type: &CellType) -> Vec<Option<u32>> {
    let mut places = vec![None; views.cohort.cells().len()];
    for (&row, place) in cell_type.rows().iter().zip(0..) {
        places[row] = Some(place);
    }
    places
}

fn within_slides(views: &Views<'_>, cell_type: &CellType, scores: &[f64]) -> Vec<f64> {
    let slides: Vec<usize> =
        cell_type.units().iter().filter_map(|&unit| views.units().strata()?.code(unit)).collect();
    let mut scores = scores.to_vec();
    stats::centre_within(&mut scores, &slides, &vec![1.0; slides.len()]);
    stats::standardise(&mut scores);
    scores
}

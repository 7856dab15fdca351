//! Whether a program changes what cells do, or only which subtypes there are.

use mcp_core::{Role, stats};

use crate::{Error, Note, Views, rules::FlagRules};

/// Fitting samples and subtypes in turn settles within this many rounds.
const ROUNDS: usize = 30;

/// A note if the mix of a type's subtypes explains most of the differences between its samples' scores.
/// The subtypes are a column with a usual name, or else the labels that were merged into the type.
pub(crate) fn shift(
    views: &Views<'_>,
    program: &str,
    cell_type: &str,
    scores: &[f64],
    rules: &FlagRules,
) -> Result<Option<Note>, Error> {
    let (cohort, design) = (&views.cohort, views.cohort.design());
    let columns = cohort.cells().annotations();
    let merged = Option::<String>::from(design.cell_type.clone())
        .filter(|_| design.merge.contains_key(cell_type));
    let column =
        Role::Subtype.candidates(columns.names()).first().map(|&name| name.to_owned()).or(merged);
    let Some(column) = column.filter(|_| !views.dependence.has_niches()) else { return Ok(None) };
    let Ok(labels) = columns.factor(&column) else { return Ok(None) };
    let own = &cohort.types()[cohort.position(cell_type)?];
    let subtypes: Vec<usize> =
        own.rows().iter().map(|&row| labels.code(row).map_or(0, |code| code + 1)).collect();

    // A subtype's effect is judged within samples, so that it cannot stand in for the samples that have it.
    let ones = vec![1.0; scores.len()];
    let mut of_subtypes = vec![0.0; scores.len()];
    let mut left = scores.to_vec();
    for _ in 0..ROUNDS {
        stats::centre_within(&mut left, own.units(), &ones);
        let before = left.clone();
        stats::centre_within(&mut left, &subtypes, &ones);
        for ((effect, before), after) in of_subtypes.iter_mut().zip(before).zip(&left) {
            *effect += before - after;
        }
    }
    let variance = |values: &mut dyn Iterator<Item = f64>| {
        let means = own.unit_means(values.enumerate());
        stats::mean_and_sd(&Vec::from_iter(means.into_iter().filter(|mean| !mean.is_nan())))
            .1
            .powi(2)
    };
    let share = 1.0
        - variance(&mut scores.iter().zip(&of_subtypes).map(|(score, effect)| score - effect))
            / variance(&mut scores.iter().copied());
    Ok((share > rules.subtype_share).then(|| Note::SubtypeShift {
        program: program.into(),
        cell_type: cell_type.into(),
        column,
        share,
    }))
}

//! A fit's scores, arranged as figures want them.

use std::collections::BTreeMap;

use mcp_core::Column;
use mcp_programs::Scores;

/// For each given type, and each unit that has it beside another of them: its mean z-score in a
/// program, and the average of the other types' means.
pub(super) fn against_partners(
    all: &Scores,
    program: &str,
    cell_types: &[&str],
) -> Result<Vec<Vec<[f64; 2]>>, mcp_core::Error> {
    let scores = all.standardised(program)?;
    let means = cell_types
        .iter()
        .map(|name| all.means_by_unit(&scores, name))
        .collect::<Result<Vec<_>, _>>()?;
    let mut points = vec![Vec::new(); means.len()];
    for (own, points) in points.iter_mut().enumerate() {
        for (unit, &mean) in means[own].iter().enumerate() {
            let others =
                (0..means.len()).filter(|&other| other != own).map(|other| means[other][unit]);
            let others: Vec<f64> = others.filter(|mean| !mean.is_nan()).collect();
            if !mean.is_nan() && !others.is_empty() {
                points.push([mean, others.iter().sum::<f64>() / others.len() as f64]);
            }
        }
    }
    Ok(points)
}

/// For each sample and each value that a column of the input takes in it: that value, or the
/// position of its label, and the mean z-score of a type's cells.
pub(super) fn by_phenotype(
    all: &Scores,
    program: &str,
    cell_type: &str,
    phenotype: &Column,
) -> Result<Vec<[f64; 2]>, mcp_core::Error> {
    let (scores, mut sums) = (all.standardised(program)?, BTreeMap::<_, [f64; 3]>::new());
    for (cell, &row) in all.rows().iter().enumerate() {
        if all.cell_types().label(cell) == Some(cell_type) && phenotype.is_present(row) {
            let value = match phenotype {
                Column::Numeric(values) => values[row],
                Column::Categorical(labels) => labels.code(row).unwrap_or(0) as f64,
            };
            let sum = sums.entry((all.samples().code(cell), value.to_bits())).or_default();
            *sum = [value, sum[1] + scores[cell], sum[2] + 1.0];
        }
    }
    Ok(sums.into_values().map(|[value, sum, count]| [value, sum / count]).collect())
}

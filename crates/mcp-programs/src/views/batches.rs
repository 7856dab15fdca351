//! What adjusting for batches takes away.

use mcp_core::{
    linalg::{Basis, columns, dot},
    stats,
};
use mcp_expr::averages::UnitMoments;

use super::TypeView;
use crate::{Error, Note};

/// How much of the features' variation between samples the batches explain, if any are adjusted for.
pub(super) fn batch_variation(types: &[TypeView]) -> Result<Option<Note>, Error> {
    let (mut shares, mut chances, mut cell_types) = (Vec::new(), Vec::new(), Vec::new());
    for TypeView { cell_type, features, .. } in
        types.iter().filter(|own| own.cell_type.batches().next().is_some())
    {
        let present: Vec<usize> =
            (0..cell_type.counts().len()).filter(|&unit| cell_type.counts()[unit] > 0).collect();
        let of_present =
            |means: &[f64]| present.iter().map(|&unit| means[unit]).collect::<Vec<_>>();
        let intercept = Basis::intercept(present.len());
        let contrasts: Vec<Vec<f64>> = cell_type
            .batches()
            .map(|contrast| of_present(&cell_type.unit_means(contrast.iter().copied().enumerate())))
            .collect();
        let batches =
            Basis::spanning(&vec![1.0; present.len()], contrasts.iter().map(Vec::as_slice));
        let (mut total, mut left) = (0.0, 0.0);
        // Modules were found after the batches were taken out, so their genes must tell.
        let averages = match features.as_modules() {
            Some(found) => found.expression.values().map(f64::from),
            None => UnitMoments::new(cell_type, features)?.means().clone(),
        };
        for means in columns(&averages) {
            let mut values = of_present(means);
            intercept.remove_from(&mut values);
            total += dot(&values, &values);
            batches.remove_from(&mut values);
            left += dot(&values, &values);
        }
        let share = 1.0 - left / total.max(f64::MIN_POSITIVE);
        let by_chance = (batches.vectors().len() - 1) as f64 / (present.len() - 1).max(1) as f64;
        if share > (2.0 * by_chance).min((1.0 + by_chance) / 2.0) {
            cell_types.push(cell_type.name().to_owned());
        }
        shares.push(share);
        chances.push(by_chance);
    }
    Ok((!shares.is_empty()).then(|| Note::BatchVariation {
        share: stats::mean(&shares),
        by_chance: stats::mean(&chances),
        cell_types,
    }))
}

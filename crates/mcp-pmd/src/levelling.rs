//! Makes the units of each feature exchangeable, and keeps any one of them from carrying a correlation.

use mcp_stats::{
    View,
    linalg::{dot, normalise},
    stats,
};
use nalgebra::DMatrix;

use crate::{Error, cliques::unit_features, deflation::Residuals};

/// The powers of a unit's weight that the variance of a weighted feature may follow. It is 0 if the
/// feature is all noise, 1 if it is all signal, and negative if it follows the least precise units.
const POWERS: [f64; 9] = [-2.0, -1.5, -1.0, -0.5, 0.0, 0.25, 0.5, 0.75, 1.0];

/// The adjusted views, with equal weights. Each feature has the same variance in all units, and its
/// highest and lowest unit are moved in to the next.
///
/// Weights are often alike in all views. If variance followed them, the same units would be large
/// everywhere, and unrelated features would correlate more than in permuted data.
pub(crate) fn levelled(residuals: &Residuals<'_>) -> Result<Vec<View>, Error> {
    let mut all = Vec::new();
    let features = unit_features(&residuals.stack);
    for (index, view) in residuals.views.iter().enumerate() {
        let present: Vec<usize> = view.present().collect();
        let logs: Vec<f64> = present.iter().map(|&unit| view.weights()[unit].ln()).collect();
        let centre = stats::mean(&logs);
        // Each list has a geometric mean of one, so the likeliest leaves the least variance.
        let factors = POWERS.map(|power| {
            Vec::from_iter(logs.iter().map(|log| (-0.5 * power * (log - centre)).exp()))
        });
        let mut values = DMatrix::zeros(view.values().nrows(), view.values().ncols());
        for (at, feature) in
            residuals.stack.features(index).enumerate().filter(|_| present.len() > 3)
        {
            let scaled = |factors: &Vec<f64>| {
                Vec::from_iter(
                    present
                        .iter()
                        .zip(factors)
                        .map(|(&unit, factor)| factor * features[(unit, feature)]),
                )
            };
            let mut own = factors
                .iter()
                .map(scaled)
                .min_by(|a, b| dot(a, a).total_cmp(&dot(b, b)))
                .unwrap_or_default();
            let order = stats::order(&own);
            own[order[0]] = own[order[1]];
            own[order[order.len() - 1]] = own[order[order.len() - 2]];
            normalise(&mut own);
            for (&unit, value) in present.iter().zip(own) {
                values[(unit, at)] = value;
            }
        }
        all.push(View::weighted(
            values,
            view.weights().iter().map(|&weight| f64::from(weight > 0.0)).collect(),
        )?);
    }
    Ok(all)
}
